//! The rules of a project at one moment.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use flowloom_model::{Catalog, Result, Rule};
use rusqlite::Connection;

use super::targets::Seat;
use crate::database::{rows, sql_error};

#[derive(Default)]
pub struct Snapshot {
    /// By rule id.
    pub entries: BTreeMap<String, Entry>,
    pub saved: Arc<Catalog>,
    /// The saved rules overlaid by drafts.
    pub working: Arc<Catalog>,
    /// What is parsed already. An edit then costs one rule's parsing, however large the others are.
    parsed: HashMap<Text, Arc<Rule>>,
}

#[derive(Default, Clone)]
pub struct Entry {
    pub saved: Option<Arc<Rule>>,
    pub draft: Option<Arc<Rule>>,
    /// Deleted in the designer, but not saved.
    pub deleted: bool,
}

impl Entry {
    pub fn working(&self) -> Option<&Arc<Rule>> {
        self.draft.as_ref().or(self.saved.as_ref()).filter(|_| !self.deleted)
    }

    pub fn is_unsaved(&self) -> bool {
        self.deleted || self.draft.is_some()
    }
}

/// A row that holds a rule's text, which never changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Text {
    Revision(i64),
    Draft(i64),
}

impl Snapshot {
    /// Must be called within a transaction.
    pub(super) fn load(connection: &Connection, earlier: &Snapshot, seat: &Seat) -> Result<Self> {
        let (pairs, placement) =
            (|query| rows::<(String, i64)>(connection, query, [&seat.target]), seat.placement(connection)?);
        let mut parsed = HashMap::new();
        let mut rule_in = |text: Text, id: &str| -> Result<Arc<Rule>> {
            let rule = earlier.parsed.get(&text).cloned().map_or_else(|| text.parse(connection, id), Ok)?;
            parsed.insert(text, rule.clone());
            Ok(rule)
        };
        let mut entries: BTreeMap<String, Entry> = BTreeMap::new();
        for (id, revision) in pairs("SELECT id, revision FROM rules WHERE target = ?")? {
            entries.entry(id.clone()).or_default().saved = Some(rule_in(Text::Revision(revision), &id)?);
        }
        for (id, draft) in pairs("SELECT rule_id, id FROM drafts WHERE target = ? AND body IS NOT NULL")? {
            entries.entry(id.clone()).or_default().draft = Some(rule_in(Text::Draft(draft), &id)?);
        }
        for (id, _) in pairs("SELECT rule_id, id FROM drafts WHERE target = ? AND body IS NULL")? {
            entries.entry(id).or_default().deleted = true;
        }
        let saved = catalog_of(entries.values().filter_map(|entry| entry.saved.as_ref()).chain([&placement]));
        let working = match entries.values().any(Entry::is_unsaved) {
            true => catalog_of(entries.values().filter_map(Entry::working).chain([&placement])),
            false => saved.clone(),
        };
        Ok(Self { entries, saved, working, parsed })
    }

    pub fn saved_rule(&self, id: &str) -> Option<&Arc<Rule>> {
        self.entries.get(id)?.saved.as_ref()
    }
}

impl Text {
    pub(super) fn parse(self, connection: &Connection, rule_id: &str) -> Result<Arc<Rule>> {
        let (query, row) = match self {
            Self::Revision(row) => ("SELECT body FROM revisions WHERE id = ?", row),
            Self::Draft(row) => ("SELECT body FROM drafts WHERE id = ?", row),
        };
        let body: String = connection
            .prepare_cached(query)
            .map_err(sql_error)?
            .query_row([row], |row| row.get(0))
            .map_err(sql_error)?;
        Ok(Arc::new(Rule { id: rule_id.into(), body: serde_json::from_str(&body)? }))
    }
}

/// Ids are random, so the rules go in key order: messages then come in the same order in every copy of a project.
pub(super) fn catalog_of<'a>(rules: impl Iterator<Item = &'a Arc<Rule>>) -> Arc<Catalog> {
    let mut rules: Vec<&Arc<Rule>> = rules.collect();
    rules.sort_by_cached_key(|rule| rule.key());
    Arc::new(Catalog::new(rules.into_iter().cloned().collect()))
}
