//! A row group as the library's decoders see it. Each page is checked on its way there, and those that the library
//! would unpack without a bound are unpacked here.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::arrow::arrow_reader::RowGroups;
use parquet::basic::Compression;
use parquet::column::page::{Page, PageIterator, PageMetadata, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::claims;
use super::shared::Shared;

/// A page may always have this many values, whatever the footer says.
const FEW_VALUES: i64 = 1 << 20;
const BROTLI_BUFFER_BYTES: usize = 32 << 10;

pub struct Group<'a> {
    pub file: &'a Shared,
    pub metadata: &'a ParquetMetaData,
    pub index: usize,
}

impl RowGroups for Group<'_> {
    fn num_rows(&self) -> usize {
        self.metadata.row_group(self.index).num_rows().max(0) as usize
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>> {
        let group = self.metadata.row_group(self.index);
        let most_values = group.columns().iter().map(ColumnChunkMetaData::num_values).fold(FEW_VALUES, i64::max);
        let (column, file) = (group.column(leaf), Arc::new(self.file.for_pages(most_values as u64)));
        let (codec, as_stored) = (column.compression(), column.clone().into_builder());
        let as_stored = as_stored.set_compression(Compression::UNCOMPRESSED).build()?;
        let pages = |column| SerializedPageReader::new(file.clone(), column, self.num_rows(), None);
        // The old LZ4 has three layouts, which the library tries in turn. Only that of frames has no bound.
        if codec == Compression::LZ4 {
            for page in pages(&as_stored)? {
                unpack(&mut page?, codec, file.claimed_bytes())?;
            }
        }
        let codec = Some(codec).filter(|codec| matches!(codec, Compression::GZIP(_) | Compression::BROTLI(_)));
        let pages = pages(if codec.is_some() { &as_stored } else { column })?;
        Ok(Box::new(Chunk(Some(Checked { pages, file, codec, column: column.column_descr_ptr() }))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(std::iter::once(self.metadata.row_group(self.index)))
    }

    fn metadata(&self) -> &ParquetMetaData {
        self.metadata
    }
}

struct Chunk(Option<Checked>);

impl PageIterator for Chunk {}

impl Iterator for Chunk {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(Ok(Box::new(self.0.take()?)))
    }
}

struct Checked {
    pages: SerializedPageReader<Shared>,
    file: Arc<Shared>,
    /// What the pages are still packed with.
    codec: Option<Compression>,
    column: ColumnDescPtr,
}

impl PageReader for Checked {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.pages.get_next_page()? else { return Ok(None) };
        if let Some(codec) = self.codec {
            unpack(&mut page, codec, self.file.claimed_bytes())?;
        }
        claims::check_length_lists(&page, &self.column)?;
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for Checked {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// Reads at most one byte more than the page's header claims.
fn unpack(page: &mut Page, codec: Compression, claimed: u64) -> io::Result<()> {
    let (buffer, level_bytes) = match page {
        Page::DataPageV2 { is_compressed: false, .. } => return Ok(()),
        Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
            (buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)
        }
        Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. } => (buf, 0),
    };
    let (levels, packed) = buffer.split_at_checked(level_bytes).ok_or(io::ErrorKind::UnexpectedEof)?;
    let values: Box<dyn Read> = match codec {
        _ if level_bytes as u64 == claimed => Box::new(io::empty()),
        Compression::GZIP(_) => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
        Compression::BROTLI(_) => Box::new(brotli::Decompressor::new(packed, BROTLI_BUFFER_BYTES)),
        _ => Box::new(lz4_flex::frame::FrameDecoder::new(packed)),
    };
    let mut unpacked = Vec::with_capacity(claimed as usize + 1);
    match levels.chain(values).take(claimed + 1).read_to_end(&mut unpacked) {
        // It has one of the other layouts.
        _ if codec == Compression::LZ4 && unpacked.len() as u64 <= claimed => return Ok(()),
        read => claims::check_unpacked(read? as u64, claimed)?,
    }
    *buffer = Bytes::from(unpacked);
    Ok(())
}
