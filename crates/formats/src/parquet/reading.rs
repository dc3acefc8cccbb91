//! Decodes some of a class's properties from a stretch of a row group.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use flowloom_model::{Result, Schema, SchemaRef};
use flowloom_records::spelling::Spelling;
use flowloom_records::stream::Decoded;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowSelector};
use parquet::arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;

use super::checked::Group;
use super::conform::surely_fits;
use super::read::{ParquetFile, guarded, unreadable};
use crate::frame::FrameDecoder;

/// Leaving a column for later costs a walk of the file's schema, which pays only with so many rows for each column.
const ROWS_TO_POSTPONE: usize = 256;

#[derive(Clone)]
pub struct Stretch {
    pub group: usize,
    pub rows: Range<usize>,
    /// How many rows the earlier groups have.
    pub before: u64,
}

pub struct Reading {
    pub file: Arc<ParquetFile>,
    /// The file's column for each property.
    roots: Vec<Option<usize>>,
    pub projection: ProjectionMask,
    levels: FieldLevels,
    /// For projected batches.
    records: FrameDecoder,
}

impl Reading {
    pub fn new(
        file: Arc<ParquetFile>,
        schema: SchemaRef,
        roots: Vec<Option<usize>>,
        spelling: Spelling,
    ) -> Result<Self> {
        let mut read: Vec<usize> = roots.iter().flatten().copied().collect();
        read.sort_unstable();
        read.dedup();
        let columns = roots.iter().map(|root| read.binary_search(root.as_ref()?).ok()).collect();
        let stored = file.metadata.parquet_schema();
        let projection = ProjectionMask::roots(stored, read);
        let levels = guarded(|| {
            parquet_to_arrow_field_levels(stored, projection.clone(), Some(file.metadata.schema().fields()))
        })?;
        Ok(Self { file, roots, projection, levels, records: FrameDecoder { schema, columns, spelling } })
    }

    /// Of only these properties.
    pub fn narrowed(&self, properties: &[usize]) -> Result<Self> {
        let fields: Vec<_> = properties.iter().map(|index| self.records.schema.fields[*index].clone()).collect();
        let roots = properties.iter().map(|index| self.roots[*index]).collect();
        Self::new(self.file.clone(), Schema::new(None, fields), roots, self.records.spelling.clone())
    }

    /// Of all but these rising properties.
    pub fn without(&self, properties: &[usize]) -> Result<Self> {
        self.narrowed(&Vec::from_iter((0..self.roots.len()).filter(|index| properties.binary_search(index).is_err())))
    }

    /// Those of the rising properties that can fail no record of the group. One column is always left, by which the
    /// rows that the footer claims are seen to be there.
    pub fn can_wait(&self, properties: &[usize], group: usize) -> Vec<usize> {
        let (group, stored) = (self.file.metadata.metadata().row_group(group), self.file.metadata.parquet_schema());
        if properties.is_empty() || (group.num_rows().max(0) as usize) < ROWS_TO_POSTPONE * group.num_columns() {
            return Vec::new();
        }
        let mut chunks = vec![None; self.file.fields().len()];
        (0..group.num_columns()).for_each(|leaf| chunks[stored.get_column_root_idx(leaf)] = Some(group.column(leaf)));
        let chunk = |property: usize| chunks[self.roots[property]?];
        let is_sure = |property: &usize| {
            self.roots[*property].zip(chunk(*property)).is_some_and(|(root, chunk)| {
                let (from, to) = (self.file.fields()[root].data_type(), &self.records.schema.fields[*property].ty);
                surely_fits(from, || extremes(chunk), to, &self.records.spelling)
            })
        };
        let mut waiting: Vec<usize> = properties.iter().copied().filter(is_sure).collect();
        if waiting.len() == self.roots.iter().flatten().count() {
            let smallest =
                waiting.iter().copied().min_by_key(|it| chunk(*it).map(ColumnChunkMetaData::compressed_size));
            waiting.retain(|property| Some(*property) != smallest);
        }
        waiting
    }

    pub fn batches(&self, stretch: &Stretch, batch_size: usize) -> Result<ParquetRecordBatchReader> {
        let group = Group { file: &self.file.bytes, metadata: self.file.metadata.metadata(), index: stretch.group };
        let Range { start, end } = stretch.rows;
        let selection = (start > 0).then(|| vec![RowSelector::skip(start), RowSelector::select(end - start)].into());
        guarded(|| ParquetRecordBatchReader::try_new_with_row_groups(&self.levels, &group, batch_size, selection))
    }

    pub fn batch(&self, stretch: &Stretch) -> Result<RecordBatch> {
        let mut batches = self.batches(stretch, stretch.rows.len())?;
        let batch = guarded(|| batches.next().transpose())?.filter(|batch| batch.num_rows() == stretch.rows.len());
        batch.ok_or_else(|| unreadable("a row group has fewer rows than it says"))
    }

    pub fn decode(&self, batch: &RecordBatch, stretch: &Stretch) -> Result<Decoded> {
        self.records.decode(batch, Some(stretch.before + stretch.rows.start as u64))
    }

    /// A property that could wait.
    pub fn column(&self, property: usize, stretch: &Stretch) -> Result<ArrayRef> {
        let alone = self.narrowed(&[property])?;
        let mut decoded = alone.decode(&alone.batch(stretch)?, stretch)?;
        match decoded.failures.first() {
            Some(misfit) => Err(unreadable(format!("its footer misstates the range of {}", misfit.message))),
            None => Ok(decoded.columns.remove(0)),
        }
    }
}

/// The least and the greatest of whole numbers, as the footer has them.
fn extremes(chunk: &ColumnChunkMetaData) -> Option<ArrayRef> {
    Some(match chunk.statistics()? {
        Statistics::Int32(known) => Arc::new(Int32Array::from(vec![*known.min_opt()?, *known.max_opt()?])),
        Statistics::Int64(known) => Arc::new(Int64Array::from(vec![*known.min_opt()?, *known.max_opt()?])),
        _ => return None,
    })
}
