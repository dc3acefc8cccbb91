use std::sync::Arc;

use flowloom_expr::prefetch;
use flowloom_model::Result;
use flowloom_model::fields::{Duration, KeyPairs, ShapeRef};
use flowloom_records::saved;
use schemars::JsonSchema;
use serde::Deserialize;

use super::join::{Sides, plan_sides};
use super::{micros, task};
use crate::events::bag::{Bag, Place};
use crate::events::packing::{Packing, Parcel};
use crate::events::round::{Events, Outlook, Round, Stage, clock_moment, event_moment};
use crate::events::strategy::{Maker, Strategy, maker};
use crate::events::{Part, StopReason};
use crate::exec::Setup;
use crate::matching::{Matching, Pairs};
use crate::plan::Task;
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Absent>("absent", "Absent", "ban", Family::Combine)
    .with_side_inputs(&["secondary"])
    .starting_as(r#"{"within": "1h"}"#);

/// Passes an event on when no secondary event follows it in time: viewed, but not bought.
#[derive(Deserialize, JsonSchema)]
struct Absent {
    /// The events that cancel a waiting one.
    #[serde(rename = "secondary")]
    _secondary: ShapeRef,
    /// How long an event waits for a secondary one.
    within: Duration,
    /// What must be equal besides the key.
    #[serde(default)]
    #[schemars(title = "Match on")]
    on: KeyPairs,
}

impl Shape for Absent {
    fn summary(&self) -> String {
        let same = if self.on.0.is_empty() { String::new() } else { format!(" by {}", Matching::summary(&self.on)) };
        format!("None within {}{same}", &*self.within)
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (pairs, _, sides) = plan_sides(site, &self.on);
        Some(Task { sides, ..task(AbsentPlan { pairs, within: self.within }, &site.input) })
    }
}

struct AbsentPlan {
    pairs: Pairs,
    within: Duration,
}

impl Part for AbsentPlan {
    fn start(self: Arc<Self>, strategy: &Strategy, node: usize, _: &Setup<'_>) -> Result<Option<Maker>> {
        let (packing, within) = (Packing::new(&strategy.plan.nodes[node].input, &[])?, micros(&self.within));
        maker(move || Watcher { plan: self.clone(), packing: packing.clone(), within, keys: Vec::new() })
    }

    fn holds_back(&self) -> Option<(StopReason, String)> {
        Some((
            StopReason::Waiting,
            format!("It is waiting {} to see whether a secondary event follows.", &*self.within),
        ))
    }

    fn delays(&self) -> bool {
        true
    }
}

struct Watcher {
    plan: Arc<AbsentPlan>,
    packing: Packing,
    within: i64,
    /// Each key's waiting events by their deadlines, and how many it has had.
    keys: Vec<(Bag, u64)>,
}

impl Stage for Watcher {
    fn run(&mut self, input: Events, round: &mut Round<'_, '_, '_>) -> Result<Events> {
        let Sides { events: [primary, secondary], compared } = Sides::read(input, &self.plan.pairs, round);
        let (packed, steps) = (self.packing.pack(&primary)?, round.steps);
        let (mut output, mut next, mut matches) = (Parcel::default(), [0, 0], Vec::new());
        let (mut cancelled, mut cancellers) = (Parcel::default(), Vec::new());
        for (step, (slot, clock)) in steps.slots.iter().zip(&steps.clocks).enumerate() {
            prefetch::coming(&self.keys, &steps.slots[step..], |(waiting, _)| waiting.prefetch());
            let (waiting, arrivals) = &mut self.keys[*slot as usize];
            let mut release = |waiting: &mut Bag, until: i64, moment: u32| {
                waiting.take(i64::MIN..=until, |held| output.push(moment, held.event()));
            };
            release(waiting, *clock, clock_moment(step));
            for row in secondary.up_to(event_moment(step), &mut next[1]) {
                waiting.each_match(compared[1].at(row), |held| matches.push(held.place));
                for place in matches.drain(..) {
                    waiting.take_at(place..=place, |held| {
                        if round.trace.is_some() {
                            cancelled.push(0, held.event());
                            cancellers.push(secondary.batch.ids.rows()[row]);
                        }
                    });
                }
            }
            for row in primary.up_to(event_moment(step), &mut next[0]) {
                *arrivals += 1;
                let place = Place { order: primary.times[row].saturating_add(self.within), arrival: *arrivals };
                waiting.insert(place, compared[0].at(row), packed.row(row).data());
                release(waiting, *clock, primary.moments[row]);
            }
            if steps.is_last(step) {
                release(waiting, i64::MAX, clock_moment(step));
            }
        }
        steps.ticks().for_each(|(slot, _)| self.keys[slot].0.give_back_room());
        if let Some(trace) = &mut round.trace {
            trace.cancel(round.node, &secondary, &self.packing.unpack(cancelled)?, &cancellers);
        }
        self.packing.unpack(output)
    }

    fn grow(&mut self, keys: usize) {
        self.keys.resize_with(keys, Default::default);
    }

    fn save(&self, slot: usize, out: &mut Vec<u8>) {
        self.keys[slot].0.save(out);
        saved::put(out, &self.keys[slot].1);
    }

    fn load(&mut self, slot: usize, bytes: &mut &[u8]) -> Result<()> {
        self.keys[slot] = (Bag::load(bytes)?, saved::take(bytes)?);
        Ok(())
    }

    fn outlook(&self, slot: usize) -> Outlook {
        let due = self.keys[slot].0.first().map(|held| held.place.order);
        Outlook { due, open: due.is_some(), holds_anything: due.is_some() }
    }

    fn discard(&mut self, slot: usize) {
        self.keys[slot] = Default::default();
    }
}
