//! Worksheets. A thread parses the sheet a little ahead of its reader, so that memory doesn't grow with it.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{BufReader, Read, Seek};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use flowloom_model::data_set::FileSettings;
use flowloom_model::{Error, Result, bail};

use crate::chunks::MAX_RECORD_BYTES;
use crate::columns::{self, Header};
use crate::csv::MAX_COLUMNS;
use crate::grid::{Cell, Form, GridBuilder};
use crate::input::{self, Input, ReadSeek};
use crate::table::{Piece, Pieces, Row, SAMPLE_ROWS, Table};
use crate::time_text::span_text;

/// Rows are handed over when they have this many cells, or bytes of text.
const BUNDLE_WEIGHT: usize = 64 << 10;
/// Only one endless cell packs this well, and the library would read it whole.
const MAX_GROWTH: u64 = 500;

fn unreadable(error: impl Display) -> Error {
    Error::new(format!("this is not a workbook that can be read: {error}"))
}

/// The library refuses a part that outgrows its stated size, so that can be trusted.
fn refuse_if_too_large(mut archive: zip::ZipArchive<impl Read + Seek>) -> Result<()> {
    let (mut packed, mut unpacked) = (0u64, 0u64);
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index).map_err(unreadable)?;
        (packed, unpacked) = (packed.saturating_add(part.compressed_size()), unpacked.saturating_add(part.size()));
    }
    if unpacked > input::MAX_UNPACKED_BYTES {
        return Err(input::too_large());
    }
    if unpacked > packed.saturating_mul(MAX_GROWTH).max(MAX_RECORD_BYTES as u64) {
        bail!("it unpacks to more than the limit of {MAX_GROWTH} times its size");
    }
    Ok(())
}

pub struct Workbook(Xlsx<BufReader<Box<dyn ReadSeek>>>);

impl Workbook {
    pub fn open(input: Input) -> Result<Self> {
        let mut reader = BufReader::new(input.seekable()?.0);
        refuse_if_too_large(zip::ZipArchive::new(&mut reader).map_err(unreadable)?)?;
        Xlsx::new(reader).map(Self).map_err(unreadable)
    }

    /// The worksheets, with hidden ones last.
    pub fn sheet_names(&self) -> Vec<String> {
        let mut sheets: Vec<_> =
            self.0.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet).collect();
        sheets.sort_by_key(|sheet| sheet.visible != SheetVisible::Visible);
        sheets.into_iter().map(|sheet| sheet.name.clone()).collect()
    }

    /// The sheet that `sheet` names, or the first.
    pub fn sheet_name(&self, settings: &FileSettings) -> Result<String> {
        let (names, wanted) = (self.sheet_names(), settings.sheet.as_deref());
        let is_wanted =
            |name: &&String| wanted.is_none_or(|wanted| name.trim().to_lowercase() == wanted.trim().to_lowercase());
        match names.iter().find(is_wanted) {
            Some(name) => Ok(name.clone()),
            None => bail!("there is no sheet {}; the sheets are: {}", wanted.unwrap_or("to read"), names.join(", ")),
        }
    }

    /// The first rows of a sheet that aren't blank.
    pub fn sample(&mut self, name: &str) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each_row(name, |row, _| {
            rows.push(row);
            rows.len() < SAMPLE_ROWS
        })?;
        Ok(rows)
    }

    /// Gives each row that isn't blank, and the sheet's last line, until `each` says to stop.
    fn each_row(&mut self, name: &str, mut each: impl FnMut(Row, u64) -> bool) -> Result<()> {
        let mut cells = self.0.worksheet_cells_reader(name).map_err(unreadable)?;
        let (mut row, last_line) = (Row::default(), u64::from(cells.dimensions().end.0) + 1);
        let mut row_bytes = 0;
        let is_filled = |row: &Row| row.texts().any(|text| !text.trim().is_empty());
        while let Some(cell) = cells.next_cell().map_err(unreadable)? {
            let (line, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
            if line != row.line {
                row_bytes = 0;
                let finished = std::mem::replace(&mut row, Row { line, cells: Vec::new() });
                if is_filled(&finished) && !each(finished, last_line) {
                    return Ok(());
                }
            }
            let Some(value) = text_of(cell.get_value()).filter(|(text, _)| !text.is_empty()) else { continue };
            if column >= MAX_COLUMNS {
                bail!("it has more than the limit of {MAX_COLUMNS} columns");
            }
            // Many cells can name one long text.
            row_bytes += value.0.len();
            if row_bytes > MAX_RECORD_BYTES {
                bail!("line {line}: the record is longer than the limit of {} MB", MAX_RECORD_BYTES >> 20);
            }
            row.cells.resize(row.cells.len().max(column + 1), (String::new(), Form::Bare));
            row.cells[column] = value;
        }
        if is_filled(&row) {
            each(row, last_line);
        }
        Ok(())
    }

    fn send_rows(mut self, name: &str, sender: &SyncSender<Result<Bundle>>) {
        let (mut bundle, mut weight) = (Bundle::default(), 0);
        let outcome = self.each_row(name, |row, last_line| {
            weight += row.texts().map(|text| text.len() + 1).sum::<usize>();
            bundle.fraction = (row.line as f64 / last_line as f64).min(1.0);
            bundle.rows.push(row);
            weight < BUNDLE_WEIGHT || {
                weight = 0;
                sender.send(Ok(std::mem::take(&mut bundle))).is_ok()
            }
        });
        // Nobody listens when the reader has stopped early.
        sender.send(outcome.map(|()| Bundle { is_last: true, fraction: 1.0, ..bundle })).ok();
    }
}

fn text_of(value: &DataRef) -> Option<(String, Form)> {
    let native = match value {
        DataRef::Empty => return None,
        DataRef::String(text) => return Some((text.clone(), Form::Bare)),
        DataRef::SharedString(text) => return Some(((*text).to_owned(), Form::Bare)),
        DataRef::Error(error) => return Some((error.to_string(), Form::Bare)),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::DateTimeIso(text) => text.replacen('T', " ", 1),
        DataRef::DurationIso(text) => text.clone(),
        DataRef::DateTime(moment) if moment.is_duration() || (0.0..1.0).contains(&moment.as_f64()) => {
            span_text(((moment.as_f64() * 86_400_000.0).round() as i64 as i128) * 1_000_000)
        }
        DataRef::DateTime(moment) => {
            let is_a_day = (1.0..3e6).contains(&moment.as_f64());
            is_a_day
                .then(|| moment.as_datetime())
                .flatten()
                .map_or_else(|| moment.as_f64().to_string(), |local| local.to_string())
        }
    };
    Some((native, Form::Native))
}

#[derive(Default)]
struct Bundle {
    rows: Vec<Row>,
    fraction: f64,
    is_last: bool,
}

struct SheetPieces {
    bundles: Receiver<Result<Bundle>>,
    rows: VecDeque<Row>,
    fraction: f64,
    ended: bool,
    width: usize,
}

impl SheetPieces {
    /// Waits for `count` rows from `first_line` on, or for the end.
    fn fill(&mut self, count: usize, first_line: u64) -> Result<()> {
        while self.rows.len() < count && !self.ended {
            let bundle = self.bundles.recv().map_err(|_| unreadable("the sheet is damaged"))??;
            self.rows.extend(bundle.rows.into_iter().filter(|row| row.line >= first_line));
            (self.fraction, self.ended) = (bundle.fraction, bundle.is_last);
        }
        Ok(())
    }
}

impl Pieces for SheetPieces {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Piece>> {
        self.fill(1, 0)?;
        let width = self.width;
        let count = wanted_rows.min((1 << 22) / width.max(1)).max(1).min(self.rows.len());
        let rows: Vec<Row> = self.rows.drain(..count).collect();
        let split = move || {
            let mut grid = GridBuilder::new(width, 0);
            for row in rows {
                row.cells.iter().take(width).for_each(|(text, form)| grid.push(Cell { text, form: *form }));
                grid.end_row(row.line);
            }
            grid.finish()
        };
        Ok((count > 0).then(|| Piece { rows: count, split: Box::new(split) }))
    }

    fn progress(&self) -> Option<f64> {
        Some(self.fraction)
    }
}

pub fn open(input: Input, settings: &FileSettings) -> Result<Table> {
    let workbook = Workbook::open(input)?;
    let name = workbook.sheet_name(settings)?;
    let (sender, bundles) = sync_channel(2);
    std::thread::Builder::new().name("sheet".into()).spawn(move || workbook.send_rows(&name, &sender))?;
    let mut pieces = SheetPieces { bundles, rows: VecDeque::new(), fraction: 0.0, ended: false, width: 0 };
    let header_row = columns::header_row(settings)?;
    pieces.fill(SAMPLE_ROWS, header_row.unwrap_or(0))?;
    pieces.width = pieces.rows.iter().take(SAMPLE_ROWS).map(|row| row.cells.len()).max().unwrap_or(0);
    let named = if header_row == Some(0) { None } else { pieces.rows.pop_front() }.unwrap_or_default();
    let header = Header::new(named.texts().chain(std::iter::repeat("")).take(pieces.width));
    Ok(Table { header, header_fault: None, pieces: Box::new(pieces), is_sheet: true, has_semicolons: false })
}
