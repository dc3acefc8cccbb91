//! Takes rules from before a rename through it: those of another target, or of an earlier revision. Beside the renamed
//! class they would otherwise lose their columns.

use std::collections::HashMap;
use std::sync::Arc;

use flowloom_engine::references::{Concern, ConcernKind, RenamedRule, Renaming, Subject};
use flowloom_model::{Catalog, JsonObject, Result, Rule, bail};
use serde_json::Value;

use crate::Project;
use crate::history::compare::distance;

pub struct CatchUp<'a> {
    project: &'a Project,
    /// The rules that have had the renames.
    later: &'a Catalog,
    start: Catalog,
    present: Catalog,
    /// The matches by name that the renames break.
    pub concerns: Vec<Concern>,
}

fn edited(catalog: &Catalog, edit: impl Fn(&Rule) -> Option<JsonObject>) -> Catalog {
    let rule = |old: &Arc<Rule>| edit(old).map_or_else(|| old.clone(), |body| Rule { id: old.id.clone(), body }.into());
    Catalog::new(catalog.rules().iter().chain(catalog.placement()).map(rule).collect())
}

fn properties(class: &Rule) -> impl Iterator<Item = (&String, &Value)> {
    class.body.get("properties").and_then(Value::as_object).into_iter().flatten()
}

fn lacks(class: &Rule, property: &str) -> bool {
    class.body.get("properties").and_then(|properties| properties.get(property)).is_none()
}

impl<'a> CatchUp<'a> {
    pub fn new(project: &'a Project, earlier: &Catalog, later: &'a Catalog) -> Self {
        // The renames have been made already, so no lock holds them back.
        let unlocked = |rule: &Rule| {
            let mut body = (rule.rule_type() == "project").then(|| rule.body.clone())?;
            body.shift_remove("locked").map(|_| body)
        };
        let start = edited(earlier, unlocked);
        Self { project, later, present: edited(&start, |_| None), start, concerns: Vec::new() }
    }

    pub fn rules(&self) -> &Catalog {
        &self.present
    }

    pub fn changed(&self) -> impl Iterator<Item = &Arc<Rule>> {
        self.present.rules().iter().zip(self.start.rules()).filter(|(now, was)| !Arc::ptr_eq(now, was)).map(|it| it.0)
    }

    pub fn replace(&mut self, id: &str, body: &JsonObject) {
        self.present = edited(&self.present, |rule| (rule.id == id).then(|| body.clone()));
    }

    pub fn rename_rule(&mut self, id: &str, to: &str) -> Result<()> {
        let renaming = self.project.renaming(&self.present, &Subject::Rule { id: id.into() }, to, false)?;
        if let Some(refusal) = &renaming.refusal {
            bail!("{refusal}");
        }
        self.take(renaming);
        Ok(())
    }

    /// Repeats the renames that lie between this later class and its earlier version.
    pub fn rename_properties(&mut self, class: &Rule) {
        while let Some(renaming) = self.next_rename(class) {
            self.take(renaming);
        }
    }

    fn take(&mut self, Renaming { rules, concerns, .. }: Renaming) {
        let bodies: HashMap<&String, &JsonObject> = rules.iter().map(|it| (&it.id, &it.rule)).collect();
        self.present = edited(&self.present, |rule| bodies.get(&rule.id).copied().cloned());
        self.concerns.extend(concerns.into_iter().filter(|concern| concern.kind == ConcernKind::Match));
    }

    fn next_rename(&self, later: &Rule) -> Option<Renaming> {
        let earlier = self.present.namesakes("class", later.name()).find(|class| class.key() == later.key())?;
        properties(earlier).find(|(name, _)| lacks(later, name))?;
        let mut pairs = Vec::new();
        for (place, (new, ty)) in properties(later).enumerate().filter(|(_, (new, _))| lacks(earlier, new)) {
            // A name that is still there may have passed to another property.
            let olds = properties(earlier).enumerate().filter(|(at, (old, _))| *at == place || lacks(later, old));
            pairs.extend(olds.filter(|(_, old)| old.1 == ty).map(|(at, (old, _))| (at.abs_diff(place), old, new)));
        }
        pairs.sort();
        pairs.into_iter().find_map(|(_, old, new)| {
            let subject = Subject::Property { id: earlier.id.clone(), shape: None, path: old.clone() };
            let trial = |with_matches| self.project.renaming(&self.present, &subject, new, with_matches).ok();
            let trials = [true, false].into_iter().filter_map(trial).filter(|renaming| self.was_made(renaming));
            trials.max_by_key(|renaming| self.effects(renaming).map(|effect| effect.gain).sum::<i64>())
        })
    }

    /// A class alone doesn't tell a rename from a replacement. Its data sets do, by the columns that they have kept.
    /// Where it has none, each rule that the renaming changes must have had that change.
    fn was_made(&self, renaming: &Renaming) -> bool {
        let (stored, others): (Vec<_>, Vec<_>) = self.effects(renaming).partition(|effect| effect.has_columns);
        // A few values of another property can be the same by chance.
        let is_shared = |effect: &Effect| 2 * effect.gain > effect.size;
        stored.iter().any(is_shared) || (stored.is_empty() && !others.is_empty() && others.iter().all(is_shared))
    }

    fn effects(&self, renaming: &Renaming) -> impl Iterator<Item = Effect> {
        let later: HashMap<_, _> = self.later.rules().iter().rev().map(|rule| (lasting_key(rule), rule)).collect();
        renaming.rules.iter().filter_map(move |RenamedRule { id, rule: renamed }| {
            let rule = self.present.by_id(id)?;
            let later = later.get(&lasting_key(rule));
            Some(Effect {
                size: distance(&rule.body, renamed),
                gain: later.map_or(0, |later| distance(&rule.body, &later.body) - distance(renamed, &later.body)),
                has_columns: ["data_set", "case_type"].contains(&rule.rule_type())
                    && rule.text("kind") != Some("inline"),
            })
        })
    }
}

/// What a renaming does to one rule, in numbers of values.
struct Effect {
    size: i64,
    /// How much nearer it gets to its later version.
    gain: i64,
    has_columns: bool,
}

fn lasting_key(rule: &Rule) -> (&str, &str, Option<&str>, &str) {
    (rule.rule_type(), rule.stored_name(), rule.class(), rule.ruleset())
}
