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
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader};
use parquet::arrow::{
    ArrowBinaryType, ArrowListType, ArrowStringType, FieldLevels, ProjectionMask, parquet_to_arrow_field_levels,
};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::checked::Group;
use super::shared::Shared;
use crate::columns::Header;
use crate::frame::FrameDecoder;
use crate::input::Input;

/// A row group up to this size is one morsel.
const WHOLE_GROUP_ROWS: usize = 150_000;
const WHOLE_GROUP_BYTES: usize = 32 << 20;
/// The most that the texts, lists and fixed-size values of one morsel decode to. In the file they may take next to nothing.
const MAX_DECODED_BYTES: usize = 256 << 20;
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
        // Views share the values of a dictionary, however often they are repeated.
        let options = ArrowReaderOptions::new()
            .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView))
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

    fn reader(&self, index: usize, levels: &FieldLevels, batch_size: usize) -> Result<ParquetRecordBatchReader> {
        let group = Group { file: &self.file, metadata: self.metadata.metadata(), index };
        guarded(|| ParquetRecordBatchReader::try_new_with_row_groups(levels, &group, batch_size, None))
    }
}

/// What the group's texts take once each repeat is written out, as far as the footer tells.
fn text_bytes(group: &RowGroupMetaData, projection: &ProjectionMask) -> usize {
    let read = group.columns().iter().enumerate().filter(|(leaf, _)| projection.leaf_included(*leaf));
    read.filter_map(|(_, column)| usize::try_from(column.unencoded_byte_array_data_bytes()?).ok())
        .fold(0, usize::saturating_add)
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
    levels: FieldLevels,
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
        let (stored, types) = (file.metadata.parquet_schema(), file.metadata.schema().fields());
        let levels = guarded(|| parquet_to_arrow_field_levels(stored, projection.clone(), Some(types)))?;
        let decoder = Decoder { file, projection, levels, records };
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
            let texts = text_bytes(group, &self.decoder.projection);
            let row_bytes = decoded_bytes(group, &self.decoder.projection).saturating_add(texts / rows.max(1));
            let most_rows = (MAX_DECODED_BYTES / row_bytes).min(WHOLE_GROUP_ROWS);
            if most_rows == 0 {
                bail!("a record unpacks to more than the limit of {} MB", MAX_DECODED_BYTES >> 20);
            }
            if is_preview || rows > most_rows || bytes > WHOLE_GROUP_BYTES {
                let fitting = (WHOLE_GROUP_BYTES / (bytes.max(texts) / rows.max(1)).max(1)).clamp(1, most_rows);
                let batch_size = wanted_rows.max(PREVIEW_ROWS).min(fitting);
                self.batches = Some(self.decoder.file.reader(index, &self.decoder.levels, batch_size)?);
            } else if rows > 0 {
                return Ok(Some(self.morsel(rows, move |decoder| {
                    let mut reader = decoder.file.reader(index, &decoder.levels, rows)?;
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
