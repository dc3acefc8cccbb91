//! A data set's records as bytes, and as a source or a lookup again.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use arrow::row::{RowConverter, SortField};
use flowloom_model::data_set::DataSet;
use flowloom_model::{Error, Result, bail};
use flowloom_records::stream::{Decoded, Lookup, Morsel, ReadFailure, Source};
use flowloom_records::{Batch, arrays, arrow_error};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::exchange::{batch_of, schema_of, unnamed_schema};

const PART_ROWS: usize = 32_768;

/// One morsel, as it was decoded.
#[derive(Serialize, Deserialize)]
pub struct Part {
    rows: usize,
    ipc: Vec<u8>,
    failures: Vec<(usize, String, String)>,
}

impl Part {
    /// It gives up once they take more than `room` bytes.
    pub fn read_all(mut source: Box<dyn Source>, room: usize) -> Result<Option<Vec<Self>>> {
        let (mut parts, mut bytes) = (Vec::new(), 0);
        while let Some(Morsel { rows, decode, .. }) = source.next(PART_ROWS)? {
            let Decoded { columns, failures } = decode()?;
            let columns: Vec<ArrayRef> = columns.iter().map(arrays::compact).collect();
            let batch = batch_of(&unnamed_schema(&columns).into(), &columns, rows)?;
            let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).map_err(arrow_error)?;
            let ipc = writer.write(&batch).and_then(|()| writer.into_inner()).map_err(arrow_error)?;
            bytes += ipc.len();
            if bytes > room {
                return Ok(None);
            }
            let failures = failures.into_iter().map(|failed| (failed.index, failed.message, failed.record)).collect();
            parts.push(Self { rows, ipc, failures });
        }
        Ok(Some(parts))
    }

    fn decode(self) -> Result<Decoded> {
        let batch = StreamReader::try_new(self.ipc.as_slice(), None).map_err(arrow_error)?.next();
        let batch = batch.ok_or_else(|| Error::new("the shipped records are damaged"))?.map_err(arrow_error)?;
        let failures = self.failures.into_iter().map(|(index, message, record)| ReadFailure { index, message, record });
        Ok(Decoded { columns: batch.columns().to_vec(), failures: failures.collect() })
    }
}

pub struct Replay(pub std::vec::IntoIter<Part>);

impl Source for Replay {
    fn next(&mut self, _: usize) -> Result<Option<Morsel>> {
        Ok(self.0.next().map(|part| Morsel { rows: part.rows, partition: 0, decode: Box::new(|| part.decode()) }))
    }

    fn progress(&self) -> Option<f64> {
        None
    }
}

/// A whole keyed data set, in key order.
pub struct ByKey {
    records: RecordBatch,
    keys: Vec<ArrayRef>,
    /// By how many of the keys they use.
    indexes: Mutex<HashMap<usize, Arc<Index>>>,
}

struct Index {
    converter: RowConverter,
    rows_of: HashMap<Box<[u8]>, Vec<u32>>,
}

impl ByKey {
    pub fn new(data_set: &DataSet, parts: Vec<Part>) -> Result<Self> {
        let Some(class) = &data_set.schema else { bail!("{} has no class", data_set.name) };
        let (schema, mut batches) = (schema_of(class, true), Vec::new());
        for part in parts {
            let (rows, decoded) = (part.rows, part.decode()?);
            if let Some(failed) = decoded.failures.first() {
                bail!("{} has a record that can't be read: {}", data_set.name, failed.message);
            }
            batches.push(batch_of(&schema, &decoded.columns, rows)?);
        }
        let records = arrow::compute::concat_batches(&schema, &batches).map_err(arrow_error)?;
        let keys = data_set.keys.iter().filter_map(|key| records.column_by_name(key).cloned()).collect();
        Ok(Self { records, keys, indexes: Mutex::default() })
    }

    fn index(&self, count: usize) -> Result<Arc<Index>> {
        let mut indexes = self.indexes.lock();
        let slot = match indexes.entry(count) {
            Entry::Occupied(made) => return Ok(made.get().clone()),
            Entry::Vacant(slot) => slot,
        };
        let keys = &self.keys[..count];
        let fields = keys.iter().map(|key| SortField::new(key.data_type().clone())).collect();
        let (converter, mut rows_of) = (RowConverter::new(fields).map_err(arrow_error)?, HashMap::<_, Vec<u32>>::new());
        for (row, key) in converter.convert_columns(keys).map_err(arrow_error)?.iter().enumerate() {
            if keys.iter().all(|key| key.is_valid(row)) {
                rows_of.entry(key.data().into()).or_default().push(row as u32);
            }
        }
        Ok(slot.insert(Arc::new(Index { converter, rows_of })).clone())
    }
}

impl Lookup for ByKey {
    fn fetch(&self, keys: &[ArrayRef]) -> Result<Batch> {
        let index = self.index(keys.len())?;
        let wanted = index.converter.convert_columns(keys).map_err(arrow_error)?;
        let mut found: Vec<&Vec<u32>> = wanted.iter().filter_map(|key| index.rows_of.get(key.data())).collect();
        found.sort_unstable_by_key(|rows| rows[0]);
        found.dedup_by_key(|rows| rows[0]);
        let rows: arrow::array::UInt32Array = found.into_iter().flatten().copied().collect();
        let columns = self.records.columns().iter().map(|column| arrays::take(column, &rows)).collect();
        Ok(Batch::from_arrays(columns, 0, rows.len()))
    }
}
