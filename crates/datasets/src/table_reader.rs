//! Reads a table, wherever it lives.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow::array::ArrayRef;
use flowloom_connectors::{Attempt, Trouble};
use flowloom_model::Result;
use flowloom_records::Batch;
use flowloom_store::target::{self, Changes, Rows, Table, TargetPaths, Writer};

use crate::remote::Connected;

pub enum Reader {
    Local(Box<target::Reader>),
    Remote(Connected),
}

impl Reader {
    pub fn open(paths: &TargetPaths, table: &Arc<Table>, remote: Option<Connected>, to_write: bool) -> Result<Self> {
        Ok(match remote {
            Some(remote) => Self::Remote(remote),
            None => Self::Local(target::Reader::open(paths, table.clone(), to_write)?.into()),
        })
    }

    /// It refuses a remote table that doesn't fit.
    pub fn exists(&self, to_write: bool) -> Result<bool> {
        match self {
            Self::Local(reader) => Ok(reader.exists()),
            Self::Remote(remote) => remote.ask(|client| client.exists(to_write)),
        }
    }

    pub fn is_current(&self) -> bool {
        !matches!(self, Self::Local(reader) if !reader.is_current())
    }

    /// Only where that is cheap.
    pub fn count(&self) -> Result<Option<u64>> {
        match self {
            Self::Local(reader) => reader.count().map(Some),
            Self::Remote(_) => Ok(None),
        }
    }

    /// Hands over all rows in key order. When a server goes and comes back, it does so again after a `None`, to which
    /// `take` answers whether it can start over.
    pub fn scan(&self, now: i64, mut take: impl FnMut(Option<Rows>) -> Result<ControlFlow<()>>) -> Result<()> {
        let remote = match self {
            Self::Local(reader) => return reader.scan(now, |rows| take(Some(rows))),
            Self::Remote(remote) => remote,
        };
        remote.ask(|_| -> Attempt<()> {
            match remote.scan(now, &mut |rows| take(Some(rows))) {
                Err(Trouble::Passing(error)) if take(None)?.is_break() => Err(Trouble::Lasting(error)),
                ended => ended,
            }
        })
    }

    /// The records that have one of these first few keys, as they will be once `changes` are saved.
    pub fn fetch(&mut self, keys: &[ArrayRef], changes: &mut Changes, writers: &[Writer], now: i64) -> Result<Batch> {
        match self {
            Self::Local(reader) => reader.fetch(keys, changes, writers, now),
            Self::Remote(remote) => changes.fetch(&remote.table, keys, writers, now, |wanted| {
                let wanted = wanted.into();
                let keys = keys.iter().map(|key| flowloom_records::arrays::take(key, &wanted)).collect::<Vec<_>>();
                remote.ask(|client| client.find(&keys, now))
            }),
        }
    }
}
