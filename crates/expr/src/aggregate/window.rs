//! Aggregates over windows. The caller keeps the windows, and says what enters and leaves each; a pane is the number
//! of one window's state.

use std::collections::VecDeque;

use arrow::array::{Array, ArrayRef, AsArray};
use flowloom_model::fields::Assignments;
use flowloom_model::{Result, SchemaRef, Type, pointer};
use flowloom_records::{Batch, Rows, arrays, saved};

use super::running::{Bytes, Count, Distinct, Exact, Extreme, First, Folded, Last, Length, Rule, Running, Value};
use super::state::Spread;
use super::{Aggregate, Total, ranked::Ranked};
use crate::compiler::Site;
use crate::kernels::stretch;
use crate::prefetch::{self, AHEAD};
use crate::problems::Problems;
use crate::{Compiler, Expr, Failures, Frame, Scope, Target};

#[derive(Debug, Clone, Copy)]
pub enum Move {
    Add {
        pane: u32,
        row: u32,
    },
    /// The oldest `leaving` events go and the row comes. It gives a result.
    Slide {
        pane: u32,
        row: u32,
        leaving: u32,
    },
    /// Gives a result, and empties the pane.
    Close {
        pane: u32,
    },
    Clear {
        pane: u32,
    },
}

impl Move {
    fn pane(&self) -> usize {
        let (Self::Add { pane, .. } | Self::Slide { pane, .. } | Self::Close { pane } | Self::Clear { pane }) = self;
        *pane as usize
    }
}

/// The `set` of an aggregate over a window.
#[derive(Debug)]
pub struct WindowAggregates {
    schema: SchemaRef,
    assignments: Vec<(Target, Expr)>,
    totals: Vec<Total>,
}

/// What the aggregates hold for each pane.
pub struct WindowStates(Vec<Box<dyn Panes>>);

/// The value of each aggregate call, for each move that gave a result.
pub struct WindowTotals(Vec<(ArrayRef, Problems)>);

trait Panes: Send {
    fn grow(&mut self, panes: usize);
    fn apply(&mut self, total: &Total, column: &ArrayRef, moves: &[Move]) -> (ArrayRef, Problems);
    fn clear(&mut self, pane: usize);
    fn save(&self, pane: usize, out: &mut Vec<u8>);
    fn load(&mut self, pane: usize, bytes: &mut &[u8]) -> Result<()>;
}

struct PanesOf<R> {
    rule: Rule,
    states: Vec<R>,
    /// Where the values are the items of lists: how many each event in a sliding pane has brought.
    lengths: Option<Vec<VecDeque<u32>>>,
}

impl<R: Running> Panes for PanesOf<R> {
    fn grow(&mut self, panes: usize) {
        self.states.resize_with(panes, R::default);
        self.lengths.iter_mut().for_each(|lengths| lengths.resize_with(panes, VecDeque::new));
    }

    fn apply(&mut self, total: &Total, column: &ArrayRef, moves: &[Move]) -> (ArrayRef, Problems) {
        let lists = self.lengths.as_ref().map(|_| arrays::list_items(column.as_list()));
        let column = lists.as_ref().map_or(column, |(_, items)| items);
        let (values, nulls, rule) = (R::read(column), column.logical_nulls(), self.rule);
        let value = |row: usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| &values[row]);
        let mut results = Vec::with_capacity(moves.len());
        for (index, step) in moves.iter().enumerate() {
            if let Some(far) = moves.get(index + 2 * AHEAD) {
                prefetch::item(&self.states, far.pane());
                self.states[moves[index + AHEAD].pane()].prefetch();
            }
            let (pane, row, leaving) = match *step {
                Move::Add { pane, row } => (pane as usize, row as usize, None),
                Move::Slide { pane, row, leaving } => (pane as usize, row as usize, Some(leaving as usize)),
                Move::Close { pane } | Move::Clear { pane } => {
                    if matches!(step, Move::Close { .. }) {
                        results.push(self.states[pane as usize].result(rule));
                    }
                    self.clear(pane as usize);
                    continue;
                }
            };
            let state = &mut self.states[pane];
            if let Some(((offsets, _), lengths)) = lists.as_ref().zip(self.lengths.as_mut()) {
                state.pop(lengths[pane].drain(..leaving.unwrap_or(0)).map(|items| items as usize).sum());
                let items = offsets[row] as usize..offsets[row + 1] as usize;
                lengths[pane].extend(rule.slides.then_some(items.len() as u32));
                items.for_each(|item| state.push(value(item), rule));
            } else {
                state.pop(leaving.unwrap_or(0));
                state.push(value(row), rule);
            }
            if leaving.is_some() {
                results.push(state.result(rule));
            }
        }
        let mut problems = Problems::default();
        (R::finish(results, total, &mut problems), problems)
    }

    fn clear(&mut self, pane: usize) {
        self.states[pane] = R::default();
        self.lengths.iter_mut().for_each(|lengths| lengths[pane] = VecDeque::new());
    }

    fn save(&self, pane: usize, out: &mut Vec<u8>) {
        saved::put(out, &self.states[pane]);
        self.lengths.iter().for_each(|lengths| saved::put(out, &lengths[pane]));
    }

    fn load(&mut self, pane: usize, bytes: &mut &[u8]) -> Result<()> {
        self.states[pane] = saved::take(bytes)?;
        if let Some(lengths) = &mut self.lengths {
            lengths[pane] = saved::take(bytes)?;
        }
        Ok(())
    }
}

fn panes_of<R: Running>(total: &Total, slides: bool) -> Box<dyn Panes> {
    let rule = Rule { aggregate: total.aggregate, slides };
    Box::new(PanesOf::<R> { rule, states: Vec::new(), lengths: (total.argument.ty != total.input).then(Vec::new) })
}

fn start(total: &Total, slides: bool) -> Box<dyn Panes> {
    fn keeping<V: Value>(aggregate: Aggregate) -> fn(&Total, bool) -> Box<dyn Panes> {
        match aggregate {
            Aggregate::First => panes_of::<First<V>>,
            Aggregate::Last => panes_of::<Last<V>>,
            Aggregate::Distinct => panes_of::<Distinct<V>>,
            _ => panes_of::<Extreme<V>>,
        }
    }
    let never_null = total.argument.as_constant().is_some_and(|value| value.logical_null_count() == 0);
    let start = match (total.aggregate, &total.input) {
        (Aggregate::Count, input) if never_null && *input == total.argument.ty => panes_of::<Length>,
        (Aggregate::Count, _) => panes_of::<Count>,
        (Aggregate::Sum | Aggregate::Average, Type::Double) => panes_of::<Folded<(f64, u64)>>,
        (Aggregate::Sum | Aggregate::Average, Type::Integer) => panes_of::<Exact<i64>>,
        (Aggregate::Sum | Aggregate::Average, _) => panes_of::<Exact<i128>>,
        (Aggregate::Deviation, _) => panes_of::<Folded<Spread>>,
        (Aggregate::Percentile(_), _) => panes_of::<Ranked>,
        (aggregate, Type::Decimal(_)) => keeping::<i128>(aggregate),
        (aggregate, Type::Text | Type::Page(_) | Type::List(_)) => keeping::<Bytes>(aggregate),
        (aggregate, _) => keeping::<i64>(aggregate),
    };
    start(total, slides)
}

impl WindowStates {
    /// Makes room for this many panes in all.
    pub fn grow(&mut self, panes: usize) {
        self.0.iter_mut().for_each(|states| states.grow(panes));
    }

    pub fn clear(&mut self, pane: usize) {
        self.0.iter_mut().for_each(|states| states.clear(pane));
    }

    pub fn save(&self, pane: usize, out: &mut Vec<u8>) {
        self.0.iter().for_each(|states| states.save(pane, out));
    }

    pub fn load(&mut self, pane: usize, bytes: &mut &[u8]) -> Result<()> {
        self.0.iter_mut().try_for_each(|states| states.load(pane, bytes))
    }
}

impl WindowAggregates {
    /// The result's properties.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn changed(&self) -> Vec<String> {
        self.assignments.iter().map(|(target, _)| target.name().to_string()).collect()
    }

    /// Only where it `slides` can events leave a pane one by one.
    pub fn start(&self, slides: bool) -> WindowStates {
        WindowStates(self.totals.iter().map(|total| start(total, slides)).collect())
    }

    /// Makes the moves, whose rows are the frame's. An argument that fails counts as null, so that the event that it
    /// fails spoils no later result.
    pub fn apply(
        &self,
        states: &mut WindowStates,
        events: &Frame,
        moves: &[Move],
        failures: &mut Failures,
    ) -> WindowTotals {
        let len = events.record.len();
        let mut argument = |total: &Total| {
            if len == 0 {
                return arrays::unset(&total.argument.ty, 0);
            }
            let mut own = Failures::new(len);
            let values = total.argument.evaluate(events, &mut own);
            if own.is_empty() {
                return values;
            }
            own.iter().for_each(|(row, message)| failures.fail(row, message));
            arrays::take(&values, &Rows::new((0..len as u32).collect(), Some(own.survivors().into())))
        };
        let each = self.totals.iter().zip(&mut states.0);
        WindowTotals(each.map(|(total, states)| states.apply(total, &argument(total), moves)).collect())
    }

    /// The frame's record has the last event of each result's window.
    pub fn finish(&self, totals: &WindowTotals, results: &Frame, failures: &mut Failures) -> Batch {
        let mut record = results.record.clone();
        for (target, value) in &self.assignments {
            let values = value.run(&Frame { record: &record, ..*results }, &totals.0, failures);
            record = target.store(&record, stretch(&values, record.len()), failures);
        }
        record
    }
}

impl Compiler<'_> {
    /// Inside an aggregate call the record is one of the `members`. Outside, it is `result` as set so far.
    pub fn window_aggregates(
        &mut self,
        field: &str,
        set: &Assignments,
        members: &Scope,
        result: &SchemaRef,
    ) -> WindowAggregates {
        let (mut outside, mut assignments) = (members.with_record(result), Vec::new());
        for (key, text) in &set.0 {
            let field = pointer(field, key);
            self.probe(&field, &outside, |probe| probe.aggregates = true);
            let value = self.compile(&Site { members: Some(members), ..Site::new(&field, text, &outside) });
            let target = self.target_at(&Site::new(&field, key, &outside).as_key(), &value.ty, Some(text));
            outside.record = target.schema().clone();
            assignments.push((target, value));
        }
        self.probe(field, &outside, |probe| (probe.aggregates, probe.target) = (true, Some(outside.record.clone())));
        WindowAggregates { schema: outside.record, assignments, totals: std::mem::take(&mut self.totals) }
    }
}
