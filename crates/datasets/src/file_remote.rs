//! Files in S3 and HDFS. Each is known by its address, held as a path. One that is written is made on the local disk
//! and then uploaded.

use std::path::{MAIN_SEPARATOR, Path, PathBuf};
use std::sync::Arc;

use flowloom_connectors::objects::{self, Entry, FileStore, Persist, Reader};
use flowloom_connectors::{Attempt, Probe};
use flowloom_formats::ReadSeek;
use flowloom_model::data_set::FileSettings;
use flowloom_model::placement::DEFAULT_TARGET;
use flowloom_model::{Error, Result, bail};
use flowloom_records::host::{AccessMode, ParameterTexts};
use glob::Pattern;
use serde::{Deserialize, Serialize};

use crate::Trust;
use crate::address::{allowed_address, written_address};
use crate::file_source::InputFile;
use crate::fingerprint::hash_of;
use crate::locate::Located;
use crate::locate::files::{MATCHING, is_data, unescaped};
use crate::patience::Patience;
use crate::trust::all_or_asks;

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// How to reach a bucket or a file system again. It goes through the outbox, so it holds no secret.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Link {
    /// As written.
    connection: Option<String>,
    parameters: ParameterTexts,
    server: u64,
}

/// A bucket or a file system that may be used.
#[derive(Clone)]
pub struct Home {
    pub link: Link,
    /// Such as `s3://bucket`.
    root: String,
    store: Arc<dyn FileStore>,
    patience: Patience,
}

pub fn is_address(path: &str) -> bool {
    objects::split(path).is_some()
}

/// The path under the root.
fn inside(address: &Path) -> String {
    let address = address.to_string_lossy().replace(MAIN_SEPARATOR, "/");
    objects::split(&address).map(|(_, path)| path.into()).unwrap_or_default()
}

impl Home {
    /// It uses no network.
    fn reach(trust: &Trust, address: &str, connection: Option<&str>, parameters: &ParameterTexts) -> Result<Self> {
        let Some((root, _)) = objects::split(address) else { bail!("its path must start with s3:// or hdfs://") };
        let about = |error: Error| error.within("its connection");
        let allowed = connection.map(|it| allowed_address(trust, it, parameters).map_err(about)).transpose();
        let written = |_| connection.map(|it| written_address(trust, it, parameters)).transpose();
        let store = allowed.clone().or_else(written).and_then(|known| objects::store(root, known.as_ref(), trust));
        let is_wrong = matches!((&allowed, &store), (Ok(_), Err(Error::Message(_))));
        let permission = if is_wrong { Ok(()) } else { trust.require(root.into()) };
        all_or_asks([permission, allowed.map(drop), store.clone().map(drop)])?;
        let store = store?;
        let is_used = |name: &str| connection.is_some_and(|it| it.contains(&format!("${{{name}}}")));
        let parameters = parameters.clone().into_iter().filter(|(name, _)| is_used(name)).collect();
        let link = Link { connection: connection.map(Into::into), parameters, server: hash_of(store.identity()) };
        Ok(Self { link, root: root.into(), store, patience: Patience::default() })
    }

    /// For a file in the outbox.
    pub fn reach_again(trust: &Trust, address: &Path, link: &Link, patience: &Patience) -> Result<Self> {
        let home = Self::reach(trust, &address.to_string_lossy(), link.connection.as_deref(), &link.parameters)?;
        if home.link.server != link.server {
            bail!("the settings now lead to another server than the one that the run wrote for");
        }
        Ok(Self { patience: patience.clone(), ..home })
    }

    fn ask<T>(&self, mut ask: impl FnMut(&dyn FileStore) -> Attempt<T>) -> Result<T> {
        self.patience.wait_out(|| ask(&*self.store))
    }

    fn persist(&self) -> Arc<Persist<'static>> {
        let patience = self.patience.clone();
        Arc::new(move |attempt| patience.wait_out(attempt))
    }

    pub fn has(&self, address: &Path) -> Result<bool> {
        Ok(self.ask(|store| store.find(&inside(address)))?.is_some())
    }

    pub fn upload(&self, local: &Path, address: &Path) -> Result<()> {
        let published = self.store.publish(local, &inside(address), &*self.persist());
        published.map_err(|error| error.within(format!("can't put a finished file in {}", self.root)))
    }

    pub fn is_same_file(&self, own: &Entry, other: &Home, address: &Path) -> bool {
        self.link.server == other.link.server && Path::new(&own.path) == Path::new(&inside(address))
    }

    pub fn read(&self, file: &Entry) -> Box<dyn ReadSeek> {
        Box::new(Reader::new(self.store.clone(), file.clone(), self.persist()))
    }

    /// The files that a path names, in name order.
    fn files(&self, path: &str, settings: &FileSettings) -> Result<Vec<InputFile>> {
        let is_folder = path.is_empty() || path.ends_with('/');
        // A name such as "report [1].csv" means that file if it is there, and otherwise is a pattern.
        let is_there = || Ok::<_, Error>(!path.contains(['*', '?']) && self.ask(|store| store.find(path))?.is_some());
        let mut found = match unescaped(path) {
            Some(folder) if is_folder => {
                let entries = self.ask(|store| store.list(&folder, "", false))?;
                let entries = entries.ok_or_else(|| Error::new("there is no such folder"))?;
                entries
                    .into_iter()
                    .filter(|entry| !entry.is_folder && !entry.path[folder.len()..].starts_with('.'))
                    .collect()
            }
            Some(name) => vec![self.file(&name)?],
            None if !is_folder && is_there()? => vec![self.file(path)?],
            None => self.matches("", &if is_folder { format!("{path}*") } else { path.into() })?,
        };
        found.retain(|file| !is_folder || is_data(Path::new(&file.path), settings));
        if found.is_empty() && unescaped(path).is_none() {
            bail!("no file matches");
        }
        found.sort_by(|a, b| a.path.cmp(&b.path));
        let input = |entry: Entry| InputFile { path: self.address(&entry.path), remote: Some((self.clone(), entry)) };
        Ok(found.into_iter().map(input).collect())
    }

    fn address(&self, path: &str) -> PathBuf {
        format!("{}/{path}", self.root).into()
    }

    fn file(&self, path: &str) -> Result<Entry> {
        let has_files = || self.ask(|store| store.list(&format!("{path}/"), "", false)).is_ok_and(|it| it.is_some());
        match self.ask(|store| store.find(path))? {
            Some(file) if !file.is_folder => Ok(file),
            _ if has_files() => bail!("it is a folder, so its path must end in a slash"),
            _ => bail!("there is no such file"),
        }
    }

    /// It lists only the folders that the pattern can lead through.
    fn matches(&self, folder: &str, pattern: &str) -> Result<Vec<Entry>> {
        let Some(wild) = pattern.find(WILDCARDS) else {
            let file = self.ask(|store| store.find(&format!("{folder}{pattern}")))?;
            return Ok(file.into_iter().filter(|file| !file.is_folder).collect());
        };
        let (literal, wild_part) = pattern.split_at(pattern[..wild].rfind('/').map_or(0, |slash| slash + 1));
        let (folder, start) = (format!("{folder}{literal}"), &pattern[literal.len()..wild]);
        let deep = wild_part.split('/').next() == Some("**");
        let (first, rest) = match wild_part.split_once('/') {
            Some((first, rest)) if !deep => (first, Some(rest)),
            _ => (wild_part, None),
        };
        let (first, mut found) = (Pattern::new(first).map_err(Error::new)?, Vec::new());
        for entry in self.ask(|store| store.list(&folder, start, deep))?.unwrap_or_default() {
            let is_match = entry.path.strip_prefix(&folder).is_some_and(|name| first.matches_with(name, MATCHING));
            match (rest, entry.is_folder) {
                (Some(rest), true) if is_match => found.extend(self.matches(&format!("{}/", entry.path), rest)?),
                (None, false) if is_match => found.push(entry),
                _ => {}
            }
        }
        Ok(found)
    }
}

fn connection_of(settings: &FileSettings) -> Option<&str> {
    settings.connection.as_deref().filter(|connection| !connection.trim().is_empty())
}

/// `address` is the path setting, expanded.
pub fn locate(
    trust: &Trust,
    address: &str,
    mode: &AccessMode,
    settings: FileSettings,
    parameters: &ParameterTexts,
    patience: &Patience,
) -> Result<Located> {
    let path = objects::split(address).map_or("", |(_, path)| path);
    let (is_written, is_folder) = (matches!(mode, AccessMode::Write { .. }), path.is_empty() || path.ends_with('/'));
    let home = Home::reach(trust, address, connection_of(&settings), parameters);
    // Settings with a parameter, a secret or a variable can differ from target to target.
    let is_fixed = !settings.path.contains("${") && !connection_of(&settings).is_some_and(has_varying_host);
    let permission = match trust.target() {
        target if target != DEFAULT_TARGET && is_written && !is_folder && is_fixed => {
            trust.require(format!("{address} in {target}, replacing the file that {DEFAULT_TARGET} writes too"))
        }
        _ => Ok(()),
    };
    all_or_asks([home.clone().map(drop), permission])?;
    let home = Home { patience: patience.clone(), ..home? };
    if !is_written {
        return Ok(Located::Files(home.files(path, &settings)?, settings));
    }
    let path = match unescaped(path) {
        None if path.contains(['*', '?']) => {
            bail!("a pattern can't be written to; name one file, or a folder that ends in a slash")
        }
        spelled => spelled.unwrap_or(path.into()),
    };
    home.ask(|store| store.check(&path, true))?;
    let real = home.address(&path);
    Ok(match is_folder {
        true => Located::Folder(real, settings, Some(home)),
        false => Located::File { named: real.clone(), real, settings, remote: Some(home) },
    })
}

fn has_varying_host(connection: &str) -> bool {
    connection.split('?').next().and_then(|it| it.rsplit('@').next()).is_some_and(|host| host.contains("${"))
}

/// Tests the way to a file data set's files, and gives those that are there.
pub fn probe_files(
    trust: &Trust,
    settings: &FileSettings,
    parameters: &ParameterTexts,
) -> Result<(Probe, Result<Vec<InputFile>>)> {
    let address = trust.expand(&settings.path, parameters)?;
    let home = Home::reach(trust, &address, connection_of(settings), parameters)?;
    let path = objects::split(&address).map_or("", |(_, path)| path);
    let literal = &path[..path.find(WILDCARDS).unwrap_or(path.len())];
    home.ask(|store| store.check(&literal[..literal.rfind('/').map_or(0, |slash| slash + 1)], false))?;
    Ok((Probe { about: home.store.about(), ..Probe::default() }, home.files(path, settings)))
}
