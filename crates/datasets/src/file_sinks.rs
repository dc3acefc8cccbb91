//! File destinations. Each file is written under a hidden name beside its place, and the outbox renames it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use flowloom_formats::FileWriter;
use flowloom_model::data_set::{FileFormat, FileSettings, FilesMode, Interval, WriteOptions};
use flowloom_model::{Error, Result, SchemaRef};
use flowloom_records::stream::Sink;
use flowloom_records::{Batch, Turn};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::file_source::Disguise;

const DEFAULT_ROLL: Interval = Interval::Time(Duration::from_secs(300));
/// File systems allow 255 bytes in a name, and the data set's is only its start.
const MAX_STEM_CHARS: usize = 40;

/// A finished file, and the name that it is to get.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Publication {
    pub from: PathBuf,
    pub to: PathBuf,
}

/// One file that the run replaces when it completes.
pub struct WholeFile {
    pub publication: Publication,
    pub settings: FileSettings,
    pub schema: SchemaRef,
    writer: FileWriter,
    disguise: Disguise,
}

impl WholeFile {
    /// `named` tells the format, and `saved` is what the writer gave at the checkpoint.
    pub fn open(
        publication: Publication,
        named: &Path,
        settings: &FileSettings,
        schema: &SchemaRef,
        saved: Option<&[u8]>,
    ) -> Result<Self> {
        let disguise = Disguise::of(named, settings);
        let writer =
            open_writer(&publication.from, named, settings, schema, saved).map_err(|error| disguise.error(error))?;
        // Who may not read the old file may not read the new one while it is written either.
        if let Some(old) = fs::metadata(&publication.to).ok().filter(|old| !old.permissions().readonly()) {
            fs::set_permissions(&publication.from, old.permissions())?;
        }
        Ok(Self { publication, settings: settings.clone(), schema: schema.clone(), writer, disguise })
    }

    pub fn checkpoint(&self) -> Result<Vec<u8>> {
        self.writer.checkpoint().map_err(|error| self.disguise.error(error))
    }

    pub fn finish(&self) -> Result<Publication> {
        self.writer.finish().map_err(|error| self.disguise.error(error))?;
        if let Ok(old) = fs::metadata(&self.publication.to) {
            fs::set_permissions(&self.publication.from, old.permissions())?;
        }
        Ok(self.publication.clone())
    }
}

impl Sink for WholeFile {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        self.writer.write(batch, turn).map_err(|error| self.disguise.error(error))
    }
}

fn open_writer(
    temp: &Path,
    named: &Path,
    settings: &FileSettings,
    schema: &SchemaRef,
    saved: Option<&[u8]>,
) -> Result<FileWriter> {
    match saved {
        Some(saved) => FileWriter::resume(temp, named, settings, schema, saved),
        None => FileWriter::create(temp, named, settings, schema),
    }
}

/// A free name beside a file: `out.csv.gz` gives `out-reprocessed.csv.gz`, then `out-reprocessed-2.csv.gz`.
pub fn beside(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let unpacked = [".gz", ".zst"].iter().find_map(|packing| name.strip_suffix(packing)).unwrap_or(&name);
    let (stem, extensions) = name.split_at(unpacked.rfind('.').unwrap_or(unpacked.len()));
    let mut candidate = path.with_file_name(format!("{stem}-reprocessed{extensions}"));
    let mut number = 1;
    while candidate.symlink_metadata().is_ok() {
        number += 1;
        candidate.set_file_name(format!("{stem}-reprocessed-{number}{extensions}"));
    }
    candidate
}

/// A folder that gets files as the run goes. Their names sort in the order of their records.
pub struct Folder {
    path: PathBuf,
    /// How the names of its files start, hidden and published.
    prefixes: [String; 2],
    pub settings: FileSettings,
    schema: SchemaRef,
    /// Without it, a partition is one file, held back until the run ends or stops.
    roll_every: Option<Interval>,
    state: Mutex<FolderState>,
}

#[derive(Default)]
struct FolderState {
    parts: Parts,
    /// The writer of the open part, and when it was opened.
    writer: Option<(FileWriter, Instant)>,
}

#[derive(Default, Serialize, Deserialize)]
struct Parts {
    started: u64,
    open: Option<Part>,
    finished: Vec<Part>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Part {
    number: u64,
    partition: u32,
}

impl Folder {
    /// `hidden` starts the names of unfinished files, and `tag` tells this destination and run from all others.
    pub fn new(
        path: &Path,
        name: &str,
        hidden: String,
        tag: &str,
        settings: &FileSettings,
        schema: &SchemaRef,
        options: &WriteOptions,
    ) -> Self {
        let safe = |character: char| if character.is_alphanumeric() || character == '-' { character } else { '_' };
        let stem: String = name.chars().take(MAX_STEM_CHARS).map(safe).collect();
        Self {
            path: path.into(),
            prefixes: [hidden, format!("{stem}-{tag}")],
            settings: FileSettings { format: settings.format.or(Some(FileFormat::Csv)), ..settings.clone() },
            schema: schema.clone(),
            roll_every: (options.files == FilesMode::MultiplePerPartition)
                .then(|| options.roll_every.unwrap_or(DEFAULT_ROLL)),
            state: Mutex::default(),
        }
    }

    /// Goes on from what [`Folder::checkpoint`] gave.
    pub fn restore(&self, saved: &[u8]) -> Result<()> {
        let (parts, saved): (Parts, Option<Vec<u8>>) = postcard::from_bytes(saved).map_err(Error::new)?;
        let writer = parts.open.map(|part| self.open_part(part, saved.as_deref())).transpose()?;
        *self.state.lock() = FolderState { parts, writer };
        Ok(())
    }

    fn publication(&self, Part { number, partition }: Part) -> Publication {
        let [hidden, published] = &self.prefixes;
        let extension = flowloom_formats::extension_of(self.settings.format.unwrap_or(FileFormat::Csv));
        let to = self.path.join(format!("{published}-{number:07}-p{partition}.{extension}"));
        Publication { from: self.path.join(format!("{hidden}-{number}")), to }
    }

    fn open_part(&self, part: Part, saved: Option<&[u8]>) -> Result<(FileWriter, Instant)> {
        let Publication { from, to } = self.publication(part);
        Ok((open_writer(&from, &to, &self.settings, &self.schema, saved)?, Instant::now()))
    }

    fn is_due(&self, state: &FolderState) -> bool {
        state.writer.as_ref().is_some_and(|(writer, opened)| match self.roll_every {
            Some(Interval::Time(every)) => opened.elapsed() >= every,
            Some(Interval::Records(every)) => writer.records() >= every,
            None => false,
        })
    }

    fn append(&self, batch: &Batch) -> Result<()> {
        let state = &mut *self.state.lock();
        if state.parts.open.is_some_and(|part| part.partition != batch.partition) {
            state.finish_part()?;
        }
        let mut offset = 0;
        while offset < batch.len() {
            let (writer, _) = match &mut state.writer {
                Some(open) => open,
                closed => {
                    state.parts.started += 1;
                    let part =
                        *state.parts.open.insert(Part { number: state.parts.started, partition: batch.partition });
                    closed.insert(self.open_part(part, None)?)
                }
            };
            let mut len = batch.len() - offset;
            if let Some(Interval::Records(every)) = self.roll_every {
                len = every.saturating_sub(writer.records()).min(len as u64) as usize;
            }
            writer.write(&batch.slice(offset, len), Turn::immediate())?;
            offset += len;
            if self.is_due(state) {
                state.finish_part()?;
            }
        }
        Ok(())
    }

    pub fn has_files_to_publish(&self) -> bool {
        let is_ready = |state: &FolderState| !state.parts.finished.is_empty() || self.is_due(state);
        self.roll_every.is_some() && self.state.try_lock().is_some_and(|state| is_ready(&state))
    }

    /// Makes all durable, and gives the files to publish and the state after that. With `is_last`, none stays open.
    pub fn checkpoint(&self, is_last: bool) -> Result<(Vec<Publication>, Vec<u8>)> {
        let state = &mut *self.state.lock();
        if is_last || self.is_due(state) {
            state.finish_part()?;
        }
        let due =
            if is_last || self.roll_every.is_some() { std::mem::take(&mut state.parts.finished) } else { Vec::new() };
        let saved = state.writer.as_ref().map(|(writer, _)| writer.checkpoint()).transpose()?;
        let saved = postcard::to_stdvec(&(&state.parts, saved)).map_err(Error::new)?;
        Ok((due.into_iter().map(|part| self.publication(part)).collect(), saved))
    }
}

impl FolderState {
    fn finish_part(&mut self) -> Result<()> {
        if let Some((writer, _)) = self.writer.take() {
            writer.finish()?;
            self.parts.finished.extend(self.parts.open.take());
        }
        Ok(())
    }
}

impl Sink for Folder {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        turn.in_order(|| self.append(batch))
    }
}
