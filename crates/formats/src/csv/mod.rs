//! Delimited and space-aligned text.

mod dialect;
pub mod formulas;
mod plain;
mod write;

use flowloom_model::data_set::{DecimalMark, FileFormat, FileSettings};
use flowloom_model::{Result, Schema, bail};

pub use self::dialect::{Delimiter, Dialect};
pub use self::write::CsvEncoder;
use crate::chunks::{Chunk, Chunker, Window};
use crate::columns::{self, Header};
use crate::grid::{Grid, GridBuilder};
use crate::input::Input;
use crate::table::{Piece, Pieces, Row, SAMPLE_ROWS, Table, usual_width};

pub const MAX_COLUMNS: usize = 20_000;

/// The text from its header row on, or from its start when none is set.
pub struct Head {
    chunker: Chunker,
    /// The delimiters that it may have, the likeliest first.
    pub candidates: Vec<Delimiter>,
}

impl Head {
    pub fn open(input: Input, format: FileFormat, settings: &FileSettings) -> Result<Self> {
        let mut chunker = Chunker::new(input.text(settings)?);
        chunker.refuse_wide_text()?;
        let start = chunker.peek(8)?.bytes;
        // Excel's way to name the delimiter.
        let declared = match start.strip_prefix(b"\"").unwrap_or(start) {
            [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', byte, b'\r' | b'\n' | b'"', ..] => Delimiter::of_byte(*byte),
            _ => None,
        };
        chunker.skip_to(columns::header_row(settings)?.unwrap_or(0).max(if declared.is_some() { 2 } else { 1 }))?;
        let mut candidates = b",;\t|".map(Delimiter::Byte).to_vec();
        candidates.push(Delimiter::Whitespace);
        if format == FileFormat::Tsv {
            candidates.swap(0, 2);
        } else if settings.decimal == Some(DecimalMark::Comma) {
            candidates[..3].rotate_left(1);
        }
        if let Some(delimiter) = Delimiter::set_in(settings)?.or(declared) {
            candidates = vec![delimiter];
        }
        Ok(Self { chunker, candidates })
    }

    /// Up to `most` rows, which stay to be read.
    pub fn rows(&mut self, dialect: Dialect, most: usize) -> Result<Vec<Row>> {
        self.chunker.look(4 << 10, |window: Window| {
            let records = dialect.records(window, most).records;
            let enough = records.len() == most || window.at_end || window.bytes.len() >= 1 << 20 && !records.is_empty();
            let row = |record: &crate::chunks::Record| {
                let mut row = Row { line: record.line, cells: Vec::new() };
                let text = String::from_utf8_lossy(&window.bytes[record.range.clone()]);
                // A broken row is shown as far as it goes; reading it says what is wrong.
                dialect
                    .split(&text, |cell| {
                        if row.cells.len() <= MAX_COLUMNS {
                            row.push(cell)
                        }
                    })
                    .ok();
                row
            };
            Ok(enough.then(|| records.iter().map(row).collect()))
        })
    }

    /// The delimiter that gives the most of the wanted columns, and then the most cells.
    pub fn dialect(&mut self, settings: &FileSettings, schema: &Schema, has_header: bool) -> Result<Dialect> {
        let mut best: Option<((usize, usize), Dialect)> = None;
        for delimiter in self.candidates.clone() {
            let dialect = Dialect::new(delimiter, settings);
            let rows = self.rows(dialect, if has_header { 1 } else { SAMPLE_ROWS })?;
            let wanted = schema.fields.iter().filter_map(|field| columns::column_name(field, settings));
            let width = usual_width(&rows);
            let matched = match rows.first() {
                Some(row) if has_header => {
                    let header = Header::new(row.texts().map(formulas::unescaped));
                    wanted.filter(|name| header.find(name).is_some()).count()
                }
                _ => usize::from(width == wanted.count()),
            };
            let is_aligned = delimiter == Delimiter::Whitespace;
            let score = (
                if is_aligned && (matched < 2 || !has_header) { 0 } else { matched },
                if is_aligned { 0 } else { width },
            );
            if best.is_none_or(|(best, _)| score > best) {
                best = Some((score, dialect));
            }
        }
        let ((_, width), mut dialect) = best.expect("there is a candidate");
        if width == 1 && self.candidates.len() > 1 && dialect.delimiter == Delimiter::Byte(b';') {
            dialect.delimiter = Delimiter::None;
        }
        Ok(dialect)
    }

    pub fn into_table(mut self, mut dialect: Dialect, settings: &FileSettings) -> Result<Table> {
        let mut header_fault = None;
        let header = if columns::header_row(settings)? == Some(0) {
            Header::new(vec![""; usual_width(&self.rows(dialect, SAMPLE_ROWS)?)])
        } else {
            let mut row = Row::default();
            if let Some(chunk) = self.chunker.next(1, |window| Ok(dialect.records(window, 1)))? {
                let (line, bytes) = (chunk.cut.records[0].line, &chunk.bytes[chunk.cut.records[0].range.clone()]);
                header_fault = chunk.check.text(bytes).is_none().then(|| (line, chunk.check.complaint()));
                let text = &*String::from_utf8_lossy(bytes);
                if let Err(reason) = dialect.split(text, |cell| {
                    if row.cells.len() <= MAX_COLUMNS {
                        row.push(cell)
                    }
                }) {
                    bail!("line {line}: {reason}; check header_row and delimiter");
                }
                dialect.spaced = dialect.is_spaced(text);
            }
            let unescapes = settings.formulas.unwrap_or_default() == flowloom_model::data_set::Formulas::Escape;
            Header::new(row.texts().map(|text| if unescapes { formulas::unescaped(text) } else { text }))
        };
        let width = header.names.len();
        if width > MAX_COLUMNS {
            bail!("it has more than the limit of {MAX_COLUMNS} columns");
        }
        Ok(Table {
            header,
            header_fault,
            pieces: Box::new(CsvPieces { chunker: self.chunker, dialect, width }),
            is_sheet: false,
            has_semicolons: dialect.delimiter == Delimiter::Byte(b';'),
        })
    }
}

pub fn open(input: Input, format: FileFormat, settings: &FileSettings, schema: &Schema) -> Result<Table> {
    let mut head = Head::open(input, format, settings)?;
    let dialect = head.dialect(settings, schema, columns::header_row(settings)? != Some(0))?;
    head.into_table(dialect, settings)
}

struct CsvPieces {
    chunker: Chunker,
    dialect: Dialect,
    width: usize,
}

impl Pieces for CsvPieces {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Piece>> {
        /// Bounds a grid whose rows are far narrower than its header.
        const MAX_CELLS: usize = 1 << 22;
        let (dialect, width) = (self.dialect, self.width);
        let most = MAX_CELLS / width.max(1);
        let cut = |window: Window| {
            Ok(plain::cut(window, dialect)
                .filter(|cut| cut.rows() <= most)
                .unwrap_or_else(|| dialect.records(window, most)))
        };
        let piece =
            |chunk: Chunk| Piece { rows: chunk.cut.rows(), split: Box::new(move || split(chunk, dialect, width)) };
        Ok(self.chunker.next(wanted_rows, cut)?.map(piece))
    }

    fn progress(&self) -> Option<f64> {
        self.chunker.progress()
    }
}

fn split(chunk: Chunk, dialect: Dialect, width: usize) -> Grid {
    let Chunk { bytes, first_line, mut cut, check } = match plain::split(chunk, dialect, width) {
        Ok(grid) => return grid,
        Err(chunk) => chunk,
    };
    if cut.plain.is_some() {
        cut = dialect.records(Window { bytes: &bytes[..cut.used], at_end: true, first_line }, usize::MAX);
    }
    let whole = check.text(&bytes);
    let mut grid = GridBuilder::new(width, bytes.len());
    for record in cut.records {
        let written = &bytes[record.range.clone()];
        let text = whole.map(|whole| &whole[record.range]).or_else(|| check.text(written));
        match text.map(|text| dialect.split(text, |cell| grid.push(cell))) {
            Some(Ok(())) if grid.cells_in_row() == width => grid.end_row(record.line),
            Some(Ok(())) => {
                let (cells, which) = (grid.cells_in_row(), if grid.cells_in_row() < width { "few" } else { "many" });
                let reason = format!(
                    "the row has too {which} cells: {cells} in place of {width}; check its quotes and delimiter"
                );
                grid.fail_row(record.line, reason, written);
            }
            Some(Err(reason)) => grid.fail_row(record.line, reason.into(), written),
            None => grid.fail_row(record.line, check.complaint(), written),
        }
    }
    grid.finish()
}
