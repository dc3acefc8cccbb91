//! Results from a customer's list or from a stored decision, and the end of a strategy.

use flowloom_expr::{Expr, Projection};
use flowloom_model::fields::Expression;
use flowloom_model::{Result, Type};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{salt, without_result};
use crate::plan::{Task, Work};
use crate::shapes::fan_out::page_schema;
use crate::shapes::{Role, Shape, ShapeKind, ShapeSite};
use crate::strategies::part::Part;
use crate::strategies::round::{Outputs, Round, Step};
use crate::strategies::{RESULT, result_with, step};
use crate::view::Family;

pub const IMPORT: ShapeKind =
    ShapeKind::of::<Import>("import", "Import", "list", Family::Data).as_a(Role::Source).starting_as(r#"{"list": ""}"#);
pub const PREVIOUS: ShapeKind =
    ShapeKind::of::<Previous>("previous", "Previous", "undo-2", Family::Data).as_a(Role::Source);
pub const RESULTS: ShapeKind =
    ShapeKind::of::<Results>("results", "Results", "flag", Family::Data).as_a(Role::Destination);

/// Makes a result of each item in a list of the customer.
#[derive(Deserialize, JsonSchema)]
struct Import {
    /// A list of records, such as Primary.Accounts.
    list: Expression,
}

impl Shape for Import {
    fn summary(&self) -> String {
        flowloom_expr::summary(&self.list)
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let scope = without_result(site);
        let list = site.compiler.expression("list", &self.list, &scope);
        let Some(item) = page_schema(list.ty()).cloned() else {
            if *list.ty() != Type::Unknown {
                site.error("type_clash", "list", format!("This must be a list of records, but it is {}.", list.ty()));
            }
            return None;
        };
        let output = result_with(&item);
        Some(step(Importing { projection: site.projection(&item, &output, "list"), list, salt: salt(site) }, output))
    }
}

struct Importing {
    list: Expr,
    projection: Projection,
    salt: u64,
}

impl Step for Importing {
    fn run(&self, _: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        let lists = round.on_customers(&round.wanted.clone(), |frame, failures| self.list.evaluate(frame, failures));
        let results = round.items(&lists, self.salt).map(|items| {
            let columns = round.on(&items, |frame, failures| self.projection.apply(frame.record, failures)).columns;
            round.signed(Part { columns, ..items })
        });
        Ok([Vec::from_iter(results), Vec::new()])
    }
}

/// Gives the results of the stored decision that the flow's Strategy shape has retrieved.
#[derive(Deserialize, JsonSchema)]
struct Previous {}

impl Shape for Previous {
    fn summary(&self) -> String {
        "The stored results".into()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        Some(step(Recalling(salt(site)), RESULT.clone()))
    }
}

struct Recalling(u64);

impl Step for Recalling {
    fn run(&self, _: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        Ok([Vec::from_iter(round.previous.as_ref().and_then(|lists| round.items(lists, self.0))), Vec::new()])
    }
}

/// What the strategy has decided. It has exactly one.
#[derive(Deserialize, JsonSchema)]
struct Results {}

impl Shape for Results {
    fn summary(&self) -> String {
        "The decision".into()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        Some(Task::new(Work::Pass, site.input.clone()))
    }
}
