use std::collections::HashSet;
use std::sync::Arc;

use flowloom_expr::{Compiler, Expr, Failures, Frame, Program, Projection, Scope};
use flowloom_model::fields::{Assignments, PropertyPath, RuleRef, enabled};
use flowloom_model::{Field, Result, Schema, SchemaRef, Type};
use flowloom_records::Batch;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fan_out::{FanOut, page_schema};
use super::{Shape, ShapeKind, ShapeSite};
use crate::exec::{Context, Operator};
use crate::explain::Account;
use crate::plan::{Task, Work};
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<Convert>("convert", "Convert", "repeat", Family::Change).starting_as(r#"{"to": ""}"#);

/// Makes a record of another class, and drops the properties that the class doesn't have.
#[derive(Deserialize, JsonSchema)]
struct Convert {
    #[schemars(title = "To class", extend("x-rule" = "class"))]
    to: RuleRef,
    #[serde(default = "enabled")]
    #[schemars(title = "Copy properties with the same name")]
    auto_copy: bool,
    /// The expressions read the record that comes in.
    #[serde(default)]
    set: Assignments,
    /// A list or a page. Each item becomes a record, and Primary reads the record around it.
    #[schemars(title = "One record for each item of")]
    embedded: Option<PropertyPath>,
}

impl Shape for Convert {
    fn summary(&self) -> String {
        match &self.embedded {
            _ if self.to.is_empty() => String::new(),
            Some(list) => format!("Each of {} to {}", flowloom_expr::summary(list), &*self.to),
            None => format!("To {}", &*self.to),
        }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        site.opens("class", &self.to);
        let target = site.class(&self.to, "to");
        let mut scope = site.input_scope();
        let embedded = self.embedded.as_ref().map(|path| site.compiler.property("embedded", path, &scope));
        if let Some(ty) = embedded.as_ref().map(Expr::ty) {
            if page_schema(ty).is_none() && *ty != Type::Unknown {
                site.error(
                    "type_clash",
                    "embedded",
                    format!("This must be a page or a list of records, but it is {ty}."),
                );
            }
            scope = Scope {
                record: page_schema(ty).cloned().unwrap_or_else(Schema::unknown),
                primary: Some(scope.record.clone()),
                ..scope
            };
        }
        let copied = copied(site, &self.set, self.auto_copy, &scope.record, &target);
        let copy = site.projection(&copied, &target, "to");
        let program = site.compiler.assignments("set", &self.set, &scope, Some(&target));
        let output = program.schema().clone();
        let set: HashSet<String> = program.changed().into_iter().collect();
        let is_new = |field: &&Field| {
            embedded.is_some() || copied.type_of(&field.name) != Some(&field.ty) || set.contains(&*field.name)
        };
        let changed = output.fields.iter().filter(is_new).map(|field| field.name.to_string()).collect();
        Some(
            Task::new(Work::stateless(Converter { embedded, copy, program }), output)
                .changing(changed)
                .multiplying(self.embedded.is_some()),
        )
    }
}

/// The source without the names of the properties that are not copied.
pub fn copied(
    site: &ShapeSite<'_, '_>,
    set: &Assignments,
    auto_copy: bool,
    source: &Schema,
    target: &SchemaRef,
) -> Schema {
    let (mut trial, scope) = (Compiler::new(site.catalog(), ""), site.scope(target));
    let targets: Vec<Expr> = set.0.keys().map(|key| trial.property("", key, &scope)).collect();
    let whole: HashSet<&Arc<str>> =
        targets.iter().filter_map(Expr::path).filter(|path| path.len() == 1).flatten().collect();
    source.hiding(|field| !auto_copy || whole.contains(&field.name))
}

struct Converter {
    embedded: Option<Expr>,
    copy: Projection,
    program: Program,
}

impl Converter {
    fn convert(&self, frame: &Frame<'_>, failures: &mut Failures) -> Batch {
        let copied = self.copy.apply(frame.record, failures);
        self.program.run(frame, Some(&copied), failures)
    }
}

impl Operator for Converter {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut failures = Failures::new(batch.len());
        let frame = context.frame(&batch);
        let output = match &self.embedded {
            None => {
                let converted = self.convert(&frame, &mut failures);
                context.survivors(&batch, &failures, converted)
            }
            Some(embedded) => {
                let (fan_out, outer, items) = FanOut::of_pages(&batch, &embedded.evaluate(&frame, &mut failures));
                context.explain(&batch, |frame, row| {
                    let is_empty = fan_out.0.binary_search(&(row as u32)).is_err();
                    Account::of(
                        is_empty.then(|| format!("{}, so it has no item to become a record", embedded.stated(frame))),
                    )
                });
                let mut of_items = Failures::new(items.len());
                // One record stands for all its items, so its lists are not copied for each.
                let primary = Some(if batch.len() == 1 { &batch } else { &outer });
                let converted = self.convert(&Frame { record: &items, primary, ..frame }, &mut of_items);
                fan_out.blame(&of_items, &mut failures);
                fan_out.survivors(context, &batch, &failures, converted)
            }
        };
        context.emit(output);
        Ok(())
    }
}
