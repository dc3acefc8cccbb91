//! Finds the keys that reading would skip in records that a rule holds, as when their class has changed under them.

use std::collections::{HashMap, HashSet};

use flowloom_model::{Edit, Fault, JsonObject, Schema, Severity, Type, did_you_mean, pointer};
use indexmap::IndexMap;
use serde_json::Value;

/// For one list of records.
const MOST_MARKED: usize = 20;

/// A marker for each key of `value`, which is at `field`, that names no property of `ty`. It is an error where the
/// key may be meant for a property: one that it misspells, or one that no record has. Otherwise it is a warning.
pub fn stray_keys(field: &str, value: &Value, ty: &Type) -> Vec<Fault> {
    let mut faults = Vec::new();
    mark(field, vec![value], ty, &mut faults);
    faults
}

/// `pattern` is the pointer of all the values, with `*` for the items of a list.
fn mark(pattern: &str, values: Vec<&Value>, ty: &Type, faults: &mut Vec<Fault>) {
    match ty {
        _ if values.is_empty() => {}
        Type::List(item) if item.pages().is_some() => {
            let items = values.into_iter().filter_map(Value::as_array).flatten().collect();
            mark(&pointer(pattern, "*"), items, item, faults);
        }
        Type::Page(schema) if !schema.incomplete => {
            mark_records(pattern, values.into_iter().filter_map(Value::as_object), schema, faults);
        }
        _ => {}
    }
}

fn mark_records<'v>(
    pattern: &str,
    records: impl Iterator<Item = &'v JsonObject>,
    schema: &Schema,
    faults: &mut Vec<Fault>,
) {
    let (mut keys, mut named) = (Keys { schema, folded: None }, vec![false; schema.fields.len()]);
    let (mut strays, mut nested) = (IndexMap::<&str, Vec<_>>::new(), IndexMap::<_, Vec<_>>::new());
    for record in records {
        for (place, (key, value)) in record.iter().enumerate() {
            match keys.property(record, key, place).inspect(|index| named[*index] = true) {
                Some(index) if schema.fields[index].ty.pages().is_none() => {}
                Some(index) => nested.entry((key, index)).or_default().push(value),
                None if value.is_null() => {}
                None => strays.entry(key).or_default().push(record),
            }
        }
    }
    for (key, holders) in strays.into_iter().take(MOST_MARKED.saturating_sub(faults.len())) {
        faults.push(keys.stray(pointer(pattern, key), key, &holders, named.contains(&false)));
    }
    for ((key, index), values) in nested {
        mark(&pointer(pattern, key), values, &schema.fields[index].ty, faults);
    }
}

/// Matches keys to properties as reading does: exactly, or else whatever their letter case and the spaces around them.
struct Keys<'s> {
    schema: &'s Schema,
    folded: Option<HashMap<String, usize>>,
}

impl Keys<'_> {
    fn property(&mut self, record: &JsonObject, key: &str, place: usize) -> Option<usize> {
        let fields = &self.schema.fields;
        let in_order = fields.get(place).is_some_and(|field| *field.name == *key).then_some(place);
        in_order.or_else(|| fields.position(key)).or_else(|| {
            let fold = || fields.iter().enumerate().map(|(index, field)| (field.name.to_lowercase(), index)).collect();
            let index = *self.folded.get_or_insert_with(fold).get(&key.trim().to_lowercase())?;
            (!record.contains_key(&*fields[index].name)).then_some(index)
        })
    }

    /// `is_one_missing` says that some property is in no record at all.
    fn stray(&mut self, field: String, key: &str, holders: &[&JsonObject], is_one_missing: bool) -> Fault {
        let (schema, mut given) = (self.schema, HashSet::new());
        for record in holders {
            let filled = record.iter().enumerate().filter(|(_, (_, value))| !value.is_null());
            given.extend(filled.filter_map(|(place, (key, _))| self.property(record, key, place)));
        }
        let unset: Vec<(usize, &str)> = schema.names().enumerate().filter(|(at, _)| !given.contains(at)).collect();
        // A rename leaves a key in its place.
        let place = holders[0].keys().position(|own| own == key);
        let in_place = unset.iter().find(|(at, _)| Some(*at) == place || unset.len() == 1).map(|(_, name)| *name);
        let misspelled = did_you_mean(key, unset.iter().map(|(_, name)| *name));
        let whose = match holders.len() {
            1 => "its value is".into(),
            count => format!("its values in {count} records are"),
        };
        let message = format!("{key} is not a property of {}, so {whose} not read.", schema.class_label());
        let severity = if is_one_missing || misspelled.is_some() { Severity::Error } else { Severity::Warning };
        // The marker is on the whole list, and its fix reaches into each item.
        let fault = Fault { severity, ..Fault::error("unknown_property", message) }.at(&field);
        let list = field.split_once("/*/").map_or(&*field, |(list, _)| list).to_owned();
        fault.with_fix(format!("Remove {key}"), Edit::Remove { field }).suggesting_key(misspelled.or(in_place)).at(list)
    }
}
