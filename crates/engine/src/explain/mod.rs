//! Why?: follows chosen records through a real run with its writes off, and has each shape say what it did to them.

mod search;
mod story;
pub mod tracer;
mod values;
mod view;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use flowloom_expr::{Expr, Failures, Frame};
use flowloom_model::{Catalog, Error, Result, Rule, bail};
use flowloom_records::host::FailedRecord;

use self::story::Teller;
use self::tracer::{EventKeys, Pick, Tracer};
pub use self::values::Values;
pub use self::view::*;
use crate::checker::{Checker, refuse};
use crate::exec::{Job, Sweep, Sweeper};
use crate::plan::{Input, Node, Plan, Task, Work};
use crate::view::{FailureView, RecordView};

const DEFAULT_LIMIT: usize = 10;
const MOST_RECORDS: usize = 1000;

/// The shape that a node stands for. Only the plans of a checker that explains know it.
#[derive(Clone)]
pub struct Drawn {
    pub rule: Arc<Rule>,
    pub shape: String,
    pub kind: &'static str,
    /// How many times it was copied into a caller's plan.
    pub depth: usize,
}

/// What a shape says of one record.
#[derive(Debug, Clone, Default)]
pub struct Account {
    pub reasons: Vec<String>,
    pub factors: Vec<Factor>,
    /// Whether it leaves by the main output, where the shape decides that.
    pub kept: Option<bool>,
}

impl Account {
    pub fn of(reasons: impl IntoIterator<Item = String>) -> Self {
        Self { reasons: reasons.into_iter().collect(), ..Self::default() }
    }

    /// Of a shape that keeps the frame's one record when a condition holds.
    pub fn tested(condition: &Expr, frame: &Frame<'_>) -> Self {
        Self::of(condition.reasons(frame)).kept(condition.test(frame, &mut Failures::new(1)).value(0))
    }

    pub fn kept(self, kept: bool) -> Self {
        Self { kept: Some(kept), ..self }
    }

    pub fn weighing(self, mut factors: Vec<Factor>) -> Self {
        factors.sort_by(|a, b| b.effect.abs().total_cmp(&a.effect.abs()));
        Self { factors, ..self }
    }

    pub fn add(&mut self, other: Self) {
        self.reasons.extend(other.reasons);
        self.factors.extend(other.factors);
    }
}

/// A message as the other reasons are written. One that starts with a name, such as a file's, keeps its spelling.
pub fn as_reason(message: &str) -> String {
    let mut reason = flowloom_model::conceal(message).trim_end_matches('.').to_owned();
    if reason.split_once(' ').is_some_and(|(word, _)| word.bytes().all(|letter| letter.is_ascii_lowercase())) {
        reason[..1].make_ascii_uppercase();
    }
    reason
}

/// Such as `Country ("NL") and Age (36)`.
pub fn with_values<'e>(values: impl IntoIterator<Item = &'e Expr>, frame: &Frame<'_>) -> String {
    values.into_iter().map(|value| value.with_value(frame)).collect::<Vec<_>>().join(" and ")
}

/// What a shape that keeps the first `top` says of the one at `rank`.
pub fn ranked(rank: u64, in_group: bool, top: Option<u64>) -> String {
    let among = if in_group { " of its group" } else { "" };
    let cut = match top.filter(|top| rank > *top) {
        Some(1) => ", and only the first is kept".into(),
        Some(top) => format!(", and only the top {top} are kept"),
        None => String::new(),
    };
    format!("It is number {rank}{among}{cut}")
}

/// The way that records can be followed along: all that can run, from the node that they are picked at.
pub struct Course {
    job: Job,
    root: usize,
    members: Vec<usize>,
    /// The rule whose samples the host's input should have.
    pub sampled: Arc<Rule>,
}

impl<'a> Checker<'a> {
    /// Its plans can say why.
    pub fn explaining(catalog: &'a Catalog) -> Self {
        let mut checker = Self::new(catalog);
        checker.explains = true;
        checker
    }

    /// `are_given` says that the host's input has a strategy's customers.
    pub fn course(&self, rule: &Arc<Rule>, question: &Question, are_given: bool) -> Result<Course> {
        let shape = question.shape.as_deref();
        match rule.rule_type() {
            "data_flow" => self.through_flow(rule, shape),
            "strategy" => {
                let audience = question.audience.clone().unwrap_or_default();
                let (job, sampled) = self.deciding_job(rule, shape, &audience, are_given)?;
                Ok(Course::through_last(job, rule, sampled))
            }
            crate::events::RULE_TYPE => {
                let is_sound = self.checked(rule).errors().next().is_none();
                let job = crate::events::preview_job(self, rule, shape.filter(|_| !is_sound))?;
                Ok(Course::through_last(job, rule, rule.clone()))
            }
            other => bail!("{} is a {}, which no record goes through", rule.name(), other.replace('_', " ")),
        }
    }

    /// From the source that leads to `shape`, or the primary one, as far as the flow has no errors.
    fn through_flow(&self, rule: &Arc<Rule>, shape: Option<&str>) -> Result<Course> {
        let checked = self.checked(rule);
        let start = shape.and_then(|shape| checked.node_of(shape));
        let source = checked.plan.as_ref().and_then(|plan| {
            let origin = plan.upstream_of(start.or(plan.primary)?)[0];
            plan.downstream_of(&[origin]).into_iter().find(|node| plan.nodes[*node].is_own()).zip(Some(plan))
        });
        let Some((root, plan)) = source else {
            refuse(rule, checked.errors())?;
            return Err(Error::new(format!("{} has no source", rule.name())));
        };
        let job = self.preview_job(rule, &plan.nodes[root].place)?;
        let broken: HashSet<&str> = checked.errors().filter_map(|error| error.shape.as_deref()).collect();
        let mut sound = Vec::with_capacity(plan.nodes.len());
        for node in &plan.nodes {
            let is_broken = node.shape.as_deref().is_some_and(|shape| broken.contains(shape));
            let runs = !is_broken && !matches!(node.task.work, Work::Output);
            sound.push(runs && node.read_ports().all(|port| sound[port.node]));
        }
        let mut members = plan.upstream_with_retries(root);
        members.extend(plan.downstream_of(&[root]).into_iter().filter(|node| sound[*node]));
        members.sort_unstable();
        members.dedup();
        Ok(Course { job, root, members, sampled: rule.clone() })
    }

    pub fn explain(&self, course: &Course, question: &Question, with: &Sweeper) -> Result<Explanation> {
        let limit = question.limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MOST_RECORDS).contains(&limit) {
            bail!("the limit must be from 1 to {MOST_RECORDS}, not {limit}");
        }
        let mut picks = match question.row {
            Some(row) => vec![Pick { row, identity: None }],
            None => search::find(course, question, limit + 1, self.catalog, with)?,
        };
        let more = picks.len() > limit;
        picks.truncate(limit);
        let stories = if picks.is_empty() { Vec::new() } else { course.follow(&picks, with)? };
        let schema = RecordView::of(course.job.plan.nodes[course.root].task.output());
        let cancelled = with.control.is_stopped();
        Ok(Explanation { schema, stories: if cancelled { Vec::new() } else { stories }, more, cancelled })
    }
}

impl Course {
    /// For a strategy by itself, which is the last node of its preview.
    fn through_last(mut job: Job, rule: &Arc<Rule>, sampled: Arc<Rule>) -> Self {
        let plan = Arc::make_mut(&mut job.plan);
        let mut last = plan.nodes[job.shown.unwrap_or_default()].clone();
        let task = Task::new(Work::Pass, last.input.clone());
        let root = plan.push(Node { place: "/picked".into(), shape: None, task, ..last.clone() });
        let kind = if last.holds_records() { crate::events::RULE_TYPE } else { "strategy" };
        last.task.drawn = Some(Drawn { rule: rule.clone(), shape: String::new(), kind, depth: 0 });
        (last.inputs, last.task.is_destination) = (vec![Input::main_of(root)], true);
        let last = plan.push(last);
        Self { members: plan.upstream_with_retries(last), job, root, sampled }
    }

    /// The picked records go through alone first. Only where they meet others does the whole source have to run, and
    /// once more for each event strategy whose keys it did not know beforehand.
    fn follow(&self, picks: &[Pick], with: &Sweeper) -> Result<Vec<Story>> {
        let event_keys = Arc::<EventKeys>::default();
        let mut tracer = self.pass(picks, true, &event_keys, with)?;
        let has_met_others = tracer.log.lock().has_met_others();
        for _ in self.members.iter().filter(|node| has_met_others && self.job.plan.nodes[**node].holds_records()) {
            let known = event_keys.lock().len();
            tracer = self.pass(picks, false, &event_keys, with)?;
            if event_keys.lock().len() == known || with.control.is_stopped() {
                break;
            }
        }
        let mut log = tracer.log.lock();
        log.roots.sort_by_key(|root| root.row);
        let teller = Teller { log: &log, plan: &self.job.plan, members: &self.members };
        Ok(log.roots.iter().map(|root| teller.story(root)).collect())
    }

    fn pass(&self, picks: &[Pick], alone: bool, event_keys: &Arc<EventKeys>, with: &Sweeper) -> Result<Arc<Tracer>> {
        let plan = &self.job.plan;
        let mut crowded = if alone { HashSet::new() } else { self.leading_to_holders() };
        // A record reads what those before it have saved.
        let savers = plan.savers(&self.members, &self.members).into_iter();
        crowded.extend(savers.flat_map(|(saver, _)| plan.upstream_with_retries(saver)));
        let below = plan.downstream_of(&[self.root]).into_iter().skip(1);
        let tracer = Arc::new(Tracer {
            log: Default::default(),
            root: plan.nodes[self.root].place.clone(),
            picks: picks.to_vec(),
            alone: below.filter(|node| !crowded.contains(node)).map(|node| plan.nodes[node].place.clone()).collect(),
            event_keys: event_keys.clone(),
        });
        let only = (alone && keeps_rows(plan, self.root)).then(|| picks.iter().map(|pick| pick.row).collect());
        let sweep = Sweep { only, tracer: Some(tracer.clone()), ..Sweep::of(&self.members) };
        with.sweep(&self.job, sweep, |_| Ok(ControlFlow::Continue(())))?;
        Ok(tracer)
    }

    /// The nodes from which a record can reach a shape that holds records.
    fn leading_to_holders(&self) -> HashSet<usize> {
        let (plan, members) = (&self.job.plan, self.members.iter().copied());
        let matters = |node: &usize| plan.nodes[*node].holds_records() || plan.nodes[*node].task.way_back.is_some();
        members.filter(matters).flat_map(|node| plan.upstream_of(node)).collect()
    }
}

impl Node {
    /// Whether it is a source that a flow or a report feeds, and so gives their records rows of its own.
    pub fn renumbers(&self) -> bool {
        !self.task.shows_input && !self.task.is_destination && !self.inputs.is_empty()
    }
}

/// Whether the records at a node can be had from their own rows of the source alone.
fn keeps_rows(plan: &Plan, node: usize) -> bool {
    !plan.upstream_of(node).into_iter().any(|node| plan.nodes[node].holds_records() || plan.nodes[node].renumbers())
}

impl Plan {
    /// A failure with its row, where that is a row of the source that leads to its shape.
    pub fn followable(&self, failed: &FailedRecord) -> FailureView {
        let own = self.nodes.iter().position(|node| node.is_own() && node.place == failed.shape);
        let has_row = own.map_or(!failed.place.is_empty(), |index| {
            let (node, origin) = (&self.nodes[index], self.upstream_of(index)[0]);
            let is_looked_up =
                self.nodes.iter().flat_map(|node| &node.task.sides).any(|side| side.by_key == Some(origin));
            // A failure without a place, at a shape that calls a flow, is one of that flow's secondary source.
            !(node.renumbers() || is_looked_up || (failed.place.is_empty() && node.task.calls.is_some()))
        });
        FailureView { row: has_row.then_some(failed.row), ..failed.clone().into() }
    }
}
