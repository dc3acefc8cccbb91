//! Windows that give their result when they close.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray};
use arrow::datatypes::Float64Type;
use flowloom_expr::{Failures, Move, prefetch};
use flowloom_model::Result;
use serde::{Deserialize, Serialize};

use super::calendar::{aligned, back_to_back};
use super::panes::{Pane, Panes, SPARE, kept_in_panes};
use super::{Duties, Span, results};
use crate::events::packing::{Packing, Parcel, ROOM_KEPT};
use crate::events::round::{Cause, Departure, Events, Outlook, Round, Stage, clock_moment, event_moment};
use crate::events::shapes::window::Extent;

/// The end of a window that only a count closes.
const NEVER: i64 = i64::MAX;

#[derive(Default, Serialize, Deserialize)]
struct Bucket {
    /// It is open while this is above 0.
    count: u64,
    span: Span,
    /// Its number among the key's windows.
    opened: i64,
    /// Whether the next window follows on from `span`.
    anchored: bool,
    /// Packed events, each followed by its length: all of them, or only the last where no shape reads the others.
    events: Vec<u8>,
    /// The tags of the events that it handed over last.
    handed: Range<i64>,
}

impl Pane for Bucket {
    #[inline]
    fn prefetch(&self) {
        prefetch::slice(&self.events);
    }

    #[inline]
    fn end(&self) -> Option<i64> {
        (self.count > 0 && self.span.1 != NEVER).then_some(self.span.1)
    }

    fn outlook(&self) -> Outlook {
        let open = self.count > 0;
        Outlook { due: self.end(), open, holds_anything: open || self.anchored || !self.handed.is_empty() }
    }
}

impl Bucket {
    fn newest_first(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.events.as_slice();
        std::iter::from_fn(move || {
            let (before, length) = rest.split_last_chunk()?;
            let event;
            (rest, event) = before.split_at(before.len() - u32::from_le_bytes(*length) as usize);
            Some(event)
        })
    }
}

/// What a round did to the windows.
#[derive(Default)]
struct Record {
    /// Whether more events are coming, so that a window that closes is likely to open again.
    keeps_room: bool,
    moves: Vec<Move>,
    /// For each window that closed: its last event, its bounds, and its place in the output.
    last_events: Parcel,
    spans: Vec<Span>,
    order: Vec<(u32, i64)>,
    /// The same for each event that is passed on.
    passed: Parcel,
    tags: Vec<i64>,
    passed_order: Vec<(u32, i64)>,
    departures: Vec<Departure>,
}

pub struct Tumbling {
    duties: Arc<Duties>,
    packing: Packing,
    panes: Panes<Bucket>,
    /// The aligned window that was worked out last, which most events fall in too.
    recent: Span,
}

impl Tumbling {
    pub fn new(duties: Arc<Duties>, packing: Packing) -> Self {
        Self { panes: Panes::new(&duties, false), duties, packing, recent: (0, 0) }
    }

    /// For windows that take their size from an event: each event's, or why it has none.
    fn sizes(&self, input: &Events, round: &Round<'_, '_, '_>) -> Vec<Result<i64, String>> {
        let Extent::FromField(field) = &self.duties.plan.extent else { return Vec::new() };
        if input.is_empty() {
            return Vec::new();
        }
        let mut failures = Failures::new(input.len());
        let values = field.evaluate(&round.frame(&input.batch), &mut failures);
        let seconds = values.as_primitive::<Float64Type>();
        let size = |row: usize| match seconds.is_valid(row).then(|| seconds.value(row)) {
            Some(seconds) if seconds > 0.0 => Ok(((seconds * 1e6).round() as i64).clamp(1, NEVER / 2)),
            Some(seconds) => Err(format!("it would open a window, but its size {seconds} is not above 0")),
            None => Err("it would open a window, but its size is null".into()),
        };
        let mut sizes: Vec<_> = (0..input.len()).map(size).collect();
        failures.iter().for_each(|(row, message)| sizes[row] = Err(message.into()));
        sizes
    }

    /// The window that an event at `time` opens after `before`.
    fn span_at(&mut self, time: i64, before: u32, own_size: i64) -> Span {
        let before = self.panes.get(before);
        match self.duties.plan.extent {
            Extent::Fixed { size, zone: Some(zone) } => {
                if !(self.recent.0..self.recent.1).contains(&time) {
                    self.recent = aligned(time, size, zone);
                }
                self.recent
            }
            Extent::Fixed { size, zone: None } => {
                back_to_back(time, size, if before.anchored { before.span.0 } else { time })
            }
            Extent::Session(gap) => (time, time.saturating_add(gap)),
            Extent::FromField(_) => (time, time + own_size),
            _ => (time, NEVER),
        }
    }

    fn close(&mut self, slot: usize, pane: u32, moment: u32, record: &mut Record) {
        let Duties { tags, passes, .. } = *self.duties;
        let count = if tags { self.panes.get(pane).count } else { 0 };
        let first_tag = self.panes.serials(slot, count);
        self.panes.change(slot, pane, |bucket| {
            record.moves.push(Move::Close { pane });
            record.last_events.push(moment, bucket.newest_first().next().unwrap_or_default());
            record.spans.push(bucket.span);
            record.order.push((moment, bucket.opened));
            if passes {
                let events: Vec<&[u8]> = bucket.newest_first().collect();
                events.iter().rev().for_each(|event| record.passed.push(moment, event));
                record.passed_order.extend(events.iter().map(|_| (moment, bucket.opened)));
            }
            let gone = std::mem::replace(&mut bucket.handed, first_tag..first_tag + count as i64);
            if !gone.is_empty() {
                let step = crate::events::round::step_of(moment);
                record.departures.push(Departure { step, tags: gone.start..=gone.end - 1 });
            }
            record.tags.extend(bucket.handed.clone());
            bucket.count = 0;
            bucket.events.clear();
            bucket.events.shrink_to(if record.keeps_room { ROOM_KEPT } else { 0 });
        });
    }

    fn close_all(&mut self, slot: usize, panes: &mut Vec<u32>, moment: u32, record: &mut Record) {
        panes.sort_unstable_by_key(|pane| self.panes.get(*pane).opened);
        for pane in panes.drain(..) {
            self.close(slot, pane, moment, record);
            self.panes.release(slot, pane);
        }
    }

    /// Gives the span of the window that the event went into, or why it could not open one.
    #[inline]
    fn add(&mut self, slot: usize, own: u32, event: Arriving<'_>, record: &mut Record) -> Result<Span, String> {
        let Arriving { row, moment, time, packed, size } = event;
        if self.panes.get(own).end().is_some_and(|end| end <= time) {
            self.close(slot, own, moment, record);
        }
        let (bucket, extent) = (self.panes.get(own), &self.duties.plan.extent);
        // Only an event that a shape above has held back can belong to a window before the open one.
        let is_overdue = bucket.count > 0 && time < bucket.span.0 && matches!(extent, Extent::Fixed { .. });
        let pane = if is_overdue { SPARE } else { own };
        let gap = if let Extent::Session(gap) = extent { Some(*gap) } else { None };
        let anchors = !is_overdue && matches!(extent, Extent::Fixed { zone: None, .. });
        let opening = match self.panes.get(pane).count {
            0 => Some((self.span_at(time, own, size.cloned().transpose()?.unwrap_or(0)), self.panes.serials(slot, 1))),
            _ => None,
        };
        let passes = self.duties.passes;
        let (span, count) = self.panes.change(slot, pane, |bucket| {
            if let Some((span, opened)) = opening {
                (bucket.span, bucket.opened, bucket.anchored) = (span, opened, anchors);
            }
            if let Some(gap) = gap {
                bucket.span = (bucket.span.0.min(time), bucket.span.1.max(time.saturating_add(gap)));
            }
            if !passes {
                bucket.events.clear();
            }
            bucket.events.reserve(packed.len() + size_of::<u32>());
            bucket.events.extend_from_slice(packed);
            bucket.events.extend((packed.len() as u32).to_le_bytes());
            bucket.count += 1;
            (bucket.span, bucket.count)
        });
        record.moves.push(Move::Add { pane, row });
        if is_overdue {
            // It takes the place of what the group handed over last, as any other window would.
            let handed = self.panes.get(own).handed.clone();
            self.panes.change(slot, SPARE, |spare| spare.handed = handed);
            self.close(slot, SPARE, moment, record);
            let handed = self.panes.get(SPARE).handed.clone();
            self.panes.change(slot, own, |bucket| bucket.handed = handed);
        } else if count == self.duties.most {
            self.close(slot, pane, moment, record);
            self.panes.release(slot, pane);
        }
        Ok(span)
    }
}

struct Arriving<'e> {
    row: u32,
    moment: u32,
    time: i64,
    packed: &'e [u8],
    size: Option<&'e Result<i64, String>>,
}

impl Stage for Tumbling {
    fn run(&mut self, input: Events, round: &mut Round<'_, '_, '_>) -> Result<Events> {
        let (groups, sizes, packed) =
            (self.duties.groups(&input, round), self.sizes(&input, round), self.packing.pack(&input)?);
        let (steps, mut refused) = (round.steps, Failures::new(input.len()));
        let mut record = Record { keeps_room: steps.cause == Cause::Arrival, ..Record::default() };
        let mut entered = vec![(0, 0); if round.trace.is_some() { input.len() } else { 0 }];
        let (mut next, mut ended) = (0, Vec::new());
        for (step, (slot, clock)) in steps.slots.iter().zip(&steps.clocks).enumerate() {
            let slot = *slot as usize;
            self.panes.look_ahead(step, steps.len(), |step| steps.slots[step] as usize);
            // What the clock set off above comes first, because it may belong to a window that this clock closes.
            for moment in [clock_moment(step), event_moment(step)] {
                for row in input.up_to(moment, &mut next) {
                    let pane = self.panes.find(slot, groups.as_ref().map(|groups| groups.row(row).data()));
                    let (time, packed, size) = (input.times[row], packed.row(row).data(), sizes.get(row));
                    match self.add(slot, pane, Arriving { row: row as u32, moment, time, packed, size }, &mut record) {
                        Ok(span) => entered.get_mut(row).into_iter().for_each(|entered| *entered = span),
                        Err(message) => {
                            refused.fail(row, message);
                            self.panes.release(slot, pane);
                        }
                    }
                }
                match steps.is_last(step) {
                    true => ended.extend(self.panes.of_key(slot).filter(|pane| self.panes.get(*pane).count > 0)),
                    false => self.panes.ended(slot, *clock, &mut ended),
                }
                if !ended.is_empty() {
                    self.close_all(slot, &mut ended, moment, &mut record);
                }
            }
        }
        round.fail(&input, &refused);
        let window = round.node;
        let span = |row: usize| self.duties.plan.has_bounds().then(|| entered[row]);
        let traced = round.trace.as_mut().map(|trace| trace.windows(window, &input, &record.moves, span));
        let last_events = self.packing.unpack(record.last_events)?;
        for ((node, plan), states) in self.duties.aggregates.iter().zip(&mut self.panes.totals) {
            round.node = *node;
            let (mut anywhere, mut failures) = (Failures::new(input.len()), Failures::new(input.len()));
            let totals = plan.aggregates.apply(states, &round.frame(&input.batch), &record.moves, &mut anywhere);
            let admitted = refused.survivors();
            anywhere.iter().filter(|(row, _)| admitted.value(*row)).for_each(|(row, why)| failures.fail(row, why));
            round.fail(&input, &failures);
            if !last_events.is_empty() {
                let mut failures = Failures::new(last_events.len());
                let output = results(plan, &totals, &last_events, &record.spans, round, &mut failures);
                if let Some((trace, windows)) = round.trace.as_mut().zip(traced.as_ref()) {
                    trace.results(round.strategy, *node, windows, &last_events, &output, &failures);
                }
                let order: Vec<_> = failures.survivors().set_indices().map(|row| record.order[row]).collect();
                round.outputs[*node][0] = Some(round.survivors(&last_events, &failures, output).sorted_by(&order));
            }
        }
        round.node = window;
        round.departures[window] = record.departures;
        Ok(Events { tags: record.tags.into(), ..self.packing.unpack(record.passed)? }.sorted_by(&record.passed_order))
    }

    kept_in_panes!();
}
