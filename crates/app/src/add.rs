//! Makes a class and a data set for a file or for pasted cells.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::path::{Path, PathBuf};

use flowloom_engine::Checker;
use flowloom_model::rule::{DEFAULT_RULESET, parse_ruleset};
use flowloom_model::{Catalog, Error, JsonObject, Result, Rule, bail};
use serde_json::{Value, json};

use crate::api::Description;
use crate::{Project, names};

const DATA_FOLDER: &str = "data";

pub struct FileChoice<'a> {
    pub path: &'a Path,
    /// Whether a file outside the project is copied into it.
    pub copy_in: bool,
    /// File settings that the user has decided.
    pub settings: &'a JsonObject,
    /// In place of the file's stem.
    pub name: Option<&'a str>,
    /// Whether rules made earlier for this file are replaced. Otherwise the new ones get other names.
    pub replace: bool,
}

impl Project {
    /// Reads the whole file. Choosing a file outside the project trusts its path.
    pub fn describe_file(&self, catalog: &Catalog, choice: &FileChoice) -> Result<Description> {
        if let Some(address) = choice.path.to_str().filter(|path| flowloom_datasets::is_address(path)) {
            return self.describe_address(catalog, address, choice);
        }
        let path = located(choice.path)?;
        let mut given = choice.settings.clone();
        given.insert("path".into(), "".into());
        let found = flowloom_formats::describe(&path, &serde_json::from_value(given.into())?)?;
        let file_name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (setting, outside) = self.place(&path, choice.copy_in)?;
        let wanted = choice.name.unwrap_or(split_extension(&file_name).0);
        Ok(Description { outside, ..describe_stored(catalog, wanted, &setting, choice.replace, found) })
    }

    /// The path setting for a file that the user chose, and whether it is still outside the project, and so trusted.
    pub(crate) fn place(&self, path: &Path, copy_in: bool) -> Result<(String, bool)> {
        let mut path = located(path)?;
        if copy_in && !self.holds(&path) {
            path = self.receive(&path.file_name().unwrap_or_default().to_string_lossy(), File::open(&path)?)?;
        }
        let outside = !self.holds(&path);
        if outside {
            self.runs().allow_path(&path)?;
        }
        Ok((self.path_setting(&path)?, outside))
    }

    /// Stores a file in the project's data folder. It never replaces a file, and reuses one with the same bytes.
    pub fn receive(&self, name: &str, mut contents: impl Read) -> Result<PathBuf> {
        if name.is_empty() || name.starts_with('.') || name.contains(['/', '\\', ':', '\0']) {
            bail!("{name:?} can't be the name of a file in the project");
        }
        let folder = self.folder().join(DATA_FOLDER);
        let mut store = || -> io::Result<PathBuf> {
            std::fs::create_dir_all(&folder)?;
            let mut copy = tempfile::Builder::new().make_in(&folder, |path| File::create_new(path))?;
            io::copy(&mut contents, copy.as_file_mut())?;
            copy.as_file().sync_all()?;
            let (stem, extension) = split_extension(name);
            for path in names::candidates(stem, '_').map(|stem| folder.join(stem + extension)) {
                copy = match copy.persist_noclobber(&path) {
                    Ok(_) => return Ok(path),
                    Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => refusal.file,
                    Err(refusal) => return Err(refusal.error),
                };
                if path.is_file() && same_bytes(copy.path(), &path)? {
                    return Ok(path);
                }
            }
            unreachable!("the candidates never end")
        };
        store().map_err(|error| Error::new(error).within(format!("can't copy {name} into the project")))
    }

    /// A link in the project to a file outside counts as outside.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        dunce::canonicalize(path).is_ok_and(|real| real.starts_with(self.folder()))
    }

    /// Spells a path so that it means this one file: relative inside the project, and with no live `*`, `[` or `${`.
    fn path_setting(&self, path: &Path) -> Result<String> {
        let Some(text) = path.strip_prefix(self.folder()).unwrap_or(path).to_str() else {
            bail!("the path {} is not Unicode; rename the file", path.display());
        };
        Ok(glob::Pattern::escape(&text.replace(std::path::MAIN_SEPARATOR, "/")).replace("${", "[$]{"))
    }
}

/// With `replace`, the rules that were made earlier for this path give way.
pub(crate) fn describe_stored(
    catalog: &Catalog,
    wanted: &str,
    path: &str,
    replace: bool,
    mut found: flowloom_formats::Description,
) -> Description {
    // Where the wanted name was taken, the earlier ones have a number.
    let names = names::candidates(wanted, '_').take(if replace { catalog.rules().len() + 1 } else { 0 });
    let earlier =
        names.filter_map(|name| catalog.resolve("data_set", &name, None)).find(|rule| rule.text("path") == Some(path));
    let replaced = earlier.map(|rule| Checker::new(catalog).uses(rule)).unwrap_or_default();
    let kept = catalog.rules().iter().filter(|rule| replaced.iter().all(|old| old.id != rule.id));
    let mut storage = object(json!({"kind": "file", "path": path}));
    storage.append(&mut found.settings);
    let ruleset = open_ruleset(catalog, earlier.map_or(DEFAULT_RULESET, |rule| rule.ruleset()));
    describe(kept.map(|rule| &**rule), wanted, &ruleset, found, storage)
}

pub fn describe_cells(catalog: &Catalog, text: &str, name: &str) -> Result<Description> {
    let (found, records) = flowloom_formats::describe_cells(text)?;
    let storage = object(json!({"kind": "inline", "records": records}));
    let ruleset = open_ruleset(catalog, DEFAULT_RULESET);
    Ok(describe(catalog.rules().iter().map(|rule| &**rule), name, &ruleset, found, storage))
}

pub(crate) fn describe<'a>(
    kept: impl Iterator<Item = &'a Rule>,
    wanted: &str,
    ruleset: &str,
    found: flowloom_formats::Description,
    mut storage: JsonObject,
) -> Description {
    let kept: Vec<&Rule> = kept.filter(|rule| matches!(rule.rule_type(), "class" | "data_set" | "report")).collect();
    let mut taken: HashSet<String> = kept.iter().map(|rule| rule.name().into()).collect();
    // A class called Bank would become the parent of Bank-Data.
    let heirs = kept.iter().filter(|rule| rule.rule_type() == "class" && rule.text("extends").is_none());
    taken.extend(heirs.flat_map(|rule| rule.name().match_indices('-').map(|(end, _)| rule.name()[..end].into())));
    let mut unused = |wanted: &str| {
        let wanted = if wanted.trim().is_empty() { "Data" } else { wanted };
        names::candidates(wanted, '_').find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    let name = unused(wanted);
    let mut rules: Vec<JsonObject> = found.classes(&name, &mut unused).into_iter().map(object).collect();
    for class in rules.iter_mut().filter(|class| class["name"].as_str().is_some_and(|name| name.contains('-'))) {
        class.shift_insert(2, "extends".into(), "".into());
    }
    let mut data_set = object(json!({"type": "data_set", "name": name, "class": name}));
    data_set.append(&mut storage);
    rules.push(data_set);
    if ruleset != DEFAULT_RULESET {
        rules.iter_mut().for_each(|rule| _ = rule.insert("ruleset".into(), ruleset.into()));
    }
    Description { rules, questions: found.questions, notes: found.notes, outside: false }
}

/// The wanted ruleset version or, when that is locked, the first later one that is not.
pub(crate) fn open_ruleset(catalog: &Catalog, wanted: &str) -> String {
    let later = parse_ruleset(wanted).into_iter().flat_map(|(name, [major, minor, patch])| {
        (u64::from(patch) + 1..).map(move |patch| format!("{name}:{major:02}-{minor:02}-{patch:02}"))
    });
    std::iter::once(wanted.into()).chain(later).find(|ruleset| !catalog.is_locked(ruleset)).unwrap_or(wanted.into())
}

/// Resolves the folder but keeps the file's own name, which may be that of a link.
fn located(path: &Path) -> Result<PathBuf> {
    let refusal = |error| Error::new(error).within(path.display());
    if !std::fs::metadata(path).map_err(refusal)?.is_file() {
        bail!("{} is not a file", path.display());
    }
    let path = std::path::absolute(path)?;
    let folder = dunce::canonicalize(path.parent().unwrap_or(&path))?;
    Ok(folder.join(path.file_name().unwrap_or_default()))
}

/// `orders.2026.csv.gz` gives `orders.2026` and `.csv.gz`.
pub(crate) fn split_extension(name: &str) -> (&str, &str) {
    let last_dot = |name: &str| name.rfind('.').filter(|dot| *dot > 0).unwrap_or(name.len());
    let dot = last_dot(name);
    let compressed = [".gz", ".zst"].iter().any(|suffix| name[dot..].eq_ignore_ascii_case(suffix));
    name.split_at(if compressed { last_dot(&name[..dot]) } else { dot })
}

fn same_bytes(a: &Path, b: &Path) -> io::Result<bool> {
    let (mut a, mut b) = (BufReader::new(File::open(a)?), BufReader::new(File::open(b)?));
    loop {
        let (left, right) = (a.fill_buf()?, b.fill_buf()?);
        let length = left.len().min(right.len());
        if length == 0 || left[..length] != right[..length] {
            return Ok(left.is_empty() && right.is_empty());
        }
        a.consume(length);
        b.consume(length);
    }
}

fn object(value: Value) -> JsonObject {
    if let Value::Object(object) = value { object } else { JsonObject::new() }
}
