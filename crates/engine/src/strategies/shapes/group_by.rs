use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_expr::{Aggregates, Compiler, Expr, Frame, Scope, Target};
use flowloom_model::fields::{Assignments, PropertyPath};
use flowloom_model::types::property_reference;
use flowloom_model::{Result, Schema, pointer};
use schemars::JsonSchema;
use serde::Deserialize;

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
        // Outside an aggregate, an expression reads what the group's first result keeps.
        let mut trial = Compiler::new(site.catalog(), "");
        let replaced: Vec<Expr> = self.set.0.keys().map(|key| trial.property("", key, &scope)).collect();
        let is_kept = |index: &usize| {
            let name = std::slice::from_ref(&scope.record.fields[*index].name);
            replaced.iter().all(|target| target.path() != Some(name))
        };
        let kept: Vec<usize> = (0..scope.record.fields.len()).filter(is_kept).collect();
        let fields = kept.iter().map(|index| scope.record.fields[*index].clone()).collect();
        let first = Arc::new(Schema { fields, ..Schema::clone(&scope.record) });
        let aggregates = site.compiler.aggregates("set", &self.set, &scope, &first);
        let (mut output, mut targets) = (scope.record.clone(), Vec::new());
        for total in aggregates.fields() {
            let reference = property_reference(&total.name);
            let earlier = site.compiler.faults.len();
            let target = site.compiler.target(&pointer("set", &reference), &reference, &output, &total.ty);
            // These are about the key, and not about a stretch of the field's text.
            site.compiler.faults[earlier..].iter_mut().for_each(|fault| (fault.span, fault.fix) = (None, None));
            output = target.schema().clone();
            targets.push(target);
        }
        if targets.len() != self.set.0.len() {
            Arc::make_mut(&mut output).incomplete = true;
        }
        let changed = targets.iter().map(|target| target.name().to_string()).collect();
        Some(step(Grouping { keys, kept, aggregates, targets }, output).changing(changed))
    }
}

struct Grouping {
    keys: Vec<Expr>,
    /// The properties that no total replaces.
    kept: Vec<usize>,
    aggregates: Aggregates,
    targets: Vec<Target>,
}

impl Step for Grouping {
    fn run(&self, input: Vec<Part>, _: Vec<Part>, round: &mut Round<'_>) -> Result<Outputs> {
        let Some(members) = flattened(input, round.len()) else { return Ok(Outputs::default()) };
        let (numbers, firsts) = groups(&members, &self.keys, round);
        let mut totals = self.aggregates.start();
        totals.update(
            &round.on(&members, |frame, failures| self.aggregates.arguments(frame, failures)),
            &numbers,
            firsts.len(),
        );
        let firsts = members.select(firsts);
        let results = round.on(&firsts, |frame, failures| {
            let kept =
                frame.record.with_columns(self.kept.iter().map(|index| firsts.columns[*index].clone()).collect());
            let values = self.aggregates.finish(&totals, 0..firsts.len(), &Frame { record: &kept, ..*frame }, failures);
            let stores = self.targets.iter().zip(values);
            stores.fold(frame.record.clone(), |results, (target, values)| target.store(&results, values, failures))
        });
        Ok([vec![Part { columns: results.columns, ..firsts }], Vec::new()])
    }
}
