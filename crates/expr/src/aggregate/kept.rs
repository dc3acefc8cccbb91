//! Values as an aggregate keeps them: any as bytes, and those of a fixed size as numbers in the same order.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, ArrowPrimitiveType, AsArray, BooleanArray, PrimitiveArray};
use arrow::datatypes::{DataType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType};
use arrow::row::{RowConverter, SortField};
use flowloom_model::Type;
use flowloom_records::arrays::{self, data_type};

use crate::kernels::values;

fn converter(data_type: &DataType) -> RowConverter {
    RowConverter::new(vec![SortField::new(data_type.clone())]).expect("every type has a row format")
}

pub fn encode(column: &ArrayRef) -> arrow::row::Rows {
    let encoded = converter(column.data_type()).convert_columns(std::slice::from_ref(column));
    encoded.expect("the converter is made for this column")
}

pub fn decode(rows: &[Vec<u8>], groups: Range<usize>, ty: &Type) -> ArrayRef {
    let converter = converter(&data_type(ty));
    let (parser, unset) = (converter.parser(), converter.convert_columns(&[arrays::unset(ty, 1)]));
    let decoded = unset.and_then(|unset| {
        let kept = |group| rows.get(group).filter(|row: &&Vec<u8>| !row.is_empty());
        converter.convert_rows(groups.map(|group| kept(group).map_or(unset.row(0), |row| parser.parse(row))))
    });
    decoded.expect("the rows were made from this type").remove(0)
}

/// Makes the bits of doubles sort as the doubles do. It is its own inverse.
pub fn ordered_bits(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

pub fn to_keys(column: &ArrayRef) -> Vec<i128> {
    fn widened<T: ArrowPrimitiveType<Native: Into<i128>>>(column: &ArrayRef) -> Vec<i128> {
        values::<T>(column).iter().map(|value| (*value).into()).collect()
    }
    match column.data_type() {
        DataType::Int64 => widened::<Int64Type>(column),
        DataType::Decimal128(..) => widened::<Decimal128Type>(column),
        DataType::Date32 => widened::<Date32Type>(column),
        DataType::Timestamp(..) => widened::<TimestampMicrosecondType>(column),
        DataType::Float64 => {
            values::<Float64Type>(column).iter().map(|x| ordered_bits(x.to_bits() as i64).into()).collect()
        }
        DataType::Boolean => column.as_boolean().values().iter().map(i128::from).collect(),
        _ => vec![0; column.len()],
    }
}

pub fn from_keys(keys: Vec<Option<i128>>, ty: &Type) -> ArrayRef {
    fn narrowed<T: ArrowPrimitiveType>(keys: &[Option<i128>], ty: &Type, narrow: fn(i128) -> T::Native) -> ArrayRef {
        let column: PrimitiveArray<T> = keys.iter().map(|key| key.map(narrow)).collect();
        Arc::new(column.with_data_type(data_type(ty)))
    }
    match ty {
        Type::Integer => narrowed::<Int64Type>(&keys, ty, |key| key as i64),
        Type::Decimal(_) => narrowed::<Decimal128Type>(&keys, ty, |key| key),
        Type::Date => narrowed::<Date32Type>(&keys, ty, |key| key as i32),
        Type::DateTime => narrowed::<TimestampMicrosecondType>(&keys, ty, |key| key as i64),
        Type::Double => narrowed::<Float64Type>(&keys, ty, |key| f64::from_bits(ordered_bits(key as i64) as u64)),
        Type::Boolean => Arc::new(keys.iter().map(|key| key.map(|key| key == 1)).collect::<BooleanArray>()),
        _ => arrays::unset(ty, keys.len()),
    }
}
