//! Functions on numbers.

use std::sync::Arc;

use arrow::array::{Array, Int64Array};
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use flowloom_model::Type;

use super::{Call, Function, function};
use crate::Expr;
use crate::kernels::numbers::{
    POWERS, decimal_to_double, double_to_decimal, finite, map_number, places, quotient_and_remainder, shift,
};
use crate::kernels::{map, map_pairs};
use crate::problems::OVERFLOW;
use crate::slip::Checked;

/// Beyond this many places, in either direction, rounding gives the same result for every number.
const FARTHEST_PLACE: i64 = 400;

pub const ALL: &[Function] = &[
    function("abs(number)", "The number without its sign.", "abs(.Balance)", |mut call| {
        let ty = call.number(0)?;
        call.kernel(ty, |values, problems| map_number(&values[0], i128::checked_abs, f64::abs, problems))
    }),
    function(
        "round(number, places?)",
        "The number rounded half away from zero, to 0 places unless given. The type stays.",
        "round(.Balance, 1)",
        round,
    ),
    function("floor(number)", "The number rounded down to a whole one. The type stays.", "floor(.Balance)", |call| {
        whole(call, -1, f64::floor)
    }),
    function("ceil(number)", "The number rounded up to a whole one. The type stays.", "ceil(.Balance)", |call| {
        whole(call, 1, f64::ceil)
    }),
    function("sqrt(number)", "The square root.", "sqrt(.Age)", |call| {
        real(call, f64::sqrt, "square root of a negative number")
    }),
    function("ln(number)", "The natural logarithm.", "ln(.Age)", |call| {
        real(call, f64::ln, "logarithm of zero or a negative number")
    }),
    function("exp(number)", "e to this power.", "exp(.Age / 100)", |call| real(call, f64::exp, OVERFLOW)),
    function("power(number, exponent)", "The number to a power, as a double.", "power(1.05, .Age)", |mut call| {
        call.expect_all(&Type::Double)?;
        call.kernel(Type::Double, |values, problems| {
            map_pairs::<Float64Type, Float64Type, Float64Type>(&values[0], &values[1], |x, y| finite(x.powf(y)))
                .or_fail("overflow or an undefined power", problems)
        })
    }),
];

fn real(mut call: Call, function: fn(f64) -> f64, reason: &'static str) -> Checked<Expr> {
    call.expect(0, &Type::Double)?;
    call.kernel(Type::Double, move |values, problems| {
        map::<Float64Type, Float64Type>(&values[0], |x| finite(function(x))).or_fail(reason, problems)
    })
}

/// Rounds to a whole number, down (-1) or up (1).
fn whole(mut call: Call, direction: i128, double: fn(f64) -> f64) -> Checked<Expr> {
    let ty = call.number(0)?;
    call.kernel(ty, move |values, problems| {
        let one = POWERS[usize::from(places(values[0].data_type()))];
        let exact = |value| {
            let (_, fraction) = quotient_and_remainder(value, one);
            (value - fraction).checked_add(if fraction.signum() == direction { direction * one } else { 0 })
        };
        map_number(&values[0], exact, double, problems)
    })
}

fn round(mut call: Call) -> Checked<Expr> {
    call.default(1, Expr::constant(Type::Integer, Arc::new(Int64Array::from(vec![0]))));
    let ty = call.number(0)?;
    call.expect(1, &Type::Integer)?;
    call.kernel(ty, |values, problems| {
        let (numbers, wanted) = (&values[0], &values[1]);
        let own = i64::from(places(numbers.data_type()));
        let exact = |value: i128, wanted: i64| {
            let dropped = own - wanted.clamp(-FARTHEST_PLACE, own);
            shift(shift(value, -dropped)?, dropped)
        };
        match numbers.data_type() {
            DataType::Int64 => map_pairs::<Int64Type, Int64Type, Int64Type>(numbers, wanted, |x, p| {
                exact(x.into(), p)?.try_into().ok()
            })
            .or_fail(OVERFLOW, problems),
            DataType::Float64 => map_pairs::<Float64Type, Int64Type, Float64Type>(numbers, wanted, round_double)
                .or_fail(OVERFLOW, problems),
            decimal => map_pairs::<Decimal128Type, Int64Type, Decimal128Type>(numbers, wanted, exact)
                .typed(decimal.clone())
                .or_fail(OVERFLOW, problems),
        }
    })
}

fn round_double(value: f64, places: i64) -> Option<f64> {
    let places = places.clamp(-FARTHEST_PLACE, FARTHEST_PLACE);
    // A double that needs more than 38 digits for these places has no digit beyond them.
    finite(double_to_decimal(value, places).map_or(value, |rounded| decimal_to_double(rounded, places)))
}
