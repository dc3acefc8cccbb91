//! One sync: decides what becomes of each rule, writes the files, and gives what the project must take in.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use flowloom_model::definition::SAMPLES_KEY;
use flowloom_model::rule::RuleKey;
use flowloom_model::{Catalog, JsonObject, Result, Rule};
use flowloom_store::project::{Agreed, SyncState, SyncUpdate, is_locked};

use super::files::Files;
use super::matching::{Versions, match_rules};
use super::{FileProblem, Settlement, SyncReport, side_for};
use crate::history::compare::{
    Conflict, Keep, conflicts, diff_rule, merge_rule, resolve, same_rule, title_of, without_samples,
};
use crate::history::rebased;
use crate::transfer::file_name;

/// What both sides will have of one rule.
struct Step<'a> {
    rule: &'a Versions<'a>,
    /// Without sample records. None is a deletion.
    result: Option<JsonObject>,
    changes_project: bool,
    changes_folder: bool,
    had_conflicts: bool,
}

pub fn exchange(state: &SyncState, files: Files, settlement: Option<&Settlement>) -> Result<(SyncUpdate, SyncReport)> {
    let mut problems = files.problems.clone();
    let all = match_rules(state, &files, &mut problems)?;
    let mut steps = Vec::new();
    for rule in all.iter().filter(|rule| !rule.is_held) {
        // A side that was chosen for a merge's conflicts says nothing about the project's.
        let keep = side_for(settlement, &file_of(rule)).filter(|_| !files.settled.contains(&file_of(rule)));
        match decide(rule, keep) {
            Ok(step) => steps.push(step),
            Err(problem) => problems.push(problem),
        }
    }
    steps.retain(|step| step.homes().iter().all(|home| !files.unusable.contains(home)));
    while let Some((index, reason)) = first_obstacle(state, &all, &steps) {
        problems.push(FileProblem::new(&file_of(steps.remove(index).rule), reason));
    }
    write_files(&files, &mut steps, &mut problems);
    let titles = |wanted: fn(&&Step) -> bool| steps.iter().filter(wanted).map(Step::title).collect();
    let (brought_in, written) = (titles(|step| step.changes_project), titles(|step| step.changes_folder));
    Ok((update_of(state, &all, &steps)?, SyncReport { brought_in, written, problems }))
}

fn file_of(rule: &Versions) -> String {
    let known = rule.theirs.first().map(|(file, _)| *file).or(rule.base.map(|base| &*base.file));
    known.map(Into::into).or(rule.ours.map(|ours| file_name(RuleKey::of(ours)))).unwrap_or_default()
}

fn decide<'a>(rule: &'a Versions<'a>, keep: Option<Keep>) -> Result<Step<'a>, FileProblem> {
    let (ours, theirs) = (rule.ours.map(without_samples), rule.theirs.first().map(|(_, it)| without_samples(it)));
    let (base, ours, theirs) = (rule.base.map(|base| &base.body), ours.as_ref(), theirs.as_ref());
    let mut result = merge_rule(base, ours, theirs);
    let mut conflicts = conflicts(&result);
    // With no shared past, nothing says whether a setting was added on one side or removed on the other.
    let strangers = diff_rule(ours, theirs).filter(|_| base.is_none() && ours.is_some() && theirs.is_some());
    if let Some(diff) = &strangers {
        let conflict =
            |(place, ours, theirs)| Conflict { rule: diff.rule.clone(), place, ours, theirs, can_keep_both: false };
        conflicts = diff.lines().into_iter().map(|line| conflict((line.place, line.before, line.after))).collect();
    }
    let had_conflicts = !conflicts.is_empty();
    if had_conflicts {
        let settled = match (keep, strangers) {
            (Some(Keep::Ours), Some(_)) => Some(ours.cloned()),
            (Some(Keep::Theirs), Some(_)) => Some(theirs.cloned()),
            (Some(keep), None) => result.and_then(|merged| resolve(&merged, keep).ok()),
            _ => None,
        };
        let problem = FileProblem::new(&file_of(rule), "the project and the folder have changed it in different ways");
        result = settled.ok_or(FileProblem { conflicts, ..problem })?;
    }
    let [changes_project, changes_folder] = [ours, theirs].map(|side| !same_rule(side, result.as_ref()));
    Ok(Step { rule, result, changes_project, changes_folder, had_conflicts })
}

impl Step<'_> {
    fn title(&self) -> String {
        let gone = self.rule.base.map(|base| format!("{} (deleted)", title_of(&base.body)));
        self.result.as_ref().map(title_of).or(gone).unwrap_or_default()
    }

    /// The files that will hold it. It stays where it is, but a file that is named after it follows a new name.
    fn homes(&self) -> Vec<String> {
        let Some(name) = self.result.as_ref().map(|rule| file_name(RuleKey::of(rule))) else { return Vec::new() };
        let home = |(file, body): &(&str, &JsonObject)| match Path::new(file) {
            path if path.ends_with(file_name(RuleKey::of(body))) => path.with_file_name(&name).to_string_lossy().into(),
            _ => (*file).to_owned(),
        };
        if self.rule.theirs.is_empty() { vec![name] } else { self.rule.theirs.iter().map(home).collect() }
    }

    fn saved(&self) -> Option<Arc<Rule>> {
        let sides = self.rule.ours.into_iter().chain(self.rule.theirs.iter().map(|(_, body)| *body));
        Some(Arc::new(Rule { id: self.rule.id.clone(), body: with_samples(self.result.clone()?, sides) }))
    }
}

/// Sample records are users' data, so they stay on the side that has them.
fn with_samples<'a>(mut rule: JsonObject, sources: impl IntoIterator<Item = &'a JsonObject>) -> JsonObject {
    rule.extend(sources.into_iter().find_map(|it| it.get(SAMPLES_KEY)).map(|it| (SAMPLES_KEY.into(), it.clone())));
    rule
}

/// A step that would give two rules one key, on either side, or would edit a locked rule.
fn first_obstacle(state: &SyncState, all: &[Versions], steps: &[Step]) -> Option<(usize, String)> {
    let moving: HashSet<&String> = steps.iter().map(|step| &step.rule.id).collect();
    let mut owners: HashMap<RuleKey, HashSet<&String>> = HashMap::new();
    let staying = all.iter().filter(|rule| !moving.contains(&rule.id));
    let staying = staying.flat_map(|rule| [rule.ours, rule.theirs.first().map(|it| it.1)].map(|body| (rule, body)));
    for (rule, body) in staying.chain(steps.iter().map(|step| (step.rule, step.result.as_ref()))) {
        body.into_iter().for_each(|body| _ = owners.entry(RuleKey::of(body)).or_default().insert(&rule.id));
    }
    let before = &state.snapshot.saved;
    let kept = before.rules().iter().filter(|rule| !moving.contains(&rule.id)).cloned();
    let is_settings = |step: &&Step| step.result.as_ref().is_some_and(|rule| RuleKey::of(rule).rule_type == "project");
    let after = Catalog::new(kept.chain(steps.iter().filter(is_settings).filter_map(Step::saved)).collect());
    let obstacle = |step: &Step| {
        if step.result.as_ref().is_some_and(|rule| owners[&RuleKey::of(rule)].len() > 1) {
            return Some(format!("two different rules would be the {}; rename one of them", step.title()));
        }
        let mut versions = state.snapshot.saved_rule(&step.rule.id).cloned().into_iter().chain(step.saved());
        let locked =
            versions.find(|rule| step.changes_project && is_locked(before, rule) && is_locked(&after, rule))?;
        Some(format!("it changes the {}, but {} is locked", title_of(&locked.body), locked.ruleset()))
    };
    let changing = steps.iter().enumerate().filter(|(_, step)| step.changes_project || step.changes_folder);
    changing.into_iter().find_map(|(index, step)| Some((index, obstacle(step)?)))
}

/// Drops the steps whose files could not be written. New files go first, so that a failure takes no rule away.
fn write_files(files: &Files, steps: &mut Vec<Step>, problems: &mut Vec<FileProblem>) {
    let mut contents: BTreeMap<String, Vec<JsonObject>> = BTreeMap::new();
    let as_found = |file: &str| files.readable.get(file).cloned().unwrap_or_default();
    let writing = || steps.iter().filter(|step| step.changes_folder);
    for (file, old) in writing().flat_map(|step| &step.rule.theirs) {
        contents
            .entry((*file).into())
            .or_insert_with(|| as_found(file))
            .retain(|it| RuleKey::of(it) != RuleKey::of(old));
    }
    for (step, home) in writing().flat_map(|step| step.homes().into_iter().map(move |home| (step, home))) {
        let rule = step.result.clone().map(|rule| with_samples(rule, step.rule.theirs.iter().map(|it| it.1)));
        contents.entry(home).or_insert_with_key(|home| as_found(home)).extend(rule);
    }
    let touched = |step: &Step| -> Vec<String> {
        step.homes().into_iter().chain(step.rule.theirs.iter().map(|(file, _)| (*file).into())).collect()
    };
    let mut contents = Vec::from_iter(contents);
    let turn = |(file, rules): &(String, Vec<JsonObject>)| (files.readable.contains_key(file), rules.is_empty());
    contents.sort_by_key(turn);
    let mut failed = BTreeSet::new();
    for together in contents.chunk_by(|a, b| turn(a) == turn(b)) {
        for problem in files.write_all(&Vec::from_iter(together.iter().filter(|(file, _)| !failed.contains(file)))) {
            failed.extend(writing().map(touched).filter(|all| all.contains(&problem.file)).flatten());
            problems.push(problem);
        }
    }
    steps.retain(|step| !step.changes_folder || touched(step).iter().all(|file| !failed.contains(file)));
}

fn update_of(state: &SyncState, all: &[Versions], steps: &[Step]) -> Result<SyncUpdate> {
    let mut update = SyncUpdate::default();
    // What was agreed for a deleted rule passes to a new one with its key.
    let ids: HashSet<&String> = all.iter().map(|rule| &rule.id).collect();
    update.agreed.extend(state.agreed.keys().filter(|id| !ids.contains(id)).map(|id| (id.clone(), None)));
    let successors = all.iter().filter(|rule| rule.base.is_some() && !state.agreed.contains_key(&rule.id));
    update.agreed.extend(successors.map(|rule| (rule.id.clone(), rule.base.cloned())));
    for step in steps {
        let (id, aside) = (&step.rule.id, |body: &JsonObject| Rule { id: step.rule.id.clone(), body: body.clone() });
        let agreed = step.result.clone().zip(step.homes().into_iter().next()).map(|(body, file)| Agreed { file, body });
        if agreed.as_ref().map(|it| &it.file) != step.rule.base.map(|it| &it.file)
            || !same_rule(step.result.as_ref(), step.rule.base.map(|it| &it.body))
        {
            update.agreed.insert(id.clone(), agreed);
        }
        let overwritten = step.rule.theirs.first().filter(|_| step.had_conflicts && step.changes_folder);
        update.set_aside.extend(overwritten.map(|(_, body)| (aside(body), "the folder's version, which gave way")));
        if !step.changes_project {
            continue;
        }
        let saved = step.saved();
        if let Some(draft) = state.snapshot.entries.get(id).and_then(|entry| entry.draft.as_ref()) {
            let body = rebased(step.rule.ours, &draft.body, saved.as_ref().map(|rule| &rule.body))?;
            update.drafts.insert(id.clone(), body);
        }
        update.saved.insert(id.clone(), saved);
    }
    Ok(update)
}
