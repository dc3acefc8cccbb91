//! The shapes of an event strategy.

mod absent;
pub mod aggregate;
mod emit;
pub mod entry;
mod filter;
pub mod join;
pub mod lookup;
pub mod window;

use std::sync::Arc;

use flowloom_expr::{Compiler, Scope};
use flowloom_model::fields::{Assignments, Duration, PropertyPath};
use flowloom_model::{Schema, SchemaRef};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Part;
use crate::plan::{Task, Work};
use crate::shapes::{Shape, ShapeKind, ShapeSite, note, set};
use crate::view::Family;

pub static KINDS: &[ShapeKind] = &[
    entry::KIND,
    filter::KIND,
    set::KIND,
    window::KIND,
    aggregate::KIND,
    ShapeKind::of::<Split>("split", "Split", "split", Family::Route),
    join::KIND,
    absent::KIND,
    lookup::KIND,
    emit::KIND,
    note::KIND,
];

/// Sends every event down each path that leaves it.
#[derive(Deserialize, JsonSchema)]
struct Split {}

impl Shape for Split {
    fn summary(&self) -> String {
        "Every event to every path".into()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        Some(Task::new(Work::Pass, site.input.clone()))
    }
}

fn task(part: impl Part, output: &SchemaRef) -> Task {
    Task::new(Work::Event(Arc::new(part)), output.clone())
}

/// In microseconds. Reading the settings has checked it.
fn micros(duration: &Duration) -> i64 {
    duration.get().map_or(0, |duration| duration.as_micros() as i64)
}

/// One property, or a list of them.
#[derive(Deserialize, Default)]
#[serde(from = "OneOrMany")]
pub struct Properties(Vec<PropertyPath>, bool);

#[derive(Deserialize)]
#[serde(untagged)]
enum OneOrMany {
    One(PropertyPath),
    Many(Vec<PropertyPath>),
}

impl From<OneOrMany> for Properties {
    fn from(written: OneOrMany) -> Self {
        match written {
            OneOrMany::One(path) => Self(vec![path], false),
            OneOrMany::Many(paths) => Self(paths, true),
        }
    }
}

impl JsonSchema for Properties {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Properties".into()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"x-widget": "properties", "type": ["array", "string"], "items": PropertyPath::json_schema(generator)})
    }
}

impl Properties {
    fn summary(&self) -> String {
        crate::shapes::listed(self.0.iter().map(|path| &**path))
    }

    fn plan(&self, site: &mut ShapeSite<'_, '_>, field: &str, scope: &Scope) -> Vec<flowloom_expr::Expr> {
        let Self(paths, is_list) = self;
        let plan = |(index, path): (usize, &PropertyPath)| {
            let field = if *is_list { flowloom_model::pointer(field, index) } else { field.into() };
            site.compiler.property(&field, path, scope)
        };
        paths.iter().enumerate().map(plan).collect()
    }
}

/// The secondary's properties that `set` can do without, so that they need not be kept.
fn unread_by(set: &Assignments, site: &ShapeSite<'_, '_>, scope: &Scope, secondary: &Schema) -> Vec<usize> {
    let mut trial = Compiler::new(site.catalog(), "");
    trial.assignments("", set, scope, None);
    let is_unread = |index: &usize| !trial.secondary_reads.contains(index);
    (0..secondary.fields.len()).filter(is_unread).collect()
}
