//! One evaluation of a strategy for some customers, as its steps see it.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use flowloom_expr::{Clock, Failures, Frame};
use flowloom_model::Result;
use flowloom_records::{Batch, Column, Selection};

use super::adaptive::Scored;
use super::column;
use super::part::Part;
use crate::explain::{Account, Offer};
use crate::shapes::fan_out::FanOut;

/// What leaves by the main output, and what by the second.
pub type Outputs = [Vec<Part>; 2];

/// A strategy shape that needs more than one result at a time, or more than its expressions.
pub trait Step: Send + Sync {
    /// For each input, the customers whose results it takes from there. Without a choice it takes all.
    fn choose(&self, _round: &mut Round<'_>) -> Option<Vec<BooleanBuffer>> {
        None
    }

    fn run(&self, input: Vec<Part>, _secondary: Vec<Part>, _round: &mut Round<'_>) -> Result<Outputs> {
        Ok([input, Vec::new()])
    }

    /// Why it treats each of one customer's results as it does.
    fn explain(&self, _results: &Part, _secondary: Vec<Part>, _round: &mut Round<'_>) -> Vec<Account> {
        Vec::new()
    }

    /// Why it chooses as it does, for one customer.
    fn explain_choice(&self, _round: &mut Round<'_>) -> Vec<String> {
        Vec::new()
    }

    /// The offers that it has and does not give, each with the reason.
    fn withheld(&self, _round: &Round<'_>) -> Vec<(Offer, String)> {
        Vec::new()
    }

    /// How many results it makes for each customer, where that is known.
    fn breadth(&self) -> usize {
        0
    }
}

pub struct Round<'a> {
    pub customers: &'a Batch,
    pub subjects: Column,
    pub interactions: Column,
    pub clock: Clock,
    /// Of the customers.
    pub failures: Failures,
    /// The stored results that were retrieved: a list for each customer.
    pub previous: Option<ArrayRef>,
    /// The customers' Interaction History, once a step has read it, with the customer of each record.
    pub history: Option<(Vec<u32>, Batch)>,
    /// What adaptive models have scored, when the decisions are to be stored.
    pub scored: Option<Vec<Scored>>,
    /// The customers whose results need the running step.
    pub wanted: BooleanBuffer,
    /// The running step's parameters, and where it is, for messages.
    pub parameters: &'a Batch,
    pub place: &'a str,
}

impl Round<'_> {
    pub fn len(&self) -> usize {
        self.customers.len()
    }

    pub fn fail(&mut self, customer: usize, reason: &str) {
        self.failures.fail(customer, format!("in {}: {reason}", self.place));
    }

    /// Fails the customers of the results that failed.
    pub fn blame(&mut self, part: &Part, failures: &Failures) {
        for (row, reason) in failures.iter().filter(|(row, _)| part.live.value(*row)) {
            self.fail(part.owner(row), reason);
        }
    }

    /// Does `work` with the part's rows as the records, and gives the rows that failed.
    pub fn attempt<T>(&self, part: &Part, work: impl FnOnce(&Frame<'_>, &mut Failures) -> T) -> (T, Failures) {
        let record =
            Batch::new(part.columns.clone(), self.customers.ids.tagged(part.owners.as_ref(), &part.tags), part.len());
        let followed =
            part.owners.as_ref().filter(|_| self.len() > 1).map(|owners| self.customers.select(owners.clone()));
        let primary = Some(followed.as_ref().unwrap_or(self.customers));
        let mut failures = Failures::new(part.len());
        (work(&Frame { primary, ..Frame::new(&record, self.parameters, self.clock) }, &mut failures), failures)
    }

    /// As [`Round::attempt`], where a result that fails takes its customer with it.
    pub fn on<T>(&mut self, part: &Part, work: impl FnOnce(&Frame<'_>, &mut Failures) -> T) -> T {
        let (done, failures) = self.attempt(part, work);
        self.blame(part, &failures);
        done
    }

    /// Does `work` with each of one customer's results by itself, and its row.
    pub fn each<T>(&self, results: &Part, mut work: impl FnMut(&Frame<'_>, usize) -> T) -> Vec<T> {
        let mut one =
            |frame: &Frame<'_>, row: usize| work(&Frame { record: &frame.record.slice(row, 1), ..*frame }, row);
        self.attempt(results, |frame, _| (0..results.len()).map(|row| one(frame, row)).collect()).0
    }

    /// Does `work` with the customers as the records. Only those that `need` it can fail.
    pub fn on_customers<T>(&mut self, need: &BooleanBuffer, work: impl FnOnce(&Frame<'_>, &mut Failures) -> T) -> T {
        let frame = Frame { primary: Some(self.customers), ..Frame::new(self.customers, self.parameters, self.clock) };
        let mut failures = Failures::new(self.len());
        let done = work(&frame, &mut failures);
        failures.iter().filter(|(row, _)| need.value(*row)).for_each(|(row, reason)| self.fail(row, reason));
        done
    }

    /// A result for each item of the wanted customers' lists.
    pub fn items(&self, lists: &ArrayRef, salt: u64) -> Option<Part> {
        let (FanOut(owners), _, items) = FanOut::of_pages(self.customers, lists);
        Part::new(items.columns, owners, salt, false).of_customers(&self.wanted).filter(|part| part.len() > 0)
    }

    /// Fills in whose results they are, and of which interaction.
    pub fn signed(&self, mut part: Part) -> Part {
        let mut selection = part.owners.clone().map(Selection::new);
        let mut follow = |column: &Column| selection.as_mut().map_or_else(|| column.clone(), |rows| rows.of(column));
        part.columns[column::SUBJECT] = follow(&self.subjects);
        part.columns[column::INTERACTION] = follow(&self.interactions);
        part
    }
}

/// Sends the rows that `keep` gives to the main output, and all others to the second.
pub fn routed(parts: Vec<Part>, mut keep: impl FnMut(&Part) -> BooleanBuffer) -> Outputs {
    let [mut kept, mut others] = Outputs::default();
    for part in parts {
        let rows = keep(&part);
        others.extend(part.clone().keeping(&!&rows));
        kept.extend(part.keeping(&rows));
    }
    [kept, others]
}
