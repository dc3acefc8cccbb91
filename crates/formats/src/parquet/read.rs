//! Reads row groups in parallel, and a giant one a batch at a time.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field, FieldRef, Schema, TimeUnit};
use flowloom_model::data_set::FileSettings;
use flowloom_model::{Error, Result, SchemaRef, bail};
use flowloom_records::arrays;
use flowloom_records::spelling::Spelling;
use flowloom_records::stream::{Morsel, Source};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ArrowListType, ArrowStringType, ProjectionMask};
use parquet::basic::Type as PhysicalType;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;

use super::claims;
use super::shared::Shared;
use crate::columns::Header;
use crate::frame::FrameDecoder;
use crate::input::Input;

/// A row group up to this size is one morsel.
const WHOLE_GROUP_ROWS: usize = 150_000;
const WHOLE_GROUP_BYTES: usize = 32 << 20;
/// The most that the lists and fixed-size values of one morsel decode to. In the file they may take next to nothing.
const MAX_DECODED_BYTES: usize = 256 << 20;
/// A page may always have this many values, whatever the footer says.
const FEW_VALUES: i64 = 1 << 20;
/// Asking for fewer rows than this is taken for a preview.
const PREVIEW_ROWS: usize = 2048;

fn unreadable(error: impl Display) -> Error {
    Error::new(format!("this is not a Parquet file that can be read: {error}").replace("External: ", ""))
}

/// The decoders may panic on a damaged file.
fn guarded<T, E: Display>(work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| unreadable("it is damaged"))?.map_err(unreadable)
}

pub struct ParquetFile {
    file: Shared,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(input: Input) -> Result<Self> {
        let (reader, size) = input.seekable()?;
        let file = Shared::new(reader, size);
        let options = ArrowReaderOptions::new()
            .with_arrow_string_type(Some(ArrowStringType::Utf8View))
            .with_arrow_list_type(Some(ArrowListType::List));
        let metadata = guarded(|| ArrowReaderMetadata::load(&file, options).and_then(with_int96_in_micros))?;
        Ok(Self { file, metadata })
    }

    pub fn fields(&self) -> &[FieldRef] {
        self.metadata.schema().fields()
    }

    pub fn header(&self) -> Header {
        Header::new(self.fields().iter().map(|field| field.name().as_str()))
    }

    fn reader(&self, group: usize, projection: &ProjectionMask, batch_size: usize) -> Result<ParquetRecordBatchReader> {
        let counts = self.metadata.metadata().row_group(group).columns().iter().map(ColumnChunkMetaData::num_values);
        let file = self.file.for_pages(counts.fold(FEW_VALUES, i64::max) as u64);
        for (leaf, column) in self.metadata.metadata().row_group(group).columns().iter().enumerate() {
            if projection.leaf_included(leaf) && column.encodings().any(|it| claims::length_lists(it) > 0) {
                guarded(|| {
                    let mut pages = SerializedPageReader::new(Arc::new(file.clone()), column, 0, None)?;
                    pages.try_for_each(|page| {
                        Ok::<_, ParquetError>(claims::check_length_lists(&page?, column.column_descr())?)
                    })
                })?;
            }
        }
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone());
        guarded(|| {
            builder.with_row_groups(vec![group]).with_projection(projection.clone()).with_batch_size(batch_size).build()
        })
    }
}

/// About what one of the group's records takes in lists and fixed-size values.
fn decoded_bytes(group: &RowGroupMetaData, projection: &ProjectionMask) -> usize {
    let of_column = |(leaf, column): (usize, &ColumnChunkMetaData)| {
        let width = column.column_descr().type_length().max(0) as usize;
        match column.column_descr().max_rep_level() {
            _ if !projection.leaf_included(leaf) => 0,
            0 if column.column_type() == PhysicalType::FIXED_LEN_BYTE_ARRAY => width,
            0 => 0,
            _ => width.max(16).saturating_mul((column.num_values() / group.num_rows().max(1)).max(1) as usize),
        }
    };
    group.columns().iter().enumerate().map(of_column).fold(1, usize::saturating_add)
}

/// As nanoseconds, which is the default, an int96 after the year 2262 would wrap around.
fn with_int96_in_micros(metadata: ArrowReaderMetadata) -> parquet::errors::Result<ArrowReaderMetadata> {
    fn retyped(field: &FieldRef, leaves: &mut impl Iterator<Item = bool>) -> FieldRef {
        let data_type = match field.data_type() {
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| retyped(field, leaves)).collect()),
            DataType::List(item) => DataType::List(retyped(item, leaves)),
            DataType::Map(entry, sorted) => DataType::Map(retyped(entry, leaves), *sorted),
            other => match (leaves.next(), other) {
                (Some(true), DataType::Timestamp(..)) => {
                    DataType::Timestamp(TimeUnit::Microsecond, Some(arrays::UTC.into()))
                }
                _ => other.clone(),
            },
        };
        Arc::new(Field::clone(field).with_data_type(data_type))
    }
    let mut leaves = metadata.parquet_schema().columns().iter().map(|leaf| leaf.physical_type() == PhysicalType::INT96);
    if !leaves.clone().any(|is_int96| is_int96) {
        return Ok(metadata.clone());
    }
    let fields: Vec<_> = metadata.schema().fields().iter().map(|field| retyped(field, &mut leaves)).collect();
    ArrowReaderMetadata::try_new(
        metadata.metadata().clone(),
        ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields))),
    )
}

pub struct ParquetSource {
    decoder: Arc<Decoder>,
    next_group: usize,
    /// The row group that is being read in batches.
    batches: Option<ParquetRecordBatchReader>,
    rows_given: u64,
}

struct Decoder {
    file: ParquetFile,
    projection: ProjectionMask,
    /// For projected batches.
    records: FrameDecoder,
}

impl ParquetSource {
    pub fn open(input: Input, settings: &FileSettings, schema: &SchemaRef) -> Result<Self> {
        let file = ParquetFile::open(input)?;
        let found = file.header().locate(schema, settings, "")?;
        let mut roots: Vec<usize> = found.iter().flatten().copied().collect();
        roots.sort_unstable();
        roots.dedup();
        let columns = found.iter().map(|root| roots.binary_search(root.as_ref()?).ok()).collect();
        let projection = ProjectionMask::roots(file.metadata.parquet_schema(), roots);
        let records = FrameDecoder { schema: schema.clone(), columns, spelling: Spelling::of(settings)? };
        let decoder = Decoder { file, projection, records };
        Ok(Self { decoder: Arc::new(decoder), next_group: 0, batches: None, rows_given: 0 })
    }

    fn morsel(&mut self, rows: usize, read: impl FnOnce(&Decoder) -> Result<RecordBatch> + Send + 'static) -> Morsel {
        let (decoder, first_row) = (self.decoder.clone(), self.rows_given);
        self.rows_given += rows as u64;
        Morsel {
            rows,
            partition: 0,
            decode: Box::new(move || decoder.records.decode(&read(&decoder)?, Some(first_row))),
        }
    }
}

impl Source for ParquetSource {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        loop {
            if let Some(batches) = &mut self.batches
                && let Some(batch) = guarded(|| batches.next().transpose())?
            {
                return Ok(Some(self.morsel(batch.num_rows(), |_| Ok(batch))));
            }
            self.batches = None;
            let index = self.next_group;
            let Some(group) = self.decoder.file.metadata.metadata().row_groups().get(index) else { return Ok(None) };
            self.next_group += 1;
            let [rows, bytes] = [group.num_rows(), group.total_byte_size()].map(|count| count.max(0) as usize);
            let is_preview = index == 0 && wanted_rows < PREVIEW_ROWS.min(rows);
            let most_rows = (MAX_DECODED_BYTES / decoded_bytes(group, &self.decoder.projection)).min(WHOLE_GROUP_ROWS);
            if most_rows == 0 {
                bail!("a record unpacks to more than the limit of {} MB", MAX_DECODED_BYTES >> 20);
            }
            if is_preview || rows > most_rows || bytes > WHOLE_GROUP_BYTES {
                let fitting = (WHOLE_GROUP_BYTES / (bytes / rows.max(1)).max(1)).clamp(1, most_rows);
                let batch_size = wanted_rows.max(PREVIEW_ROWS).min(fitting);
                self.batches = Some(self.decoder.file.reader(index, &self.decoder.projection, batch_size)?);
            } else if rows > 0 {
                return Ok(Some(self.morsel(rows, move |decoder| {
                    let mut reader = decoder.file.reader(index, &decoder.projection, rows)?;
                    let batch = guarded(|| reader.next().transpose())?.filter(|batch| batch.num_rows() == rows);
                    batch.ok_or_else(|| unreadable("a row group has fewer rows than it says"))
                })));
            }
        }
    }

    fn progress(&self) -> Option<f64> {
        let total = self.decoder.file.metadata.metadata().file_metadata().num_rows();
        Some((self.rows_given as f64 / total.max(1) as f64).min(1.0))
    }
}
