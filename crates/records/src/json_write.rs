//! Records as JSON, with every digit.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use flowloom_model::Schema;

use crate::Batch;
use crate::scalar_write::{self, ValueWriter};

/// A writer of JSON for any row of the array, null ones too.
pub fn value_writer(array: &dyn Array) -> ValueWriter<'_> {
    let write: ValueWriter<'_> = match array.data_type() {
        DataType::Null => Box::new(|out, _| out.extend_from_slice(b"null")),
        DataType::Utf8View => {
            let texts = array.as_string_view();
            Box::new(move |out, row| string(out, texts.value(row)))
        }
        DataType::Date32 | DataType::Timestamp(..) => {
            let write = scalar_write::writer(array);
            Box::new(move |out, row| {
                out.push(b'"');
                write(out, row);
                out.push(b'"');
            })
        }
        DataType::Struct(fields) => {
            object_writer(fields.iter().map(|field| field.name().as_str()).zip(array.as_struct().columns()))
        }
        DataType::List(_) => return list_writer(array),
        _ => scalar_write::writer(array),
    };
    match array.nulls() {
        Some(nulls) => {
            Box::new(move |out, row| if nulls.is_null(row) { out.extend_from_slice(b"null") } else { write(out, row) })
        }
        None => write,
    }
}

/// One value as JSON.
pub fn json_of(array: &dyn Array, row: usize) -> String {
    scalar_write::text(|out| value_writer(array)(out, row))
}

fn string(out: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(out, text).expect("a vector takes any bytes");
}

fn list_writer(array: &dyn Array) -> ValueWriter<'_> {
    let lists = array.as_list::<i32>();
    let write_item = value_writer(lists.values());
    Box::new(move |out, row| {
        let items = lists.value_offsets()[row] as usize..lists.value_offsets()[row + 1] as usize;
        out.push(b'[');
        for item in items.clone() {
            if item > items.start {
                out.push(b',');
            }
            write_item(out, item);
        }
        out.push(b']');
    })
}

/// A writer of one JSON object a row, from named columns.
pub fn object_writer<'a, 'n>(columns: impl IntoIterator<Item = (&'n str, &'a ArrayRef)>) -> ValueWriter<'a> {
    let member = |(index, (name, array)): (usize, (&str, &'a ArrayRef))| {
        let mut key = if index == 0 { Vec::new() } else { vec![b','] };
        string(&mut key, name);
        key.push(b':');
        (key, value_writer(array))
    };
    let members: Vec<_> = columns.into_iter().enumerate().map(member).collect();
    Box::new(move |out, row| {
        out.push(b'{');
        for (key, write) in &members {
            out.extend_from_slice(key);
            write(out, row);
        }
        out.push(b'}');
    })
}

pub fn record_writer<'a>(schema: &Schema, batch: &'a Batch) -> ValueWriter<'a> {
    object_writer(schema.names().zip(batch.columns.iter().map(|column| column.array())))
}

/// Appends the batch as JSON Lines.
pub fn write_lines(out: &mut Vec<u8>, schema: &Schema, batch: &Batch) {
    let write = record_writer(schema, batch);
    for row in 0..batch.len() {
        write(out, row);
        out.push(b'\n');
    }
}

/// Each record as the text of a JSON object.
pub fn record_texts(schema: &Schema, batch: &Batch) -> Vec<String> {
    let write = record_writer(schema, batch);
    (0..batch.len()).map(|row| scalar_write::text(|out| write(out, row))).collect()
}
