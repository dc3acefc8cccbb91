//! The file as the library sees it. Each footer and page header is checked on its way there.

use std::io::{self, BufRead, BufReader, Read, SeekFrom};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use parking_lot::Mutex;
use parquet::file::FOOTER_SIZE;
use parquet::file::reader::{ChunkReader, Length};

use super::claims;
use crate::input::ReadSeek;

/// One open file that many threads read, each at its own position.
#[derive(Clone)]
pub struct Shared {
    reader: Arc<Mutex<Box<dyn ReadSeek>>>,
    size: u64,
    position: u64,
    /// The most values that a page may have. Without it, the footer is being read.
    most_values: Option<u64>,
    claimed_bytes: Arc<AtomicU64>,
}

impl Shared {
    pub fn new(reader: Box<dyn ReadSeek>, size: u64) -> Self {
        Self {
            reader: Arc::new(Mutex::new(reader)),
            size,
            position: 0,
            most_values: None,
            claimed_bytes: Arc::default(),
        }
    }

    /// For the pages of one column.
    pub fn for_pages(&self, most_values: u64) -> Self {
        Self { most_values: Some(most_values), claimed_bytes: Arc::default(), ..self.clone() }
    }

    /// What the page whose header was read last claims to unpack to.
    pub fn claimed_bytes(&self) -> u64 {
        self.claimed_bytes.load(Ordering::Relaxed)
    }
}

impl Read for Shared {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut reader = self.reader.lock();
        reader.seek(SeekFrom::Start(self.position))?;
        let count = reader.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Length for Shared {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Shared {
    type T = PageHeader;

    fn get_read(&self, position: u64) -> parquet::errors::Result<Self::T> {
        let bytes = BufReader::with_capacity(1024, Self { position, ..self.clone() });
        Ok(PageHeader { bytes, most_values: self.most_values })
    }

    fn get_bytes(&self, position: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let end = position.saturating_add(length as u64);
        if end > self.size {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let is_footer = self.most_values.is_none() && self.size - end == FOOTER_SIZE as u64;
        if is_footer {
            claims::check_footer_size(length)?;
        }
        let mut bytes = vec![0; length];
        Self { position, ..self.clone() }.read_exact(&mut bytes)?;
        if is_footer {
            claims::check_footer(&bytes)?;
        }
        Ok(bytes.into())
    }
}

/// It is checked at the first read, since the library also asks for one where it has the header already.
pub struct PageHeader {
    bytes: BufReader<Shared>,
    most_values: Option<u64>,
}

impl Read for PageHeader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(most_values) = self.most_values.take() {
            let claimed = claims::check_page(self.bytes.fill_buf()?, most_values)?;
            self.bytes.get_ref().claimed_bytes.store(claimed, Ordering::Relaxed);
        }
        self.bytes.read(buffer)
    }
}
