//! Finds the delimiter and the header among a table's first rows.

use flowloom_model::Result;
use flowloom_model::data_set::FileSettings;

use super::profile::Candidates;
use crate::csv::{Delimiter, Dialect, Head};
use crate::grid::Form;
use crate::table::{Row, SAMPLE_ROWS, widths};

/// The number of cells that the table's rows have, and how many rows have it. Wide rows outweigh titles.
fn table_width(rows: &[Row]) -> (usize, usize) {
    widths(rows).into_iter().max_by_key(|(width, count)| width * count).unwrap_or((0, 0))
}

/// The delimiter that splits the most rows alike, and the rows that it gives.
pub fn delimiter(head: &mut Head, settings: &FileSettings, candidates: &Candidates) -> Result<(Delimiter, Vec<Row>)> {
    let mut splits = Vec::new();
    for delimiter in head.candidates.clone() {
        splits.push((delimiter, head.rows(Dialect::new(delimiter, settings), SAMPLE_ROWS)?));
    }
    let score = |(delimiter, rows): &(Delimiter, Vec<Row>)| {
        let (width, count) = table_width(rows);
        let header = header(rows, false, candidates);
        let is_plausible = match delimiter {
            Delimiter::Whitespace => {
                let has_values = rows.iter().flat_map(Row::texts).any(|text| candidates.is_value(text));
                has_values && count * 10 >= (rows.len() - header.skipped) * 9
            }
            // One name over rows such as `2,5` or `Smith, John` heads a single column.
            _ if rows.first().is_some_and(|row| row.cells.len() == 1)
                && rows.get(1).is_some_and(|row| row.line == rows[0].line + 1) =>
            {
                let is_prose = rows.iter().flat_map(|row| row.texts().skip(1)).all(|text| text.starts_with(' '));
                header.is_present && (!is_prose || width > 2) && count * 2 > rows.len() - header.skipped
            }
            _ => true,
        };
        // Commas and spaces also stand inside values, so the others win a tie.
        let rank =
            [Delimiter::Whitespace, Delimiter::Byte(b',')].iter().position(|common| common == delimiter).unwrap_or(2);
        (width > 1 && is_plausible).then_some((count, rank, width))
    };
    let best = splits.iter().enumerate().filter_map(|(index, split)| Some((score(split)?, index))).max();
    let unsplit = || splits.iter().position(|(_, rows)| rows.iter().all(|row| row.cells.len() == 1));
    let index = best.map(|(_, index)| index).or_else(unsplit).unwrap_or(0);
    Ok(splits.swap_remove(index))
}

#[derive(Default)]
pub struct HeaderPlace {
    /// How many rows stand above the table.
    pub skipped: usize,
    /// Whether the table's first row is taken for column names.
    pub is_present: bool,
    /// That row has numbers or dates.
    pub is_doubtful: bool,
}

pub fn header(rows: &[Row], is_sheet: bool, candidates: &Candidates) -> HeaderPlace {
    let width = table_width(rows).0;
    let filled = |row: &Row| row.texts().filter(|text| !text.trim().is_empty()).count();
    let is_value = |cell: &(String, Form)| is_value(cell, candidates);
    let has_values = |row: &Row| row.cells.iter().any(is_value);
    let is_in_line = |row: &Row| is_sheet || row.cells.len() == width;
    let full = rows.iter().filter(|row| is_in_line(row)).map(filled).max().unwrap_or(0);
    let heads_values = |index: usize| {
        rows.get(index).is_some_and(|row| filled(row) >= full && !has_values(row))
            && rows.get(index + 1).is_some_and(has_values)
    };
    let follows_gap = |index: usize| rows[index].line > rows[index - 1].line + 1 || filled(&rows[index - 1]) == 0;
    let starts_table = |(index, row): (usize, &Row)| {
        let lacks_first_name = filled(row) + 1 == full && row.texts().next().is_some_and(str::is_empty);
        let is_wide =
            filled(row) >= full || is_in_line(row) && (filled(row) * 2 > full || lacks_first_name && filled(row) > 0);
        let names_groups = filled(row) < full && heads_values(index + 1);
        let is_label = || {
            let table_follows = (index + 1..rows.len().min(12)).any(|later| follows_gap(later) && heads_values(later));
            let mut texts = row.texts().filter(|text| !text.is_empty());
            table_follows
                || texts.next().is_some_and(|text| text.trim_end().ends_with(':'))
                    && (index + 1..rows.len().min(12)).any(heads_values)
        };
        is_wide && !names_groups && !(filled(row) <= 2 && is_label())
    };
    let Some(skipped) = rows.iter().enumerate().position(starts_table) else {
        return HeaderPlace { is_present: true, ..HeaderPlace::default() };
    };
    let (row, below) = (&rows[skipped], &rows[skipped + 1..]);
    let heads_column = |(column, cell): (usize, &(String, Form))| {
        let mut cells =
            below.iter().filter_map(|row| row.cells.get(column)).filter(|(text, _)| !text.trim().is_empty()).peekable();
        cell.0.chars().any(char::is_alphabetic) && !is_value(cell) && cells.peek().is_some() && cells.all(is_value)
    };
    let years: Vec<_> = row.texts().filter_map(|text| text.trim().parse::<u32>().ok()).collect();
    let are_years =
        years.len() > 1 && years.is_sorted_by(|a, b| a < b) && years.iter().all(|year| (1900..2100).contains(year));
    let is_doubtful = has_values(row);
    HeaderPlace {
        skipped,
        is_present: !is_doubtful || are_years || row.cells.iter().enumerate().any(heads_column),
        is_doubtful,
    }
}

fn is_value((text, form): &(String, Form), candidates: &Candidates) -> bool {
    *form == Form::Native || candidates.is_value(text.trim())
}

/// The line of the first row under the header, if it has only words and the next rows have numbers or dates.
pub fn second_header(rows: &[Row], candidates: &Candidates) -> Option<u64> {
    let has_values = |row: &Row| row.cells.iter().any(|cell| is_value(cell, candidates));
    let [first, second, third, ..] = rows else { return None };
    let has_words = first.cells.len() > 1 && first.texts().any(|text| !text.is_empty()) && !has_values(first);
    (has_words && has_values(second) && has_values(third)).then_some(first.line)
}
