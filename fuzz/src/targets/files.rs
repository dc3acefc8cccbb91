//! A file is refused, or it gives well-formed records, the same ones however many are asked for at a time.

use std::io::{Cursor, Write};
use std::path::Path;

use flowloom_formats::{ReadSeek, Stored};
use flowloom_model::data_set::FileSettings;
use flowloom_model::{JsonObject, Result, SchemaRef};
use flowloom_records::{Batch, arrays, json_write};

use super::customer;

/// A few bytes of Parquet can stand for any number of records.
const ENOUGH_RECORDS: usize = 5000;

struct InMemory<'a>(&'a str, &'a [u8]);

impl Stored for InMemory<'_> {
    fn path(&self) -> &Path {
        Path::new(self.0)
    }

    fn open(&self) -> Result<Box<dyn ReadSeek>> {
        Ok(Box::new(Cursor::new(self.1.to_vec())))
    }
}

pub fn read(name: &str, input: &[u8]) {
    let file = InMemory(name, input);
    _ = records(&file, &FileSettings::default(), &customer(), usize::MAX);
    let Ok(described) = flowloom_formats::describe(&file, &FileSettings::default()) else { return };
    described.classes("Found", &mut str::to_owned);
    let settings: JsonObject = described.settings.into_iter().chain([("path".into(), name.into())]).collect();
    let settings = serde_json::from_value(settings.into()).unwrap();
    if let [Ok(whole), Ok(in_steps)] = [usize::MAX, 1].map(|step| records(&file, &settings, &described.schema, step)) {
        assert_eq!(whole, in_steps);
    }
}

/// Each as JSON or, if it failed, as its message.
fn records(file: &InMemory, settings: &FileSettings, schema: &SchemaRef, step: usize) -> Result<Vec<String>> {
    let (mut source, mut all) = (flowloom_formats::open(file, settings, schema)?, Vec::new());
    while all.len() < ENOUGH_RECORDS
        && let Some(morsel) = source.next(step)?
    {
        let decoded = (morsel.decode)()?;
        for (column, field) in decoded.columns.iter().zip(&schema.fields) {
            column.to_data().validate_full().unwrap();
            assert_eq!((column.len(), column.data_type()), (morsel.rows, &arrays::data_type(&field.ty)));
        }
        let mut texts = json_write::record_texts(schema, &Batch::from_arrays(decoded.columns, 0, morsel.rows));
        decoded.failures.into_iter().for_each(|failure| texts[failure.index] = failure.message);
        all.extend(texts);
    }
    all.truncate(ENOUGH_RECORDS);
    Ok(all)
}

/// The sample workbook with this XML as its sheet. A change to the packed bytes would only fail their checksum.
pub fn workbook_around(sheet: &[u8]) -> Vec<u8> {
    const SHEET: &str = "xl/worksheets/sheet1.xml";
    let mut sample = zip::ZipArchive::new(Cursor::new(include_bytes!("../../kept/workbook/customers.xlsx"))).unwrap();
    let mut workbook = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let replaced = sample.index_for_name(SHEET);
    for index in (0..sample.len()).filter(|index| Some(*index) != replaced) {
        workbook.raw_copy_file(sample.by_index_raw(index).unwrap()).unwrap();
    }
    let unpacked = zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    workbook.start_file(SHEET, unpacked).unwrap();
    workbook.write_all(sheet).unwrap();
    workbook.finish().unwrap().into_inner()
}
