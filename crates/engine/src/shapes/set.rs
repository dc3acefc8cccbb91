use flowloom_expr::{Failures, Program};
use flowloom_model::Result;
use flowloom_model::fields::Assignments;
use flowloom_records::Batch;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Shape, ShapeKind, ShapeSite, listed};
use crate::exec::{Context, Operator};
use crate::plan::{Task, Work};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Set>("set", "Set", "pencil", Family::Change).starting_as(r#"{"set": {}}"#);

/// Sets properties, or adds new ones.
#[derive(Deserialize, JsonSchema)]
struct Set {
    /// Entries apply from top to bottom, and later ones see earlier ones.
    set: Assignments,
}

impl Shape for Set {
    fn summary(&self) -> String {
        match self.set.0.first().filter(|_| self.set.0.len() == 1) {
            Some((target, value)) => format!("{} = {}", flowloom_expr::summary(target), flowloom_expr::summary(value)),
            None => listed(self.set.0.keys().map(String::as_str)),
        }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let scope = site.input_scope();
        Some(running(site.compiler.assignments("set", &self.set, &scope, None)))
    }
}

/// The task that runs a program on each record.
pub fn running(program: Program) -> Task {
    let (output, changed) = (program.schema().clone(), program.changed());
    Task::new(Work::stateless(Change(program)), output).changing(changed)
}

struct Change(Program);

impl Operator for Change {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut failures = Failures::new(batch.len());
        let changed = self.0.run(&context.frame(&batch), None, &mut failures);
        let changed = context.survivors(&batch, &failures, changed);
        context.emit(changed);
        Ok(())
    }
}
