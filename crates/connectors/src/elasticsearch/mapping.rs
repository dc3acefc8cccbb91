//! An index's mapping: what it says of each property, the class that it gives, and the one that a class gives.

use flowloom_model::{Field, Result, Schema, Type, bail};
use flowloom_store::target::Layout;
use serde_json::{Map, Value, json};

use super::documents::Hit;
use super::query::Indexed;
use crate::{Column, Shape};

/// The field that stands for a document's id.
pub const ID: &str = "_id";
/// Where an index that Flowloom has made names the fields that make its ids.
const KEYS_POINTER: &str = "/mappings/_meta/flowloom_keys";
/// The most characters that surely fit a term.
const LONGEST_KEYWORD: usize = 8191;

pub struct Mapping {
    /// For each property.
    pub fields: Vec<Mapped>,
    /// Whether each document's id is known to be made of its keys.
    pub ids_are_keys: bool,
}

pub struct Mapped {
    /// As the index spells it.
    pub path: String,
    /// Its part of the mapping, or null.
    pub definition: Value,
    /// There is none where a query can't be relied on to see what the document holds.
    pub indexed: Option<Indexed>,
}

fn each_index(indexes: &Value) -> impl Iterator<Item = &Value> {
    indexes.as_object().into_iter().flat_map(Map::values)
}

fn properties(definition: &Value) -> impl Iterator<Item = (&String, &Value)> + Clone {
    definition["properties"].as_object().into_iter().flatten()
}

/// The definitions of the objects on a path, and of its end.
fn along<'a>(index: &'a Value, path: &str) -> Vec<&'a Value> {
    let step = |parent: &mut &'a Value, name| {
        *parent = &parent["properties"][name];
        Some(*parent)
    };
    path.split('.').scan(&index["mappings"], step).collect()
}

fn is_copied_to(definition: &Value, path: &str) -> bool {
    let targets = &definition["copy_to"];
    targets.as_array().map_or(targets == path, |targets| targets.iter().any(|target| target == path))
        || properties(definition).any(|(_, inner)| is_copied_to(inner, path))
}

fn indexed(index: &Value, path: &str, ty: &Type) -> Option<Indexed> {
    let (mappings, steps) = (&index["mappings"], along(index, path));
    let drops_values = |(name, value): (&String, &Value)| {
        name.starts_with("index.mapping.ignore_") || (name == "index.mode" && value != "standard")
    };
    let is_unlike_source = index["settings"].as_object()?.iter().any(drops_values)
        || !mappings["_source"].is_null()
        || !mappings["runtime"][path].is_null()
        || is_copied_to(mappings, path)
        || steps.iter().any(|step| step["type"] == "nested" || step["enabled"] == false);
    Indexed::of(path, steps.last().filter(|_| !is_unlike_source)?, ty)
}

impl Mapping {
    /// `indexes` has more than one where the name is an alias or a pattern.
    pub fn of(name: &str, indexes: &Value, layout: &Layout) -> Result<Self> {
        if each_index(indexes).any(|index| index["mappings"]["_source"]["enabled"] == false) {
            bail!("it keeps no _source, so its documents can't be read");
        }
        let first = each_index(indexes).next().unwrap_or_default();
        let field = |(property, column): (usize, &String)| {
            let mut names = properties(&first["mappings"]).map(|(name, _)| name);
            let is_free = |name: &&String| !layout.columns.contains(name);
            let other_case = names.clone().filter(is_free).find(|name| name.to_lowercase() == column.to_lowercase());
            let path = names.find(|name| *name == column).or(other_case).unwrap_or(column).clone();
            let in_each = |index| indexed(index, &path, layout.ty(property));
            let indexed = in_each(first).filter(|own| each_index(indexes).all(|it| in_each(it).as_ref() == Some(own)));
            Mapped { definition: along(first, &path).pop().cloned().unwrap_or_default(), indexed, path }
        };
        let fields: Vec<Mapped> = layout.columns.iter().enumerate().map(field).collect();
        let keys: Value = layout.keys.iter().map(|key| fields[*key].path.as_str()).collect();
        let is_own = keys == json!([ID]) || first.pointer(KEYS_POINTER) == Some(&keys);
        // A request by id passes an alias's filter by.
        let is_filtered = !first["aliases"][name]["filter"].is_null();
        Ok(Self { fields, ids_are_keys: is_own && !is_filtered && each_index(indexes).count() == 1 })
    }
}

/// The body of the request that creates an index.
pub fn for_new_index(layout: &Layout) -> Value {
    let field = |(index, column): (usize, &String)| match layout.ty(index) {
        Type::Text if layout.keys.contains(&index) => (column.clone(), json!({"type": "keyword"})),
        ty => (column.clone(), definition_of(ty)),
    };
    let fields: Map<_, _> = layout.columns.iter().enumerate().filter(|(_, column)| *column != ID).map(field).collect();
    let keys: Vec<_> = layout.keys.iter().map(|key| &layout.columns[*key]).collect();
    json!({"mappings": {"_meta": {"flowloom_keys": keys}, "properties": fields}})
}

fn definition_of(ty: &Type) -> Value {
    match ty {
        Type::Integer => json!({"type": "long"}),
        Type::Decimal(places) => json!({"type": "double", "meta": {"places": places.to_string()}}),
        Type::Double => json!({"type": "double"}),
        Type::Boolean => json!({"type": "boolean"}),
        Type::Date => json!({"type": "date", "format": "strict_date"}),
        Type::DateTime => json!({"type": "date"}),
        Type::List(item) => definition_of(item),
        Type::Page(page) => {
            let fields = page.fields.iter().map(|field| (field.name.to_string(), definition_of(&field.ty)));
            json!({"properties": Map::from_iter(fields)})
        }
        _ => json!({"type": "keyword", "ignore_above": LONGEST_KEYWORD}),
    }
}

/// Whether a date field takes only ISO 8601 and counts since 1970.
pub fn has_known_format(definition: &Value) -> bool {
    const KNOWN: [&str; 9] = [
        "date_optional_time",
        "date_optional_time_nanos",
        "date",
        "date_time",
        "date_time_no_millis",
        "date_hour_minute_second",
        "yyyy-MM-dd",
        "epoch_millis",
        "epoch_second",
    ];
    formats(definition).all(|format| KNOWN.contains(&format))
}

pub fn formats(definition: &Value) -> impl Iterator<Item = &str> {
    let all = definition["format"].as_str().unwrap_or("date_optional_time||epoch_millis");
    all.split("||").map(|format| format.trim_start_matches("strict_"))
}

/// A mapping doesn't say which fields are lists, or which make the id, so the sample does.
pub fn shape(indexes: &Value, sample: &[Hit], notes: &mut Vec<String>) -> Shape {
    let latest = each_index(indexes).last().unwrap_or_default();
    let sources: Vec<&Value> = sample.iter().map(|hit| &hit.source).collect();
    let mut fields = fields_of(&latest["mappings"], &sources, notes);
    let is_id = |field: &&Field| {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        !sample.is_empty() && sample.iter().all(|hit| text(&hit.source[&*field.name]) == hit.id)
    };
    let named = latest.pointer(KEYS_POINTER).and_then(|keys| serde_json::from_value(keys.clone()).ok());
    let keys: Vec<String> =
        named.unwrap_or_else(|| vec![fields.iter().find(is_id).map_or(ID, |field| &field.name).into()]);
    if keys == [ID] && !fields.is_empty() {
        fields.insert(0, Field::new(ID, Type::Text));
    }
    let column = |field: Field| Column {
        key: keys.iter().position(|key| **key == *field.name),
        name: field.name.to_string(),
        ty: field.ty,
    };
    Shape::Columns(fields.into_iter().map(column).collect())
}

fn fields_of(parent: &Value, sample: &[&Value], notes: &mut Vec<String>) -> Vec<Field> {
    let mut fields = Vec::new();
    for (name, definition) in properties(parent) {
        let values = sample.iter().map(|object| &object[name]);
        let items =
            values.clone().flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let items: Vec<&Value> = items.filter(|item| !item.is_null()).collect();
        let is_list = definition["type"] == "nested" || values.clone().any(Value::is_array);
        match type_of(definition, &items, notes) {
            Some(ty) => fields.push(Field::new(name.as_str(), if is_list { Type::list_of(ty) } else { ty })),
            None => notes.push(format!(
                "{name} is left out, since no type fits {}.",
                definition["type"].as_str().unwrap_or("it")
            )),
        }
    }
    // A mapping is in the order of the alphabet.
    let first = sample.first().and_then(|object| object.as_object());
    fields
        .sort_by_key(|field| first.and_then(|it| it.keys().position(|key| **key == *field.name)).unwrap_or(usize::MAX));
    fields
}

fn type_of(definition: &Value, sample: &[&Value], notes: &mut Vec<String>) -> Option<Type> {
    let places = |value: &&Value| value.to_string().trim_matches('"').split_once('.').map_or(0, |(_, it)| it.len());
    let seen_places = sample.iter().map(places).max().unwrap_or(0).min(18) as u8;
    let is_day = |value: &&Value| value.as_str().and_then(flowloom_records::scalar_read::date).is_some();
    Some(match definition["type"].as_str().unwrap_or("object") {
        _ if let Some(places) = definition["meta"]["places"].as_str() => {
            Type::parse_scalar(&format!("decimal({places})"))?
        }
        "long" | "integer" | "short" | "byte" if seen_places == 0 => Type::Integer,
        "unsigned_long" => Type::Decimal(0),
        "scaled_float" => {
            Type::Decimal(seen_places.max(definition["scaling_factor"].as_f64()?.log10().ceil().min(18.0) as u8))
        }
        "long" | "integer" | "short" | "byte" | "double" | "float" | "half_float" => Type::Double,
        "boolean" => Type::Boolean,
        "date" | "date_nanos" if !has_known_format(definition) => Type::Text,
        "date" if formats(definition).all(|format| ["date", "yyyy-MM-dd"].contains(&format)) => Type::Date,
        "date" if !sample.is_empty() && sample.iter().all(is_day) => Type::Date,
        "date" | "date_nanos" => Type::DateTime,
        "text" | "keyword" | "constant_keyword" | "wildcard" | "match_only_text" | "search_as_you_type" | "ip"
        | "version" | "binary" => Type::Text,
        "object" | "nested" => {
            Type::Page(Schema::new(None, Some(fields_of(definition, sample, notes)).filter(|it| !it.is_empty())?))
        }
        _ => return None,
    })
}
