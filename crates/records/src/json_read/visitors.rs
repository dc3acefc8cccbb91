//! Takes a record from the parser into its columns, in one pass over its text.

use std::borrow::Cow;
use std::fmt;

use flowloom_model::{SchemaRef, Type};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Builder, RecordReader, ValueReader, excerpt};
use crate::spelling::Spelling;

#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// What goes along with the parser. A value that doesn't fit is noted, and the parser goes on.
pub struct Reading<'a> {
    spelling: &'a Spelling,
    misfit: Option<String>,
}

impl<'a> Reading<'a> {
    pub fn new(spelling: &'a Spelling) -> Self {
        Self { spelling, misfit: None }
    }

    fn note(&mut self, pushed: Result<(), String>) {
        if let Err(reason) = pushed {
            self.misfit.get_or_insert(reason);
        }
    }

    /// Puts a property's name before the first misfit, if `read` finds it.
    fn within<T>(&mut self, name: &str, read: impl FnOnce(&mut Self) -> T) -> T {
        let (was_sound, result) = (self.misfit.is_none(), read(self));
        self.misfit.iter_mut().filter(|_| was_sound).for_each(|reason| *reason = format!("{name}: {reason}"));
        result
    }

    pub fn outcome(self) -> Result<(), String> {
        self.misfit.map_or(Ok(()), Err)
    }
}

/// Names the first value that is not the list or the page that its type needs.
pub fn misshapen(ty: &Type, value: &Value) -> Option<String> {
    match (ty, value) {
        (Type::Page(schema), Value::Object(members)) => schema
            .fields
            .iter()
            .find_map(|field| Some(format!("{}: {}", field.name, misshapen(&field.ty, members.get(&*field.name)?)?))),
        (Type::List(item), Value::Array(items)) => items.iter().find_map(|value| misshapen(item, value)),
        _ => {
            (!(ty.is_scalar() || value.is_null())).then(|| format!("{} does not fit {ty}", excerpt(&value.to_string())))
        }
    }
}

#[derive(Clone, Copy)]
enum Member<'de> {
    Missing,
    /// It is added at the end of the object, since a later key may replace it.
    Held(&'de str),
    /// A list or a page is added as it is parsed, so that its text is gone through once.
    Added,
}

/// Adds one row, also where the parser fails.
pub struct Members<'a, 'r>(pub &'a mut RecordReader, pub &'a mut Reading<'r>);

impl Members<'_, '_> {
    fn gather<'de, A: MapAccess<'de>>(&mut self, mut members: A, found: &mut [Member<'de>]) -> Result<(), A::Error> {
        let (RecordReader { schema, columns, .. }, reading, mut expected) = (&mut *self.0, &mut *self.1, 0);
        while let Some(Text(key)) = members.next_key::<Text<'de>>()? {
            let in_order = schema.fields.get(expected).is_some_and(|field| *field.name == *key).then_some(expected);
            let exact = in_order.or_else(|| schema.index_of(&key));
            let loose = || loosely(schema, &key, expected).filter(|index| matches!(found[*index], Member::Missing));
            let Some(index) = exact.or_else(loose) else {
                members.next_value::<IgnoredAny>()?;
                continue;
            };
            expected = index + 1;
            match (found[index], &columns[index].builder) {
                (Member::Added, _) => {
                    members.next_value::<IgnoredAny>()?;
                    reading.note(Err(format!("it has {key} twice")));
                }
                (_, Builder::Page(..) | Builder::List(..)) if exact.is_some() => {
                    let (rows, column) = (columns[index].rows, &mut columns[index]);
                    let parsed = reading.within(&key, |reading| members.next_value_seed(Nested(column, reading)));
                    found[index] = if column.rows > rows { Member::Added } else { Member::Missing };
                    parsed?;
                }
                _ => found[index] = Member::Held(members.next_value::<&'de RawValue>()?.get()),
            }
        }
        Ok(())
    }
}

/// The property that a key names but for its letter case and the spaces around it. It is most likely the `expected` one.
fn loosely(schema: &SchemaRef, key: &str, expected: usize) -> Option<usize> {
    let key = key.trim();
    let folded = (!key.is_ascii()).then(|| key.to_lowercase());
    (expected..schema.fields.len()).chain(0..expected).find(|index| match &folded {
        Some(folded) => schema.fields[*index].name.to_lowercase() == *folded,
        None => schema.fields[*index].name.eq_ignore_ascii_case(key),
    })
}

impl<'de> Visitor<'de> for Members<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, members: A) -> Result<(), A::Error> {
        let mut found = vec![Member::Missing; self.0.columns.len()];
        let parsed = self.gather(members, &mut found);
        let Self(RecordReader { schema, columns, rows }, reading) = self;
        for ((column, field), member) in columns.iter_mut().zip(&schema.fields).zip(found) {
            match member {
                Member::Missing => column.push_null(),
                Member::Held(json) => {
                    let pushed = column.push_spelled(json, reading.spelling);
                    reading.note(pushed.map_err(|reason| format!("{}: {reason}", field.name)));
                }
                Member::Added => {}
            }
        }
        *rows += 1;
        parsed
    }
}

/// Adds one value, also where the parser fails.
pub struct Nested<'a, 'r>(pub &'a mut ValueReader, pub &'a mut Reading<'r>);

impl<'de> DeserializeSeed<'de> for Nested<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        let Self(column, reading) = self;
        let rows = column.rows;
        let parsed = match column.builder {
            Builder::Scalar(_) => <&RawValue>::deserialize(parser)
                .map(|json| reading.note(column.push_spelled(json.get(), reading.spelling))),
            _ => parser.deserialize_option(Nested(column, reading)),
        };
        if column.rows == rows {
            column.push_null();
        }
        parsed
    }
}

impl<'de> Visitor<'de> for Nested<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.ty)
    }

    fn visit_none<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        if matches!(self.0.builder, Builder::List(..)) {
            parser.deserialize_seq(self)
        } else {
            parser.deserialize_map(self)
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<(), A::Error> {
        let Builder::Page(reader, nulls) = &mut self.0.builder else { return Ok(()) };
        nulls.append(true);
        self.0.rows += 1;
        Members(reader, self.1).visit_map(members)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Builder::List(reader, lengths) = &mut self.0.builder else { return Ok(()) };
        let before = reader.rows;
        let parsed = std::iter::from_fn(|| items.next_element_seed(Nested(reader, self.1)).transpose()).collect();
        lengths.push(reader.rows - before);
        self.0.rows += 1;
        parsed
    }
}
