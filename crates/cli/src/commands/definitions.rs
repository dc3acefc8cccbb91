//! `import` and `export`.

use std::path::{Path, is_separator};

use flowloom_app::Imported;
use flowloom_app::project::rules_named;
use flowloom_app::transfer::{self, Export};
use flowloom_engine::Checker;
use flowloom_model::catalog::VISIBLE_EVERYWHERE;
use flowloom_model::{Result, bail};

use super::{Context, Exit};
use crate::terminal::counted;
use crate::{args, output, say};

pub fn import(context: &Context, path: &Path) -> Result<Exit> {
    // Read first, so that a refused file creates no project.
    let rules = transfer::read(path)?;
    let total = counted(rules.len() as u64, "rule");
    let project = context.project_to_fill()?;
    let Imported { added, replaced, unchanged, replaced_drafts } = project.import(rules)?;
    say!("Imported {total}: {added} new, {replaced} replaced, {unchanged} unchanged.");
    say_replaced(&replaced_drafts);
    let catalog = &project.snapshot()?.saved;
    let shared = catalog.rules().iter().filter(|rule| VISIBLE_EVERYWHERE.contains(&rule.rule_type()));
    let winners =
        shared.filter(|rule| catalog.resolve(rule.rule_type(), rule.name(), None).is_some_and(|it| it.id == rule.id));
    winners.filter_map(|rule| catalog.ambiguity(rule, None)).for_each(|ambiguity| say!("note: {ambiguity}"));
    let problems = project.problems(&Checker::new(catalog), catalog.rules());
    let errors = problems.iter().filter(|problem| problem.is_error()).count();
    if errors > 0 {
        say!("The project has {}; see flowloom check.", counted(errors as u64, "error"));
    }
    Ok(Exit::Fine)
}

pub(super) fn say_replaced(drafts: &[String]) {
    if !drafts.is_empty() {
        say!("note: the unsaved edits to {} gave way, and are kept as revisions", drafts.join(", "));
    }
}

pub fn export(context: &Context, args: &args::Export) -> Result<Exit> {
    let (_, catalog) = context.open()?;
    let roots = args.rule.as_ref().map(|name| rules_named(&catalog, name, &[])).transpose()?;
    let export = Export::new(&catalog, roots.as_deref(), args.samples)?;
    if let Some([made, ..]) = roots.as_deref().filter(|_| export.is_empty()) {
        match catalog.manager_of(made) {
            Some((flow, shape)) => bail!("{} is made by {shape} in {}, so export that flow", made.name(), flow.name()),
            None => bail!("{} is in every project, so there is nothing to export", made.name()),
        }
    }
    for place in export.written_secrets() {
        say!("warning: the export holds the password that is written out in {place}; use ${{secret.NAME}} there");
    }
    match &args.to {
        None => output::print(export.text())?,
        Some(folder) if means_folder(folder) => {
            for other in export.to_folder(folder)? {
                say!("note: {} is not part of this export, but importing the folder would load it", other.display());
            }
        }
        Some(file) => export.to_file(file)?,
    }
    Ok(Exit::Fine)
}

fn means_folder(path: &Path) -> bool {
    match path.exists() {
        true => path.is_dir(),
        false => path.extension().is_none() || path.to_string_lossy().ends_with(is_separator),
    }
}
