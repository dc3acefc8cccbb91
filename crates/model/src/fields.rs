//! The types of settings. Each carries an `x-widget` in its JSON Schema, which chooses its editor in the designer.

use std::borrow::Cow;
use std::ops::Deref;

use indexmap::IndexMap;
use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

macro_rules! widget_schema {
    ($name:ident, $widget:literal, $($json:tt)*) => {
        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
                json_schema!({ "x-widget": $widget, $($json)* })
            }
        }
    };
}

macro_rules! text_field {
    ($(#[$doc:meta])* $name:ident, $widget:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub String);

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        widget_schema!($name, $widget, "type": "string");
    };
}

text_field!(Expression, "expression");
text_field!(
    /// An expression that gives true or false.
    Condition, "condition"
);
text_field!(
    /// A property of the record, such as `.Page.Name`.
    PropertyPath, "property"
);
text_field!(
    /// A rule's name. The field says which type with `x-rule`.
    RuleRef, "rule"
);
text_field!(
    /// A shape's id, or one of its outputs as `id.port`.
    ShapeRef, "shape"
);
text_field!(
    /// A type as a class spells it, such as `decimal(2)`.
    TypeName, "type"
);
text_field!(
    /// Text that may hold `${Name}`.
    Template, "template"
);
text_field!(
    /// A number and a unit, such as `5m`.
    Duration, "duration"
);

impl Duration {
    pub fn parse(text: &str) -> Option<std::time::Duration> {
        let text = text.trim();
        let (number, unit) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
        let unit_seconds = match unit {
            "ms" => 0.001,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            _ => return None,
        };
        let micros = (number.trim().parse::<f64>().ok()? * unit_seconds * 1e6).round();
        (0.0..i64::MAX as f64).contains(&micros).then(|| std::time::Duration::from_micros(micros as u64))
    }

    pub fn get(&self) -> Option<std::time::Duration> {
        Self::parse(self)
    }
}

/// A whole number, or `${Name}` that stands for one. It is held as text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Count(pub String);

widget_schema!(Count, "count", "type": ["integer", "string"], "minimum": 0);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Value::deserialize(deserializer)? {
            Value::String(text) => Self(text),
            number => Self(number.to_string()),
        })
    }
}

impl Serialize for Count {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.parse() {
            Ok(number) => serializer.serialize_u64(number),
            Err(_) => serializer.serialize_str(&self.0),
        }
    }
}

/// Target property to expression, applied in order.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Assignments(pub IndexMap<String, Expression>);

widget_schema!(Assignments, "assignments", "type": "object", "additionalProperties": { "type": "string" });

/// An expression over the record, to the property of the secondary that must equal it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct KeyPairs(pub IndexMap<String, PropertyPath>);

widget_schema!(KeyPairs, "key_pairs", "type": "object", "additionalProperties": { "type": "string" });

/// A called rule's parameter names, to expressions.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(transparent)]
pub struct Arguments(pub IndexMap<String, Expression>);

widget_schema!(Arguments, "arguments", "type": "object", "additionalProperties": { "type": "string" });

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
pub struct SortKey {
    pub value: Expression,
    #[serde(default)]
    pub descending: bool,
}

/// For `#[serde(default = "...")]` on a switch that starts on.
pub fn enabled() -> bool {
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_known_unit() {
        let millis = |text| Duration::parse(text).map(|duration| duration.as_millis());
        assert_eq!([millis("500ms"), millis("1.5s"), millis("1d")], [Some(500), Some(1500), Some(86_400_000)]);
        assert_eq!([millis("5"), millis("-1s"), millis("2w"), millis("s")], [None; 4]);
    }
}
