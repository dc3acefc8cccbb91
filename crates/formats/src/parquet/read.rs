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
use flowloom_records::stream::{LaterColumn, Morsel, Postponed, Source};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader};
use parquet::arrow::{ArrowBinaryType, ArrowListType, ArrowStringType, ProjectionMask};
use parquet::basic::Type as PhysicalType;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::reading::{Reading, Stretch};
use super::shared::Shared;
use crate::columns::Header;
use crate::input::Input;

/// A row group up to this size is one morsel.
const WHOLE_GROUP_ROWS: usize = 150_000;
const WHOLE_GROUP_BYTES: usize = 32 << 20;
/// The most that the texts, lists and fixed-size values of one morsel decode to. In the file they may take next to nothing.
const MAX_DECODED_BYTES: usize = 256 << 20;
/// Asking for fewer rows than this is taken for a preview.
const PREVIEW_ROWS: usize = 2048;

pub(super) fn unreadable(error: impl Display) -> Error {
    Error::new(format!("this is not a Parquet file that can be read: {error}").replace("External: ", ""))
}

/// The decoders may panic on a damaged file.
pub(super) fn guarded<T, E: Display>(work: impl FnOnce() -> Result<T, E>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| unreadable("it is damaged"))?.map_err(unreadable)
}

pub struct ParquetFile {
    pub(super) bytes: Shared,
    pub(super) metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub fn open(input: Input) -> Result<Self> {
        let (reader, size) = input.seekable()?;
        let bytes = Shared::new(reader, size);
        // Views share the values of a dictionary, however often they are repeated.
        let options = ArrowReaderOptions::new()
            .with_arrow_binary_type(Some(ArrowBinaryType::BinaryView))
            .with_arrow_string_type(Some(ArrowStringType::Utf8View))
            .with_arrow_list_type(Some(ArrowListType::List));
        let metadata = guarded(|| ArrowReaderMetadata::load(&bytes, options).and_then(with_int96_in_micros))?;
        Ok(Self { bytes, metadata })
    }

    pub fn fields(&self) -> &[FieldRef] {
        self.metadata.schema().fields()
    }

    pub fn header(&self) -> Header {
        Header::new(self.fields().iter().map(|field| field.name().as_str()))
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
    whole: Arc<Reading>,
    /// The properties that the latest morsel left for later, and the reading of all the others.
    prompt: (Vec<usize>, Arc<Reading>),
    next_group: usize,
    /// What is left of the row group that is being read in batches.
    rest: Option<Rest>,
    rows_given: u64,
}

struct Rest {
    stretch: Stretch,
    batch_size: usize,
    batches: Option<ParquetRecordBatchReader>,
}

impl ParquetSource {
    pub fn open(input: Input, settings: &FileSettings, schema: &SchemaRef) -> Result<Self> {
        let file = Arc::new(ParquetFile::open(input)?);
        let roots = file.header().locate(schema, settings, "")?;
        let whole = Arc::new(Reading::new(file, schema.clone(), roots, Spelling::of(settings)?)?);
        Ok(Self { prompt: (Vec::new(), whole.clone()), whole, next_group: 0, rest: None, rows_given: 0 })
    }

    /// Chooses what to leave for later in this group. Gives whether that has changed.
    fn choose(&mut self, unread: &[usize], group: usize) -> Result<bool> {
        let waiting = self.whole.can_wait(unread, group);
        let has_changed = waiting != self.prompt.0;
        if has_changed {
            self.prompt = (waiting.clone(), Arc::new(self.whole.without(&waiting)?));
        }
        Ok(has_changed)
    }

    /// The batch has the columns that don't wait, if they have been read already.
    fn morsel(&mut self, stretch: Stretch, batch: Option<RecordBatch>, postponed: &mut Postponed) -> Morsel {
        let later = |property: &usize| {
            let (property, whole, stretch) = (*property, self.whole.clone(), stretch.clone());
            (property, Box::new(move || whole.column(property, &stretch)) as LaterColumn)
        };
        postponed.columns = self.prompt.0.iter().map(later).collect();
        let (prompt, rows) = (self.prompt.1.clone(), stretch.rows.len());
        let whole = (!self.prompt.0.is_empty()).then(|| self.whole.clone());
        self.rows_given += rows as u64;
        let decode = move || {
            let mut decoded = prompt.decode(&batch.map_or_else(|| prompt.batch(&stretch), Ok)?, &stretch)?;
            // A failed record shows all its values.
            if let Some(whole) = whole.filter(|_| !decoded.failures.is_empty()) {
                decoded.failures = whole.decode(&whole.batch(&stretch)?, &stretch)?.failures;
            }
            Ok(decoded)
        };
        Morsel { rows, partition: 0, decode: Box::new(decode) }
    }

    fn next_batch(&mut self, postponed: &mut Postponed) -> Result<Option<Morsel>> {
        let Some(mut rest) = self.rest.take() else { return Ok(None) };
        let has_changed = self.choose(&postponed.unread, rest.stretch.group)?;
        let mut batches = match rest.batches.take() {
            Some(batches) if !has_changed => batches,
            _ => self.prompt.1.batches(&rest.stretch, rest.batch_size)?,
        };
        let Some(batch) = guarded(|| batches.next().transpose())? else { return Ok(None) };
        let rows = rest.stretch.rows.start..rest.stretch.rows.start + batch.num_rows();
        rest.stretch.rows = rows.end..rest.stretch.rows.end.max(rows.end);
        let morsel = self.morsel(Stretch { rows, ..rest.stretch }, Some(batch), postponed);
        self.rest = Some(Rest { batches: Some(batches), ..rest });
        Ok(Some(morsel))
    }
}

impl Source for ParquetSource {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        self.next_postponing(wanted_rows, &mut Postponed::default())
    }

    fn next_postponing(&mut self, wanted_rows: usize, postponed: &mut Postponed) -> Result<Option<Morsel>> {
        loop {
            if let Some(morsel) = self.next_batch(postponed)? {
                return Ok(Some(morsel));
            }
            let (index, whole) = (self.next_group, self.whole.clone());
            let Some(group) = whole.file.metadata.metadata().row_groups().get(index) else { return Ok(None) };
            self.next_group += 1;
            let [rows, bytes] = [group.num_rows(), group.total_byte_size()].map(|count| count.max(0) as usize);
            let is_preview = index == 0 && wanted_rows < PREVIEW_ROWS.min(rows);
            let texts = text_bytes(group, &whole.projection);
            let row_bytes = decoded_bytes(group, &whole.projection).saturating_add(texts / rows.max(1));
            let most_rows = (MAX_DECODED_BYTES / row_bytes).min(WHOLE_GROUP_ROWS);
            if most_rows == 0 {
                bail!("a record unpacks to more than the limit of {} MB", MAX_DECODED_BYTES >> 20);
            }
            let stretch = Stretch { group: index, rows: 0..rows, before: self.rows_given };
            if is_preview || rows > most_rows || bytes > WHOLE_GROUP_BYTES {
                let fitting = (WHOLE_GROUP_BYTES / (bytes.max(texts) / rows.max(1)).max(1)).clamp(1, most_rows);
                self.rest =
                    Some(Rest { stretch, batch_size: wanted_rows.max(PREVIEW_ROWS).min(fitting), batches: None });
            } else if rows > 0 {
                self.choose(&postponed.unread, index)?;
                return Ok(Some(self.morsel(stretch, None, postponed)));
            }
        }
    }

    fn progress(&self) -> Option<f64> {
        let total = self.whole.file.metadata.metadata().file_metadata().num_rows();
        Some((self.rows_given as f64 / total.max(1) as f64).min(1.0))
    }
}
