//! Records as the JSON objects that streams carry.

use std::ops::Range;

use flowloom_model::{Field, Schema, SchemaRef};
use flowloom_records::Batch;
use flowloom_records::json_read::{self, RecordReader};
use flowloom_records::json_write::{object_writer, value_writer};
use flowloom_records::scalar_write::ValueWriter;
use flowloom_records::stream::{Decoded, Morsel, ReadFailure};
use flowloom_store::target::{Layout, Parcel, ParcelRow};
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

/// How many messages a class is made from.
pub const SAMPLE_SIZE: usize = 1000;
/// How many rows are turned into messages together.
const ROWS_AT_A_TIME: usize = 4096;

/// What a failed record holds of a message that is no JSON object.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Unreadable {
    unreadable_message: String,
}

/// The class under the keys that its properties have in a message.
pub fn message_schema(layout: &Layout) -> SchemaRef {
    let field = |(index, column): (usize, &String)| Field::new(column.as_str(), layout.ty(index).clone());
    Schema::new(None, layout.columns.iter().enumerate().map(field).collect())
}

/// Messages that are not decoded yet.
#[derive(Default)]
pub struct Messages {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Messages {
    pub fn push(&mut self, message: &[u8]) {
        self.bytes.extend_from_slice(message);
        self.ends.push(self.bytes.len());
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(&0).chain(&self.ends).zip(&self.ends).map(|(start, end)| &self.bytes[*start..*end])
    }

    /// The messages that these failed records were.
    pub fn of_failures(records: &[String]) -> Self {
        let mut messages = Self::default();
        for record in records {
            let unreadable = serde_json::from_str::<Unreadable>(record);
            messages.push(unreadable.as_ref().map_or(record, |it| &it.unreadable_message).as_bytes());
        }
        messages
    }

    /// `schema` is a [`message_schema`], and `place` says where the message with an index is in its stream.
    pub fn into_morsel(
        self,
        schema: &SchemaRef,
        partition: u32,
        place: impl Fn(usize) -> String + Send + 'static,
    ) -> Morsel {
        let schema = schema.clone();
        Morsel { rows: self.len(), partition, decode: Box::new(move || Ok(self.decode(&schema, place))) }
    }

    pub fn decode(&self, schema: &SchemaRef, place: impl Fn(usize) -> String) -> Decoded {
        let (mut reader, mut failures) = (RecordReader::new(schema, self.len()), Vec::new());
        for (index, message) in self.iter().enumerate() {
            let text = str::from_utf8(message);
            let Err(reason) = reader.push(text.unwrap_or_default()) else { continue };
            let reason = match text {
                Ok("") => "the message has no value",
                Ok(_) => &reason,
                Err(_) => "the message is not text in UTF-8",
            };
            let record = match object_line(message) {
                Some(object) => object,
                // Bytes are spelled out, so that reprocessing can't take them for other text.
                None => {
                    let unreadable_message =
                        text.map_or_else(|_| format!("bytes {}", message.escape_ascii()), Into::into);
                    serde_json::to_string(&Unreadable { unreadable_message }).unwrap_or_default()
                }
            };
            failures.push(ReadFailure { index, message: format!("{}: {reason}", place(index)), record });
        }
        Decoded { columns: reader.finish(), failures }
    }

    /// Those that are JSON objects, as JSON Lines, and a note on the others.
    pub fn sample(&self) -> (String, Option<String>) {
        let lines: Vec<String> = self.iter().filter_map(object_line).map(|line| line + "\n").collect();
        let others = self.len() - lines.len();
        (
            lines.concat(),
            (others > 0).then(|| format!("{others} of the {} messages looked at are not JSON objects.", self.len())),
        )
    }
}

/// A message on one line, if it is a JSON object.
fn object_line(message: &[u8]) -> Option<String> {
    let text = str::from_utf8(message).ok()?;
    let is_object = text.trim_start().starts_with('{') && serde_json::from_str::<IgnoredAny>(text).is_ok();
    is_object.then(|| text.trim().replace(['\r', '\n'], " "))
}

/// A parcel's rows as messages.
pub struct Outgoing<'a> {
    bytes: Vec<u8>,
    rows: Vec<(ParcelRow<'a>, Option<Range<usize>>, Range<usize>)>,
}

#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub row: ParcelRow<'a>,
    /// One key is its text, and several are a JSON array. There is none where all are null.
    pub key: Option<&'a [u8]>,
    pub value: &'a [u8],
}

impl<'a> Outgoing<'a> {
    /// A few thousand at a time, so that the first are on their way while the later ones are made.
    pub fn parts(parcel: &'a Parcel, payload: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut rows = parcel.rows(payload);
        std::iter::from_fn(move || {
            let rows: Vec<ParcelRow> = rows.by_ref().take(ROWS_AT_A_TIME).collect();
            (!rows.is_empty()).then(|| Self::of(&parcel.table.layout, &parcel.records(&rows), rows))
        })
    }

    fn of(layout: &Layout, records: &Batch, rows: Vec<ParcelRow<'a>>) -> Self {
        let arrays = records.arrays();
        let write = object_writer(layout.columns.iter().map(String::as_str).zip(&arrays));
        let keys: Vec<ValueWriter> = layout.keys.iter().map(|key| value_writer(arrays[*key].as_ref())).collect();
        let (mut bytes, mut key) = (Vec::new(), Vec::new());
        let message = |(index, row)| {
            let start = bytes.len();
            let has_key = layout.keys.iter().any(|key| arrays[*key].is_valid(index));
            match keys.as_slice() {
                _ if !has_key => {}
                [only] => {
                    key.clear();
                    only(&mut key, index);
                    let text =
                        str::from_utf8(&key).ok().filter(|json| json.starts_with('"')).and_then(json_read::string);
                    bytes.extend_from_slice(text.as_deref().map_or(&key, str::as_bytes));
                }
                several => {
                    for (number, write) in several.iter().enumerate() {
                        bytes.push(if number == 0 { b'[' } else { b',' });
                        write(&mut bytes, index);
                    }
                    bytes.push(b']');
                }
            }
            let middle = bytes.len();
            write(&mut bytes, index);
            (row, has_key.then_some(start..middle), middle..bytes.len())
        };
        let rows = rows.into_iter().enumerate().map(message).collect();
        Self { bytes, rows }
    }

    pub fn messages(&self) -> impl Iterator<Item = Message<'_>> {
        self.rows.iter().map(|(row, key, value)| Message {
            row: *row,
            key: key.clone().map(|key| &self.bytes[key]),
            value: &self.bytes[value.clone()],
        })
    }
}

#[cfg(test)]
mod tests {
    use flowloom_model::Type;

    use super::*;

    #[test]
    fn a_message_that_is_no_record_fails_again_when_it_is_reprocessed() {
        let schema = Schema::new(None, vec![Field::new("id", Type::Integer)]);
        let mut messages = Messages::default();
        let given: [&[u8]; 6] =
            [b"{\"id\":\n1}", b"", b"[1]", b"{\"a\":\"\xff\"}", b"{\"id\":\n\"x\"}", b"{\"id\":1}{"];
        given.into_iter().for_each(|message| messages.push(message));
        let failures = messages.decode(&schema, |index| format!("offset {index}")).failures;
        assert_eq!(Vec::from_iter(failures.iter().map(|failure| failure.index)), [1, 2, 3, 4, 5]);
        assert_eq!(failures[0].message, "offset 1: the message has no value");
        let records: Vec<String> = failures.into_iter().map(|failure| failure.record).collect();
        assert_eq!(Messages::of_failures(&records).decode(&schema, |_| String::new()).failures.len(), 5);
        assert_eq!(messages.sample().0, "{\"id\": 1}\n{\"id\": \"x\"}\n");
    }
}
