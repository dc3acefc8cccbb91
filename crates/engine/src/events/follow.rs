//! Follows marked events through a strategy, for Why?. Windows lose marks, so in here an event is known by its row.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_expr::{Clock, Failures, Frame, Move, Projection};
use flowloom_model::Result;
use flowloom_model::text::counted;
use flowloom_records::Batch;
use flowloom_records::host::Host;
use flowloom_records::json_write::record_texts;
use flowloom_records::stream::Source;

use super::StopReason;
use super::round::Events;
use super::running::Detector;
use super::shapes::entry::time_text;
use super::strategy::{Strategy, any_part};
use super::trial::Observer;
use super::windows::Span;
use crate::exec::{Context, Operator, Setup};
use crate::explain::tracer::{Mark, Post, event_key, marked, set_marks};
use crate::explain::{Account, Fate, with_values};
use crate::matching::{KeySet, Keys};
use crate::plan::Port;
use crate::view::{RecordView, Table};

/// How many of a key's events are listed before the followed one, and after it.
const EARLIER: usize = 50;
const LATER: usize = 20;
/// How many of a window's events are named.
const NAMED: usize = 10;

type Fast = foldhash::fast::RandomState;

/// A visit inside the strategy, and the one to the strategy's shape that it is a part of.
type Thread = (Mark, Mark);

/// A strategy's operator, with its events followed.
pub struct Followed {
    detector: Detector,
    observer: Arc<Observer>,
}

impl Followed {
    pub fn start(strategy: &Strategy, post: Post, setup: &Setup<'_>) -> Result<Self> {
        let observer = Arc::new(Observer::following_events());
        let strategy = Arc::new(Strategy { observer: Some(observer.clone()), ..strategy.clone() });
        let detector = Detector::start(strategy.clone(), setup)?;
        let (plan, level) = (Arc::new(strategy.plan.clone()), post.level_inside());
        let inside = |node| Post::new(&post.tracer, &plan, node, format!("{}/{}", post.spot.place, node.place), level);
        let mut follower = Follower {
            posts: plan.nodes.iter().map(inside).collect(),
            parameters: setup.with_defaults(strategy.parameters())?.parameters().clone(),
            clock: setup.clock(),
            rows: Default::default(),
            inside: HashMap::new(),
            news: Vec::new(),
            panes: HashMap::default(),
            counted: Vec::new(),
            keys: KeySet::default(),
            recent: Vec::new(),
            listening: Vec::new(),
            post,
        };
        let known = follower.post.tracer.event_keys.lock().clone();
        let known = known.iter().filter(|(place, _)| *place == follower.post.spot.place).map(|(_, key)| &**key);
        follower.keys.insert(&Keys::from_bytes(known));
        observer.trace.lock().follow(follower);
        Ok(Self { detector, observer })
    }
}

impl Operator for Followed {
    fn process(&self, mut batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        if let Some(follower) = &mut self.observer.trace.lock().follower {
            follower.admit(&batch);
        }
        set_marks(&mut batch, &[]);
        self.detector.process(batch, context)
    }

    fn drain(&self, host: &dyn Host) -> Result<Option<Box<dyn Source>>> {
        self.detector.drain(host)
    }

    fn close(&self, keys: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        self.detector.close(keys, context)
    }
}

/// What a shape has said of an event, in the round under way.
enum News {
    Stop(Fate, String),
    /// A stop that gives way to any other.
    Fallback(Fate, String),
    Reason(String),
    /// It goes on as the event with this row.
    Carried(u64),
}

#[derive(Default)]
struct Pane {
    /// How many events have come in, and how many of those have left.
    added: usize,
    left: usize,
    latest: VecDeque<u64>,
    followed: Vec<u64>,
    span: Option<Span>,
}

impl Pane {
    fn described(&self) -> String {
        let size = self.added - self.left;
        let named: Vec<String> = self.latest.iter().rev().take(size).rev().map(|row| (row + 1).to_string()).collect();
        let span = self.span.map(|(start, end)| format!(" from {} to {}", time_text(start), time_text(end)));
        let (events, more) = (counted(size, "event"), if size > named.len() { "…, " } else { "" });
        format!("Its window{} holds {events}: number {more}{}", span.unwrap_or_default(), named.join(", "))
    }
}

pub struct Follower {
    /// The strategy's shape in the flow, and its own shapes by node.
    post: Post,
    posts: Vec<Post>,
    parameters: Batch,
    clock: Clock,
    /// The followed events, and those that they go on as.
    rows: std::collections::HashSet<u64, Fast>,
    /// By node and row.
    inside: HashMap<(usize, u64), Vec<Thread>>,
    news: Vec<(usize, u64, News)>,
    panes: HashMap<(usize, u32), Pane, Fast>,
    /// For each followed event in a window that has just closed: the number of that result, and the event.
    counted: Vec<(usize, u64)>,
    /// The keys of the followed events, as far as an earlier pass has found them, and the latest events of each.
    keys: KeySet,
    recent: Vec<VecDeque<(u64, Batch)>>,
    /// Each followed event's visit in the flow, with its key and how many later events it still lists.
    listening: Vec<(Mark, u32, usize)>,
}

fn fate_of(reason: StopReason) -> Fate {
    match reason {
        StopReason::Failed | StopReason::Late => Fate::Failed,
        StopReason::Waiting => Fate::Waiting,
        StopReason::Counted | StopReason::Used => Fate::Used,
        _ => Fate::Dropped,
    }
}

impl Follower {
    fn entry(&self) -> usize {
        self.posts.iter().position(|post| post.spot.node.inputs.is_empty()).unwrap_or_default()
    }

    fn admit(&mut self, batch: &Batch) {
        for (row, outer) in marked(batch) {
            let (entry, source_row) = (self.entry(), batch.ids.rows()[row]);
            self.rows.insert(source_row);
            self.open(entry, (outer, outer), &self.post.spot.node.input.clone(), batch, row, true);
        }
    }

    fn open(
        &mut self,
        node: usize,
        after: Thread,
        schema: &flowloom_model::Schema,
        batch: &Batch,
        row: usize,
        is_main: bool,
    ) {
        let post = &self.posts[node];
        let Some(mark) = post.open(after.0, schema, batch, row) else { return };
        if let Some(part) = any_part(&post.spot.node).filter(|_| is_main) {
            if let Some((reason, why)) = part.holds_back().filter(|(reason, _)| *reason != StopReason::Filtered) {
                post.stop(mark, fate_of(reason), &why);
            }
            let event = batch.slice(row, 1);
            let widened = Projection::new(schema, &post.spot.node.input).0.apply(&event, &mut Failures::new(1));
            let reasons = part.explain(&Frame::new(&widened, &self.parameters, self.clock));
            post.with_visit(mark, |visit| visit.account.add(Account::of(reasons)));
        }
        self.inside.entry((node, batch.ids.rows()[row])).or_default().push((mark, after.1));
    }

    /// Learns the keys of the followed events, and lists the other events that have them. `events` has all properties.
    pub fn arrive(&mut self, strategy: &Strategy, events: &Batch, keys: &[ArrayRef]) {
        let (keys, rows, entry) = (Keys::new(keys, events.len()), events.ids.rows(), self.entry());
        let schema = self.post.spot.node.input.clone();
        let mut numbers = self.keys.find(&keys);
        for index in (0..rows.len()).filter(|index| self.rows.contains(&rows[*index])) {
            numbers[index] = self.keys.insert(&keys.select(&[index as u32])).0[0];
            let key = (self.post.spot.place.clone(), self.keys.bytes(numbers[index]));
            self.post.tracer.event_keys.lock().insert(key);
        }
        self.recent.resize_with(self.keys.len(), VecDeque::new);
        let list = |table: &mut Table, (row, event): &(u64, Batch)| {
            table.rows.push(*row);
            table.records.extend(record_texts(&schema, event));
        };
        for (index, number) in numbers.into_iter().enumerate() {
            let Some(recent) = self.recent.get_mut(number as usize) else { continue };
            let event = (rows[index], events.slice(index, 1));
            for (mark, _, room) in self.listening.iter_mut().filter(|(_, key, room)| *key == number && *room > 0) {
                self.post.with_visit(*mark, |visit| visit.neighbours.iter_mut().for_each(|table| list(table, &event)));
                *room -= 1;
            }
            if recent.len() > EARLIER {
                recent.pop_front();
            }
            recent.push_back(event);
            for &(inner, outer) in self.inside.get(&(entry, rows[index])).into_iter().flatten() {
                if self.listening.iter().any(|(known, ..)| *known == outer) {
                    continue;
                }
                let mut table = Table { schema: RecordView::of(&schema), ..Table::default() };
                recent.iter().for_each(|event| list(&mut table, event));
                self.post.with_visit(outer, |visit| visit.neighbours = Some(table));
                self.listening.push((outer, number, LATER));
                let own = events.slice(index, 1);
                let key = with_values(&strategy.entry.keys, &Frame::new(&own, &self.parameters, self.clock));
                let reason = (!key.is_empty()).then(|| format!("Its key is {key}"));
                self.post.with_visit(inner, |visit| visit.account.add(Account::of(reason)));
            }
        }
    }

    pub fn stop(&mut self, row: u64, node: usize, reason: StopReason, why: &str) {
        let fate = fate_of(reason);
        if fate == Fate::Failed {
            // Failures are reported after their round. An aggregate can fail an event that its window still holds.
            let threads = (0..=node).rev().find_map(|node| self.inside.get(&(node, row))).into_iter().flatten();
            threads.for_each(|(mark, _)| self.posts[node].stop(*mark, fate, why));
        } else if self.rows.contains(&row) {
            self.news.push((node, row, News::Stop(fate, why.into())));
        }
    }

    pub fn stop_unless(&mut self, row: u64, node: usize, reason: StopReason, why: &str) {
        if self.rows.contains(&row) {
            self.news.push((node, row, News::Fallback(fate_of(reason), why.into())));
        }
    }

    pub fn windows(&mut self, node: usize, input: &Events, moves: &[Move], span: impl Fn(usize) -> Option<Span>) {
        let mut closed = 0;
        self.counted.clear();
        for step in moves {
            let (Move::Add { pane: number, .. }
            | Move::Slide { pane: number, .. }
            | Move::Close { pane: number }
            | Move::Clear { pane: number }) = *step;
            let pane = self.panes.entry((node, number)).or_default();
            if let Move::Add { row, .. } | Move::Slide { row, .. } = *step {
                let event = input.batch.ids.rows()[row as usize];
                (pane.added, pane.span) = (pane.added + 1, span(row as usize));
                if pane.latest.len() == NAMED {
                    pane.latest.pop_front();
                }
                pane.latest.push_back(event);
                pane.left += if let Move::Slide { leaving, .. } = *step { leaving as usize } else { 0 };
                match *step {
                    _ if !self.rows.contains(&event) => {}
                    Move::Slide { .. } => self.news.push((node, event, News::Reason(pane.described()))),
                    _ => pane.followed.push(event),
                }
                continue;
            }
            if let Move::Close { .. } = step {
                self.news.extend(pane.followed.iter().map(|event| (node, *event, News::Reason(pane.described()))));
                self.counted.extend(pane.followed.iter().map(|event| (closed, *event)));
                closed += 1;
            }
            self.panes.remove(&(node, number));
        }
    }

    /// An aggregate's results for the windows that have just closed. Each goes on with its window's last event.
    pub fn results(&mut self, node: usize, output: &Events) {
        for &(result, event) in &self.counted {
            let last = output.batch.ids.rows()[result];
            if last != event {
                let why = format!("It is counted in a result that goes on with event {}", last + 1);
                self.news.extend([(node, event, News::Reason(why)), (node, event, News::Carried(last))]);
                self.rows.insert(last);
            }
        }
    }

    /// Notes the round's way through each shape.
    pub fn leave(&mut self, strategy: &Strategy, outputs: &[[Option<Events>; 2]]) {
        let (mut left, mut news) = (Vec::<(Port, usize, Thread)>::new(), std::mem::take(&mut self.news));
        let at = |port: Port| outputs[port.node][port.output].as_ref().map(|events| &events.batch);
        if self.rows.is_empty() {
            return;
        }
        for &node in &strategy.members {
            let shape = &strategy.plan.nodes[node];
            for (number, port) in shape.read_ports().enumerate() {
                for (batch, (_, row, thread)) in
                    left.iter().filter(|it| it.0 == port).filter_map(|it| Some((at(port)?, it)))
                {
                    self.open(node, *thread, strategy.plan.schema_at(port), batch, *row, number < shape.inputs.len());
                }
            }
            for (_, row, news) in news.extract_if(.., |(own, ..)| *own == node) {
                self.hear(node, row, news);
            }
            for port in (0..shape.task.outputs.len()).map(|output| Port { node, output }) {
                let Some(batch) = at(port).filter(|batch| !batch.is_empty()) else { continue };
                for (index, row) in batch.ids.rows().iter().enumerate().filter(|(_, row)| self.rows.contains(row)) {
                    for &thread in self.inside.get(&(node, *row)).into_iter().flatten() {
                        self.posts[node].close(thread.0, port.output, batch, index);
                        left.push((port, index, thread));
                        if port == (Port { node: strategy.end(), output: 0 }) {
                            self.post.release(thread.1, event_key(batch, index));
                        }
                    }
                }
            }
        }
    }

    fn hear(&mut self, node: usize, row: u64, news: News) {
        let (post, threads) = (&self.posts[node], self.inside.get(&(node, row)).cloned().unwrap_or_default());
        for &(mark, _) in &threads {
            let mut has_stopped = false;
            post.with_visit(mark, |visit| has_stopped = visit.stop.is_some());
            match &news {
                News::Fallback(..) if has_stopped => {}
                News::Stop(fate, why) | News::Fallback(fate, why) => post.stop(mark, *fate, why),
                News::Reason(why) => post.with_visit(mark, |visit| visit.account.reasons.push(why.clone())),
                News::Carried(_) => {}
            }
        }
        if let News::Carried(carrier) = news {
            self.inside.entry((node, carrier)).or_default().extend(threads);
        }
    }
}
