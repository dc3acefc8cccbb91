//! Changes JSON and keeps it JSON, since a changed byte seldom gets past the parser.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

const ODD_VALUES: &str = r#"[null, true, "", " ", ".", "é", "${", "0s", "99999999999999999999d", 0, -1, 0.5, 1e999,
    4294967296, 9223372036854775807, 18446744073709551615, [], [[]], [null], {}, {"": null}]"#;

pub fn of_json(input: &[u8], seed: u32) -> Option<Vec<u8>> {
    let (mut document, mut random) = (serde_json::from_slice(input).ok()?, SmallRng::seed_from_u64(seed.into()));
    let mut places = Vec::new();
    collect_pointers(&document, String::new(), &mut places);
    let (place, other) = (places.choose(&mut random)?, places.choose(&mut random)?);
    let last_key = |pointer: &str| pointer.rsplit('/').next().unwrap_or_default().to_owned();
    let namesakes: Vec<_> = places.iter().filter(|it| last_key(it) == last_key(place)).collect();
    let [namesake, borrowed] = [*namesakes.choose(&mut random)?, other].map(|it| document.pointer(it).cloned());
    match (random.random_range(0..8), document.pointer_mut(place)?) {
        (0, value) => *value = serde_json::from_str::<Vec<Value>>(ODD_VALUES).ok()?.choose(&mut random)?.clone(),
        (1, value) => *value = borrowed?,
        (2 | 3, value) => *value = namesake?,
        (4 | 5, Value::Array(items)) if !items.is_empty() => _ = items.remove(random.random_range(0..items.len())),
        (_, Value::Array(items)) => {
            let copy = items.choose(&mut random).cloned().or(borrowed)?;
            items.insert(random.random_range(0..=items.len()), copy);
        }
        (4 | 5, Value::Object(members)) if !members.is_empty() => {
            let key = members.keys().nth(random.random_range(0..members.len()))?.clone();
            members.shift_remove(&key);
        }
        (_, Value::Object(members)) => _ = members.insert(last_key(other), borrowed?),
        (_, Value::String(text)) => *text = of_text(text),
        (_, value) => *value = serde_json::from_str(&of_text(&value.to_string())).ok()?,
    }
    serde_json::to_vec(&document).ok()
}

fn of_text(text: &str) -> String {
    let (mut bytes, room) = (text.as_bytes().to_vec(), text.len() + 32);
    bytes.resize(room, 0);
    let size = libfuzzer_sys::fuzzer_mutate(&mut bytes, text.len(), room);
    String::from_utf8_lossy(&bytes[..size]).into_owned()
}

fn collect_pointers(value: &Value, pointer: String, all: &mut Vec<String>) {
    let mut within = |key: &str, inner| collect_pointers(inner, format!("{pointer}/{key}"), all);
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| within(&index.to_string(), item)),
        Value::Object(members) => {
            members.iter().for_each(|(key, inner)| within(&key.replace('~', "~0").replace('/', "~1"), inner))
        }
        _ => {}
    }
    all.push(pointer);
}
