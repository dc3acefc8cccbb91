//! PostgreSQL: tables, stores, reports, and the decisions and models that several servers share.

mod catalog;
mod create;
mod encode;
mod errors;
mod mapping;
mod models;
mod probe;
mod read;
mod receipts;
mod selection;
mod session;
mod settings;
mod statements;
mod summary;
mod table;
mod tls;
mod turn;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use flowloom_model::Result;
use flowloom_records::models::{Lessons, ModelReader, NoModels};
use flowloom_store::target::{Parcel, Receipt, Table};
use parking_lot::Mutex;

use self::catalog::{Name, Relation};
use self::mapping::Mapping;
use self::models::Models;
use self::session::{Pool, Session};
use self::settings::Settings;
use crate::{Address, Attempt, Permission, Probe, RemoteTable, Server, Transaction, Whereabouts};

/// How long calls and reads by key go by what they know of a table.
const FRESH_FOR: Duration = Duration::from_secs(5);

pub struct Postgres {
    pool: Arc<Pool>,
    relations: Mutex<HashMap<Name, (Instant, Arc<Relation>)>>,
    purged: Mutex<HashMap<Name, Instant>>,
}

/// All flows of a process that have the same settings get the same one, and so share connections and transactions.
pub fn server(address: &Address, permission: &dyn Permission) -> Result<Arc<dyn Server>> {
    static IN_USE: Mutex<Vec<Weak<Postgres>>> = Mutex::new(Vec::new());
    let (settings, mut in_use) = (Settings::of(address, permission)?, IN_USE.lock());
    in_use.retain(|server| server.strong_count() > 0);
    if let Some(server) = in_use.iter().filter_map(Weak::upgrade).find(|server| server.pool.settings == settings) {
        return Ok(server);
    }
    let server =
        Arc::new(Postgres { pool: Pool::new(settings), relations: Mutex::default(), purged: Mutex::default() });
    in_use.push(Arc::downgrade(&server));
    Ok(server)
}

impl Postgres {
    fn describe(&self, session: &Session, name: &Name) -> Attempt<Option<Arc<Relation>>> {
        let (found, mut relations) = (Relation::find(session, name)?.map(Arc::new), self.relations.lock());
        relations.remove(name);
        relations.extend(found.clone().map(|found| (name.clone(), (Instant::now(), found))));
        Ok(found)
    }

    /// As it was a moment ago. One that was not there is looked for again.
    fn known(&self, session: &Session, name: &Name) -> Attempt<Option<Arc<Relation>>> {
        let known = self.relations.lock().get(name).filter(|(since, _)| since.elapsed() < FRESH_FOR).cloned();
        known.map_or_else(|| self.describe(session, name), |(_, relation)| Ok(Some(relation)))
    }
}

impl Server for Postgres {
    fn probe(&self, name: Option<&str>) -> Attempt<Probe> {
        // A connection that is open says nothing of whether a new one can be made.
        self.pool.close_idle();
        probe::probe(&self.pool.session()?, name)
    }

    fn table(self: Arc<Self>, table: Arc<Table>) -> Result<Arc<dyn RemoteTable>> {
        Ok(Arc::new(table::PostgresTable { server: self, name: create::name_of(&table)?, table }))
    }

    fn whereabouts(&self) -> Option<Whereabouts> {
        Some(self.pool.settings.whereabouts.clone())
    }

    fn has_transactions(&self) -> bool {
        true
    }

    fn begin(&self, tables: &[&Table], teaches: bool) -> Attempt<Box<dyn Transaction + '_>> {
        if teaches {
            self.make_room_for_models()?;
        }
        let session = self.pool.session()?;
        for table in tables {
            self.make_room(&session, table, &create::name_of(table)?)
                .map_err(|trouble| trouble.within(&table.label))?;
        }
        session.begin()?;
        Ok(Box::new(Open { server: self, session, written: Vec::new() }))
    }

    fn read_models(&self, read: &mut dyn FnMut(&dyn ModelReader) -> Result<()>) -> Attempt<()> {
        let session = self.pool.session()?;
        if self.has_models(&session)? { Models::with(&session, |models| read(models)) } else { Ok(read(&NoModels)?) }
    }
}

struct Open<'a> {
    server: &'a Postgres,
    session: Session,
    /// Those with a time to live, each with the time that it is.
    written: Vec<(Table, i64)>,
}

impl Open<'_> {
    /// A table may have been dropped or altered, which the next attempt should see.
    fn forgetting<T>(&self, attempt: Attempt<T>) -> Attempt<T> {
        attempt.inspect_err(|_| self.server.relations.lock().clear())
    }
}

impl Transaction for Open<'_> {
    fn deliver(&mut self, parcel: &Parcel, payload: &[u8]) -> Attempt<Receipt> {
        let known = self.server.known(&self.session, &create::name_of(&parcel.table)?)?;
        let relation = known.ok_or_else(|| crate::Trouble::passing("it has just been dropped"))?;
        self.written.extend(parcel.table.ttl().map(|_| (parcel.table.clone(), parcel.now)));
        let save = || write::save(&self.session, &Mapping::of(&parcel.table, &relation, true)?, parcel, payload);
        self.forgetting(save())
    }

    fn teach(&mut self, lessons: &dyn Lessons, forget_until: i64) -> Attempt<u64> {
        self.forgetting(Models::teach(&self.session, lessons, forget_until))
    }

    fn commit(self: Box<Self>) -> Attempt<()> {
        self.session.commit()?;
        drop(self.session);
        self.written.iter().for_each(|(table, now)| self.server.purge(table, *now));
        Ok(())
    }
}
