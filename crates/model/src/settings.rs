//! Reads raw settings into their struct. The struct's JSON Schema finds every fault at once, each at its field.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::fields::Duration;
use crate::{Edit, Fault, JsonObject, did_you_mean, pointer};

pub trait Settings: DeserializeOwned + JsonSchema + 'static {}

impl<T: DeserializeOwned + JsonSchema + 'static> Settings for T {}

/// The JSON Schema of a settings struct. Only recursive types are behind a `$ref`.
pub fn schema_of<T: Settings>() -> Arc<Value> {
    static SCHEMAS: LazyLock<Mutex<HashMap<TypeId, Arc<Value>>>> = LazyLock::new(Mutex::default);
    let generate = || {
        let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
        Arc::new(generator.into_root_schema_for::<T>().to_value())
    };
    SCHEMAS.lock().entry(TypeId::of::<T>()).or_insert_with(generate).clone()
}

/// Reads the keys of `object` that are not in `others`. A faulty setting is reported and left out, so that the rest
/// can still be checked; the result is `None` when the struct can't do without it.
pub fn read<T: Settings>(object: &JsonObject, others: &[&str], faults: &mut Vec<Fault>) -> Option<T> {
    let schema = schema_of::<T>();
    let earlier = faults.len();
    let valid = Validator { root: &schema, faults }.object(&schema, object, "", others);
    match T::deserialize(Value::Object(valid)) {
        Ok(settings) => Some(settings),
        Err(error) => {
            if faults.len() == earlier {
                faults.push(Fault::error("invalid_setting", format!("A setting is not valid: {error}.")));
            }
            None
        }
    }
}

/// Reads only the keys that `T` declares, for objects that several structs share.
pub fn read_part<T: Settings>(object: &JsonObject, faults: &mut Vec<Fault>) -> Option<T> {
    let schema = schema_of::<T>();
    let others: Vec<&str> =
        object.keys().map(String::as_str).filter(|key| schema["properties"].get(key).is_none()).collect();
    read(object, &others, faults)
}

struct Validator<'a> {
    root: &'a Value,
    faults: &'a mut Vec<Fault>,
}

impl<'a> Validator<'a> {
    fn object(&mut self, schema: &'a Value, object: &JsonObject, field: &str, others: &[&str]) -> JsonObject {
        let declared = schema.get("properties").and_then(Value::as_object);
        let is_missing = |key: &&str| object.get(*key).is_none_or(Value::is_null);
        let mut misspelt = Vec::new();
        let mut valid = JsonObject::new();
        for (key, value) in object.iter().filter(|(key, _)| !others.contains(&key.as_str())) {
            let here = pointer(field, key);
            let schema = match declared.and_then(|declared| declared.get(key)) {
                Some(_) if value.is_null() => continue,
                Some(schema) => Some(schema),
                None => schema.get("additionalProperties"),
            };
            if let Some(schema) = schema {
                valid.extend(self.value(schema, value, &here, key).map(|value| (key.clone(), value)));
                continue;
            }
            let known = declared.into_iter().flat_map(|declared| declared.keys().map(String::as_str));
            let meant = did_you_mean(key, known.chain(others.iter().copied()));
            let fault = Fault::error("unknown_key", format!("{key} is not a setting here.")).at(&here);
            let fault = fault.suggesting_key(meant);
            misspelt.extend(meant);
            self.faults.push(match meant.filter(is_missing) {
                Some(_) => fault,
                None => fault.with_fix(format!("Remove {key}"), Edit::Remove { field: here }),
            });
        }
        let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
        for key in required.filter(is_missing).filter(|key| !misspelt.contains(key)) {
            let name = schema["properties"][key]["title"].as_str().unwrap_or(key);
            let message = format!("The setting {name} is needed, and is not filled in yet.");
            self.faults.push(Fault::error("missing_setting", message).at(pointer(field, key)));
        }
        valid
    }

    fn value(&mut self, schema: &'a Value, value: &Value, field: &str, name: &str) -> Option<Value> {
        let schema = self.resolve(schema);
        if let Some(fault) = mismatch(schema, value, field, name) {
            self.faults.push(fault);
            return None;
        }
        Some(match value {
            Value::Object(object) if schema.get("type").is_some() => self.object(schema, object, field, &[]).into(),
            Value::Array(items) if schema.get("items").is_some() => {
                let item = |(index, item)| self.value(&schema["items"], item, &pointer(field, index), name);
                items.iter().enumerate().map(item).collect::<Vec<_>>().into_iter().collect::<Option<Value>>()?
            }
            other => other.clone(),
        })
    }

    /// Looks through references and through the wrapper of an optional value.
    fn resolve(&self, schema: &'a Value) -> &'a Value {
        let referred = schema["$ref"].as_str().and_then(|target| self.root.pointer(target.trim_start_matches('#')));
        referred.or_else(|| schema["anyOf"].get(0)).map_or(schema, |inner| self.resolve(inner))
    }
}

/// Whether the setting takes one of a few fixed texts.
pub fn is_choice(schema: &Value) -> bool {
    !choices(schema).is_empty()
}

fn choices(schema: &Value) -> Vec<&str> {
    let mut names: Vec<&str> = schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    names.extend(schema["const"].as_str());
    names.extend(schema["oneOf"].as_array().into_iter().flatten().flat_map(choices));
    names
}

fn mismatch(schema: &Value, value: &Value, field: &str, name: &str) -> Option<Fault> {
    let fault = |wanted: &str| Fault::error("invalid_setting", format!("{name} must be {wanted}.")).at(field);
    let choices = choices(schema);
    if !choices.is_empty() && !value.as_str().is_some_and(|text| choices.contains(&text)) {
        let meant = value.as_str().and_then(|text| did_you_mean(text, choices.iter().copied()));
        return Some(fault(&format!("one of \"{}\", not {value}", choices.join("\", \""))).suggesting_value(meant));
    }
    let types = match &schema["type"] {
        Value::Array(types) => types.as_slice(),
        Value::Null => return None,
        one => std::slice::from_ref(one),
    };
    let describe = |ty: &Value| match ty.as_str().unwrap_or_default() {
        "string" => ("text", value.is_string()),
        "boolean" => ("true or false", value.is_boolean()),
        "integer" => ("a whole number", value.is_i64() || value.is_u64()),
        "number" => ("a number", value.is_number()),
        "array" => ("a list", value.is_array()),
        "object" => ("an object of names and values", value.is_object()),
        _ => ("null", value.is_null()),
    };
    if !types.iter().any(|ty| describe(ty).1) {
        return Some(fault(describe(types.first()?).0));
    }
    if let (Some(number), Some(least)) = (value.as_f64(), schema["minimum"].as_f64())
        && number < least
    {
        return Some(fault(&format!("{least} or more")));
    }
    let text = value.as_str()?;
    match schema["x-widget"].as_str()? {
        "duration" if Duration::parse(text).is_none() => {
            Some(fault(&format!("a number and a unit (ms, s, m, h or d), such as 5m, not {value}")))
        }
        "count" if !text.contains("${") && text.trim().parse::<u64>().is_err() => {
            Some(fault(&format!("a whole number or ${{Name}}, not {value}")))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::data_set::FileSettings;
    use crate::steps::TransformSettings;

    fn faults<T: Settings>(settings: Value) -> (Option<T>, Vec<(String, String)>) {
        let mut faults = Vec::new();
        let read = read(settings.as_object().unwrap(), &["kind"], &mut faults);
        (read, faults.into_iter().map(|fault| (fault.field.unwrap(), fault.message)).collect())
    }

    #[test]
    fn reports_every_fault_and_keeps_the_rest() {
        let settings = json!({"kind": "file", "path": "a", "format": "cvs", "sheat": "x", "header_row": -1});
        let (read, found) = faults::<FileSettings>(settings);
        assert_eq!(&*read.unwrap().path, "a");
        assert_eq!(found.iter().map(|(field, _)| field).collect::<Vec<_>>(), ["format", "sheat", "header_row"]);
        assert!(found[0].1.ends_with("Did you mean csv?") && found[1].1.ends_with("Did you mean sheet?"));
    }

    #[test]
    fn a_misspelt_key_is_not_also_missing() {
        let (read, found) = faults::<FileSettings>(json!({"paht": "a"}));
        assert!(read.is_none());
        assert_eq!(found.len(), 1);
    }

    #[test]
    fn follows_recursive_settings() {
        let steps = json!({"steps": [{"when": "true", "then": [{"when": "true", "then": [{"sett": {}}]}]}]});
        assert_eq!(faults::<TransformSettings>(steps).1[0].0, "steps/0/then/0/then/0/sett");
    }
}
