//! Gathers batches into row groups. Each column has a queue, which whichever thread is free encodes.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use flowloom_model::{Error, Result, bail};
use flowloom_records::{Batch, Turn, Turnstile, arrays};
use parking_lot::Mutex;
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression as Codec, Encoding, Type as Physical};
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::SchemaDescPtr;

use super::pages::PageEncoder;
use crate::appender::{Appender, Block};
use crate::input::Compression;
use crate::json::Renamed;

const GROUP_ROWS: usize = 120_000;
const GROUP_BYTES: usize = 32 << 20;
/// The footer's length and the magic number.
const FOOTER_TAIL: usize = 8;

pub struct ParquetEncoder {
    indices: Vec<usize>,
    schema: SchemaRef,
    descriptor: SchemaDescPtr,
    writers: ArrowRowGroupWriterFactory,
    filling: Mutex<Filling>,
    /// Row groups are appended by their numbers.
    appending: Turnstile,
    written: Mutex<Vec<RowGroupMetaData>>,
}

#[derive(Default)]
struct Filling {
    group: Option<Arc<Group>>,
    rows: usize,
    bytes: usize,
    groups_begun: u64,
}

struct Group {
    number: u64,
    columns: Vec<Column>,
}

struct Column {
    waiting: Mutex<VecDeque<ArrayRef>>,
    encoder: Mutex<Encoder>,
}

enum Encoder {
    Pages(Box<PageEncoder>),
    /// One writer for each leaf.
    Library(Vec<ArrowColumnWriter>),
}

impl Column {
    fn drain(&self, field: &Field, encoder: &mut Encoder) -> ParquetResult<()> {
        while let Some(array) = { self.waiting.lock().pop_front() } {
            match encoder {
                Encoder::Pages(pages) => pages.write(&array)?,
                Encoder::Library(writers) => {
                    writers
                        .iter_mut()
                        .zip(compute_leaves(field, &array)?)
                        .try_for_each(|(writer, leaf)| writer.write(&leaf))?;
                }
            }
        }
        Ok(())
    }
}

impl ParquetEncoder {
    /// `footer` is empty, or lists the row groups that the file already has.
    pub fn new(columns: Renamed, footer: &[u8]) -> Result<Self> {
        if columns.indices.is_empty() {
            bail!("the records have no properties to write");
        }
        let schema = Arc::new(Schema::new(arrays::fields(&columns.schema)));
        let descriptor = Arc::new(ArrowSchemaConverter::new().convert(&schema).map_err(Error::new)?);
        let written = match footer.len().checked_sub(FOOTER_TAIL) {
            Some(len) => {
                ParquetMetaDataReader::decode_metadata(&footer[..len]).map_err(Error::new)?.row_groups().to_vec()
            }
            None => Vec::new(),
        };
        let writers = library_writers(&schema, &descriptor).map_err(Error::new)?;
        let (filling, appending) = Default::default();
        Ok(Self {
            indices: columns.indices,
            schema,
            descriptor,
            writers,
            filling,
            appending,
            written: Mutex::new(written),
        })
    }

    pub fn write(
        &self,
        batch: &Batch,
        turn: Turn,
        file: &Mutex<Appender>,
        compression: Option<Compression>,
    ) -> Result<()> {
        let arrays: Vec<_> = self.indices.iter().map(|index| batch.array(*index).clone()).collect();
        let bytes: usize = arrays.iter().map(weight).sum();
        let (group, is_full) = turn.in_order(|| {
            let filling = &mut *self.filling.lock();
            let group = match filling.group.take() {
                Some(group) => group,
                None => Arc::new(self.begin_group(filling, &arrays).map_err(Error::new)?),
            };
            group.columns.iter().zip(arrays).for_each(|(column, array)| column.waiting.lock().push_back(array));
            (filling.rows, filling.bytes) = (filling.rows + batch.len(), filling.bytes + bytes);
            let is_full = filling.rows >= GROUP_ROWS || filling.bytes >= GROUP_BYTES;
            filling.group = (!is_full).then(|| group.clone());
            Ok::<_, Error>((group, is_full))
        })?;
        let drained = group.columns.iter().zip(self.schema.fields()).try_for_each(|(column, field)| {
            column.encoder.try_lock().map_or(Ok(()), |mut encoder| column.drain(field, &mut encoder))
        });
        let appended = if is_full { self.append(&group, file, compression) } else { Ok(()) };
        drained.map_err(Error::new).and(appended)
    }

    /// Appends the open row group, and gives the footer that would end the file here.
    pub fn flush(&self, file: &Mutex<Appender>, compression: Option<Compression>) -> Result<Vec<u8>> {
        if let Some(group) = self.filling.lock().group.take() {
            self.append(&group, file, compression)?;
        }
        let groups = self.written.lock().clone();
        let rows = groups.iter().map(RowGroupMetaData::num_rows).sum();
        let created_by = WriterProperties::default().created_by().to_owned();
        let metadata = ParquetMetaData::new(
            FileMetaData::new(1, rows, Some(created_by), None, self.descriptor.clone(), None),
            groups,
        );
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &metadata).finish().map_err(Error::new)?;
        Ok(footer)
    }

    /// The group's first batch decides its encodings.
    fn begin_group(&self, filling: &mut Filling, arrays: &[ArrayRef]) -> ParquetResult<Group> {
        let mut encoders: Vec<_> = arrays.iter().map(|_| Encoder::Library(Vec::new())).collect();
        for (leaf, writer) in self.writers.create_column_writers(0)?.into_iter().enumerate() {
            let root = self.descriptor.get_column_root_idx(leaf);
            match (PageEncoder::new(self.descriptor.column(leaf), &arrays[root]), &mut encoders[root]) {
                (None, Encoder::Library(writers)) => writers.push(writer),
                (pages, encoder) => pages.into_iter().for_each(|pages| *encoder = Encoder::Pages(Box::new(pages))),
            }
        }
        let column = |encoder| Column { waiting: Mutex::default(), encoder: Mutex::new(encoder) };
        let columns = encoders.into_iter().map(column).collect();
        *filling = Filling { groups_begun: filling.groups_begun + 1, ..Filling::default() };
        Ok(Group { number: filling.groups_begun - 1, columns })
    }

    fn append(&self, group: &Group, file: &Mutex<Appender>, compression: Option<Compression>) -> Result<()> {
        let closed = self
            .close(group)
            .map_err(Error::new)
            .and_then(|(bytes, metadata)| Ok((Block::new(bytes, compression)?, metadata)));
        // The turn is taken after a fault too, so that later groups don't wait for ever.
        self.appending.turn(group.number, true).in_order(|| {
            let (block, metadata) = closed?;
            let (mut file, mut written) = (file.lock(), self.written.lock());
            let placed = moved(metadata, file.unpacked_len() as i64, written.len()).map_err(Error::new)?;
            written.push(placed);
            file.push_block(&block)
        })
    }

    /// The group's bytes, and its metadata with offsets from 0.
    fn close(&self, group: &Group) -> ParquetResult<(Vec<u8>, RowGroupMetaData)> {
        let mut bytes = TrackedWrite::new(Vec::new());
        let mut writer = SerializedRowGroupWriter::new(self.descriptor.clone(), Arc::default(), &mut bytes, 0, None);
        for (column, field) in group.columns.iter().zip(self.schema.fields()) {
            let mut encoder = column.encoder.lock();
            column.drain(field, &mut encoder)?;
            match std::mem::replace(&mut *encoder, Encoder::Library(Vec::new())) {
                Encoder::Pages(pages) => {
                    pages.close().and_then(|(chunk, close)| writer.append_column(&chunk, close))?
                }
                Encoder::Library(leaves) => {
                    leaves.into_iter().try_for_each(|leaf| leaf.close()?.append_to_row_group(&mut writer))?;
                }
            }
        }
        let metadata = Arc::unwrap_or_clone(writer.close()?);
        Ok((bytes.into_inner()?, metadata))
    }
}

/// Whole numbers are packed as differences, which is quick and leaves Snappy little to do.
fn library_writers(schema: &SchemaRef, descriptor: &SchemaDescPtr) -> ParquetResult<ArrowRowGroupWriterFactory> {
    let mut properties = WriterProperties::builder()
        .set_compression(Codec::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_write_batch_size(4096)
        .set_dictionary_enabled(false);
    for leaf in
        descriptor.columns().iter().filter(|leaf| matches!(leaf.physical_type(), Physical::INT32 | Physical::INT64))
    {
        properties = properties
            .set_column_encoding(leaf.path().clone(), Encoding::DELTA_BINARY_PACKED)
            .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::Chunk);
    }
    let settings =
        SerializedFileWriter::new(std::io::sink(), descriptor.root_schema_ptr(), Arc::new(properties.build()))?;
    ArrowRowGroupWriterFactory::try_new(&settings, schema.clone())
}

fn moved(group: RowGroupMetaData, offset: i64, ordinal: usize) -> ParquetResult<RowGroupMetaData> {
    let mut group = group.into_builder().set_file_offset(offset).set_ordinal(ordinal as i32);
    for column in group.take_columns() {
        let (data, dictionary) =
            (column.data_page_offset() + offset, column.dictionary_page_offset().map(|at| at + offset));
        group = group.add_column_metadata(
            column.into_builder().set_data_page_offset(data).set_dictionary_page_offset(dictionary).build()?,
        );
    }
    group.build()
}

/// About how many bytes the values take, without the buffers that they share with others.
fn weight(array: &ArrayRef) -> usize {
    match array.data_type() {
        DataType::Utf8View => {
            let sampled = array.as_string_view().views().iter().step_by(31);
            array.len() * (4 + sampled.clone().map(|view| *view as u32 as usize).sum::<usize>() / sampled.len().max(1))
        }
        DataType::Struct(_) => array.as_struct().columns().iter().map(weight).sum(),
        DataType::List(_) => weight(&arrays::list_items(array.as_list()).1),
        other => array.len() * other.primitive_width().unwrap_or(1),
    }
}
