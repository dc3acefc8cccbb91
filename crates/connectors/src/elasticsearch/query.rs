//! Tests as queries. An index holds values that are rounded, cut into words or left out, so a test has two queries:
//! one for the documents that may pass it, and one for those that surely do.

use flowloom_model::Type;
use flowloom_model::selection::Test;
use flowloom_records::{scalar_read, scalar_write};
use serde_json::{Value, json};

use super::mapping::{Mapping, has_known_format};

/// How a field's indexed values relate to those in the documents.
#[derive(PartialEq)]
pub struct Indexed {
    pub field: String,
    form: Form,
    /// Whether the server keeps what sorting needs.
    has_doc_values: bool,
}

#[derive(PartialEq)]
enum Form {
    Exact,
    /// Text is left out if it is longer.
    Keyword {
        longest: Option<u64>,
    },
    /// Equal text has equal words, and that is all.
    Words,
    /// The indexed number is this near, and as near again as a float's rounding.
    Number {
        within: f64,
    },
    /// To the millisecond.
    Instant,
}

pub struct Bounds {
    pub may_pass: Value,
    pub surely_pass: Value,
}

pub fn everything() -> Value {
    json!({"match_all": {}})
}

pub fn all(queries: impl IntoIterator<Item = Value>) -> Value {
    json!({"bool": {"filter": Vec::from_iter(queries)}})
}

fn any(queries: impl IntoIterator<Item = Value>) -> Value {
    let queries = Vec::from_iter(queries);
    if queries.is_empty() { not(everything()) } else { json!({"bool": {"should": queries, "minimum_should_match": 1}}) }
}

fn not(query: Value) -> Value {
    json!({"bool": {"must_not": query}})
}

impl Bounds {
    fn exact(query: Value) -> Self {
        Self { may_pass: query.clone(), surely_pass: query }
    }

    fn at_most(may_pass: Value) -> Self {
        Self { may_pass, surely_pass: not(everything()) }
    }

    fn joined(each: impl Iterator<Item = Self>, join: fn(Vec<Value>) -> Value) -> Self {
        let (may, surely) = each.map(|bounds| (bounds.may_pass, bounds.surely_pass)).unzip();
        Self { may_pass: join(may), surely_pass: join(surely) }
    }

    pub fn of_all(mapping: &Mapping, tests: &[Test]) -> Self {
        Self::joined(tests.iter().map(|test| Self::of(mapping, test)), all)
    }

    fn of(mapping: &Mapping, test: &Test) -> Self {
        let on = |property: &usize, bounds: &dyn Fn(&Indexed) -> Option<Self>| {
            mapping.fields[*property].indexed.as_ref().and_then(bounds).unwrap_or_else(|| Self::at_most(everything()))
        };
        let escaped = |text: &str| text.replace('\\', r"\\").replace('*', r"\*").replace('?', r"\?");
        match test {
            Test::All(tests) => Self::of_all(mapping, tests),
            Test::Any(tests) => Self::joined(tests.iter().map(|test| Self::of(mapping, test)), any),
            Test::Not(test) => {
                let Self { may_pass, surely_pass } = Self::of(mapping, test);
                Self { may_pass: not(surely_pass), surely_pass: not(may_pass) }
            }
            Test::IsNull(property) => on(property, &Indexed::is_null),
            Test::OneOf(property, values) => on(property, &|it| it.one_of(values)),
            Test::Below(property, value) => on(property, &|it| it.compared("lt", value)),
            Test::AtMost(property, value) => on(property, &|it| it.compared("lte", value)),
            Test::Above(property, value) => on(property, &|it| it.compared("gt", value)),
            Test::AtLeast(property, value) => on(property, &|it| it.compared("gte", value)),
            Test::StartsWith(property, text) => on(property, &|it| it.on_keyword("prefix", json!(text))),
            Test::EndsWith(property, text) => {
                on(property, &|it| it.on_keyword("wildcard", json!(format!("*{}", escaped(text)))))
            }
            Test::Contains(property, text) => {
                on(property, &|it| it.on_keyword("wildcard", json!(format!("*{}*", escaped(text)))))
            }
        }
    }
}

impl Indexed {
    /// For a property of this type. Text is found by a keyword if the field has one.
    pub fn of(path: &str, definition: &Value, ty: &Type) -> Option<Self> {
        let own = (path.to_owned(), definition);
        let inner =
            definition["fields"].as_object().into_iter().flatten().map(|(name, it)| (format!("{path}.{name}"), it));
        let each = std::iter::once(own).chain(inner).filter_map(|(field, definition)| {
            Some(Self { field, form: Form::of(definition, ty)?, has_doc_values: definition["doc_values"] != false })
        });
        each.min_by_key(|indexed| indexed.form == Form::Words)
    }

    pub fn can_sort(&self) -> bool {
        self.has_doc_values && self.form != Form::Words
    }

    /// Whether the server sorts exactly as the engine does.
    pub fn sorts_exactly(&self) -> bool {
        self.can_sort() && matches!(self.form, Form::Exact | Form::Keyword { longest: None })
    }

    pub fn exists(&self) -> Value {
        json!({"exists": {"field": self.field}})
    }

    fn is_null(&self) -> Option<Bounds> {
        match self.form {
            Form::Words => None,
            Form::Keyword { longest: Some(_) } => Some(Bounds::at_most(not(self.exists()))),
            _ => Some(Bounds::exact(not(self.exists()))),
        }
    }

    fn on_keyword(&self, kind: &str, argument: Value) -> Option<Bounds> {
        let Form::Keyword { longest } = self.form else { return None };
        let query = json!({kind: {&self.field: argument}});
        let may_pass = if longest.is_some() { any([query.clone(), not(self.exists())]) } else { query.clone() };
        Some(Bounds { may_pass, surely_pass: query })
    }

    fn one_of(&self, values: &[String]) -> Option<Bounds> {
        let each = |query: &dyn Fn(&String) -> Option<Value>| {
            values.iter().map(query).collect::<Option<Vec<_>>>().map(|each| Bounds::at_most(any(each)))
        };
        match self.form {
            Form::Keyword { longest: Some(longest) } if values.iter().any(|value| value.len() as u64 > longest) => {
                self.on_keyword("terms", json!(values))
            }
            Form::Exact | Form::Keyword { .. } => Some(Bounds::exact(json!({"terms": {&self.field: values}}))),
            Form::Words => each(&|value| {
                Some(json!({"match": {&self.field: {"query": value, "operator": "and", "zero_terms_query": "all"}}}))
            }),
            _ => each(&|value| {
                let [below, above] = self.around(value)?;
                Some(self.range(json!({"gte": below, "lte": above})))
            }),
        }
    }

    fn compared(&self, comparison: &str, value: &str) -> Option<Bounds> {
        match self.form {
            Form::Exact => Some(Bounds::exact(self.range(json!({comparison: value})))),
            Form::Keyword { .. } => self.on_keyword("range", json!({comparison: value})),
            _ => {
                let [below, above] = self.around(value)?;
                let [may, surely] = match comparison.starts_with('l') {
                    true => [json!({"lte": above}), json!({"lt": below})],
                    false => [json!({"gte": below}), json!({"gt": above})],
                };
                Some(Bounds { may_pass: self.range(may), surely_pass: self.range(surely) })
            }
        }
    }

    fn range(&self, mut limits: Value) -> Value {
        if self.form == Form::Instant {
            limits["format"] = "strict_date_optional_time".into();
        }
        json!({"range": {&self.field: limits}})
    }

    /// Two values between which this one is indexed.
    fn around(&self, value: &str) -> Option<[Value; 2]> {
        match self.form {
            Form::Number { within } => {
                let value = scalar_read::double(value).filter(|value| value.abs() < 1e18)?;
                let margin = within + value.abs() * 1e-6 + 1e-30;
                Some([value - margin, value + margin].map(Value::from))
            }
            Form::Instant => {
                let day = scalar_read::date(value).map(|days| i64::from(days) * scalar_read::MICROS_PER_DAY);
                let micros =
                    day.or_else(|| Some(chrono::DateTime::parse_from_rfc3339(value).ok()?.timestamp_micros()))?;
                Some([-1, 1].map(|step| {
                    scalar_write::text(|out| scalar_write::datetime(out, (micros.div_euclid(1000) + step) * 1000))
                        .into()
                }))
            }
            _ => None,
        }
    }
}

impl Form {
    fn of(definition: &Value, ty: &Type) -> Option<Self> {
        const CHANGING: [&str; 3] = ["null_value", "script", "search_analyzer"];
        let has = |setting: &str| !definition[setting].is_null();
        if CHANGING.into_iter().any(has) || definition["index"] == false || definition["ignore_malformed"] == true {
            return None;
        }
        let is_whole = |kind| ["long", "integer", "short", "byte"].contains(&kind);
        Some(match (definition["type"].as_str()?, ty) {
            ("keyword", Type::Text) if !has("normalizer") => {
                Self::Keyword { longest: definition["ignore_above"].as_u64() }
            }
            ("keyword", Type::Text) if !has("ignore_above") => Self::Words,
            ("text" | "match_only_text", Type::Text) => Self::Words,
            ("boolean", Type::Boolean) => Self::Exact,
            (kind, Type::Integer) if is_whole(kind) => Self::Exact,
            // The index drops a fraction.
            (kind, _) if is_whole(kind) && ty.is_number() => Self::Number { within: 1.0 },
            ("double" | "float", _) if ty.is_number() => Self::Number { within: 0.0 },
            ("scaled_float", _) if ty.is_number() => {
                Self::Number { within: 2.0 / definition["scaling_factor"].as_f64()? }
            }
            ("date" | "date_nanos", Type::Date | Type::DateTime) if has_known_format(definition) => Self::Instant,
            _ => return None,
        })
    }
}
