//! Definition files (`*.flow.json`): what export writes and import reads.

use serde_json::Value;

use crate::distinct_keys::DistinctKeys;
use crate::rule::RuleKey;
use crate::{Error, JsonObject, Result, bail};

pub const FORMAT: u64 = 1;
pub const EXTENSION: &str = ".flow.json";
/// The key under which a flow keeps the sample records of its abstract source.
pub const SAMPLES_KEY: &str = "samples";
pub const MAX_BYTES: usize = 64 << 20;

pub fn check_size(bytes: u64) -> Result<()> {
    if bytes > MAX_BYTES as u64 {
        bail!("a definition can be {} MB at most", MAX_BYTES >> 20);
    }
    Ok(())
}

/// Reads the rules of a definition. Faults inside a rule are left for checking, because drafts must survive.
pub fn parse(text: &str) -> Result<Vec<JsonObject>> {
    check_size(text.len() as u64)?;
    let text = text.trim_start_matches('\u{feff}');
    let document = serde_json::from_str::<DistinctKeys>(text).and_then(|_| serde_json::from_str(text));
    let Value::Object(mut document) = document.map_err(|error| Error::new(error).within("this is not valid JSON"))?
    else {
        bail!("this is not a definition: it must be an object with \"flowloom\" and \"rules\"");
    };
    match document.shift_remove("flowloom") {
        Some(format) if format.as_u64() == Some(FORMAT) => {}
        Some(format) if format.as_u64() > Some(FORMAT) => {
            bail!("\"flowloom\": {format} is a newer format than this Flowloom reads ({FORMAT}); update Flowloom")
        }
        _ => bail!("this is not a definition: \"flowloom\" must be {FORMAT}"),
    }
    let Some(Value::Array(rules)) = document.shift_remove("rules") else { bail!("\"rules\" must be a list") };
    if let Some(key) = document.keys().next() {
        bail!("a definition has only \"flowloom\" and \"rules\", but this one also has \"{key}\"");
    }
    let rules: Vec<JsonObject> = rules.into_iter().enumerate().map(identified).collect::<Result<_>>()?;
    let mut seen = std::collections::HashMap::new();
    for (index, key) in rules.iter().map(RuleKey::of).enumerate() {
        if let Some(first) = seen.insert(key, index).filter(|first| rules[*first] != rules[index]) {
            bail!("rules {} and {} are both the {} {}", first + 1, index + 1, key.rule_type, key.name);
        }
    }
    Ok(rules)
}

fn identified((index, rule): (usize, Value)) -> Result<JsonObject> {
    let Value::Object(rule) = rule else { bail!("rule {} must be an object", index + 1) };
    for key in ["type", "name"] {
        if rule.get(key).and_then(Value::as_str).is_none_or(str::is_empty) {
            bail!("rule {} needs a \"{key}\"", index + 1);
        }
    }
    Ok(rule)
}

/// Writes rules in key order, each with its layout last.
pub fn write<'a>(rules: impl IntoIterator<Item = &'a JsonObject>, with_samples: bool) -> String {
    let mut rules: Vec<&JsonObject> = rules.into_iter().collect();
    rules.sort_by_key(|rule| RuleKey::of(rule));
    let rules: Vec<JsonObject> = rules.into_iter().map(|rule| for_export(rule.clone(), with_samples)).collect();
    format!("{:#}\n", serde_json::json!({ "flowloom": FORMAT, "rules": rules }))
}

fn for_export(mut rule: JsonObject, with_samples: bool) -> JsonObject {
    if !with_samples {
        rule.shift_remove(SAMPLES_KEY);
    }
    if let Some(layout) = rule.shift_remove("layout") {
        rule.insert("layout".into(), layout);
    }
    rule
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_digits_order_and_unknown_keys() {
        let text = r#"{"flowloom":1,"rules":[{"type":"x","name":"N","z":1.50,"2":123456789012345678901234567890}]}"#;
        let written = write(&parse(text).unwrap(), false);
        assert_eq!(written.split_whitespace().collect::<String>(), text);
    }

    #[test]
    fn refusals_name_the_place() {
        let refusal = |text: &str| parse(text).unwrap_err().to_string();
        assert!(refusal("{\n\"rules\": [,").contains("line 2"));
        assert!(refusal(r#"{"flowloom": 7, "rules": []}"#).contains('7'));
        assert!(refusal(r#"{"flowloom": 1, "rules": [{"type": "class"}]}"#).contains("rule 1 needs a \"name\""));
        let repeated = r#"{"flowloom": 1, "rules": [{"type": "a", "name": "b", "set": {".N": "1", ".N": ".N + 1"}}]}"#;
        assert!(refusal(repeated).contains("the key \".N\" is there twice at line 1"));
        let twice = r#"{"flowloom": 1, "rules": [{"type": "a", "name": "b"}, {"type": "a", "name": "b", "c": 1}]}"#;
        assert!(refusal(twice).contains("rules 1 and 2"));
    }
}
