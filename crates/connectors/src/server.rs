//! What the host asks of every outside system.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_model::{Result, Type};
use flowloom_records::models::{Lessons, ModelReader};
use flowloom_store::target::{Parcel, Receipt, Rows, Table};

use crate::{Attempt, Beginning, Follower, Sharing, Trouble};

/// The trust rule, for what a system needs besides its hosts. Each refuses what the user has not allowed.
pub trait Permission {
    /// Where a file, such as a certificate, really is.
    fn file(&self, path: &Path) -> Result<PathBuf>;

    /// `ask` is shown to the user, after "this needs your permission to use".
    fn require(&self, ask: &str) -> Result<()>;
}

/// Refuses all.
#[cfg(test)]
pub struct NoPermission;

#[cfg(test)]
impl Permission for NoPermission {
    fn file(&self, path: &Path) -> Result<PathBuf> {
        self.require(&path.to_string_lossy()).map(|()| path.into())
    }

    fn require(&self, ask: &str) -> Result<()> {
        Err(flowloom_model::Error::Untrusted(vec![ask.into()]))
    }
}

/// Allows all.
#[cfg(test)]
pub struct FullPermission;

#[cfg(test)]
impl Permission for FullPermission {
    fn file(&self, path: &Path) -> Result<PathBuf> {
        Ok(path.into())
    }

    fn require(&self, _: &str) -> Result<()> {
        Ok(())
    }
}

/// One address of a system. It connects when it is first needed, and again after a connection is lost.
pub trait Server: Send + Sync {
    /// Tests the connection. `name` is a table, topic, stream or index to describe, which need not exist.
    fn probe(&self, name: Option<&str>) -> Attempt<Probe>;

    /// It uses no network.
    fn table(self: Arc<Self>, table: Arc<Table>) -> Result<Arc<dyn RemoteTable>>;

    /// There are none where the address's hosts and path say it all.
    fn whereabouts(&self) -> Option<Whereabouts> {
        None
    }

    /// Whether a call's writes go through [`Server::begin`], and not to each table by itself.
    fn has_transactions(&self) -> bool {
        false
    }

    /// First makes what is missing to write these tables and, with `teaches`, adaptive models.
    fn begin(&self, _tables: &[&Table], _teaches: bool) -> Attempt<Box<dyn Transaction + '_>> {
        Err(Trouble::lasting("it has no transactions"))
    }

    fn read_models(&self, _read: &mut dyn FnMut(&dyn ModelReader) -> Result<()>) -> Attempt<()> {
        Err(Trouble::lasting("it keeps no adaptive models"))
    }
}

/// All that decides which table a name means. A run takes two for one if these and their names are the same.
#[derive(Clone, PartialEq)]
pub struct Whereabouts {
    pub place: String,
    /// Who signs in, where that can lead to other data. Machines that do the same work may differ in it.
    pub account: String,
}

/// Dropping it saves nothing.
pub trait Transaction {
    /// After a refused row it can only be dropped.
    fn deliver(&mut self, parcel: &Parcel, payload: &[u8]) -> Attempt<Receipt>;

    /// Gives how many were repeats, and forgets the responses that expired up to a moment.
    fn teach(&mut self, lessons: &dyn Lessons, forget_until: i64) -> Attempt<u64>;

    fn commit(self: Box<Self>) -> Attempt<()>;
}

/// A place in the line for a table that processes on several machines read and save. Dropping it leaves the line.
pub trait SharedTurn: Send {
    /// Says, without waiting, whether the turn has come.
    fn try_take(&mut self) -> Attempt<bool>;

    /// For [`Parcel::turn`]. There is none once the turn is lost, as it is with its connection.
    fn mark(&self) -> Option<String>;
}

#[derive(Debug, Default)]
pub struct Probe {
    /// What answered, such as `PostgreSQL 15.4, over TLS`.
    pub about: String,
    /// The tables, topics, streams or indexes that are there.
    pub names: Vec<String>,
    /// There is none where the named one is not there.
    pub shape: Option<Shape>,
    /// What the user should know of the shape, such as a column that no type fits.
    pub notes: Vec<String>,
}

#[derive(Debug)]
pub enum Shape {
    /// By the system's own schema.
    Columns(Vec<Column>),
    /// Some records as JSON Lines, where it has no schema, and the names in them that are keys.
    Sample { lines: String, keys: Vec<String> },
}

#[derive(Debug)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// Its place among the keys, from 0.
    pub key: Option<usize>,
}

/// Rows are cells in the order of the table's properties: integers, doubles, 0 or 1 for a boolean, JSON text for a
/// page or a list, and plain text for all else. Reading takes text for any type, and fails a record that it doesn't fit.
pub trait RemoteTable: std::any::Any + Send + Sync {
    /// Says whether it is there, and refuses one that doesn't fit the class. It creates nothing.
    fn exists(&self, to_write: bool) -> Attempt<bool>;

    /// Hands over all rows in key order, a few at first. One that is not there has none. A failed scan starts over.
    fn scan(&self, _now: i64, _take: &mut dyn FnMut(Rows) -> Result<ControlFlow<()>>) -> Attempt<()> {
        Err(Trouble::lasting("it can only be read as a stream"))
    }

    /// The rows that have one of these first few keys, which are distinct and not null. Rows that share them are in
    /// key order.
    fn find(&self, _keys: &[ArrayRef], _now: i64) -> Attempt<Rows> {
        Err(Trouble::lasting("it can't be read by key"))
    }

    /// Starts to read a stream. It refuses a saved state whose records are gone, here or in [`Follower::next`].
    fn follow(self: Arc<Self>, _from: Beginning<'_>, _sharing: Option<&Sharing>) -> Attempt<Box<dyn Follower>> {
        Err(Trouble::lasting("it is not a stream"))
    }

    /// Creates the table if need be, and writes the rows in their order. A sender's parcels come one at a time, and the
    /// latest may come again, from another process too. One without a token is a call's, and never comes again.
    fn deliver(&self, _parcel: &Parcel, _payload: &[u8]) -> Attempt<Receipt> {
        Err(Trouble::lasting("it can't be written"))
    }

    /// The parcel will not come again.
    fn settled(&self, _parcel: &Parcel) -> Attempt<()> {
        Ok(())
    }

    /// It is above that of every table whose rows must be saved first. It uses no network.
    fn rank(&self) -> usize {
        0
    }

    /// There is none where the system has no locks.
    fn turn(&self) -> Attempt<Option<Box<dyn SharedTurn>>> {
        Ok(None)
    }
}
