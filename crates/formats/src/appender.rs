//! Appends to a file that can be cut back to a checkpoint. A compressed file is a row of whole gzip members or
//! zstd frames, so each checkpoint is at the end of one.

use std::fs::{File, OpenOptions};
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use flowloom_model::{Result, bail};

use crate::input::Compression;

/// Less than this is gathered with what follows it before it is compressed and written.
const SMALL_BYTES: usize = 64 << 10;

/// Each time that this much is written it starts on its way to the disk, so that the last sync has little left to do.
const EARLY_SYNC_BYTES: u64 = 4 << 20;

/// Bytes that are ready to be appended. Making one does the compressing, on the caller's thread.
pub struct Block {
    bytes: Vec<u8>,
    unpacked_len: usize,
}

impl Block {
    pub fn new(bytes: Vec<u8>, compression: Option<Compression>) -> Result<Self> {
        let unpacked_len = bytes.len();
        Ok(Self { bytes: if unpacked_len < SMALL_BYTES { bytes } else { pack(bytes, compression)? }, unpacked_len })
    }
}

fn pack(bytes: Vec<u8>, compression: Option<Compression>) -> Result<Vec<u8>> {
    Ok(match compression {
        None => bytes,
        Some(Compression::Zstd) => zstd::bulk::compress(&bytes, 3)?,
        Some(Compression::Gzip) => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(3));
            encoder.write_all(&bytes)?;
            encoder.finish()?
        }
    })
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Position {
    pub on_disk: u64,
    pub unpacked: u64,
}

pub struct Appender {
    file: File,
    compression: Option<Compression>,
    gathered: Vec<u8>,
    position: Position,
    /// A new file is durable only once its folder is.
    unsynced_folder: Option<PathBuf>,
    /// After a failed write the file's end is unknown, so nothing more may be called durable.
    fault: Option<String>,
    early_sync: Option<JoinHandle<std::io::Result<()>>>,
    /// Where the file ended when that began.
    synced_early: u64,
}

impl Appender {
    /// Drops whatever the file holds after `position`.
    pub fn open(path: &Path, compression: Option<Compression>, position: Position) -> Result<Self> {
        let mut file = OpenOptions::new().write(true).create(position.on_disk == 0).truncate(false).open(path)?;
        if file.metadata()?.len() < position.on_disk {
            bail!("the unfinished file has lost records since the checkpoint, so the run must start over");
        }
        file.set_len(position.on_disk)?;
        file.seek(SeekFrom::End(0))?;
        let unsynced_folder = std::path::absolute(path)?.parent().filter(|_| cfg!(unix)).map(Path::to_owned);
        let (fault, early_sync, synced_early) = (None, None, position.on_disk);
        Ok(Self { file, compression, gathered: Vec::new(), position, unsynced_folder, fault, early_sync, synced_early })
    }

    pub fn unpacked_len(&self) -> u64 {
        self.position.unpacked
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.gathered.extend_from_slice(bytes);
        self.position.unpacked += bytes.len() as u64;
        if self.gathered.len() < SMALL_BYTES { Ok(()) } else { self.write_gathered() }
    }

    pub fn push_block(&mut self, block: &Block) -> Result<()> {
        if block.unpacked_len < SMALL_BYTES {
            return self.push(&block.bytes);
        }
        self.write_gathered()?;
        self.position.unpacked += block.unpacked_len as u64;
        self.write(&block.bytes)
    }

    /// Makes everything durable.
    pub fn sync(&mut self) -> Result<Position> {
        self.write_gathered()?;
        self.end_early_sync()?;
        let folder = self.unsynced_folder.take();
        self.attempt(|file| {
            file.sync_data()?;
            folder.map_or(Ok(()), |folder| File::open(folder)?.sync_all())
        })?;
        Ok(self.position)
    }

    /// Ends the file with `tail`, and then goes back to before it.
    pub fn finish(&mut self, tail: &[u8]) -> Result<()> {
        self.write_gathered()?;
        self.end_early_sync()?;
        let (end, is_empty) = (self.position.on_disk, self.position.on_disk == 0);
        let tail = if tail.is_empty() && !is_empty { Vec::new() } else { pack(tail.to_vec(), self.compression)? };
        self.attempt(|file| {
            file.write_all(&tail)?;
            file.sync_data()?;
            file.seek(SeekFrom::Start(end)).map(drop)
        })
    }

    fn write_gathered(&mut self) -> Result<()> {
        if self.gathered.is_empty() {
            return Ok(());
        }
        let bytes = pack(std::mem::take(&mut self.gathered), self.compression)?;
        self.write(&bytes)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.position.on_disk += bytes.len() as u64;
        self.attempt(|file| file.write_all(bytes))?;
        let is_due = self.position.on_disk - self.synced_early >= EARLY_SYNC_BYTES;
        if is_due && self.early_sync.as_ref().is_none_or(JoinHandle::is_finished) {
            self.end_early_sync()?;
            let file = self.file.try_clone()?;
            self.early_sync = Some(std::thread::Builder::new().spawn(move || file.sync_data())?);
            self.synced_early = self.position.on_disk;
        }
        Ok(())
    }

    /// The system tells of a failed write once, so a later sync would not.
    fn end_early_sync(&mut self) -> Result<()> {
        let ended = self.early_sync.take().and_then(|sync| sync.join().ok());
        self.attempt(|_| ended.unwrap_or(Ok(())))
    }

    fn attempt(&mut self, step: impl FnOnce(&mut File) -> std::io::Result<()>) -> Result<()> {
        if self.fault.is_none() {
            self.fault = step(&mut self.file).err().map(|error| match error.kind() {
                std::io::ErrorKind::StorageFull => format!("the disk is full ({error})"),
                _ => error.to_string(),
            });
        }
        self.fault.as_ref().map_or(Ok(()), |fault| bail!("it can't be written: {fault}"))
    }
}
