//! Standard output: JSON Lines on a pipe, and a table on a terminal.

use std::io::{self, ErrorKind, IsTerminal, Write, stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use comfy_table::{Attribute, Cell, CellAlignment, ContentArrangement, Table, presets};
use flowloom_app::runs::Output;
use flowloom_engine::Control;
use flowloom_model::{JsonObject, Schema};
use serde_json::Value;

use crate::terminal::{BARS, printable};

/// A table is laid out whole, so long output comes as several.
const ROWS_PER_TABLE: usize = 1000;

static CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether the reader has gone, as `head` does once it has its lines. That is no fault.
pub fn is_closed() -> bool {
    CLOSED.load(Ordering::Relaxed)
}

pub fn print(bytes: impl AsRef<[u8]>) -> io::Result<()> {
    let mut out = stdout().lock();
    match out.write_all(bytes.as_ref()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => {
            CLOSED.store(true, Ordering::Relaxed);
            Ok(())
        }
        result => result,
    }
}

/// Prints records that are the texts of JSON objects.
pub fn print_records(records: impl IntoIterator<Item = String>) -> io::Result<()> {
    let printer = Printer::new(None);
    printer.take(records.into_iter().map(|record| record + "\n").collect::<String>().as_bytes())?;
    printer.finish()
}

pub struct Printer {
    /// Rows that wait for their table. None on a pipe.
    waiting: Option<Mutex<Vec<JsonObject>>>,
    stop_when_closed: Option<Arc<Control>>,
    is_endless: AtomicBool,
}

impl Printer {
    pub fn new(stop_when_closed: Option<Arc<Control>>) -> Self {
        Self { waiting: stdout().is_terminal().then(Mutex::default), stop_when_closed, is_endless: false.into() }
    }

    pub fn finish(&self) -> io::Result<()> {
        self.waiting
            .as_ref()
            .map_or(Ok(()), |rows| print_table(&mut rows.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    fn take(&self, json_lines: &[u8]) -> io::Result<()> {
        let Some(waiting) = &self.waiting else { return print(json_lines) };
        let mut rows = waiting.lock().unwrap_or_else(PoisonError::into_inner);
        for record in serde_json::Deserializer::from_slice(json_lines).into_iter() {
            rows.push(record?);
            if rows.len() == ROWS_PER_TABLE {
                print_table(&mut rows)?;
            }
        }
        Ok(())
    }
}

impl Output for Printer {
    fn expect_no_end(&self) {
        self.is_endless.store(true, Ordering::Relaxed);
    }

    fn write(&self, _: &Schema, json_lines: &[u8]) -> io::Result<()> {
        self.take(json_lines)?;
        if self.is_endless.load(Ordering::Relaxed) {
            self.finish()?;
        }
        if let Some(control) = self.stop_when_closed.as_ref().filter(|_| is_closed()) {
            control.stop();
        }
        Ok(())
    }
}

fn print_table(rows: &mut Vec<JsonObject>) -> io::Result<()> {
    let rows = std::mem::take(rows);
    if rows.is_empty() { Ok(()) } else { BARS.suspend(|| print(format!("{}\n", table_of(&rows)))) }
}

fn table_of(rows: &[JsonObject]) -> Table {
    let cell = |value: &Value| match value {
        Value::Null => Cell::new("null").add_attribute(Attribute::Dim),
        Value::String(text) => Cell::new(printable(text)),
        Value::Number(number) => Cell::new(number).set_alignment(CellAlignment::Right),
        other => Cell::new(printable(&other.to_string())),
    };
    let mut table = Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).set_content_arrangement(ContentArrangement::Dynamic);
    table.set_header(rows[0].keys().map(|name| Cell::new(printable(name)).add_attribute(Attribute::Bold)));
    table.add_rows(rows.iter().map(|row| row.values().map(cell)));
    table
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_keeps_every_digit_and_obeys_no_escape_sequence() {
        let row = serde_json::from_str(r#"{"Price": 1.50, "Note": "\u001b[2J"}"#).unwrap();
        let text = table_of(&[row]).force_no_tty().to_string();
        assert!(text.contains("1.50") && text.contains(r"\u{1b}[2J") && !text.contains('\u{1b}'), "{text}");
    }
}
