use flowloom_expr::{Expr, Failures, Frame};
use flowloom_model::SchemaRef;
use flowloom_model::fields::Condition;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Shape, ShapeKind, ShapeSite};
use crate::explain::Account;
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Task, Work};
use crate::site::Site;
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Filter>("filter", "Filter", "funnel", Family::Route)
    .with_outputs(&["otherwise"])
    .starting_as(r#"{"condition": ""}"#);

/// Keeps the records that match a condition. All others leave by otherwise.
#[derive(Deserialize, JsonSchema)]
struct Filter {
    condition: Condition,
}

impl Shape for Filter {
    fn summary(&self) -> String {
        flowloom_expr::summary(&self.condition)
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        Some(plan(&mut site.site, "condition", &self.condition, &site.input))
    }
}

pub fn plan(site: &mut Site<'_>, field: &str, condition: &Condition, input: &SchemaRef) -> Task {
    let condition = site.compiler.condition(field, condition, &site.scope(input));
    Task::new(Work::mapping(Test(condition)), input.clone()).with_output("otherwise", input.clone())
}

struct Test(Expr);

impl Mapping for Test {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        Mapped::Routed(self.0.test(frame, failures))
    }

    fn explain(&self, frame: &Frame<'_>) -> Account {
        Account::tested(&self.0, frame)
    }
}
