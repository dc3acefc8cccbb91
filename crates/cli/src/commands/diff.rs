//! `diff`, also as git's external diff.

use std::ffi::OsString;
use std::path::Path;

use clap::Args;
use flowloom_app::history::Version;
use flowloom_app::history::compare::{self, Difference, Mark, RuleDiff};
use flowloom_app::transfer;
use flowloom_model::definition::EXTENSION;
use flowloom_model::rule::RuleKey;
use flowloom_model::{JsonObject, Result, bail};

use super::{Context, Exit};
use crate::terminal::printable;
use crate::{output, say};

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

/// Git stands an empty file, or /dev/null, in for a version that is not there.
pub fn read_version(path: &Path) -> Result<Vec<JsonObject>> {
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

pub fn diff(context: &Context, args: &Diff) -> Result<Exit> {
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
