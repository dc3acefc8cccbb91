//! Compiled steps, and how they run.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_model::{Schema, SchemaRef};
use flowloom_records::{Batch, Column};
use indexmap::IndexSet;

use super::Target;
use super::effects::{EffectStep, Performer};
use super::items::Inner;
use super::list_steps::ListStep;
use super::target::Change;
use crate::kernels::{interleave, rows_of, stretch};
use crate::{Expr, Failures, Frame, Projection};

#[derive(Debug, Clone)]
pub struct Program {
    pub(super) schema: SchemaRef,
    pub(super) actions: Vec<Action>,
    changed: IndexSet<Arc<str>>,
}

#[derive(Debug, Clone)]
pub(super) enum Action {
    Set(Target, Expr),
    Remove(Target),
    Branch(Box<Branch>),
    List(Box<ListStep>),
    Apply(Vec<Expr>, Program),
    Effect(Box<EffectStep>),
}

#[derive(Debug, Clone)]
pub(super) struct Branch {
    pub condition: Expr,
    /// `then` and `otherwise`, each with the way from its own schema to that of both.
    pub arms: [(Program, Projection); 2],
    /// By index afterwards, the properties that don't just stay. Each has its earlier index, unless an arm changes it.
    pub moved: BTreeMap<usize, Option<usize>>,
}

pub(super) fn incomplete(record: &Schema) -> SchemaRef {
    Arc::new(Schema { incomplete: true, ..record.clone() })
}

impl Program {
    /// The record afterwards.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// The record's own properties that may be set, changed or removed.
    pub fn changed(&self) -> Vec<String> {
        self.changed.iter().map(|name| name.to_string()).collect()
    }

    /// Changes `target`, or else the frame's record. All rows come back, failed ones too.
    pub fn run(&self, frame: &Frame, target: Option<&Batch>, failures: &mut Failures) -> Batch {
        self.run_with(frame, target, None, failures)
    }

    /// As [`Program::run`] on one record, with an activity's effects. None follows a failure.
    pub fn perform(&self, frame: &Frame, performer: &dyn Performer, failures: &mut Failures) -> Batch {
        self.run_with(frame, None, Some(performer), failures)
    }

    fn run_with(
        &self,
        frame: &Frame,
        target: Option<&Batch>,
        performer: Option<&dyn Performer>,
        failures: &mut Failures,
    ) -> Batch {
        let mut record = target.unwrap_or(frame.record).clone();
        for action in &self.actions {
            let frame = if target.is_some() { *frame } else { Frame { record: &record, ..*frame } };
            match action {
                Action::Set(place, value) => {
                    let values = value.run(&frame, &[], failures);
                    place.store_in(&mut record, values, failures);
                }
                Action::Remove(place) => place.change(&mut record, Change::Remove),
                Action::Branch(branch) => record.columns = branch.run(&frame, performer, failures),
                Action::List(step) => {
                    let change = step.run(&frame, performer, failures);
                    step.target.change(&mut record, change);
                }
                Action::Apply(arguments, body) => {
                    let parameters = parameters(arguments, &frame, failures);
                    record = body.run_with(&Frame::new(&record, &parameters, frame.clock), None, performer, failures);
                }
                Action::Effect(step) => record = step.run(&frame, performer, failures),
            }
        }
        record
    }

    pub(super) fn empty(record: &SchemaRef) -> Self {
        Self { schema: record.clone(), actions: Vec::new(), changed: IndexSet::new() }
    }

    /// Stands for steps with a fault, which may have added any property.
    pub(crate) fn broken(record: &SchemaRef) -> Self {
        Self::empty(&incomplete(record))
    }

    pub(crate) fn called_with(self, arguments: Vec<Expr>) -> Self {
        Self {
            schema: self.schema.clone(),
            changed: self.changed.clone(),
            actions: vec![Action::Apply(arguments, self)],
        }
    }

    /// Adds an action that changes one place.
    pub(super) fn push(&mut self, mut target: Target, action: impl FnOnce(Target) -> Action) {
        self.schema = target.take_schema();
        self.changed.insert(target.name().clone());
        self.actions.push(action(target));
    }

    pub(super) fn append(&mut self, later: Program) {
        self.changed.extend(later.changed);
        self.schema = later.schema;
        self.actions.extend(later.actions);
    }

    pub(super) fn branching(record: &Schema, schema: SchemaRef, condition: Expr, arms: [Program; 2]) -> Self {
        let mut program = Self::empty(&schema);
        program.changed.extend(arms.iter().flat_map(|arm| &arm.changed).cloned());
        let shifted = schema.fields.changes_from(&record.fields).into_iter();
        let shifted = shifted.map(|(index, field)| (index, record.index_of(&field.name)));
        let changed = program.changed.iter().filter_map(|name| Some((schema.index_of(name)?, None)));
        let mut moved: BTreeMap<_, _> = shifted.collect();
        moved.extend(changed);
        let arms = arms.map(|arm| {
            let (projection, _) = Projection::new(&arm.schema, &schema);
            (arm, projection)
        });
        program.actions.push(Action::Branch(Branch { condition, arms, moved }.into()));
        program
    }
}

/// One row when every argument is the same for all records.
fn parameters(arguments: &[Expr], frame: &Frame, failures: &mut Failures) -> Batch {
    let values: Vec<ArrayRef> = arguments.iter().map(|argument| argument.run(frame, &[], failures)).collect();
    match rows_of(&values) {
        1 => Batch::from_arrays(values, 0, 1),
        len => frame.record.with_columns(values.iter().map(|column| stretch(column, len).into()).collect()),
    }
}

impl Branch {
    fn run(&self, frame: &Frame, performer: Option<&dyn Performer>, failures: &mut Failures) -> Vec<Column> {
        let holds = self.condition.test(frame, failures);
        if !(holds.has_true() && holds.has_false()) {
            let (arm, projection) = &self.arms[usize::from(holds.has_false())];
            return projection.apply(&arm.run_with(frame, None, performer, failures), failures).columns;
        }
        let mut parts = Vec::new();
        for ((arm, projection), rows) in self.arms.iter().zip([holds.clone(), !&holds]) {
            parts.push(
                Inner::rows(frame, &rows)
                    .run(failures, |frame, failures| projection.apply(&arm.run(frame, None, failures), failures)),
            );
        }
        let mut taken = [0, 0];
        let pick = |holds: bool| {
            let arm = usize::from(!holds);
            taken[arm] += 1;
            (arm, taken[arm] - 1)
        };
        let picks: Vec<(usize, usize)> = holds.iter().map(pick).collect();
        let column = |index: usize| match self.moved.get(&index).copied().unwrap_or(Some(index)) {
            Some(earlier) => frame.record.columns[earlier].clone(),
            None => interleave(&[parts[0].array(index).clone(), parts[1].array(index).clone()], &picks).into(),
        };
        (0..parts[0].columns.len()).map(column).collect()
    }
}
