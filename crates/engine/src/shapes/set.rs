use flowloom_expr::{Failures, Frame, Program};
use flowloom_model::fields::Assignments;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Shape, ShapeKind, ShapeSite, listed};
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Task, Work};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Set>("set", "Set", "pencil", Family::Change).starting_as(r#"{"set": {}}"#);

/// Sets properties, or adds new ones.
#[derive(Deserialize, JsonSchema)]
struct Set {
    /// Entries apply from top to bottom, and later ones see earlier ones.
    #[schemars(title = "Properties")]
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
    Task::new(Work::mapping(Change(program)), output).changing(changed)
}

struct Change(Program);

impl Mapping for Change {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        Mapped::Changed(self.0.run(frame, None, failures))
    }
}
