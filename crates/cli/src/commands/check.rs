//! `check`, and diagnostics as people read them.

use flowloom_app::project::{rules_named, with_all_used};
use flowloom_engine::Checker;
use flowloom_model::text::pointer_unescaped;
use flowloom_model::{Catalog, Diagnostic, Result};
use serde_json::Value;

use super::{Context, Exit};
use crate::terminal::{counted, printable};
use crate::{output, say};

/// How many characters are shown on each side of the faulty text.
const CONTEXT: usize = 50;

pub fn check(context: &Context, rule: Option<&str>, json: bool) -> Result<Exit> {
    let (project, catalog) = context.open()?;
    let checker = Checker::new(&catalog);
    let rules = match rule {
        Some(name) => with_all_used(&checker, &rules_named(&catalog, name, &[])?),
        None => catalog.rules().to_vec(),
    };
    let problems = project.problems(&checker, &rules);
    let errors = problems.iter().filter(|problem| problem.is_error()).count() as u64;
    if json {
        output::print(serde_json::to_string(&problems)? + "\n")?;
    } else {
        output::print(problems.iter().map(|problem| render(&catalog, problem) + "\n").collect::<String>())?;
        let warnings = counted(problems.len() as u64 - errors, "warning");
        say!("Checked {}: {}, {warnings}.", counted(rules.len() as u64, "rule"), counted(errors, "error"));
    }
    Ok(if errors > 0 { Exit::Failed } else { Exit::Fine })
}

pub(super) fn render(catalog: &Catalog, problem: &Diagnostic) -> String {
    let severity = if problem.is_error() { "error" } else { "warning" };
    let field = problem.field.as_deref().map(pointer_unescaped);
    let place = [Some(problem.rule.clone()), problem.shape.clone(), field];
    let place = place.into_iter().flatten().collect::<Vec<_>>().join(" > ");
    let excerpt = field_text(catalog, problem).zip(problem.span).map(|(text, span)| underlined(text, span));
    let (message, place) = (printable(&problem.message), printable(&place));
    format!("{severity}: {message}\n  at {place}\n{}", excerpt.unwrap_or_default())
}

fn field_text<'a>(catalog: &'a Catalog, problem: &Diagnostic) -> Option<&'a str> {
    let (rule, field) = (&catalog.by_id(&problem.rule_id)?.body, problem.field.as_ref()?);
    let owner = match &problem.shape {
        Some(id) => rule.get("shapes")?.as_array()?.iter().find(|shape| shape["id"] == **id)?.as_object()?,
        None => rule,
    };
    let (key, deeper) = field.split_at(field.find('/').unwrap_or(field.len()));
    owner.get(key)?.pointer(deeper).and_then(Value::as_str)
}

fn underlined(text: &str, [start, end]: [usize; 2]) -> String {
    let skipped = start.saturating_sub(CONTEXT);
    let shown = text.chars().take(end + CONTEXT).skip(skipped).map(|c| if c.is_control() { ' ' } else { c });
    let marks = "^".repeat(end.saturating_sub(start).max(1));
    format!("     {}\n     {}{marks}\n", shown.collect::<String>(), " ".repeat(start - skipped))
}
