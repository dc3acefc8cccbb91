//! Running windows. Each also runs the aggregates below it, which follow its moves.

mod calendar;
mod panes;
mod sliding;
mod tumbling;

use std::sync::Arc;

use arrow::array::{ArrayRef, TimestampMicrosecondArray};
use arrow::row::Rows;
use flowloom_expr::{Failures, WindowTotals, sort_rows};
use flowloom_model::Result;
use flowloom_records::arrays::UTC;

use super::Part;
use super::packing::Packing;
use super::round::{Events, Round};
use super::shapes::aggregate::AggregatePlan;
use super::shapes::entry::TIMES;
use super::shapes::join::JoinPlan;
use super::shapes::window::WindowPlan;
use super::strategy::{Change, Maker, Strategy, maker};

/// A window, and what the shapes below it ask of it.
pub struct Duties {
    plan: Arc<WindowPlan>,
    /// How many events it holds at most.
    most: u64,
    /// With their nodes.
    aggregates: Vec<(usize, Arc<AggregatePlan>)>,
    /// Whether anything reads its events themselves.
    passes: bool,
    /// Whether a join needs to know which events leave it.
    tags: bool,
    /// Whether the clock says when old events can no longer matter.
    expires: bool,
}

/// The start and the end of a time window.
pub type Span = (i64, i64);

pub fn start(plan: Arc<WindowPlan>, most: u64, strategy: &Strategy, node: usize) -> Result<Option<Maker>> {
    let nodes = &strategy.plan.nodes;
    let reads_it = |reader: &usize| {
        let sides = nodes[*reader].task.sides.iter().map(|side| side.from);
        nodes[*reader].inputs.iter().map(|input| input.from).chain(sides).any(|from| from.node == node)
    };
    let aggregates: Vec<_> = strategy.parts::<AggregatePlan>().filter(|(reader, _)| reads_it(reader)).collect();
    let observed = strategy.observer.is_some();
    let passes = observed || strategy.members.iter().filter(|reader| reads_it(reader)).count() > aggregates.len();
    let tags = strategy.parts::<JoinPlan>().any(|(_, join)| join.needs_tags_of(node));
    let duties = Arc::new(Duties { plan, most, aggregates, passes, tags, expires: strategy.is_punctual_at(node) });
    if duties.plan.delays() {
        let packing = Packing::new(&nodes[node].input, &[])?;
        maker(move || tumbling::Tumbling::new(duties.clone(), packing.clone()))
    } else if duties.aggregates.is_empty() && !tags && !observed {
        maker(|| Change(None))
    } else {
        maker(move || sliding::Sliding::new(duties.clone()))
    }
}

impl Duties {
    /// Each event's group, where there are groups. They are plain properties, which can't fail.
    fn groups(&self, events: &Events, round: &Round<'_, '_, '_>) -> Option<Rows> {
        if self.plan.group_by.is_empty() || events.is_empty() {
            return None;
        }
        let (frame, mut failures) = (round.frame(&events.batch), Failures::new(events.len()));
        let columns: Vec<_> = self.plan.group_by.iter().map(|by| (by.evaluate(&frame, &mut failures), false)).collect();
        Some(sort_rows(&columns))
    }
}

/// The windows' last events with the aggregates added. `spans` has their bounds, if they have any.
fn results(
    plan: &AggregatePlan,
    totals: &WindowTotals,
    last_events: &Events,
    spans: &[Span],
    round: &Round<'_, '_, '_>,
    failures: &mut Failures,
) -> Events {
    let mut record = last_events.batch.clone();
    let ends: [fn(&Span) -> i64; 2] = [|span| span.0, |span| span.1];
    for (bound, end) in plan.bounds.iter().zip(ends) {
        let times = spans.iter().map(|span| end(span).clamp(*TIMES.start(), *TIMES.end()));
        let times: ArrayRef = Arc::new(TimestampMicrosecondArray::from_iter_values(times).with_timezone(UTC));
        record = bound.store(&record, times, failures);
    }
    last_events.with_batch(plan.aggregates.finish(totals, &round.frame(&record), failures))
}
