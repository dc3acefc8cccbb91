//! Definitions on disk: one file, or a folder with one file a rule.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowloom_engine::Checker;
use flowloom_model::definition::{self, EXTENSION, MAX_BYTES};
use flowloom_model::rule::RuleKey;
use flowloom_model::{Catalog, Error, JsonObject, Result, Rule, bail};
use flowloom_store::project::require_unique_keys;
use flowloom_store::write_atomically;

use crate::targets::written_secrets;
use crate::testing::with_tests;

/// Reads a definition file, or all those in and below a folder.
pub fn read(path: &Path) -> Result<Vec<JsonObject>> {
    if !path.is_dir() {
        return read_file(path);
    }
    let files = definitions_in(path)?;
    if files.is_empty() {
        bail!("there is no *{EXTENSION} file in {}", path.display());
    }
    let definitions: Vec<_> = files.iter().map(|file| read_file(file)).collect::<Result<_>>()?;
    let mut seen = HashMap::new();
    let mut rules = Vec::new();
    for (file, rule) in files.iter().zip(&definitions).flat_map(|(file, all)| all.iter().map(move |it| (file, it))) {
        let key = RuleKey::of(rule);
        match seen.insert(key, (file, rule)) {
            None => rules.push(rule.clone()),
            Some((_, earlier)) if definition::write([earlier], true) == definition::write([rule], true) => {}
            Some((other, _)) => {
                bail!("{} and {} differ on the {} {}", other.display(), file.display(), key.rule_type, key.name)
            }
        }
    }
    Ok(rules)
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<JsonObject>> {
    let read = || {
        let file = File::open(path)?;
        definition::check_size(file.metadata()?.len())?;
        definition::parse(&std::io::read_to_string(file.take(MAX_BYTES as u64 + 1))?)
    };
    read().map_err(|error| error.within(path.display()))
}

/// In name order. Hidden files, such as the `._` twins that macOS makes, are passed over.
pub(crate) fn definitions_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let pattern = format!("{}/**/*{EXTENSION}", glob::Pattern::escape(&folder.to_string_lossy()));
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..Default::default() };
    glob::glob_with(&pattern, options).map_err(Error::new)?.map(|file| file.map_err(Error::new)).collect()
}

pub struct Export {
    rules: Vec<Arc<Rule>>,
    samples: bool,
}

impl Export {
    /// `roots` with all that they use and their tests or, without any, the whole catalog.
    pub fn new(catalog: &Catalog, roots: Option<&[Arc<Rule>]>, samples: bool) -> Result<Self> {
        let rules =
            roots.map_or_else(|| catalog.rules().to_vec(), |roots| with_tests(&Checker::new(catalog), catalog, roots));
        // Drafts may clash, and then the export could not be imported.
        require_unique_keys(&rules)?;
        Ok(Self { rules, samples })
    }

    pub fn is_empty(&self) -> bool {
        self.rules.is_empty()
    }

    pub fn text(&self) -> String {
        definition::write(self.rules.iter().map(|rule| &rule.body), self.samples)
    }

    /// Where an imported rule has a secret written out, as `Rule > setting`.
    pub fn written_secrets(&self) -> impl Iterator<Item = String> {
        let places = |rule: &Arc<Rule>| {
            Vec::from_iter(written_secrets(rule).iter().map(|field| format!("{} > {field}", rule.name())))
        };
        self.rules.iter().flat_map(places)
    }

    pub fn to_file(&self, path: &Path) -> Result<()> {
        write_beside_databases(path, self.text())
    }

    /// Gives the definitions that were in the folder already and are not part of this export. They are left alone.
    pub fn to_folder(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let mut files = BTreeMap::new();
        for rule in &self.rules {
            let name = file_name(rule.key());
            if let Some((_, other)) = files.insert(name.to_lowercase(), (name, rule)) {
                bail!("{} and {} would get the same file name; export to one file", other.name(), rule.name());
            }
        }
        std::fs::create_dir_all(folder).map_err(|error| Error::new(error).within(folder.display()))?;
        for (name, rule) in files.values() {
            write_atomically(&folder.join(name), definition::write([&rule.body], self.samples))?;
        }
        let is_ours = |file: &PathBuf| {
            file.file_name().is_some_and(|name| files.contains_key(&name.to_string_lossy().to_lowercase()))
        };
        Ok(definitions_in(folder)?.into_iter().filter(|file| !is_ours(file)).collect())
    }
}

/// Writes a file that the user named, unless a slip of the hand would replace a database with it.
pub fn write_beside_databases(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let mut start = [0; 16];
    let has_start = path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok();
    if has_start && &start == b"SQLite format 3\0" {
        bail!("{} is a database, which Flowloom won't write over", path.display());
    }
    write_atomically(path, contents)
}

/// Depends on the key alone, so a rule keeps its file from one export to the next. The hash tells apart keys that
/// differ only in class, ruleset, letter case or in what had to be left out.
pub(crate) fn file_name(key: RuleKey) -> String {
    let escaped = |text: &str| -> String {
        text.chars().take(60).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect()
    };
    let bytes = [key.rule_type, key.name, key.class, key.ruleset].join("\0").into_bytes();
    let fnv = bytes.iter().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193));
    format!("{}-{}-{fnv:08x}{EXTENSION}", escaped(key.rule_type), escaped(key.name))
}
