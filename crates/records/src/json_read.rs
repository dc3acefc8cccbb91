//! Records from JSON text, matched to a schema by property name. A missing key is null.

mod visitors;

use std::borrow::Cow;

use arrow::array::{ArrayRef, NullBufferBuilder};
use arrow::buffer::OffsetBuffer;
use flowloom_model::{SchemaRef, Type};
use serde::de::{DeserializeSeed, Deserializer};
use serde_json::Value;

use self::visitors::{Members, Nested, Reading, Text, misshapen};
use crate::arrays;
use crate::builder::ScalarBuilder;
use crate::spelling::Spelling;

/// Builds the columns of records that come one JSON object at a time.
pub struct RecordReader {
    schema: SchemaRef,
    columns: Vec<ValueReader>,
    rows: usize,
}

impl RecordReader {
    pub fn new(schema: &SchemaRef, capacity: usize) -> Self {
        let columns = schema.fields.iter().map(|field| ValueReader::new(&field.ty, capacity)).collect();
        Self { schema: schema.clone(), columns, rows: 0 }
    }

    /// Always adds one row. When the record doesn't fit, the row's values mean nothing and the reason is returned.
    pub fn push(&mut self, json: &str) -> Result<(), String> {
        self.push_spelled(json, &Spelling::default())
    }

    /// As [`RecordReader::push`], for a file. The spelling applies to what is in quotes.
    pub fn push_spelled(&mut self, json: &str, spelling: &Spelling) -> Result<(), String> {
        let (mut parser, mut reading, rows) =
            (serde_json::Deserializer::from_str(json), Reading::new(spelling), self.rows);
        let parsed = parser.deserialize_map(Members(self, &mut reading)).and_then(|()| parser.end());
        if self.rows == rows {
            self.push_nulls();
        }
        let reason = |error: serde_json::Error| match serde_json::from_str::<Value>(json) {
            Ok(record @ Value::Object(_)) => {
                misshapen(&Type::Page(self.schema.clone()), &record).unwrap_or(error.to_string())
            }
            Err(broken) if json.trim_start().starts_with('{') => not_an_object(json, &broken),
            _ => not_an_object(json, &error),
        };
        parsed.map_err(reason).and(reading.outcome())
    }

    fn push_nulls(&mut self) {
        self.columns.iter_mut().for_each(ValueReader::push_null);
        self.rows += 1;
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

/// Builds one column from JSON values.
pub struct ValueReader {
    ty: Type,
    builder: Builder,
    rows: usize,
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
        Self { ty: ty.clone(), builder, rows: 0 }
    }

    /// Always adds one value. A scalar fits when its text does, whether or not it is in quotes.
    pub fn push(&mut self, json: &str) -> Result<(), String> {
        self.push_spelled(json, &Spelling::default())
    }

    pub fn push_spelled(&mut self, json: &str, spelling: &Spelling) -> Result<(), String> {
        let misfit = |ty: &Type| format!("{} does not fit {ty}", excerpt(json));
        let Builder::Scalar(builder) = &mut self.builder else {
            let (mut parser, mut reading) = (serde_json::Deserializer::from_str(json), Reading::new(spelling));
            let parsed = Nested(self, &mut reading).deserialize(&mut parser).and_then(|()| parser.end());
            let reason = || serde_json::from_str(json).ok().and_then(|value| misshapen(&self.ty, &value));
            return parsed.map_err(|_| reason().unwrap_or_else(|| misfit(&self.ty))).and(reading.outcome());
        };
        self.rows += 1;
        let fits = match json.as_bytes().first() {
            Some(b'"') if let Some(text) = string(json) => {
                return builder
                    .push_spelled(&text, spelling)
                    .then_some(())
                    .ok_or_else(|| spelling.misfit(&text, &self.ty));
            }
            Some(b'"' | b'n' | b'{' | b'[') | None => {
                builder.push_null();
                json == "null"
            }
            Some(_) if spelling.is_null(json) => {
                builder.push_null();
                true
            }
            // A pattern such as %Y%m%d or %s reads numbers too.
            Some(_) if matches!(self.ty, Type::Date | Type::DateTime) => builder.push_spelled(json, spelling),
            Some(_) => builder.push_text(json),
        };
        if fits { Ok(()) } else { Err(misfit(&self.ty)) }
    }

    fn push_null(&mut self) {
        match &mut self.builder {
            Builder::Scalar(builder) => builder.push_null(),
            Builder::Page(reader, nulls) => {
                nulls.append(false);
                reader.push_nulls();
            }
            Builder::List(_, lengths) => lengths.push(0),
        }
        self.rows += 1;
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

    #[test]
    fn a_record_that_is_cut_anywhere_or_misshapen_moves_no_later_value() {
        let line =
            Schema::new(None, vec![Field::new("Tags", Type::list_of(Type::Text)), Field::new("N", Type::Integer)]);
        let schema = Schema::new(
            None,
            vec![Field::new("Lines", Type::list_of(Type::Page(line))), Field::new("ID", Type::Integer)],
        );
        let whole = r#"{"Lines":[{"Tags":["a",null],"N":1},null,{"Tags":[],"N":2}],"ID":3}"#;
        let misshapen = [
            (r#"{"Lines":[{"Tags":5}]}"#, "Lines: Tags: 5 does not fit list(text)"),
            (r#"{"Lines":[{"Tags":[["a"]]}]}"#, r#"Lines: Tags: ["a"] does not fit text"#),
            (r#"{"Lines":[],"Lines":[{}]}"#, "it has Lines twice"),
            (r#"{"lines":[1.5]}"#, "Lines: 1.5 does not fit"),
        ];
        let cut = (0..whole.len()).map(|end| (&whole[..end], "this is not a JSON object"));
        for (bad, reason) in cut.chain(misshapen) {
            let mut reader = RecordReader::new(&schema, 0);
            let found = reader.push(bad).unwrap_err();
            assert!(found.starts_with(reason), "{bad}: {found}");
            reader.push(whole).unwrap();
            assert_eq!(record_texts(&schema, &Batch::from_arrays(reader.finish(), 0, 2))[1], whole, "after {bad}");
        }
    }
}
