//! Copies a rule, with all that it uses and calls, to another target.

use std::sync::Arc;

use flowloom_engine::Checker;
use flowloom_model::definition;
use flowloom_model::{Catalog, Diagnostic, JsonObject, Result, Rule, bail};
use flowloom_records::mix_text;
use serde::Serialize;
use ts_rs::TS;

use super::SecretState;
use crate::Project;
use crate::history::compare::{diff_rule, same_rule, without_samples};
use crate::project::overriding;
use crate::runs::pinned::shapes;
use crate::testing::{require_passing, with_tests};

#[derive(Serialize, TS)]
pub struct Promotion {
    pub changes: Vec<RuleChange>,
    pub warnings: Vec<String>,
    /// The tests that go along. Each has just passed.
    pub tests_passed: usize,
    /// Stands for the rules on both sides, so that a confirmation is of what was shown.
    pub fingerprint: String,
}

#[derive(Serialize, TS)]
pub struct RuleChange {
    pub rule_type: String,
    pub name: String,
    pub kind: ChangeKind,
    /// For a rule that is replaced: the settings and shapes that differ.
    pub differences: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Added,
    Replaced,
    Unchanged,
}

impl Project {
    /// All or nothing. `decide` sees what would change, and says whether to go ahead.
    pub fn promote(
        &self,
        catalog: &Catalog,
        roots: &[Arc<Rule>],
        to: &str,
        decide: impl FnOnce(&Promotion) -> Result<bool>,
    ) -> Result<Promotion> {
        if to == self.target() {
            bail!("these rules are in {to} already; choose another target");
        }
        let (destination, checker) = (self.at_any(to)?, Checker::for_promotion(catalog));
        // The project's settings name the client and order the rulesets, so every rule depends on them.
        let settings = catalog.rules().iter().filter(|rule| rule.rule_type() == "project");
        let rules = with_tests(&checker, catalog, &roots.iter().chain(settings).cloned().collect::<Vec<_>>());
        let rules: Vec<Arc<Rule>> = rules.into_iter().filter(|rule| !rule.is_built_in()).collect();
        refuse_errors(&Checker::new(catalog), &rules, self.target())?;
        let tests_passed = require_passing(catalog, &rules)?;
        let mut warnings: Vec<String> = rules.iter().flat_map(|rule| literal_settings(catalog, rule, to)).collect();
        let unset = destination.secrets_of(&rules)?.into_iter().filter(|secret| secret.state == SecretState::Missing);
        warnings.extend(unset.map(|it| format!("The secret {} is not set for {to}, nor is {}.", it.name, it.variable)));
        let bodies = rules.iter().map(|rule| rule.body.clone()).collect();
        let seen = destination.snapshot()?;
        let catch_up = self.carry_renames(catalog, &rules, &destination, &seen.saved)?;
        let rewritten: Vec<Arc<Rule>> = catch_up.changed().cloned().collect();
        destination.database().promote(&seen, &rewritten, bodies, |before, after, imported| {
            let (before, after) = (&*before.saved, &*after.saved);
            let copies: Vec<Arc<Rule>> = rules.iter().filter_map(|rule| twin(after, rule)).cloned().collect();
            let checker = Checker::new(after);
            // A call that names this very target is an error there until its callee has been promoted too.
            if copies
                .iter()
                .flat_map(|copy| shapes(copy))
                .any(|shape| is_call(shape) && text(shape, "target") == Some(to))
            {
                let errors = copies.iter().filter_map(|copy| Some((copy.name(), first_error(&checker, copy)?.message)));
                warnings.extend(errors.map(|(name, error)| format!("{name} has an error in {to}: {error}")));
            } else {
                refuse_errors(&checker, &copies, to)?;
            }
            warnings.extend(side_effects(catalog, before, after, &rules));
            let is_copy = |id: &String| copies.iter().any(|copy| copy.id == *id);
            let concerns = catch_up.concerns.iter().filter(|concern| !is_copy(&concern.rule_id));
            warnings.extend(concerns.map(|it| format!("{} in {to} has a renamed property. {}", it.rule, it.message)));
            let misfits = destination.runs().stored_data_faults(&checker, after.rules());
            let misfits = misfits.into_iter().filter(|misfit| misfit.code == "needs_migration");
            warnings.extend(misfits.map(|misfit| format!("In {to}: {}", misfit.message)));
            let edits = imported.replaced_drafts.iter();
            warnings.extend(edits.map(|name| format!("The unsaved edits to {name} in {to} give way.")));
            let changed = copies.iter().chain(rewritten.iter().filter(|rule| !is_copy(&rule.id)));
            let changed: Vec<_> = changed.map(|rule| (rule, before.by_id(&rule.id))).collect();
            let both_sides = changed.iter().flat_map(|(new, old)| old.iter().copied().chain([*new]));
            let fingerprint = mix_text(0, &definition::write(both_sides.map(|rule| &rule.body), false)).to_string();
            let changes = changed.into_iter().map(|(new, old)| change(new, old)).collect();
            let promotion = Promotion { changes, warnings, tests_passed, fingerprint };
            decide(&promotion).map(|keep| (promotion, keep))
        })
    }
}

/// The rule with the same key in another target.
pub(super) fn twin<'a>(catalog: &'a Catalog, rule: &Rule) -> Option<&'a Arc<Rule>> {
    catalog.namesakes(rule.rule_type(), rule.name()).find(|other| other.key() == rule.key() && !other.is_built_in())
}

fn first_error(checker: &Checker, rule: &Arc<Rule>) -> Option<Diagnostic> {
    checker.check(rule).diagnostics.into_iter().find(Diagnostic::is_error)
}

fn refuse_errors(checker: &Checker, rules: &[Arc<Rule>], target: &str) -> Result<()> {
    let line = |rule: &Arc<Rule>| Some(format!("\n  {}: {}", rule.name(), first_error(checker, rule)?.message));
    let lines: String = rules.iter().filter_map(line).collect();
    if !lines.is_empty() {
        bail!("nothing was promoted, because the rules have errors in {target}:{lines}");
    }
    Ok(())
}

fn change(rule: &Rule, old: Option<&Arc<Rule>>) -> RuleChange {
    let differences = old.map(|old| differences(old, rule)).unwrap_or_default();
    let kind = match old {
        None => ChangeKind::Added,
        Some(_) if differences.is_empty() => ChangeKind::Unchanged,
        Some(_) => ChangeKind::Replaced,
    };
    RuleChange { rule_type: rule.rule_type().into(), name: rule.name().into(), kind, differences }
}

fn differences(old: &Rule, new: &Rule) -> Vec<String> {
    let [old, new] = [old, new].map(|rule| without_samples(&rule.body));
    match diff_rule(Some(&old), Some(&new)) {
        Some(diff) => diff.outline(),
        None => Vec::from_iter((!same_rule(Some(&old), Some(&new))).then(|| "layout changed".into())),
    }
}

fn text<'a>(settings: &'a JsonObject, key: &str) -> Option<&'a str> {
    settings.get(key)?.as_str()
}

fn is_call(shape: &JsonObject) -> bool {
    text(shape, "kind") == Some("call_rule")
}

/// The settings that will reach the same place from the other target. Their values may hold a password.
fn literal_settings(catalog: &Catalog, rule: &Rule, to: &str) -> Vec<String> {
    let mut warnings = Vec::new();
    for settings in shapes(rule).chain([&rule.body]) {
        let literal = |key| text(settings, key).filter(|value| !value.is_empty() && !value.contains("${"));
        let name = text(settings, "id").map_or_else(|| rule.name().into(), |id| format!("{} › {id}", rule.name()));
        for (key, place) in ["connection", "url", "path"].into_iter().filter_map(|key| Some((key, literal(key)?))) {
            let (path, from) = (place.strip_prefix("sqlite:").unwrap_or(place), catalog.target());
            let is_relative = !path.contains("://") && !std::path::Path::new(path).has_root();
            let effect = match (key, is_relative) {
                ("path", true) => continue,
                (_, true) if path != place => format!("reads the database of {from} until it has written its own"),
                _ => format!("uses the same one as {from}"),
            };
            warnings
                .push(format!("{name} has a literal {key}, so {to} {effect}. A parameter can differ for each target."));
        }
        if is_call(settings) {
            let callee = text(settings, "rule").unwrap_or("its rule");
            let other_client = literal("client").filter(|client| *client != catalog.client());
            let place = match (other_client, literal("target")) {
                (Some(client), _) => format!("another client, {client}"),
                (None, Some(target)) => format!("the literal target {target}"),
                (None, None) => continue,
            };
            warnings.push(format!(
                "{name} calls {callee} in {place}. The call stays as it is, and {callee} is not copied for it."
            ));
        }
    }
    warnings
}

/// What the promotion does to the other rules of the target, and they to it.
fn side_effects(source: &Catalog, before: &Catalog, after: &Catalog, rules: &[Arc<Rule>]) -> Vec<String> {
    let to = after.target();
    let hidden = rules.iter().filter(|rule| overriding(source, rule).is_none()).filter_map(|rule| {
        let winner = overriding(after, twin(after, rule)?)?;
        Some(format!("{to} has {} in {} too, and that version wins over this one.", rule.name(), winner.ruleset()))
    });
    let (earlier, later) = (Checker::new(before), Checker::new(after));
    let broken = after.rules().iter().filter_map(|rule| {
        let error = first_error(&later, rule)?;
        let was_sound = first_error(&earlier, before.by_id(&rule.id)?).is_none();
        was_sound.then(|| format!("{} in {to} gets an error; promote it too: {}", rule.name(), error.message))
    });
    hidden.chain(broken).collect()
}
