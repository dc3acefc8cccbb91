//! How each type is held in Arrow. Every field is nullable, and a list is never null: an unset one is empty.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, StructArray, make_array, new_null_array};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Fields, TimeUnit};
use flowloom_model::types::DECIMAL_DIGITS;
use flowloom_model::{Schema, Type};

pub const UTC: &str = "UTC";
/// The largest unscaled value of a decimal.
pub const DECIMAL_MAX: i128 = 10i128.pow(DECIMAL_DIGITS as u32) - 1;

pub fn data_type(ty: &Type) -> DataType {
    match ty {
        Type::Text => DataType::Utf8View,
        Type::Integer => DataType::Int64,
        Type::Decimal(places) => DataType::Decimal128(DECIMAL_DIGITS, *places as i8),
        Type::Double => DataType::Float64,
        Type::Boolean => DataType::Boolean,
        Type::Date => DataType::Date32,
        Type::DateTime => DataType::Timestamp(TimeUnit::Microsecond, Some(UTC.into())),
        Type::Page(schema) => DataType::Struct(fields(schema)),
        Type::List(item) => DataType::new_list(data_type(item), true),
        Type::Null | Type::Unknown => DataType::Null,
    }
}

pub fn fields(schema: &Schema) -> Fields {
    schema.fields.iter().map(|field| Field::new(&*field.name, data_type(&field.ty), true)).collect()
}

/// Values that were never set: nulls, or empty lists.
pub fn unset(ty: &Type, len: usize) -> ArrayRef {
    null_lists_as_empty(new_null_array(&data_type(ty), len))
}

/// Kernels such as `take` make null lists, which have no items; this drops their null marks.
pub fn null_lists_as_empty(array: ArrayRef) -> ArrayRef {
    match array.as_list_opt::<i32>() {
        Some(lists) if lists.null_count() > 0 => list(lists.offsets().clone(), lists.values().clone()),
        _ => array,
    }
}

pub fn list(offsets: OffsetBuffer<i32>, items: ArrayRef) -> ArrayRef {
    let field = Field::new_list_field(items.data_type().clone(), true);
    Arc::new(ListArray::new(Arc::new(field), offsets, items, None))
}

pub fn page(schema: &Schema, columns: Vec<ArrayRef>, nulls: Option<NullBuffer>, len: usize) -> ArrayRef {
    if columns.is_empty() {
        return Arc::new(StructArray::new_empty_fields(len, nulls));
    }
    Arc::new(StructArray::new(fields(schema), columns, nulls))
}

/// One property of pages. It is unset where the page is null, whatever lies under the null.
pub fn page_property(pages: &StructArray, index: usize) -> ArrayRef {
    let values = pages.column(index);
    match pages.nulls().filter(|nulls| nulls.null_count() > 0) {
        None => null_lists_as_empty(values.clone()),
        Some(nulls) => {
            let rows = arrow::array::UInt32Array::new((0..pages.len() as u32).collect(), Some(nulls.clone()));
            take(values, &rows)
        }
    }
}

/// The values at `rows`; a null row gives an unset value.
pub fn take(array: &dyn Array, rows: &arrow::array::UInt32Array) -> ArrayRef {
    if array.is_empty() {
        return null_lists_as_empty(new_null_array(array.data_type(), rows.len()));
    }
    crate::allowance::spend_on_rows(array, rows);
    null_lists_as_empty(arrow::compute::take(array, rows, None).expect("rows are within the array"))
}

/// Copies the text that `array` shows, so that it stops holding on to the buffers that it was cut from.
pub fn compact(array: &ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::Struct(fields) if !fields.is_empty() => {
            let pages = array.as_struct();
            let columns = pages.columns().iter().map(compact).collect();
            Arc::new(StructArray::new(fields.clone(), columns, pages.nulls().cloned()))
        }
        DataType::List(_) => {
            let (offsets, items) = list_items(array.as_list());
            list(offsets, compact(&items))
        }
        _ => make_array(array.to_data()),
    }
}

/// The items that these lists hold, with offsets that start at 0.
pub fn list_items(lists: &ListArray) -> (OffsetBuffer<i32>, ArrayRef) {
    let offsets = lists.offsets();
    let (first, last) = (offsets[0], offsets[lists.len()]);
    let items = null_lists_as_empty(lists.values().slice(first as usize, (last - first) as usize));
    (if first == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) }, items)
}

/// About how much memory the values take, without the rest of any buffer that they were cut from.
pub fn bytes_shown(array: &dyn Array) -> usize {
    match array.data_type() {
        DataType::Utf8View => array.len() * size_of::<u128>() + array.as_string_view().total_buffer_bytes_used(),
        DataType::Struct(_) => array.as_struct().columns().iter().map(|column| bytes_shown(column)).sum(),
        DataType::List(_) => array.len() * size_of::<i32>() + bytes_shown(&list_items(array.as_list()).1),
        other => other.primitive_width().map_or_else(|| array.get_buffer_memory_size(), |width| width * array.len()),
    }
}

/// As [`compact`], but only where that frees most of what the array holds on to.
pub fn compact_if_sparse(array: &ArrayRef) -> ArrayRef {
    if array.get_buffer_memory_size() > 2 * bytes_shown(array) { compact(array) } else { array.clone() }
}
