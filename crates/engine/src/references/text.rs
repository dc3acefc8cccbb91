//! Finds noted names in a rule's JSON, and rewrites them there.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

use flowloom_model::notes::{Origin, Place, Spelling, Spot};
use flowloom_model::types::property_reference;
use flowloom_model::{JsonObject, Result, Type, bail};
use serde_json::Value;

/// Up to this many keys or shapes, a table of their positions costs more than it saves.
const FEW: usize = 16;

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

/// Finds fields in rules, which must outlive it.
#[derive(Default)]
pub struct Finder {
    /// The positions of an object's keys or of a graph's shapes, by the address of the object or the list.
    positions: RefCell<HashMap<usize, HashMap<String, usize>>>,
}

impl Finder {
    fn position<'r, T>(&self, of: &T, mut names: impl ExactSizeIterator<Item = &'r str>, name: &str) -> Option<usize> {
        if names.len() <= FEW {
            return names.position(|own| own == name);
        }
        let mut known = self.positions.borrow_mut();
        let table = || Vec::from_iter(names.map(str::to_owned).zip(0..)).into_iter().rev().collect();
        known.entry(std::ptr::from_ref(of).addr()).or_insert_with(table).get(name).copied()
    }

    fn entry<'r>(&self, object: &'r JsonObject, key: &str) -> Option<(usize, &'r str, &'r Value)> {
        let (key, value) = object.get_key_value(key)?;
        Some((self.position(object, object.keys().map(String::as_str), key)?, key, value))
    }

    /// The settings of a shape or a rule, and their path.
    pub fn settings<'r>(&self, place: &'r Place) -> Option<(Vec<usize>, &'r JsonObject)> {
        let Some(id) = &place.shape else { return Some((Vec::new(), &place.rule.body)) };
        let (position, _, shapes) = self.entry(&place.rule.body, "shapes")?;
        let shapes = shapes.as_array()?;
        let index = self.position(shapes, shapes.iter().map(|shape| shape["id"].as_str().unwrap_or_default()), id)?;
        Some((vec![position, index], shapes[index].as_object()?))
    }

    /// The path of a field, its last key and its value.
    pub fn find<'r>(&self, place: &'r Place, field: &str) -> Option<(Vec<usize>, &'r str, &'r Value)> {
        let (mut path, settings) = self.settings(place)?;
        let mut steps = field.split('/').map(flowloom_model::text::pointer_unescaped);
        let (mut position, mut key, mut value) = self.entry(settings, &steps.next()?)?;
        path.push(position);
        for step in steps {
            (position, key, value) = match value {
                Value::Array(items) => {
                    step.parse().ok().and_then(|index: usize| Some((index, "", items.get(index)?)))?
                }
                other => self.entry(other.as_object()?, &step)?,
            };
            path.push(position);
        }
        Some((path, key, value))
    }

    /// The whole text that the spot is in, and its path.
    pub fn text_at<'r>(&self, spot: &'r Spot) -> Option<(Vec<usize>, &'r str)> {
        let (path, key, value) = self.find(&spot.place, &spot.field)?;
        Some((path, if spot.is_key { key } else { value.as_str()? }))
    }

    pub fn locate(&self, spot: &Spot) -> Option<Slot> {
        let (path, text) = self.text_at(spot)?;
        let holder = Holder { rule_id: spot.place.rule.id.clone(), path, is_key: spot.is_key };
        text.get(spot.start..)?.starts_with(&spot.written).then_some(Slot { holder, start: spot.start })
    }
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

pub struct Rewrite<'r> {
    pub holder: &'r Holder,
    pub place: &'r Place,
    pub text: String,
}

/// Makes the rewrites, which are in order, in the object that is `depth` steps down their paths. It goes through each
/// object once. The error is a rewrite whose key is taken.
pub fn write<'w, 'r>(
    object: &mut JsonObject,
    rewrites: &'w [Rewrite<'r>],
    depth: usize,
) -> Result<(), &'w Rewrite<'r>> {
    let (mut groups, mut renamed) = (by_step(rewrites, depth).peekable(), HashMap::new());
    for (position, (key, mut value)) in std::mem::take(object).into_iter().enumerate() {
        let own = groups.next_if(|group| group[0].holder.path[depth] == position).unwrap_or_default();
        let new_key = write_value(&mut value, own, depth + 1)?;
        renamed.extend(new_key.map(|rewrite| (rewrite.text.as_str(), rewrite)));
        let key = new_key.map_or(key, |rewrite| rewrite.text.clone());
        if let Some(clash) = renamed.get(key.as_str()).filter(|_| object.contains_key(&key)) {
            return Err(clash);
        }
        object.insert(key, value);
    }
    Ok(())
}

/// Gives the rewrite of the value's own key, if there is one.
fn write_value<'w, 'r>(
    value: &mut Value,
    rewrites: &'w [Rewrite<'r>],
    depth: usize,
) -> Result<Option<&'w Rewrite<'r>>, &'w Rewrite<'r>> {
    let (own, below) = rewrites.split_at(rewrites.partition_point(|rewrite| rewrite.holder.path.len() == depth));
    match value {
        Value::Object(object) if !below.is_empty() => write(object, below, depth)?,
        Value::Array(items) => {
            for group in by_step(below, depth) {
                write_value(&mut items[group[0].holder.path[depth]], group, depth + 1)?;
            }
        }
        _ => own.iter().filter(|it| !it.holder.is_key).for_each(|rewrite| *value = rewrite.text.as_str().into()),
    }
    Ok(own.iter().find(|rewrite| rewrite.holder.is_key))
}

fn by_step<'w, 'r>(rewrites: &'w [Rewrite<'r>], depth: usize) -> impl Iterator<Item = &'w [Rewrite<'r>]> {
    rewrites.chunk_by(move |a, b| a.holder.path[depth] == b.holder.path[depth])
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
