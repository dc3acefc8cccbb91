//! A summary at work. Its groups are in memory until they outgrow their share of it.

use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_expr::{Accumulators, Failures};
use flowloom_model::{Error, Result};
use flowloom_records::host::Host;
use flowloom_records::stream::Source;
use flowloom_records::{Batch, allowance};
use parking_lot::{Mutex, RwLock};

use super::Totals;
use super::groups::{Groups, identified};
use super::on_disk::OnDisk;
use super::results::Results;
use crate::computed;
use crate::exec::{Context, Operator, Setup};
use crate::explain::{Account, with_values};
use crate::matching::Keys;
use crate::shapes::sort::Room;
use crate::sorting::block;

pub struct Summarizer {
    results: Arc<Results>,
    held: Mutex<Held>,
    /// Under a lock of their own, so that one thread adds up its records while the next finds the groups of its own.
    accumulators: Arc<RwLock<Accumulators>>,
    room: Room,
}

enum Held {
    InMemory(Groups),
    OnDisk(OnDisk),
}

impl Summarizer {
    pub fn start(totals: Arc<Totals>, setup: &Setup<'_>) -> Result<Self> {
        let room = Room::of(setup);
        let (held, accumulators) = match setup.saved_state() {
            Some(state) => restore(state, &totals, &room, setup.host())?,
            None => (Held::InMemory(Groups::default()), totals.aggregates.start()),
        };
        let (results, accumulators) = (Arc::new(Results::new(totals, setup)), Arc::new(RwLock::new(accumulators)));
        Ok(Self { results, held: Mutex::new(held), accumulators, room })
    }
}

/// A checkpoint has the groups in memory and their accumulators, and then what is on disk, if anything is.
fn restore(state: &[u8], totals: &Totals, room: &Room, host: &dyn Host) -> Result<(Held, Accumulators)> {
    let (firsts, rest): (Option<&[u8]>, _) = postcard::take_from_bytes(state).map_err(Error::new)?;
    let (accumulators, on_disk) = Accumulators::restore(rest).map_err(Error::new)?;
    if !on_disk.is_empty() {
        return Ok((Held::OnDisk(OnDisk::restore(on_disk, room, host)?), totals.aggregates.start()));
    }
    let mut groups = Groups::default();
    if let Some(firsts) = firsts {
        let firsts = identified(block::decode(firsts)?);
        groups.number(&Keys::new(&firsts.arrays(), firsts.len()), &firsts)?;
    }
    Ok((Held::InMemory(groups), accumulators))
}

impl Operator for Summarizer {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let (totals, host) = (&*self.results.totals, context.host());
        let (frame, mut failures) = (context.frame(&batch), Failures::new(batch.len()));
        let mut columns: Vec<ArrayRef> = totals.keys.iter().map(|key| key.evaluate(&frame, &mut failures)).collect();
        columns.extend(totals.aggregates.arguments(&frame, &mut failures));
        let values = batch.with_columns(columns.into_iter().map(Into::into).collect());
        allowance::spend_on_records(&values);
        let mut records = context.survivors(&batch, &failures, values);
        context.explain(&batch, |frame, _| {
            Account::of([match totals.keys.is_empty() {
                true => "It is counted with all other records, and goes on as their total".into(),
                false => format!(
                    "It is counted with all that have its {}, and goes on as their group",
                    with_values(&totals.keys, frame)
                ),
            }])
        });
        let arguments = records.arrays().split_off(totals.keys.len());
        records.columns.truncate(totals.keys.len());
        let keys = Keys::new(&records.arrays(), records.len());
        let to_add = context.turn().in_order(|| -> Result<_> {
            self.results.follow(&records, &keys);
            let held = &mut *self.held.lock();
            if let Held::InMemory(groups) = held {
                let numbers = groups.number(&keys, &records)?;
                let mut accumulators = self.accumulators.write();
                // A single group would only come back from disk as it is.
                if groups.len() < 2 || groups.bytes() + accumulators.bytes() <= self.room.bytes {
                    return Ok(Some((accumulators, numbers, groups.len())));
                }
                accumulators.update(&arguments, &numbers, groups.len());
                groups.close();
                let moved = std::mem::replace(&mut *accumulators, totals.aggregates.start());
                *held = Held::OnDisk(OnDisk::of(groups, moved, &arguments, &self.room, host)?);
            } else if let Held::OnDisk(on_disk) = held {
                on_disk.add(&records, &arguments, host)?;
            }
            Ok(None)
        })?;
        if let Some((mut accumulators, numbers, count)) = to_add {
            accumulators.update(&arguments, &numbers, count);
        }
        Ok(())
    }

    fn drain(&self, host: &dyn Host) -> Result<Option<Box<dyn Source>>> {
        let (results, accumulators, held) = (self.results.clone(), self.accumulators.clone(), &mut *self.held.lock());
        let groups = match held {
            Held::OnDisk(on_disk) => return on_disk.drain(results, &self.room, host).map(Some),
            Held::InMemory(groups) => groups,
        };
        groups.close();
        // Without keys there is one group, also of no records.
        let firsts = (groups.len() > 0).then(|| groups.firsts().clone());
        let count = if results.totals.keys.is_empty() { 1 } else { groups.len() };
        Ok(Some(computed::source(count as u64, move |positions| {
            let groups = positions.start as usize..positions.end as usize;
            let keys = match &firsts {
                Some(firsts) => firsts.records(groups.clone())?,
                None => Batch::from_arrays(Vec::new(), 0, 1),
            };
            let (output, failures) = results.finish(&keys, &accumulators.read(), groups);
            Ok(results.give(&output, &failures, positions.start))
        })))
    }

    fn checkpoint(&self, host: &dyn Host) -> Result<Option<Vec<u8>>> {
        let (firsts, on_disk) = match &mut *self.held.lock() {
            Held::InMemory(groups) if groups.len() == 0 => (None, Vec::new()),
            Held::InMemory(groups) => (Some(block::encode(&groups.firsts().columns(0..groups.len())?)?), Vec::new()),
            Held::OnDisk(on_disk) => (None, on_disk.checkpoint(host)?),
        };
        let mut state = postcard::to_stdvec(&(firsts, &*self.accumulators.read())).map_err(Error::new)?;
        state.extend(on_disk);
        Ok(Some(state))
    }
}
