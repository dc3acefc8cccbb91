//! Tells git to merge and compare definitions through Flowloom, and to leave the databases out.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use flowloom_model::{Error, Result, bail};
use flowloom_store::write_atomically;

use crate::Project;

const ATTRIBUTES: &str = "*.flow.json merge=flowloom diff=flowloom text eol=lf";
const IGNORED: [&str; 3] = ["/flowloom.db*", "/flowloom-*.db*", "/.flowloom/"];

static IS_COMMAND_LINE: AtomicBool = AtomicBool::new(false);

/// Says that git can run this very program, whatever its file is called.
pub fn offer_to_git() {
    IS_COMMAND_LINE.store(true, Ordering::Relaxed);
}

impl Project {
    pub(super) fn keep_databases_out_of_git(&self) -> Result<()> {
        add_lines(&self.folder().join(".gitignore"), &IGNORED)
    }

    /// A linked folder that is in no repository becomes one. Git keeps its settings for each clone.
    pub fn set_up_git(&self, trust: bool) -> Result<()> {
        let (folder, program) = (self.allowed_folder(trust)?, command_line()?);
        // Git runs these through a shell, on Windows too.
        let program = format!("'{}'", program.to_string_lossy().replace('\'', r"'\''"));
        if git(&folder, &["rev-parse", "--git-dir"]).is_err() && !folder.ancestors().any(|it| it.join(".git").exists())
        {
            git(&folder, &["init"])?;
        }
        git(&folder, &["config", "merge.flowloom.name", "Flowloom definitions"])?;
        git(&folder, &["config", "merge.flowloom.driver", &format!("{} merge %O %A %B", program.replace('%', "%%"))])?;
        git(&folder, &["config", "diff.flowloom.command", &format!("{program} diff --")])?;
        add_lines(&folder.join(".gitattributes"), &[ATTRIBUTES])?;
        self.keep_databases_out_of_git()
    }

    pub fn is_git_set_up(&self) -> Result<bool> {
        let folder = self.allowed_folder(false)?;
        let has_attributes = lines_of(&folder.join(".gitattributes")).is_ok_and(|text| text.contains("merge=flowloom"));
        Ok(has_attributes && git(&folder, &["config", "--get", "merge.flowloom.driver"]).is_ok())
    }
}

/// The `flowloom` command: this program, one beside the desktop app, or one on the PATH.
fn command_line() -> Result<PathBuf> {
    if IS_COMMAND_LINE.load(Ordering::Relaxed) {
        return Ok(std::env::current_exe()?);
    }
    let name = format!("flowloom{}", std::env::consts::EXE_SUFFIX);
    let beside = std::env::current_exe()?.with_file_name(&name);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join(&name));
    let found = std::iter::once(beside).chain(on_path).find(|program| program.is_file());
    found.ok_or_else(|| Error::new("the flowloom command is neither beside the app nor on the PATH, and git needs it"))
}

fn git(folder: &Path, args: &[&str]) -> Result<()> {
    let output = Command::new("git").arg("-C").arg(folder).args(args).stdin(Stdio::null()).output();
    let output = output.map_err(|error| Error::new(error).within("can't run git"))?;
    if !output.status.success() {
        bail!("git {} failed: {}", args[0], String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(())
}

/// A link could lead anywhere, and git itself does not follow one for these files.
fn lines_of(path: &Path) -> Result<String> {
    match path.symlink_metadata() {
        Err(_) => Ok(String::new()),
        Ok(found) if found.is_file() => {
            std::fs::read_to_string(path).map_err(|error| Error::new(error).within(path.display()))
        }
        Ok(_) => bail!("{} is not a plain file", path.display()),
    }
}

fn add_lines(path: &Path, wanted: &[&str]) -> Result<()> {
    let text = lines_of(path)?;
    let missing: Vec<&str> = wanted.iter().copied().filter(|line| !text.lines().any(|it| it == *line)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write_atomically(path, format!("{text}{gap}{}\n", missing.join("\n")))
}
