//! The work file that holds a sort's runs, block by block.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use flowloom_model::{Error, Result};
use flowloom_records::host::Host;
use flowloom_records::mix_text;
use serde::{Deserialize, Serialize};

use super::block;
use super::chunk::Chunk;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    offset: u64,
    bytes: usize,
    pub rows: usize,
}

pub struct WorkFile {
    name: String,
    /// It is made when the first block comes.
    open: Option<(PathBuf, File)>,
    end: u64,
}

fn disk_error(error: std::io::Error) -> Error {
    Error::from(error).within("a sort's work file")
}

impl WorkFile {
    /// `last` is the last block that a checkpoint knew of. Whatever follows it is written over.
    pub fn new(place: &str, last: Option<&Extent>, host: &dyn Host) -> Result<Self> {
        let name = format!("sort-{:016x}.runs", mix_text(0, place));
        let mut file = Self { name, open: None, end: last.map_or(0, |last| last.offset + last.bytes as u64) };
        if last.is_some() {
            file.file(host)?;
        }
        Ok(file)
    }

    fn file(&mut self, host: &dyn Host) -> Result<&mut File> {
        let open = match self.open.take() {
            Some(open) => open,
            None => {
                let path = host.work_folder()?.join(&self.name);
                let mut file = File::options()
                    .write(true)
                    .create(self.end == 0)
                    .truncate(false)
                    .open(&path)
                    .map_err(disk_error)?;
                file.seek(SeekFrom::Start(self.end)).map_err(disk_error)?;
                (path, file)
            }
        };
        Ok(&mut self.open.insert(open).1)
    }

    pub fn append(&mut self, block: &[u8], rows: usize, host: &dyn Host) -> Result<Extent> {
        self.file(host)?.write_all(block).map_err(disk_error)?;
        let extent = Extent { offset: self.end, bytes: block.len(), rows };
        self.end += block.len() as u64;
        Ok(extent)
    }

    pub fn sync(&self) -> Result<()> {
        self.open.as_ref().map_or(Ok(()), |(_, file)| file.sync_all()).map_err(disk_error)
    }

    pub fn reader(&self) -> Result<Reader> {
        self.open.as_ref().map(|(path, _)| File::open(path)).transpose().map(Reader).map_err(disk_error)
    }
}

pub struct Reader(Option<File>);

impl Reader {
    pub fn read(&mut self, extent: &Extent) -> Result<Chunk> {
        let file = self.0.as_mut().ok_or_else(|| disk_error(std::io::ErrorKind::NotFound.into()))?;
        let mut bytes = vec![0; extent.bytes];
        file.seek(SeekFrom::Start(extent.offset)).and_then(|_| file.read_exact(&mut bytes)).map_err(disk_error)?;
        block::decode(&bytes).map(Chunk::of)
    }
}
