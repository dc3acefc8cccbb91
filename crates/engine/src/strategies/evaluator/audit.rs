//! What a strategy did with each offer of one customer. Offers are told apart by their tags.

use std::collections::{HashMap, HashSet};

use arrow::array::{Array, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Float64Type, Int64Type};
use flowloom_model::{Result, Schema};
use flowloom_records::scalar_write::text_of;
use flowloom_records::{Batch, Ids};
use indexmap::IndexMap;

use super::{Action, Evaluator, Passage, Stage, Watch};
use crate::explain::{Account, Decision, Fate, Leaving, Offer, Step, Values, as_reason};
use crate::plan::{Node, Port};
use crate::strategies::column;
use crate::strategies::part::{Part, flattened};
use crate::strategies::round::Round;

/// One result, at one side of a shape.
struct Sighting {
    tag: u64,
    values: Values,
    name: Option<String>,
    group: Option<String>,
}

fn sightings(results: Option<&Part>, schema: &Schema) -> Vec<Sighting> {
    let Some(part) = results else { return Vec::new() };
    let records = Batch::new(part.columns.clone(), Ids::of_rows(0..part.len() as u64), part.len());
    let sighting = |(row, tag): (usize, &u64)| Sighting {
        tag: *tag,
        values: Values::of(schema, &records, row),
        name: text_of(records.array(column::NAME), row),
        group: text_of(records.array(column::GROUP), row),
    };
    part.tag_values().iter().enumerate().map(sighting).collect()
}

struct Audit<'e> {
    nodes: &'e [Node],
    last: usize,
    level: usize,
    passages: HashMap<usize, Passage>,
    /// The nodes on the way to the results that read each output, with the number of that input.
    readers: HashMap<Port, Vec<(usize, usize)>>,
    offers: IndexMap<u64, Offer>,
    /// Propositions that never became a result.
    withheld: Vec<Offer>,
    /// By the node of a switch or a split: the offers on the paths that it did not choose.
    passed_over: HashMap<usize, Vec<u64>>,
}

impl Evaluator {
    /// Decides for a round of one customer. `level` is how many calls deep the strategy is.
    pub fn audit<'a>(&'a self, round: &mut Round<'a>, level: usize) -> Result<Decision> {
        let mut watch = Watch { passages: Some(Vec::new()), ..Watch::default() };
        let [results, _] = self.run(round, Some(&mut watch))?;
        let subject = text_of(round.subjects.array(), 0);
        let passages: HashMap<_, _> = watch.passages.into_iter().flatten().map(|it| (it.node, it)).collect();
        let Some(last) = self.stages.last().map(|stage| stage.node).filter(|_| !passages.is_empty()) else {
            return Ok(Decision { subject, offers: Vec::new() });
        };
        let (nodes, leading) = (&self.plan.nodes, self.plan.upstream_of(last));
        let mut readers: HashMap<Port, Vec<_>> = HashMap::new();
        for &node in &leading {
            for (number, input) in nodes[node].inputs.iter().enumerate() {
                readers.entry(input.from).or_default().push((node, number));
            }
        }
        let (offers, withheld, passed_over) = Default::default();
        let mut audit = Audit { nodes, last, level, passages, readers, offers, withheld, passed_over };
        let failure = round.failures.reason(0).map(str::to_owned);
        for stage in self.stages.iter().filter(|stage| leading.binary_search(&stage.node).is_ok()) {
            if let Some(reason) = failure.as_ref().and_then(|it| it.strip_prefix(&format!("in {}: ", stage.place))) {
                audit.fail(stage.node, reason);
                break;
            }
            stage.enter(round, BooleanBuffer::new_set(1));
            audit.stage(stage, round)?;
        }
        let results = flattened(results, 1).filter(|_| failure.is_none());
        Ok(Decision { subject, offers: audit.ranked(results.as_ref()) })
    }
}

impl Audit<'_> {
    fn step(&self, node: usize, outcome: Fate, account: Account) -> Option<Step> {
        let step = Step::at(self.nodes[node].task.drawn.as_ref()?, self.level);
        Some(Step { outcome, reasons: account.reasons, factors: account.factors, ..step })
    }

    fn add(&mut self, tag: u64, step: Option<Step>) {
        self.offers.entry(tag).or_default().steps.extend(step);
    }

    fn fail(&mut self, node: usize, reason: &str) {
        let step = self.step(node, Fate::Failed, Account::of([as_reason(reason)]));
        let is_alive = |offer: &&mut Offer| offer.steps.last().is_none_or(|step| step.outcome == Fate::Passed);
        self.offers.values_mut().filter(is_alive).for_each(|offer| offer.steps.extend(step.clone()));
    }

    fn stage(&mut self, stage: &Stage, round: &mut Round<'_>) -> Result<()> {
        let (index, node) = (stage.node, &self.nodes[stage.node]);
        let (entering, outputs) = match (self.passages.get(&index), &stage.action) {
            (Some(passage), _) => (flattened(passage.entering.clone(), 1), passage.outputs.clone()),
            // A source that the customer had no need of would have given these.
            (None, Action::Step(step)) if node.inputs.is_empty() => (None, step.run(Vec::new(), Vec::new(), round)?),
            _ => return Ok(()),
        };
        let seen = |(parts, (_, schema)): (Vec<Part>, &(_, flowloom_model::SchemaRef))| {
            sightings(flattened(parts, 1).as_ref(), schema).into_iter().map(Some).collect::<Vec<_>>()
        };
        let mut leaving: Vec<Vec<Option<Sighting>>> = outputs.into_iter().zip(&node.task.outputs).map(seen).collect();
        let order: Vec<u64> = leaving[0].iter().flatten().map(|result| result.tag).collect();
        let secondary = self.passages.get(&index).map(|passage| passage.secondary.clone()).unwrap_or_default();
        let mut accounts =
            entering.as_ref().map(|part| accounts(stage, part, secondary, round)).unwrap_or_default().into_iter();
        let (entered, choice) = (sightings(entering.as_ref(), &node.input), self.choice(stage, round));
        for result in &entered {
            let mut account = accounts.next().unwrap_or_default();
            account.reasons.extend(choice.clone());
            let outputs = leaving.iter_mut().enumerate().skip(usize::from(account.kept == Some(false)));
            let mut left = outputs.filter_map(|(output, results)| {
                Some((output, results.iter_mut().find_map(|own| own.take_if(|own| own.tag == result.tag))?))
            });
            match left.next() {
                Some((output, left)) => self.leave(Port { node: index, output }, Some(&result.values), left, account),
                None => self.add(result.tag, self.step(index, Fate::Dropped, account)),
            }
        }
        // What is left is new: a source's result, or a further copy of the result just before it.
        for (place, new) in leaving.swap_remove(0).into_iter().enumerate() {
            let Some(new) = new else { continue };
            let original = place.checked_sub(1).filter(|_| !node.inputs.is_empty()).map(|before| order[before]);
            let mut steps = original.map(|tag| self.offers[&tag].steps.clone()).unwrap_or_default();
            steps.pop();
            self.offers.entry(new.tag).or_insert(Offer { steps, ..Offer::default() });
            let firsts = order[..place].iter().rev().filter(|_| original.is_some());
            let before = firsts.into_iter().find_map(|tag| entered.iter().find(|result| result.tag == *tag));
            self.leave(Port { node: index, output: 0 }, before.map(|it| &it.values), new, Account::default());
        }
        let mut settled: HashSet<u64> = entered.iter().map(|result| result.tag).collect();
        for tag in self.passed_over.remove(&index).into_iter().flatten().filter(|tag| settled.insert(*tag)) {
            self.add(tag, self.step(index, Fate::Dropped, Account::of(choice.clone())));
        }
        if let Action::Step(step) = &stage.action {
            for (offer, reason) in step.withheld(round) {
                let steps = Vec::from_iter(self.step(index, Fate::Dropped, Account::of([reason])));
                self.withheld.push(Offer { steps, ..offer });
            }
        }
        Ok(())
    }

    /// Why a switch or a split took the path that it did.
    fn choice(&self, stage: &Stage, round: &mut Round<'_>) -> Vec<String> {
        let choices = self.passages.get(&stage.node).and_then(|passage| passage.choices.as_ref());
        let (Some(choices), Action::Step(step)) = (choices, &stage.action) else { return Vec::new() };
        let inputs = self.nodes[stage.node].inputs.iter().zip(choices);
        let taken = inputs.filter(|(_, chosen)| chosen.value(0)).find_map(|(input, _)| {
            Some(format!("The customer gets the results of {}", self.nodes[input.from.node].task.drawn.as_ref()?.shape))
        });
        let taken = taken.unwrap_or_else(|| "No case holds, and there is no otherwise".into());
        step.explain_choice(round).into_iter().chain([taken]).collect()
    }

    fn leave(&mut self, port: Port, before: Option<&Values>, result: Sighting, mut account: Account) {
        let goes_on = self.readers.contains_key(&port) || port == Port { node: self.last, output: 0 };
        if !goes_on && port.output == 0 {
            account.reasons.push("The shape's output does not lead to the results".into());
        }
        let outcome = match (goes_on, port.node == self.last) {
            (true, true) => Fate::Delivered,
            (true, false) => Fate::Passed,
            (false, _) => Fate::Dropped,
        };
        let changes = before.map(|before| result.values.changes_from(before)).unwrap_or_default();
        let outputs =
            vec![Leaving { output: self.nodes[port.node].task.outputs[port.output].0, record: None, changes }];
        self.add(result.tag, self.step(port.node, outcome, account).map(|it| Step { outputs, output_count: 1, ..it }));
        let offer = &mut self.offers[&result.tag];
        (offer.name, offer.group) = (result.name, result.group);
        for chooser in self.choosers_against(port) {
            self.passed_over.entry(chooser).or_default().push(result.tag);
        }
    }

    /// The switches and splits that an output leads to, and that chose another path.
    fn choosers_against(&self, port: Port) -> Vec<usize> {
        let (mut ahead, mut seen, mut choosers) = (vec![port], HashSet::new(), Vec::new());
        while let Some(port) = ahead.pop() {
            for &(node, number) in self.readers.get(&port).into_iter().flatten() {
                match self.passages.get(&node).map(|passage| &passage.choices) {
                    Some(Some(choices)) if !choices[number].value(0) => choosers.push(node),
                    None if seen.insert(node) => ahead.extend([0, 1].map(|output| Port { node, output })),
                    _ => {}
                }
            }
        }
        choosers
    }

    fn ranked(mut self, results: Option<&Part>) -> Vec<Offer> {
        let mut offers = Vec::new();
        for (part, row) in results.into_iter().flat_map(|part| (0..part.len()).map(move |row| (part, row))) {
            let ranks = part.columns[column::RANK].array().as_primitive::<Int64Type>();
            let priorities = part.columns[column::PRIORITY].array().as_primitive::<Float64Type>();
            let rank = Some(if ranks.is_valid(row) { ranks.value(row) } else { row as i64 + 1 });
            let priority = priorities.is_valid(row).then(|| priorities.value(row));
            offers.extend(self.offers.shift_remove(&part.tag_values()[row]).map(|it| Offer { rank, priority, ..it }));
        }
        offers.into_iter().chain(self.offers.into_values()).chain(self.withheld).collect()
    }
}

/// What the stage says of each result that enters it.
fn accounts(stage: &Stage, entering: &Part, secondary: Vec<Part>, round: &mut Round<'_>) -> Vec<Account> {
    match &stage.action {
        Action::Map(mapping) => round.each(entering, |frame, _| mapping.explain(frame)),
        Action::Step(step) => step.explain(entering, secondary, round),
        Action::Pass => Vec::new(),
    }
}
