//! One table, store or query on a server.

use std::sync::Arc;
use std::time::Instant;

use arrow::array::ArrayRef;
use flowloom_store::target::{Parcel, Receipt, Rows, Table};

use super::catalog::{Name, Relation};
use super::mapping::Mapping;
use super::read::{Take, own_query};
use super::receipts::Receipts;
use super::session::{Parameters, Session};
use super::turn::Locks;
use super::{FRESH_FOR, Postgres, create, write};
use crate::{Attempt, RemoteTable, SharedTurn, Trouble};

/// A purge deletes so many rows at once, so that it holds up no write for long.
const PURGE_ROWS: u64 = 10_000;

pub struct PostgresTable {
    pub server: Arc<Postgres>,
    pub table: Arc<Table>,
    pub name: Name,
}

impl PostgresTable {
    fn describe(&self, session: &Session) -> Attempt<Option<Arc<Relation>>> {
        match self.table.remote().and_then(|remote| remote.sql.as_deref()) {
            Some(sql) => Ok(Some(own_query(session, sql)?.into())),
            None => self.server.describe(session, &self.name),
        }
    }
}

impl RemoteTable for PostgresTable {
    fn exists(&self, to_write: bool) -> Attempt<bool> {
        let Some(relation) = self.describe(&self.server.pool.session()?)? else { return Ok(false) };
        Ok(Mapping::of(&self.table, &relation, to_write).map(|_| true)?)
    }

    fn scan(&self, now: i64, take: Take) -> Attempt<()> {
        let session = self.server.pool.session()?;
        let Some(relation) = self.describe(&session)? else { return Ok(()) };
        Mapping::of(&self.table, &relation, false)?.scan(&session, now, take)
    }

    fn find(&self, keys: &[ArrayRef], now: i64) -> Attempt<Rows> {
        let session = self.server.pool.session()?;
        let find = |relation: Option<Arc<Relation>>| match relation {
            Some(relation) => Mapping::of(&self.table, &relation, false)?.find(&session, keys, now),
            None => Ok(Rows::default()),
        };
        match self.server.known(&session, &self.name)? {
            // Another server may just have saved a property that the store lacked.
            Some(known) if create::is_lacking(&self.table, Some(&known)) => find(self.describe(&session)?),
            known => match find(known) {
                Err(Trouble::Lasting(_)) => find(self.describe(&session)?),
                found => found,
            },
        }
    }

    fn deliver(&self, parcel: &Parcel, payload: &[u8]) -> Attempt<Receipt> {
        let session = self.server.pool.session()?;
        self.describe(&session)?;
        let relation = self.server.make_room(&session, &self.table, &self.name)?;
        if payload.is_empty() {
            return Ok(parcel.empty_receipt());
        }
        let mapping = Mapping::of(&self.table, &relation, true)?;
        let receipts = Receipts::open(&session, &relation.schema)?;
        let receipt = receipts.once(&session, &parcel.token, || write::save(&session, &mapping, parcel, payload))?;
        drop(session);
        self.server.purge(&self.table, parcel.now);
        Ok(receipt)
    }

    fn settled(&self, parcel: &Parcel) -> Attempt<()> {
        let session = self.server.pool.session()?;
        let Some(relation) = self.server.known(&session, &self.name)? else { return Ok(()) };
        Receipts::open(&session, &relation.schema)?.withdraw(&session, &parcel.token)
    }

    fn rank(&self) -> usize {
        self.server.relations.lock().get(&self.name).map_or(0, |(_, relation)| relation.rank)
    }

    fn turn(&self) -> Attempt<Option<Box<dyn SharedTurn>>> {
        let session = self.server.pool.session()?;
        let table = match self.server.known(&session, &self.name)? {
            Some(relation) => relation.sql.clone(),
            None => [&create::schema_for(&session, &self.name)?, &self.name.tables[0]]
                .map(|it| super::catalog::quoted(it))
                .join("."),
        };
        Ok(Some(Box::new(Locks::new(session, &table))))
    }
}

impl Postgres {
    /// Creates the table, or gives a store the columns that its class has gained. The session is in no transaction.
    pub(super) fn make_room(&self, session: &Session, table: &Table, name: &Name) -> Attempt<Arc<Relation>> {
        let mut found = self.known(session, name)?;
        if create::is_lacking(table, found.as_deref()) {
            create::create_or_widen(session, table, name)?;
            found = self.describe(session, name)?;
        }
        found.ok_or_else(|| Trouble::passing("it was dropped just after it was created"))
    }

    /// Now and then deletes what is gone by `now`. No read gives that, so a failure here harms nothing.
    pub(super) fn purge(&self, table: &Table, now: i64) {
        let (Some(_), Ok(name)) = (table.ttl(), create::name_of(table)) else { return };
        {
            let mut purged = self.purged.lock();
            if purged.get(&name).is_some_and(|latest| latest.elapsed() < FRESH_FOR) {
                return;
            }
            purged.insert(name.clone(), Instant::now());
        }
        let purge = || -> Attempt<()> {
            let (session, mut parameters) = (self.pool.session()?, Parameters::default());
            let Some(relation) = self.known(&session, &name)? else { return Ok(()) };
            let Some(expired) = Mapping::of(table, &relation, false)?.expired(now, &mut parameters) else {
                return Ok(());
            };
            let gone =
                format!("SELECT ctid FROM {} WHERE {expired} LIMIT {PURGE_ROWS} FOR UPDATE SKIP LOCKED", relation.sql);
            let sql = format!("DELETE FROM {} WHERE ctid = ANY(ARRAY({gone}))", relation.sql);
            while session.execute(&sql, &parameters.list())? == PURGE_ROWS {}
            Ok(())
        };
        _ = purge();
    }
}
