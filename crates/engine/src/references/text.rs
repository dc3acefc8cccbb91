//! Finds noted names in a rule's JSON, and rewrites them there.

use std::collections::BTreeMap;

use flowloom_model::notes::{Origin, Place, Spelling, Spot};
use flowloom_model::types::property_reference;
use flowloom_model::{JsonObject, Result, Type, bail};
use serde_json::Value;

/// A text in a rule. Its path goes by positions, so that it stays the same when keys are renamed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Holder {
    pub rule_id: String,
    pub path: Vec<usize>,
    pub is_key: bool,
}

/// A name in a text, by its first byte.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub holder: Holder,
    pub start: usize,
}

/// The path of a field, its last key and its value.
pub fn find<'r>(place: &'r Place, field: &str) -> Option<(Vec<usize>, &'r str, &'r Value)> {
    let entry = |object: &'r JsonObject, wanted: &str| object.iter().enumerate().find(|(_, (key, _))| *key == wanted);
    let (mut path, mut settings) = (Vec::new(), &place.rule.body);
    if let Some(id) = &place.shape {
        let (position, (_, shapes)) = entry(settings, "shapes")?;
        let (index, shape) = shapes.as_array()?.iter().enumerate().find(|(_, shape)| shape["id"] == **id)?;
        (path, settings) = (vec![position, index], shape.as_object()?);
    }
    let mut steps = field.split('/').map(|step| step.replace("~1", "/").replace("~0", "~"));
    let (position, (key, mut value)) = entry(settings, &steps.next()?)?;
    let mut key = key.as_str();
    path.push(position);
    for step in steps {
        let position;
        (position, key, value) = match value {
            Value::Array(items) => step.parse().ok().and_then(|index: usize| Some((index, "", items.get(index)?)))?,
            other => entry(other.as_object()?, &step).map(|(index, (key, value))| (index, key.as_str(), value))?,
        };
        path.push(position);
    }
    Some((path, key, value))
}

/// The whole text that the spot is in, and its path.
pub fn text_at(spot: &Spot) -> Option<(Vec<usize>, &str)> {
    let (path, key, value) = find(&spot.place, &spot.field)?;
    Some((path, if spot.is_key { key } else { value.as_str()? }))
}

pub fn locate(spot: &Spot) -> Option<Slot> {
    let (path, _) =
        text_at(spot).filter(|(_, text)| text.get(spot.start..).is_some_and(|it| it.starts_with(&spot.written)))?;
    Some(Slot { holder: Holder { rule_id: spot.place.rule.id.clone(), path, is_key: spot.is_key }, start: spot.start })
}

/// The spots in one text, by their first bytes.
pub type Spots<'i> = BTreeMap<usize, &'i Spot>;

/// The text with another name at each spot, and the bytes at which those names now start.
pub fn respell(text: &str, spots: &Spots<'_>, name: &str) -> (String, Vec<usize>) {
    let (mut changed, mut starts, mut done) = (String::new(), Vec::new(), 0);
    for (start, spot) in spots {
        changed.push_str(&text[done..*start]);
        starts.push(changed.len());
        changed.push_str(&match spot.spelling {
            Spelling::Plain => name.into(),
            Spelling::Dotted => property_reference(name),
            Spelling::Quoted => Value::from(name).to_string(),
        });
        done = start + spot.written.len();
        // Backticks kept a word such as `in` apart from the name.
        if spot.spelling == Spelling::Dotted && text[done..].starts_with(char::is_alphanumeric) {
            changed.push(' ');
        }
    }
    (changed + &text[done..], starts)
}

pub fn value_at<'r>(body: &'r mut JsonObject, path: &[usize]) -> Option<&'r mut Value> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(body.values_mut().nth(*first)?, |value, position| match value {
        Value::Array(items) => items.get_mut(*position),
        other => other.as_object_mut()?.values_mut().nth(*position),
    })
}

pub fn write(body: &mut JsonObject, holder: &Holder, text: String) -> Result<()> {
    match holder.path.split_last().filter(|_| holder.is_key) {
        Some((position, above)) => {
            let object = value_at(body, above).and_then(Value::as_object_mut);
            object.map_or(Ok(()), |object| rename_key(object, *position, text))
        }
        None => {
            value_at(body, &holder.path).into_iter().for_each(|value| *value = text.as_str().into());
            Ok(())
        }
    }
}

fn rename_key(object: &mut JsonObject, position: usize, to: String) -> Result<()> {
    let Some(from) = object.keys().nth(position).filter(|from| **from != to).cloned() else { return Ok(()) };
    if object.contains_key(&to) {
        bail!("it has {to} already");
    }
    let value = object.shift_remove(&from).unwrap_or_default();
    object.shift_insert(position, to, value);
    Ok(())
}

/// Gives the chosen properties another key in records of this type, and counts the records that have one.
pub fn rekey(value: &mut Value, ty: &Type, is_chosen: &dyn Fn(&Origin) -> bool, to: Option<&str>) -> Result<usize> {
    let (object, schema) = match (value, ty.pages()) {
        (Value::Array(items), _) => return items.iter_mut().map(|item| rekey(item, ty, is_chosen, to)).sum(),
        (Value::Object(object), Some(schema)) => (object, schema),
        _ => return Ok(0),
    };
    let mut found = 0;
    for field in &schema.fields {
        let chosen = is_chosen(&Origin(field.name.clone()));
        if !chosen && field.ty.is_scalar() {
            continue;
        }
        // Records are read whatever the letter case of their keys.
        let is_loose = |key: &String| schema.index_of(key).is_none() && key.to_lowercase() == field.name.to_lowercase();
        let position = object.keys().position(|key| **key == *field.name).or_else(|| object.keys().position(is_loose));
        let Some((position, value)) = position.and_then(|at| Some((at, object.values_mut().nth(at)?))) else {
            continue;
        };
        found += rekey(value, &field.ty, is_chosen, to)? + usize::from(chosen);
        to.filter(|_| chosen).map_or(Ok(()), |to| rename_key(object, position, to.into()))?;
    }
    Ok(found.min(1))
}
