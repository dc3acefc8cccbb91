//! Lays a record's visits out as steps, one path after the other.

use std::collections::HashSet;
use std::sync::Arc;

use super::tracer::{Log, Mark, Root, Spot, Visit};
use super::{Fate, Leaving, Step, Story};
use crate::plan::{Node, Plan, Port, Work};

pub struct Teller<'a> {
    pub log: &'a Log,
    pub plan: &'a Arc<Plan>,
    /// The nodes of that plan that ran, in order.
    pub members: &'a [usize],
}

impl Teller<'_> {
    pub fn story(&self, root: &Root) -> Story {
        let mut steps = Vec::new();
        let ends = self.walk(&[root.mark], &mut steps, &mut HashSet::new());
        let shortened = self.log.shortened.contains(&root.mark);
        Story { row: root.row, record: root.record.clone(), steps, ends, shortened }
    }

    /// Adds the steps from these visits on, and gives those at which a path ends.
    fn walk(&self, starts: &[Mark], steps: &mut Vec<Step>, seen: &mut HashSet<Mark>) -> Vec<usize> {
        let (mut ends, mut ahead) = (Vec::new(), forks(starts, None));
        while let Some((mark, fork)) = ahead.pop() {
            let visit = self.log.visit(mark);
            if !seen.insert(mark) {
                continue;
            }
            let Some(step) = step_of(visit) else {
                ahead.extend(forks(&visit.next, fork));
                continue;
            };
            let index = steps.len();
            steps.push(Step { fork, ..step });
            let inner = self.walk(&visit.inside, steps, seen);
            let (fate, reason) = self.fate(visit, inner.iter().map(|end| steps[*end].outcome));
            steps[index].outcome = fate;
            match fate {
                Fate::Failed => steps[index].reasons = Vec::from_iter(reason),
                _ => steps[index].reasons.extend(reason),
            }
            if fate.is_final() {
                // Where the cause lies inside the shape, that is where the path ends.
                let causes: Vec<usize> = inner.into_iter().filter(|end| steps[*end].outcome == fate).collect();
                ends.extend(if causes.is_empty() { vec![index] } else { causes });
            }
            ahead.extend(forks(&visit.next, None));
        }
        ends
    }

    fn fate(&self, visit: &Visit, inner: impl Iterator<Item = Fate>) -> (Fate, Option<String>) {
        let task = &visit.spot.node.task;
        match &visit.stop {
            Some((fate, why)) if *fate == Fate::Failed || visit.outputs.is_empty() => (*fate, Some(why.clone())),
            _ if visit.outputs.is_empty() && task.way_back.is_some() => (Fate::Retried, None),
            _ if visit.outputs.is_empty() => {
                let held = inner.filter(|fate| matches!(task.work, Work::Windowed(_)) && *fate != Fate::Returned);
                let has_reasons = !visit.account.reasons.is_empty();
                let fate = held.max_by_key(|fate| (*fate != Fate::Dropped, *fate as u8)).unwrap_or(Fate::Dropped);
                (fate, (!has_reasons).then(|| "No record comes out for it".into()))
            }
            _ => {
                let outputs: HashSet<usize> = visit.outputs.iter().map(|(output, _)| *output).collect();
                let onward = outputs.into_iter().map(|output| self.onward(&visit.spot, output));
                onward.min_by_key(|(fate, _)| *fate as u8).unwrap_or_default()
            }
        }
    }

    /// What becomes of a record that leaves by an output.
    fn onward(&self, spot: &Spot, output: usize) -> (Fate, Option<String>) {
        let Spot { plan, node, level, .. } = spot;
        let is_it = |port: Port| port.output == output && plan.nodes[port.node].place == node.place;
        let shapes = || plan.nodes.iter().enumerate().filter(|(_, other)| !other.place.ends_with("/output"));
        let name = |other: &Node| other.task.drawn.as_ref().map_or("a shape", |drawn| &drawn.shape).to_owned();
        let (mut broken, is_event) = (None, |other: &Node| matches!(other.task.work, Work::Event(_)));
        for (index, reader) in shapes().filter(|(_, other)| other.inputs.iter().any(|input| is_it(input.from))) {
            if !Arc::ptr_eq(plan, self.plan) || self.members.binary_search(&index).is_ok() {
                return (Fate::Passed, None);
            }
            broken = Some(reader);
        }
        match (broken, shapes().find(|(_, other)| other.task.sides.iter().any(|side| is_it(side.from)))) {
            (Some(reader), _) => (Fate::Waiting, Some(format!("It goes on to {}, which has an error", name(reader)))),
            (_, Some((_, reader))) if is_event(reader) => (Fate::Passed, None),
            (_, Some((_, reader))) => (Fate::Used, Some(format!("It is a secondary record of {}", name(reader)))),
            _ if node.task.is_destination => {
                let returns = *level > 0 && (is_event(node) || matches!(node.task.work, Work::Pass));
                (if returns { Fate::Returned } else { Fate::Delivered }, None)
            }
            _ => (Fate::Dropped, (output == 0).then(|| "The shape's output leads nowhere".into())),
        }
    }
}

/// The visits with their numbers, the first last.
fn forks(marks: &[Mark], inherited: Option<[usize; 2]>) -> Vec<(Mark, Option<[usize; 2]>)> {
    let fork = |index: usize| if marks.len() > 1 { Some([index + 1, marks.len()]) } else { inherited };
    marks.iter().enumerate().map(|(index, mark)| (*mark, fork(index))).rev().collect()
}

/// A hidden node has none.
fn step_of(visit: &Visit) -> Option<Step> {
    let Visit { spot, entered, account, .. } = visit;
    let leaving = |(output, values): &(usize, super::Values)| Leaving {
        output: spot.node.task.outputs[*output].0,
        record: Some(values.record()),
        changes: entered.as_ref().map(|before| values.changes_from(before)).unwrap_or_default(),
    };
    Some(Step {
        reasons: account.reasons.clone(),
        factors: account.factors.clone(),
        record: entered.as_ref().map(super::Values::record),
        outputs: visit.outputs.iter().map(leaving).collect(),
        output_count: visit.output_count,
        decision: visit.decision.clone(),
        neighbours: visit.neighbours.clone(),
        ..Step::at(spot.node.task.drawn.as_ref()?, spot.level)
    })
}
