//! Brings the two sides of a key pair to one type, so that numbers match by value.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Decimal128Array, Float64Array, Int64Array};
use arrow::datatypes::{Decimal128Type, Float64Type, Int64Type};
use flowloom_expr::{Conversion, Failures};
use flowloom_model::Type;
use flowloom_records::arrays::{self, DECIMAL_MAX, data_type};

/// The type in which a record's key is compared with a secondary's, if they can be compared at all.
pub fn compared_as(own: &Type, secondary: &Type) -> Option<Type> {
    match (own, secondary) {
        (Type::Unknown, _) | (_, Type::Unknown) => Some(Type::Unknown),
        (Type::Double, Type::Decimal(_)) => Some(Type::Double),
        _ if !own.is_scalar() || !secondary.is_scalar() => None,
        (Type::Null, other) | (other, Type::Null) => Some(other.clone()),
        _ => (own == secondary || (own.is_number() && secondary.is_number())).then(|| secondary.clone()),
    }
}

/// A value that no value of the type `to` equals becomes null, which matches nothing.
pub fn cast(values: ArrayRef, from: &Type, to: &Type) -> ArrayRef {
    const INTEGER_LIMIT: f64 = -(i64::MIN as f64);
    let places = |ty: &Type| if let Type::Decimal(places) = ty { i32::from(*places) } else { 0 };
    match (from, to) {
        _ if from == to => values,
        (Type::Integer, Type::Double) => {
            let exact = |value: i64| Some(value as f64).filter(|double| *double as i128 == value.into());
            Arc::new(values.as_primitive::<Int64Type>().unary_opt(exact) as Float64Array)
        }
        (Type::Double, Type::Integer) => {
            let exact = |value: f64| {
                (value.fract() == 0.0 && (-INTEGER_LIMIT..INTEGER_LIMIT).contains(&value)).then_some(value as i64)
            };
            Arc::new(values.as_primitive::<Float64Type>().unary_opt(exact) as Int64Array)
        }
        (Type::Integer | Type::Decimal(_), Type::Integer | Type::Decimal(_)) => {
            let shift = places(to) - places(from);
            let factor = 10i128.pow(shift.unsigned_abs());
            let rescale = |value: i128| match shift {
                0.. => value.checked_mul(factor).filter(|value| value.unsigned_abs() <= DECIMAL_MAX as u128),
                _ => (value % factor == 0).then_some(value / factor),
            };
            let exact: Decimal128Array = match values.as_primitive_opt::<Int64Type>() {
                Some(integers) => integers.unary_opt(|value| rescale(value.into())),
                None => values.as_primitive::<Decimal128Type>().unary_opt(rescale),
            };
            match to {
                Type::Integer => Arc::new(exact.unary_opt(|value| value.try_into().ok()) as Int64Array),
                _ => Arc::new(exact.with_data_type(data_type(to))),
            }
        }
        _ => match Conversion::new(from, to) {
            Some(conversion) => {
                conversion.apply(&values.clone().into(), "", &mut Failures::new(values.len())).array().clone()
            }
            None => arrays::unset(to, values.len()),
        },
    }
}
