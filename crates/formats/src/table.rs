//! Records from a header and rows of cells, which is what CSV and sheets have in common.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowloom_model::data_set::{FileSettings, Formulas};
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::arrays;
use flowloom_records::spelling::Spelling;
use flowloom_records::stream::{Decoded, Morsel, ReadFailure, Source};
use serde_json::{Value, json};

use crate::columns::{self, Header};
use crate::grid::{Cell, Form, Grid, Reading};

/// How many of the first rows decide a table's layout.
pub const SAMPLE_ROWS: usize = 100;

/// One of the first rows, with however many cells it has.
#[derive(Debug, Clone, Default)]
pub struct Row {
    pub line: u64,
    pub cells: Vec<(String, Form)>,
}

impl Row {
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|(text, _)| text.as_str())
    }

    pub fn push(&mut self, cell: Cell) {
        self.cells.push((cell.text.to_owned(), cell.form));
    }
}

/// How many rows have each number of cells.
pub fn widths(rows: &[Row]) -> BTreeMap<usize, usize> {
    let mut counts = BTreeMap::new();
    rows.iter().for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts
}

/// The most common number of cells, and the larger one of a tie.
pub fn usual_width(rows: &[Row]) -> usize {
    widths(rows).into_iter().max_by_key(|(_, count)| *count).map_or(0, |(width, _)| width)
}

/// Rows that have been counted. Any thread can split them into cells.
pub struct Piece {
    pub rows: usize,
    pub split: Box<dyn FnOnce() -> Grid + Send>,
}

pub trait Pieces: Send {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Piece>>;
    fn progress(&self) -> Option<f64>;
}

pub struct Table {
    /// As wide as every grid. Without a header row, no column is named.
    pub header: Header,
    /// The header's line and why its names can't be trusted.
    pub header_fault: Option<(u64, String)>,
    pub pieces: Box<dyn Pieces>,
    pub is_sheet: bool,
    pub has_semicolons: bool,
}

pub fn source(table: Table, settings: &FileSettings, schema: &SchemaRef) -> Result<Box<dyn Source>> {
    let Table { header, header_fault, pieces, is_sheet, has_semicolons } = table;
    if let Some((line, reason)) = header_fault {
        bail!("line {line}: {reason}");
    }
    let columns = if columns::header_row(settings)? == Some(0) {
        let mut positions = columns::by_position(schema, settings);
        let width = header.names.len();
        for (field, position) in schema.fields.iter().zip(&mut positions) {
            if let Some(index) = position.take_if(|index| *index >= width)
                && width > 0
                && field.ty.is_scalar()
            {
                bail!(
                    "there is no column {} for {}: the rows have {width} cells; check delimiter",
                    index + 1,
                    field.name
                );
            }
        }
        positions
    } else {
        let other = if is_sheet { "sheet" } else { "delimiter" };
        header.locate(schema, settings, &format!(", or check header_row and {other}"))?
    };
    let spelling = Spelling::of(settings)?;
    let unescape = !is_sheet && settings.formulas != Some(Formulas::Keep);
    let points_may_group = has_semicolons && spelling.mark.is_none();
    let reading = Reading { native: spelling.native(), spelling, unescape, points_may_group };
    let decoder = Decoder { schema: schema.clone(), names: header.names, columns, reading };
    Ok(Box::new(TableSource { pieces, decoder: Arc::new(decoder) }))
}

struct TableSource {
    pieces: Box<dyn Pieces>,
    decoder: Arc<Decoder>,
}

impl Source for TableSource {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        let decoder = self.decoder.clone();
        Ok(self.pieces.next(wanted_rows)?.map(|Piece { rows, split }| Morsel {
            rows,
            partition: 0,
            decode: Box::new(move || Ok(decoder.decode(&split()))),
        }))
    }

    fn progress(&self) -> Option<f64> {
        self.pieces.progress()
    }
}

struct Decoder {
    schema: SchemaRef,
    names: Vec<String>,
    columns: Vec<Option<usize>>,
    reading: Reading,
}

impl Decoder {
    fn decode(&self, grid: &Grid) -> Decoded {
        let mut failures = BTreeMap::new();
        for fault in &grid.faults {
            let message = format!("line {}: {}", grid.line(fault.row), fault.reason);
            failures.insert(
                fault.row,
                ReadFailure { index: fault.row, message, record: json!({"text": fault.text}).to_string() },
            );
        }
        let mut columns = Vec::with_capacity(self.columns.len());
        for (field, column) in self.schema.fields.iter().zip(&self.columns) {
            let Some(column) = *column else {
                columns.push(arrays::unset(&field.ty, grid.rows));
                continue;
            };
            let mut misfits = Vec::new();
            columns.push(grid.column(column, &field.ty, &self.reading, &mut misfits));
            let name = &self.names[column];
            let property = if *name == *field.name { String::new() } else { format!(" ({})", field.name) };
            for (index, reason) in misfits {
                failures.entry(index).or_insert_with(|| ReadFailure {
                    index,
                    message: format!("line {}, column {name}{property}: {reason}", grid.line(index)),
                    record: self.as_written(grid, index),
                });
            }
        }
        Decoded { columns, failures: failures.into_values().collect() }
    }

    fn as_written(&self, grid: &Grid, row: usize) -> String {
        let text =
            |column: &Option<usize>| column.map(|column| grid.cell(row, column).text).filter(|text| !text.is_empty());
        self.schema.names().zip(self.columns.iter().map(text)).collect::<Value>().to_string()
    }
}
