//! When two values of a rule are the same, and what they are called in a report.

use flowloom_model::JsonObject;
use flowloom_model::definition::SAMPLES_KEY;
use flowloom_model::rule::{DEFAULT_RULESET, RuleKey};
use serde_json::Value;

pub const LAYOUT: &str = "layout";
pub const SHAPES: &str = "shapes";

/// Whether the order of the keys in this setting changes what the rule does.
pub fn is_ordered(field: &str) -> bool {
    ["set", "properties", "columns", "variables", "generators", "fields", "shares"].contains(&field)
}

/// A text that is equal for values that mean the same. Numbers keep their digits, since 1.50 is not 1.5 to a decimal.
pub fn canonical(field: &str, value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(|it| canonical("", it)).collect::<Vec<_>>().join(",")),
        Value::Object(object) => canonical_entries(field, object.iter()),
        scalar => scalar.to_string(),
    }
}

fn canonical_entries<'a>(field: &str, entries: impl Iterator<Item = (&'a String, &'a Value)>) -> String {
    let mut entries: Vec<String> = entries.map(|(key, value)| format!("{key:?}:{}", canonical(key, value))).collect();
    if !is_ordered(field) {
        entries.sort();
    }
    format!("{{{}}}", entries.join(","))
}

pub fn same(field: &str, a: Option<&Value>, b: Option<&Value>) -> bool {
    a == b && a.map(|a| canonical(field, a)) == b.map(|b| canonical(field, b))
}

/// Moves count here, unlike in a diff.
pub fn same_rule(a: Option<&JsonObject>, b: Option<&JsonObject>) -> bool {
    a == b && a.map(|a| canonical_entries("", a.iter())) == b.map(|b| canonical_entries("", b.iter()))
}

pub fn without_samples(rule: &JsonObject) -> JsonObject {
    rule.iter().filter(|(key, _)| *key != SAMPLES_KEY).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The items of a list by the text that identifies each, for the lists that have one and use it properly.
pub fn keyed(field: &str, items: &[Value]) -> Option<JsonObject> {
    let entries = items.iter().map(|item| Some((identity(field, item)?.to_owned(), item.clone())));
    entries.collect::<Option<JsonObject>>().filter(|keyed| keyed.len() == items.len())
}

fn identity<'a>(field: &str, item: &'a Value) -> Option<&'a str> {
    match field {
        SHAPES => item["id"].as_str(),
        "items" | "topics" => item["name"].as_str(),
        _ => None,
    }
}

/// Such as `row 3` or `shape adults`.
pub fn item_name(field: &str, index: usize, item: &Value) -> String {
    let noun = match field {
        "then" | "otherwise" | "do" if item.is_object() => &format!("{field} › step"),
        "items" => "proposition",
        "by" | "sort" => "sort key",
        "branches" => "branch",
        "entities" => "entity",
        plural => plural.strip_suffix('s').unwrap_or(plural),
    };
    identity(field, item).map_or_else(|| format!("{noun} {}", index + 1), |name| format!("{noun} {name}"))
}

pub fn within(place: &str, part: &str) -> String {
    if place.is_empty() { part.into() } else { format!("{place} › {part}") }
}

/// Such as `data flow Adults`.
pub fn title_of(rule: &JsonObject) -> String {
    let RuleKey { rule_type, name, ruleset, .. } = RuleKey::of(rule);
    let version = if ruleset == DEFAULT_RULESET { String::new() } else { format!(" ({ruleset})") };
    format!("{} {name}{version}", rule_type.replace('_', " "))
}

/// One line, in which expressions read as they were typed.
pub fn readable(value: &Value) -> String {
    let inner = |value: &Value| match value {
        Value::Array(_) => format!("[{}]", readable(value)),
        Value::Object(_) => format!("{{{}}}", readable(value)),
        _ => readable(value),
    };
    match value {
        Value::String(text) if !text.is_empty() => text.clone(),
        Value::Array(items) if !items.is_empty() => items.iter().map(inner).collect::<Vec<_>>().join(", "),
        Value::Object(object) if !object.is_empty() => {
            object.iter().map(|(key, value)| format!("{key}: {}", inner(value))).collect::<Vec<_>>().join("; ")
        }
        other => other.to_string(),
    }
}
