//! Values as bytes that sort and group as the values do.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, StructArray};
use arrow::compute::SortOptions;
use arrow::datatypes::{DataType, Field, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use flowloom_records::{allowance, arrays};

/// Order-preserving bytes for each row, comparable between calls with keys of the same types. The flag says
/// descending. Nulls come last in both directions, and equal values have equal bytes.
pub fn sort_rows(keys: &[(ArrayRef, bool)]) -> Rows {
    keys.iter().for_each(|(values, _)| allowance::spend_on_copy(values, 1));
    let columns: Vec<ArrayRef> = keys.iter().map(|(values, _)| canonical(values)).collect();
    let field = |(column, (_, descending)): (&ArrayRef, &(ArrayRef, bool))| {
        let options = SortOptions { descending: *descending, nulls_first: false };
        SortField::new_with_options(column.data_type().clone(), options)
    };
    let converter = RowConverter::new(columns.iter().zip(keys).map(field).collect());
    converter.and_then(|converter| converter.convert_columns(&columns)).expect("every type has a row format")
}

/// Makes -0.0 into 0.0, at any depth.
pub fn canonical(values: &ArrayRef) -> ArrayRef {
    match values.data_type() {
        DataType::Float64 => Arc::new(values.as_primitive::<Float64Type>().unary::<_, Float64Type>(|x| x + 0.0)),
        DataType::List(_) => {
            let (offsets, items) = arrays::list_items(values.as_list());
            arrays::list(offsets, canonical(&items))
        }
        DataType::Struct(fields) if fields.is_empty() => Arc::new(BooleanArray::new(super::present(values), None)),
        DataType::Struct(fields) => {
            let pages = values.as_struct();
            let columns: Vec<ArrayRef> = pages.columns().iter().map(canonical).collect();
            let retyped = fields.iter().zip(&columns).map(|(f, c)| Field::new(f.name(), c.data_type().clone(), true));
            Arc::new(StructArray::new(retyped.collect(), columns, pages.nulls().cloned()))
        }
        _ => values.clone(),
    }
}
