use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use flowloom_expr::{Conversion, Expr, Failures, Frame, Program, Projection, Scope, common_type};
use flowloom_model::fields::{Assignments, Condition, KeyPairs, ShapeRef};
use flowloom_model::notes::{self, Match};
use flowloom_model::{Fault, Result, Schema, SchemaRef, Type};
use flowloom_records::{Batch, Rows, Selection, arrow_error};
use schemars::JsonSchema;
use serde::Deserialize;

use super::fan_out::FanOut;
use super::{Shape, ShapeKind, ShapeSite};
use crate::exec::{Context, Operator, Setup};
use crate::explain::Account;
use crate::matching::{Matcher, Matches, Matching, Pairs};
use crate::plan::{Task, Work};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Merge>("merge", "Merge", "merge", Family::Combine)
    .with_side_inputs(&["secondary"])
    .with_outputs(&["unmatched"])
    .starting_as(r#"{"on": {}}"#);

/// How many records a merge makes before it sends them on.
const PART_ROWS: usize = 1 << 17;

/// Adds the properties of matching records from a secondary source.
#[derive(Deserialize, JsonSchema)]
struct Merge {
    /// The shape that gives the records to match.
    #[serde(rename = "secondary")]
    _secondary: ShapeRef,
    /// All pairs must be equal. A null matches nothing.
    #[schemars(title = "Match on")]
    on: KeyPairs,
    #[serde(default)]
    #[schemars(title = "With several matches", extend("default" = "all"))]
    matches: Take,
    /// Records without a match leave by unmatched. Otherwise they pass unchanged.
    #[serde(default)]
    exclude_unmatched: bool,
    /// Takes only these properties. Secondary reads the matching record.
    set: Option<Assignments>,
    /// Whose value wins where both records have a property. A null never wins.
    #[serde(default)]
    #[schemars(extend("x-advanced" = true, "default" = "primary"))]
    precedence: Precedence,
    /// Records that match this pass unchanged.
    #[schemars(extend("x-advanced" = true))]
    skip_when: Option<Condition>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Take {
    /// Each match gives a record.
    #[default]
    All,
    /// Only the first match is taken.
    First,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Precedence {
    #[default]
    Primary,
    Secondary,
}

impl Shape for Merge {
    fn summary(&self) -> String {
        Matching::summary(&self.on)
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (mut matching, secondary) = Matching::plan(site, &self.on);
        let scope = site.input_scope();
        let skip_when =
            self.skip_when.as_ref().map(|condition| site.compiler.condition("skip_when", condition, &scope));
        let (combine, output, changed) =
            Combine::plan(site, self.set.as_ref(), self.precedence, &secondary, matching.as_ref());
        if let (Some(matching), Combine::All { added, shared, .. }) = (&mut matching, &combine) {
            let read: HashSet<usize> = added.iter().copied().chain(shared.iter().map(|shared| shared.other)).collect();
            matching.unread = (0..secondary.fields.len()).filter(|index| !read.contains(index)).collect();
        }
        let sides = matching.iter().map(Matching::side).collect();
        let work = matching.map_or(Work::Pass, |matching| {
            let (first_only, exclude_unmatched) = (self.matches == Take::First, self.exclude_unmatched);
            let rules = Arc::new(MergeRules {
                pairs: matching.pairs().clone(),
                skip_when,
                first_only,
                exclude_unmatched,
                combine,
            });
            Work::Process(Arc::new(move |setup: &Setup<'_>| {
                Ok(Arc::new(Merger { rules: rules.clone(), matcher: matching.start(setup)? }) as Arc<dyn Operator>)
            }))
        });
        let task = Task { sides, ..Task::new(work, output).changing(changed).multiplying(true) };
        Some(if self.exclude_unmatched { task.with_output("unmatched", site.input.clone()) } else { task })
    }
}

impl Combine {
    /// How a record takes the properties of its match, its schema then, and the properties that change.
    pub fn plan(
        site: &mut ShapeSite<'_, '_>,
        set: Option<&Assignments>,
        precedence: Precedence,
        secondary: &SchemaRef,
        matching: Option<&Matching>,
    ) -> (Self, SchemaRef, Vec<String>) {
        let scope = Scope { secondary: Some(secondary.clone()), ..site.input_scope() };
        site.offer("set", &scope);
        match set.filter(|set| !set.0.is_empty()) {
            Some(set) => {
                let program = site.compiler.assignments("set", set, &scope, None);
                let (output, changed) = (program.schema().clone(), program.changed());
                let columns = changed.iter().filter_map(|name| output.index_of(name)).collect();
                let unchanged = Projection::new(&site.input, &output).0;
                (Combine::Set { program, unchanged, columns }, output, changed)
            }
            None => Self::of_all(site, precedence, secondary, matching),
        }
    }

    fn of_all(
        site: &mut ShapeSite<'_, '_>,
        precedence: Precedence,
        secondary: &Schema,
        matching: Option<&Matching>,
    ) -> (Combine, SchemaRef, Vec<String>) {
        let input = site.input.clone();
        notes::match_schemas(&input, secondary, Match::Merged);
        let mut output = Schema { incomplete: input.incomplete || secondary.incomplete, ..Schema::clone(&input) };
        let (mut added, mut shared, mut changed) = (Vec::new(), Vec::new(), Vec::new());
        for (index, field) in secondary.fields.iter().enumerate() {
            let Some(own) = input.index_of(&field.name) else {
                added.push(index);
                output.fields.push(field.clone());
                changed.push(field.name.to_string());
                continue;
            };
            if matching.is_some_and(|matching| matching.pairs_with_itself(&field.name)) {
                continue;
            }
            let own_type = &input.fields[own].ty;
            let ty = common_type(own_type, &field.ty);
            let conversions =
                ty.as_ref().and_then(|ty| Conversion::new(own_type, ty).zip(Conversion::new(&field.ty, ty)));
            output.fields.retype(own, ty.unwrap_or(Type::Unknown));
            match conversions {
                Some(conversions) => shared.push(Shared { name: field.name.clone(), own, other: index, conversions }),
                None => {
                    let message = format!(
                        "{} is {own_type} here and {} in the secondary. Use Set to take only what you need.",
                        field.name, field.ty
                    );
                    site.error("type_clash", "set", message);
                }
            }
        }
        if !shared.is_empty() && input.class != secondary.class && matching.is_some() {
            let names = shared.iter().map(|shared| &*shared.name).collect::<Vec<_>>().join(", ");
            let winner = if precedence == Precedence::Primary { &input } else { secondary }.class_label();
            let message = format!(
                "Both records have {names}, and the value of {winner} wins. Use Set to keep both under different names."
            );
            site.report(Fault::warning("property_clash", message).at("set"));
        }
        changed.extend(shared.iter().map(|shared| shared.name.to_string()));
        (Combine::All { added, shared, precedence }, Arc::new(output), changed)
    }
}

/// A property that both records have.
pub struct Shared {
    name: Arc<str>,
    own: usize,
    other: usize,
    conversions: (Conversion, Conversion),
}

pub enum Combine {
    All { added: Vec<usize>, shared: Vec<Shared>, precedence: Precedence },
    Set { program: Program, unchanged: Projection, columns: Vec<usize> },
}

impl Combine {
    /// `secondary` has a row for each record, with unset values where `matched` is false.
    pub fn apply(
        &self,
        frame: &Frame<'_>,
        secondary: &Batch,
        matched: &BooleanBuffer,
        failures: &mut Failures,
    ) -> Result<Batch> {
        let choose = |mask: BooleanBuffer, then: &ArrayRef, otherwise: &ArrayRef| {
            zip(&BooleanArray::new(mask, None), then, otherwise).map(Into::into).map_err(arrow_error)
        };
        match self {
            Self::All { added, shared, precedence } => {
                let mut output = frame.record.clone();
                for Shared { name, own, other, conversions } in shared {
                    let primary = conversions.0.apply(&output.columns[*own], name, failures);
                    let secondary = conversions.1.apply(&secondary.columns[*other], name, failures);
                    let (winner, loser) =
                        if *precedence == Precedence::Primary { (primary, secondary) } else { (secondary, primary) };
                    let is_set = is_set(winner.array());
                    output.columns[*own] =
                        if is_set.has_false() { choose(is_set, winner.array(), loser.array())? } else { winner };
                }
                output.columns.extend(added.iter().map(|index| secondary.columns[*index].clone()));
                Ok(output)
            }
            Self::Set { program, unchanged, columns } => {
                let mut anywhere = Failures::new(matched.len());
                let mut output = program.run(&Frame { secondary: Some(secondary), ..*frame }, None, &mut anywhere);
                anywhere
                    .iter()
                    .filter(|(row, _)| matched.value(*row))
                    .for_each(|(row, message)| failures.fail(row, message));
                if matched.has_false() {
                    let unchanged = unchanged.apply(frame.record, failures);
                    for index in columns {
                        output.columns[*index] =
                            choose(matched.clone(), output.array(*index), unchanged.array(*index))?;
                    }
                }
                Ok(output)
            }
        }
    }
}

/// Where a value is not null, and a list not empty.
fn is_set(values: &ArrayRef) -> BooleanBuffer {
    match (values.as_list_opt::<i32>(), values.logical_nulls()) {
        (Some(lists), _) => lists.offsets().lengths().map(|len| len > 0).collect(),
        (None, Some(nulls)) => nulls.into_inner(),
        (None, None) => BooleanBuffer::new_set(values.len()),
    }
}

struct MergeRules {
    pairs: Pairs,
    skip_when: Option<Expr>,
    first_only: bool,
    exclude_unmatched: bool,
    combine: Combine,
}

struct Merger {
    rules: Arc<MergeRules>,
    matcher: Matcher,
}

impl Operator for Merger {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut failures = Failures::new(batch.len());
        let skipped = match &self.rules.skip_when {
            Some(condition) => condition.test(&context.frame(&batch), &mut failures),
            None => BooleanBuffer::new_unset(batch.len()),
        };
        let matches = self.matcher.find(&batch, &!&skipped, context, &mut failures)?;
        context.explain(&batch, |frame, row| match &self.rules.skip_when {
            Some(condition) if skipped.value(row) => {
                Account::of(condition.reasons(frame).into_iter().map(|reason| format!("It is skipped: {reason}")))
            }
            _ => Account::of([self.rules.pairs.explain(frame, matches.rows_of(row).len())]),
        });
        context.fail(&batch, &failures);
        let sound = failures.survivors();
        let unmatched = &(&sound & &!&skipped) & &!&matches.any();
        context.tally("matched_none", unmatched.count_set_bits());
        context.tally("matched_several", matches.count_several());
        let mut passing = sound;
        if self.rules.exclude_unmatched {
            context.emit_where(1, &batch, &unmatched);
            passing = &passing & &!&unmatched;
        }
        for (number, part) in
            matches.parts(if self.rules.first_only { usize::MAX } else { PART_ROWS }).into_iter().enumerate()
        {
            if number > 0 {
                context.flush()?;
            }
            self.merge(&batch, part, &passing, &matches, context)?;
        }
        Ok(())
    }
}

impl Merger {
    fn merge(
        &self,
        batch: &Batch,
        part: Range<usize>,
        passing: &BooleanBuffer,
        matches: &Matches,
        context: &mut Context<'_, '_>,
    ) -> Result<()> {
        let (mut own, mut other) = (Vec::with_capacity(part.len()), Vec::with_capacity(part.len()));
        let most = if self.rules.first_only { 1 } else { usize::MAX };
        for row in passing.slice(part.start, part.len()).set_indices_u32() {
            let found = matches.rows_of(part.start + row as usize);
            for index in 0..found.len().clamp(1, most) {
                own.push(row);
                other.push(found.get(index).copied().unwrap_or(u32::MAX));
            }
        }
        if own.is_empty() {
            return Ok(());
        }
        let matched = BooleanBuffer::collect_bool(other.len(), |index| other[index] != u32::MAX);
        let nulls = matched.has_false().then(|| matched.clone().into());
        other.iter_mut().filter(|row| **row == u32::MAX).for_each(|row| *row = 0);
        let (originals, fan_out) = (batch.slice(part.start, part.len()), FanOut(own));
        let records = fan_out.copies(&originals);
        let secondary = records.with_columns(matches.columns(&mut Selection::new(Rows::new(other.into(), nulls))));
        let (mut of_records, mut failures) = (Failures::new(records.len()), Failures::new(originals.len()));
        let output = self.rules.combine.apply(&context.frame(&records), &secondary, &matched, &mut of_records)?;
        fan_out.blame(&of_records, &mut failures);
        let output = fan_out.survivors(context, &originals, &failures, output);
        context.emit(output);
        Ok(())
    }
}
