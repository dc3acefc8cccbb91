//! The one way in which saved rules change, for saving and for importing.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use flowloom_model::rule::RuleKey;
use flowloom_model::{Catalog, JsonObject, Result, Rule, bail};
use rusqlite::{Connection, params};

use super::Snapshot;
use crate::database::sql_error;

/// By rule id, the new rule or `None` for a deletion.
pub(super) type Changes = BTreeMap<String, Option<Arc<Rule>>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    Saved,
    Imported,
    Synced,
    /// It copies rules and edits none, so no lock stands in its way.
    Promoted,
}

impl Arrival {
    fn reason(self) -> &'static str {
        match self {
            Self::Saved => "saved",
            Self::Imported => "imported",
            Self::Synced => "from the folder",
            Self::Promoted => "promoted",
        }
    }

    pub fn reason_for_draft(self) -> &'static str {
        if self == Self::Promoted { "draft replaced by a promotion" } else { "draft replaced by an import" }
    }
}

pub(super) fn apply(connection: &Connection, before: &Snapshot, changes: &Changes, arrival: Arrival) -> Result<()> {
    let target = before.saved.target();
    let kept = before.saved.rules().iter().filter(|rule| !changes.contains_key(&rule.id));
    let after = Catalog::new(kept.chain(changes.values().flatten()).cloned().collect());
    require_unique_keys(after.rules())?;
    let old = changes.keys().filter_map(|id| before.saved_rule(id));
    for rule in old.chain(changes.values().flatten()) {
        // A change may set or lift a lock together with the rules that it covers.
        if arrival != Arrival::Promoted && is_locked(&before.saved, rule) && is_locked(&after, rule) {
            bail!(
                "the {} {} is in {}, which is locked; use a new ruleset version, or unlock it in the project rule",
                noun(rule),
                rule.name(),
                rule.ruleset()
            );
        }
    }
    super::earlier::note_replaced(connection, target, changes.keys())?;
    // All go before any comes back, so that two rules can swap names.
    for id in changes.keys() {
        connection.execute("DELETE FROM rules WHERE id = ?", [id]).map_err(sql_error)?;
    }
    for rule in changes.values().flatten() {
        let revision = add_revision(connection, rule, arrival.reason())?;
        let RuleKey { rule_type, name, class, ruleset } = rule.key();
        let insert =
            "INSERT INTO rules (id, type, name, class, ruleset, revision, target) VALUES (?, ?, ?, ?, ?, ?, ?)";
        connection
            .execute(insert, params![rule.id, rule_type, name, class, ruleset, revision, target])
            .map_err(sql_error)?;
    }
    Ok(())
}

pub(super) fn add_revision(connection: &Connection, rule: &Rule, reason: &str) -> Result<i64> {
    let insert = "INSERT INTO revisions (rule_id, reason, body) VALUES (?, ?, ?)";
    connection.execute(insert, params![rule.id, reason, storable_text(&rule.body)?]).map_err(sql_error)?;
    Ok(connection.last_insert_rowid())
}

/// JSON that is nested too deeply to be read back would make the whole project unreadable, and its export too.
pub fn storable_text(body: &JsonObject) -> Result<String> {
    const MAX_DEPTH: usize = 120;
    let mut level: Vec<&serde_json::Value> = body.values().collect();
    for _ in 0..MAX_DEPTH {
        let lists = level.iter().filter_map(|value| value.as_array()).flatten();
        let objects = level.iter().filter_map(|value| value.as_object()).flat_map(JsonObject::values);
        level = lists.chain(objects).collect();
    }
    if !level.is_empty() {
        bail!("a rule can be nested {MAX_DEPTH} levels deep at most");
    }
    Ok(serde_json::to_string(body)?)
}

/// The project rule holds the locks, so it is never locked itself.
pub fn is_locked(catalog: &Catalog, rule: &Rule) -> bool {
    rule.rule_type() != "project" && catalog.is_locked(rule.ruleset())
}

/// Refuses rules that could not be stored together.
pub fn require_unique_keys(rules: &[Arc<Rule>]) -> Result<()> {
    let mut keys = HashSet::new();
    for rule in rules {
        if rule.rule_type().is_empty() || rule.name().is_empty() {
            bail!("every rule needs a type and a name");
        }
        if !keys.insert(rule.key()) {
            bail!("there is already a {} called {} in {}; rename one of them", noun(rule), rule.name(), rule.ruleset());
        }
    }
    Ok(())
}

fn noun(rule: &Rule) -> String {
    format!("{} rule", rule.rule_type().replace('_', " "))
}
