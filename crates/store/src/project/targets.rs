//! A project's targets, their parameter values, and copying rules from one to another.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowloom_model::placement::{DEFAULT_TARGET, placement, require_target_name};
use flowloom_model::{JsonObject, Result, Rule, bail};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::{Arrival, Imported, ProjectDatabase, Snapshot, add_rules};
use crate::database::{select, sql_error};

/// Whose rules a connection reads and writes.
#[derive(Clone, Default)]
pub(super) struct Seat {
    pub target: String,
    /// The client's name unless a project rule sets one.
    pub folder_name: String,
}

impl Seat {
    pub fn values(&self, connection: &Connection) -> Result<BTreeMap<String, String>> {
        let text =
            connection.query_one("SELECT parameters FROM targets WHERE name = ?", [&self.target], |row| row.get(0));
        let text: Option<String> = text.optional().map_err(sql_error)?;
        Ok(text.map(|text| serde_json::from_str(&text)).transpose()?.unwrap_or_default())
    }

    pub fn placement(&self, connection: &Connection) -> Result<Arc<Rule>> {
        // A target without a project rule of its own goes by the name that dev has.
        let sql = "SELECT body ->> 'client' AS client FROM rules JOIN revisions ON revisions.id = revision
                   WHERE target = ?1 AND ?1 != ?2 AND type = 'project' AND typeof(client) = 'text' AND client != ''
                   ORDER BY ruleset DESC";
        let client = connection.query_row(sql, [DEFAULT_TARGET, &self.target], |row| row.get::<_, String>(0));
        let client = client.optional().map_err(sql_error)?;
        Ok(placement(client.as_ref().unwrap_or(&self.folder_name), &self.target, &self.values(connection)?))
    }

    pub fn create(&self, connection: &Connection) -> Result<()> {
        require_target_name(&self.target)?;
        let sql = "INSERT INTO targets (name) VALUES (?) ON CONFLICT DO UPDATE SET name = name RETURNING name";
        let name: String = connection.query_one(sql, [&self.target], |row| row.get(0)).map_err(sql_error)?;
        if name != self.target {
            bail!("there is already a target called {name}; write it that way");
        }
        Ok(())
    }
}

impl ProjectDatabase {
    /// `dev`, and then the others in the order in which they were made.
    pub fn targets(&self) -> Result<Vec<String>> {
        select(&self.connection, "SELECT name FROM targets ORDER BY rowid", [], |row| row.get(0))
    }

    pub fn parameter_values(&self) -> Result<BTreeMap<String, String>> {
        self.cache.seat.values(&self.connection)
    }

    /// Without a value, the parameter goes back to each rule's default.
    pub fn set_parameter_value(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let patch = serde_json::json!({ name: value }).to_string();
        self.write(|connection, before| {
            let sql = "UPDATE targets SET parameters = json_patch(parameters, ?) WHERE name = ?";
            connection.execute(sql, (patch, before.saved.target())).map_err(sql_error).map(drop)
        })
    }

    /// Puts rules into this target, creating it if need be. `review` sees the target before and after, and its
    /// result says whether to keep the change. First the target's own rules are `rewritten`, as worked out from `seen`.
    pub fn promote<T>(
        &mut self,
        seen: &Snapshot,
        rewritten: &[Arc<Rule>],
        bodies: Vec<JsonObject>,
        review: impl FnOnce(&Snapshot, &Snapshot, Imported) -> Result<(T, bool)>,
    ) -> Result<T> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(sql_error)?;
        let before = self.cache.current(&transaction)?;
        self.cache.version = None;
        self.cache.seat.create(&transaction)?;
        if before.saved.rules() != seen.saved.rules() {
            bail!("the target's rules have changed in the meantime, so nothing was promoted; try again");
        }
        if !rewritten.is_empty() {
            let changes = rewritten.iter().map(|rule| (rule.id.clone(), Some(rule.clone()))).collect();
            super::change::apply(&transaction, &before, &changes, Arrival::Promoted)?;
        }
        let between = Snapshot::load(&transaction, &before, &self.cache.seat)?;
        let imported = add_rules(&transaction, &between, &bodies, Arrival::Promoted)?;
        // It is not cached: the ids of revisions that are rolled back will be used again.
        let after = Snapshot::load(&transaction, &between, &self.cache.seat)?;
        let (result, keep) = review(&before, &after, imported)?;
        if keep {
            transaction.commit().map_err(sql_error)?;
        }
        Ok(result)
    }
}
