//! Batches to and from Python, through Arrow's PyCapsule interface, which every version of every library shares.

use std::ffi::CStr;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader, StringArray,
};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use flowloom_model::{Result, conceal};
use flowloom_records::host::FailedRecord;
use flowloom_records::{arrays, arrow_error};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::raised;

const STREAM_CAPSULE: &CStr = c"arrow_array_stream";

#[pyclass(frozen, module = "flowloom._native")]
pub struct Records {
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Records {
    pub fn of(batch: RecordBatch) -> Self {
        Self { schema: batch.schema(), batches: vec![batch] }
    }
}

#[pymethods]
impl Records {
    /// The interface lets a producer pass over the schema that is asked for.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches = RecordBatchIterator::new(self.batches.clone().into_iter().map(Ok), self.schema.clone());
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), STREAM_CAPSULE)
    }

    fn __len__(&self) -> usize {
        self.batches.iter().map(RecordBatch::num_rows).sum()
    }
}

pub struct Stream {
    pub schema: SchemaRef,
    reader: RecordBatchStreamReader,
}

impl Iterator for Stream {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.reader.next()?.map_err(unreadable))
    }
}

fn unreadable(error: arrow::error::ArrowError) -> flowloom_model::Error {
    arrow_error(error).within("the data can't be read")
}

pub fn read_stream(data: &Bound<'_, PyAny>) -> PyResult<Stream> {
    let capsule = data.call_method0("__arrow_c_stream__")?;
    let stream = capsule.cast::<PyCapsule>()?.pointer_checked(Some(STREAM_CAPSULE))?;
    // SAFETY: a capsule of this name holds an ArrowArrayStream, and the interface lets its consumer move that out.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.cast().as_ptr()) };
    let reader = reader.map_err(unreadable).map_err(raised)?;
    Ok(Stream { schema: reader.schema(), reader })
}

/// Polars holds text as views, as the engine does. Spark and much of pyarrow can't work with them.
pub fn schema_of(schema: &flowloom_model::Schema, views: bool) -> SchemaRef {
    let fields = arrays::fields(schema);
    Arc::new(Schema::new(if views { fields } else { fields.iter().map(without_views).collect() }))
}

pub fn without_views(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Utf8View => DataType::Utf8,
        DataType::List(item) => DataType::List(without_views(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(without_views).collect()),
        other => other.clone(),
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}

/// The columns, as the types that the schema has for them.
pub fn batch_of(schema: &SchemaRef, columns: &[ArrayRef], rows: usize) -> Result<RecordBatch> {
    let columns =
        columns.iter().zip(schema.fields()).map(|(column, field)| arrow::compute::cast(column, field.data_type()));
    let columns = columns.collect::<Result<_, _>>().map_err(arrow_error)?;
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options).map_err(arrow_error)
}

/// Columns are named by their places.
pub fn unnamed_schema(columns: &[ArrayRef]) -> Schema {
    let field = |(index, column): (usize, &ArrayRef)| Field::new(index.to_string(), column.data_type().clone(), true);
    Schema::new(Vec::from_iter(columns.iter().enumerate().map(field)))
}

pub fn failure_schema() -> SchemaRef {
    let texts = ["shape", "message", "record"].map(|name| Field::new(name, DataType::Utf8, true));
    Arc::new(Schema::new(Vec::from_iter([Field::new("row", DataType::Int64, true)].into_iter().chain(texts))))
}

/// Only a record that `is_input` has a row. A server's reply may quote the secret that it was sent.
pub fn failure_batch(failures: &[FailedRecord], is_input: impl Fn(&FailedRecord) -> bool) -> Result<RecordBatch> {
    let rows: Int64Array = failures.iter().map(|failed| is_input(failed).then_some(failed.row as i64)).collect();
    let texts = |part: fn(&FailedRecord) -> &str| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(failures.iter().map(|failed| conceal(part(failed)))))
    };
    let columns = [Arc::new(rows), texts(|it| &it.shape), texts(|it| &it.message), texts(|it| &it.record)];
    batch_of(&failure_schema(), &columns, failures.len())
}
