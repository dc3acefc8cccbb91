//! The saved rules as they were before each save or import.

use std::collections::HashMap;
use std::sync::Arc;

use flowloom_model::{Catalog, Result, Rule};
use rusqlite::Connection;

use super::ProjectDatabase;
use super::snapshot::{Text, catalog_of};
use crate::database::sql_error;

/// Notes the revisions that these rules have now, before a change replaces them.
pub(super) fn note_replaced<'a>(
    connection: &Connection,
    target: &str,
    ids: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let next = "SELECT ifnull(max(change), 0) + 1 FROM replaced";
    let change: i64 = connection.query_one(next, [], |row| row.get(0)).map_err(sql_error)?;
    for id in ids {
        let insert = "INSERT INTO replaced VALUES (?1, ?2, (SELECT revision FROM rules WHERE id = ?2), ?3)";
        connection.execute(insert, (change, id, target)).map_err(sql_error)?;
    }
    Ok(())
}

impl ProjectDatabase {
    /// Goes back one change at a time, until `look` gives something.
    pub fn find_in_earlier_rules<T>(&mut self, mut look: impl FnMut(&Catalog) -> Option<T>) -> Result<Option<T>> {
        let transaction = self.connection.transaction().map_err(sql_error)?;
        let saved = self.cache.current(&transaction)?.saved.clone();
        let mut rules: HashMap<String, Arc<Rule>> =
            saved.rules().iter().map(|rule| (rule.id.clone(), rule.clone())).collect();
        for change in super::revisions::replacements(&transaction, saved.target())?.chunk_by(|a, b| a.0 == b.0) {
            for (_, id, revision) in change {
                match revision {
                    Some(revision) => rules.insert(id.clone(), Text::Revision(*revision).parse(&transaction, id)?),
                    None => rules.remove(id),
                };
            }
            if let Some(found) = look(&catalog_of(rules.values().chain(saved.placement()))) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }
}
