//! What a rule may use. Paths outside the project and environment variables need the user's permission.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};
use std::sync::OnceLock;

use flowloom_model::placement::DEFAULT_TARGET;
use flowloom_model::template::{self, Placeholder};
use flowloom_model::{Error, Result, bail};
use flowloom_records::host::ParameterTexts;
use flowloom_store::target::WORK_FOLDER;

use crate::secrets::Secret;

const MAX_LINKS: usize = 40;

/// The folder for what is kept for the user, outside any project.
pub fn config_folder() -> Result<PathBuf> {
    let chosen = std::env::var_os("FLOWLOOM_CONFIG_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::config_dir()?.join("flowloom")));
    Ok(std::path::absolute(folder.ok_or_else(|| Error::new("there is no home folder; set FLOWLOOM_CONFIG_DIR"))?)?)
}

/// What the user has allowed, by project folder.
type Remembered = BTreeMap<String, BTreeSet<String>>;

/// An ask is a resolved path, a pattern, a folder that ends in a slash, `${env.NAME}` or `${secret.NAME}`.
#[derive(Debug, Clone)]
pub struct Trust {
    project: PathBuf,
    target: String,
    /// Outside the project, so that a project from somebody else can't bring its own permission.
    memory: Option<PathBuf>,
    everything: bool,
    allowed: OnceLock<BTreeSet<String>>,
}

impl Trust {
    /// With `everything`, nothing needs permission.
    pub fn new(project: &Path, everything: bool) -> Result<Self> {
        let memory = config_folder().ok().map(|folder| folder.join("trusted.json"));
        Ok(Self {
            project: resolve(&std::path::absolute(project)?)?,
            target: DEFAULT_TARGET.into(),
            memory,
            everything,
            allowed: OnceLock::new(),
        })
    }

    pub fn for_target(self, target: &str) -> Self {
        Self { target: target.into(), ..self }
    }

    pub fn target(&self) -> &str {
        &self.target
    }

    pub fn secret<'a>(&'a self, name: &'a str) -> Secret<'a> {
        Secret { project: &self.project, target: &self.target, name }
    }

    pub fn project(&self) -> &Path {
        &self.project
    }

    pub fn remember(&self, asks: &[String]) -> Result<()> {
        let Some(memory) = &self.memory else {
            bail!("there is no folder for settings to remember this in; set FLOWLOOM_CONFIG_DIR")
        };
        let mut remembered = self.remembered();
        remembered.entry(text(&self.project)).or_default().extend(asks.iter().cloned());
        flowloom_store::write_atomically(memory, serde_json::to_vec_pretty(&remembered)?)
    }

    /// Allows a file that the user has chosen.
    pub fn remember_path(&self, path: &Path) -> Result<()> {
        let real = resolve(&std::path::absolute(path)?)?;
        if real.starts_with(&self.project) { Ok(()) } else { self.remember(&[text(&real)]) }
    }

    /// A file that can't be read allows nothing.
    fn remembered(&self) -> Remembered {
        let contents = self.memory.as_ref().and_then(|memory| fs::read(memory).ok());
        contents.and_then(|contents| serde_json::from_slice(&contents).ok()).unwrap_or_default()
    }

    fn allowed(&self) -> &BTreeSet<String> {
        self.allowed.get_or_init(|| self.remembered().remove(&text(&self.project)).unwrap_or_default())
    }

    pub(crate) fn require(&self, ask: String) -> Result<()> {
        // It may have been allowed before a secret was read that happens to be a part of it, such as `postgres`.
        let shown = flowloom_model::conceal(&ask).into_owned();
        let is_allowed = self.everything || self.allowed().contains(&shown) || self.allowed().contains(&ask);
        if is_allowed { Ok(()) } else { Err(Error::Untrusted(vec![shown])) }
    }

    #[cfg(test)]
    pub(crate) fn allowing(self, ask: &str) -> Self {
        Self { allowed: BTreeSet::from([ask.into()]).into(), ..self }
    }

    /// Refuses with all the variables that are not allowed, before it reads any.
    pub(crate) fn expand(&self, setting: &str, parameters: &ParameterTexts) -> Result<String> {
        let (mut leaves, whole) = (Vec::new(), template::with_secrets_of(setting, parameters));
        template::expand(&whole, |placeholder| {
            match placeholder {
                Placeholder::Environment(name) => leaves.push(self.require(format!("${{env.{name}}}"))),
                Placeholder::Secret(name) => leaves.push(self.require(format!("${{secret.{name}}}"))),
                Placeholder::Parameter(_) => {}
            }
            Ok(String::new())
        })?;
        all_or_asks(leaves)?;
        template::expand(&whole, |placeholder| match placeholder {
            Placeholder::Parameter(name) => parameters
                .get(name)
                .cloned()
                .ok_or_else(|| Error::new(format!("the parameter {name} in {setting} has no value"))),
            Placeholder::Environment(name) => std::env::var(name)
                .map_err(|_| Error::new(format!("the environment variable {name} in {setting} is not set"))),
            Placeholder::Secret(name) => self.secret(name).read(),
        })
    }

    /// Where a file really is, provided that it may be used. `within` is a folder that is allowed already.
    pub fn file(&self, path: &Path, within: Option<&Path>) -> Result<PathBuf> {
        self.allowed_path(path, within, Path::to_path_buf)
    }

    /// As [`Trust::file`], for the files in a folder that match `pattern`, or all of them when it is empty.
    pub(crate) fn folder(&self, path: &Path, pattern: &Path, within: Option<&Path>) -> Result<PathBuf> {
        self.allowed_path(path, within, |real| real.join(pattern))
    }

    fn allowed_path(&self, path: &Path, within: Option<&Path>, ask: impl FnOnce(&Path) -> PathBuf) -> Result<PathBuf> {
        let real = resolve(&self.project.join(path))?;
        self.refuse_own_files(&real)?;
        if !self.is_open(&real, within) {
            self.require(text(&ask(&real)))?;
        }
        Ok(real)
    }

    fn is_open(&self, real: &Path, within: Option<&Path>) -> bool {
        let covers = |ask: &String| ask.ends_with(MAIN_SEPARATOR) && real.starts_with(ask);
        real.starts_with(&self.project)
            || within.is_some_and(|folder| real.starts_with(folder))
            || self.everything
            || self.allowed().iter().any(covers)
    }

    fn refuse_own_files(&self, real: &Path) -> Result<()> {
        let is_memory = self.memory.as_ref().is_some_and(|memory| resolve(memory).is_ok_and(|memory| memory == real));
        let first = real.strip_prefix(&self.project).ok().and_then(|inside| inside.iter().next());
        let mut own =
            fs::read_dir(&self.project).into_iter().flatten().flatten().filter(|entry| is_own(&entry.file_name()));
        if is_memory || first.is_some_and(is_own) || own.any(|entry| is_same_file(&entry.path(), real)) {
            bail!("it names one of the project's own databases or working files, which no data set may use");
        }
        Ok(())
    }
}

/// Whether a name in the project folder is a database of the project's, its journal, or the work folder.
fn is_own(name: &std::ffi::OsStr) -> bool {
    let name = name.to_string_lossy().to_lowercase();
    let database = ["-wal", "-shm", "-journal"].iter().find_map(|journal| name.strip_suffix(journal)).unwrap_or(&name);
    name == WORK_FOLDER || database == "flowloom.db" || (database.starts_with("flowloom-") && database.ends_with(".db"))
}

/// It sees through hard links where the system tells of them.
pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    #[cfg(unix)]
    let identity = |path| {
        fs::metadata(path)
            .map(|file| (std::os::unix::fs::MetadataExt::dev(&file), std::os::unix::fs::MetadataExt::ino(&file)))
    };
    #[cfg(not(unix))]
    let identity = |path| std::path::absolute(path).map(|path| text(&path).to_lowercase());
    identity(a).is_ok_and(|a| identity(b).is_ok_and(|b| a == b))
}

/// All the values or, failing that, one refusal with every ask. Other errors come only when nothing is asked for.
pub(crate) fn all_or_asks<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let results: Vec<Result<T>> = results.into_iter().collect();
    let mut asks = BTreeSet::new();
    for result in &results {
        if let Err(Error::Untrusted(more)) = result {
            asks.extend(more.iter().cloned());
        }
    }
    if asks.is_empty() { results.into_iter().collect() } else { Err(Error::Untrusted(asks.into_iter().collect())) }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into()
}

/// Follows the links and `..` of an absolute path. Unlike `canonicalize` it also follows a link that dangles, and
/// takes a path that doesn't exist yet.
pub(crate) fn resolve(path: &Path) -> Result<PathBuf> {
    let (mut real, mut rest, mut links) = (PathBuf::new(), path.to_path_buf(), 0);
    // Asking about a path on a Windows share would dial its host.
    let mut is_remote = false;
    loop {
        let mut components = rest.components();
        let Some(component) = components.next() else { return Ok(real) };
        let mut after = components.as_path().to_path_buf();
        match component {
            Component::CurDir => {}
            Component::ParentDir => _ = real.pop(),
            Component::Normal(name) => match (!is_remote).then(|| fs::read_link(real.join(name))) {
                Some(Ok(_)) if links == MAX_LINKS => bail!("its links go round in a circle"),
                Some(Ok(target)) => (after, links) = (target.join(after), links + 1),
                _ => real.push(name),
            },
            Component::Prefix(prefix) => {
                use std::path::Prefix::{Disk, VerbatimDisk};
                is_remote = !matches!(prefix.kind(), Disk(_) | VerbatimDisk(_));
                real.push(component);
            }
            Component::RootDir => real.push(component),
        }
        rest = after;
    }
}
