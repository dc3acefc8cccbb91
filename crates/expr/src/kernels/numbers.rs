//! Checked arithmetic, and rounding half away from zero.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use flowloom_model::Type;
use flowloom_records::arrays::{DECIMAL_MAX, data_type};

use super::{Mapped, map, map_pairs, stretch_bits, values};
use crate::problems::{OVERFLOW, Problems};
use crate::syntax::Arithmetic;

pub const DIVISION_BY_ZERO: &str = "division by zero";
/// Up to here a double holds every whole number.
pub const EXACT_IN_DOUBLE: u64 = 1 << 53;
pub const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1] * 10;
        index += 1;
    }
    powers
};
/// The powers of ten that a double holds exactly.
const DOUBLE_POWERS: [f64; 23] = {
    let mut powers = [1.0; 23];
    let mut index = 0;
    while index < powers.len() {
        powers[index] = POWERS[index] as f64;
        index += 1;
    }
    powers
};

pub fn places(data_type: &DataType) -> u8 {
    match data_type {
        DataType::Decimal128(_, places) => *places as u8,
        _ => 0,
    }
}

#[inline]
pub fn within_digits(value: i128) -> Option<i128> {
    (value.unsigned_abs() <= DECIMAL_MAX as u128).then_some(value)
}

#[inline]
pub fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

#[inline]
pub fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        // Such a product has at most 38 digits, and takes one machine instruction.
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => within_digits(a.checked_mul(b)?),
    }
}

#[inline]
pub fn quotient_and_remainder(value: i128, divisor: i128) -> (i128, i128) {
    match (i64::try_from(value), i64::try_from(divisor)) {
        (Ok(value), Ok(divisor)) => ((value / divisor).into(), (value % divisor).into()),
        _ => (value / divisor, value % divisor),
    }
}

/// Multiplies by ten to a power, rounding when the power is negative.
#[inline]
pub fn shift(value: i128, by: i64) -> Option<i128> {
    match POWERS.get(by.unsigned_abs() as usize) {
        Some(factor) if by >= 0 => multiply(value, *factor),
        Some(divisor) => {
            let (quotient, remainder) = quotient_and_remainder(value, *divisor);
            Some(if remainder.abs() >= divisor / 2 { quotient + value.signum() } else { quotient })
        }
        None => (by < 0 || value == 0).then_some(0),
    }
}

/// The double nearest to a decimal.
#[inline]
pub fn decimal_to_double(unscaled: i128, places: i64) -> f64 {
    match DOUBLE_POWERS.get(places as usize) {
        Some(divisor) if unscaled.unsigned_abs() <= EXACT_IN_DOUBLE.into() => unscaled as i64 as f64 / divisor,
        _ => long_decimal_to_double(unscaled, places),
    }
}

#[cold]
fn long_decimal_to_double(unscaled: i128, places: i64) -> f64 {
    format!("{unscaled}e{}", -places).parse().unwrap_or(f64::INFINITY)
}

/// A double's shortest text, rounded to so many places and without its point.
#[inline]
pub fn double_to_decimal(value: f64, places: i64) -> Option<i128> {
    let Some(factor) = DOUBLE_POWERS.get(places as usize).filter(|factor| value.abs() * *factor < 1e14) else {
        return long_double_to_decimal(value, places);
    };
    // The halfway point has at most 15 digits, so it is the shortest text of the double nearest to it.
    let below = (value.abs() * factor) as i64;
    let rounded = below + i64::from(value.abs() >= (below as f64 + 0.5) / factor);
    Some(if value < 0.0 { -rounded } else { rounded }.into())
}

#[cold]
fn long_double_to_decimal(value: f64, places: i64) -> Option<i128> {
    let text = format!("{value:e}");
    let (mantissa, exponent) = text.split_once('e')?;
    let fraction = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    shift(mantissa.replace('.', "").parse().ok()?, places + exponent.parse::<i64>().ok()? - fraction as i64)
}

pub fn to_double(column: &ArrayRef) -> ArrayRef {
    Arc::new(match *column.data_type() {
        DataType::Int64 => column.as_primitive::<Int64Type>().unary::<_, Float64Type>(|value| value as f64),
        DataType::Decimal128(_, places) => {
            column.as_primitive::<Decimal128Type>().unary(|value| decimal_to_double(value, places.into()))
        }
        _ => return column.clone(),
    })
}

pub fn to_decimal(column: &ArrayRef, to: u8, problems: &mut Problems) -> ArrayRef {
    let by = i64::from(to) - i64::from(places(column.data_type()));
    let mapped = match column.data_type() {
        DataType::Int64 => map::<Int64Type, Decimal128Type>(column, |value| shift(value.into(), by)),
        DataType::Float64 => map::<Float64Type, _>(column, |value| double_to_decimal(value, by)),
        _ => map::<Decimal128Type, _>(column, |value| shift(value, by)),
    };
    mapped.typed(data_type(&Type::Decimal(to))).or_fail(OVERFLOW, problems)
}

pub fn integers(operator: Arithmetic, a: &ArrayRef, b: &ArrayRef, problems: &mut Problems) -> ArrayRef {
    type T = Int64Type;
    let mapped = match operator {
        Arithmetic::Add => map_pairs::<T, T, T>(a, b, i64::checked_add),
        Arithmetic::Subtract => map_pairs::<T, T, T>(a, b, i64::checked_sub),
        Arithmetic::Multiply => map_pairs::<T, T, T>(a, b, i64::checked_mul),
        Arithmetic::Remainder => map_pairs::<T, T, T>(a, b, |a, b| (b != 0).then(|| a.wrapping_rem(b))),
        Arithmetic::Divide => return doubles(operator, &to_double(a), &to_double(b), problems),
    };
    mapped.or_fail(if operator == Arithmetic::Remainder { DIVISION_BY_ZERO } else { OVERFLOW }, problems)
}

/// Both sides have the same places, except for `*` and `/`.
pub fn decimals(operator: Arithmetic, a: &ArrayRef, b: &ArrayRef, problems: &mut Problems) -> ArrayRef {
    type T = Decimal128Type;
    let (mut result, other) = (places(a.data_type()), places(b.data_type()));
    let mapped = match operator {
        Arithmetic::Add => map_pairs::<T, T, T>(a, b, |a, b| within_digits(a.checked_add(b)?)),
        Arithmetic::Subtract => map_pairs::<T, T, T>(a, b, |a, b| within_digits(a.checked_sub(b)?)),
        Arithmetic::Multiply => {
            result += other;
            map_pairs::<T, T, T>(a, b, multiply)
        }
        Arithmetic::Remainder => {
            map_pairs::<T, T, T>(a, b, |a, b| (b != 0).then(|| quotient_and_remainder(a, b.saturating_abs()).1))
        }
        Arithmetic::Divide => return divide_decimals(a, b).or_fail(DIVISION_BY_ZERO, problems),
    };
    let reason = if operator == Arithmetic::Remainder { DIVISION_BY_ZERO } else { OVERFLOW };
    mapped.typed(data_type(&Type::Decimal(result))).or_fail(reason, problems)
}

/// Divides whole numbers of the smaller unit, so that 0.30 / 0.10 is exactly 3.
fn divide_decimals(a: &ArrayRef, b: &ArrayRef) -> Mapped<Float64Type> {
    let (left, right) = (places(a.data_type()), places(b.data_type()));
    let [left, right] = [left, right].map(|own| POWERS[usize::from(left.max(right) - own)] as f64);
    let whole = |value| decimal_to_double(value, 0);
    map_pairs::<Decimal128Type, Decimal128Type, _>(a, b, |a, b| (b != 0).then(|| whole(a) * left / (whole(b) * right)))
}

pub fn doubles(operator: Arithmetic, a: &ArrayRef, b: &ArrayRef, problems: &mut Problems) -> ArrayRef {
    type T = Float64Type;
    let mapped = match operator {
        Arithmetic::Add => map_pairs::<T, T, T>(a, b, |a, b| finite(a + b)),
        Arithmetic::Subtract => map_pairs::<T, T, T>(a, b, |a, b| finite(a - b)),
        Arithmetic::Multiply => map_pairs::<T, T, T>(a, b, |a, b| finite(a * b)),
        Arithmetic::Divide => map_pairs::<T, T, T>(a, b, |a, b| finite(a / b)),
        Arithmetic::Remainder => map_pairs::<T, T, T>(a, b, |a, b| finite(a % b)),
    };
    if let (Some(failed), Arithmetic::Divide | Arithmetic::Remainder) = (&mapped.failed, operator) {
        let zeros = stretch_bits(&values::<T>(b).iter().map(|divisor| *divisor == 0.0).collect(), failed.len());
        problems.add(Some(failed & &zeros), DIVISION_BY_ZERO);
    }
    mapped.or_fail(OVERFLOW, problems)
}

/// Applies the function for the column's type of number, and keeps that type.
pub fn map_number(
    column: &ArrayRef,
    exact: impl Fn(i128) -> Option<i128>,
    double: impl Fn(f64) -> f64,
    problems: &mut Problems,
) -> ArrayRef {
    match column.data_type() {
        DataType::Int64 => map::<Int64Type, Int64Type>(column, |value| exact(value.into())?.try_into().ok())
            .or_fail(OVERFLOW, problems),
        // Adding zero turns -0.0 into 0.0.
        DataType::Float64 => {
            Arc::new(column.as_primitive::<Float64Type>().unary::<_, Float64Type>(|x| double(x) + 0.0))
        }
        decimal => map::<Decimal128Type, Decimal128Type>(column, |value| within_digits(exact(value)?))
            .typed(decimal.clone())
            .or_fail(OVERFLOW, problems),
    }
}
