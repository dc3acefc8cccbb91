//! All that a run checks and opens before its first record.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowloom_model::data_set::FileSettings;
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::host::{Access, AccessMode, Host};
use flowloom_records::stream::Sink;
use flowloom_store::target::{Home, Table};

use super::{Opened, RunHost};
use crate::InputData;
use crate::file_remote::Home as RemoteHome;
use crate::file_sinks::{self, Folder, Hidden, WholeFile};
use crate::file_source::InputFile;
use crate::fingerprint::{fingerprint, hash_of};
use crate::journal::{hidden_prefix, tag};
use crate::locate::Located;
use crate::table_io::Snapshot;
use crate::tables::Tables;

type Uses<'a> = [(&'a Access, &'a Located)];

impl RunHost<'_> {
    pub(super) fn open_all(&self, accesses: &[Access]) -> Result<Opened> {
        let own_files = format!("{}-", tag(self.run));
        self.read.locate_all(accesses, |file| {
            file.file_name().is_some_and(|name| name.to_string_lossy().contains(&own_files))
        })?;
        let uses: Vec<_> =
            accesses.iter().map(|access| Ok((access, self.read.located(access)?))).collect::<Result<_>>()?;
        let mut opened =
            Opened { tables: Tables::open(&self.read, accesses, self.settings.real_time)?, ..Opened::default() };
        // Every server has answered by now, so one that goes is waited for.
        self.read.connections.patience.begin(self.settings.stopped.clone());
        // A run that never ends takes its turn from a read until the next checkpoint.
        if !self.settings.real_time {
            opened.tables.turns.take()?;
        }
        self.pin_inputs(&uses, &mut opened)?;
        self.refuse_changes(&opened)?;
        if self.run.reprocesses.is_none() {
            refuse_losing_columns(&uses)?;
        }
        self.open_files(&uses, &mut opened)?;
        Ok(opened)
    }

    /// Fingerprints what is read and where it is written, and copies the tables that could change under a scan.
    fn pin_inputs(&self, uses: &Uses, opened: &mut Opened) -> Result<()> {
        let portable = |path: &Path| self.journal.lock().portable(path);
        for (access, located) in uses {
            let name = &access.data_set.name;
            match (located, &access.mode) {
                (Located::Files(files, settings), _) => {
                    let each = |file: &InputFile| Ok((portable(&file.path), file.fingerprint()?));
                    let all = files
                        .iter()
                        .map(each)
                        .collect::<Result<Vec<_>>>()
                        .map_err(|error| error.within(&settings.path.0))?;
                    opened
                        .fingerprints
                        .insert(format!("the input {} (at {})", settings.path.0, access.place), hash_of(all));
                }
                (Located::File { real, .. } | Located::Folder(real, ..), _) => {
                    opened
                        .fingerprints
                        .insert(format!("the path of {name} (at {})", access.place), hash_of(portable(real)));
                }
                (Located::Table(table), AccessMode::Scan) if !table.is_stream() => {
                    self.pin_table(access, table, opened)?
                }
                (Located::Table(table), _) => {
                    let database =
                        if let Home::Foreign { path, .. } = &table.home { Some(portable(path)) } else { None };
                    // A server may have moved, so only the name counts.
                    opened
                        .fingerprints
                        .insert(format!("the table of {name} (at {})", access.place), hash_of((database, &table.name)));
                }
            }
        }
        let input = match &self.read.around.input {
            InputData::Text(text) => Ok(hash_of(text)),
            InputData::File(path) => fingerprint(path, false).map_err(|error| error.within(path.display())),
            InputData::Copy(path) => fingerprint(path, true),
            InputData::Missing(_) => return Ok(()),
        };
        opened.fingerprints.insert("the input".into(), input?);
        Ok(())
    }

    fn pin_table(&self, access: &Access, table: &Arc<Table>, opened: &mut Opened) -> Result<()> {
        let is_written = opened.tables.written.contains_key(&table.identity());
        if !(is_written || table.is_foreign() || table.is_store() || table.is_history()) {
            opened.fingerprints.insert(table.label.clone(), self.journal.lock().target.version(table)?);
            return Ok(());
        }
        let path = self.work_folder()?.join(format!("snapshot-{:016x}", hash_of(&access.place)));
        if self.saved.is_none() {
            let taken = Snapshot::take(&self.read.reader(table, is_written)?, self.read.around.clock.now(), &path);
            taken.map_err(|error| error.within(format!("can't copy {}", table.label)))?;
        } else if !path.exists() {
            bail!("the run can't be continued, because its copy of {} is gone", table.label);
        }
        opened.snapshots.insert(access.place.clone(), path);
        Ok(())
    }

    fn refuse_changes(&self, opened: &Opened) -> Result<()> {
        let mut before = self.saved.iter().flat_map(|saved| &saved.fingerprints);
        match before.find(|(name, fingerprint)| opened.fingerprints.get(*name) != Some(fingerprint)) {
            Some((name, _)) => {
                bail!("the run can't be continued, because {name} has changed since it started; restart it")
            }
            None => Ok(()),
        }
    }

    fn open_files(&self, uses: &Uses, opened: &mut Opened) -> Result<()> {
        let mut homes = BTreeSet::new();
        for (_, located) in uses {
            match located {
                Located::File { real, remote: None, .. } => homes.extend(real.parent().map(PathBuf::from)),
                Located::Folder(real, _, None) => _ = homes.insert(real.clone()),
                Located::Table(table) if opened.tables.written.contains_key(&table.identity()) => {
                    if let Home::Foreign { path, .. } = &table.home {
                        homes.extend(path.parent().map(PathBuf::from));
                    }
                }
                _ => {}
            }
        }
        self.journal.lock().enter_folders(self.run.id, &homes)?;
        for (access, located) in uses {
            let AccessMode::Write { schema, options } = &access.mode else { continue };
            let sink: Arc<dyn Sink> = match located {
                Located::File { settings, .. } if self.settings.real_time => {
                    bail!(
                        "a real-time run never completes a single file; make {} a folder, ending in a slash",
                        settings.path.0
                    )
                }
                Located::File { real, named, settings, remote } => {
                    self.open_file(access, [real, named], remote.as_ref(), settings, schema, opened)?
                }
                Located::Folder(path, settings, remote) => {
                    let (name, tag) =
                        (&access.data_set.name, format!("{}-{}", tag(self.run), opened.folders.len() + 1));
                    let hidden = self.hidden(path, remote.as_ref(), opened)?;
                    let mut folder = Folder::new(path, name, hidden, &tag, settings, schema, options);
                    folder.interleaves = self.settings.real_time;
                    let folder = Arc::new(folder);
                    self.saved_file(access).map(|saved| folder.restore(saved)).transpose()?;
                    opened.folders.insert(access.place.clone(), folder.clone());
                    folder
                }
                _ => continue,
            };
            opened.sinks.insert(access.place.clone(), sink);
        }
        let input = if let InputData::File(path) = &self.read.around.input {
            Some(InputFile::local(path.clone()))
        } else {
            None
        };
        let mut read = Vec::from_iter(&input);
        for (_, located) in uses {
            if let Located::Files(files, _) = located {
                read.extend(files);
            }
        }

        let is_read =
            |file: &WholeFile| read.iter().any(|source| source.is_at(&file.publication.to, file.remote.as_ref()));
        opened.read_files =
            opened.files.iter().filter(|(_, file)| is_read(file)).map(|(place, _)| place.clone()).collect();
        Ok(())
    }

    fn hidden(&self, folder: &Path, remote: Option<&RemoteHome>, opened: &Opened) -> Result<Hidden> {
        let folder = if remote.is_some() { &self.work_folder()? } else { folder };
        let name = format!("{}{}", hidden_prefix(self.run), opened.files.len() + opened.folders.len());
        Ok(Hidden { start: folder.join(name), remote: remote.cloned() })
    }

    fn saved_file(&self, access: &Access) -> Option<&[u8]> {
        self.saved.as_ref()?.files.get(&access.place).map(Vec::as_slice)
    }

    /// Destinations that name one file share it.
    fn open_file(
        &self,
        access: &Access,
        [real, named]: [&Path; 2],
        remote: Option<&RemoteHome>,
        settings: &FileSettings,
        schema: &SchemaRef,
        opened: &mut Opened,
    ) -> Result<Arc<WholeFile>> {
        let mut to = real.to_path_buf();
        if self.run.reprocesses.is_some() {
            let chosen = self.saved.as_ref().and_then(|saved| saved.beside.get(&access.place)).cloned();
            let free = || file_sinks::beside(real, remote).map(|path| path.file_name().unwrap_or_default().into());
            let name = chosen.map_or_else(free, Ok)?;
            to.set_file_name(opened.beside.entry(access.place.clone()).or_insert(name));
        }
        if let Some(file) = opened.files.values().find(|file| file.publication.to == to) {
            let same_settings = FileSettings { path: settings.path.clone(), ..file.settings.clone() } == *settings;
            if !same_settings || file.schema.fields != schema.fields {
                bail!(
                    "two destinations write {} with different properties or settings; give each its own file",
                    settings.path.0
                );
            }
            return Ok(file.clone());
        }
        let hidden = self.hidden(to.parent().unwrap_or(&to), remote, opened)?;
        let file = Arc::new(WholeFile::open(hidden, to, named, settings, schema, self.saved_file(access))?);
        opened.files.insert(access.place.clone(), file.clone());
        Ok(file)
    }
}

/// Replacing a file with what was read of it would lose its other columns for good.
fn refuse_losing_columns(uses: &Uses) -> Result<()> {
    let is_replaced = |file: &&InputFile| {
        uses.iter().any(|(_, to)| matches!(to, Located::File { real, remote, .. } if file.is_at(real, remote.as_ref())))
    };
    for (access, located) in uses {
        let (Located::Files(files, settings), Some(schema)) = (located, &access.data_set.schema) else { continue };
        for file in files.iter().filter(is_replaced) {
            // A file that can't be described, such as one without records, is for the reader to judge.
            let unread = flowloom_formats::unread_columns(file, settings, schema).unwrap_or_default();
            if !unread.is_empty() {
                bail!(
                    "the run would replace its source {} and lose {}, which {} doesn't read; add that to the class or write another file",
                    settings.path.0,
                    unread.join(", "),
                    access.data_set.name
                );
            }
        }
    }
    Ok(())
}
