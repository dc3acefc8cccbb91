//! The revisions of rules, what differs between them, and keeping them in step with a folder.

pub mod compare;
pub mod folder;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use flowloom_model::text::name_hint;
use flowloom_model::{Catalog, Error, JsonObject, Result, Rule, bail};
use flowloom_store::project::Revision;
use serde::Deserialize;
use ts_rs::TS;

use self::compare::{Keep, merge_rule, resolve};
use crate::Project;
use crate::project::overriding;
use crate::rename::CatchUp;

/// One state of a rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Version {
    /// With the unsaved edits.
    Draft,
    Saved,
    /// Counted for each rule, from 1.
    Revision(usize),
}

impl std::str::FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.parse()) {
            ("draft", _) => Ok(Self::Draft),
            ("saved", _) => Ok(Self::Saved),
            (_, Ok(number)) => Ok(Self::Revision(number)),
            _ => Err(Error::new(format!("{text} is not a revision; write its number, saved or draft"))),
        }
    }
}

impl Project {
    /// The oldest first.
    pub fn revisions(&self, rule_id: &str) -> Result<Vec<Revision>> {
        self.database().revisions(rule_id)
    }

    /// All the rules, as they were when this rule was in that state.
    pub fn catalog_at(&self, rule_id: &str, version: Version) -> Result<Arc<Catalog>> {
        match version {
            Version::Draft => Ok(self.snapshot()?.working.clone()),
            Version::Saved => Ok(self.snapshot()?.saved.clone()),
            Version::Revision(number) => self.database().catalog_at(rule_id, number),
        }
    }

    /// The saved, unsaved and deleted rules that have a history, each in its latest state.
    pub fn rules_with_history(&self) -> Result<Vec<Arc<Rule>>> {
        let snapshot = self.snapshot()?;
        let present = snapshot.entries.values().filter_map(|entry| entry.saved.clone().or(entry.draft.clone()));
        let deleted =
            self.database().deleted_rules()?.into_iter().filter(|rule| !snapshot.entries.contains_key(&rule.id));
        let mut rules: Vec<Arc<Rule>> = present.collect();
        rules.sort_by(|a, b| a.key().cmp(&b.key()));
        Ok(rules.into_iter().chain(deleted).collect())
    }

    /// The rule that a user means by `NAME`, `TYPE:NAME` or its id. One that is in use wins over a deleted one.
    pub fn rule_with_history(&self, name: &str) -> Result<Arc<Rule>> {
        let (all, snapshot) = (self.rules_with_history()?, self.snapshot()?);
        let is_named = |rule: &&Arc<Rule>| {
            [rule.name(), &format!("{}:{}", rule.rule_type(), rule.name()), &rule.id].contains(&name)
        };
        let named: Vec<&Arc<Rule>> = all.iter().filter(is_named).collect();
        let in_use =
            |rule: &&Arc<Rule>| snapshot.entries.contains_key(&rule.id) && overriding(&snapshot.saved, rule).is_none();
        let meant =
            Some(Vec::from_iter(named.iter().copied().filter(in_use))).filter(|it| !it.is_empty()).unwrap_or(named);
        match meant[..] {
            [rule] => Ok(rule.clone()),
            [] => bail!("there is no rule called {name}{}", name_hint(name, all.iter().map(|rule| rule.name()))),
            _ => {
                let choices = meant
                    .iter()
                    .map(|rule| format!("\n  {}:{}, whose id is {}", rule.rule_type(), rule.name(), rule.id));
                bail!("several rules are called {name}; give the type or the id of one:{}", String::from_iter(choices))
            }
        }
    }

    /// A revision with today's names, by which it knows other rules, and they and its stored data know it.
    pub fn restored(&self, rule_id: &str, number: usize) -> Result<JsonObject> {
        let (then, now) = (self.catalog_at(rule_id, Version::Revision(number))?, self.snapshot()?.working.clone());
        let mut catch_up = CatchUp::new(self, &then, &now);
        for later in then.rules().iter().filter_map(|rule| now.by_id(&rule.id).filter(|it| it.name() != rule.name())) {
            // Where the name was taken at that time, the restored rule gets a marker instead.
            _ = catch_up.rename_rule(&later.id, later.name());
        }
        let classes = now.rules().iter().filter(|rule| rule.rule_type() == "class" && rule.id != rule_id);
        classes.for_each(|class| catch_up.rename_properties(class));
        let revision = self.database().rule_at(rule_id, number)?;
        let mut body = catch_up.changed().find(|rule| rule.id == rule_id).unwrap_or(&revision).body.clone();
        if let Some(now) = self.rule_at(rule_id, Version::Draft)? {
            for key in ["name", "stored_as"] {
                match now.body.get(key) {
                    Some(value) => body.insert(key.into(), value.clone()),
                    None => body.shift_remove(key),
                };
            }
        }
        Ok(body)
    }

    /// Makes a revision the rule's draft, or its saved version. An earlier draft is kept as a revision.
    pub fn restore(&self, rule_id: &str, number: usize, save: bool) -> Result<()> {
        let body = self.restored(rule_id, number)?;
        self.database().replace_draft(rule_id, &body)?;
        if save { self.database().save(&[rule_id.into()]) } else { Ok(()) }
    }

    /// None for a rule that is deleted in that state, or was never saved.
    pub fn rule_at(&self, rule_id: &str, version: Version) -> Result<Option<Arc<Rule>>> {
        match version {
            Version::Revision(number) => self.database().rule_at(rule_id, number).map(Some),
            _ => Ok(self.catalog_at(rule_id, version)?.by_id(rule_id).cloned()),
        }
    }
}

/// A draft on top of a new saved version. Where both changed one setting, the draft stays as it is.
pub fn rebased(old: Option<&JsonObject>, draft: &JsonObject, new: Option<&JsonObject>) -> Result<JsonObject> {
    let merged = old.and_then(|old| merge_rule(Some(old), Some(draft), new));
    Ok(merged.map(|rule| resolve(&rule, Keep::Ours)).transpose()?.flatten().unwrap_or_else(|| draft.clone()))
}
