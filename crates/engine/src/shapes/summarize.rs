mod groups;
mod on_disk;
mod results;
mod running;

use std::sync::Arc;

use flowloom_expr::{Aggregates, Expr};
use flowloom_model::fields::{Assignments, PropertyPath};
use flowloom_model::{Field, Schema, SchemaRef, pointer};
use schemars::JsonSchema;
use serde::Deserialize;

use self::running::Summarizer;
use super::{Shape, ShapeKind, ShapeSite, listed};
use crate::exec::{Operator, Setup};
use crate::plan::{Task, Work};
use crate::site::Site;
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Summarize>("summarize", "Summarize", "sigma", Family::Group)
    .starting_as(r#"{"columns": {".Count": "count()"}}"#);

/// Makes one record of each group, with its counts and totals.
#[derive(Deserialize, JsonSchema)]
pub struct Summarize {
    /// Records with the same values here form a group. Without any, all records form one.
    #[serde(default)]
    pub group_by: Vec<PropertyPath>,
    /// Totals of each group, such as count() or sum(.Amount).
    #[serde(default)]
    pub columns: Assignments,
}

impl Shape for Summarize {
    fn summary(&self) -> String {
        let (columns, groups) =
            (listed(self.columns.0.keys().map(String::as_str)), listed(self.group_by.iter().map(|path| &**path)));
        if groups.is_empty() { columns } else { format!("{columns} by {groups}").trim_start().into() }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        Some(self.task(&mut site.site, &site.input))
    }
}

impl Summarize {
    pub fn task(self, site: &mut Site<'_>, input: &SchemaRef) -> Task {
        if self.group_by.is_empty() && self.columns.0.is_empty() {
            site.error("missing_setting", "columns", "Add a column, such as count(), or a property to group by.");
        }
        let scope = site.scope(input);
        let (mut group, mut keys) = (Schema::default(), Vec::new());
        for (index, path) in self.group_by.iter().enumerate() {
            let field = pointer("group_by", index);
            let key = site.compiler.property(&field, path, &scope);
            match key.path().and_then(<[_]>::last) {
                Some(name) if group.index_of(name).is_some() => {
                    site.error("duplicate_name", &field, format!("The result would have {name} twice."))
                }
                Some(name) => group.fields.push(Field::new(name.clone(), key.ty().clone())),
                None => group.incomplete = true,
            }
            keys.push(key);
        }
        let group = Arc::new(group);
        let aggregates = site.compiler.aggregates("columns", &self.columns, &scope, &group);
        let mut output = Schema::clone(&group);
        output.incomplete |= aggregates.fields().len() != self.columns.0.len();
        for field in aggregates.fields() {
            if group.index_of(&field.name).is_some() {
                site.error(
                    "duplicate_name",
                    "columns",
                    format!("{} is grouped by, so a column can't have that name.", field.name),
                );
            }
            output.fields.push(field.clone());
        }
        let totals = Arc::new(Totals { keys, group, aggregates });
        let start =
            move |setup: &Setup<'_>| Ok(Arc::new(Summarizer::start(totals.clone(), setup)?) as Arc<dyn Operator>);
        Task::new(Work::Gather(Arc::new(start)), Arc::new(output)).changing_all()
    }
}

struct Totals {
    keys: Vec<Expr>,
    group: SchemaRef,
    aggregates: Aggregates,
}
