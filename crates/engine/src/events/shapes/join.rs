use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use flowloom_expr::{Failures, Frame, Program, Scope, prefetch};
use flowloom_model::fields::{Assignments, KeyPairs, ShapeRef};
use flowloom_model::{Result, Schema, SchemaRef};
use flowloom_records::saved;
use schemars::JsonSchema;
use serde::Deserialize;

use super::filter::Stack;
use super::lookup::LookupPlan;
use super::window::{Extent, WindowPlan};
use super::{task, unread_by};
use crate::events::bag::{Bag, Compared, Held, Place};
use crate::events::packing::{Packing, Parcel};
use crate::events::round::{Events, Outlook, Round, Stage, clock_moment, event_moment};
use crate::events::strategy::{Maker, Strategy, any_part, maker, part_of};
use crate::events::{Part, StopReason};
use crate::exec::Setup;
use crate::matching::{Matching, Pairs};
use crate::plan::{Side, Task};
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<Join>("join", "Split and Join", "merge", Family::Combine).with_side_inputs(&["secondary"]);

/// Pairs the events of two paths that have the same key. Each side holds what the window above it holds or, without
/// one, its last event.
#[derive(Deserialize, JsonSchema)]
struct Join {
    /// The last shape of the other path.
    #[serde(rename = "secondary")]
    _secondary: ShapeRef,
    /// What must be equal besides the key.
    #[serde(default)]
    #[schemars(title = "Match on")]
    on: KeyPairs,
    /// What the primary event takes along. Secondary.Name reads its partner.
    #[serde(default)]
    #[schemars(title = "Add")]
    set: Assignments,
}

impl Shape for Join {
    fn summary(&self) -> String {
        if self.on.0.is_empty() { "By key".into() } else { format!("By key, {}", Matching::summary(&self.on)) }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (pairs, secondary, sides) = plan_sides(site, &self.on);
        let scope = Scope { secondary: Some(secondary.clone()), ..site.input_scope() };
        site.offer("set", &scope);
        let set = site.compiler.assignments("set", &self.set, &scope, None);
        let primary = site.inputs.iter().map(|input| input.from.node).collect();
        let holds = [
            Holds::below(site, "from", primary),
            Holds::below(site, "secondary", sides.iter().map(|side| side.from.node).collect()),
        ];
        let (output, changed) = (set.schema().clone(), set.changed());
        let unread = unread_by(&self.set, site, &scope, &secondary);
        Some(Task { sides, ..task(JoinPlan { pairs, set, holds, secondary, unread }, &output).changing(changed) })
    }
}

/// The `on` and the `secondary` of a shape that reads a second path of events.
pub fn plan_sides(site: &mut ShapeSite<'_, '_>, on: &KeyPairs) -> (Pairs, SchemaRef, Vec<Side>) {
    let from = site.side("secondary");
    let schema = from.map_or_else(Schema::unknown, |from| site.plan.schema_at(from).clone());
    (Pairs::plan(site, on, &schema), schema, from.into_iter().map(|from| Side { from, by_key: None }).collect())
}

/// The primary and the secondary events of a round.
pub struct Sides {
    pub events: [Events; 2],
    pub compared: [Compared; 2],
}

impl Sides {
    pub fn read(primary: Events, pairs: &Pairs, round: &mut Round<'_, '_, '_>) -> Self {
        let (secondary, mut failures) = (round.secondary(), Failures::new(primary.len()));
        let mut own =
            if primary.is_empty() { Vec::new() } else { pairs.own_keys(&round.frame(&primary.batch), &mut failures) };
        if !failures.is_empty() {
            let keys = primary.batch.with_columns(own.into_iter().map(Into::into).collect());
            own = keys.filter(&failures.survivors()).arrays();
        }
        let other = if secondary.is_empty() { Vec::new() } else { pairs.secondary_keys(&secondary.batch) };
        let primary = round.survivors(&primary, &failures, primary.clone());
        Self { events: [primary, secondary], compared: [Compared::new(&own), Compared::new(&other)] }
    }
}

/// Which events one side holds.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Last,
    All,
    /// Those of the last so many microseconds.
    Recent(i64),
    /// The window at this node tags its events, and says when they leave.
    AsTold(usize),
}

impl Holds {
    fn below(site: &mut ShapeSite<'_, '_>, field: &str, mut waiting: Vec<usize>) -> Self {
        let (mut seen, mut windows) = (HashSet::new(), BTreeSet::new());
        while let Some(index) = waiting.pop() {
            let node = &site.plan.nodes[index];
            if any_part(node).is_some() && part_of::<Stack>(node).is_none() && part_of::<LookupPlan>(node).is_none() {
                windows.insert(part_of::<WindowPlan>(node).map(|_| index));
            } else {
                waiting.extend(node.inputs.iter().map(|input| input.from.node).filter(|above| seen.insert(*above)));
            }
        }
        if windows.len() > 1 {
            let message = "A side of a join holds one window, but these paths don't share one. Unite them in a Window.";
            site.error("several_windows", field, message);
        }
        let Some(node) = windows.pop_last().flatten() else { return Self::Last };
        match part_of::<WindowPlan>(&site.plan.nodes[node]).as_ref().map(|window| &window.extent) {
            Some(Extent::Landmark) => Self::All,
            Some(Extent::LastTime(size)) => Self::Recent(*size),
            _ => Self::AsTold(node),
        }
    }
}

pub struct JoinPlan {
    pairs: Pairs,
    set: Program,
    holds: [Holds; 2],
    secondary: SchemaRef,
    unread: Vec<usize>,
}

impl JoinPlan {
    pub fn needs_tags_of(&self, window: usize) -> bool {
        self.holds.contains(&Holds::AsTold(window))
    }
}

impl Part for JoinPlan {
    fn start(self: Arc<Self>, strategy: &Strategy, node: usize, _: &Setup<'_>) -> Result<Option<Maker>> {
        let packings =
            [Packing::new(&strategy.plan.nodes[node].input, &[])?, Packing::new(&self.secondary, &self.unread)?];
        maker(move || Joiner { plan: self.clone(), packings: packings.clone(), keys: Vec::new() })
    }

    fn holds_back(&self) -> Option<(StopReason, String)> {
        Some((StopReason::NoPartner, "No event on the other side matched it while it was held.".into()))
    }
}

#[derive(Default)]
struct Kept {
    sides: [Bag; 2],
    arrivals: u64,
}

impl Kept {
    /// Visits each pair of which at least one event is `new`, by primary and then by secondary.
    fn each_new_pair<'k>(&'k self, new: &[Vec<Place>; 2], first_new: u64, mut visit: impl FnMut(Held<'k>, Held<'k>)) {
        let ([primary, secondary], mut unsorted) = (&self.sides, Vec::new());
        let come_in_order = new[0].len() + new[1].len() == 1;
        let mut pair = |own, other| if come_in_order { visit(own, other) } else { unsorted.push((own, other)) };
        for own in new[0].iter().filter_map(|place| primary.get(*place)) {
            secondary.each_match(own.on(), |other| pair(own, other));
        }
        for other in new[1].iter().filter_map(|place| secondary.get(*place)) {
            primary.each_match(other.on(), |own| {
                if own.place.arrival < first_new {
                    pair(own, other);
                }
            });
        }
        unsorted.sort_by_key(|(own, other)| (own.place, other.place));
        unsorted.into_iter().for_each(|(own, other)| visit(own, other));
    }
}

struct Joiner {
    plan: Arc<JoinPlan>,
    packings: [Packing; 2],
    keys: Vec<Kept>,
}

impl Joiner {
    fn pair_up(&mut self, sides: &Sides, round: &Round<'_, '_, '_>) -> Result<[Parcel; 2]> {
        let Sides { events, compared } = sides;
        let packed = [self.packings[0].pack(&events[0])?, self.packings[1].pack(&events[1])?];
        let mut departures = self.plan.holds.map(|holds| match holds {
            Holds::AsTold(window) => round.departures[window].iter().peekable(),
            _ => [].iter().peekable(),
        });
        let (mut pairs, mut next, mut new) = (<[Parcel; 2]>::default(), [0, 0], [Vec::new(), Vec::new()]);
        for (step, (slot, clock)) in round.steps.slots.iter().zip(&round.steps.clocks).enumerate() {
            prefetch::coming(&self.keys, &round.steps.slots[step..], |kept| kept.sides.iter().for_each(Bag::prefetch));
            let kept = &mut self.keys[*slot as usize];
            let (first_new, mut moment) = (kept.arrivals, clock_moment(step));
            for (side, holds) in self.plan.holds.iter().enumerate() {
                let (bag, events) = (&mut kept.sides[side], &events[side]);
                new[side].clear();
                for row in events.up_to(event_moment(step), &mut next[side]) {
                    let order = match holds {
                        Holds::Last | Holds::All => 0,
                        Holds::Recent(_) => events.times[row],
                        Holds::AsTold(_) => events.tags[row],
                    };
                    if *holds == Holds::Last {
                        bag.take(0..=0, |_| ());
                    }
                    let place = Place { order, arrival: kept.arrivals };
                    kept.arrivals += 1;
                    bag.insert(place, compared[side].at(row), packed[side].row(row).data());
                    new[side].push(place);
                    moment = moment.max(events.moments[row]);
                }
                while let Some(departure) = departures[side].next_if(|departure| departure.step == step) {
                    bag.take(departure.tags.clone(), |_| ());
                }
                if let Holds::Recent(size) = holds {
                    bag.take(i64::MIN..=clock.saturating_sub(*size), |_| ());
                }
            }
            if kept.arrivals > first_new {
                kept.each_new_pair(&new, first_new, |own, other| {
                    pairs[0].push(moment, own.event());
                    pairs[1].push(moment, other.event());
                });
            }
        }
        round.steps.ticks().for_each(|(slot, _)| self.keys[slot].sides.iter_mut().for_each(Bag::give_back_room));
        Ok(pairs)
    }
}

impl Stage for Joiner {
    fn run(&mut self, input: Events, round: &mut Round<'_, '_, '_>) -> Result<Events> {
        let sides = Sides::read(input, &self.plan.pairs, round);
        let [own, other] = self.pair_up(&sides, round)?;
        let (mut own, other) = (self.packings[0].unpack(own)?, self.packings[1].unpack(other)?);
        if let Some(trace) = &mut round.trace {
            trace.pair(round.node, &sides.events[1], &own, &other);
        }
        if own.is_empty() {
            return Ok(own);
        }
        own.times = own.times.iter().zip(&other.times).map(|(own, other)| *own.max(other)).collect();
        own.batch.ids = own.batch.ids.told_apart(other.batch.ids.identities().iter().copied());
        let (frame, mut failures) = (round.frame(&own.batch), Failures::new(own.len()));
        let output = self.plan.set.run(&Frame { secondary: Some(&other.batch), ..frame }, None, &mut failures);
        Ok(round.survivors(&own, &failures, own.with_batch(output)))
    }

    fn grow(&mut self, keys: usize) {
        self.keys.resize_with(keys, Kept::default);
    }

    fn save(&self, slot: usize, out: &mut Vec<u8>) {
        self.keys[slot].sides.iter().for_each(|bag| bag.save(out));
        saved::put(out, &self.keys[slot].arrivals);
    }

    fn load(&mut self, slot: usize, bytes: &mut &[u8]) -> Result<()> {
        self.keys[slot] = Kept { sides: [Bag::load(bytes)?, Bag::load(bytes)?], arrivals: saved::take(bytes)? };
        Ok(())
    }

    fn outlook(&self, slot: usize) -> Outlook {
        let of_side = |(bag, holds): (&Bag, Holds)| {
            let expiry = |held: Held<'_>| {
                if let Holds::Recent(size) = holds { held.place.order.checked_add(size) } else { None }
            };
            Outlook { due: bag.first().and_then(expiry), open: false, holds_anything: bag.first().is_some() }
        };
        self.keys[slot].sides.iter().zip(self.plan.holds).map(of_side).fold(Outlook::default(), Outlook::and)
    }

    fn discard(&mut self, slot: usize) {
        self.keys[slot] = Kept::default();
    }
}
