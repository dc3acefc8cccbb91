//! A compared record as bytes: the JSON of each of its outlet's properties, without their names.

use flowloom_model::Schema;
use flowloom_records::Batch;
use flowloom_records::json_write::value_writer;
use flowloom_records::scalar_write::ValueWriter;
use serde_json::Value;

/// It follows each cell. JSON has no such byte.
const CELL_END: u8 = 1;

/// Writes these properties of any row. One that the schema lacks is null.
pub fn writer<'a, 'n>(names: impl IntoIterator<Item = &'n str>, schema: &Schema, batch: &'a Batch) -> ValueWriter<'a> {
    let column = |name| schema.index_of(name).map(|index| value_writer(batch.array(index)));
    let columns: Vec<_> = names.into_iter().map(column).collect();
    Box::new(move |out, row| {
        for column in &columns {
            match column {
                Some(write) => write(out, row),
                None => out.extend_from_slice(b"null"),
            }
            out.push(CELL_END);
        }
    })
}

pub fn write_values(out: &mut Vec<u8>, values: &[Value]) {
    values.iter().for_each(|value| out.extend(value.to_string().bytes().chain([CELL_END])));
}

/// A null and an empty list are both no value.
pub fn each(record: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    each_json(record).map(|cell| Some(cell).filter(|cell| !matches!(*cell, b"null" | b"[]")))
}

fn each_json(record: &[u8]) -> impl Iterator<Item = &[u8]> {
    record.split_inclusive(|byte| *byte == CELL_END).map(|cell| &cell[..cell.len() - 1])
}

/// A JSON object of the cells at these places, under these names.
pub fn object(record: &[u8], properties: &[(usize, String)]) -> String {
    let cells: Vec<&[u8]> = each_json(record).collect();
    let member =
        |(at, name): &(usize, String)| format!("{}:{}", Value::from(&**name), String::from_utf8_lossy(cells[*at]));
    format!("{{{}}}", Vec::from_iter(properties.iter().map(member)).join(","))
}
