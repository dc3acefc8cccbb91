//! Between documents and rows. Numbers stay as they are written, so no digit is lost.

use std::borrow::Cow;

use flowloom_model::Type;
use flowloom_records::{scalar_read, scalar_write};
use flowloom_store::target::{Cell, Rows, Table};
use serde::Deserialize;
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::mapping::{ID, Mapped, Mapping, formats};
use crate::keyed::{self, MISFIT};

const MOST_ID_BYTES: usize = 512;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Hit {
    #[serde(rename = "_index")]
    pub index: String,
    #[serde(rename = "_id")]
    pub id: String,
    #[serde(rename = "_routing")]
    pub routing: Option<String>,
    #[serde(rename = "_seq_no")]
    pub sequence: Option<i64>,
    #[serde(rename = "_primary_term")]
    pub term: Option<i64>,
    #[serde(rename = "_source")]
    pub source: Value,
    /// In the reply to a request by id.
    pub found: bool,
    pub error: Value,
}

/// The id that these keys make. One that can't be an id is hashed.
pub fn id_of(keys: &[String]) -> String {
    let id = keyed::joined(keys, keys.len());
    if (1..=MOST_ID_BYTES).contains(&id.len()) { id } else { hashed(&id) }
}

pub fn hashed(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

pub fn rows_of(table: &Table, mapping: &Mapping, hits: &[Hit]) -> Rows {
    let mut rows = Rows::default();
    for hit in hits {
        let text = |(property, field)| text_of(hit, field, table.layout.ty(property));
        let texts: Vec<_> = mapping.fields.iter().enumerate().map(text).collect();
        rows.add(texts.iter().map(|text| text.as_deref().map_or(Cell::Null, Cell::Text)));
    }
    rows
}

/// The keys of each document, where it has them all.
pub fn keys_of(table: &Table, mapping: &Mapping, hits: &[Hit]) -> Vec<Option<Vec<String>>> {
    let columns = table.decode(&rows_of(table, mapping, hits)).columns;
    keyed::keys_of(table, |key| columns[key].clone())
}

fn text_of<'a>(hit: &'a Hit, field: &Mapped, ty: &Type) -> Option<Cow<'a, [u8]>> {
    if field.path == ID {
        return Some(hit.id.as_bytes().into());
    }
    let value = match at(&hit.source, &field.path)? {
        Value::String(text) if *ty == Type::Text => return Some(text.as_bytes().into()),
        value => conformed(value, ty, &field.definition),
    };
    Some(match value {
        Value::Null => return None,
        Value::Array(_) | Value::Object(_) if *ty == Type::Text => MISFIT.into(),
        Value::String(text) if ty.is_scalar() => text.into_bytes().into(),
        value => value.to_string().into_bytes().into(),
    })
}

/// A dot in a path leads into an object, or is part of a name. A list on the way is given whole, and so fits no scalar.
fn at<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    let inside = |(dot, _)| match object.get(&path[..dot])? {
        list @ Value::Array(_) => Some(list),
        inner => at(inner, &path[dot + 1..]),
    };
    object.get(path).or_else(|| path.match_indices('.').find_map(inside))
}

pub fn set(object: &mut Map<String, Value>, path: &str, value: Value) {
    match path.split_once('.') {
        Some((first, rest)) if !object.contains_key(path) => match object.entry(first).or_insert(Map::new().into()) {
            Value::Object(inner) => set(inner, rest, value),
            _ => _ = object.insert(path.into(), value),
        },
        _ => match (object.get_mut(path), value) {
            // What the class doesn't know of an object stays.
            (Some(Value::Object(old)), Value::Object(new)) => {
                new.into_iter().for_each(|(name, value)| set(old, &name, value));
            }
            (_, value) => _ = object.insert(path.into(), value),
        },
    }
}

/// To the server a list of one value is that value, and a number in a date field counts from 1970.
fn conformed(value: &Value, ty: &Type, definition: &Value) -> Value {
    match (value, ty) {
        (Value::Null, _) => Value::Null,
        (Value::Array(items), Type::List(item)) => items.iter().map(|it| conformed(it, item, definition)).collect(),
        (_, Type::List(item)) => vec![conformed(value, item, definition)].into(),
        (Value::Array(items), _) if items.len() <= 1 => conformed(items.first().unwrap_or_default(), ty, definition),
        (Value::Object(members), Type::Page(page)) => {
            let member = |(name, value): (&String, &Value)| match page.type_of(name) {
                Some(ty) => (name.clone(), conformed(value, ty, &definition["properties"][name])),
                None => (name.clone(), value.clone()),
            };
            Value::Object(members.iter().map(member).collect())
        }
        (_, Type::Date | Type::DateTime) if matches!(definition["type"].as_str(), Some("date" | "date_nanos")) => {
            instant(value, ty, definition).unwrap_or_else(|| value.clone())
        }
        _ => value.clone(),
    }
}

fn instant(value: &Value, ty: &Type, definition: &Value) -> Option<Value> {
    let count = value.as_str().or(value.as_number().map(|number| number.as_str()))?;
    // Four digits are a year to the server.
    let unit = formats(definition).find(|format| format.starts_with("epoch_") || count.len() == 4)?;
    let places = [("epoch_millis", 3), ("epoch_second", 6)].into_iter().find(|(name, _)| *name == unit)?.1;
    let micros = i64::try_from(scalar_read::decimal(count, places)?).ok()?;
    let text = scalar_write::text(|out| scalar_write::datetime(out, micros));
    Some(text.strip_suffix("T00:00:00Z").filter(|_| *ty == Type::Date).unwrap_or(&text).into())
}
