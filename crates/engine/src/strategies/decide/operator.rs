//! Decides for a batch of customers, a round at a time.

use std::mem;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StringViewArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use flowloom_expr::{Failures, Frame};
use flowloom_model::{Result, Type};
use flowloom_records::scalar_write::text_of;
use flowloom_records::stream::{Lookup, Sink};
use flowloom_records::{Batch, Column, Rows, Turn, arrays, arrow_error};

use super::{Call, Delivery, Embedding};
use crate::exec::{Context, Operator, Setup};
use crate::explain::tracer::marked;
use crate::shapes::fan_out::FanOut;
use crate::strategies::column;
use crate::strategies::evaluator::{Evaluator, Watch};
use crate::strategies::interactions::{self, Naming, Retrieved};
use crate::strategies::part::{Part, flattened};
use crate::strategies::round::Round;

/// How many results wait before they are sent on.
const WAITING_RESULTS: usize = 1 << 18;

pub struct Decider {
    call: Arc<Call>,
    evaluator: Evaluator,
    /// The strategy's own, which its subject reads.
    parameters: Batch,
    naming: Naming,
    stored: Option<Arc<dyn Lookup>>,
    store: Option<Arc<dyn Sink>>,
}

/// Records on their way to one output.
#[derive(Default, Clone)]
struct Waiting {
    /// The row of each one's customer in the batch.
    rows: Vec<u32>,
    pieces: Vec<Vec<Column>>,
}

impl Waiting {
    fn add(&mut self, first: usize, customers: impl Iterator<Item = usize>, columns: Vec<Column>) {
        self.rows.extend(customers.map(|customer| (first + customer) as u32));
        self.pieces.push(columns);
    }

    fn add_results(&mut self, first: usize, results: Option<Part>) {
        if let Some(mut part) = results {
            let columns = mem::take(&mut part.columns);
            self.add(first, (0..part.len()).map(|row| part.owner(row)), columns);
        }
    }

    /// Only the properties that a later shape reads are ever put together.
    fn take(&mut self, customers: &Batch) -> Option<Batch> {
        let Self { rows, mut pieces } = mem::take(self);
        let joined = |index: usize| {
            let pieces: Vec<Column> = pieces.iter().map(|piece| piece[index].clone()).collect();
            Column::deferred(move || {
                let arrays: Vec<&dyn Array> = pieces.iter().map(|piece| piece.array().as_ref()).collect();
                arrow::compute::concat(&arrays).expect("the pieces have one type")
            })
        };
        let columns = if pieces.len() > 1 { (0..pieces[0].len()).map(joined).collect() } else { pieces.pop()? };
        let mut records = FanOut(rows).copies(&customers.with_columns(Vec::new()));
        records.columns = columns;
        Some(records)
    }
}

impl Decider {
    pub fn start(call: Arc<Call>, setup: &Setup<'_>) -> Result<Self> {
        let parameters = setup.inside(&call.plan, call.plan.output.unwrap_or(0), |own| Ok(own.parameters().clone()))?;
        Ok(Self {
            evaluator: Evaluator::start(setup, &call.plan, &call.name)?,
            parameters,
            naming: Naming::new(setup),
            stored: setup.open_helper_lookup()?,
            store: setup.open_helper_sink()?,
            call,
        })
    }

    fn begin<'a>(&'a self, frame: &Frame<'a>, interactions: Column) -> Result<Round<'a>> {
        let (customers, mut failures) = (frame.record, Failures::new(frame.record.len()));
        let mut previous = None;
        if let Some((key, stored)) = self.call.retrieve_by.as_ref().zip(self.stored.as_deref()) {
            let ids = key.evaluate(frame, &mut failures);
            let retrieved = Retrieved::fetch(stored, &ids, frame.clock.now, |row, reason| failures.fail(row, reason))?;
            previous = Some(retrieved.column(interactions::RESULTS));
        }
        let mut round = Round {
            customers,
            subjects: Column::repeated(arrays::unset(&Type::Text, 1), customers.len()),
            interactions,
            clock: frame.clock,
            wanted: failures.survivors(),
            failures,
            previous,
            history: None,
            scored: self.store.is_some().then(Vec::new),
            parameters: &self.parameters,
            place: &self.call.name,
        };
        if let Some(subject) = &self.call.subject {
            let values = round.on_customers(&round.wanted.clone(), |frame, failures| subject.evaluate(frame, failures));
            round.subjects = as_text(values).into();
            round.wanted = round.failures.survivors();
        }
        Ok(round)
    }

    /// The final results of the customers that have not failed.
    fn results<'a>(&'a self, round: &mut Round<'a>) -> Result<Option<Part>> {
        let [parts, _] = self.evaluator.run(round, None)?;
        let Some(mut results) = sound(parts, round) else { return Ok(None) };
        // Within the strategy a record from history shows its own interaction. As a result it belongs to this one.
        if let Some(past) = round.history.as_ref().map(|_| results.history_rows()).filter(BooleanBuffer::has_true) {
            let present = arrays::take(round.interactions.array(), &results.owner_rows());
            let ids = zip(&BooleanArray::new(past, None), &present, results.columns[column::INTERACTION].array());
            results.columns[column::INTERACTION] = ids.map_err(arrow_error)?.into();
        }
        Ok(Some(results))
    }

    /// Gives how many results now wait.
    fn deliver<'a>(
        &'a self,
        round: &mut Round<'a>,
        frame: &Frame<'_>,
        first: usize,
        waiting: &mut [Waiting],
    ) -> Result<usize> {
        let results = self.results(round)?;
        let count = results.as_ref().map_or(0, Part::len);
        let period = self.call.store_for.filter(|_| self.store.is_some());
        let decisions = period.map(|period| interactions::to_store(results.as_ref(), round, period));
        if let Delivery::Embedded(embedding) = &self.call.delivery {
            let records = embedding.apply(results.as_ref(), frame, round);
            let sound = round.failures.survivors();
            waiting[0].add(first, sound.set_indices(), records.filter(&sound).columns);
        } else {
            waiting[0].add_results(first, results);
        }
        if let Some((store, decisions)) = self.store.as_ref().zip(decisions) {
            // Each has a key of its own, so their order doesn't matter.
            store.write(&decisions.filter(&round.failures.survivors()), Turn::immediate())?;
        }
        Ok(count)
    }

    fn watch<'a>(
        &'a self,
        round: &mut Round<'a>,
        subject: Option<&str>,
        first: usize,
        waiting: &mut [Waiting],
    ) -> Result<Watch> {
        if subject.is_some() {
            let chosen: BooleanBuffer =
                round.subjects.array().as_string_view().iter().map(|own| own == subject).collect();
            round.wanted = &round.wanted & &chosen;
        }
        let mut watch = Watch::default();
        let outputs = self.evaluator.run(round, Some(&mut watch))?;
        let shown = outputs.into_iter().take(waiting.len() - 1).chain([mem::take(&mut watch.entering)]);
        waiting.iter_mut().zip(shown).for_each(|(waiting, parts)| waiting.add_results(first, sound(parts, round)));
        Ok(watch)
    }
}

impl Operator for Decider {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let (ids, size) = (self.naming.ids(&batch), self.evaluator.round_size());
        let (mut waiting, mut waiting_results, mut sent) = (vec![Waiting::default(); context.output_count()], 0, 0);
        if let Some(post) = context.post() {
            for (row, mark) in marked(&batch) {
                let customer = batch.slice(row, 1);
                let mut round = self.begin(&context.frame(&customer), ids.slice(row, 1))?;
                let decision = self.evaluator.audit(&mut round, post.level_inside())?;
                let is_left_out = decision.offers.iter().all(|offer| offer.rank.is_none());
                post.with_visit(mark, |visit| {
                    visit.account.reasons.extend(is_left_out.then(|| "No offer is left".into()));
                    visit.decision = Some(decision);
                });
            }
        }
        for first in (0..batch.len()).step_by(size) {
            let customers = batch.slice(first, size.min(batch.len() - first));
            let frame = context.frame(&customers);
            let mut round = self.begin(&frame, ids.slice(first, customers.len()))?;
            if let Delivery::Watched { subject } = &self.call.delivery {
                let watch = self.watch(&mut round, subject.as_deref(), first, &mut waiting)?;
                context.count_within(watch.counts);
                waiting_results = waiting.iter().map(|waiting| waiting.rows.len()).sum();
            } else if let Delivery::Counted(tally) = &self.call.delivery {
                let left_out = tally.count(&self.evaluator, &mut round)?;
                waiting[0].add(first, left_out.set_indices(), customers.filter(&left_out).columns);
            } else {
                waiting_results += self.deliver(&mut round, &frame, first, &mut waiting)?;
            }
            context.fail(&customers, &round.failures);
            let is_last = first + size >= batch.len() || context.fills_preview(sent + waiting[0].rows.len());
            if is_last || waiting_results >= WAITING_RESULTS {
                sent += waiting[0].rows.len();
                for (output, waiting) in waiting.iter_mut().enumerate() {
                    waiting.take(&batch).into_iter().for_each(|records| context.emit_at(output, records));
                }
                if is_last {
                    break;
                }
                waiting_results = 0;
                context.flush()?;
            }
        }
        Ok(())
    }
}

impl Embedding {
    fn apply(&self, results: Option<&Part>, frame: &Frame<'_>, round: &mut Round<'_>) -> Batch {
        let lists = interactions::listed(results, &self.result, round.len());
        let for_best = lists.clone();
        let best = Column::deferred(move || {
            let lists = for_best.as_list::<i32>();
            let firsts: Rows =
                lists.offsets().windows(2).map(|ends| (ends[0] < ends[1]).then_some(ends[0] as u32)).collect();
            arrays::take(lists.values(), &firsts)
        });
        let decision =
            frame.record.with_columns(vec![lists.into(), best, round.subjects.clone(), round.interactions.clone()]);
        let copied = self.copy.as_ref().map(|copy| copy.apply(frame.record, &mut round.failures));
        self.program.run(&Frame { secondary: Some(&decision), ..*frame }, copied.as_ref(), &mut round.failures)
    }
}

fn sound(mut parts: Vec<Part>, round: &Round<'_>) -> Option<Part> {
    if !round.failures.is_empty() {
        let survivors = round.failures.survivors();
        parts = parts.into_iter().filter_map(|part| part.of_customers(&survivors)).collect();
    }
    flattened(parts, round.len())
}

fn as_text(values: ArrayRef) -> ArrayRef {
    if values.as_string_view_opt().is_some() {
        return values;
    }
    Arc::new((0..values.len()).map(|row| text_of(&values, row)).collect::<StringViewArray>())
}
