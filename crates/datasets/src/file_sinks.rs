//! File destinations. Each file is written under a hidden name beside its place, and the outbox renames it. One for
//! S3 or HDFS is written in a work folder, and the outbox uploads it.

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

use crate::file_remote::{Home, Link};
use crate::file_source::Disguise;

const DEFAULT_ROLL: Interval = Interval::Time(Duration::from_secs(300));
/// File systems allow 255 bytes in a name, and the data set's is only its start.
const MAX_STEM_CHARS: usize = 40;
/// Systems limit how many files a process has open. Past this, the oldest is finished early.
const MAX_OPEN_PARTS: usize = 512;

/// A finished file, and the name that it is to get.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Publication {
    pub from: PathBuf,
    pub to: PathBuf,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<Link>,
}

/// Where a destination's unfinished files are, and how their names start.
pub struct Hidden {
    pub start: PathBuf,
    pub remote: Option<Home>,
}

impl Hidden {
    pub fn publication(&self, ending: &str, to: PathBuf) -> Publication {
        let mut from = self.start.clone();
        from.as_mut_os_string().push(ending);
        Publication { from, to, remote: self.remote.as_ref().map(|home| home.link.clone()) }
    }
}

pub fn exists(path: &Path, remote: Option<&Home>) -> Result<bool> {
    remote.map_or_else(|| Ok(path.symlink_metadata().is_ok()), |home| home.has(path))
}

/// One file that the run replaces when it completes.
pub struct WholeFile {
    pub publication: Publication,
    pub remote: Option<Home>,
    pub settings: FileSettings,
    pub schema: SchemaRef,
    writer: FileWriter,
    disguise: Disguise,
}

impl WholeFile {
    /// `named` tells the format, and `saved` is what the writer gave at the checkpoint.
    pub fn open(
        hidden: Hidden,
        to: PathBuf,
        named: &Path,
        settings: &FileSettings,
        schema: &SchemaRef,
        saved: Option<&[u8]>,
    ) -> Result<Self> {
        let (publication, disguise) = (hidden.publication("", to), Disguise::of(named, settings));
        let writer =
            open_writer(&publication.from, named, settings, schema, saved).map_err(|error| disguise.error(error))?;
        // Who may not read the old file may not read the new one while it is written either.
        if let Some(old) = fs::metadata(&publication.to).ok().filter(|old| !old.permissions().readonly()) {
            fs::set_permissions(&publication.from, old.permissions())?;
        }
        Ok(Self {
            publication,
            remote: hidden.remote,
            settings: settings.clone(),
            schema: schema.clone(),
            writer,
            disguise,
        })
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
pub fn beside(path: &Path, remote: Option<&Home>) -> Result<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let unpacked = [".gz", ".zst"].iter().find_map(|packing| name.strip_suffix(packing)).unwrap_or(&name);
    let (stem, extensions) = name.split_at(unpacked.rfind('.').unwrap_or(unpacked.len()));
    let mut candidate = path.with_file_name(format!("{stem}-reprocessed{extensions}"));
    let mut number = 1;
    while exists(&candidate, remote)? {
        number += 1;
        candidate.set_file_name(format!("{stem}-reprocessed-{number}{extensions}"));
    }
    Ok(candidate)
}

/// A folder that gets files as the run goes. Their names sort in the order of each partition's records.
pub struct Folder {
    path: PathBuf,
    hidden: Hidden,
    /// How the names of its published files start.
    prefix: String,
    pub settings: FileSettings,
    schema: SchemaRef,
    /// Without it, a partition is one file, held back until the run ends or stops.
    roll_every: Option<Interval>,
    /// Whether partitions take turns, as a stream's do, so that each keeps its file open.
    pub interleaves: bool,
    state: Mutex<FolderState>,
}

#[derive(Default)]
struct FolderState {
    parts: Parts,
    /// The writer of each open part, and when it was opened.
    writers: Vec<(FileWriter, Instant)>,
}

#[derive(Default, Serialize, Deserialize)]
struct Parts {
    started: u64,
    open: Vec<Part>,
    finished: Vec<Part>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Part {
    number: u64,
    partition: u32,
}

impl Folder {
    /// `tag` tells this destination and run from all others.
    pub fn new(
        path: &Path,
        name: &str,
        hidden: Hidden,
        tag: &str,
        settings: &FileSettings,
        schema: &SchemaRef,
        options: &WriteOptions,
    ) -> Self {
        let safe = |character: char| if character.is_alphanumeric() || character == '-' { character } else { '_' };
        let stem: String = name.chars().take(MAX_STEM_CHARS).map(safe).collect();
        Self {
            path: path.into(),
            hidden,
            prefix: format!("{stem}-{tag}"),
            settings: FileSettings { format: settings.format.or(Some(FileFormat::Csv)), ..settings.clone() },
            schema: schema.clone(),
            roll_every: (options.files == FilesMode::MultiplePerPartition)
                .then(|| options.roll_every.unwrap_or(DEFAULT_ROLL)),
            interleaves: false,
            state: Mutex::default(),
        }
    }

    /// Goes on from what [`Folder::checkpoint`] gave.
    pub fn restore(&self, saved: &[u8]) -> Result<()> {
        let (parts, saved): (Parts, Vec<Vec<u8>>) = postcard::from_bytes(saved).map_err(Error::new)?;
        let writers = parts.open.iter().zip(&saved).map(|(part, saved)| self.open_part(*part, Some(saved)));
        *self.state.lock() = FolderState { writers: writers.collect::<Result<_>>()?, parts };
        Ok(())
    }

    fn publication(&self, Part { number, partition }: Part) -> Publication {
        let extension = flowloom_formats::extension_of(self.settings.format.unwrap_or(FileFormat::Csv));
        let to = self.path.join(format!("{}-{number:07}-p{partition}.{extension}", self.prefix));
        self.hidden.publication(&format!("-{number}"), to)
    }

    fn open_part(&self, part: Part, saved: Option<&[u8]>) -> Result<(FileWriter, Instant)> {
        let Publication { from, to, .. } = self.publication(part);
        Ok((open_writer(&from, &to, &self.settings, &self.schema, saved)?, Instant::now()))
    }

    fn is_due(&self, (writer, opened): &(FileWriter, Instant)) -> bool {
        match self.roll_every {
            Some(Interval::Time(every)) => opened.elapsed() >= every,
            Some(Interval::Records(every)) => writer.records() >= every,
            None => false,
        }
    }

    /// The index of the partition's open part, which it starts if need be.
    fn part_for(&self, state: &mut FolderState, partition: u32) -> Result<usize> {
        if let Some(index) = state.parts.open.iter().position(|part| part.partition == partition) {
            return Ok(index);
        }
        if state.writers.len() >= if self.interleaves { MAX_OPEN_PARTS } else { 1 } {
            state.finish_part(0)?;
        }
        state.parts.started += 1;
        let part = Part { number: state.parts.started, partition };
        state.writers.push(self.open_part(part, None)?);
        state.parts.open.push(part);
        Ok(state.writers.len() - 1)
    }

    fn append(&self, batch: &Batch) -> Result<()> {
        let state = &mut *self.state.lock();
        let mut offset = 0;
        while offset < batch.len() {
            let index = self.part_for(state, batch.partition)?;
            let (writer, mut len) = (&state.writers[index].0, batch.len() - offset);
            if let Some(Interval::Records(every)) = self.roll_every {
                len = every.saturating_sub(writer.records()).min(len as u64) as usize;
            }
            writer.write(&batch.slice(offset, len), Turn::immediate())?;
            offset += len;
            if self.is_due(&state.writers[index]) {
                state.finish_part(index)?;
            }
        }
        Ok(())
    }

    pub fn has_files_to_publish(&self) -> bool {
        let is_ready =
            |state: &FolderState| !state.parts.finished.is_empty() || state.writers.iter().any(|it| self.is_due(it));
        self.roll_every.is_some() && self.state.try_lock().is_some_and(|state| is_ready(&state))
    }

    /// Makes all durable, and gives the files to publish and the state after that. With `is_last`, none stays open.
    pub fn checkpoint(&self, is_last: bool) -> Result<(Vec<Publication>, Vec<u8>)> {
        let state = &mut *self.state.lock();
        while let Some(index) = state.writers.iter().position(|open| is_last || self.is_due(open)) {
            state.finish_part(index)?;
        }
        let due =
            if is_last || self.roll_every.is_some() { std::mem::take(&mut state.parts.finished) } else { Vec::new() };
        let saved = state.writers.iter().map(|(writer, _)| writer.checkpoint()).collect::<Result<Vec<_>>>()?;
        let saved = postcard::to_stdvec(&(&state.parts, saved)).map_err(Error::new)?;
        Ok((due.into_iter().map(|part| self.publication(part)).collect(), saved))
    }
}

impl FolderState {
    fn finish_part(&mut self, index: usize) -> Result<()> {
        self.writers[index].0.finish()?;
        self.writers.remove(index);
        self.parts.finished.push(self.parts.open.remove(index));
        Ok(())
    }
}

impl Sink for Folder {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        turn.in_order(|| self.append(batch))
    }
}
