//! Records as CSV that the same settings read back.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{Date32Type, TimestampMicrosecondType};
use flowloom_model::data_set::{DecimalMark, FileFormat, FileSettings, Formulas};
use flowloom_model::{Result, SchemaRef, Type, bail};
use flowloom_records::scalar_write::{self, ValueWriter};
use flowloom_records::spelling::Spelling;
use flowloom_records::{Batch, json_write};

use super::{Delimiter, formulas};
use crate::columns;

pub struct CsvEncoder {
    schema: SchemaRef,
    /// The property in each column.
    columns: Vec<Option<usize>>,
    delimiter: u8,
    needs_quotes: [bool; 256],
    escapes: bool,
    null: String,
    spelling: Spelling,
    pub header: Vec<u8>,
}

impl CsvEncoder {
    pub fn new(format: FileFormat, settings: &FileSettings, schema: &SchemaRef) -> Result<Self> {
        const MAX_HEADER_ROW: u64 = 1 << 20;
        let usual = Delimiter::Byte(if format == FileFormat::Tsv { b'\t' } else { b',' });
        let delimiter = Delimiter::set_in(settings)?.unwrap_or(usual);
        let header_row = columns::header_row(settings)?.unwrap_or(1);
        if header_row > MAX_HEADER_ROW {
            bail!("header_row: a written file can have its header on line {MAX_HEADER_ROW} at most");
        }
        let name = |index: usize| columns::column_name(&schema.fields[index], settings);
        let mut columns: Vec<_> = (0..schema.fields.len()).filter(|index| name(*index).is_some()).map(Some).collect();
        if header_row == 0 {
            let positions = columns::by_position(schema, settings);
            let width = positions.iter().flatten().max().map_or(0, |last| last + 1);
            columns =
                (0..width).map(|column| positions.iter().position(|position| *position == Some(column))).collect();
        }
        if columns.is_empty() {
            bail!("the records have no properties to write");
        }
        let spelling = Spelling::of(settings)?;
        let is_aligned = delimiter == Delimiter::Whitespace;
        let mut encoder = Self {
            schema: schema.clone(),
            delimiter: if let Delimiter::Byte(byte) = delimiter { byte } else { b' ' },
            needs_quotes: std::array::from_fn(|byte| delimiter.is(byte as u8) || b"\"\r\n".contains(&(byte as u8))),
            escapes: settings.formulas != Some(Formulas::Keep),
            // An empty cell would vanish from aligned columns, and an empty line from any file.
            null: match spelling.nulls.first() {
                Some(null) if is_aligned => null.clone(),
                _ => String::new(),
            },
            columns,
            spelling,
            header: Vec::new(),
        };
        if header_row > 0 {
            let mut header = vec![b'\n'; header_row as usize - 1];
            for name in encoder.columns.iter().flatten().filter_map(|index| name(*index)) {
                encoder.text(&mut header, name.trim());
                header.push(encoder.delimiter);
            }
            header.pop();
            header.push(b'\n');
            encoder.header = header;
        }
        Ok(encoder)
    }

    pub fn encode(&self, batch: &Batch) -> Vec<u8> {
        let column = |index: &Option<usize>| {
            index.map(|index| {
                (batch.array(index).logical_nulls(), self.writer(batch.array(index), &self.schema.fields[index].ty))
            })
        };
        let writers: Vec<_> = self.columns.iter().map(column).collect();
        let mut null = self.null.clone().into_bytes();
        if !null.is_empty() || writers.len() == 1 || self.needs_quotes[usize::from(b'\t')] && self.delimiter == b' ' {
            self.quote_if_needed(&mut null, 0);
        }
        let mut out = Vec::with_capacity(batch.len() * writers.len() * 10);
        for row in 0..batch.len() {
            for writer in &writers {
                match writer {
                    Some((nulls, write)) if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) => {
                        write(&mut out, row)
                    }
                    _ => out.extend_from_slice(&null),
                }
                out.push(self.delimiter);
            }
            out.pop();
            out.push(b'\n');
        }
        out
    }

    fn writer<'a>(&'a self, array: &'a dyn Array, ty: &Type) -> ValueWriter<'a> {
        let plain = scalar_write::writer(array);
        let spelled = |text: Box<dyn Fn(usize) -> Option<String> + 'a>| -> ValueWriter<'a> {
            let plain = scalar_write::writer(array);
            Box::new(move |out, row| match text(row) {
                Some(text) => out.extend_from_slice(text.as_bytes()),
                None => plain(out, row),
            })
        };
        let write: ValueWriter = match ty {
            Type::Text => {
                let texts = array.as_string_view();
                return Box::new(move |out, row| self.text(out, texts.value(row)));
            }
            Type::Page(_) | Type::List(_) => json_write::value_writer(array),
            Type::Decimal(_) | Type::Double if self.spelling.mark == Some(DecimalMark::Comma) => {
                Box::new(move |out, row| {
                    let start = out.len();
                    plain(out, row);
                    out[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|byte| *byte = b',');
                })
            }
            Type::Date if self.spelling.dates.is_some() => {
                spelled(Box::new(|row| self.spelling.date_text(array.as_primitive::<Date32Type>().value(row))))
            }
            Type::DateTime => {
                let instants = array.as_primitive::<TimestampMicrosecondType>();
                spelled(Box::new(|row| self.spelling.datetime_text(instants.value(row))))
            }
            _ if b",;\t| ".contains(&self.delimiter) => return plain,
            _ => plain,
        };
        Box::new(move |out, row| {
            let start = out.len();
            write(out, row);
            self.quote_if_needed(out, start);
        })
    }

    fn text(&self, out: &mut Vec<u8>, text: &str) {
        let start = out.len();
        if self.escapes && formulas::needs_escape(text) {
            out.push(b'\'');
        }
        out.extend_from_slice(text.as_bytes());
        self.quote_if_needed(out, start);
    }

    /// Quotes the cell that runs from `start` to the end.
    #[inline]
    fn quote_if_needed(&self, out: &mut Vec<u8>, start: usize) {
        let cell = &out[start..];
        let would_be_blank = cell.is_empty() || self.columns.len() == 1 && cell.trim_ascii().is_empty();
        if would_be_blank || cell.iter().any(|byte| self.needs_quotes[usize::from(*byte)]) {
            let cell = out.split_off(start);
            out.push(b'"');
            for byte in cell {
                out.extend(std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
            }
            out.push(b'"');
        }
    }
}
