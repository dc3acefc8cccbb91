//! Finds the settings of a shape that name other shapes.

use flowloom_model::{JsonObject, pointer};
use serde_json::Value;

/// The pointer and the text of each setting that the pattern matches. In a pattern, `*` stands for every entry of a
/// list or an object, and a final `#` for every key of an object: `secondary`, `cases/*/from`, `shares/#`.
pub fn matching<'a>(body: &'a JsonObject, pattern: &str) -> Vec<(String, &'a str)> {
    let mut steps = pattern.split('/');
    let first = steps.next().unwrap_or_default();
    let mut found: Vec<(String, &Value)> = body.get(first).map(|value| (first.to_owned(), value)).into_iter().collect();
    for step in steps {
        if step == "#" {
            let keys = |(field, value): (String, &'a Value)| {
                value.as_object().into_iter().flatten().map(move |(key, _)| (pointer(&field, key), key.as_str()))
            };
            return found.into_iter().flat_map(keys).collect();
        }
        let children = |(field, value): (String, &'a Value)| match (step, value) {
            ("*", Value::Array(items)) => {
                items.iter().enumerate().map(|(index, item)| (pointer(&field, index), item)).collect()
            }
            ("*", Value::Object(members)) => {
                members.iter().map(|(key, member)| (pointer(&field, key), member)).collect()
            }
            _ => Vec::from_iter(value.get(step).map(|child| (pointer(&field, step), child))),
        };
        found = found.into_iter().flat_map(children).collect();
    }
    found.into_iter().filter_map(|(field, value)| Some((field, value.as_str()?))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_reach_values_entries_and_keys() {
        let body = serde_json::json!({"secondary": "a", "cases": [{"from": "b"}, {}], "shares": {"c/d": 100}});
        let found = ["secondary", "cases/*/from", "shares/#", "absent/*"]
            .map(|pattern| matching(body.as_object().unwrap(), pattern));
        assert_eq!(
            found.concat(),
            [("secondary".into(), "a"), ("cases/0/from".into(), "b"), ("shares/c~1d".into(), "c/d")]
        );
    }
}
