use flowloom_expr::{Expr, Failures};
use flowloom_model::fields::Condition;
use flowloom_model::{Result, SchemaRef};
use flowloom_records::Batch;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Shape, ShapeKind, ShapeSite};
use crate::exec::{Context, Operator};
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
    Task::new(Work::stateless(Test(condition)), input.clone()).with_output("otherwise", input.clone())
}

struct Test(Expr);

impl Operator for Test {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut failures = Failures::new(batch.len());
        let matches = self.0.test(&context.frame(&batch), &mut failures);
        context.fail(&batch, &failures);
        let sound = failures.survivors();
        context.emit_where(0, &batch, &(&matches & &sound));
        context.emit_where(1, &batch, &(&!&matches & &sound));
        Ok(())
    }
}
