//! The revisions of a rule, and the rules as they were at one of them.

use std::collections::HashMap;
use std::sync::Arc;

use flowloom_model::{Catalog, Error, Result, Rule};
use rusqlite::{Connection, OptionalExtension};

use super::ProjectDatabase;
use super::snapshot::{Text, catalog_of};
use crate::database::{rows, sql_error};

#[derive(Debug, Clone)]
pub struct Revision {
    /// Among those of its rule, from 1.
    pub number: usize,
    /// How it arrived, such as "saved" or "imported".
    pub reason: String,
    pub created: String,
    /// Whether it is the rule's saved version now.
    pub is_saved: bool,
}

impl ProjectDatabase {
    /// The oldest first. A deleted rule keeps its revisions.
    pub fn revisions(&self, rule_id: &str) -> Result<Vec<Revision>> {
        let sql = "SELECT row_number() OVER (ORDER BY id), reason, created,
                          id IS (SELECT revision FROM rules WHERE rules.id = ?1)
                   FROM revisions WHERE rule_id = ?1 ORDER BY id";
        let rows = rows(&self.connection, sql, [rule_id])?.into_iter();
        Ok(rows.map(|(number, reason, created, is_saved)| Revision { number, reason, created, is_saved }).collect())
    }

    pub fn rule_at(&self, rule_id: &str, number: usize) -> Result<Arc<Rule>> {
        Text::Revision(row_of(&self.connection, rule_id, number)?).parse(&self.connection, rule_id)
    }

    /// The target's saved rules just after this revision arrived, with it among them. Parameter values are today's.
    pub fn catalog_at(&mut self, rule_id: &str, number: usize) -> Result<Arc<Catalog>> {
        let transaction = self.connection.transaction().map_err(sql_error)?;
        let (saved, row) = (self.cache.current(&transaction)?.saved.clone(), row_of(&transaction, rule_id, number)?);
        let now = rows(&transaction, "SELECT id, revision FROM rules WHERE target = ?", [saved.target()])?;
        let mut rows_then: HashMap<String, i64> = now.into_iter().collect();
        for change in replacements(&transaction, saved.target())?.chunk_by(|a, b| a.0 == b.0) {
            if change.iter().filter_map(|(_, id, _)| rows_then.get(id)).any(|arrived| *arrived <= row) {
                break;
            }
            for (_, id, before) in change {
                match before {
                    Some(before) => rows_then.insert(id.clone(), *before),
                    None => rows_then.remove(id),
                };
            }
        }
        let rule = Text::Revision(row).parse(&transaction, rule_id)?;
        let others = rows_then.iter().map(|(id, row)| Text::Revision(*row).parse(&transaction, id));
        let others: Vec<Arc<Rule>> = others.collect::<Result<_>>()?;
        // A draft that gave way was never saved, so another rule may have had its key.
        let others = others.iter().filter(|other| other.id != rule.id && other.key() != rule.key());
        Ok(catalog_of(others.chain([&rule]).chain(saved.placement())))
    }

    /// The last saved version of each rule that the target had and has no longer, the latest deletion first.
    pub fn deleted_rules(&self) -> Result<Vec<Arc<Rule>>> {
        deleted_rules(&self.connection, &self.cache.seat.target)
    }
}

pub(super) fn deleted_rules(connection: &Connection, target: &str) -> Result<Vec<Arc<Rule>>> {
    let sql = "SELECT rule_id, revision, max(change) AS last FROM replaced
               WHERE target = ? AND revision IS NOT NULL AND rule_id NOT IN (SELECT id FROM rules)
               GROUP BY rule_id ORDER BY last DESC";
    let deleted: Vec<(String, i64, i64)> = rows(connection, sql, [target])?;
    deleted.iter().map(|(id, row, _)| Text::Revision(*row).parse(connection, id)).collect()
}

/// Each change's number, with a rule that it touched and the revision that the rule had before. The latest first.
pub(super) fn replacements(connection: &Connection, target: &str) -> Result<Vec<(i64, String, Option<i64>)>> {
    rows(connection, "SELECT change, rule_id, revision FROM replaced WHERE target = ? ORDER BY change DESC", [target])
}

fn row_of(connection: &Connection, rule_id: &str, number: usize) -> Result<i64> {
    let sql = "SELECT id FROM (SELECT id, row_number() OVER (ORDER BY id) AS number FROM revisions WHERE rule_id = ?)
               WHERE number = ?";
    let row = connection.query_row(sql, (rule_id, i64::try_from(number).unwrap_or_default()), |row| row.get(0));
    row.optional().map_err(sql_error)?.ok_or_else(|| Error::new(format!("this rule has no revision {number}")))
}
