//! A file's format, compression and encoding.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flowloom_model::data_set::{FileFormat, FileSettings};
use flowloom_model::{Error, Result, bail};

/// The most that a workbook, or a Parquet file inside .gz or .zst, may unpack to. Text streams, so it has no limit.
pub const MAX_UNPACKED_BYTES: u64 = 2 << 30;

pub const SET_ENCODING: &str = "set encoding to the one that the file was saved in";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

impl Compression {
    pub fn of(path: &Path) -> Option<Self> {
        match &*extension(path) {
            "gz" => Some(Self::Gzip),
            "zst" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// The `format` setting, or else what the extension says.
pub fn format_of(path: &Path, settings: &FileSettings) -> Result<FileFormat> {
    if let Some(format) = settings.format {
        return Ok(format);
    }
    let unpacked = if Compression::of(path).is_some() { path.with_extension("") } else { path.to_owned() };
    Ok(match &*extension(&unpacked) {
        "csv" | "txt" | "dat" | "psv" => FileFormat::Csv,
        "tsv" | "tab" => FileFormat::Tsv,
        "json" => FileFormat::Json,
        "jsonl" | "ndjson" => FileFormat::Jsonl,
        "parquet" | "pq" => FileFormat::Parquet,
        "xlsx" | "xlsm" => FileFormat::Xlsx,
        "xls" | "xlsb" | "ods" | "numbers" => bail!("this kind of workbook can't be read; save it as xlsx or CSV"),
        _ => bail!("the extension names no known format; set format to csv, tsv, json, jsonl, parquet or xlsx"),
    })
}

pub fn extension_of(format: FileFormat) -> &'static str {
    match format {
        FileFormat::Csv => "csv",
        FileFormat::Tsv => "tsv",
        FileFormat::Json => "json",
        FileFormat::Jsonl => "jsonl",
        FileFormat::Parquet => "parquet",
        FileFormat::Xlsx => "xlsx",
    }
}

pub fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// The `encoding` setting, unless it is UTF-8.
pub fn other_encoding(settings: &FileSettings) -> Result<Option<&'static Encoding>> {
    let Some(label) = &settings.encoding else { return Ok(None) };
    match Encoding::for_label_no_replacement(label.as_bytes()) {
        Some(encoding) => Ok((encoding != encoding_rs::UTF_8).then_some(encoding)),
        None => bail!("encoding: {label} is not an encoding such as utf-8, windows-1252, utf-16le or shift_jis"),
    }
}

#[derive(Clone, Copy)]
pub enum Input<'a> {
    File(&'a dyn Stored),
    Pasted(&'a str),
}

pub trait ReadSeek: Read + Seek + Send {}
impl<T: Read + Seek + Send> ReadSeek for T {}

/// A file, wherever it is.
pub trait Stored {
    /// It tells the format and the compression.
    fn path(&self) -> &Path;

    fn open(&self) -> Result<Box<dyn ReadSeek>>;
}

impl<T: AsRef<Path>> Stored for T {
    fn path(&self) -> &Path {
        self.as_ref()
    }

    fn open(&self) -> Result<Box<dyn ReadSeek>> {
        Ok(Box::new(File::open(self)?))
    }
}

fn size_of(reader: &mut dyn ReadSeek) -> Result<u64> {
    let size = reader.seek(SeekFrom::End(0))?;
    reader.rewind()?;
    Ok(size)
}

impl Input<'_> {
    /// The unpacked bytes.
    fn stream(self) -> Result<Stream> {
        let stored = match self {
            Self::File(stored) => stored,
            Self::Pasted(text) => return Ok(Stream::of(Box::new(Cursor::new(text.to_owned())), None)),
        };
        let mut file = stored.open()?;
        let size = size_of(&mut file)?;
        let Stream { reader, progress } = Stream::of(file, Some(size));
        let reader: Box<dyn Read + Send> = match Compression::of(stored.path()) {
            Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(reader)),
            Some(Compression::Zstd) => Box::new(zstd::Decoder::new(reader)?),
            None => reader,
        };
        Ok(Stream { reader, progress })
    }

    pub fn text(self, settings: &FileSettings) -> Result<Text> {
        Ok(self.stream()?.decoded(other_encoding(settings)?))
    }

    /// For the formats that are read from their end.
    pub fn seekable(self) -> Result<(Box<dyn ReadSeek>, u64)> {
        let mut reader: Box<dyn ReadSeek> = match self {
            Self::File(stored) if Compression::of(stored.path()).is_none() => stored.open()?,
            _ => {
                let mut unpacked = tempfile::tempfile()?;
                if io::copy(&mut self.stream()?.reader.take(MAX_UNPACKED_BYTES + 1), &mut unpacked)?
                    > MAX_UNPACKED_BYTES
                {
                    return Err(too_large());
                }
                Box::new(unpacked)
            }
        };
        let size = size_of(&mut reader)?;
        if size == 0 {
            bail!("the file is empty");
        }
        Ok((reader, size))
    }
}

pub fn too_large() -> Error {
    Error::new(format!("it unpacks to more than the limit of {} GB", MAX_UNPACKED_BYTES >> 30))
}

pub struct Stream {
    reader: Box<dyn Read + Send>,
    progress: Progress,
}

impl Stream {
    pub fn of(reader: Box<dyn Read + Send>, size: Option<u64>) -> Self {
        let read = Arc::new(AtomicU64::new(0));
        Self { reader: Box::new(Counted { reader, read: read.clone() }), progress: Progress { read, size } }
    }

    /// A byte order mark wins over `encoding`.
    pub fn decoded(self, encoding: Option<&'static Encoding>) -> Text {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).bom_override(true).utf8_passthru(encoding.is_none()).strip_bom(true);
        Text { reader: Box::new(decoder.build(self.reader)), progress: self.progress, check: TextCheck { encoding } }
    }
}

/// Bytes that are UTF-8 wherever the file is in the encoding that it is said to have.
pub struct Text {
    pub reader: Box<dyn Read + Send>,
    pub progress: Progress,
    pub check: TextCheck,
}

#[derive(Clone, Copy)]
pub struct TextCheck {
    encoding: Option<&'static Encoding>,
}

impl TextCheck {
    /// The decoder puts U+FFFD where bytes don't fit the encoding.
    pub fn text(self, bytes: &[u8]) -> Option<&str> {
        simdutf8::basic::from_utf8(bytes).ok().filter(|text| self.encoding.is_none() || !text.contains('\u{fffd}'))
    }

    pub fn complaint(self) -> String {
        let name = self.encoding.map_or("UTF-8", Encoding::name);
        format!("the text is not {name}; {SET_ENCODING}, such as windows-1252")
    }
}

pub struct Progress {
    read: Arc<AtomicU64>,
    size: Option<u64>,
}

impl Progress {
    pub fn fraction(&self) -> Option<f64> {
        self.size.map(|size| (self.read.load(Ordering::Relaxed) as f64 / size.max(1) as f64).min(1.0))
    }
}

struct Counted {
    reader: Box<dyn Read + Send>,
    read: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        self.read.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
