//! Windows that give a result on every event.

use std::collections::VecDeque;
use std::sync::Arc;

use flowloom_expr::{Failures, Move};
use flowloom_model::Result;
use serde::{Deserialize, Serialize};

use super::panes::{Pane, Panes, kept_in_panes};
use super::{Duties, results};
use crate::events::round::{Departure, Events, Outlook, Round, Stage, step_of};
use crate::events::shapes::window::Extent;

/// A window that has had room for more events than this starts afresh when it runs empty, and so gives the room back.
const ROOM_KEPT: usize = 64;

#[derive(Default, Serialize, Deserialize)]
struct Ring {
    /// For each event: in a time window when it leaves, and in a count window its tag, if it needs one.
    marks: VecDeque<i64>,
    /// In a time window: when its last event leaves, if the clock can tell. In others: how many events it holds.
    gauge: Gauge,
}

#[derive(Default, Clone, Copy, Serialize, Deserialize)]
enum Gauge {
    #[default]
    Empty,
    Until(i64),
    Count(u64),
}

impl Pane for Ring {
    fn prefetch(&self) {
        flowloom_expr::prefetch::ends(&self.marks);
    }

    fn end(&self) -> Option<i64> {
        if let Gauge::Until(end) = self.gauge { Some(end) } else { None }
    }

    fn outlook(&self) -> Outlook {
        Outlook { due: self.end(), open: false, holds_anything: !matches!(self.gauge, Gauge::Empty) }
    }
}

pub struct Sliding {
    duties: Arc<Duties>,
    panes: Panes<Ring>,
}

impl Sliding {
    pub fn new(duties: Arc<Duties>) -> Self {
        Self { panes: Panes::new(&duties, !matches!(duties.plan.extent, Extent::Landmark)), duties }
    }

    /// Frees the key's windows that all events have left by `time`.
    fn expire(&mut self, slot: usize, time: i64, moves: &mut Vec<Move>) {
        let mut ended = Vec::new();
        self.panes.ended(slot, time, &mut ended);
        for pane in ended {
            self.panes.change(slot, pane, |ring| *ring = Ring::default());
            self.panes.release(slot, pane);
            moves.push(Move::Clear { pane });
        }
    }

    fn slide_by_time(&mut self, size: i64, input: &Events, round: &Round<'_, '_, '_>) -> Vec<Move> {
        let (groups, expires) = (self.duties.groups(input, round), self.duties.expires);
        let mut moves = Vec::with_capacity(input.len());
        for (row, (moment, time)) in input.moments.iter().zip(&input.times).enumerate() {
            let slot = round.steps.slots[step_of(*moment)] as usize;
            self.panes.look_ahead(row, input.len(), |row| round.steps.slots[step_of(input.moments[row])] as usize);
            if groups.is_some() {
                self.expire(slot, *time, &mut moves);
            }
            let pane = self.panes.find(slot, groups.as_ref().map(|groups| groups.row(row).data()));
            let leaving = self.panes.change(slot, pane, |ring| {
                let mut leaving = 0;
                while ring.marks.pop_front_if(|leaves| *leaves <= *time).is_some() {
                    leaving += 1;
                }
                if ring.marks.capacity() > ROOM_KEPT && ring.marks.is_empty() {
                    (ring.marks, leaving) = (VecDeque::new(), 0);
                    moves.push(Move::Clear { pane });
                }
                let leaves = time.saturating_add(size);
                ring.marks.push_back(leaves);
                ring.gauge = if expires { Gauge::Until(leaves) } else { Gauge::Count(ring.marks.len() as u64) };
                leaving
            });
            moves.push(Move::Slide { pane, row: row as u32, leaving });
        }
        round.steps.ticks().for_each(|(slot, clock)| self.expire(slot, clock, &mut moves));
        moves
    }

    fn slide_by_count(&mut self, input: &mut Events, round: &mut Round<'_, '_, '_>) -> Vec<Move> {
        let (groups, most) = (self.duties.groups(input, round), self.duties.most);
        let (mut moves, mut tags) = (Vec::with_capacity(input.len()), Vec::new());
        for (row, step) in input.moments.iter().map(|moment| step_of(*moment)).enumerate() {
            let slot = round.steps.slots[step] as usize;
            self.panes.look_ahead(row, input.len(), |row| round.steps.slots[step_of(input.moments[row])] as usize);
            let pane = self.panes.find(slot, groups.as_ref().map(|groups| groups.row(row).data()));
            let tag = self.duties.tags.then(|| self.panes.serials(slot, 1));
            tags.extend(tag);
            let is_full = self.panes.change(slot, pane, |ring| {
                let held = if let Gauge::Count(held) = ring.gauge { held } else { 0 };
                ring.gauge = Gauge::Count(most.min(held + 1));
                ring.marks.extend(tag);
                if let Some(tag) = ring.marks.pop_front_if(|_| held == most) {
                    round.departures[round.node].push(Departure { step, tags: tag..=tag });
                }
                held == most
            });
            moves.push(Move::Slide { pane, row: row as u32, leaving: is_full.into() });
        }
        input.tags = tags.into();
        moves
    }
}

impl Stage for Sliding {
    fn run(&mut self, mut input: Events, round: &mut Round<'_, '_, '_>) -> Result<Events> {
        let size = if let Extent::LastTime(size) = self.duties.plan.extent { Some(size) } else { None };
        let moves = match size {
            Some(size) => self.slide_by_time(size, &input, round),
            None => self.slide_by_count(&mut input, round),
        };
        let window = round.node;
        let span = |row: usize| size.map(|size| (input.times[row].saturating_sub(size), input.times[row]));
        let traced = round.trace.as_mut().map(|trace| trace.windows(window, &input, &moves, span));
        for ((node, plan), states) in self.duties.aggregates.iter().zip(&mut self.panes.totals) {
            let mut failures = Failures::new(input.len());
            let totals = plan.aggregates.apply(states, &round.frame(&input.batch), &moves, &mut failures);
            if !input.is_empty() {
                let output = results(plan, &totals, &input, &[], round, &mut failures);
                if let Some((trace, windows)) = round.trace.as_mut().zip(traced.as_ref()) {
                    trace.results(round.strategy, *node, windows, &input, &output, &failures);
                }
                round.node = *node;
                round.outputs[*node][0] = Some(round.survivors(&input, &failures, output));
            }
        }
        round.node = window;
        Ok(input)
    }

    kept_in_panes!();
}
