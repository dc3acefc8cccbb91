//! The values and data types of PMML fields.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use flowloom_model::{Result, Type, bail};

use super::xml::Element;

/// Booleans are the numbers 0 and 1.
#[derive(Debug, Clone, Default)]
pub enum Value<'a> {
    #[default]
    Missing,
    Number(f64),
    Text(Cow<'a, str>),
}

/// A value written in the file.
pub type Literal = Value<'static>;

impl<'a> Value<'a> {
    pub fn of_number(number: f64) -> Self {
        if number.is_nan() { Value::Missing } else { Value::Number(number) }
    }

    pub fn of_truth(truth: bool) -> Self {
        Value::Number(u8::from(truth).into())
    }

    pub fn is_missing(&self) -> bool {
        matches!(self, Value::Missing)
    }

    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Value::Text(text) => Value::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    pub fn or(self, fallback: &'a Literal) -> Self {
        if self.is_missing() { fallback.borrowed() } else { self }
    }

    /// `None` when it is missing.
    pub fn number(&self) -> Result<Option<f64>> {
        match self {
            Value::Missing => Ok(None),
            Value::Number(number) => Ok(Some(*number)),
            Value::Text(text) => match read_number(text) {
                None => bail!("\"{text}\" is not a number"),
                number => Ok(number),
            },
        }
    }

    /// Missing values come first, then numbers, then texts.
    pub fn order(&self, other: &Value) -> Ordering {
        match (self, other) {
            (Value::Number(a), Value::Number(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            (Value::Missing, Value::Missing) => Ordering::Equal,
            (Value::Missing, _) | (Value::Number(_), Value::Text(_)) => Ordering::Less,
            _ => Ordering::Greater,
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Value::Missing => Ok(()),
            Value::Number(number) => number.fmt(f),
            Value::Text(text) => text.fmt(f),
        }
    }
}

pub fn read_number(text: &str) -> Option<f64> {
    let text = text.trim();
    let truth = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
    truth.map(|truth| truth as f64).or_else(|| text.parse().ok())
}

/// From the narrowest to the widest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DataType {
    Boolean,
    Integer,
    Float,
    Double,
    Text,
}

impl DataType {
    /// The element's `dataType`, if it has one.
    pub fn of(element: Element) -> Result<Option<Self>> {
        let types = [
            ("string", Self::Text),
            ("integer", Self::Integer),
            ("float", Self::Float),
            ("double", Self::Double),
            ("boolean", Self::Boolean),
        ];
        element.get("dataType").map(|_| element.choice("dataType", &types)).transpose()
    }

    /// For values whose type the file leaves open.
    pub fn inferred<'t>(texts: impl IntoIterator<Item = &'t str>) -> Self {
        if texts.into_iter().all(|text| text.trim().parse::<f64>().is_ok()) { Self::Double } else { Self::Text }
    }

    pub fn property_type(self) -> Type {
        match self {
            Self::Boolean => Type::Boolean,
            Self::Integer => Type::Integer,
            Self::Float | Self::Double => Type::Double,
            Self::Text => Type::Text,
        }
    }

    /// Trees compare in single precision when their exporter did, so the rounding decides the branch.
    pub fn round(self, number: f64) -> f64 {
        if self == Self::Float { f64::from(number as f32) } else { number }
    }

    pub fn cast(self, value: Value<'_>) -> Result<Value<'_>> {
        Ok(match (self, value) {
            (Self::Text, Value::Number(number)) => Value::Text(number.to_string().into()),
            (Self::Text, value) => value,
            (_, value) => value.number()?.map_or(Value::Missing, |number| Value::of_number(self.round(number))),
        })
    }

    /// Reads `text`, which stands in `element`.
    pub fn read(self, element: Element, text: &str) -> Result<Literal> {
        self.cast(Value::Text(text.to_owned().into()))
            .map_err(|_| element.error(format!("has \"{text}\" where a number belongs")))
    }

    /// Reads an attribute, which is a missing value when it is absent.
    pub fn attribute(self, element: Element, attribute: &str) -> Result<Literal> {
        element.get(attribute).map_or(Ok(Value::Missing), |text| self.read(element, text))
    }
}

#[derive(Debug, Clone, Default)]
pub struct Set(Vec<Literal>);

impl Set {
    pub fn new(mut values: Vec<Literal>) -> Self {
        values.sort_by(Value::order);
        Self(values)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, value: &Value) -> bool {
        self.0.binary_search_by(|member| member.order(value)).is_ok()
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Interval {
    low: f64,
    high: f64,
    closed: [bool; 2],
}

impl Interval {
    pub fn read(element: Element, ty: DataType) -> Result<Self> {
        let closures = [
            ("closedClosed", [true, true]),
            ("closedOpen", [true, false]),
            ("openClosed", [false, true]),
            ("openOpen", [false, false]),
        ];
        Ok(Self {
            low: ty.round(element.number("leftMargin")?.unwrap_or(f64::NEG_INFINITY)),
            high: ty.round(element.number("rightMargin")?.unwrap_or(f64::INFINITY)),
            closed: element.choice("closure", &closures)?,
        })
    }

    pub fn contains(&self, number: f64) -> bool {
        (number > self.low || self.closed[0] && number == self.low)
            && (number < self.high || self.closed[1] && number == self.high)
    }
}
