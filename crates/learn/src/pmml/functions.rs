//! The built-in functions of `Apply`.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use flowloom_model::{Error, Result, bail};

use super::value::{DataType, Value};

/// Fields that each join the one before to itself would otherwise double without end.
const MOST_TEXT_BYTES: usize = 1 << 16;

#[derive(Debug, Clone, Copy)]
pub enum Function {
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
    /// Skips missing arguments.
    Aggregate(fn(&mut [f64]) -> f64),
    Compare(fn(Ordering) -> bool),
    /// Gives this truth when any argument has it: `or` for true, `and` for false.
    Any(bool),
    Not,
    IsMissing(bool),
    IsIn(bool),
    Rewrite(fn(&str) -> String),
    Length,
    Concat,
    Substring,
    If,
}

pub fn comparison(name: &str) -> Option<fn(Ordering) -> bool> {
    Some(match name {
        "equal" => Ordering::is_eq,
        "notEqual" => Ordering::is_ne,
        "lessThan" => Ordering::is_lt,
        "lessOrEqual" => Ordering::is_le,
        "greaterThan" => Ordering::is_gt,
        "greaterOrEqual" => Ordering::is_ge,
        _ => return None,
    })
}

pub fn median(numbers: &mut [f64]) -> f64 {
    numbers.sort_by(f64::total_cmp);
    numbers[(numbers.len() - 1) / 2].midpoint(numbers[numbers.len() / 2])
}

pub fn normal_cdf(z: f64) -> f64 {
    libm::erfc(-z / std::f64::consts::SQRT_2) / 2.0
}

impl Function {
    pub fn named(name: &str) -> Option<Self> {
        use Function::*;
        Some(match name {
            "+" => Binary(|a, b| a + b),
            "-" => Binary(|a, b| a - b),
            "*" => Binary(|a, b| a * b),
            "/" => Binary(|a, b| if b == 0.0 { f64::NAN } else { a / b }),
            "modulo" => Binary(|a, b| a - (a / b).floor() * b),
            "pow" => Binary(f64::powf),
            "hypot" => Binary(f64::hypot),
            "threshold" => Binary(|a, b| u8::from(a > b).into()),
            "abs" => Unary(f64::abs),
            "sqrt" => Unary(f64::sqrt),
            "exp" => Unary(f64::exp),
            "expm1" => Unary(f64::exp_m1),
            "ln" => Unary(f64::ln),
            "ln1p" => Unary(f64::ln_1p),
            "log10" => Unary(f64::log10),
            "floor" => Unary(f64::floor),
            "ceil" => Unary(f64::ceil),
            "round" => Unary(|a| (a + 0.5).floor()),
            "rint" => Unary(f64::round_ties_even),
            "sin" => Unary(f64::sin),
            "cos" => Unary(f64::cos),
            "tan" => Unary(f64::tan),
            "tanh" => Unary(f64::tanh),
            "stdNormalCDF" => Unary(normal_cdf),
            "min" => Aggregate(|all| all.iter().copied().fold(f64::INFINITY, f64::min)),
            "max" => Aggregate(|all| all.iter().copied().fold(f64::NEG_INFINITY, f64::max)),
            "sum" => Aggregate(|all| all.iter().sum()),
            "product" => Aggregate(|all| all.iter().product()),
            "avg" => Aggregate(|all| all.iter().sum::<f64>() / all.len() as f64),
            "median" => Aggregate(median),
            "and" => Any(false),
            "or" => Any(true),
            "not" => Not,
            "isMissing" => IsMissing(true),
            "isNotMissing" => IsMissing(false),
            "isIn" => IsIn(true),
            "isNotIn" => IsIn(false),
            "uppercase" => Rewrite(str::to_uppercase),
            "lowercase" => Rewrite(str::to_lowercase),
            "trimBlanks" => Rewrite(|text| text.trim().to_owned()),
            "stringLength" => Length,
            "concat" => Concat,
            "substring" => Substring,
            "if" => If,
            other => Compare(comparison(other)?),
        })
    }

    pub fn arity(self) -> RangeInclusive<usize> {
        match self {
            Self::Unary(_) | Self::Not | Self::IsMissing(_) | Self::Rewrite(_) | Self::Length => 1..=1,
            Self::Binary(_) | Self::Compare(_) => 2..=2,
            Self::Substring => 3..=3,
            Self::If => 2..=3,
            Self::Aggregate(_) | Self::Any(_) | Self::IsIn(_) | Self::Concat => 1..=usize::MAX,
        }
    }

    pub fn result_type(self, arguments: &[DataType]) -> DataType {
        let widest = |types: &[DataType]| types.iter().copied().max().unwrap_or(DataType::Double);
        match self {
            Self::Unary(_) | Self::Binary(_) | Self::Aggregate(_) => {
                widest(arguments).clamp(DataType::Integer, DataType::Double)
            }
            Self::Compare(_) | Self::Any(_) | Self::Not | Self::IsMissing(_) | Self::IsIn(_) => DataType::Boolean,
            Self::Rewrite(_) | Self::Concat | Self::Substring => DataType::Text,
            Self::Length => DataType::Integer,
            Self::If => widest(&arguments[1..]),
        }
    }

    /// Any function but `If`, whose branches are not both evaluated. A result that is not a number is NaN.
    pub fn call(self, arguments: &[Value]) -> Result<Value<'static>> {
        let number = |index: usize| Ok::<_, Error>(arguments[index].number()?.unwrap_or(f64::NAN));
        let first = &arguments[0];
        Ok(match self {
            Self::IsMissing(wanted) => Value::of_truth(first.is_missing() == wanted),
            Self::Aggregate(combine) => {
                let known = arguments.iter().filter_map(|value| value.number().transpose());
                let mut known = known.collect::<Result<Vec<f64>>>()?;
                if known.is_empty() { Value::Missing } else { Value::Number(combine(&mut known)) }
            }
            Self::Any(decisive) if arguments.iter().any(|value| value.order(&Value::of_truth(decisive)).is_eq()) => {
                Value::of_truth(decisive)
            }
            Self::IsIn(wanted) if !first.is_missing() => {
                Value::of_truth(arguments[1..].iter().any(|member| member.order(first).is_eq()) == wanted)
            }
            _ if arguments.iter().any(Value::is_missing) => Value::Missing,
            Self::Unary(function) => Value::Number(function(number(0)?)),
            Self::Binary(function) => Value::Number(function(number(0)?, number(1)?)),
            Self::Compare(holds) => Value::of_truth(holds(first.order(&arguments[1]))),
            Self::Any(decisive) => Value::of_truth(!decisive),
            Self::Not => Value::of_truth(number(0)? == 0.0),
            Self::Rewrite(rewrite) => Value::Text(rewrite(&first.to_string()).into()),
            Self::Length => Value::Number(first.to_string().chars().count() as f64),
            Self::Concat => {
                let text: String = arguments.iter().map(Value::to_string).collect();
                if text.len() > MOST_TEXT_BYTES {
                    bail!("concat makes a text of more than {MOST_TEXT_BYTES} bytes");
                }
                Value::Text(text.into())
            }
            Self::Substring => {
                let (skipped, taken) = ((number(1)? - 1.0) as usize, number(2)? as usize);
                Value::Text(first.to_string().chars().skip(skipped).take(taken).collect())
            }
            Self::IsIn(_) | Self::If => Value::Missing,
        })
    }
}
