//! What a model does with a missing, invalid or outlying value before it uses it.

use flowloom_model::{Result, bail};

use super::value::{DataType, Interval, Literal, Set, Value};
use super::xml::Element;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OnInvalid {
    Fail,
    Keep,
    Replace,
}

impl OnInvalid {
    pub fn of(element: Element) -> Result<Self> {
        let choices = [
            ("returnInvalid", Self::Fail),
            ("asIs", Self::Keep),
            ("asMissing", Self::Replace),
            ("asValue", Self::Replace),
        ];
        element.choice("invalidValueTreatment", &choices)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum OnOutlier {
    Keep,
    Drop,
    Clamp,
}

/// The values that a `DataField` lists.
#[derive(Debug, Default)]
struct Domain {
    valid: Set,
    invalid: Set,
    missing: Set,
    intervals: Vec<Interval>,
}

impl Domain {
    fn read(field: Element, ty: DataType) -> Result<Self> {
        field.allow(&[&["Value", "Interval"]])?;
        let mut lists = [Vec::new(), Vec::new(), Vec::new()];
        for value in field.all("Value") {
            let list = value.choice("property", &[("valid", 0), ("invalid", 1), ("missing", 2)])?;
            // A mark such as "NA" on a field of numbers can never arrive.
            lists[list].extend(ty.read(value, value.need("value")?).ok());
        }
        let [valid, invalid, missing] = lists.map(Set::new);
        let intervals = field.all("Interval").map(|interval| Interval::read(interval, ty)).collect::<Result<_>>()?;
        Ok(Self { valid, invalid, missing, intervals })
    }

    fn admits(&self, value: &Value) -> bool {
        let within =
            matches!(value, Value::Number(number) if self.intervals.iter().any(|range| range.contains(*number)));
        let open = self.valid.is_empty() && self.intervals.is_empty();
        (open || within || self.valid.contains(value)) && !self.invalid.contains(value)
    }
}

#[derive(Debug)]
pub struct Treatment {
    name: String,
    ty: DataType,
    domain: Domain,
    on_invalid: OnInvalid,
    for_invalid: Literal,
    on_outlier: OnOutlier,
    low: f64,
    high: f64,
    for_missing: Literal,
    required: bool,
}

impl Treatment {
    /// Whether a segment's `MiningField` asks for more than the value that the outer model has treated.
    pub fn is_asked(field: Element) -> bool {
        field.get("missingValueReplacement").is_some()
            || field.get("missingValueTreatment") == Some("returnInvalid")
            || ["outliers", "invalidValueTreatment"].iter().any(|name| field.get(name).is_some_and(|how| how != "asIs"))
    }

    pub fn read(field: Element, data_field: Option<Element>, ty: DataType) -> Result<Self> {
        let outliers =
            [("asIs", OnOutlier::Keep), ("asMissingValues", OnOutlier::Drop), ("asExtremeValues", OnOutlier::Clamp)];
        Ok(Self {
            name: field.need("name")?.to_owned(),
            ty,
            domain: data_field.map(|field| Domain::read(field, ty)).transpose()?.unwrap_or_default(),
            on_invalid: OnInvalid::of(field)?,
            for_invalid: ty.attribute(field, "invalidValueReplacement")?,
            on_outlier: field.choice("outliers", &outliers)?,
            low: ty.round(field.number("lowValue")?.unwrap_or(f64::NEG_INFINITY)),
            high: ty.round(field.number("highValue")?.unwrap_or(f64::INFINITY)),
            for_missing: ty.attribute(field, "missingValueReplacement")?,
            required: field.get("missingValueTreatment") == Some("returnInvalid"),
        })
    }

    pub fn apply<'a>(&'a self, value: Value<'a>) -> Result<Value<'a>> {
        let value = self.ty.cast(value).map_err(|error| error.within(&self.name))?;
        let value = match value {
            _ if value.is_missing() || self.domain.missing.contains(&value) => Value::Missing,
            _ if self.on_invalid != OnInvalid::Keep && !self.domain.admits(&value) => match self.on_invalid {
                OnInvalid::Fail => bail!("the model does not accept \"{value}\" for {}", self.name),
                _ => self.for_invalid.borrowed(),
            },
            Value::Number(number) if number < self.low || number > self.high => match self.on_outlier {
                OnOutlier::Keep => value,
                OnOutlier::Drop => Value::Missing,
                OnOutlier::Clamp => Value::Number(number.max(self.low).min(self.high)),
            },
            _ => value,
        };
        if self.required && value.is_missing() {
            bail!("the model needs a value for {}", self.name);
        }
        Ok(value.or(&self.for_missing))
    }
}
