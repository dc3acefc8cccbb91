//! Reads Arrow batches as records: those of a Parquet file, and those that a program hands over.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use flowloom_model::data_set::FileSettings;
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::arrays;
use flowloom_records::spelling::Spelling;
use flowloom_records::stream::{Decoded, ReadFailure};

use crate::columns::Header;
use crate::parquet::conform::{conform, value_text};

pub struct FrameDecoder {
    pub(crate) schema: SchemaRef,
    /// Each property's column.
    pub columns: Vec<Option<usize>>,
    pub(crate) spelling: Spelling,
}

impl FrameDecoder {
    /// Matches properties to the columns with these names.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>, schema: &SchemaRef) -> Result<Self> {
        let columns = Header::of_frame(names).locate(schema, &FileSettings::default(), "")?;
        Ok(Self { schema: schema.clone(), columns, spelling: Spelling::default() })
    }

    /// Messages name the row where `first_row` is given.
    pub fn decode(&self, batch: &RecordBatch, first_row: Option<u64>) -> Result<Decoded> {
        let (mut columns, mut failures) = (Vec::new(), BTreeMap::new());
        let row = |index: usize| first_row.map(|first| format!("row {}, ", first + index as u64 + 1));
        for (field, column) in self.schema.fields.iter().zip(&self.columns) {
            let Some(column) = *column else {
                columns.push(arrays::unset(&field.ty, batch.num_rows()));
                continue;
            };
            let (name, mut misfits) = (batch.schema_ref().field(column).name(), Vec::new());
            match conform(batch.column(column), &field.ty, &self.spelling, &mut misfits) {
                Ok(array) => columns.push(array),
                Err(error) => bail!("column {name}: {error}"),
            }
            for (index, reason) in misfits {
                failures.entry(index).or_insert_with(|| ReadFailure {
                    index,
                    message: format!("{}column {name}: {reason}", row(index).unwrap_or_default()),
                    record: self.as_written(batch, index),
                });
            }
        }
        Ok(Decoded { columns, failures: failures.into_values().collect() })
    }

    fn as_written(&self, batch: &RecordBatch, row: usize) -> String {
        let text = |column: &Option<usize>| column.and_then(|column| value_text(batch.column(column), row));
        self.schema.names().zip(self.columns.iter().map(text)).collect::<serde_json::Value>().to_string()
    }
}
