//! Records from JSON text, matched to a schema by property name. A missing key is null.

use std::borrow::Cow;
use std::fmt;

use arrow::array::{ArrayRef, NullBufferBuilder};
use arrow::buffer::OffsetBuffer;
use flowloom_model::{SchemaRef, Type};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::arrays;
use crate::builder::ScalarBuilder;
use crate::spelling::Spelling;

/// Builds the columns of records that come one JSON object at a time.
pub struct RecordReader {
    schema: SchemaRef,
    columns: Vec<ValueReader>,
}

impl RecordReader {
    pub fn new(schema: &SchemaRef, capacity: usize) -> Self {
        let columns = schema.fields.iter().map(|field| ValueReader::new(&field.ty, capacity)).collect();
        Self { schema: schema.clone(), columns }
    }

    /// Always adds one row. When the record doesn't fit, the row's values mean nothing and the reason is returned.
    pub fn push(&mut self, json: &str) -> Result<(), String> {
        self.push_spelled(json, &Spelling::default())
    }

    /// As [`RecordReader::push`], for a file. The spelling applies to what is in quotes.
    pub fn push_spelled(&mut self, json: &str, spelling: &Spelling) -> Result<(), String> {
        let mut values = vec![None; self.columns.len()];
        let mut parser = serde_json::Deserializer::from_str(json);
        let parsed = parser.deserialize_map(Members { schema: &self.schema, values: &mut values });
        let mut outcome = parsed.and_then(|()| parser.end()).map_err(|error| not_an_object(json, &error));
        for ((column, field), value) in self.columns.iter_mut().zip(&self.schema.fields).zip(values) {
            let pushed = column.push_spelled(value.map_or("null", RawValue::get), spelling);
            outcome = outcome.and(pushed.map_err(|reason| format!("{}: {reason}", field.name)));
        }
        outcome
    }

    pub fn finish(self) -> Vec<ArrayRef> {
        self.columns.into_iter().map(ValueReader::finish).collect()
    }
}

/// The parser counts lines from the start of the record, so the text there is shown in place of their number.
pub fn not_an_object(json: &str, error: &serde_json::Error) -> String {
    let reason = error.to_string();
    let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
    let line = json.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let at = error.column().saturating_sub(1);
    let near = &line[line.floor_char_boundary(at.saturating_sub(20))..line.floor_char_boundary(at + 20)];
    format!("this is not a JSON object: {reason} near `{}`", near.trim())
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Members<'a, 'de> {
    schema: &'a SchemaRef,
    values: &'a mut [Option<&'de RawValue>],
}

impl<'de> Visitor<'de> for Members<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let fields = &self.schema.fields;
        let mut expected = 0;
        while let Some((Text(key), value)) = members.next_entry::<Text<'de>, &'de RawValue>()? {
            let in_order = fields.get(expected).is_some_and(|field| *field.name == *key).then_some(expected);
            let loosely = || {
                let key = key.trim();
                let folded = (!key.is_ascii()).then(|| key.to_lowercase());
                let index = fields.iter().position(|field| match &folded {
                    Some(folded) => field.name.to_lowercase() == *folded,
                    None => field.name.eq_ignore_ascii_case(key),
                })?;
                self.values[index].is_none().then_some(index)
            };
            if let Some(index) = in_order.or_else(|| self.schema.index_of(&key)).or_else(loosely) {
                self.values[index] = Some(value);
                expected = index + 1;
            }
        }
        Ok(())
    }
}

/// Builds one column from JSON values.
pub struct ValueReader {
    ty: Type,
    builder: Builder,
}

enum Builder {
    Scalar(ScalarBuilder),
    Page(RecordReader, NullBufferBuilder),
    List(Box<ValueReader>, Vec<usize>),
}

impl ValueReader {
    pub fn new(ty: &Type, capacity: usize) -> Self {
        let builder = match ty {
            Type::Page(schema) => Builder::Page(RecordReader::new(schema, capacity), NullBufferBuilder::new(capacity)),
            Type::List(item) => Builder::List(Box::new(Self::new(item, capacity)), Vec::with_capacity(capacity)),
            scalar => Builder::Scalar(ScalarBuilder::new(scalar, capacity)),
        };
        Self { ty: ty.clone(), builder }
    }

    /// Always adds one value. A scalar fits when its text does, whether or not it is in quotes.
    pub fn push(&mut self, json: &str) -> Result<(), String> {
        self.push_spelled(json, &Spelling::default())
    }

    pub fn push_spelled(&mut self, json: &str, spelling: &Spelling) -> Result<(), String> {
        let fits = match &mut self.builder {
            Builder::Scalar(builder) => match json.as_bytes().first() {
                Some(b'"') if let Some(text) = string(json) => {
                    return builder
                        .push_spelled(&text, spelling)
                        .then_some(())
                        .ok_or_else(|| spelling.misfit(&text, &self.ty));
                }
                Some(b'"' | b'n' | b'{' | b'[') | None => {
                    builder.push_null();
                    false
                }
                Some(_) if spelling.is_null(json) => {
                    builder.push_null();
                    true
                }
                // A pattern such as %Y%m%d or %s reads numbers too.
                Some(_) if matches!(self.ty, Type::Date | Type::DateTime) => builder.push_spelled(json, spelling),
                Some(_) => builder.push_text(json),
            },
            Builder::Page(reader, nulls) => {
                let is_object = json.starts_with('{');
                nulls.append(is_object);
                reader.push_spelled(if is_object { json } else { "{}" }, spelling)?;
                is_object
            }
            Builder::List(reader, lengths) => {
                let items = json.starts_with('[').then(|| serde_json::from_str::<Vec<&RawValue>>(json).ok()).flatten();
                lengths.push(items.as_ref().map_or(0, Vec::len));
                let pushed: Vec<_> =
                    items.iter().flatten().map(|item| reader.push_spelled(item.get(), spelling)).collect();
                pushed.into_iter().collect::<Result<(), _>>()?;
                items.is_some()
            }
        };
        if fits || json == "null" { Ok(()) } else { Err(format!("{} does not fit {}", excerpt(json), self.ty)) }
    }

    pub fn finish(self) -> ArrayRef {
        match self.builder {
            Builder::Scalar(builder) => builder.finish(),
            Builder::Page(reader, mut nulls) => {
                let (schema, len) = (reader.schema.clone(), nulls.len());
                arrays::page(&schema, reader.finish(), nulls.finish(), len)
            }
            Builder::List(reader, lengths) => arrays::list(OffsetBuffer::from_lengths(lengths), reader.finish()),
        }
    }
}

/// The text of a JSON string.
pub fn string(json: &str) -> Option<Cow<'_, str>> {
    let is_literal = |text: &&str| text.bytes().all(|byte| !matches!(byte, 0..b' ' | b'"' | b'\\'));
    let literal = json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(is_literal);
    literal.map(Cow::Borrowed).or_else(|| serde_json::from_str(json).ok().map(|Text(text)| text))
}

/// The start of a value, short enough for a message. Secrets are hidden first, as a cut one can't be recognised.
pub fn excerpt(text: &str) -> Cow<'_, str> {
    let text = flowloom_model::conceal(text);
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &text[..end]).into(),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use flowloom_model::{Field, Schema};

    use super::*;
    use crate::Batch;
    use crate::json_write::record_texts;

    #[test]
    fn records_come_back_whole_and_bad_ones_keep_their_row() {
        let account = Schema::new(None, vec![Field::new("Sum", Type::Decimal(2))]);
        let fields =
            [("ID", Type::Integer), ("Main", Type::Page(account.clone())), ("All", Type::list_of(Type::Page(account)))];
        let schema = Schema::new(None, fields.map(|(name, ty)| Field::new(name, ty)).into());
        let whole = r#"{"ID":9007199254740993,"Main":{"Sum":0.10},"All":[{"Sum":null},null]}"#;
        let mut reader = RecordReader::new(&schema, 0);
        assert_eq!(
            reader.push(r#"{"All":[{"Sum":1.234},{}]}"#).unwrap_err(),
            "All: Sum: 1.234 does not fit decimal(2)"
        );
        assert!(reader.push(r#"{"ID":1,"#).is_err());
        reader.push(whole).unwrap();
        reader.push(r#"{" id":2}"#).unwrap();
        let texts = record_texts(&schema, &Batch::from_arrays(reader.finish(), 0, 4));
        assert_eq!(texts[2..], [whole, r#"{"ID":2,"Main":null,"All":[]}"#]);
    }
}
