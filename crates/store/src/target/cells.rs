//! Records as SQLite's values.
//!
//! Decimals, dates and instants are their text, and pages and lists their JSON, so that no digit is lost and a wider
//! type reads the same cells. Only the keys of embedded tables have forms that SQLite orders by itself.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType};
use flowloom_model::Type;
use flowloom_records::builder::ScalarBuilder;
use flowloom_records::json_read::{ValueReader, excerpt};
use flowloom_records::scalar_write::{self, ValueWriter};
use flowloom_records::{json_write, stream};
use rusqlite::types::ValueRef;
use serde_json::Value;

use super::Table;

const NULL: u8 = 0;
const INTEGER: u8 = 1;
const REAL: u8 = 2;
const TEXT: u8 = 3;
const BLOB: u8 = 4;

pub type Cell<'a> = ValueRef<'a>;

/// The cells of consecutive rows, packed.
#[derive(Debug, Default)]
pub struct Rows {
    pub bytes: Vec<u8>,
    pub len: usize,
}

impl Rows {
    pub(super) fn push(&mut self, row: &rusqlite::Row, width: usize) {
        self.add((0..width).map(|index| row.get_ref_unwrap(index)));
    }

    /// Adds a cell to a row that the caller counts.
    pub fn add_cell(&mut self, cell: Cell) {
        push(&mut self.bytes, cell);
    }

    /// Adds one row.
    pub fn add<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) {
        cells.into_iter().for_each(|cell| push(&mut self.bytes, cell));
        self.len += 1;
    }
}

pub(super) fn push(out: &mut Vec<u8>, cell: ValueRef) {
    let mut fixed = |tag, bytes: [u8; 8]| {
        out.push(tag);
        out.extend_from_slice(&bytes);
    };
    match cell {
        ValueRef::Null => out.push(NULL),
        ValueRef::Integer(value) => fixed(INTEGER, value.to_le_bytes()),
        ValueRef::Real(value) => fixed(REAL, value.to_le_bytes()),
        ValueRef::Text(text) => push_sized(out, TEXT, |out| out.extend_from_slice(text)),
        ValueRef::Blob(blob) => push_sized(out, BLOB, |out| out.extend_from_slice(blob)),
    }
}

fn push_sized(out: &mut Vec<u8>, tag: u8, write: impl FnOnce(&mut Vec<u8>)) {
    out.extend_from_slice(&[tag, 0, 0, 0, 0]);
    let start = out.len();
    write(out);
    let size = (out.len() - start) as u32;
    out[start - 4..start].copy_from_slice(&size.to_le_bytes());
}

/// Unpacks cells.
#[derive(Clone)]
pub struct Cells<'a>(pub &'a [u8]);

impl<'a> Iterator for Cells<'a> {
    type Item = ValueRef<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<ValueRef<'a>> {
        let tag = *self.0.split_off_first()?;
        let mut take = |size: usize| self.0.split_off(..size);
        Some(match tag {
            NULL => ValueRef::Null,
            INTEGER => ValueRef::Integer(i64::from_le_bytes(take(8)?.try_into().ok()?)),
            REAL => ValueRef::Real(f64::from_le_bytes(take(8)?.try_into().ok()?)),
            _ => {
                let size = u32::from_le_bytes(take(4)?.try_into().ok()?);
                let bytes = take(size as usize)?;
                if tag == TEXT { ValueRef::Text(bytes) } else { ValueRef::Blob(bytes) }
            }
        })
    }
}

/// A writer of the cell in any row. `ordered` asks for the form of an embedded key.
pub fn cell_writer(array: &dyn Array, ordered: bool) -> ValueWriter<'_> {
    macro_rules! primitive {
        ($ty:ty, $value:ident => $cell:expr) => {{
            let values = array.as_primitive::<$ty>().values();
            Box::new(move |out, row| {
                let $value = values[row];
                push(out, $cell)
            })
        }};
    }
    let write: ValueWriter<'_> = match array.data_type() {
        DataType::Int64 => primitive!(Int64Type, value => ValueRef::Integer(value)),
        DataType::Float64 => primitive!(Float64Type, value => ValueRef::Real(value)),
        DataType::Boolean => Box::new(|out, row| push(out, ValueRef::Integer(array.as_boolean().value(row).into()))),
        DataType::Date32 if ordered => primitive!(Date32Type, days => ValueRef::Integer(days.into())),
        DataType::Timestamp(..) if ordered => primitive!(TimestampMicrosecondType, micros => ValueRef::Integer(micros)),
        DataType::Decimal128(..) if ordered => {
            primitive!(Decimal128Type, unscaled => ValueRef::Blob(&(unscaled ^ i128::MIN).to_be_bytes()))
        }
        other => {
            let text = if other.is_nested() { json_write::value_writer(array) } else { scalar_write::writer(array) };
            Box::new(move |out, row| push_sized(out, TEXT, |out| text(out, row)))
        }
    };
    match array.nulls() {
        Some(nulls) => Box::new(move |out, row| if nulls.is_null(row) { out.push(NULL) } else { write(out, row) }),
        None => write,
    }
}

/// A writer of bytes that sort as the keys do. Those of the first few keys are a prefix of those of all.
pub fn key_writer<'a>(keys: impl IntoIterator<Item = &'a ArrayRef>) -> ValueWriter<'a> {
    let parts: Vec<ValueWriter<'a>> = keys.into_iter().map(|key| key_part_writer(key)).collect();
    Box::new(move |out, row| parts.iter().for_each(|write| write(out, row)))
}

fn key_part_writer(array: &dyn Array) -> ValueWriter<'_> {
    macro_rules! primitive {
        ($ty:ty, $bits:expr) => {{
            let values = array.as_primitive::<$ty>().values();
            Box::new(move |out, row| out.extend_from_slice(&$bits(values[row]).to_be_bytes()))
        }};
    }
    match array.data_type() {
        DataType::Int64 => primitive!(Int64Type, |value| value ^ i64::MIN),
        DataType::Timestamp(..) => primitive!(TimestampMicrosecondType, |micros| micros ^ i64::MIN),
        DataType::Date32 => primitive!(Date32Type, |days| days ^ i32::MIN),
        DataType::Decimal128(..) => primitive!(Decimal128Type, |unscaled| unscaled ^ i128::MIN),
        DataType::Float64 => primitive!(Float64Type, |value: f64| {
            // Adding zero makes the two zeros one key.
            let bits = (value + 0.0).to_bits();
            if value < 0.0 { !bits } else { bits | 1 << 63 }
        }),
        DataType::Boolean => Box::new(|out, row| out.push(array.as_boolean().value(row).into())),
        _ => {
            let texts = array.as_string_view();
            Box::new(move |out, row| {
                // UTF-8 has no byte 255, so adding one leaves 0 free to end the text.
                out.extend(texts.value(row).bytes().map(|byte| byte + 1));
                out.push(0);
            })
        }
    }
}

/// A cell as plain text, or `None` for null and for bytes that are not text.
#[inline]
pub fn text_of<'a>(cell: ValueRef<'a>) -> Option<Cow<'a, str>> {
    match cell {
        ValueRef::Null => None,
        ValueRef::Integer(value) => Some(value.to_string().into()),
        ValueRef::Real(value) => Some(value.to_string().into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => str::from_utf8(bytes).ok().map(Into::into),
    }
}

enum ColumnReader {
    Scalar { builder: ScalarBuilder, ordered: bool },
    Nested(ValueReader),
}

impl ColumnReader {
    /// Always adds one value, and says whether the cell fitted.
    fn push(&mut self, cell: ValueRef) -> bool {
        use ScalarBuilder as Builder;
        let (builder, ordered) = match self {
            Self::Scalar { builder, ordered } => (builder, *ordered),
            Self::Nested(reader) => {
                let json = text_of(cell);
                let fits = reader.push(json.as_deref().map_or("null", str::trim)).is_ok();
                return fits && (json.is_some() || cell == ValueRef::Null);
            }
        };
        match (builder, cell) {
            (builder, ValueRef::Null) => builder.push_null(),
            (Builder::Integer(values), ValueRef::Integer(value)) => values.append_value(value),
            (Builder::Double(values), ValueRef::Real(value)) if value.is_finite() => values.append_value(value),
            (Builder::Boolean(values), ValueRef::Integer(value @ 0..=1)) => values.append_value(value == 1),
            (Builder::Date(values), ValueRef::Integer(days)) if ordered => values.append_value(days as i32),
            (Builder::DateTime(values), ValueRef::Integer(micros)) if ordered => values.append_value(micros),
            (Builder::Decimal(values, _), ValueRef::Blob(bytes)) if ordered => {
                values.append_option(bytes.try_into().ok().map(|bytes| i128::from_be_bytes(bytes) ^ i128::MIN));
            }
            // Other programs import an empty CSV cell as empty text, whatever the column's type.
            (builder, ValueRef::Text([])) if !matches!(builder, Builder::Text(_)) => builder.push_null(),
            (builder, other) => {
                let Some(text) = text_of(other) else {
                    builder.push_null();
                    return false;
                };
                return builder.push_text(&text);
            }
        }
        true
    }
}

impl Table {
    /// Turns rows into columns. A row with a cell that doesn't fit its type is a failure.
    pub fn decode(&self, rows: &Rows) -> stream::Decoded {
        let fields = &self.layout.schema.fields;
        let reader = |index: usize| match &fields[index].ty {
            ty @ (Type::Page(_) | Type::List(_)) => ColumnReader::Nested(ValueReader::new(ty, rows.len)),
            ty => ColumnReader::Scalar { builder: ScalarBuilder::new(ty, rows.len), ordered: self.is_ordered(index) },
        };
        let mut readers: Vec<ColumnReader> = (0..fields.len()).map(reader).collect();
        let (mut cells, mut failures) = (Cells(&rows.bytes), Vec::new());
        for index in 0..rows.len {
            let (row, mut misfit) = (cells.clone(), None);
            for (column, reader) in readers.iter_mut().enumerate() {
                let cell = cells.next().unwrap_or(ValueRef::Null);
                if !reader.push(cell) {
                    misfit.get_or_insert((column, cell));
                }
            }
            if let Some((column, cell)) = misfit {
                let value = text_of(cell).unwrap_or("a value that is not text".into());
                let (name, ty) = (&self.layout.columns[column], &fields[column].ty);
                let message = format!("{}, column {name}: {} does not fit {ty}", self.label, excerpt(&value));
                let own = (0..fields.len()).take_while(|index| !self.layout.is_total(*index));
                let record = own.map(|index| fields[index].name.to_string()).zip(row.map(json_of)).collect();
                failures.push(stream::ReadFailure { index, message, record: Value::Object(record).to_string() });
            }
        }
        let finish = |reader| match reader {
            ColumnReader::Scalar { builder, .. } => builder.finish(),
            ColumnReader::Nested(reader) => reader.finish(),
        };
        stream::Decoded { columns: readers.into_iter().map(finish).collect(), failures }
    }
}

fn json_of(cell: ValueRef) -> Value {
    match cell {
        ValueRef::Integer(value) => value.into(),
        ValueRef::Real(value) => value.into(),
        other => text_of(other).into(),
    }
}
