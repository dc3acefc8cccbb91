//! Sources whose records can be made from their row numbers, and so on any thread.

use std::ops::Range;
use std::sync::Arc;

use flowloom_expr::Failures;
use flowloom_model::{Result, Schema, SchemaRef};
use flowloom_records::Batch;
use flowloom_records::json_read::RecordReader;
use flowloom_records::json_write::record_texts;
use flowloom_records::stream::{Decoded, Morsel, ReadFailure, Source};

struct Computed<F> {
    make: Arc<F>,
    given: u64,
    count: u64,
}

pub fn source(count: u64, make: impl Fn(Range<u64>) -> Result<Decoded> + Send + Sync + 'static) -> Box<dyn Source> {
    Box::new(Computed { make: Arc::new(make), given: 0, count })
}

impl<F: Fn(Range<u64>) -> Result<Decoded> + Send + Sync + 'static> Source for Computed<F> {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        let rows = (self.count - self.given).min(wanted_rows as u64);
        Ok(next_morsel(&self.make, &mut self.given, rows))
    }

    fn progress(&self) -> Option<f64> {
        Some(self.given as f64 / self.count.max(1) as f64)
    }
}

/// The `rows` records after those `given`, if they are any.
pub fn next_morsel<F>(make: &Arc<F>, given: &mut u64, rows: u64) -> Option<Morsel>
where
    F: Fn(Range<u64>) -> Result<Decoded> + Send + Sync + 'static,
{
    let (range, make) = (*given..*given + rows, make.clone());
    *given = range.end;
    (rows > 0).then(|| Morsel { rows: rows as usize, partition: 0, decode: Box::new(move || make(range)) })
}

/// Gives the texts of JSON objects as records.
pub fn json_source(schema: SchemaRef, records: Arc<[String]>) -> Box<dyn Source> {
    source(records.len() as u64, move |range| {
        Ok(decode_json(&schema, records[range.start as usize..range.end as usize].iter()))
    })
}

/// Reads records from the texts of JSON objects. One that doesn't fit the schema fails.
pub fn decode_json(schema: &SchemaRef, records: impl ExactSizeIterator<Item = impl AsRef<str>>) -> Decoded {
    let mut reader = RecordReader::new(schema, records.len());
    let mut failures = Vec::new();
    for (index, record) in records.enumerate() {
        let record = record.as_ref();
        if let Err(message) = reader.push(record) {
            let record = if record.starts_with('{') { record.into() } else { format!("{{\"value\":{record}}}") };
            failures.push(ReadFailure { index, message, record });
        }
    }
    Decoded { columns: reader.finish(), failures }
}

/// Records that were computed from `input`, which is what a failure shows.
pub fn made(output: &Batch, input_schema: &Schema, input: &Batch, failures: &Failures) -> Decoded {
    let failed = |(index, message): (usize, &str)| {
        let record = record_texts(input_schema, &input.slice(index, 1)).concat();
        ReadFailure { index, message: message.into(), record }
    };
    Decoded { columns: output.arrays(), failures: failures.iter().map(failed).collect() }
}

/// Adds the two columns by which drained records keep their ids.
pub fn with_ids(mut decoded: Decoded, records: &Batch) -> Decoded {
    decoded.columns.extend(records.ids.to_arrays());
    decoded
}
