//! The saved rules that some rules may need. Parsing all the others would take longer than a short run.

use std::collections::HashMap;
use std::sync::Arc;

use flowloom_model::{Catalog, Result, managed};
use serde_json::Value;

use super::ProjectDatabase;
use super::snapshot::{Text, catalog_of};
use crate::database::{rows, sql_error};

/// The last column says whether a rule can matter although no setting is just its name: it is inherited by prefix,
/// called inside an expression, taught by responses, makes managed rules, or keeps data under another rule's name.
const RULES: &str = r#"
    SELECT rules.id, revision, name,
        type IN ('project', 'class', 'when', 'adaptive_model') OR instr(body, '"manage"') OR instr(body, '"stored_as"')
    FROM rules JOIN revisions ON revisions.id = revision WHERE target = ?"#;

impl ProjectDatabase {
    /// The saved rules with these names, and at least all that they use.
    pub fn saved_rules_around(&mut self, names: &[&str]) -> Result<Arc<Catalog>> {
        let (connection, seat) = (&self.connection.transaction().map_err(sql_error)?, &self.cache.seat);
        let (mut waiting, mut by_name) = (Vec::new(), HashMap::<String, Vec<_>>::new());
        for (id, revision, name, always) in rows::<(String, i64, String, bool)>(connection, RULES, [&seat.target])? {
            let list = if always || names.contains(&&*name) { &mut waiting } else { by_name.entry(name).or_default() };
            list.push((id, revision));
        }
        let mut rules = vec![seat.placement(connection)?];
        while let Some((id, revision)) = waiting.pop() {
            let rule = Text::Revision(revision).parse(connection, &id)?;
            let mut take = |name: &str| waiting.extend(by_name.remove(name).into_iter().flatten());
            rule.body.values().for_each(|value| visit_names(value, &mut take));
            rules.push(rule);
        }
        Ok(catalog_of(rules.iter()))
    }

    /// How many rules have unsaved edits.
    pub fn unsaved_count(&self) -> Result<u64> {
        let sql = "SELECT count(*) FROM drafts WHERE target = ?";
        self.connection.query_row(sql, [&self.cache.seat.target], |row| row.get(0)).map_err(sql_error)
    }
}

/// Every text that may be the name of a rule.
fn visit_names(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| visit_names(item, visit)),
        Value::Object(settings) => {
            value["manage"]["store"].as_str().iter().for_each(|store| visit(&managed::flow_name(store)));
            settings.values().for_each(|setting| visit_names(setting, visit));
        }
        _ => {}
    }
}
