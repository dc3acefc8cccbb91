//! JSON arrays and JSON Lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowloom_model::data_set::{FileFormat, FileSettings};
use flowloom_model::{Field, Result, Schema, SchemaRef, bail};
use flowloom_records::json_read::RecordReader;
use flowloom_records::spelling::Spelling;
use flowloom_records::stream::{Decoded, Morsel, ReadFailure, Source};
use flowloom_records::{Batch, arrays, json_write};
use serde_json::json;
use serde_json::value::RawValue;

use crate::chunks::{Chunk, Chunker, Cut, Record, Window, count_line_ends};
use crate::columns::column_name;
use crate::input::{Input, Stream};

/// Where the next chunk starts.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Lines,
    Start,
    InArray,
    AfterArray,
    /// The file has one object, or several without an array around them.
    Objects,
}

pub struct JsonChunks {
    chunker: Chunker,
    place: Place,
}

impl JsonChunks {
    pub fn open(input: Input, format: FileFormat, settings: &FileSettings) -> Result<Self> {
        let place = if format == FileFormat::Jsonl { Place::Lines } else { Place::Start };
        let mut chunker = Chunker::new(input.text(settings)?);
        chunker.refuse_wide_text()?;
        Ok(Self { chunker, place })
    }

    /// The format that the start of the text shows, whatever the extension says.
    pub fn likely_format(mut self) -> Result<Option<FileFormat>> {
        let window = self.chunker.peek(1 << 16)?;
        let lines = window.lines(100).records;
        let is_whole = |line: &Record| window.bytes[line.range.clone()].trim_ascii_end().ends_with(b"}");
        Ok(match (window.bytes.trim_ascii_start().first(), lines.first()) {
            (Some(b'{'), Some(first)) if is_whole(first) => (lines.len() > 1).then_some(FileFormat::Jsonl),
            (Some(b'{'), Some(first)) if window.bytes[first.range.clone()].trim_ascii() == b"{" => {
                Some(FileFormat::Json)
            }
            (Some(b'['), _) => Some(FileFormat::Json),
            _ => None,
        })
    }

    pub fn next(&mut self, wanted_rows: usize) -> Result<Option<Chunk>> {
        let place = &mut self.place;
        self.chunker.next(wanted_rows, |window| match place {
            Place::Lines => Ok(window.lines(u64::MAX)),
            _ => cut_values(window, place),
        })
    }
}

fn cut_values(window: Window, place: &mut Place) -> Result<Cut> {
    let (bytes, mut cut) = (window.bytes, Cut::default());
    while let Some(&byte) = bytes.get(cut.used) {
        let (line, mut end) = (window.first_line + cut.lines, cut.used + 1);
        match (*place, byte) {
            (_, b'\r' | b'\n') => {
                let Some((_, next)) = window.line_end(cut.used) else { break };
                (end, cut.lines) = (next, cut.lines + 1);
            }
            (_, b' ' | b'\t') | (Place::InArray | Place::Objects, b',') => {}
            (Place::Start, b'[') => *place = Place::InArray,
            (Place::Start, b'{') => (*place, end) = (Place::Objects, cut.used),
            (Place::InArray, b']') => *place = Place::AfterArray,
            (Place::Start, _) => {
                bail!("line {line}: JSON must start with [ or {{, with no comment or other text before it")
            }
            (Place::AfterArray, _) => bail!("line {line}: there is text after the closing ]"),
            _ => {
                let Some(len) = value_len(&bytes[cut.used..]) else {
                    if window.at_end && cut.used == 0 {
                        bail!("line {line}: a quote or a bracket is never closed, so the file may be cut short");
                    }
                    break;
                };
                end = cut.used + len;
                cut.records.push(Record { range: cut.used..end, line });
                cut.lines += count_line_ends(&bytes[cut.used..end]);
            }
        }
        cut.used = end;
    }
    match place {
        Place::Start if bytes.is_empty() => bail!("the file is empty; a JSON file without records holds []"),
        Place::InArray if bytes.is_empty() => bail!("the closing ] is missing, so the file may be cut short"),
        _ => Ok(cut),
    }
}

/// Goes by quotes and brackets alone; the parser judges the rest.
fn value_len(bytes: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (0usize, 0);
    loop {
        match *bytes.get(at)? {
            b'"' => loop {
                at += 1 + memchr::memchr2(b'"', b'\\', bytes.get(at + 1..)?)?;
                if bytes[at] == b'"' {
                    break;
                }
                at += 1;
            },
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return Some(at + 1),
            b'}' | b']' if depth > 1 => depth -= 1,
            b',' | b']' | b'\n' | b'\r' if depth == 0 => return Some(at.max(1)),
            _ => {}
        }
        at += 1;
    }
}

/// The properties that a file holds, under the keys or column names that `columns` gives them.
pub struct Renamed {
    pub schema: SchemaRef,
    /// The index of each among all properties.
    pub indices: Vec<usize>,
}

impl Renamed {
    pub fn new(schema: &Schema, settings: &FileSettings) -> Self {
        let renamed = |(index, field): (usize, &Field)| {
            Some((index, Field::new(column_name(field, settings)?, field.ty.clone())))
        };
        let (indices, fields) = schema.fields.iter().enumerate().filter_map(renamed).unzip();
        Self { schema: Schema::new(None, fields), indices }
    }

    /// The records as JSON objects, with `separator` between them.
    pub fn encode(&self, batch: &Batch, separator: &[u8]) -> Vec<u8> {
        let write =
            json_write::object_writer(self.schema.names().zip(self.indices.iter().map(|index| batch.array(*index))));
        let mut out = Vec::new();
        for row in 0..batch.len() {
            out.extend_from_slice(if row > 0 { separator } else { b"" });
            write(&mut out, row);
        }
        out
    }
}

pub struct JsonSource {
    chunks: JsonChunks,
    decoder: Arc<Decoder>,
    rows_given: u64,
}

impl JsonSource {
    pub fn open(input: Input, format: FileFormat, settings: &FileSettings, schema: &SchemaRef) -> Result<Self> {
        Ok(Self::new(JsonChunks::open(input, format, settings)?, settings, Spelling::of(settings)?, schema))
    }

    pub fn plain_lines(stream: Stream, schema: &SchemaRef) -> Self {
        let chunks = JsonChunks { chunker: Chunker::new(stream.decoded(None)), place: Place::Lines };
        Self::new(chunks, &FileSettings::default(), Spelling::default(), schema)
    }

    fn new(chunks: JsonChunks, settings: &FileSettings, spelling: Spelling, schema: &SchemaRef) -> Self {
        let has_lines = chunks.place == Place::Lines;
        let decoder = Decoder { schema: schema.clone(), keys: Renamed::new(schema, settings), spelling, has_lines };
        Self { chunks, decoder: Arc::new(decoder), rows_given: 0 }
    }
}

impl Source for JsonSource {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        let Some(chunk) = self.chunks.next(wanted_rows)? else { return Ok(None) };
        let (decoder, first_row, rows) = (self.decoder.clone(), self.rows_given, chunk.cut.rows());
        if self.rows_given == 0 && self.chunks.place == Place::Objects {
            decoder.refuse_wrapper(&chunk)?;
        }
        self.rows_given += rows as u64;
        Ok(Some(Morsel { rows, partition: 0, decode: Box::new(move || Ok(decoder.decode(&chunk, first_row))) }))
    }

    fn progress(&self) -> Option<f64> {
        self.chunks.chunker.progress()
    }
}

struct Decoder {
    schema: SchemaRef,
    keys: Renamed,
    spelling: Spelling,
    has_lines: bool,
}

impl Decoder {
    /// An object around the array of records would otherwise be read as one record of nulls.
    fn refuse_wrapper(&self, chunk: &Chunk) -> Result<()> {
        let first = chunk.cut.records.first().map(|record| &chunk.bytes[record.range.clone()]);
        let Some(Ok(object)) = first.map(serde_json::from_slice::<BTreeMap<String, &RawValue>>) else { return Ok(()) };
        let folded = |name: &str| name.trim().to_lowercase();
        let is_read = |key: &String| self.keys.schema.names().any(|name| folded(name) == folded(key));
        match object.iter().find(|(_, value)| value.get().starts_with('[')) {
            Some((key, _)) if !object.keys().any(is_read) => bail!(
                "this is an object without any of the class's properties, and not an array of records; \
                 to read the records in {key}, give the class a list called {key} and Convert its items"
            ),
            _ => Ok(()),
        }
    }

    fn decode(&self, chunk: &Chunk, first_row: u64) -> Decoded {
        let rows = chunk.cut.rows();
        let (mut reader, mut failures) = (RecordReader::new(&self.keys.schema, rows), Vec::new());
        for (index, record) in chunk.cut.records.iter().enumerate() {
            let bytes = &chunk.bytes[record.range.clone()];
            let text = chunk.check.text(bytes);
            let pushed = reader.push_spelled(text.unwrap_or(""), &self.spelling);
            if let Err(reason) = pushed {
                let reason = if text.is_some() { reason } else { chunk.check.complaint() };
                let is_array = self.has_lines && bytes.trim_ascii_start().starts_with(b"[");
                let advice = if is_array { "; if the file is one array, set format to json" } else { "" };
                let text = String::from_utf8_lossy(bytes);
                let is_object =
                    text.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
                let written =
                    if is_object { text.trim().replace(['\r', '\n'], " ") } else { json!({"text": text}).to_string() };
                // An array may be all on one line.
                let number =
                    if self.has_lines { String::new() } else { format!(", record {}", first_row + index as u64 + 1) };
                failures.push(ReadFailure {
                    index,
                    message: format!("line {}{number}: {reason}{advice}", record.line),
                    record: written,
                });
            }
        }
        let mut read = self.keys.indices.iter().zip(reader.finish()).peekable();
        let column = |(index, field): (usize, &Field)| {
            read.next_if(|(next, _)| **next == index).map_or_else(|| arrays::unset(&field.ty, rows), |(_, array)| array)
        };
        Decoded { columns: self.schema.fields.iter().enumerate().map(column).collect(), failures }
    }
}
