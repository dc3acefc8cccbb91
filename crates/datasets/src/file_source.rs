//! Reads several files as one source.

use std::cell::Cell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use flowloom_connectors::objects::Entry;
use flowloom_formats::{ReadSeek, Stored};
use flowloom_model::data_set::FileSettings;
use flowloom_model::{Error, Result, SchemaRef};
use flowloom_records::stream::{Morsel, Postponed, Source};

use crate::file_remote::Home;
use crate::fingerprint::{fingerprint, hash_of};
use crate::trust::is_same_file;

/// The most remote files whose start is fetched while an earlier one is read.
const FILES_AHEAD: usize = 8;

/// A file to read.
#[derive(Clone)]
pub struct InputFile {
    /// As it is named, since its extension tells its format.
    pub path: PathBuf,
    pub(crate) remote: Option<(Home, Entry)>,
}

impl InputFile {
    pub(crate) fn local(path: PathBuf) -> Self {
        Self { path, remote: None }
    }

    pub(crate) fn size(&self) -> u64 {
        self.remote.as_ref().map_or_else(|| fs::metadata(&self.path).map_or(0, |file| file.len()), |(_, it)| it.size)
    }

    pub(crate) fn fingerprint(&self) -> Result<u64> {
        match &self.remote {
            // S3 doesn't always tell the version of an empty file.
            Some((_, entry)) => Ok(hash_of((entry.size > 0).then_some(entry))),
            None => fingerprint(&self.path, false),
        }
    }

    /// Whether writing this other file replaces it.
    pub(crate) fn is_at(&self, path: &Path, home: Option<&Home>) -> bool {
        match (&self.remote, home) {
            (Some((own, entry)), Some(home)) => own.is_same_file(entry, home, path),
            (None, None) => is_same_file(&self.path, path),
            _ => false,
        }
    }
}

impl Stored for InputFile {
    fn path(&self) -> &Path {
        &self.path
    }

    fn open(&self) -> Result<Box<dyn ReadSeek>> {
        self.remote.as_ref().map_or_else(|| self.path.open(), |(home, entry)| Ok(home.read(entry)))
    }
}

/// A file that may have been opened ahead of its turn.
struct Opened<'a>(&'a InputFile, Cell<Option<Box<dyn ReadSeek>>>);

impl Stored for Opened<'_> {
    fn path(&self) -> &Path {
        &self.0.path
    }

    fn open(&self) -> Result<Box<dyn ReadSeek>> {
        self.1.take().map_or_else(|| self.0.open(), Ok)
    }
}

/// Each file is a partition.
pub struct FileSource {
    files: Vec<(InputFile, u64)>,
    settings: FileSettings,
    schema: SchemaRef,
    current: Option<Box<dyn Source>>,
    index: usize,
    /// By their indexes.
    ahead: HashMap<usize, Box<dyn ReadSeek>>,
    done_bytes: u64,
    all_bytes: u64,
}

impl FileSource {
    pub fn open(files: &[InputFile], settings: &FileSettings, schema: &SchemaRef) -> Result<Self> {
        let files: Vec<_> = files.iter().map(|file| (file.clone(), file.size())).collect();
        let all_bytes = files.iter().map(|(_, size)| size).sum();
        let (settings, schema, ahead) = (settings.clone(), schema.clone(), HashMap::new());
        let mut source = Self { files, settings, schema, current: None, index: 0, ahead, done_bytes: 0, all_bytes };
        source.open_current()?;
        Ok(source)
    }

    fn open_current(&mut self) -> Result<()> {
        // No more than have been read, so that a preview fetches little.
        for (index, (file, _)) in self.files.iter().enumerate().skip(self.index + 1).take(self.index.min(FILES_AHEAD)) {
            if let Some((home, entry)) = &file.remote {
                self.ahead.entry(index).or_insert_with(|| home.read(entry));
            }
        }
        let early = Cell::new(self.ahead.remove(&self.index));
        let open =
            |(file, _): &(InputFile, u64)| flowloom_formats::open(&Opened(file, early), &self.settings, &self.schema);
        self.current =
            self.files.get(self.index).map(open).transpose().map_err(|error| self.disguise().error(error))?;
        Ok(())
    }

    fn disguise(&self) -> Disguise {
        self.files.get(self.index).map_or(Disguise(None), |(file, _)| Disguise::of(&file.path, &self.settings))
    }
}

/// Puts the setting in the place of a file's name that may hold an environment variable's value.
#[derive(Clone)]
pub struct Disguise(Option<(String, String)>);

impl Disguise {
    pub fn of(file: &Path, settings: &FileSettings) -> Self {
        let name = file.file_name().filter(|_| settings.path.contains("${env."));
        Self(name.map(|name| (name.to_string_lossy().into(), settings.path.0.clone())))
    }

    fn message(&self, message: &mut String) {
        if let Some((name, setting)) = &self.0 {
            *message = message.replacen(name, setting, 1);
        }
    }

    pub fn error(&self, mut error: Error) -> Error {
        if let Error::Message(message) = &mut error {
            self.message(message);
        }
        error
    }
}

impl Source for FileSource {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        self.next_postponing(wanted_rows, &mut Postponed::default())
    }

    fn next_postponing(&mut self, wanted_rows: usize, postponed: &mut Postponed) -> Result<Option<Morsel>> {
        while let Some(current) = &mut self.current {
            let (morsel, disguise) = (current.next_postponing(wanted_rows, postponed), self.disguise());
            if let Some(Morsel { rows, decode, .. }) = morsel.map_err(|error| disguise.error(error))? {
                let of_columns = disguise.clone();
                postponed.map_errors(move |error| of_columns.error(error));
                let decode = move || {
                    let mut decoded = decode().map_err(|error| disguise.error(error))?;
                    decoded.failures.iter_mut().for_each(|failure| disguise.message(&mut failure.message));
                    Ok(decoded)
                };
                return Ok(Some(Morsel { rows, partition: self.index as u32, decode: Box::new(decode) }));
            }
            self.done_bytes += self.files[self.index].1;
            self.index += 1;
            self.open_current()?;
        }
        Ok(None)
    }

    fn progress(&self) -> Option<f64> {
        let Some(current) = &self.current else { return Some(1.0) };
        let within = current.progress().or((self.files.len() > 1).then_some(0.0))?;
        Some((self.done_bytes as f64 + within * self.files[self.index].1 as f64) / self.all_bytes.max(1) as f64)
    }
}
