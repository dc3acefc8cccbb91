//! `promote` and `targets`.

use flowloom_app::project::rules_named;
use flowloom_app::targets::{ChangeKind, has_written_secret};
use flowloom_model::Result;
use serde_json::json;

use super::{Context, Exit};
use crate::{output, say};

pub fn promote(context: &Context, rule: &str, to: &str, dry_run: bool) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let promotion = project.promote(&catalog, &rules_named(&catalog, rule, &[])?, to, |_| Ok(!dry_run))?;
    let count = |kind| promotion.changes.iter().filter(|change| change.kind == kind).count();
    for change in &promotion.changes {
        let (noun, name) = (change.rule_type.replace('_', " "), &change.name);
        match change.kind {
            ChangeKind::Added => say!("adds the {noun} {name}"),
            ChangeKind::Replaced => say!("replaces the {noun} {name} ({})", change.differences.join(", ")),
            ChangeKind::Unchanged => {}
        }
    }
    if promotion.tests_passed > 0 {
        say!("{} passed", crate::terminal::counted(promotion.tests_passed as u64, "test"));
    }
    promotion.warnings.iter().for_each(|warning| say!("warning: {warning}"));
    let [added, replaced, unchanged] = [ChangeKind::Added, ChangeKind::Replaced, ChangeKind::Unchanged].map(count);
    let verb = if dry_run { "Would promote" } else { "Promoted" };
    say!("{verb} {rule} to {to}: {added} new, {replaced} replaced, {unchanged} unchanged.");
    Ok(Exit::Fine)
}

pub fn targets(context: &Context, set: &[(String, String)], unset: &[String]) -> Result<Exit> {
    let project = context.project()?;
    set.iter().try_for_each(|(name, value)| project.set_parameter_value(name, Some(value)))?;
    for (name, _) in set.iter().filter(|(name, value)| has_written_secret(name, value)) {
        say!("warning: {name} keeps its password in the project's database; write ${{secret.NAME}} in its place");
    }
    unset.iter().try_for_each(|name| project.set_parameter_value(name, None))?;
    let record = |name: &String| {
        let target = project.at(name)?;
        let rules = target.snapshot()?.saved.rules().len();
        Ok(json!({"target": name, "rules": rules, "parameters": target.parameter_values()?}).to_string())
    };
    output::print_records(project.targets()?.iter().map(record).collect::<Result<Vec<_>>>()?)?;
    Ok(Exit::Fine)
}
