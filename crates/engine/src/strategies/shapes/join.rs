use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use flowloom_model::fields::{Assignments, KeyPairs, ShapeRef};
use flowloom_model::{Result, SchemaRef};
use flowloom_records::{Batch, Column, Rows, Selection, arrays};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::explain::Account;
use crate::matching::Matching;
use crate::plan::Task;
use crate::shapes::merge::{Combine, Precedence};
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::strategies::part::{Part, flattened};
use crate::strategies::round::{Outputs, Round, Step};
use crate::strategies::step;
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Join>("join", "Join", "merge", Family::Combine)
    .with_side_inputs(&["secondary"])
    .with_outputs(&["unmatched"])
    .starting_as(r#"{"on": {".Name": ".Name"}}"#);

/// Gives one result for each match with another shape's results for the same customer.
#[derive(Deserialize, JsonSchema)]
struct Join {
    /// The shape that gives the results to match.
    #[serde(rename = "secondary")]
    _secondary: ShapeRef,
    /// All pairs must be equal, and a null matches nothing. Without any, every result matches.
    #[serde(default)]
    #[schemars(title = "Match on")]
    on: KeyPairs,
    /// Takes only these properties. Secondary reads the matching result.
    #[schemars(title = "Properties")]
    set: Option<Assignments>,
    /// Results without a match leave by unmatched. Otherwise they stay, with nulls.
    #[serde(default)]
    exclude_unmatched: bool,
}

impl Shape for Join {
    fn summary(&self) -> String {
        Matching::summary(&self.on)
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (matching, secondary) = Matching::plan_pairs(site, &self.on);
        let (combine, output, changed) =
            Combine::plan(site, self.set.as_ref(), Precedence::Primary, &secondary, matching.as_ref());
        let (matching, exclude_unmatched) = (matching?, self.exclude_unmatched);
        let sides = vec![matching.side()];
        let task = Task {
            sides,
            ..step(Joining { matching, combine, secondary, exclude_unmatched }, output).changing(changed)
        };
        Some(if exclude_unmatched { task.with_output("unmatched", site.input.clone()) } else { task })
    }
}

struct Joining {
    matching: Matching,
    combine: Combine,
    secondary: SchemaRef,
    exclude_unmatched: bool,
}

impl Joining {
    fn others(&self, secondary: Vec<Part>, customers: usize) -> (Batch, Rows) {
        let (columns, owners): (Vec<Column>, Rows) = match flattened(secondary, customers) {
            Some(part) => (part.columns.clone(), part.owner_rows()),
            None => (
                self.secondary.fields.iter().map(|field| arrays::unset(&field.ty, 0).into()).collect(),
                Vec::<u32>::new().into(),
            ),
        };
        let mut others = Batch::from_arrays(Vec::new(), 0, owners.len());
        others.columns = columns;
        (others, owners)
    }
}

impl Step for Joining {
    fn explain(&self, results: &Part, secondary: Vec<Part>, round: &mut Round<'_>) -> Vec<Account> {
        let (others, owners) = self.others(secondary, 1);
        let (index, owners) = (self.matching.index_within(&others, Arc::new(owners)), Arc::new(results.owner_rows()));
        let matches = round.on(results, |frame, failures| self.matching.find_within(&index, frame, owners, failures));
        round.each(results, |frame, row| {
            let count = matches.rows_of(row).len();
            Account::of([self.matching.pairs().explain(frame, count)]).kept(count > 0 || !self.exclude_unmatched)
        })
    }

    fn run(&self, input: Vec<Part>, secondary: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        let (others, owners) = self.others(secondary, round.len());
        let index = self.matching.index_within(&others, Arc::new(owners));
        let [mut joined, mut unmatched] = Outputs::default();
        for part in input {
            let owners: ArrayRef = Arc::new(part.owner_rows());
            let matches = round.on(&part, |frame, failures| self.matching.find_within(&index, frame, owners, failures));
            let (mut own, mut other) = (Vec::new(), Vec::new());
            for row in part.live.set_indices() {
                let found = matches.rows_of(row);
                for index in 0..found.len().max(usize::from(!self.exclude_unmatched)) {
                    own.push(row as u32);
                    other.push(found.get(index).copied());
                }
            }
            if !own.is_empty() {
                let matched: BooleanBuffer = other.iter().map(Option::is_some).collect();
                let (copies, mut selection) = (part.multiplied(own), Selection::new(other.into()));
                let columns = others.columns.iter().map(|column| selection.of(column)).collect();
                let results = round.on(&copies, |frame, failures| {
                    self.combine.apply(frame, &frame.record.with_columns(columns), &matched, failures)
                });
                joined.push(Part { columns: results?.columns, ..copies });
            }
            unmatched.extend(self.exclude_unmatched.then(|| part.keeping(&!&matches.any())).flatten());
        }
        Ok([joined, unmatched])
    }
}
