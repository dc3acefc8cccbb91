//! The part that an outside stream has in a commit.

use std::sync::atomic::Ordering;

use flowloom_connectors::{Carried, Sharing};
use flowloom_model::{Error, Result};
use flowloom_records::host::Access;
use flowloom_records::mix_text;
use flowloom_store::target::Table;
use serde::{Deserialize, Serialize};

use super::RunHost;
use crate::journal::tag;
use crate::locate::Located;
use crate::{CommitStep, Journal};

const MAX_FLOW_CHARS: usize = 60;

/// The runs with which one shares its stream, where the system lets them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub flow: String,
    /// A hash of its rules and parameters.
    pub work: u64,
    pub restarts: bool,
}

impl RunHost<'_> {
    /// Variables can send the same rules' records to different places, and such runs must each read all.
    pub(super) fn name_group(&self, accesses: &[Access]) -> Result<()> {
        let Some(Group { flow, mut work, restarts }) = self.settings.group.clone() else { return Ok(()) };
        for access in accesses {
            let place = match self.read.located(access)? {
                Located::Table(table) if let Some(remote) = table.remote() => {
                    format!("{}:{}", remote.server, table.name)
                }
                Located::Table(table) => table.name.clone(),
                Located::Folder(path, _, _) => self.journal.lock().portable(path).display().to_string(),
                _ => continue,
            };
            work = mix_text(work, &place);
        }
        let flow: String = flow.chars().filter(char::is_ascii_alphanumeric).take(MAX_FLOW_CHARS).collect();
        _ = self.stream.sharing.set(Sharing {
            group: format!("flowloom-{flow}-{work:016x}"),
            member: tag(self.run),
            restarts,
        });
        Ok(())
    }

    /// Whether rows for this table go out in one transaction with the stream's position.
    pub(super) fn is_carried(&self, table: &Table) -> Result<bool> {
        let remote = self.read.connections.table(&self.read.around.trust, table)?;
        Ok(remote.and_then(|remote| self.stream.ask(|follower| follower.carries(&*remote.client))).unwrap_or(false))
    }

    /// Tells the stream that a checkpoint is durable, and hands it the rows that it carries. `save` writes that
    /// checkpoint again, since a stream that drops the rows goes back to read their records once more.
    pub(super) fn settle_stream(&self, journal: &Journal, save: impl FnOnce() -> Result<()>) -> Result<()> {
        let (run, connections) = (self.run.id, &self.read.connections);
        if self.stream.follower.lock().is_none() {
            return Ok(());
        }
        let waiting = journal.carried(run)?;
        let mut carried = Vec::new();
        let mut rest = waiting.as_ref().map_or(&[][..], |(item, _)| &item.payload);
        for (parcel, size) in waiting.iter().flat_map(|(_, parcels)| parcels) {
            let parts = connections.table(&self.read.around.trust, &parcel.table)?.zip(rest.split_off(..*size));
            let (remote, payload) = parts.ok_or_else(|| Error::new("the outbox is damaged"))?;
            journal.step(CommitStep::DeliverRows)?;
            carried.push(Carried { to: remote.client, parcel, payload });
        }
        let saved = || self.stream.ask(|follower| follower.saved(&carried)).unwrap_or(Ok(Vec::new()));
        let receipts = match (connections.patience.wait_out(saved), carried.first()) {
            (Ok(receipts), _) => receipts,
            (Err(error), Some(Carried { parcel, .. })) => return Err(error.within(&parcel.table.label)),
            // All is saved, so a stop need not fail for a server that has not heard of it.
            (Err(_), None) if self.settings.stopped.load(Ordering::Relaxed) => Vec::new(),
            (Err(error), None) => return Err(error),
        };
        let Some((item, _)) = &waiting else { return Ok(()) };
        journal.step(CommitStep::SettleRows)?;
        journal.target.commit(|| {
            for (carried, receipt) in carried.iter().zip(receipts) {
                journal.enter_receipt(run, &carried.parcel.writers, receipt)?;
            }
            save().and_then(|()| journal.target.settle(run, item.id))
        })?;
        journal.deliver(run)
    }
}
