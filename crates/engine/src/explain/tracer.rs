//! Follows some records through a run.
//!
//! A followed record carries a hidden mark: the number of its latest visit to a shape. Each shape that it enters opens
//! a new visit and marks it anew, so the visits form the tree of all that the record became. A shape that holds
//! records back, such as a sort, loses their marks, and says instead which of its outputs to mark.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, UInt64Array};
use arrow::datatypes::UInt64Type;
use flowloom_expr::{Failures, Frame};
use flowloom_model::Schema;
use flowloom_records::{Batch, Carried, Column, mix};
use parking_lot::Mutex;

use super::{Account, Decision, Fate, Values};
use crate::plan::{Node, Plan, Work};
use crate::view::Table;

/// How many of the records that one has become are followed through a shape, and how many outputs are kept.
const MOST_COPIES: usize = 20;

/// A visit's number, from 1. A record with the mark 0 is not followed.
pub type Mark = u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pick {
    pub row: u64,
    /// Without it, all the records that the row has become.
    pub identity: Option<u64>,
}

/// A node in a run.
pub struct Spot {
    pub plan: Arc<Plan>,
    pub node: Node,
    pub place: String,
    /// How many calls deep its plan is.
    pub level: usize,
}

pub struct Visit {
    pub spot: Arc<Spot>,
    /// The visit at which the record was picked.
    pub root: Mark,
    pub entered: Option<Values>,
    pub outputs: Vec<(usize, Values)>,
    pub output_count: usize,
    pub account: Account,
    /// What the shape itself says of a record that does not come out.
    pub stop: Option<(Fate, String)>,
    pub decision: Option<Decision>,
    pub neighbours: Option<Table>,
    pub inside: Vec<Mark>,
    pub next: Vec<Mark>,
}

pub struct Root {
    pub mark: Mark,
    pub row: u64,
    pub record: String,
}

#[derive(Default)]
pub struct Log {
    visits: Vec<Visit>,
    pub roots: Vec<Root>,
    /// The roots of which not all copies are followed.
    pub shortened: HashSet<Mark>,
    copies: HashMap<(Mark, String), usize>,
    /// By place: the visits that leave as the output with this key.
    released: HashMap<String, HashMap<u64, Vec<Mark>>>,
}

impl Log {
    pub fn visit(&self, mark: Mark) -> &Visit {
        &self.visits[mark as usize - 1]
    }

    fn visit_mut(&mut self, mark: Mark) -> &mut Visit {
        &mut self.visits[mark as usize - 1]
    }

    /// Whether a followed record came to a shape whose output depends on other records.
    pub fn has_met_others(&self) -> bool {
        self.visits.iter().any(|visit| visit.spot.node.holds_records())
    }

    /// A visit that follows on these. One that follows on none is a root.
    fn add(&mut self, spot: &Arc<Spot>, after: &[Mark], entered: Option<Values>) -> Mark {
        let mark = self.visits.len() as Mark + 1;
        for earlier in after {
            let earlier = self.visit_mut(*earlier);
            if spot.level > earlier.spot.level { &mut earlier.inside } else { &mut earlier.next }.push(mark);
        }
        self.visits.push(Visit {
            spot: spot.clone(),
            root: after.first().map_or(mark, |earlier| self.visit(*earlier).root),
            entered,
            outputs: Vec::new(),
            output_count: 0,
            account: Account::default(),
            stop: None,
            decision: None,
            neighbours: None,
            inside: Vec::new(),
            next: Vec::new(),
        });
        mark
    }
}

impl Node {
    pub fn holds_records(&self) -> bool {
        matches!(self.task.work, Work::Gather(_) | Work::Windowed(_))
    }
}

/// By place: the keys of the followed events, which one pass learns for the next.
pub type EventKeys = Mutex<HashSet<(String, Box<[u8]>)>>;

pub struct Tracer {
    pub log: Mutex<Log>,
    /// The place of the node whose output the records are picked from.
    pub root: String,
    /// In order.
    pub picks: Vec<Pick>,
    /// The places from which on no other record matters to those that are followed.
    pub alone: HashSet<String>,
    pub event_keys: Arc<EventKeys>,
}

/// Where one node reports on the followed records.
#[derive(Clone)]
pub struct Post {
    pub tracer: Arc<Tracer>,
    pub spot: Arc<Spot>,
}

/// The followed rows of a batch.
pub fn marked(batch: &Batch) -> Vec<(usize, Mark)> {
    let Some([marks]) = batch.ids.carried.get(Carried::MARKS) else { return Vec::new() };
    let marks = marks.array().as_primitive::<UInt64Type>().iter().enumerate();
    marks.filter_map(|(row, mark)| Some((row, mark.filter(|mark| *mark != 0)?))).collect()
}

pub fn mark_column(len: usize, marks: &[(usize, Mark)]) -> ArrayRef {
    let mut all = vec![0; len];
    marks.iter().for_each(|(row, mark)| all[*row] = *mark);
    Arc::new(UInt64Array::from(all))
}

pub fn set_marks(batch: &mut Batch, marks: &[(usize, Mark)]) {
    match marks {
        [] => drop(batch.ids.carried.0.remove(&Carried::MARKS)),
        _ => batch.ids.carried.put(Carried::MARKS, vec![Column::Ready(mark_column(batch.len(), marks))]),
    }
}

/// What tells an event strategy's output from its others.
pub fn event_key(batch: &Batch, row: usize) -> u64 {
    mix(batch.ids.rows()[row], batch.ids.identities()[row])
}

impl Post {
    pub fn new(tracer: &Arc<Tracer>, plan: &Arc<Plan>, node: &Node, place: String, level: usize) -> Self {
        Self { tracer: tracer.clone(), spot: Arc::new(Spot { plan: plan.clone(), node: node.clone(), place, level }) }
    }

    /// The level of a rule that runs inside this node.
    pub fn level_inside(&self) -> usize {
        self.spot.level + self.spot.node.task.drawn.as_ref().map_or(0, |drawn| drawn.depth) + 1
    }

    pub fn with_visit(&self, mark: Mark, change: impl FnOnce(&mut Visit)) {
        change(self.tracer.log.lock().visit_mut(mark));
    }

    /// Opens the visit of a row that was at the visit `after`, unless too many of its copies have come by.
    pub fn open(&self, after: Mark, schema: &Schema, batch: &Batch, row: usize) -> Option<Mark> {
        let log = &mut *self.tracer.log.lock();
        let root = log.visit(after).root;
        let copies = log.copies.entry((root, self.spot.place.clone())).or_default();
        if *copies == MOST_COPIES {
            log.shortened.insert(root);
            return None;
        }
        *copies += 1;
        let entered = (!self.spot.node.inputs.is_empty()).then(|| Values::of(schema, batch, row));
        Some(log.add(&self.spot, &[after], entered))
    }

    /// Notes that a visit's record leaves as this row.
    pub fn close(&self, mark: Mark, output: usize, batch: &Batch, row: usize) {
        self.with_visit(mark, |visit| {
            visit.output_count += 1;
            if visit.outputs.len() < MOST_COPIES {
                visit.outputs.push((output, Values::of(&self.spot.node.task.outputs[output].1, batch, row)));
            }
        });
    }

    /// The visits of a batch's rows to this node, which are opened where they are not yet.
    fn visits(&self, batch: &Batch) -> Vec<(usize, Mark)> {
        let here = |(row, mark): (usize, Mark)| {
            let is_open = self.tracer.log.lock().visit(mark).spot.place == self.spot.place;
            Some((row, if is_open { mark } else { self.open(mark, &self.spot.node.input, batch, row)? }))
        };
        marked(batch).into_iter().filter_map(here).collect()
    }

    /// Gives the records that the node has to handle.
    pub fn enter(&self, mut batch: Batch) -> Batch {
        let marks = self.visits(&batch);
        set_marks(&mut batch, &marks);
        match self.tracer.alone.contains(&self.spot.place) {
            true => batch.select(marks.iter().map(|(row, _)| *row as u32).collect::<Vec<_>>().into()),
            false => batch,
        }
    }

    pub fn leave(&self, output: usize, batch: &mut Batch) {
        let marks = if self.spot.place == self.tracer.root {
            self.picked(batch)
        } else if self.spot.node.holds_records() {
            self.let_go(batch)
        } else {
            let marks = self.visits(batch);
            marks.iter().for_each(|(row, mark)| self.close(*mark, output, batch, *row));
            marks
        };
        set_marks(batch, &marks);
    }

    fn picked(&self, batch: &Batch) -> Vec<(usize, Mark)> {
        let (picks, mut marks) = (&self.tracer.picks, Vec::new());
        for (index, (row, identity)) in batch.ids.rows().iter().zip(batch.ids.identities()).enumerate() {
            let has = |identity| picks.binary_search(&Pick { row: *row, identity }).is_ok();
            if marks.len() < picks.len().max(MOST_COPIES) && (has(None) || has(Some(*identity))) {
                let mark = self.add_root(*row, Values::of(self.spot.node.task.output(), batch, index).record());
                self.close(mark, 0, batch, index);
                marks.push((index, mark));
            }
        }
        marks
    }

    fn add_root(&self, row: u64, record: String) -> Mark {
        let log = &mut *self.tracer.log.lock();
        let mark = log.add(&self.spot, &[], None);
        log.roots.push(Root { mark, row, record });
        mark
    }

    /// Has the visit leave as the output with this key: its position or, from an event strategy, its [`event_key`].
    pub fn release(&self, mark: Mark, key: u64) {
        let released = &mut self.tracer.log.lock().released;
        let marks = released.entry(self.spot.place.clone()).or_default().entry(key).or_default();
        if !marks.contains(&mark) {
            marks.push(mark);
        }
    }

    fn let_go(&self, batch: &Batch) -> Vec<(usize, Mark)> {
        let Some(released) = self.tracer.log.lock().released.get(&self.spot.place).cloned() else { return Vec::new() };
        let key = |row: usize| match self.spot.node.task.work {
            Work::Windowed(_) => event_key(batch, row),
            _ => batch.ids.positions()[row],
        };
        let mark = |row: usize| {
            let visits = released.get(&key(row))?;
            visits.iter().for_each(|mark| self.close(*mark, 0, batch, row));
            Some((row, if let [only] = visits[..] { only } else { self.junction(visits) }))
        };
        (0..batch.len()).filter_map(mark).collect()
    }

    /// A hidden visit, from which the paths of several records go on as one.
    fn junction(&self, visits: &[Mark]) -> Mark {
        let Spot { plan, node, place, level } = &*self.spot;
        let mut node = node.clone();
        node.task.drawn = None;
        let spot = Arc::new(Spot { plan: plan.clone(), node, place: place.clone(), level: *level });
        self.tracer.log.lock().add(&spot, visits, None)
    }

    pub fn stop(&self, mark: Mark, fate: Fate, why: &str) {
        self.with_visit(mark, |visit| {
            if !matches!(visit.stop, Some((Fate::Failed, _))) {
                visit.stop = Some((fate, super::as_reason(why)));
            }
        });
    }

    pub fn fail(&self, input: &Batch, failures: &Failures) {
        let failed = input.filter(&!&failures.survivors());
        let messages: Vec<&str> = failures.iter().map(|(_, message)| message).collect();
        self.visits(&failed).into_iter().for_each(|(row, mark)| self.stop(mark, Fate::Failed, messages[row]));
    }

    /// A record that a source could not read, or that a shape which holds records could not make.
    pub fn fail_to_give(&self, row: u64, position: u64, message: &str, record: &str) {
        let marks = if self.spot.place != self.tracer.root {
            let released = &self.tracer.log.lock().released;
            released.get(&self.spot.place).and_then(|all| all.get(&position)).cloned().unwrap_or_default()
        } else if self.tracer.picks.iter().any(|pick| pick.row == row) {
            vec![self.add_root(row, flowloom_model::conceal(record).into())]
        } else {
            Vec::new()
        };
        marks.into_iter().for_each(|mark| self.stop(mark, Fate::Failed, message));
    }

    /// Asks for the account of each followed record of a frame, with a frame of that record alone and its row.
    pub fn explain(&self, frame: &Frame<'_>, mut account: impl FnMut(&Frame<'_>, usize) -> Account) {
        for (row, mark) in marked(frame.record) {
            let account = account(&Frame { record: &frame.record.slice(row, 1), ..*frame }, row);
            self.with_visit(mark, |visit| visit.account.add(account));
        }
    }
}
