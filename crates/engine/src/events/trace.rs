//! What went on inside a strategy: counts for a preview and, for the test bench, each event's way.

use std::collections::{BTreeMap, HashMap, VecDeque};

use arrow::array::ArrayRef;
use flowloom_expr::{Failures, Move};
use flowloom_records::Batch;
use flowloom_records::json_write::{object_writer, record_texts};
use flowloom_records::scalar_write;
use flowloom_records::scalar_write::text_of;
use indexmap::IndexMap;

use super::bench::{Bench, BenchEvent, BenchWindow, Emitted, Stop, StopReason, Timeline, WindowResult};
use super::follow::Follower;
use super::round::{Events, Lost};
use super::shapes::aggregate::AggregatePlan;
use super::shapes::entry::TIMES;
use super::strategy::{Strategy, any_part, part_of};
use super::windows::Span;
use crate::plan::Node;
use crate::view::{CountsView, FailureView, RecordView, Table};

/// How many events of each kind are kept to be shown.
const SHOWN: usize = 1000;
pub const MOST_EMITTED: usize = 20_000;

#[derive(Default)]
pub struct Trace {
    nodes: Vec<Node>,
    /// By node.
    counts: BTreeMap<usize, CountsView>,
    /// The first events that entered the last node, and that left it by `otherwise`.
    pub input: Table,
    pub otherwise: Table,
    pub failed: Vec<FailureView>,
    /// Only for the bench, where an event's row is its number.
    ways: Option<Ways>,
    /// Only for Why?, in place of the ways of all events.
    pub follower: Option<Follower>,
}

#[derive(Default)]
struct Ways {
    /// Each event's key values and time.
    arrivals: HashMap<u64, (Option<Vec<String>>, Option<f64>)>,
    /// By event and node.
    stops: BTreeMap<(u64, usize), Stop>,
    windows: Vec<BenchWindow>,
    /// By node and pane: the events that it holds, and its place in `windows` while it is open.
    panes: HashMap<(usize, u32), (VecDeque<usize>, Option<usize>)>,
    emitted: Vec<Emitted>,
}

fn millis(time: i64) -> f64 {
    time.clamp(*TIMES.start(), *TIMES.end()) as f64 / 1000.0
}

fn rows(events: &Events) -> &[u64] {
    events.batch.ids.rows()
}

fn show(table: &mut Table, schema: &flowloom_model::Schema, events: &Events) {
    let shown = events.batch.slice(0, events.len().min(SHOWN - table.rows.len()));
    table.schema = RecordView::of(schema);
    if !shown.is_empty() {
        table.records.extend(record_texts(schema, &shown));
        table.rows.extend(shown.ids.rows());
    }
}

impl Trace {
    pub fn new(strategy: &Strategy, follows_events: bool) -> Self {
        let nodes = strategy.plan.nodes.clone();
        let counts = |node: &usize| (*node, CountsView { shape: nodes[*node].place.clone(), ..CountsView::default() });
        Self {
            counts: strategy.members.iter().map(counts).collect(),
            nodes,
            ways: follows_events.then(Ways::default),
            ..Self::default()
        }
    }

    pub fn follow(&mut self, follower: Follower) {
        (self.ways, self.follower) = (None, Some(follower));
    }

    fn count(&mut self, node: usize) -> &mut CountsView {
        self.counts.entry(node).or_default()
    }

    pub fn counts(&self) -> Vec<CountsView> {
        let of_shapes = self.counts.iter().filter(|(node, _)| self.nodes[**node].shape.is_some());
        of_shapes.map(|(_, counts)| counts.clone()).collect()
    }

    fn stop(&mut self, row: u64, node: usize, reason: StopReason, why: String, other: Option<u64>) {
        if let Some(follower) = &mut self.follower {
            return follower.stop(row, node, reason, &why);
        }
        let (shape, other) = (self.nodes[node].place.clone(), other.map(|row| row as usize));
        self.ways.iter_mut().for_each(|ways| {
            drop(ways.stops.insert((row, node), Stop { shape: shape.clone(), reason, why: why.clone(), other }))
        });
    }

    pub fn arrive(&mut self, strategy: &Strategy, batch: &Batch, events: &Events, keys: &[ArrayRef]) {
        self.follower.iter_mut().for_each(|follower| follower.arrive(strategy, batch, keys));
        self.enter(strategy, strategy.members[0], events);
        let Some(ways) = &mut self.ways else { return };
        for (index, (row, time)) in rows(events).iter().zip(&events.times).enumerate() {
            let key = keys.iter().map(|values| text_of(values, index)).collect();
            ways.arrivals.insert(*row, (key, TIMES.contains(time).then(|| millis(*time))));
        }
    }

    /// Until it leaves, an event is taken to have stopped here.
    pub fn enter(&mut self, strategy: &Strategy, node: usize, input: &Events) {
        self.count(node).input += input.len() as u64;
        if node == strategy.end() && node != strategy.members[0] {
            show(&mut self.input, &self.nodes[node].input, input);
        }
        if let Some((reason, why)) = self.ways.as_ref().and_then(|_| any_part(&self.nodes[node])?.holds_back()) {
            rows(input).iter().for_each(|row| self.stop(*row, node, reason, why.clone(), None));
        }
    }

    pub fn leave(&mut self, strategy: &Strategy, outputs: &[[Option<Events>; 2]]) {
        self.follower.iter_mut().for_each(|follower| follower.leave(strategy, outputs));
        for &node in &strategy.members {
            let [output, otherwise] = outputs[node].clone().map(Option::unwrap_or_default);
            self.count(node).output += output.len() as u64;
            if let Some((_, schema)) = self.nodes[node].task.outputs.get(1) {
                if node == strategy.end() {
                    show(&mut self.otherwise, schema, &otherwise);
                }
                *self.count(node).others.entry("otherwise".into()).or_default() += otherwise.len() as u64;
            }
            let Some(ways) = &mut self.ways else { continue };
            for row in rows(&output) {
                if ways.stops.get(&(*row, node)).is_some_and(|stop| stop.reason != StopReason::Failed) {
                    ways.stops.remove(&(*row, node));
                }
            }
            if node == strategy.end() && !output.is_empty() {
                let kept = output.batch.slice(0, output.len().min(MOST_EMITTED - ways.emitted.len()));
                let records = record_texts(self.nodes[node].task.output(), &kept);
                let emitted = rows(&output).iter().zip(&output.times).zip(records);
                ways.emitted.extend(emitted.map(|((row, time), record)| Emitted {
                    event: *row as usize,
                    time: millis(*time),
                    record,
                }));
            }
        }
    }

    pub fn lose(&mut self, lost: &[Lost]) {
        for Lost { node, row, reason, message, record, .. } in lost {
            self.count(*node).failed += 1;
            self.stop(*row, *node, *reason, sentence(message), None);
            if self.failed.len() < SHOWN {
                let shape = self.nodes[*node].place.clone();
                self.failed.push(FailureView {
                    shape,
                    message: message.clone(),
                    record: record.clone(),
                    row: Some(*row),
                });
            }
        }
    }

    /// Follows a window's moves. Gives the window that each result is of. `span` is asked with an event's index.
    pub fn windows(
        &mut self,
        node: usize,
        input: &Events,
        moves: &[Move],
        span: impl Fn(usize) -> Option<Span>,
    ) -> Vec<usize> {
        self.follower.iter_mut().for_each(|follower| follower.windows(node, input, moves, &span));
        let (mut of_results, shape) = (Vec::new(), &self.nodes[node].place);
        let mut results = 0;
        for step in moves {
            results += u64::from(matches!(step, Move::Slide { .. } | Move::Close { .. }));
            let Some(Ways { windows, panes, .. }) = &mut self.ways else { continue };
            let (Move::Add { pane, .. } | Move::Slide { pane, .. } | Move::Close { pane } | Move::Clear { pane }) =
                *step;
            let (members, open) = panes.entry((node, pane)).or_default();
            if let Move::Add { row, .. } | Move::Slide { row, .. } = *step {
                if let Move::Slide { leaving, .. } = *step {
                    members.drain(..leaving as usize);
                }
                members.push_back(rows(input)[row as usize] as usize);
                let index = *open.get_or_insert_with(|| {
                    windows.push(BenchWindow { shape: shape.clone(), open: true, ..BenchWindow::default() });
                    windows.len() - 1
                });
                let window = &mut windows[index];
                (window.start, window.end) =
                    span(row as usize).map(|(start, end)| (millis(start), millis(end))).unzip();
                window.members = members.iter().copied().collect();
            } else {
                members.clear();
            }
            if let Some(index) = open.take_if(|_| !matches!(step, Move::Add { .. })) {
                windows[index].open = false;
                of_results.push(index);
            }
        }
        let below = |other: &&Node| part_of::<AggregatePlan>(other).is_some() && other.inputs[0].from.node == node;
        let places: Vec<&String> = self.nodes.iter().filter(below).map(|other| &other.place).collect();
        self.counts
            .values_mut()
            .filter(|counts| places.contains(&&counts.shape))
            .for_each(|counts| counts.input += results);
        of_results
    }

    /// What an aggregate made of these windows.
    pub fn results(
        &mut self,
        strategy: &Strategy,
        node: usize,
        windows: &[usize],
        last_events: &Events,
        output: &Events,
        failures: &Failures,
    ) {
        self.follower.iter_mut().for_each(|follower| follower.results(node, output));
        let Node { task, place, input, .. } = self.nodes[node].clone();
        if node == strategy.end() {
            show(&mut self.input, &input, last_events);
        }
        let is_set = |(name, _): &(&str, _)| task.changed.iter().any(|changed| changed == name);
        let arrays = output.batch.arrays();
        let (write, sound) = (object_writer(task.output().names().zip(&arrays).filter(is_set)), failures.survivors());
        let delays = any_part(&self.nodes[self.nodes[node].inputs[0].from.node]).is_some_and(|window| window.delays());
        for (index, window) in windows.iter().enumerate() {
            let Some(window) = self.ways.as_mut().map(|ways| &mut ways.windows[*window]) else { return };
            let (values, last) = (scalar_write::text(|out| write(out, index)), rows(output)[index]);
            let result = WindowResult { shape: place.clone(), values };
            window.results.extend(sound.value(index).then_some(result));
            let members = if delays { window.members.clone() } else { Vec::new() };
            for member in members.into_iter().map(|member| member as u64).filter(|member| *member != last) {
                let why = format!("It is counted in a window whose result goes on with event {}.", last + 1);
                self.stop_unless(member, node, StopReason::Counted, why, Some(last));
            }
        }
    }

    /// Keeps what is known of the event here, if that is more than the fallback.
    fn stop_unless(&mut self, row: u64, node: usize, reason: StopReason, why: String, other: Option<u64>) {
        self.follower.iter_mut().for_each(|follower| follower.stop_unless(row, node, reason, &why));
        if self.ways.as_ref().is_some_and(|ways| !ways.stops.contains_key(&(row, node))) {
            self.stop(row, node, reason, why, other);
        }
    }

    /// A join's new secondary events, and the pairs that it made.
    pub fn pair(&mut self, node: usize, arrived: &Events, primary: &Events, secondary: &Events) {
        *self.count(node).others.entry("secondary".into()).or_default() += arrived.len() as u64;
        for row in rows(arrived) {
            self.stop_unless(
                *row,
                node,
                StopReason::NoPartner,
                "No primary event matched it while it was held.".into(),
                None,
            );
        }
        let most = if self.follower.is_some() { usize::MAX } else { self.ways.as_ref().map_or(0, |_| MOST_EMITTED) };
        for (own, other) in rows(primary).iter().zip(rows(secondary)).take(most) {
            self.stop(*other, node, StopReason::Used, format!("It is the partner of event {}.", own + 1), Some(*own));
        }
    }

    /// An absent's new secondary events, the events that were cancelled, and the row of the one that cancelled each.
    pub fn cancel(&mut self, node: usize, arrived: &Events, cancelled: &Events, by: &[u64]) {
        *self.count(node).others.entry("secondary".into()).or_default() += arrived.len() as u64;
        *self.count(node).others.entry("cancelled".into()).or_default() += cancelled.len() as u64;
        for (row, by) in rows(cancelled).iter().zip(by) {
            self.stop(
                *row,
                node,
                StopReason::Cancelled,
                format!("Event {} followed in time and cancelled it.", by + 1),
                Some(*by),
            );
            self.stop_unless(*by, node, StopReason::Used, format!("It cancelled event {}.", row + 1), Some(*row));
        }
        for row in rows(arrived) {
            self.stop_unless(*row, node, StopReason::NoPartner, "No matching event was waiting for it.".into(), None);
        }
    }

    /// Fills in a bench that has its events' records.
    pub fn describe(&mut self, bench: &mut Bench) {
        let Ways { mut arrivals, stops, windows, emitted, .. } = self.ways.take().unwrap_or_default();
        let (mut timelines, mut timeline_of) = (IndexMap::<Vec<String>, Timeline>::new(), HashMap::new());
        for (number, BenchEvent { key, time, .. }) in bench.events.iter_mut().enumerate() {
            let Some((values, at)) = arrivals.remove(&(number as u64)) else { continue };
            (*key, *time) = (values.as_ref().map(|values| values.join(", ")), at);
            if let Some((values, key)) = values.zip(key.clone()) {
                let entry = timelines.entry(values);
                timeline_of.insert(number, entry.index());
                entry.or_insert_with(|| Timeline { key, ..Timeline::default() }).events.push(number);
            }
        }
        stops.into_iter().for_each(|((row, _), stop)| bench.events[row as usize].stops.push(stop));
        windows.into_iter().for_each(|window| timelines[timeline_of[&window.members[0]]].windows.push(window));
        bench.complete = emitted.len() < MOST_EMITTED;
        for emitted in emitted {
            bench.events[emitted.event].emitted = true;
            timelines[timeline_of[&emitted.event]].emitted.push(emitted);
        }
        (bench.keys, bench.counts) = (timelines.into_values().collect(), self.counts());
    }
}

/// A failure's message as the other reasons are written.
pub fn sentence(message: &str) -> String {
    let mut letters = message.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
