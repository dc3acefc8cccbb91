//! Finds which rule in the folder is which rule of the project.

use std::collections::{BTreeMap, HashMap};

use flowloom_model::rule::RuleKey;
use flowloom_model::{JsonObject, Result};
use flowloom_store::project::{Agreed, SyncState, new_id};

use super::FileProblem;
use super::files::Files;
use crate::history::compare::{renamed, same_rule, title_of, without_samples};

/// One rule as it was last agreed, as it is saved, and as the folder has it.
#[derive(Default)]
pub struct Versions<'a> {
    pub id: String,
    pub base: Option<&'a Agreed>,
    pub ours: Option<&'a JsonObject>,
    /// With each file that holds it.
    pub theirs: Vec<(&'a str, &'a JsonObject)>,
    /// Whether a problem with a file keeps it out of this sync.
    pub is_held: bool,
}

pub fn match_rules<'a>(
    state: &'a SyncState,
    files: &'a Files,
    problems: &mut Vec<FileProblem>,
) -> Result<Vec<Versions<'a>>> {
    let saved = state.snapshot.saved.rules();
    let mut all = Vec::from_iter(saved.iter().map(|rule| Versions {
        id: rule.id.clone(),
        base: state.agreed.get(&rule.id),
        ours: Some(&rule.body),
        ..Versions::default()
    }));
    for (id, agreed) in state.agreed.iter().filter(|(id, _)| state.snapshot.saved_rule(id).is_none()) {
        let is_successor =
            |it: &&mut Versions| it.base.is_none() && it.ours.map(RuleKey::of) == Some(RuleKey::of(&agreed.body));
        match all.iter_mut().find(is_successor) {
            Some(successor) => successor.base = Some(agreed),
            None => all.push(Versions { id: id.clone(), base: Some(agreed), ..Versions::default() }),
        }
    }
    let mut unclaimed = files.by_key();
    for rule in &mut all {
        rule.theirs = rule.base.and_then(|base| unclaimed.remove(&RuleKey::of(&base.body))).unwrap_or_default();
    }
    for rule in all.iter_mut().filter(|rule| rule.theirs.is_empty()) {
        rule.theirs = rule.ours.and_then(|ours| unclaimed.remove(&RuleKey::of(ours))).unwrap_or_default();
        rule.is_held = rule.theirs.is_empty() && rule.base.is_some_and(|base| files.unusable.contains(&base.file));
    }
    claim_renamed(&mut all, &mut unclaimed);
    // A rule that comes back, as it does when git switches branches, keeps its history.
    let drafts =
        state.snapshot.entries.values().filter(|entry| entry.saved.is_none()).filter_map(|it| it.draft.as_ref());
    let earlier: HashMap<RuleKey, &String> =
        state.deleted.iter().rev().chain(drafts).map(|it| (it.key(), &it.id)).collect();
    for (key, theirs) in unclaimed {
        let id = earlier.get(&key).filter(|id| all.iter().all(|rule| rule.id != ***id));
        all.push(Versions { id: id.map_or_else(new_id, |id| Ok((*id).clone()))?, theirs, ..Versions::default() });
    }
    for rule in &mut all {
        rule.is_held |= rule.theirs.iter().any(|(file, _)| files.unusable.contains(*file));
        let [(first, body), others @ ..] = &rule.theirs[..] else { continue };
        let differs = |other: &JsonObject| !same_rule(Some(&without_samples(body)), Some(&without_samples(other)));
        if let Some((other, _)) = others.iter().find(|(_, other)| differs(other)).filter(|_| !rule.is_held) {
            problems.push(FileProblem::new(other, format!("{first} has another version of the {}", title_of(body))));
            rule.is_held = true;
        }
    }
    Ok(all)
}

fn claim_renamed<'a>(all: &mut [Versions<'a>], unclaimed: &mut BTreeMap<RuleKey<'a>, Vec<(&'a str, &'a JsonObject)>>) {
    let missing = all.iter_mut().filter(|rule| rule.theirs.is_empty() && !rule.is_held);
    let (mut missing, bases): (Vec<_>, Vec<_>) =
        missing.filter_map(|rule| rule.base.map(|base| (rule, &base.body))).unzip();
    let new: Vec<&JsonObject> = unclaimed.values().map(|copies| copies[0].1).collect();
    for (gone, found) in renamed(&bases, &new) {
        missing[gone].theirs = unclaimed.remove(&RuleKey::of(new[found])).unwrap_or_default();
    }
}
