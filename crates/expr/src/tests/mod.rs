//! Tests through the crate's public interface, on records that are written as JSON.

mod aggregates;
mod editor;
mod faults;
mod properties;
mod semantics;
mod transforms;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use flowloom_model::{Catalog, Fault, Rule, Schema, SchemaRef, Type};
use flowloom_records::json_read::RecordReader;
use flowloom_records::{Batch, arrays, json_write};
use serde_json::{Value, json};

use crate::{Clock, Compiler, Failures, Frame, Scope};

/// 2026-03-01T23:30:00Z
const CLOCK: Clock = Clock { now: 1_772_407_800_000_000, seed: 7 };

const ADA: &str = r#"{"Name": "Zoë M", "Age": 36, "Zero": 0, "Balance": 10.25, "Rate": 2.675, "Vip": true,
    "Born": "1990-02-28", "Seen": "2026-10-25T01:30:15.5Z", "Tags": ["b", "a", null, "b"], "Unit `price`": 3,
    "Main": {"No": 9, "Balance": 1.50, "Notes": ["z"]},
    "Accounts": [{"No": 1, "Balance": 5, "Open": true, "Notes": ["x", "y"]}, {"No": 2, "Open": false},
                 {"No": 3, "Balance": -1.5, "Notes": ["w"]}]}"#;

/// The classes and rules that all tests share, and some more.
fn catalog(more: Value) -> Catalog {
    let shared = json!([
        {"type": "class", "name": "Blank"},
        {"type": "class", "name": "Account", "properties":
            {"No": "integer", "Balance": "decimal(2)", "Open": "boolean", "Notes": "list(text)"}},
        {"type": "class", "name": "Party", "properties": {"Name": "text", "Age": "integer"}},
        {"type": "class", "name": "Customer", "extends": "Party", "properties": {
            "Zero": "integer", "Balance": "decimal(2)", "Rate": "double", "Vip": "boolean", "Born": "date",
            "Seen": "datetime", "Tags": "list(text)", "Unit `price`": "integer", "Main": "page(Account)",
            "Accounts": "list(Account)", "Blank": "page(Blank)"}},
        {"type": "when", "name": "IsAdult", "class": "Party", "condition": ".Age >= Param.From",
         "parameters": {"From": {"type": "integer", "default": 18}}},
        {"type": "when", "name": "IsYoung", "class": "Party", "condition": ".Age < Param.Limit"},
    ]);
    let bodies = [shared, more].into_iter().flat_map(|rules| rules.as_array().unwrap().clone());
    let rule = |(id, body): (usize, Value)| Rule { id: id.to_string(), body: body.as_object().unwrap().clone() };
    Catalog::new(bodies.enumerate().map(rule).map(Arc::new).collect())
}

fn scope(catalog: &Catalog) -> Scope {
    let parameters = Schema::new(None, vec![flowloom_model::Field::new("Limit", Type::Integer)]);
    Scope::new(catalog.class("Customer").unwrap().schema.clone(), parameters)
}

fn batch(schema: &SchemaRef, records: &[&str]) -> Batch {
    let mut reader = RecordReader::new(schema, records.len());
    records.iter().for_each(|record| reader.push(record).unwrap());
    Batch::from_arrays(reader.finish(), 0, records.len())
}

fn parameters(scope: &Scope) -> Batch {
    batch(&scope.parameters, &[r#"{"Limit": 40}"#])
}

/// Each row's value as JSON, or `failed: ` and its reason. It checks that the values have the planned type.
fn outcomes(values: &ArrayRef, ty: &Type, failures: &Failures) -> Vec<String> {
    assert_eq!(*values.data_type(), arrays::data_type(ty));
    let write = json_write::value_writer(values);
    let outcome = |row| match failures.iter().find(|(failed, _)| *failed == row) {
        Some((_, reason)) => format!("failed: {reason}"),
        None => {
            let mut json = Vec::new();
            write(&mut json, row);
            String::from_utf8(json).unwrap()
        }
    };
    (0..values.len()).map(outcome).collect()
}

fn evaluate(catalog: &Catalog, text: &str, records: &Batch) -> Result<Vec<String>, Vec<Fault>> {
    let (scope, mut compiler) = (scope(catalog), Compiler::new(catalog, "shape"));
    let expression = compiler.expression("value", text, &scope);
    if !compiler.faults.is_empty() {
        return Err(compiler.faults);
    }
    let mut failures = Failures::new(records.len());
    let values = expression.evaluate(&Frame::new(records, &parameters(&scope), CLOCK), &mut failures);
    assert_eq!(values.len(), records.len());
    Ok(outcomes(&values, expression.ty(), &failures))
}

fn evaluate_one(catalog: &Catalog, text: &str, record: &str) -> Result<String, Vec<Fault>> {
    evaluate(catalog, text, &batch(&scope(catalog).record, &[record])).map(|mut rows| rows.remove(0))
}

/// The rows of a table whose lines are `left ⇒ right`.
fn table(lines: &str) -> impl Iterator<Item = (&str, &str)> {
    lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| line.split_once(" ⇒ ").unwrap())
}
