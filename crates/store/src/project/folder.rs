//! What a target remembers of the folder that it stays in step with, and how that folder's changes arrive.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowloom_model::{JsonObject, Result, Rule};
use rusqlite::OptionalExtension;

use super::change::{self, Arrival, add_revision, storable_text};
use super::revisions::deleted_rules;
use super::{ProjectDatabase, Snapshot, put_draft};
use crate::database::{rows, sql_error};

/// A rule as it was when the target and the folder last agreed on it.
#[derive(Clone)]
pub struct Agreed {
    pub file: String,
    pub body: JsonObject,
}

pub struct SyncState<'a> {
    pub snapshot: &'a Snapshot,
    /// By rule id.
    pub agreed: BTreeMap<String, Agreed>,
    pub deleted: Vec<Arc<Rule>>,
}

/// Each map is by rule id, with `None` for a removal.
#[derive(Default)]
pub struct SyncUpdate {
    pub saved: BTreeMap<String, Option<Arc<Rule>>>,
    pub drafts: BTreeMap<String, JsonObject>,
    pub agreed: BTreeMap<String, Option<Agreed>>,
    /// Versions that gave way, each with the reason for its revision.
    pub set_aside: Vec<(Rule, &'static str)>,
}

impl ProjectDatabase {
    pub fn linked_folder(&self) -> Result<Option<String>> {
        let sql = "SELECT folder FROM targets WHERE name = ? AND folder IS NOT NULL";
        self.connection.query_row(sql, [&self.cache.seat.target], |row| row.get(0)).optional().map_err(sql_error)
    }

    /// Forgets what was agreed with any earlier folder.
    pub fn link_folder(&mut self, folder: Option<&str>) -> Result<()> {
        let seat = self.cache.seat.clone();
        self.write(|connection, _| {
            seat.create(connection)?;
            connection.execute("DELETE FROM synced WHERE target = ?", [&seat.target]).map_err(sql_error)?;
            let sql = "UPDATE targets SET folder = ? WHERE name = ?";
            connection.execute(sql, (folder, &seat.target)).map_err(sql_error).map(drop)
        })
    }

    /// It goes up whenever the target's saved rules change, in any process.
    pub fn last_change(&self) -> Result<u64> {
        let sql = "SELECT ifnull(max(change), 0) FROM replaced WHERE target = ?";
        self.connection.query_one(sql, [&self.cache.seat.target], |row| row.get(0)).map_err(sql_error)
    }

    /// No other process saves or syncs while `exchange` reads and writes the folder.
    pub fn sync<T>(&mut self, exchange: impl FnOnce(SyncState) -> Result<(SyncUpdate, T)>) -> Result<T> {
        self.write(|connection, snapshot| {
            let target = snapshot.saved.target();
            let stored: Vec<(String, String, String)> =
                rows(connection, "SELECT rule_id, file, body FROM synced WHERE target = ?", [target])?;
            let agreed = stored
                .into_iter()
                .map(|(id, file, body)| Ok((id, Agreed { file, body: serde_json::from_str(&body)? })));
            let (agreed, deleted) = (agreed.collect::<Result<_>>()?, deleted_rules(connection, target)?);
            let (update, result) = exchange(SyncState { snapshot, agreed, deleted })?;
            for (rule, reason) in &update.set_aside {
                add_revision(connection, rule, reason)?;
            }
            change::apply(connection, snapshot, &update.saved, Arrival::Synced)?;
            for (id, saved) in &update.saved {
                let is_deleted = snapshot.entries.get(id).is_some_and(|entry| entry.deleted);
                let saved = saved.as_ref().map(|rule| &rule.body);
                put_draft(connection, target, id, update.drafts.get(id).or(saved).filter(|_| !is_deleted), saved)?;
            }
            for (id, agreed) in &update.agreed {
                match agreed {
                    Some(Agreed { file, body }) => connection.execute(
                        "INSERT OR REPLACE INTO synced VALUES (?, ?, ?, ?)",
                        (target, id, file, storable_text(body)?),
                    ),
                    None => connection.execute("DELETE FROM synced WHERE target = ? AND rule_id = ?", (target, id)),
                }
                .map_err(sql_error)?;
            }
            Ok(result)
        })
    }
}
