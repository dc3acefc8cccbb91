use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_expr::{Expr, Move, Scope, WindowAggregates};
use flowloom_model::fields::{Assignments, PropertyPath};
use flowloom_model::{Result, pointer};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::explain::{Account, with_values};
use crate::matching::{KeySet, Keys};
use crate::plan::Task;
use crate::shapes::{Shape, ShapeKind, ShapeSite, listed};
use crate::strategies::part::{Part, flattened};
use crate::strategies::round::{Outputs, Round, Step};
use crate::strategies::step;
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<GroupBy>("group_by", "Group by", "sigma", Family::Group)
    .starting_as(r#"{"set": {".Count": "count()"}}"#);

/// Makes one result of each group: its first, with the group's counts and totals.
#[derive(Deserialize, JsonSchema)]
struct GroupBy {
    /// Results with the same values here form a group. Without any, all of a customer's results form one.
    #[serde(default)]
    by: Vec<PropertyPath>,
    /// Totals of each group, such as count() or sum(.Value).
    #[serde(default)]
    #[schemars(title = "Totals")]
    set: Assignments,
}

pub fn keys_of(site: &mut ShapeSite<'_, '_>, field: &str, paths: &[PropertyPath], scope: &Scope) -> Vec<Expr> {
    paths
        .iter()
        .enumerate()
        .map(|(index, path)| site.compiler.expression(&pointer(field, index), path, scope))
        .collect()
}

/// The keys that tell a customer's groups apart, from each other and from those of other customers.
pub fn group_keys(part: &Part, keys: &[Expr], round: &mut Round<'_>) -> Keys {
    let mut columns: Vec<ArrayRef> =
        round.on(part, |frame, failures| keys.iter().map(|key| key.evaluate(frame, failures)).collect());
    columns.push(Arc::new(part.owner_rows()));
    Keys::new(&columns, part.len())
}

/// The number of each row's group, and the first row of each group.
pub fn groups(part: &Part, keys: &[Expr], round: &mut Round<'_>) -> (Vec<u32>, Vec<u32>) {
    KeySet::default().insert(&group_keys(part, keys, round))
}

impl Shape for GroupBy {
    fn summary(&self) -> String {
        let (totals, by) = (listed(self.set.0.keys().map(String::as_str)), listed(self.by.iter().map(|path| &**path)));
        if by.is_empty() { totals } else { format!("{totals} by {by}").trim_start().into() }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let scope = site.input_scope();
        let keys = keys_of(site, "by", &self.by, &scope);
        let aggregates = site.compiler.window_aggregates("set", &self.set, &scope, &scope.record);
        let (output, changed) = (aggregates.schema().clone(), aggregates.changed());
        Some(step(Grouping { keys, aggregates }, output).changing(changed))
    }
}

/// Each group is a window that takes all its results and then closes.
struct Grouping {
    keys: Vec<Expr>,
    aggregates: WindowAggregates,
}

impl Step for Grouping {
    fn run(&self, input: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        let Some(members) = flattened(input, round.len()) else { return Ok(Outputs::default()) };
        let (numbers, firsts) = groups(&members, &self.keys, round);
        let adds = numbers.iter().zip(0..).map(|(group, row)| Move::Add { pane: *group, row });
        let moves: Vec<Move> = adds.chain((0..firsts.len() as u32).map(|pane| Move::Close { pane })).collect();
        let mut states = self.aggregates.start(false);
        states.grow(firsts.len());
        let totals = round.on(&members, |frame, failures| self.aggregates.apply(&mut states, frame, &moves, failures));
        let firsts = members.select(firsts);
        let results = round.on(&firsts, |frame, failures| self.aggregates.finish(&totals, frame, failures));
        Ok([vec![Part { columns: results.columns, ..firsts }], Vec::new()])
    }

    fn explain(&self, results: &Part, _: Vec<Part>, round: &mut Round<'_>) -> Vec<Account> {
        let (_, firsts) = groups(results, &self.keys, round);
        round.each(results, |frame, row| {
            let is_first = firsts.contains(&(row as u32));
            let group = if self.keys.is_empty() {
                String::new()
            } else {
                format!(" with its {}", with_values(&self.keys, frame))
            };
            let place =
                if is_first { "is the first, and stands for all results" } else { "is counted into the first result" };
            Account::of([format!("It {place}{group}")]).kept(is_first)
        })
    }
}
