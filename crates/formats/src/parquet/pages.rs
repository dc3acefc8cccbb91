//! Encodes top-level text and decimal columns straight from their arrays. The library's writers copy and count
//! references for each such value, which makes them several times slower.

use std::collections::HashSet;

use arrow::array::{Array, AsArray, BooleanBufferBuilder, StringViewArray};
use arrow::datatypes::{DataType, Decimal128Type};
use bytes::Bytes;
use foldhash::HashMap;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::packing;

const PAGE_ROWS: usize = 16_384;
const PAGE_BYTES: usize = 1 << 20;
/// The most text that a view holds itself.
const INLINE: usize = 12;

/// One column of one row group.
pub struct PageEncoder {
    descriptor: ColumnDescPtr,
    /// Which of the open page's rows have a value.
    present: BooleanBufferBuilder,
    values: Values,
    dictionary: Dictionary,
    pages: Pages,
    rows: usize,
}

/// The open page's values.
enum Values {
    Decimals(Vec<i128>),
    /// Each after its length.
    Texts(Vec<u8>),
    /// Into the dictionary.
    Indices(Vec<u32>),
}

#[derive(Default)]
struct Dictionary {
    short: HashMap<u128, u32>,
    long: HashMap<Box<str>, u32>,
    texts: Vec<u8>,
    len: u32,
}

impl Dictionary {
    #[inline]
    fn index(&mut self, texts: &StringViewArray, row: usize) -> u32 {
        let view = texts.views()[row];
        let known =
            if view as u32 as usize <= INLINE { self.short.get(&view) } else { self.long.get(texts.value(row)) };
        known.copied().unwrap_or_else(|| self.add(texts, row))
    }

    #[cold]
    fn add(&mut self, texts: &StringViewArray, row: usize) -> u32 {
        if texts.value(row).len() <= INLINE {
            self.short.insert(texts.views()[row], self.len);
        } else {
            self.long.insert(texts.value(row).into(), self.len);
        }
        push_text(&mut self.texts, texts, row);
        self.len += 1;
        self.len - 1
    }
}

#[inline]
fn push_text(out: &mut Vec<u8>, texts: &StringViewArray, row: usize) {
    let view = texts.views()[row].to_le_bytes();
    let len = texts.views()[row] as u32 as usize;
    // A view starts with the length, just as Parquet's plain encoding does.
    if len <= INLINE {
        out.extend_from_slice(&view);
        out.truncate(out.len() - (INLINE - len));
    } else {
        out.extend_from_slice(&view[..4]);
        out.extend_from_slice(texts.value(row).as_bytes());
    }
}

/// A dictionary pays unless nearly every one of the first texts is new. Too few to tell count as repeating.
fn repeats_often(texts: &StringViewArray) -> bool {
    const SAMPLE: usize = 512;
    texts.iter().take(SAMPLE).collect::<HashSet<_>>().len() * 10 < SAMPLE * 9
}

struct Pages {
    bytes: TrackedWrite<Vec<u8>>,
    unpacked_len: usize,
}

impl Pages {
    fn new() -> Self {
        Self { bytes: TrackedWrite::new(Vec::new()), unpacked_len: 0 }
    }

    fn push(&mut self, page: Page, unpacked_len: usize) -> Result<()> {
        let written = SerializedPageWriter::new(&mut self.bytes).write_page(CompressedPage::new(page, unpacked_len))?;
        self.unpacked_len += written.uncompressed_size;
        Ok(())
    }
}

impl PageEncoder {
    /// `None` for a column that the library should write. `first` is the start of the column.
    pub fn new(descriptor: ColumnDescPtr, first: &dyn Array) -> Option<Self> {
        let values = match first.data_type() {
            DataType::Decimal128(..) => Values::Decimals(Vec::new()),
            DataType::Utf8View if repeats_often(first.as_string_view()) => Values::Indices(Vec::new()),
            DataType::Utf8View => Values::Texts(Vec::new()),
            _ => return None,
        };
        let present = BooleanBufferBuilder::new(0);
        Some(Self { descriptor, present, values, dictionary: Dictionary::default(), pages: Pages::new(), rows: 0 })
    }

    pub fn write(&mut self, array: &dyn Array) -> Result<()> {
        const STEP: usize = 2048;
        for start in (0..array.len()).step_by(STEP) {
            let part = array.slice(start, STEP.min(array.len() - start));
            match part.nulls().filter(|nulls| nulls.null_count() > 0) {
                Some(nulls) => {
                    self.present.append_buffer(nulls.inner());
                    self.push(&part, nulls.valid_indices());
                }
                None => {
                    self.present.append_n(part.len(), true);
                    self.push(&part, 0..part.len());
                }
            }
            let outgrew_dictionary =
                matches!(self.values, Values::Indices(_)) && self.dictionary.texts.len() > PAGE_BYTES;
            let is_large = matches!(&self.values, Values::Texts(bytes) if bytes.len() > PAGE_BYTES);
            if self.present.len() >= PAGE_ROWS || is_large || outgrew_dictionary {
                self.end_page()?;
            }
            if outgrew_dictionary {
                self.values = Values::Texts(Vec::new());
            }
        }
        Ok(())
    }

    fn push(&mut self, array: &dyn Array, rows: impl Iterator<Item = usize>) {
        match &mut self.values {
            Values::Decimals(values) => {
                let all = array.as_primitive::<Decimal128Type>().values();
                values.extend(rows.map(|row| all[row]));
            }
            Values::Texts(bytes) => {
                let texts = array.as_string_view();
                rows.for_each(|row| push_text(bytes, texts, row));
            }
            Values::Indices(indices) => {
                let texts = array.as_string_view();
                indices.extend(rows.map(|row| self.dictionary.index(texts, row)));
            }
        }
    }

    fn end_page(&mut self) -> Result<()> {
        let present = self.present.finish();
        let mut unpacked = packing::levels(&present);
        let snappy = |bytes: &[u8]| snap::raw::Encoder::new().compress_vec(bytes);
        let (packed, len, encoding) = match &mut self.values {
            Values::Decimals(values) => {
                let values = std::mem::take(values);
                (
                    packing::snappy_decimals(&unpacked, &values),
                    unpacked.len() + size_of_val(&values[..]),
                    Encoding::PLAIN,
                )
            }
            Values::Texts(bytes) => {
                let are_distinct = self.dictionary.len == 0;
                let codes = are_distinct.then(|| packing::snappy_codes(&unpacked, bytes)).flatten();
                unpacked.append(bytes);
                (codes.map_or_else(|| snappy(&unpacked), Ok)?, unpacked.len(), Encoding::PLAIN)
            }
            Values::Indices(indices) => {
                // A page of nulls needs a dictionary too.
                if self.dictionary.len == 0 {
                    self.dictionary.add(&StringViewArray::from_iter_values([""]), 0);
                }
                packing::push_indices(&mut unpacked, &std::mem::take(indices), self.dictionary.len);
                (snappy(&unpacked)?, unpacked.len(), Encoding::RLE_DICTIONARY)
            }
        };
        self.rows += present.len();
        let (buf, num_values, levels) = (packed.into(), present.len() as u32, Encoding::RLE);
        let page = Page::DataPage {
            buf,
            num_values,
            encoding,
            def_level_encoding: levels,
            rep_level_encoding: levels,
            statistics: None,
        };
        self.pages.push(page, len)
    }

    /// The column chunk, with offsets from its own start.
    pub fn close(mut self) -> Result<(Bytes, ColumnCloseResult)> {
        if !self.present.is_empty() {
            self.end_page()?;
        }
        let (mut head, mut encodings) = (Pages::new(), vec![Encoding::PLAIN, Encoding::RLE]);
        let Dictionary { texts, len, .. } = self.dictionary;
        if len > 0 {
            let buf = snap::raw::Encoder::new().compress_vec(&texts)?.into();
            head.push(
                Page::DictionaryPage { buf, num_values: len, encoding: Encoding::PLAIN, is_sorted: false },
                texts.len(),
            )?;
            encodings.push(Encoding::RLE_DICTIONARY);
        }
        let (data_offset, mut bytes) = (head.bytes.bytes_written(), self.pages.bytes.into_inner()?);
        bytes.splice(..0, head.bytes.into_inner()?);
        let metadata = ColumnChunkMetaData::builder(self.descriptor)
            .set_compression(Compression::SNAPPY)
            .set_encodings(encodings)
            .set_num_values(self.rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size((head.unpacked_len + self.pages.unpacked_len) as i64)
            .set_dictionary_page_offset((len > 0).then_some(0))
            .set_data_page_offset(data_offset as i64)
            .build()?;
        let (bytes_written, rows_written) = (bytes.len() as u64, self.rows as u64);
        let close = ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((bytes.into(), close))
    }
}
