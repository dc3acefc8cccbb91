//! Two-valued comparisons. Numbers of different types compare by value.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, MAX_INLINE_VIEW_LEN};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp;
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType};
use flowloom_model::Type;
use flowloom_records::arrays::data_type;
use flowloom_records::scalar_read::MICROS_PER_DAY;
use flowloom_records::wide::{bits_where, bits_where_both};

use super::numbers::{self, EXACT_IN_DOUBLE, POWERS};
use super::{Operand, any_null, both, common_len, present, values};
use crate::syntax::Comparison;

pub fn compare(comparison: Comparison, left: &ArrayRef, right: &ArrayRef) -> BooleanBuffer {
    match comparison {
        Comparison::NotEqual => !&compare(Comparison::Equal, left, right),
        Comparison::Less => holds(Test::Less, left, right),
        Comparison::AtMost => holds(Test::AtMost, left, right),
        Comparison::Greater => holds(Test::Less, right, left),
        Comparison::AtLeast => holds(Test::AtMost, right, left),
        Comparison::Equal => {
            let equal = holds(Test::Equal, left, right);
            if left.logical_null_count() == 0 || right.logical_null_count() == 0 {
                return equal;
            }
            &equal | &both(&!&present(left), &!&present(right))
        }
    }
}

#[derive(Clone, Copy)]
enum Test {
    Equal,
    Less,
    AtMost,
}

impl Test {
    fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Test::Equal => ordering.is_eq(),
            Test::Less => ordering.is_lt(),
            Test::AtMost => ordering.is_le(),
        }
    }
}

/// False where a side is null.
fn holds(test: Test, left: &ArrayRef, right: &ArrayRef) -> BooleanBuffer {
    let len = common_len([left.len(), right.len()]);
    match any_null([left, right], len) {
        _ if len == 0 => BooleanBuffer::new_unset(0),
        Some(nulls) if nulls.null_count() == len => nulls.into_inner(),
        Some(nulls) => &ignoring_nulls(test, left, right) & nulls.inner(),
        None => ignoring_nulls(test, left, right),
    }
}

fn ignoring_nulls(test: Test, left: &ArrayRef, right: &ArrayRef) -> BooleanBuffer {
    if let Test::Equal = test
        && let Some(equal) = equals_short_text(left, right).or_else(|| equals_short_text(right, left))
    {
        return equal;
    }
    let is_wide = |integers| values::<Int64Type>(integers).iter().any(|value| value.unsigned_abs() > EXACT_IN_DOUBLE);
    match (left.data_type(), right.data_type()) {
        (DataType::Int64, DataType::Float64) if is_wide(left) => {
            pairs::<Int64Type, Float64Type>(left, right, |a, b| test.accepts(exactly(a, b)))
        }
        (DataType::Float64, DataType::Int64) if is_wide(right) => {
            pairs::<Float64Type, Int64Type>(left, right, |a, b| test.accepts(exactly(b, a).reverse()))
        }
        // Arrow's total order tells -0.0 from 0.0.
        (DataType::Float64, _) | (_, DataType::Float64) => {
            numbers_of::<Float64Type>(test, &numbers::to_double(left), &numbers::to_double(right))
        }
        (DataType::Int64, DataType::Int64) => numbers_of::<Int64Type>(test, left, right),
        (a, b) if a == b => {
            let kernel = match test {
                Test::Equal => cmp::eq,
                Test::Less => cmp::lt,
                Test::AtMost => cmp::lt_eq,
            };
            kernel(&Operand(left), &Operand(right)).expect("both sides have one scalar type").into_parts().0
        }
        (DataType::Date32, _) | (_, DataType::Date32) => ignoring_nulls(test, &instants(left), &instants(right)),
        (a, b) => {
            let places = numbers::places(a).max(numbers::places(b));
            ignoring_nulls(test, &saturated(left, places), &saturated(right, places))
        }
    }
}

fn numbers_of<T: ArrowPrimitiveType>(test: Test, left: &ArrayRef, right: &ArrayRef) -> BooleanBuffer {
    match test {
        Test::Equal => pairs::<T, T>(left, right, |a, b| a == b),
        Test::Less => pairs::<T, T>(left, right, |a, b| a < b),
        Test::AtMost => pairs::<T, T>(left, right, |a, b| a <= b),
    }
}

/// A short text is wholly in its view, so equal views are equal texts. Arrow does this up to four bytes only.
fn equals_short_text(texts: &ArrayRef, single: &ArrayRef) -> Option<BooleanBuffer> {
    let (views, &[view]) = (texts.as_string_view_opt()?.views(), &single.as_string_view_opt()?.views()[..]) else {
        return None;
    };
    (view as u32 <= MAX_INLINE_VIEW_LEN)
        .then(|| bits_where(views, |own| (own ^ view) as u64 | ((own ^ view) >> 64) as u64 == 0))
}

fn exactly(integer: i64, double: f64) -> Ordering {
    i128::from(integer).cmp(&(double as i128)).then(0.0.partial_cmp(&double.fract()).unwrap_or(Ordering::Equal))
}

/// With more places. A value too large for them still compares rightly, as it lies beyond every decimal.
fn saturated(column: &ArrayRef, places: u8) -> ArrayRef {
    let factor = POWERS[usize::from(places - numbers::places(column.data_type()))];
    let scale = |value: i128| numbers::multiply(value, factor).unwrap_or(value.signum() * i128::MAX);
    let scaled = match column.as_primitive_opt::<Decimal128Type>() {
        Some(_) if factor == 1 => return column.clone(),
        Some(decimals) => decimals.unary::<_, Decimal128Type>(scale),
        None => column.as_primitive::<Int64Type>().unary(|value| scale(value.into())),
    };
    Arc::new(scaled.with_data_type(data_type(&Type::Decimal(places))))
}

/// A date counts as its midnight in UTC.
pub fn instants(column: &ArrayRef) -> ArrayRef {
    let Some(dates) = column.as_primitive_opt::<Date32Type>() else { return column.clone() };
    let midnights = dates.unary::<_, TimestampMicrosecondType>(|days| i64::from(days).saturating_mul(MICROS_PER_DAY));
    Arc::new(midnights.with_data_type(data_type(&Type::DateTime)))
}

pub fn pairs<A: ArrowPrimitiveType, B: ArrowPrimitiveType>(
    left: &ArrayRef,
    right: &ArrayRef,
    test: impl Fn(A::Native, B::Native) -> bool,
) -> BooleanBuffer {
    match (values::<A>(left), values::<B>(right)) {
        (a, &[b]) => bits_where(a, |a| test(a, b)),
        (&[a], b) => bits_where(b, |b| test(a, b)),
        (a, b) => bits_where_both(a, b, test),
    }
}
