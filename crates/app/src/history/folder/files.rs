//! The definitions in a linked folder. Only files that were found there, or that are named after a rule, are written.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::thread;

use flowloom_model::rule::RuleKey;
use flowloom_model::{Error, JsonObject, Result, bail, definition};
use flowloom_store::project::storable_text;
use flowloom_store::write_atomically;

use super::{FileProblem, Settlement, side_for};
use crate::history::compare::{conflicts, resolve};
pub(super) use crate::transfer::definitions_in as list;
use crate::transfer::read_file;

/// Each file waits for the disk, which can finish several in one go.
const WRITES_AT_ONCE: usize = 8;

#[derive(Default)]
pub struct Files {
    folder: PathBuf,
    /// The rules of each file that could be read, by its path within the folder.
    pub readable: BTreeMap<String, Vec<JsonObject>>,
    /// The files that are left alone.
    pub unusable: BTreeSet<String>,
    /// The files whose conflicts from a merge were settled just now.
    pub settled: BTreeSet<String>,
    pub problems: Vec<FileProblem>,
}

impl Files {
    pub fn read(folder: &Path, settlement: Option<&Settlement>) -> Result<Self> {
        let mut files = Self { folder: folder.into(), ..Self::default() };
        for path in list(folder)? {
            let name = path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into_owned();
            if let Err(error) = files.take(&name, settlement) {
                let message = error.to_string();
                let reason = message.strip_prefix(&format!("{}: ", path.display())).unwrap_or(&message);
                files.problems.push(FileProblem::new(&name, reason));
                files.unusable.insert(name);
            }
        }
        Ok(files)
    }

    fn take(&mut self, name: &str, settlement: Option<&Settlement>) -> Result<()> {
        let path = self.folder.join(name);
        if !path.is_file() || !dunce::canonicalize(&path)?.starts_with(&self.folder) {
            bail!("it is not a plain file inside the folder");
        }
        let mut rules = read_file(&path)?;
        rules.iter().try_for_each(|rule| storable_text(rule).map(drop))?;
        let conflicts = conflicts(&rules);
        match side_for(settlement, name) {
            _ if conflicts.is_empty() => {}
            Some(keep) => {
                rules = rules.iter().filter_map(|rule| resolve(rule, keep).transpose()).collect::<Result<_>>()?;
                self.write(name, &rules)?;
                self.settled.insert(name.into());
            }
            None => {
                let problem = FileProblem::new(name, "a merge has left conflicts in it");
                self.problems.push(FileProblem { conflicts, from_merge: true, ..problem });
                self.unusable.insert(name.into());
            }
        }
        self.readable.insert(name.into(), rules);
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.readable.is_empty() && self.unusable.is_empty()
    }

    /// Each rule, with all the files that hold it.
    pub fn by_key(&self) -> BTreeMap<RuleKey<'_>, Vec<(&str, &JsonObject)>> {
        let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, rules) in &self.readable {
            rules.iter().for_each(|rule| found.entry(RuleKey::of(rule)).or_default().push((name.as_str(), rule)));
        }
        found
    }

    /// Gives the files that could not be written.
    pub fn write_all(&self, contents: &[&(String, Vec<JsonObject>)]) -> Vec<FileProblem> {
        let write = |(name, rules): &&(String, Vec<_>)| Some(FileProblem::new(name, self.write(name, rules).err()?));
        thread::scope(|scope| {
            let shares = contents.chunks(contents.len().div_ceil(WRITES_AT_ONCE).max(1));
            let writers = shares.map(|share| scope.spawn(move || Vec::from_iter(share.iter().filter_map(write))));
            let writers: Vec<_> = writers.collect();
            writers.into_iter().flat_map(|writer| writer.join().unwrap_or_else(|panic| resume_unwind(panic))).collect()
        })
    }

    /// A file without rules is removed.
    fn write(&self, name: &str, rules: &[JsonObject]) -> Result<()> {
        let path = self.folder.join(name);
        if rules.is_empty() {
            return std::fs::remove_file(&path).map_err(|error| Error::new(error).within("it can't be removed"));
        }
        write_atomically(&path, definition::write(rules, true))
    }
}
