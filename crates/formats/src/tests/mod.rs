//! The crate's behaviour, seen through its public functions on files that the tests make.

mod describing;
mod parquet;
mod reading;
mod sheets;
mod writing;

use std::path::{Path, PathBuf};

use flowloom_model::data_set::FileSettings;
use flowloom_model::{Field, Result, Schema, SchemaRef, Type};
use flowloom_records::{Batch, json_write};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;
use tempfile::TempDir;

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// From `"Code text, Qty integer"`.
fn schema(properties: &str) -> SchemaRef {
    let field = |property: &str| {
        let (name, ty) = property.rsplit_once(' ').unwrap();
        Field::new(name, Type::parse_scalar(ty).unwrap_or(Type::list_of(Type::Text)))
    };
    Schema::new(None, properties.split(", ").map(field).collect())
}

fn settings(mut settings: Value) -> FileSettings {
    settings["path"] = "".into();
    serde_json::from_value(settings).unwrap()
}

fn file(name: &str, bytes: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    (folder, path)
}

/// Each record as JSON text or, if it failed, as its message.
fn read_in_steps(path: &Path, settings: &FileSettings, schema: &SchemaRef, wanted_rows: usize) -> Result<Vec<String>> {
    let (mut source, mut all) = (crate::open(&path, settings, schema)?, Vec::new());
    while let Some(morsel) = source.next(wanted_rows)? {
        let decoded = (morsel.decode)()?;
        for (column, field) in decoded.columns.iter().zip(&schema.fields) {
            column.to_data().validate_full().unwrap();
            assert_eq!(
                (column.len(), column.data_type()),
                (morsel.rows, &flowloom_records::arrays::data_type(&field.ty))
            );
        }
        let mut records = json_write::record_texts(schema, &Batch::from_arrays(decoded.columns, 0, morsel.rows));
        decoded.failures.into_iter().for_each(|failure| records[failure.index] = failure.message);
        all.extend(records);
    }
    Ok(all)
}

fn read(name: &str, bytes: impl AsRef<[u8]>, given: Value, properties: &str) -> Result<Vec<String>> {
    read_in_steps(&file(name, bytes).1, &settings(given), &schema(properties), 10_000)
}

/// The description, and the records that its class and settings give.
fn add(name: &str, bytes: impl AsRef<[u8]>, given: Value) -> (crate::Description, Vec<String>) {
    let (_folder, path) = file(name, bytes);
    let description = crate::describe(&path, &settings(given)).unwrap();
    let records = read_in_steps(&path, &settings(description.settings.clone().into()), &description.schema, 10_000);
    (description, records.unwrap_or_else(|error| vec![error.to_string()]))
}

fn types(description: &crate::Description) -> String {
    description.schema.fields.iter().map(|field| field.ty.to_string()).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn assert_mentions(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{text} lacks one of {words:?}");
}
