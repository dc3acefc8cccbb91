//! Columns as bytes that stand alone, for what an operator keeps on disk.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use flowloom_model::{Error, Result};
use flowloom_records::{arrays, arrow_error};

/// There must be at least one column.
pub fn encode(columns: &[ArrayRef]) -> Result<Vec<u8>> {
    let named = columns.iter().enumerate().map(|(index, column)| (index.to_string(), arrays::compact(column)));
    let batch = RecordBatch::try_from_iter(named).map_err(arrow_error)?;
    let mut writer = StreamWriter::try_new(Vec::new(), &batch.schema()).map_err(arrow_error)?;
    writer.write(&batch).and_then(|()| writer.into_inner()).map_err(arrow_error)
}

pub fn decode(bytes: &[u8]) -> Result<Vec<ArrayRef>> {
    let batch = StreamReader::try_new(bytes, None).map_err(arrow_error)?.next();
    Ok(batch.ok_or_else(|| Error::new("a work file is cut short"))?.map_err(arrow_error)?.columns().to_vec())
}
