//! Describes CSV files and sheets.

use flowloom_model::data_set::FileFormat;
use flowloom_model::fields::Count;
use flowloom_model::{Field, Result, bail};
use flowloom_records::json_read::excerpt;
use serde_json::json;

use super::decide::{self, Evidence};
use super::profile::{Candidates, Profile};
use super::{Findings, Unread, layout, survey};
use crate::csv::{Delimiter, Dialect, Head};
use crate::grid::{Form, Grid};
use crate::input::Input;
use crate::table::{Piece, Row, Table};
use crate::xlsx::{self, Workbook};

pub fn csv(input: Input, format: FileFormat, findings: &mut Findings) -> Result<Vec<Field>> {
    let candidates = Candidates::new(&findings.settings)?;
    let mut head = Head::open(input, format, &findings.settings)?;
    let (delimiter, rows) = layout::delimiter(&mut head, &findings.settings, &candidates)?;
    findings.settings.delimiter.get_or_insert_with(|| delimiter.setting());
    place_header(&rows, false, &candidates, findings)?;
    let cells = || rows.iter().flat_map(|row| &row.cells);
    let quotes_everything =
        cells().all(|(_, form)| *form == Form::Quoted) && cells().any(|(text, _)| candidates.is_value(text));
    if quotes_everything && cells().any(|(text, _)| text.is_empty()) && findings.settings.null_values.is_none() {
        findings.settings.null_values = Some(vec![String::new()]);
        findings.note("Every cell has quotes, so \"\" is read as no value (null_values).".into());
    }
    let settings = &findings.settings;
    let table = Head::open(input, format, settings)?.into_table(Dialect::new(delimiter, settings), settings)?;
    let evidence = if delimiter == Delimiter::Byte(b';') { Evidence::Semicolons } else { Evidence::Usual };
    let is_all_bare = |row: &Row| row.cells.len() > 1 && row.cells.iter().all(|(_, form)| *form == Form::Bare);
    fields(table, &candidates, evidence, rows.first().is_some_and(is_all_bare), findings)
}

pub fn sheet(input: Input, findings: &mut Findings) -> Result<Vec<Field>> {
    let candidates = Candidates::new(&findings.settings)?;
    let mut workbook = Workbook::open(input)?;
    if findings.settings.sheet.is_none() {
        let mut filled = Vec::new();
        for name in workbook.sheet_names() {
            let rows = workbook.sample(&name)?;
            let is_table =
                rows.iter().filter(|row| row.texts().filter(|text| !text.is_empty()).count() > 1).count() > 1;
            filled.extend((!rows.is_empty()).then_some((name, is_table)));
        }
        filled.sort_by_key(|(_, is_table)| !is_table);
        findings.settings.sheet = filled.first().map(|(name, _)| name.clone());
        if let [(first, _), _, ..] = &filled[..] {
            let text = format!("Which sheet should be read? For now it is {first}.");
            findings.ask(text, filled.iter().map(|(name, _)| (name.clone(), json!({"sheet": name}))));
        }
    }
    let rows = workbook.sample(&workbook.sheet_name(&findings.settings)?)?;
    place_header(&rows, true, &candidates, findings)?;
    fields(xlsx::open(input, &findings.settings)?, &candidates, Evidence::Usual, false, findings)
}

fn place_header(rows: &[Row], is_sheet: bool, candidates: &Candidates, findings: &mut Findings) -> Result<()> {
    if rows.is_empty() {
        bail!("it is empty");
    }
    if findings.settings.header_row.is_some() {
        return Ok(());
    }
    let place = layout::header(rows, is_sheet, candidates);
    let Row { line, .. } = rows[place.skipped];
    if place.is_doubtful {
        let cells = excerpt(&rows[place.skipped].texts().collect::<Vec<_>>().join(", ")).into_owned();
        let taken = if place.is_present { "names" } else { "a record" };
        let text =
            format!("Does line {line} ({cells}) hold the column names? For now it is read as {taken} (header_row).");
        findings.ask(
            text,
            [("Yes, it has the names", line), ("No, it is a record", 0)]
                .map(|(label, line)| (label.into(), json!({"header_row": line}))),
        );
    }
    if place.is_present && place.skipped > 0 {
        findings.note(format!("The column names are on line {line} (header_row). What stands above them is skipped."));
    }
    if place.is_present
        && let Some(line) = layout::second_header(&rows[place.skipped + 1..], candidates)
    {
        findings.note(format!(
            "Line {line} looks like units or a second header. It is read as a record, so remove it if it is one."
        ));
    }
    if !place.is_present || line > 1 {
        findings.settings.header_row = Some(Count(if place.is_present { line } else { 0 }.to_string()));
    }
    Ok(())
}

#[derive(Default)]
struct Seen {
    profiles: Vec<Profile>,
    unread: Unread,
    empty_rows: u64,
    /// The line of the last row, if that row looks like totals.
    totals_line: Option<u64>,
}

fn look_at(grid: &Grid, blank: &[Profile], candidates: &Candidates, quotes_are_rare: bool) -> Seen {
    let mut seen = Seen { profiles: blank.to_vec(), ..Seen::default() };
    let first_text =
        |row| (0..blank.len()).map(|column| grid.cell(row, column).text.trim()).find(|text| !text.is_empty());
    let filled: Vec<_> = (0..grid.rows).filter(|row| first_text(*row).is_some()).collect();
    seen.empty_rows = (grid.rows - filled.len()) as u64;
    for (column, profile) in seen.profiles.iter_mut().enumerate() {
        for cell in filled.iter().map(|row| grid.cell(*row, column)) {
            match cell.text {
                "" if quotes_are_rare && cell.form == Form::Quoted => profile.keep_as_text(""),
                "" => {}
                text => profile.observe(text, cell.form == Form::Native, candidates),
            }
        }
    }
    for fault in grid.faults.iter().filter(|fault| !fault.text.bytes().all(|byte| b",;\t| ".contains(&byte))) {
        seen.empty_rows -= 1;
        seen.unread.add(grid.line(fault.row), &fault.reason);
    }
    let is_totals = |text: &str| {
        ["total", "totals", "grand total", "sum", "summe", "totaal"]
            .contains(&&*text.trim_end_matches(':').to_lowercase())
    };
    seen.totals_line =
        filled.last().filter(|last| first_text(**last).is_some_and(is_totals)).map(|last| grid.line(*last));
    seen
}

/// With `quotes_are_rare`, the file quotes only where it must, so `""` is empty text and not a missing number.
fn fields(
    table: Table,
    candidates: &Candidates,
    evidence: Evidence,
    quotes_are_rare: bool,
    findings: &mut Findings,
) -> Result<Vec<Field>> {
    let Table { header, header_fault, mut pieces, .. } = table;
    let blank: Vec<_> = header.names.iter().map(|name| Profile::new(name, candidates)).collect();
    let mut all = Seen { profiles: blank.clone(), ..Seen::default() };
    if let Some((line, reason)) = header_fault {
        all.unread.add(line, &reason);
    }
    survey::in_parallel(
        || pieces.next(usize::MAX),
        |piece: Piece| look_at(&(piece.split)(), &blank, candidates, quotes_are_rare),
        |seen| {
            all.profiles.iter_mut().zip(seen.profiles).for_each(|(profile, later)| profile.merge(later));
            all.unread.merge(seen.unread);
            (all.empty_rows, all.totals_line) = (all.empty_rows + seen.empty_rows, seen.totals_line);
        },
    )?;
    all.unread.report(findings);
    if all.empty_rows > 0 && blank.len() > 1 && findings.settings.skip_empty_rows.is_none() {
        findings.settings.skip_empty_rows = Some(true);
        findings
            .note(format!("Rows without any value are skipped (skip_empty_rows). The file has {}.", all.empty_rows));
    }
    if let Some(line) = all.totals_line {
        findings.note(format!(
            "Line {line} looks like a row of totals. It is read as a record, so filter it out if it is one."
        ));
    }
    let types = decide::types(&all.profiles, candidates, evidence, findings);
    let has_names = (0..blank.len()).any(|index| header.is_named(index));
    let is_spare = |index: usize| {
        has_names && !header.is_named(index) && all.profiles[index].values == 0 && all.profiles[index].null_words < 2
    };
    let columns = header.names.iter().zip(types).enumerate().filter(|(index, _)| !is_spare(*index));
    Ok(columns.map(|(_, (name, ty))| Field::new(name.as_str(), ty)).collect())
}
