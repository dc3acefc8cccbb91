//! Cells pasted from a spreadsheet, or pasted JSON records.

use flowloom_model::data_set::{FileFormat, FileSettings, Formulas};
use flowloom_model::fields::Count;
use flowloom_model::{Result, SchemaRef, bail};
use flowloom_records::{Batch, json_write};
use serde_json::Value;

use crate::columns::Header;
use crate::csv::{Dialect, Head};
use crate::describe::{Description, describe_input};
use crate::input::Input;

fn format_and_settings(text: &str) -> (FileFormat, FileSettings) {
    let is_json = text.trim_start().starts_with(['[', '{']);
    let delimiter = (!is_json && text.contains('\t')).then(|| "\t".to_owned());
    let settings = FileSettings { delimiter, formulas: Some(Formulas::Keep), ..FileSettings::default() };
    (if is_json { FileFormat::Json } else { FileFormat::Csv }, settings)
}

/// A class for the text, and its records. What is ambiguous stays text, and the description's questions say so.
pub fn describe_cells(text: &str) -> Result<(Description, Vec<Value>)> {
    let (format, given) = format_and_settings(text);
    let (description, settings) = describe_input(Input::Pasted(text), format, &given)?;
    let records = records(text, format, &settings, &description.schema)?;
    Ok((description, records))
}

/// The text as records of `schema`. Columns go by name where a first row names properties, and else by position.
pub fn read_cells(text: &str, schema: &SchemaRef) -> Result<Vec<Value>> {
    let (format, mut given) = format_and_settings(text);
    if format == FileFormat::Json {
        return records(text, format, &given, schema);
    }
    let mut head = Head::open(Input::Pasted(text), format, &given)?;
    let dialect: Dialect = head.dialect(&given, schema, true)?;
    let first = head.rows(dialect, 1)?.pop().unwrap_or_default();
    let header = Header::new(first.texts());
    let own_name = |name: &str| (name.to_owned(), name.to_owned());
    let mut columns: indexmap::IndexMap<_, _> =
        schema.names().filter(|name| header.find(name).is_some()).map(own_name).collect();
    given.header_row = Some(Count(if columns.is_empty() { 0 } else { first.line }.to_string()));
    if columns.is_empty() {
        if first.cells.len() > schema.fields.len() {
            bail!(
                "the first row names no property of {}, and has more cells than it has properties",
                schema.class_label()
            );
        }
        columns = schema
            .names()
            .zip(1..=first.cells.len())
            .map(|(name, number)| (name.to_owned(), number.to_string()))
            .collect();
    }
    given.delimiter = Some(dialect.delimiter.setting());
    let found = describe_input(Input::Pasted(text), format, &given)?.1;
    // The class may hold as text what looks like numbers, and there "N/A" is a value.
    let null_values = found
        .null_values
        .filter(|_| records(text, format, &FileSettings { columns: Some(columns.clone()), ..given }, schema).is_err());
    records(text, format, &FileSettings { columns: Some(columns), null_values, ..found }, schema)
}

fn records(text: &str, format: FileFormat, settings: &FileSettings, schema: &SchemaRef) -> Result<Vec<Value>> {
    let (mut source, mut records) = (crate::open_input(Input::Pasted(text), format, settings, schema)?, Vec::new());
    while let Some(morsel) = source.next(usize::MAX)? {
        let decoded = (morsel.decode)()?;
        if let Some(failure) = decoded.failures.first() {
            bail!("{}", failure.message);
        }
        for record in json_write::record_texts(schema, &Batch::from_arrays(decoded.columns, 0, morsel.rows)) {
            records.push(serde_json::from_str(&record)?);
        }
    }
    Ok(records)
}
