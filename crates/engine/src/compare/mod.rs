//! What-if: takes the same input through two versions of the rules, writes nothing, and tells which records change.

mod cells;
pub(crate) mod pairs;
mod side;
mod spool;
mod tally;
mod view;

use std::ops::ControlFlow;

use flowloom_model::text::name_hint;
use flowloom_model::{Catalog, Field, Result, Rule, Schema, SchemaRef, Type, bail};
use flowloom_records::Batch;
use flowloom_records::host::{FailedRecord, Host};

pub use self::pairs::{RecordPair, Shift};
use self::side::Side;
use self::spool::Spool;
use self::tally::{Moves, Tally};
pub use self::view::*;
use crate::exec::{Control, Progress, RunOptions, Seen, Spying};
use crate::view::{FailureView, RecordView, RunKind};

/// The share of the progress bar that each side takes. The rest is for comparing them.
const SIDE_SHARE: f64 = 0.4;
const OFFER: [&str; 2] = ["Name", "Group"];
const SOURCE_ROW: &str = "Source row";
const FAILED_AT: &str = "Failed at";
const REASON: &str = "Reason";

/// Gives a host that writes nothing, for one reading. The rule is the one whose samples feed an abstract source.
pub type NewHost<'a> = &'a dyn Fn(&Rule) -> Result<Box<dyn Host>>;

pub struct WhatIf<'a> {
    pub rule_id: &'a str,
    /// Before and after, each with what messages call it.
    pub versions: [(&'a Catalog, String); 2],
    /// For a strategy: the data set of its customers.
    pub audience: Option<&'a str>,
    /// Whether the host's input has a strategy's customers.
    pub is_given: bool,
    /// The properties that identify a record, wherever it has them all.
    pub keys: &'a [String],
    /// How many changed, added and removed records are given for an outlet, of each.
    pub kept: usize,
}

/// An outlet of either side or of both.
struct Meeting {
    found: OutletComparison,
    /// Its index among each side's outlets.
    outlets: [Option<usize>; 2],
    by_row: bool,
    /// For each side, its own properties with their places among those of both.
    properties: [Vec<(usize, String)>; 2],
}

impl WhatIf<'_> {
    pub fn compare(&self, new_host: NewHost<'_>, options: &RunOptions, control: &Control) -> Result<Comparison> {
        match self.run(new_host, options, control) {
            Err(_) if control.is_stopped() => bail!("the comparison was cancelled"),
            compared => compared,
        }
    }

    fn run(&self, new_host: NewHost<'_>, options: &RunOptions, control: &Control) -> Result<Comparison> {
        let [before, after] = self.versions.each_ref().map(|(catalog, name)| {
            Side::plan(catalog, self.rule_id, self.audience, self.is_given).map_err(|error| error.within(name))
        });
        let sides = [before?, after?];
        if let Some(name) = options.parameters.keys().find(|name| !sides.iter().any(|side| side.job.takes(name))) {
            bail!("there is no parameter {name}");
        }
        let meetings = self.meetings(&sides)?;
        // Other samples would be another input.
        let first_host = new_host(&sides[1].sampled)?;
        let spool = Spool::new(&*first_host, options.thread_count())?;
        let mut feeder = Feeder { spool, meetings: &meetings, most_rows: u64::MAX };
        let (mut read, mut customers) = (0, 0);
        for (index, side) in sides.iter().enumerate() {
            let mut options = options.clone();
            options.parameters.retain(|name, _| side.job.takes(name));
            let second_host = (index > 0).then(|| new_host(&sides[1].sampled)).transpose()?;
            let host = second_host.as_ref().unwrap_or(&first_host);
            let share = index as f64 * SIDE_SHARE..(index + 1) as f64 * SIDE_SHARE;
            let spying = Spying { host: &**host, options: &options, control, share };
            let fed = feeder.feed(index, side, spying).map_err(|error| error.within(&self.versions[index].1))?;
            (read, customers) = (read.max(fed.0), customers.max(fed.1));
            // What a stream gets in the meantime is no change of the rules.
            if sides.iter().all(|side| side.job.run_kind() == RunKind::RealTime) {
                feeder.most_rows = read;
            }
        }
        let spool = feeder.spool;
        let fields = [(SOURCE_ROW, Type::Integer), (FAILED_AT, Type::Text), (REASON, Type::Text)];
        let failed = Schema::new(None, fields.map(|(name, ty)| Field::new(name, ty)).into());
        let properties = [(); 2].map(|()| failed.names().map(String::from).enumerate().collect());
        let failed = OutletComparison { schema: RecordView::of(&failed), ..OutletComparison::default() };
        let outlets = meetings.into_iter().map(|it| (it.found, it.properties)).chain([(failed, properties)]);
        let mut tallies: Vec<Tally> = outlets.map(|(found, own)| Tally::new(found, own, self.kept)).collect();
        let mut moves = Moves::default();
        let advanced = |done: f64| {
            let fraction = Some(2.0 * SIDE_SHARE + done * (1.0 - 2.0 * SIDE_SHARE));
            control.publish(Progress { fraction, read, ..Progress::default() });
            if control.is_stopped() { bail!("it was cancelled") } else { Ok(()) }
        };
        spool.compare(advanced, |found| match tallies.get_mut(found.outlet) {
            Some(tally) => tally.take(found),
            None => moves.take(found),
        })?;
        let mut outlets: Vec<OutletComparison> = tallies.into_iter().map(Tally::finish).collect();
        Ok(Comparison {
            rule: sides[1].rule.name().into(),
            read,
            failed: outlets.pop().unwrap_or_default(),
            outlets,
            winners: sides[1].is_strategy().then(|| moves.finish(customers)),
            not_called: crate::testing::calling_shapes(sides[1].job.plan.nodes.iter()),
        })
    }

    fn meetings(&self, sides: &[Side; 2]) -> Result<Vec<Meeting>> {
        let [before, after] = sides.each_ref().map(|side| &side.outlets);
        let are_single = (before.len(), after.len()) == (1, 1);
        let earlier = |shape: &str| before.iter().position(|outlet| are_single || outlet.shape == shape);
        let mut pairs: Vec<_> = (0..after.len()).map(|index| [earlier(&after[index].shape), Some(index)]).collect();
        let gone: Vec<_> = (0..before.len()).filter(|index| pairs.iter().all(|pair| pair[0] != Some(*index))).collect();
        pairs.extend(gone.into_iter().map(|index| [Some(index), None]));
        let meetings: Vec<Meeting> = pairs.into_iter().map(|outlets| self.meeting(sides, outlets)).collect();
        if !self.keys.is_empty() && meetings.iter().all(|meeting| meeting.found.keys != self.keys) {
            let known = meetings.iter().flat_map(|meeting| &meeting.found.schema.properties).map(|it| &*it.name);
            let unknown = self.keys.iter().find(|key| known.clone().all(|name| name != *key));
            let hint = unknown.map(|key| name_hint(key, known.clone())).unwrap_or_default();
            bail!("no destination has {} on both sides{hint}", self.keys.join(" and "));
        }
        Ok(meetings)
    }

    fn meeting(&self, sides: &[Side; 2], outlets: [Option<usize>; 2]) -> Meeting {
        let present =
            || sides.iter().zip(outlets).rev().filter_map(|(side, index)| Some((side, &side.outlets[index?])));
        let schemas: Vec<&SchemaRef> =
            present().map(|(side, outlet)| side.job.plan.nodes[outlet.node].task.output()).collect();
        let mut fields: Vec<Field> = Vec::new();
        for field in schemas.iter().flat_map(|schema| &schema.fields) {
            if fields.iter().all(|known| known.name != field.name) {
                fields.push(field.clone());
            }
        }
        let on_both = |keys: &Vec<String>| schemas.iter().all(|it| keys.iter().all(|key| it.index_of(key).is_some()));
        let chosen = Some(self.keys.to_vec()).filter(|keys| !keys.is_empty());
        let keys = chosen.into_iter().chain(present().filter_map(|(_, outlet)| outlet.keys.clone())).find(on_both);
        let both = Schema::new(None, fields);
        let properties = [0, 1].map(|side| {
            let Side { job, outlets: own, .. } = &sides[side];
            let names = outlets[side].into_iter().flat_map(|at| job.plan.nodes[own[at].node].task.output().names());
            names.filter_map(|name| Some((both.index_of(name)?, name.into()))).collect()
        });
        let found = OutletComparison {
            shape: present().next().map(|(_, outlet)| outlet.shape.clone()).unwrap_or_default(),
            schema: RecordView::of(&both),
            keys: keys.clone().unwrap_or_default(),
            ..OutletComparison::default()
        };
        Meeting { found, outlets, by_row: keys.is_none(), properties }
    }
}

/// After the meetings, the spool has an outlet for the failed records and one for the winners.
struct Feeder<'a, 'h> {
    spool: Spool<'h>,
    meetings: &'a [Meeting],
    most_rows: u64,
}

impl Feeder<'_, '_> {
    /// Gives how many records were read, and how many customers a strategy had.
    fn feed(&mut self, index: usize, side: &Side, spying: Spying<'_>) -> Result<(u64, u64)> {
        let (peepholes, mut customers) = (side.peepholes(), 0);
        let spied = side.job.spy(&peepholes, spying, &mut |seen| {
            match seen {
                Seen::Failure(failed) => self.push_failure(index, failed)?,
                Seen::Records(at, batch) => {
                    let batch = batch.filter(&batch.ids.rows().iter().map(|row| *row < self.most_rows).collect());
                    match self.meetings.iter().position(|meeting| meeting.outlets[index] == Some(at)) {
                        Some(outlet) => self.push(index, outlet, &peepholes[at].schema, &batch, side.is_strategy())?,
                        None => customers += batch.len() as u64,
                    }
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok((spied.read.min(self.most_rows), customers))
    }

    fn push(&mut self, side: usize, outlet: usize, schema: &Schema, batch: &Batch, are_results: bool) -> Result<()> {
        let Meeting { found, by_row, .. } = &self.meetings[outlet];
        // One customer's results are told apart by their offers.
        let offer = (*by_row && are_results).then_some(OFFER[0]);
        let write_key = cells::writer(found.keys.iter().map(String::as_str).chain(offer), schema, batch);
        let write_all = cells::writer(found.schema.properties.iter().map(|it| &*it.name), schema, batch);
        let write_offer = cells::writer(OFFER.into_iter().filter(|_| are_results), schema, batch);
        let (positions, winners) = (batch.ids.positions(), self.meetings.len() + 1);
        for (index, row) in batch.ids.rows().iter().enumerate() {
            let place = (outlet, if *by_row { *row } else { 0 });
            self.spool.push(side, place, |out| write_key(out, index), |out| write_all(out, index))?;
            if are_results && (index == 0 || !same_customer(batch, positions, index)) {
                self.spool.push(side, (winners, *row), |_| (), |out| write_offer(out, index))?;
            }
        }
        Ok(())
    }

    fn push_failure(&mut self, side: usize, failed: FailedRecord) -> Result<()> {
        let row = failed.row;
        if row >= self.most_rows {
            return Ok(());
        }
        let FailureView { shape, message, .. } = failed.into();
        let values = [(row + 1).into(), shape.into(), message.into()];
        self.spool.push(side, (self.meetings.len(), row), |_| (), |out| cells::write_values(out, &values))
    }
}

/// Whether a result is not its customer's first. The last fan-out is the strategy's own.
fn same_customer(results: &Batch, positions: &[u64], index: usize) -> bool {
    results.ids.ordinals().last().map_or(positions[index - 1] == positions[index], |ordinals| ordinals[index] > 0)
}
