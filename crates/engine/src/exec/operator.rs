//! What a shape's running form implements, and what it can ask of the executor.

use arrow::buffer::BooleanBuffer;
use flowloom_expr::{Failures, Frame};
use flowloom_model::Result;
use flowloom_records::host::{FailedRecord, Host};
use flowloom_records::stream::Source;
use flowloom_records::{Batch, Turn, allowance};

use super::pass::{Flush, Pass};
use crate::explain::Account;
use crate::explain::tracer::Post;

pub trait Operator: Send + Sync {
    /// Several threads call this at once, never with an empty batch. Until it takes its turn or flushes, it may be
    /// abandoned for making too many bytes, and get the records again in parts. The context forgets what it was told.
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()>;

    /// Lets time pass in a real-time run, between morsels. `caught_up` says that no record is waiting in the stream.
    fn tick(&self, _caught_up: bool, _context: &mut Context<'_, '_>) -> Result<()> {
        Ok(())
    }

    /// The output of an operator that gathers, whose morsels have two more columns: the records' rows and identities.
    /// One that keeps windows gives a record without columns for each key, which comes back to it through `close`.
    fn drain(&self, _host: &dyn Host) -> Result<Option<Box<dyn Source>>> {
        Ok(None)
    }

    /// Closes the windows of the keys whose numbers are the batch's rows. No checkpoint falls between `drain` and the
    /// last of these calls, and the operator may get more input afterwards.
    fn close(&self, _keys: Batch, _context: &mut Context<'_, '_>) -> Result<()> {
        Ok(())
    }

    /// What `Setup::saved_state` gives when the run is continued. It is also asked for while the operator drains.
    fn checkpoint(&self, _host: &dyn Host) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}

pub struct Context<'p, 'a> {
    pub(super) pass: &'p mut Pass<'a>,
    pub(super) station: usize,
    /// Whether this is the last batch that the operator gets from this morsel.
    pub(super) last: bool,
}

impl<'a> Context<'_, 'a> {
    pub fn host(&self) -> &'a dyn Host {
        self.pass.host
    }

    pub fn frame<'b>(&self, record: &'b Batch) -> Frame<'b>
    where
        'a: 'b,
    {
        let pipeline = self.pass.pipeline;
        let parameters = &pipeline.stations[self.station].parameters;
        Frame { record, primary: None, secondary: None, parameters, clock: self.pass.clock }
    }

    pub fn post(&self) -> Option<&'a Post> {
        self.pass.pipeline.stations[self.station].post.as_ref()
    }

    /// Says what the shape does with each record that is followed, given a frame of that record alone and its row.
    pub fn explain(&self, batch: &Batch, account: impl FnMut(&Frame<'_>, usize) -> Account) {
        if let Some(post) = self.post() {
            post.explain(&self.frame(batch), account);
        }
    }

    /// Counts records whose calls are off.
    pub fn skip_calls(&mut self, batch: &Batch) {
        self.tally("not_called", batch.len());
        self.explain(batch, |_, _| Account::of(["No call leaves the project here, so the reply is empty".into()]));
    }

    /// At most one turn may be taken for a batch.
    pub fn turn(&self) -> Turn<'a> {
        allowance::lift();
        let turnstile = &self.pass.pipeline.stations[self.station].turnstile;
        self.pass.ticket.map_or(Turn::immediate(), |ticket| turnstile.turn(ticket, self.last))
    }

    /// The turn of a step that writes all of these records, whose long values they may only share so far.
    pub fn turn_to_copy(&self, records: &Batch) -> Turn<'a> {
        allowance::spend_on_records(records);
        self.turn()
    }

    pub fn emit(&mut self, batch: Batch) {
        self.emit_at(0, batch);
    }

    pub fn emit_at(&mut self, output: usize, batch: Batch) {
        self.pass.send(self.station, output, batch);
    }

    /// Emits some rows of the batch. Where nothing reads the output, they are only counted.
    pub fn emit_where(&mut self, output: usize, batch: &Batch, rows: &BooleanBuffer) {
        let pipeline = self.pass.pipeline;
        let is_watched = pipeline.tapped == Some(self.station) || self.post().is_some();
        if pipeline.stations[self.station].consumers[output].is_empty() && !is_watched {
            self.pass.count(self.station, output, rows.count_set_bits());
        } else {
            self.emit_at(output, batch.filter(rows));
        }
    }

    /// Sends what has been emitted downstream now, so that a large fan-out is never in memory as a whole.
    pub fn flush(&mut self) -> Result<()> {
        allowance::lift();
        self.pass.advance(self.station + 1, Flush::Partial)
    }

    /// Keeps the failed records of `input`, as they entered the shape.
    pub fn fail(&mut self, input: &Batch, failures: &Failures) {
        self.pass.fail(self.station, input, failures);
    }

    /// Keeps the failures of `input`, and gives the other rows of `output`, which has one for each of its rows.
    pub fn survivors(&mut self, input: &Batch, failures: &Failures, output: Batch) -> Batch {
        if failures.is_empty() {
            return output;
        }
        self.fail(input, failures);
        output.filter(&failures.survivors())
    }

    /// Keeps a record that failed within the operator, in the place of the input at `position`.
    pub fn fail_inside(&mut self, position: u64, row: u64, message: String, record: String, repeatable: bool) {
        let station = self.station;
        self.pass.harvest.failures.push(super::pass::Failure { station, position, row, message, record, repeatable });
    }

    /// Keeps a record that failed at another shape, on a side that is read by keys.
    pub fn fail_elsewhere(&mut self, failed: FailedRecord) {
        self.pass.harvest.side_failures.push(failed);
    }

    /// Whether this operator is previewed, and so many records of its main output fill the preview.
    pub fn fills_preview(&self, records: usize) -> bool {
        self.pass.pipeline.tapped == Some(self.station) && records >= self.pass.pipeline.tap_wants
    }

    pub fn output_count(&self) -> usize {
        self.pass.pipeline.node(self.station).task.outputs.len()
    }

    /// Counts for the shapes of a rule that is previewed from within this operator.
    pub fn count_within(&mut self, counts: Vec<flowloom_records::host::ShapeCounts>) {
        self.pass.harvest.within.extend(counts);
    }

    /// For a retry: the records as they entered its target.
    pub fn as_entered(&self, batch: &Batch) -> Option<Batch> {
        let target = self.pass.pipeline.stations[self.station].goes_back_to?;
        let mut entered = batch.clone();
        entered.columns = entered.ids.carried.0.remove(&(target as u64))?;
        Some(entered)
    }

    /// For a retry: has the records enter its target again, after a wait.
    pub fn send_back(&mut self, records: Batch, wait: std::time::Duration) {
        let (target, due) = (self.pass.pipeline.stations[self.station].goes_back_to, std::time::Instant::now() + wait);
        self.pass.parked.extend(target.map(|station| super::waiting::Parked { station, due, records }));
    }

    pub fn tally(&mut self, name: &'static str, count: usize) {
        self.pass.harvest.tallies[self.station].add(name, count);
    }
}
