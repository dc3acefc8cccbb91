//! Rows of cells as text, from CSV or from a sheet, and their typed columns.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, PrimitiveArray, StringViewArray, make_view};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, Date32Type, Decimal128Type, Float64Type, Int64Type, TimestampMicrosecondType,
};
use chrono_tz::Tz;
use flowloom_model::Type;
use flowloom_model::data_set::DecimalMark;
use flowloom_records::json_read::ValueReader;
use flowloom_records::spelling::{Spelling, plain_number};
use flowloom_records::{arrays, scalar_read};

use crate::chunks::PADDING;
use crate::csv::formulas;
use crate::digits;

/// How a cell was written. Its value is the byte that follows the cell in a built grid.
#[derive(Debug, Clone, Copy, PartialEq)]
#[repr(u8)]
pub enum Form {
    Bare = b'\n',
    /// Text even when it is empty.
    Quoted = b'"',
    /// A sheet's number, date or boolean, which the file's spelling does not apply to.
    Native = 0,
}

#[derive(Debug, Clone, Copy)]
pub struct Cell<'a> {
    pub text: &'a str,
    pub form: Form,
}

/// A row that has no usable cells.
pub struct Fault {
    pub row: usize,
    pub reason: String,
    pub text: String,
}

pub enum Lines {
    From(u64),
    Each(Vec<u64>),
}

pub struct Grid {
    /// UTF-8, with one ASCII byte after each cell and [`PADDING`] at the end.
    text: Buffer,
    /// Where each cell starts, and where one more would.
    starts: Vec<u32>,
    stride: usize,
    lines: Lines,
    has_native: bool,
    pub rows: usize,
    pub faults: Vec<Fault>,
}

/// What reading a column needs to know of the file.
pub struct Reading {
    pub spelling: Spelling,
    pub native: Spelling,
    pub unescape: bool,
    /// Between semicolons and with no `decimal`, 1.000 is as likely a thousand as one.
    pub points_may_group: bool,
}

impl Reading {
    fn spelling_of(&self, cell: Cell) -> &Spelling {
        if cell.form == Form::Native { &self.native } else { &self.spelling }
    }
}

impl Grid {
    /// # Safety
    /// `text` is UTF-8, and each of `starts` but the first follows an ASCII byte.
    pub unsafe fn in_place(text: Vec<u8>, starts: Vec<u32>, stride: usize, first_line: u64) -> Self {
        let (rows, lines) = ((starts.len() - 1) / stride, Lines::From(first_line));
        Self { text: Buffer::from_vec(text), starts, stride, lines, has_native: false, rows, faults: Vec::new() }
    }

    pub fn line(&self, row: usize) -> u64 {
        match &self.lines {
            Lines::From(first) => first + row as u64,
            Lines::Each(lines) => lines[row],
        }
    }

    pub fn cell(&self, row: usize, column: usize) -> Cell<'_> {
        let index = row * self.stride + column;
        let (start, end) = (self.starts[index] as usize, self.starts[index + 1] as usize - 1);
        let form = match self.text[end] {
            b'"' => Form::Quoted,
            0 => Form::Native,
            _ => Form::Bare,
        };
        // SAFETY: the text is UTF-8, and a cell lies between two ASCII bytes.
        Cell { text: unsafe { str::from_utf8_unchecked(&self.text[start..end]) }, form }
    }

    /// The start and length of each cell of a column.
    #[inline(always)]
    fn spans(&self, column: usize) -> impl Iterator<Item = (usize, usize)> {
        let (starts, stride) = (&self.starts[..], self.stride);
        (0..self.rows).map(move |row| {
            let pair = &starts[row * stride + column..][..2];
            (pair[0] as usize, (pair[1] - pair[0] - 1) as usize)
        })
    }

    /// The column as `ty`. Each cell that doesn't fit is added to `misfits` with its row.
    pub fn column(&self, column: usize, ty: &Type, reading: &Reading, misfits: &mut Vec<(usize, String)>) -> ArrayRef {
        let (text, spelling) = (&self.text[..], &reading.spelling);
        let mark = if spelling.mark == Some(DecimalMark::Comma) { b',' } else { b'.' };
        let (iso, in_utc) = (spelling.dates.is_none(), spelling.zone == Tz::UTC);
        let reader = ColumnReader { grid: self, column, ty, reading, misfits };
        match *ty {
            Type::Text => self.texts(column, reading),
            Type::Integer => reader.primitive::<Int64Type>(
                |start, len| digits::integer(text, start, len),
                |spelling, cell| {
                    let is_doubtful = reading.points_may_group
                        && plain_number(cell.trim(), Some(DecimalMark::Comma), None).is_some()
                        && cell.contains('.');
                    scalar_read::integer(&spelling.number(cell).filter(|_| !is_doubtful)?)
                },
            ),
            Type::Decimal(places) => reader.primitive::<Decimal128Type>(
                |start, len| digits::decimal(text, start, len, mark, places).filter(|_| places <= 20),
                |spelling, cell| scalar_read::decimal(&spelling.number(cell)?, places),
            ),
            Type::Double => reader.primitive::<Float64Type>(
                |start, len| digits::double(text, start, len, mark),
                |spelling, cell| scalar_read::double(&spelling.number(cell)?),
            ),
            Type::Date => reader.primitive::<Date32Type>(
                |start, len| if iso && len == 10 { digits::date(text, start) } else { None },
                Spelling::date,
            ),
            Type::DateTime => reader.primitive::<TimestampMicrosecondType>(
                |start, len| if iso { digits::datetime(text, start, len, in_utc) } else { None },
                Spelling::datetime,
            ),
            Type::Boolean => {
                let (values, nulls) = reader.values(|_, _| None, |_, cell| scalar_read::boolean(cell.trim()));
                Arc::new(BooleanArray::new(values.into(), nulls))
            }
            _ => reader.json(),
        }
    }

    /// Long texts point into the grid; short ones are held in their views.
    fn texts(&self, column: usize, reading: &Reading) -> ArrayRef {
        const INLINE: usize = 12;
        const KEPT: [u128; INLINE + 1] = {
            let (mut masks, mut len) = ([0; INLINE + 1], 1);
            while len <= INLINE {
                masks[len] = (1 << (8 * len)) - 1;
                len += 1;
            }
            masks
        };
        let (text, has_nulls) = (&self.text[..], !reading.spelling.nulls.is_empty());
        let (mut null_rows, mut longest) = (Vec::new(), 0);
        let view = |(row, (start, len)): (usize, (usize, usize))| {
            let head = u128::from_le_bytes(*text[start..].first_chunk().expect("the text is padded"));
            longest = longest.max(len);
            if len == 0 || has_nulls || head as u8 == b'\'' {
                let cell = self.cell(row, column);
                if len == 0 && cell.form != Form::Quoted || reading.spelling.is_null(cell.text) {
                    null_rows.push(row);
                    return 0;
                }
                let kept = if reading.unescape { formulas::unescaped(cell.text) } else { cell.text };
                make_view(kept.as_bytes(), 0, (start + len - kept.len()) as u32)
            } else if len <= INLINE {
                (head & KEPT[len]) << 32 | len as u128
            } else {
                (start as u128) << 96 | u128::from(head as u32) << 32 | len as u128
            }
        };
        let views: Vec<u128> = self.spans(column).enumerate().map(view).collect();
        let buffers = if longest > INLINE { vec![self.text.clone()] } else { Vec::new() };
        // SAFETY: each view is a cell, or a cell less its apostrophe, and so is UTF-8 within buffer 0.
        Arc::new(unsafe {
            StringViewArray::new_unchecked(views.into(), buffers.into(), null_buffer(self.rows, &null_rows))
        })
    }
}

fn null_buffer(rows: usize, null_rows: &[usize]) -> Option<NullBuffer> {
    null_rows.first()?;
    let mut valid = arrow::array::BooleanBufferBuilder::new(rows);
    valid.append_n(rows, true);
    null_rows.iter().for_each(|row| valid.set_bit(*row, false));
    Some(valid.finish().into())
}

struct ColumnReader<'a> {
    grid: &'a Grid,
    column: usize,
    ty: &'a Type,
    reading: &'a Reading,
    misfits: &'a mut Vec<(usize, String)>,
}

impl ColumnReader<'_> {
    fn primitive<T: ArrowPrimitiveType>(
        self,
        quick: impl Fn(usize, usize) -> Option<T::Native>,
        general: impl Fn(&Spelling, &str) -> Option<T::Native>,
    ) -> ArrayRef {
        let data_type = arrays::data_type(self.ty);
        let (values, nulls) = self.values(quick, general);
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type))
    }

    #[inline(never)]
    fn values<T: Default>(
        mut self,
        quick: impl Fn(usize, usize) -> Option<T>,
        general: impl Fn(&Spelling, &str) -> Option<T>,
    ) -> (Vec<T>, Option<NullBuffer>) {
        let (grid, column, mut null_rows) = (self.grid, self.column, Vec::new());
        let could_be_number = |null: &String| null.bytes().any(|byte| byte.is_ascii_digit());
        let is_plain = !grid.has_native && !self.reading.spelling.nulls.iter().any(could_be_number);
        let value = |(row, (start, len))| {
            if is_plain && let Some(value) = quick(start, len) {
                return value;
            }
            self.general(row, &general).unwrap_or_else(|| {
                null_rows.push(row);
                T::default()
            })
        };
        let values = grid.spans(column).enumerate().map(value).collect();
        (values, null_buffer(grid.rows, &null_rows))
    }

    #[inline(never)]
    fn general<T>(&mut self, row: usize, read: impl Fn(&Spelling, &str) -> Option<T>) -> Option<T> {
        let cell = self.grid.cell(row, self.column);
        let spelling = self.reading.spelling_of(cell);
        if cell.text.trim().is_empty() || spelling.is_null(cell.text) {
            return None;
        }
        let value = read(spelling, cell.text);
        if value.is_none() {
            self.misfits.push((row, spelling.misfit(cell.text, self.ty)));
        }
        value
    }

    /// Pages and lists are JSON text.
    fn json(self) -> ArrayRef {
        let mut reader = ValueReader::new(self.ty, self.grid.rows);
        for row in 0..self.grid.rows {
            let text = self.grid.cell(row, self.column).text.trim();
            let is_null = text.is_empty() || self.reading.spelling.is_null(text);
            if let Err(reason) = reader.push(if is_null { "null" } else { text }) {
                self.misfits.push((row, format!("{reason}; a page or list is written as JSON")));
            }
        }
        reader.finish()
    }
}

/// Copies cells into a grid, one row at a time.
pub struct GridBuilder {
    text: Vec<u8>,
    starts: Vec<u32>,
    width: usize,
    lines: Vec<u64>,
    has_native: bool,
    faults: Vec<Fault>,
}

impl GridBuilder {
    pub fn new(width: usize, bytes: usize) -> Self {
        let text = Vec::with_capacity(bytes + PADDING);
        Self { text, starts: vec![0], width, lines: Vec::new(), has_native: false, faults: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, cell: Cell) {
        self.text.extend_from_slice(cell.text.as_bytes());
        self.text.push(cell.form as u8);
        self.starts.push(self.text.len() as u32);
        self.has_native |= cell.form == Form::Native;
    }

    pub fn cells_in_row(&self) -> usize {
        self.starts.len() - 1 - self.lines.len() * self.width
    }

    /// Empty cells fill what the row lacks.
    pub fn end_row(&mut self, line: u64) {
        for _ in self.cells_in_row()..self.width {
            self.push(Cell { text: "", form: Form::Bare });
        }
        self.lines.push(line);
    }

    /// Drops the row's cells and keeps its place.
    pub fn fail_row(&mut self, line: u64, reason: String, text: &[u8]) {
        self.starts.truncate(self.lines.len() * self.width + 1);
        self.text.truncate(self.starts[self.starts.len() - 1] as usize);
        self.faults.push(Fault { row: self.lines.len(), reason, text: String::from_utf8_lossy(text).into_owned() });
        self.end_row(line);
    }

    pub fn finish(mut self) -> Grid {
        self.text.resize(self.text.len() + PADDING, 0);
        let Self { text, starts, width, lines, has_native, faults } = self;
        Grid {
            text: Buffer::from_vec(text),
            starts,
            stride: width,
            rows: lines.len(),
            lines: Lines::Each(lines),
            has_native,
            faults,
        }
    }
}
