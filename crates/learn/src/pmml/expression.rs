//! The expressions of derived and output fields, as they are evaluated.

use std::cmp::Ordering;

use flowloom_model::{Result, bail};

use super::functions::Function;
use super::model::{Prediction, Record};
use super::treatment::{OnInvalid, Treatment};
use super::value::{DataType, Interval, Literal, Value};

#[derive(Debug)]
pub enum Expression {
    Constant(Literal),
    Field(usize),
    Treated(usize, Box<Treatment>),
    Cast(Box<Expression>, DataType),
    /// The last value stands in for a missing input.
    Mapped(usize, Mapping, Literal),
    Table(Box<Table>),
    Apply(Box<Apply>),
    /// A function of the file's own: its arguments fill slots, which its body reads.
    Call(Vec<(usize, Expression)>, Box<Expression>),
    Predicted,
    /// Of this class, or of the predicted one.
    Probability(Option<usize>),
}

#[derive(Debug)]
pub enum Mapping {
    Same,
    Indicator(Literal),
    /// With the value for a number that is in no bin.
    Bins(Vec<(Interval, Literal)>, Literal),
    /// At least two points, in rising order.
    Line(Vec<[f64; 2]>, Beyond),
}

#[derive(Debug, Clone, Copy)]
pub enum Beyond {
    Extend,
    Missing,
    Level,
}

#[derive(Debug)]
pub struct Table {
    pub slots: Vec<usize>,
    /// Sorted by their keys.
    pub rows: Vec<(Vec<Literal>, Literal)>,
    pub for_missing: Literal,
    pub default: Literal,
}

#[derive(Debug)]
pub struct Apply {
    pub name: String,
    pub function: Function,
    pub arguments: Vec<Expression>,
    pub ty: DataType,
    pub on_invalid: OnInvalid,
    pub for_missing: Literal,
    pub default: Literal,
}

pub fn key_order<'v>(a: &[Literal], b: impl IntoIterator<Item = &'v Value<'v>>) -> Ordering {
    a.iter().zip(b).map(|(a, b)| a.order(b)).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

impl Expression {
    /// `prediction` is what output fields read.
    pub fn evaluate<'a>(&'a self, record: &mut Record<'a>, prediction: &Prediction) -> Result<Value<'a>> {
        Ok(match self {
            Self::Constant(value) => value.borrowed(),
            Self::Field(slot) => record.slots[*slot].clone(),
            Self::Treated(slot, treatment) => treatment.apply(record.slots[*slot].clone())?,
            Self::Cast(inner, ty) => ty.cast(inner.evaluate(record, prediction)?)?,
            Self::Mapped(slot, mapping, for_missing) => match &record.slots[*slot] {
                Value::Missing => for_missing.borrowed(),
                value => mapping.map(value)?,
            },
            Self::Table(table) => table.look_up(&record.slots),
            Self::Apply(apply) => apply.evaluate(record, prediction)?,
            Self::Call(arguments, body) => {
                record.fill(arguments, prediction)?;
                body.evaluate(record, prediction)?
            }
            Self::Predicted => match prediction {
                Prediction::None => Value::Missing,
                Prediction::Number(number) => Value::of_number(*number),
                Prediction::Class { winner, .. } => Value::Text(record.pmml.classes[*winner].as_str().into()),
            },
            Self::Probability(class) => prediction.probability(*class).map_or(Value::Missing, Value::of_number),
        })
    }
}

impl Mapping {
    fn map<'a>(&'a self, value: &Value<'a>) -> Result<Value<'a>> {
        let number = || value.number().map(Option::unwrap_or_default);
        Ok(match self {
            Self::Same => value.clone(),
            Self::Indicator(wanted) => Value::of_truth(value.order(wanted).is_eq()),
            Self::Bins(bins, default) => {
                let number = number()?;
                bins.iter().find(|(bin, _)| bin.contains(number)).map_or(default, |(_, value)| value).borrowed()
            }
            Self::Line(points, beyond) => {
                let x = number()?;
                let end = points.partition_point(|point| point[0] < x).clamp(1, points.len() - 1);
                let ([x0, y0], [x1, y1]) = (points[end - 1], points[end]);
                match beyond {
                    Beyond::Missing if x < x0 || x > x1 => Value::Missing,
                    Beyond::Level if x < x0 => Value::Number(y0),
                    Beyond::Level if x > x1 => Value::Number(y1),
                    _ => Value::of_number(y0 + (x - x0) / (x1 - x0) * (y1 - y0)),
                }
            }
        })
    }
}

impl Table {
    fn look_up(&self, values: &[Value]) -> Value<'_> {
        let key = || self.slots.iter().map(|&slot| &values[slot]);
        if key().any(Value::is_missing) {
            return self.for_missing.borrowed();
        }
        let found = self.rows.binary_search_by(|(own, _)| key_order(own, key()));
        found.map_or(Value::Missing, |index| self.rows[index].1.borrowed()).or(&self.default)
    }
}

impl Apply {
    fn evaluate<'a>(&'a self, record: &mut Record<'a>, prediction: &Prediction) -> Result<Value<'a>> {
        let is_if = matches!(self.function, Function::If);
        let eager = &self.arguments[..if is_if { 1 } else { self.arguments.len() }];
        let values = eager.iter().map(|argument| argument.evaluate(record, prediction)).collect::<Result<Vec<_>>>()?;
        if !self.for_missing.is_missing() && values.iter().any(Value::is_missing) {
            return Ok(self.for_missing.borrowed());
        }
        let result = if is_if {
            let branch = values[0].number()?.and_then(|truth| self.arguments.get(if truth != 0.0 { 1 } else { 2 }));
            branch.map_or(Ok(Value::Missing), |branch| branch.evaluate(record, prediction))?
        } else {
            self.function.call(&values)?
        };
        let result = match result {
            Value::Number(number) if number.is_nan() && self.on_invalid == OnInvalid::Fail => {
                let arguments: Vec<String> = values.iter().map(Value::to_string).collect();
                bail!("the model cannot work out {}({})", self.name, arguments.join(", "))
            }
            Value::Number(number) => Value::of_number(self.ty.round(number)),
            other => other,
        };
        Ok(result.or(&self.default))
    }
}
