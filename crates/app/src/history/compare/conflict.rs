//! A conflict stands where its value belongs, as an object that holds each side. The file stays valid JSON.

use flowloom_model::{JsonObject, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;

use super::value::{item_name, readable, title_of, within};

const OURS: &str = "<<<<<<< ours";
const BASE: &str = "||||||| base";
const THEIRS: &str = ">>>>>>> theirs";

#[derive(Debug, Clone, Serialize, TS)]
#[ts(rename = "MergeConflict")]
pub struct Conflict {
    pub rule: String,
    /// Empty when it is about the whole rule.
    pub place: String,
    /// Null for a side that does not have it.
    pub ours: Option<String>,
    pub theirs: Option<String>,
    /// Whether both sides put new items at one place in a list.
    pub can_keep_both: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, TS)]
#[serde(rename_all = "snake_case")]
#[ts(rename = "KeptSide")]
pub enum Keep {
    Ours,
    Theirs,
    /// Ours first.
    Both,
}

/// Null stands for a side without the value. In a list, each side is a list of items.
pub fn clash(base: Option<&Value>, ours: Option<&Value>, theirs: Option<&Value>) -> JsonObject {
    let sides = [(OURS, ours), (BASE, base), (THEIRS, theirs)];
    sides.into_iter().map(|(key, side)| (key.into(), side.cloned().unwrap_or_default())).collect()
}

pub fn clash_in_list(base: &[Value], ours: &[Value], theirs: &[Value]) -> Value {
    clash(Some(&base.into()), Some(&ours.into()), Some(&theirs.into())).into()
}

/// It keeps what identifies the rule, so that its definition can still be read.
pub fn clash_of_rules(base: Option<&JsonObject>, ours: Option<&JsonObject>, theirs: Option<&JsonObject>) -> JsonObject {
    let mut rule = ours.or(theirs).cloned().unwrap_or_default();
    rule.retain(|key, _| ["type", "name", "class", "ruleset"].contains(&key.as_str()));
    let [base, ours, theirs] = [base, ours, theirs].map(|side| side.cloned().map(Value::Object));
    rule.extend(clash(base.as_ref(), ours.as_ref(), theirs.as_ref()));
    rule
}

fn is_clash(object: &JsonObject) -> bool {
    object.contains_key(OURS) || object.contains_key(THEIRS)
}

fn is_insertion(clash: &JsonObject) -> bool {
    clash.get(BASE).and_then(Value::as_array).is_some_and(Vec::is_empty)
        && [OURS, THEIRS].iter().all(|side| clash.get(*side).is_some_and(Value::is_array))
}

pub fn conflicts<'a>(rules: impl IntoIterator<Item = &'a JsonObject>) -> Vec<Conflict> {
    let mut found = Vec::new();
    rules.into_iter().for_each(|rule| collect(&title_of(rule), "", rule, &mut found));
    found
}

fn collect(rule: &str, place: &str, object: &JsonObject, found: &mut Vec<Conflict>) {
    if is_clash(object) {
        let [ours, theirs] = [OURS, THEIRS].map(|side| match object.get(side)? {
            Value::Null => None,
            Value::Array(items) if items.len() <= 1 => items.first().map(readable),
            value => Some(readable(value)),
        });
        let can_keep_both = is_insertion(object);
        return found.push(Conflict { rule: rule.into(), place: place.into(), ours, theirs, can_keep_both });
    }
    for (key, value) in object {
        if let Value::Object(inner) = value {
            collect(rule, &within(place, key), inner, found);
        }
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            let Value::Object(inner) = item else { continue };
            let named = [OURS, THEIRS].iter().find_map(|side| inner.get(*side)?.get(0)).unwrap_or(item);
            collect(rule, &within(place, &item_name(key, index, named)), inner, found);
        }
    }
}

/// The rule with that side of each conflict. None when that side has deleted it.
pub fn resolve(rule: &JsonObject, keep: Keep) -> Result<Option<JsonObject>> {
    Ok(resolved(&rule.clone().into(), keep)?.and_then(|rule| rule.as_object().cloned()))
}

fn resolved(value: &Value, keep: Keep) -> Result<Option<Value>> {
    Ok(match value {
        Value::Object(clash) if is_clash(clash) => match keep {
            Keep::Ours => clash.get(OURS).filter(|side| !side.is_null()).cloned(),
            Keep::Theirs => clash.get(THEIRS).filter(|side| !side.is_null()).cloned(),
            Keep::Both if is_insertion(clash) => {
                Some([OURS, THEIRS].iter().filter_map(|side| clash[*side].as_array()).flatten().cloned().collect())
            }
            Keep::Both => bail!("both sides can be kept only where each has added to a list; choose ours or theirs"),
        },
        Value::Object(object) => {
            let mut entries = JsonObject::new();
            for (key, inner) in object {
                entries.extend(resolved(inner, keep)?.map(|inner| (key.clone(), inner)));
            }
            Some(entries.into())
        }
        Value::Array(list) => {
            let mut items = Vec::new();
            for item in list {
                match resolved(item, keep)? {
                    Some(Value::Array(side)) if item.is_object() => items.extend(side),
                    other => items.extend(other),
                }
            }
            Some(items.into())
        }
        scalar => Some(scalar.clone()),
    })
}

impl std::fmt::Display for Conflict {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let place = if self.place.is_empty() { self.rule.clone() } else { within(&self.rule, &self.place) };
        let [ours, theirs] = [&self.ours, &self.theirs].map(|side| side.as_deref().unwrap_or("(deleted)"));
        write!(out, "{place}\n  ours:   {ours}\n  theirs: {theirs}")
    }
}
