//! `history`, `restore`, `diff`, `merge` and `sync`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use flowloom_app::history::Version;
use flowloom_app::history::compare::{self, Difference, Keep, Mark, RuleDiff};
use flowloom_app::history::folder::Settlement;
use flowloom_app::transfer;
use flowloom_model::definition::{self, EXTENSION};
use flowloom_model::rule::RuleKey;
use flowloom_model::{JsonObject, Result, bail};
use serde_json::json;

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
#[command(after_help = "It also takes the arguments that git gives to an external diff.")]
pub struct Diff {
    /// A file, a folder, or RULE@N, RULE@saved or RULE@draft. RULE alone compares its saved version with its draft
    #[arg(value_name = "A B", required = true, num_args = 1..=9)]
    sides: Vec<OsString>,
    /// Print the differences as one JSON array
    #[arg(long)]
    json: bool,
    /// Exit with 1 when anything differs
    #[arg(long)]
    exit_code: bool,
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

/// Git stands an empty file, or /dev/null, in for a version that is not there.
fn read_version(path: &Path) -> Result<Vec<JsonObject>> {
    let is_empty = path == Path::new("/dev/null") || path.metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
    if is_empty { Ok(Vec::new()) } else { transfer::read(path) }
}

/// One side of a comparison.
enum Operand {
    Definitions(Vec<JsonObject>),
    Rule(Option<JsonObject>),
}

impl Operand {
    fn read(context: &Context, side: &Path) -> Result<Self> {
        let text = side.to_string_lossy();
        if side.exists() || text.ends_with(".json") || text.contains(std::path::is_separator) {
            return read_version(side).map(Self::Definitions);
        }
        let (name, version) = text.rsplit_once('@').unwrap_or((&text, "saved"));
        Self::of_rule(context, name, version.parse()?)
    }

    fn of_rule(context: &Context, name: &str, version: Version) -> Result<Self> {
        let project = context.project()?;
        Ok(Self::Rule(project.rule_at(&project.rule_with_history(name)?.id, version)?.map(|rule| rule.body.clone())))
    }

    /// Beside one rule, only its namesake in a definition counts.
    fn beside<'a>(&'a self, other: &Self) -> Option<&'a JsonObject> {
        match (self, other) {
            (Self::Rule(rule), _) => rule.as_ref(),
            (Self::Definitions(rules), Self::Rule(Some(rule))) => {
                rules.iter().find(|it| RuleKey::of(it) == RuleKey::of(rule))
            }
            _ => None,
        }
    }
}

fn diff(context: &Context, args: &Diff) -> Result<Exit> {
    let (before, after) = match Vec::from_iter(args.sides.iter().map(Path::new))[..] {
        [path, old, _, _, new, _, _] | [_, old, _, _, new, _, _, path, _] => return diff_for_git(path, old, new),
        [path] if std::env::var_os("GIT_DIFF_PATH_TOTAL").is_some() => {
            return print_lines([format!("{}: not merged yet", path.display())]);
        }
        [a, b] => (Operand::read(context, a)?, Operand::read(context, b)?),
        [only] => match only.to_string_lossy() {
            text if text.ends_with(EXTENSION) => bail!("name a second definition to compare {text} with"),
            text => {
                let (name, from) = text.rsplit_once('@').unwrap_or((&text, "saved"));
                let to = if from == "saved" { Version::Draft } else { Version::Saved };
                (Operand::of_rule(context, name, from.parse()?)?, Operand::of_rule(context, name, to)?)
            }
        },
        _ => bail!("diff compares two things, A and B"),
    };
    let diffs = match (&before, &after) {
        (Operand::Definitions(before), Operand::Definitions(after)) => compare::diff(before, after),
        _ => Vec::from_iter(compare::diff_rule(before.beside(&after), after.beside(&before))),
    };
    if args.json {
        output::print(serde_json::to_string(&diffs)? + "\n")?;
    } else if diffs.is_empty() {
        say!("No differences, apart from any moves.");
    } else {
        print_lines(diffs.iter().flat_map(lines_of))?;
    }
    Ok(if args.exit_code && !diffs.is_empty() { Exit::Failed } else { Exit::Fine })
}

/// Git gives up on all its other files when an external diff fails, so a broken definition is only named.
fn diff_for_git(path: &Path, old: &Path, new: &Path) -> Result<Exit> {
    let lines = match read_version(old).and_then(|old| Ok(compare::diff(&old, &read_version(new)?))) {
        Ok(diffs) if diffs.is_empty() => vec!["  only moves or formatting".into()],
        Ok(diffs) => diffs.iter().flat_map(lines_of).collect(),
        Err(error) => vec![format!("  it can't be compared: {error}")],
    };
    print_lines(std::iter::once(format!("{}:", path.display())).chain(lines))
}

fn lines_of(diff: &RuleDiff) -> Vec<String> {
    let sign = |mark| match mark {
        Mark::Added => '+',
        Mark::Removed => '-',
        Mark::Changed => '~',
    };
    let line = |Difference { place, mark, before, after }| {
        format!("  {} {place}: {}", sign(mark), Vec::from_iter(before.into_iter().chain(after)).join("  →  "))
    };
    std::iter::once(format!("{} {}", sign(diff.mark), diff.rule)).chain(diff.lines().into_iter().map(line)).collect()
}

fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<Exit> {
    output::print(String::from_iter(lines.into_iter().map(|line| printable(&line) + "\n")))?;
    Ok(Exit::Fine)
}

fn merge([base, ours, theirs]: [&Path; 3], keep: Option<Side>) -> Result<Exit> {
    let read = |path, side| {
        read_version(path).map_err(|error| error.within(format!("nothing was merged, as {side} can't be read")))
    };
    let mut rules = compare::merge(&read(base, "the base")?, &read(ours, "ours")?, &read(theirs, "theirs")?)?;
    if let Some(side) = keep {
        rules =
            rules.iter().filter_map(|rule| compare::resolve(rule, side.into()).transpose()).collect::<Result<_>>()?;
    }
    transfer::write_beside_databases(ours, definition::write(&rules, true))?;
    let conflicts = compare::conflicts(&rules);
    if conflicts.is_empty() {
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
