//! What must hold for any input. The command line's tests compile this too, and replay `fuzz/kept` through it.

mod definitions;
mod expressions;
mod files;

use std::sync::{Arc, LazyLock};

use flowloom_model::{Catalog, JsonObject, Rule, SchemaRef, definition};

/// It panics where the product has a fault.
pub type Target = fn(&[u8]);

pub const ALL: &[(&str, Target)] = &[
    ("expression", expressions::expression),
    ("definition", definitions::definition),
    ("merge", definitions::merge),
    ("csv", |input| files::read("in.csv", input)),
    ("json", |input| ["in.json", "in.jsonl"].into_iter().for_each(|name| files::read(name, input))),
    ("parquet", |input| files::read("in.parquet", input)),
    ("workbook", |input| files::read("in.xlsx", input)),
    ("sheet", |input| files::read("in.xlsx", &files::workbook_around(input))),
];

static CUSTOMERS: LazyLock<Catalog> =
    LazyLock::new(|| catalog(&definition::parse(include_str!("../../kept/definition/customers.flow.json")).unwrap()));

/// A class with every type.
fn customer() -> SchemaRef {
    CUSTOMERS.class("Customer").unwrap().schema.clone()
}

fn catalog(rules: &[JsonObject]) -> Catalog {
    let rule = |(id, body): (usize, &JsonObject)| Arc::new(Rule { id: id.to_string(), body: body.clone() });
    Catalog::new(rules.iter().enumerate().map(rule).collect())
}
