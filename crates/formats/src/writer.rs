//! Writes one file so that it can be continued from any checkpoint.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use flowloom_model::data_set::{FileFormat, FileSettings};
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::stream::Sink;
use flowloom_records::{Batch, Turn};
use parking_lot::Mutex;

use crate::appender::{Appender, Block, Position};
use crate::csv::CsvEncoder;
use crate::input::{self, Compression};
use crate::json::Renamed;
use crate::parquet::ParquetEncoder;

enum Encoder {
    Csv(Box<CsvEncoder>),
    Json(Renamed),
    JsonLines(Renamed),
    Parquet(Box<ParquetEncoder>),
}

pub struct FileWriter {
    name: String,
    encoder: Encoder,
    compression: Option<Compression>,
    file: Mutex<Appender>,
    records: AtomicU64,
}

impl FileWriter {
    /// Writes to `temp`, in the format and compression of `final_name`.
    pub fn create(temp: &Path, final_name: &Path, settings: &FileSettings, schema: &SchemaRef) -> Result<Self> {
        Self::resume(temp, final_name, settings, schema, &[0; 24])
    }

    /// Drops what came after the checkpoint that gave `state`, and goes on from there.
    pub fn resume(
        temp: &Path,
        final_name: &Path,
        settings: &FileSettings,
        schema: &SchemaRef,
        state: &[u8],
    ) -> Result<Self> {
        Self::open(temp, final_name, settings, schema, state).map_err(|error| error.within(input::name_of(final_name)))
    }

    fn open(temp: &Path, final_name: &Path, settings: &FileSettings, schema: &SchemaRef, state: &[u8]) -> Result<Self> {
        let Some((numbers, footer)) = state.split_first_chunk::<24>() else { bail!("its checkpoint is damaged") };
        let [on_disk, unpacked, records] =
            std::array::from_fn(|index| u64::from_le_bytes(numbers.as_chunks().0[index]));
        let encoder = match input::format_of(final_name, settings)? {
            format @ (FileFormat::Csv | FileFormat::Tsv) => {
                Encoder::Csv(Box::new(CsvEncoder::new(format, settings, schema)?))
            }
            FileFormat::Json => Encoder::Json(Renamed::new(schema, settings)),
            FileFormat::Jsonl => Encoder::JsonLines(Renamed::new(schema, settings)),
            FileFormat::Parquet => {
                Encoder::Parquet(Box::new(ParquetEncoder::new(Renamed::new(schema, settings), footer)?))
            }
            FileFormat::Xlsx => bail!("xlsx can only be read; write a CSV file, which spreadsheets open"),
        };
        // Text is always written as UTF-8. The mark says so to a reader whose `encoding` is another.
        let mark = if input::other_encoding(settings)?.is_some() { "\u{feff}".as_bytes() } else { b"" };
        let compression = Compression::of(final_name);
        let mut file = Appender::open(temp, compression, Position { on_disk, unpacked })?;
        if unpacked == 0 {
            file.push(&match &encoder {
                Encoder::Csv(csv) => [mark, &csv.header].concat(),
                Encoder::Json(_) => [mark, b"["].concat(),
                Encoder::JsonLines(_) => mark.to_vec(),
                Encoder::Parquet(_) => b"PAR1".to_vec(),
            })?;
        }
        Ok(Self {
            name: input::name_of(final_name),
            encoder,
            compression,
            file: Mutex::new(file),
            records: records.into(),
        })
    }

    /// Makes all that was written durable, and gives the state for [`FileWriter::resume`]. No write may be under way.
    pub fn checkpoint(&self) -> Result<Vec<u8>> {
        self.naming_the_file(|| {
            let footer = self.footer()?;
            let Position { on_disk, unpacked } = self.file.lock().sync()?;
            Ok([[on_disk, unpacked, self.records()].map(u64::to_le_bytes).as_flattened(), &footer].concat())
        })
    }

    /// Makes the file whole and durable. Earlier checkpoints stay valid. No write may be under way.
    pub fn finish(&self) -> Result<()> {
        self.naming_the_file(|| {
            let tail = if let Encoder::Json(_) = self.encoder { b"\n]\n".to_vec() } else { self.footer()? };
            self.file.lock().finish(&tail)
        })
    }

    pub fn records(&self) -> u64 {
        self.records.load(Ordering::Relaxed)
    }

    fn footer(&self) -> Result<Vec<u8>> {
        match &self.encoder {
            Encoder::Parquet(parquet) => parquet.flush(&self.file, self.compression),
            _ => Ok(Vec::new()),
        }
    }

    fn naming_the_file<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        work().map_err(|error| error.within(&self.name))
    }
}

impl Sink for FileWriter {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        if batch.is_empty() {
            turn.in_order(|| ());
            return Ok(());
        }
        let count = || self.records.fetch_add(batch.len() as u64, Ordering::Relaxed);
        self.naming_the_file(|| {
            let bytes = match &self.encoder {
                Encoder::Csv(csv) => csv.encode(batch),
                Encoder::Json(keys) => keys.encode(batch, b",\n"),
                Encoder::JsonLines(keys) => {
                    let mut lines = keys.encode(batch, b"\n");
                    lines.push(b'\n');
                    lines
                }
                Encoder::Parquet(parquet) => {
                    count();
                    return parquet.write(batch, turn, &self.file, self.compression);
                }
            };
            let block = Block::new(bytes, self.compression)?;
            turn.in_order(|| {
                let (mut file, earlier) = (self.file.lock(), count());
                if let Encoder::Json(_) = self.encoder {
                    file.push(if earlier == 0 { b"\n" } else { b",\n" })?;
                }
                file.push_block(&block)
            })
        })
    }
}
