//! `flowloom.db`: a project's rules with their revisions, the unsaved drafts and the designer's workspace.

mod change;
mod earlier;
mod folder;
mod named;
mod revisions;
mod rewrite;
mod snapshot;
mod targets;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use flowloom_model::definition::{self, SAMPLES_KEY};
use flowloom_model::placement::DEFAULT_TARGET;
use flowloom_model::rule::RuleKey;
use flowloom_model::{Error, JsonObject, Result, Rule, bail};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use serde_json::Value;

use self::change::{Arrival, Changes};
pub use self::change::{is_locked, require_unique_keys, storable_text};
pub use self::folder::{Agreed, SyncState, SyncUpdate};
pub use self::revisions::Revision;
pub use self::snapshot::{Entry, Snapshot};
use self::targets::Seat;
use crate::database::{self, sql_error};

pub const FILE_NAME: &str = "flowloom.db";
const MIGRATIONS: &[&str] = &[
    include_str!("001_rules.sql"),
    include_str!("002_replaced.sql"),
    include_str!("003_targets.sql"),
    include_str!("004_folders.sql"),
];

pub struct ProjectDatabase {
    connection: Connection,
    cache: Cache,
}

#[derive(Default)]
struct Cache {
    seat: Seat,
    snapshot: Arc<Snapshot>,
    /// SQLite's `data_version` for the snapshot, which moves when another process commits. None after our own commit.
    version: Option<i64>,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Imported {
    pub added: usize,
    pub replaced: usize,
    pub unchanged: usize,
    /// The names of the rules whose unsaved edits gave way. Those edits are now revisions.
    pub replaced_drafts: Vec<String>,
}

impl ProjectDatabase {
    /// Opens the database in a project's folder, creating it if need be.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_target(folder, DEFAULT_TARGET)
    }

    /// The rules of one target. It has none until it is created, which an import or a promotion does.
    pub fn open_target(folder: &Path, target: &str) -> Result<Self> {
        let folder_name = folder.file_name().unwrap_or(folder.as_os_str()).display().to_string();
        let cache = Cache { seat: Seat { target: target.into(), folder_name }, ..Cache::default() };
        Ok(Self { connection: database::open(&folder.join(FILE_NAME), MIGRATIONS)?, cache })
    }

    pub fn snapshot(&mut self) -> Result<Arc<Snapshot>> {
        self.cache.current(&*self.connection.transaction().map_err(sql_error)?)
    }

    /// Keeps unsaved edits. `None` deletes a rule until it is saved, and a draft that equals the saved rule is dropped.
    pub fn put_drafts(&mut self, drafts: impl IntoIterator<Item = (String, Option<JsonObject>)>) -> Result<()> {
        self.write(|connection, before| {
            for (id, body) in drafts {
                let (target, sql) = (
                    before.saved.target(),
                    "SELECT target FROM rules WHERE id = ?1 UNION SELECT target FROM drafts WHERE rule_id = ?1",
                );
                let owner = connection.query_row(sql, [&id], |row| row.get::<_, String>(0));
                if let Some(owner) = owner.optional().map_err(sql_error)?.filter(|owner| owner != target) {
                    bail!(
                        "this rule is in the target {owner}, but another window has switched to {target}; switch back"
                    );
                }
                put_draft(connection, target, &id, body.as_ref(), before.saved_rule(&id).map(|rule| &rule.body))?;
            }
            Ok(())
        })
    }

    /// Puts a draft in place of any other, which becomes a revision.
    pub fn replace_draft(&mut self, id: &str, body: &JsonObject) -> Result<()> {
        self.write(|connection, before| {
            if let Some(draft) =
                before.entries.get(id).and_then(|entry| entry.draft.as_ref()).filter(|it| it.body != *body)
            {
                change::add_revision(connection, draft, "draft replaced by a restore")?;
            }
            put_draft(connection, before.saved.target(), id, Some(body), before.saved_rule(id).map(|rule| &rule.body))
        })
    }

    /// Makes the drafts of these rules their saved versions, all or none.
    pub fn save(&mut self, ids: &[String]) -> Result<()> {
        self.write(|connection, before| {
            let entries = ids.iter().filter_map(|id| before.entries.get_key_value(id));
            let unsaved = entries.filter(|(_, entry)| entry.is_unsaved());
            let changes: Changes = unsaved.map(|(id, entry)| (id.clone(), entry.working().cloned())).collect();
            change::apply(connection, before, &changes, Arrival::Saved)?;
            changes.keys().try_for_each(|id| drop_draft(connection, id))
        })
    }

    /// Adds rules and replaces those of the same key, all or none.
    pub fn import(&mut self, bodies: Vec<JsonObject>) -> Result<Imported> {
        let seat = self.cache.seat.clone();
        self.write(|connection, before| {
            seat.create(connection)?;
            add_rules(connection, before, &bodies, Arrival::Imported)
        })
    }

    pub fn workspace(&self) -> Result<Option<Value>> {
        let sql = "SELECT workspace FROM targets WHERE name = ? AND workspace IS NOT NULL";
        let text = self.connection.query_row(sql, [&self.cache.seat.target], |row| row.get::<_, String>(0));
        Ok(text.optional().map_err(sql_error)?.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    pub fn put_workspace(&self, workspace: &Value) -> Result<()> {
        self.connection
            .execute(
                "UPDATE targets SET workspace = ? WHERE name = ?",
                (workspace.to_string(), &self.cache.seat.target),
            )
            .map_err(sql_error)
            .map(drop)
    }

    fn write<T>(&mut self, edit: impl FnOnce(&Connection, &Snapshot) -> Result<T>) -> Result<T> {
        let transaction =
            self.connection.transaction_with_behavior(TransactionBehavior::Immediate).map_err(sql_error)?;
        let result = edit(&transaction, &*self.cache.current(&transaction)?)?;
        self.cache.version = None;
        transaction.commit().map_err(sql_error)?;
        Ok(result)
    }
}

impl Cache {
    fn current(&mut self, connection: &Connection) -> Result<Arc<Snapshot>> {
        let version = Some(connection.pragma_query_value(None, "data_version", |row| row.get(0)).map_err(sql_error)?);
        if version != self.version {
            (self.snapshot, self.version) =
                (Arc::new(Snapshot::load(connection, &self.snapshot, &self.seat)?), version);
        }
        Ok(self.snapshot.clone())
    }
}

fn add_rules(connection: &Connection, before: &Snapshot, bodies: &[JsonObject], arrival: Arrival) -> Result<Imported> {
    let saved: HashMap<RuleKey, &Arc<Rule>> = before.saved.rules().iter().map(|it| (it.key(), it)).collect();
    let mut drafts: HashMap<RuleKey, Vec<&Arc<Rule>>> = HashMap::new();
    for draft in before.entries.values().filter_map(|entry| entry.draft.as_ref()) {
        drafts.entry(draft.key()).or_default().push(draft);
    }
    let (mut imported, mut changes, mut hiding) = (Imported::default(), Changes::new(), HashSet::new());
    for body in bodies {
        let key = RuleKey::of(body);
        let (old, namesakes) = (saved.get(&key), drafts.remove(&key).unwrap_or_default());
        let never_saved = namesakes.iter().find(|draft| before.saved_rule(&draft.id).is_none());
        let id = old.or(never_saved).map_or_else(new_id, |rule| Ok(rule.id.clone()))?;
        let body = keeping_samples(body.clone(), old.map(|old| &old.body));
        hiding.extend(namesakes.iter().map(|draft| draft.id.clone()).chain([id.clone()]));
        match old {
            Some(old) if same_definition(&old.body, &body) => {
                imported.unchanged += 1;
                continue;
            }
            Some(_) => imported.replaced += 1,
            None => imported.added += 1,
        }
        changes.insert(id.clone(), Some(Arc::new(Rule { id, body })));
    }
    for (id, entry) in before.entries.iter().filter(|(id, _)| hiding.contains(*id)) {
        if let Some(draft) = &entry.draft {
            change::add_revision(connection, draft, arrival.reason_for_draft())?;
            imported.replaced_drafts.push(draft.name().into());
        }
        drop_draft(connection, id)?;
    }
    change::apply(connection, before, &changes, arrival)?;
    Ok(imported)
}

fn put_draft(
    connection: &Connection,
    target: &str,
    id: &str,
    draft: Option<&JsonObject>,
    saved: Option<&JsonObject>,
) -> Result<()> {
    // Texts are compared, because the order of keys matters in a rule.
    let text = draft.map(storable_text).transpose()?;
    drop_draft(connection, id)?;
    if text != saved.map(serde_json::to_string).transpose()? {
        let sql = "INSERT INTO drafts (rule_id, body, target) VALUES (?, ?, ?)";
        connection.execute(sql, params![id, text, target]).map_err(sql_error)?;
    }
    Ok(())
}

fn drop_draft(connection: &Connection, id: &str) -> Result<()> {
    connection.execute("DELETE FROM drafts WHERE rule_id = ?", [id]).map_err(sql_error).map(drop)
}

pub fn new_id() -> Result<String> {
    Ok(format!("{:016x}", getrandom::u64().map_err(Error::new)?))
}

/// An export leaves sample records out, so importing it again must not wipe them.
fn keeping_samples(mut body: JsonObject, old: Option<&JsonObject>) -> JsonObject {
    if let Some(samples) = old.and_then(|old| old.get(SAMPLES_KEY)) {
        body.entry(SAMPLES_KEY).or_insert_with(|| samples.clone());
    }
    body
}

fn same_definition(old: &JsonObject, new: &JsonObject) -> bool {
    old.get(SAMPLES_KEY) == new.get(SAMPLES_KEY) && definition::write([old], false) == definition::write([new], false)
}
