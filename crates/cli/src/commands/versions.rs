//! `history`, `restore`, `merge` and `sync`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use flowloom_app::history::Version;
use flowloom_app::history::compare::{self, Keep};
use flowloom_app::history::folder::Settlement;
use flowloom_app::transfer;
use flowloom_model::definition;
use flowloom_model::{Result, bail};
use serde_json::json;

use super::diff::{Diff, diff, read_version};
use super::{Context, Exit};
use crate::terminal::{counted, printable};
use crate::{output, say};

#[derive(Subcommand)]
pub enum Command {
    /// List a rule's revisions, the latest first, or all the rules that have any
    History {
        /// NAME or TYPE:NAME, also of a deleted rule
        rule: Option<String>,
    },
    /// Make an earlier revision the rule's unsaved draft
    Restore {
        #[arg(value_name = "RULE@REVISION")]
        revision: String,
        /// Save it too, as a new revision
        #[arg(long)]
        save: bool,
    },
    /// List what differs between two definitions, folders or revisions, ignoring moves
    Diff(Diff),
    /// Merge the changes from BASE to THEIRS into the file OURS, as a git merge driver
    Merge {
        base: PathBuf,
        ours: PathBuf,
        theirs: PathBuf,
        /// Settle every conflict this way
        #[arg(long, value_name = "SIDE")]
        keep: Option<Side>,
    },
    /// Bring the project and its linked folder of definitions in step
    Sync(Sync),
}

#[derive(Args)]
pub struct Sync {
    /// Link this folder first, creating it and the project if need be
    folder: Option<PathBuf>,
    /// Settle every conflict this way; between the project and the folder, ours is the project
    #[arg(long, value_name = "SIDE")]
    keep: Option<Side>,
    /// Make git merge and compare the folder's definitions through Flowloom
    #[arg(long)]
    set_up_git: bool,
    /// Remove the link, and leave the files
    #[arg(long, conflicts_with_all = ["folder", "keep", "set_up_git"])]
    unlink: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Side {
    Ours,
    Theirs,
    /// Where each side added to a list: ours, then theirs
    Both,
}

impl From<Side> for Keep {
    fn from(side: Side) -> Self {
        match side {
            Side::Ours => Self::Ours,
            Side::Theirs => Self::Theirs,
            Side::Both => Self::Both,
        }
    }
}

pub fn execute(context: &Context, command: Command) -> Result<Exit> {
    match command {
        Command::History { rule } => history(context, rule.as_deref()),
        Command::Restore { revision, save } => restore(context, &revision, save),
        Command::Diff(args) => diff(context, &args),
        Command::Merge { base, ours, theirs, keep } => merge([&base, &ours, &theirs], keep),
        Command::Sync(args) => sync(context, &args),
    }
}

fn history(context: &Context, name: Option<&str>) -> Result<Exit> {
    let (project, mut records) = (context.project()?, Vec::new());
    if let Some(name) = name {
        let id = &project.rule_with_history(name)?.id;
        let mut earlier = None;
        for revision in project.revisions(id)? {
            let rule = project.rule_at(id, Version::Revision(revision.number))?.map(|rule| rule.body.clone());
            let changes = compare::diff_rule(earlier.as_ref(), rule.as_ref()).map_or(0, |diff| diff.lines().len());
            records.push(json!({
                "revision": revision.number, "created": revision.created, "reason": revision.reason,
                "changes": changes, "saved": revision.is_saved,
            }));
            earlier = rule;
        }
        records.reverse();
    } else {
        let snapshot = project.snapshot()?;
        for rule in project.rules_with_history()? {
            records.push(json!({
                "type": rule.rule_type(), "name": rule.name(), "ruleset": rule.ruleset(),
                "revisions": project.revisions(&rule.id)?.len(), "deleted": !snapshot.entries.contains_key(&rule.id),
                "id": rule.id,
            }));
        }
    }
    output::print_records(records.iter().map(ToString::to_string))?;
    Ok(Exit::Fine)
}

fn restore(context: &Context, revision: &str, save: bool) -> Result<Exit> {
    let Some((name, Ok(number))) = revision.rsplit_once('@').map(|(name, number)| (name, number.parse())) else {
        bail!("name the revision, as in {revision}@2; flowloom history lists them");
    };
    let project = context.project()?;
    project.restore(&project.rule_with_history(name)?.id, number, save)?;
    match save {
        true => say!("Saved revision {number} of {name} as its latest."),
        false => say!("Revision {number} of {name} is now its draft. Save it in the designer, or add --save."),
    }
    Ok(Exit::Fine)
}

fn merge([base, ours, theirs]: [&Path; 3], keep: Option<Side>) -> Result<Exit> {
    let read = |path, side| {
        read_version(path).map_err(|error| error.within(format!("nothing was merged, as {side} can't be read")))
    };
    let sides = [read(base, "the base")?, read(ours, "ours")?, read(theirs, "theirs")?];
    let mut rules = compare::merge(&sides[0], &sides[1], &sides[2])?;
    if let Some(side) = keep {
        rules =
            rules.iter().filter_map(|rule| compare::resolve(rule, side.into()).transpose()).collect::<Result<_>>()?;
    }
    transfer::write_beside_databases(ours, definition::write(&rules, true))?;
    let conflicts = compare::conflicts(&rules);
    if conflicts.is_empty() {
        compare::remarks(&rules, [&sides[1], &sides[2]]).iter().for_each(|it| say!("warning: {}", printable(it)));
        return Ok(Exit::Fine);
    }
    conflicts.iter().for_each(|conflict| say!("conflict: {conflict}"));
    say!("{}. The file holds both sides, at \"<<<<<<< ours\".", counted(conflicts.len() as u64, "conflict"));
    Ok(Exit::Failed)
}

fn sync(context: &Context, args: &Sync) -> Result<Exit> {
    let project = if args.folder.is_some() { context.project_to_fill()? } else { context.project()? };
    if args.unlink {
        return project.unlink_folder().map(|()| Exit::Fine);
    }
    if let Some(folder) = &args.folder {
        project.link_folder(folder)?;
    }
    let settlement = args.keep.map(|side| Settlement { file: None, keep: side.into() });
    let report = project.sync(context.trust, settlement.as_ref())?;
    report.brought_in.iter().for_each(|rule| say!("from the folder: {rule}"));
    report.written.iter().for_each(|rule| say!("to the folder: {rule}"));
    if args.set_up_git {
        project.set_up_git(context.trust)?;
        say!("Git now merges and compares these definitions through Flowloom.");
    }
    for problem in &report.problems {
        say!("error: {}: {}", problem.file, problem.message);
        problem.conflicts.iter().for_each(|conflict| say!("conflict: {conflict}"));
    }
    if report.problems.iter().any(|problem| !problem.conflicts.is_empty()) {
        say!("Edit either side, or settle the conflicts with --keep ours or --keep theirs.");
    }
    if report.problems.is_empty() {
        say!("The project and the folder are in step.");
        return Ok(Exit::Fine);
    }
    Ok(Exit::Failed)
}
