//! What calls write to a server with transactions is saved there all or not at all.

use std::sync::Arc;

use flowloom_connectors::{Attempt, Server, Transaction, Trouble};
use flowloom_model::Result;
use flowloom_records::models::Lessons;
use flowloom_store::target::{Parcel, Table};

use super::CallHost;
use crate::models::forgotten_by;
use crate::table_io::OpenTable;

/// Two servers may deadlock, or find that a connection or a table has just gone.
const ATTEMPTS: usize = 3;

/// All that is waiting for one server.
pub struct Share {
    server: Arc<dyn Server>,
    parcels: Vec<(Parcel, Vec<u8>)>,
    /// Each with the moment up to which responses can be forgotten.
    lessons: Vec<(Arc<dyn Lessons>, i64)>,
}

pub fn is_transactional(open: &OpenTable) -> bool {
    open.remote.as_ref().is_some_and(|remote| remote.server.has_transactions())
}

pub fn shares(hosts: &[&CallHost]) -> Result<Vec<Share>> {
    let mut shares = Vec::new();
    for host in hosts {
        let clock = host.read.around.clock;
        for (_, open) in host.opened().tables.in_saving_order().into_iter().filter(|(_, open)| is_transactional(open)) {
            let changes = &open.state.lock().changes;
            if let Some(remote) = open.remote.as_ref().filter(|_| !changes.is_empty()) {
                let parcel = Parcel { now: clock.purges_by(), ..Parcel::direct(&open.table, &open.writers) };
                share_of(&mut shares, &remote.server).parcels.push((parcel, Parcel::payload(changes)));
            }
        }
        for lessons in host.lessons.lock().iter().filter(|lessons| lessons.mark() > 0) {
            if let Some(home) = host.read.shared_models()? {
                share_of(&mut shares, &home.server).lessons.push((lessons.clone(), forgotten_by(clock)));
            }
        }
    }
    Ok(shares)
}

fn share_of<'a>(shares: &'a mut Vec<Share>, server: &Arc<dyn Server>) -> &'a mut Share {
    let place = shares.iter().position(|share| Arc::ptr_eq(&share.server, server)).unwrap_or_else(|| {
        shares.push(Share { server: server.clone(), parcels: Vec::new(), lessons: Vec::new() });
        shares.len() - 1
    });
    &mut shares[place]
}

impl Share {
    /// Does all but the commit. A row that is refused is an error.
    pub fn stage(&self) -> Result<Box<dyn Transaction + '_>> {
        for _ in 1..ATTEMPTS {
            match self.attempt() {
                Err(Trouble::Passing(_)) => self.lessons.iter().for_each(|(lessons, _)| lessons.settle(false)),
                ended => return Ok(ended?),
            }
        }
        Ok(self.attempt()?)
    }

    fn attempt(&self) -> Attempt<Box<dyn Transaction + '_>> {
        let tables: Vec<&Table> = self.parcels.iter().map(|(parcel, _)| &parcel.table).collect();
        let mut transaction = self.server.begin(&tables, !self.lessons.is_empty())?;
        // The models' lock comes first, so that two learners never wait for each other's rows.
        for (lessons, forgotten_by) in &self.lessons {
            transaction.teach(&**lessons, *forgotten_by).map_err(|trouble| trouble.within("the adaptive models"))?;
        }
        for (parcel, payload) in &self.parcels {
            let receipt =
                transaction.deliver(parcel, payload).map_err(|trouble| trouble.within(&parcel.table.label))?;
            if let Some(refused) = receipt.refused.first() {
                return Err(Trouble::lasting(&refused.message));
            }
        }
        Ok(transaction)
    }
}
