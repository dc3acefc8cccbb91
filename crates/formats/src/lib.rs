//! Reads, writes and describes one file: CSV, TSV, JSON, JSON Lines, Parquet or xlsx.

mod appender;
mod chunks;
mod columns;
mod csv;
mod describe;
mod digits;
mod frame;
mod grid;
mod input;
mod json;
mod parquet;
mod pasted;
mod table;
#[cfg(test)]
mod tests;
mod time_text;
mod writer;
mod xlsx;

use std::io::Read;

use flowloom_model::data_set::{FileFormat, FileSettings};
use flowloom_model::{Result, SchemaRef};
use flowloom_records::stream::{Morsel, Postponed, Source};

pub use describe::{Choice, Description, Question, describe};
pub use frame::FrameDecoder;
use input::Input;
pub use input::{ReadSeek, Stored, extension_of, format_of};
pub use pasted::{describe_cells, read_cells};
pub use writer::FileWriter;

/// Reads a file as records of `schema`. Every message starts with the file's name.
pub fn open(file: &dyn Stored, settings: &FileSettings, schema: &SchemaRef) -> Result<Box<dyn Source>> {
    let (path, name) = (file.path(), input::name_of(file.path()));
    let source = format_of(path, settings).and_then(|format| open_input(Input::File(file), format, settings, schema));
    Ok(Box::new(Named { source: source.map_err(|error| error.within(&name))?, name }))
}

/// The file's columns that reading it as `schema` passes over. It reads the whole file.
pub fn unread_columns(file: &dyn Stored, settings: &FileSettings, schema: &SchemaRef) -> Result<Vec<String>> {
    let found = describe(file, &FileSettings { columns: None, ..settings.clone() })?;
    let header =
        |name: &str| found.settings.get("columns").and_then(|all| all[name].as_str()).unwrap_or(name).to_owned();
    let read: Vec<&str> = settings
        .columns
        .as_ref()
        .map_or_else(|| schema.names().collect(), |all| all.values().map(String::as_str).collect());
    let headers = found.schema.names().map(header);
    if settings.header_row.as_ref().is_some_and(|row| row.0.trim() == "0") {
        return Ok(headers.skip(read.len()).collect());
    }
    let folded = |name: &str| name.trim().to_lowercase();
    Ok(headers.filter(|header| read.iter().all(|name| folded(name) != folded(header))).collect())
}

/// Reads JSON Lines in UTF-8, or in what a byte order mark says. `size` is in bytes, for progress.
pub fn open_json_lines(reader: Box<dyn Read + Send>, size: Option<u64>, schema: &SchemaRef) -> Box<dyn Source> {
    Box::new(json::JsonSource::plain_lines(input::Stream::of(reader, size), schema))
}

fn open_input(
    input: Input,
    format: FileFormat,
    settings: &FileSettings,
    schema: &SchemaRef,
) -> Result<Box<dyn Source>> {
    Ok(match format {
        FileFormat::Csv | FileFormat::Tsv => {
            table::source(csv::open(input, format, settings, schema)?, settings, schema)?
        }
        FileFormat::Xlsx => table::source(xlsx::open(input, settings)?, settings, schema)?,
        FileFormat::Json | FileFormat::Jsonl => Box::new(json::JsonSource::open(input, format, settings, schema)?),
        FileFormat::Parquet => Box::new(parquet::ParquetSource::open(input, settings, schema)?),
    })
}

struct Named {
    source: Box<dyn Source>,
    name: String,
}

impl Source for Named {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        self.next_postponing(wanted_rows, &mut Postponed::default())
    }

    fn next_postponing(&mut self, wanted_rows: usize, postponed: &mut Postponed) -> Result<Option<Morsel>> {
        let name = self.name.clone();
        let morsel = self.source.next_postponing(wanted_rows, postponed);
        let Some(morsel) = morsel.map_err(|error| error.within(&name))? else { return Ok(None) };
        let of_file = name.clone();
        postponed.map_errors(move |error| error.within(&of_file));
        let decode = move || {
            let mut decoded = (morsel.decode)().map_err(|error| error.within(&name))?;
            for failure in &mut decoded.failures {
                failure.message = format!("{name}, {}", failure.message);
            }
            Ok(decoded)
        };
        Ok(Some(Morsel { rows: morsel.rows, partition: morsel.partition, decode: Box::new(decode) }))
    }

    fn progress(&self) -> Option<f64> {
        self.source.progress()
    }
}
