use flowloom_records::json_read::RecordReader;
use flowloom_records::stream::Sink;
use flowloom_records::{Turn, Turnstile};
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::FileWriter;

const NAMES: [&str; 9] =
    ["a.csv", "a.tsv", "a.json", "a.jsonl", "a.parquet", "a.csv.gz", "a.json.zst", "a.jsonl.gz", "a.parquet.gz"];
const EVERY_TYPE: &str = "T text, I integer, D decimal(2), F double, B boolean, Day date, At datetime, L list";

fn batch(schema: &SchemaRef, records: &[String]) -> Batch {
    let mut reader = RecordReader::new(schema, 0);
    records.iter().for_each(|record| reader.push(record).unwrap());
    Batch::from_arrays(reader.finish(), 0, records.len())
}

fn numbered(numbers: std::ops::Range<usize>) -> Vec<String> {
    numbers.map(|number| format!(r#"{{"N":{number},"T":"text {}"}}"#, number % 3)).collect()
}

/// The file's bytes, and the records that it reads back as.
fn write(name: &str, given: Value, properties: &str, records: &[String]) -> (String, Vec<String>) {
    let ((_folder, path), settings, schema) = (file(name, "old"), settings(given), schema(properties));
    let writer = FileWriter::create(&path, &path, &settings, &schema).unwrap();
    writer.write(&batch(&schema, records), Turn::immediate()).unwrap();
    writer.finish().unwrap();
    (
        String::from_utf8_lossy(&std::fs::read(&path).unwrap()).into(),
        read_in_steps(&path, &settings, &schema, 5000).unwrap(),
    )
}

#[test]
fn csv_has_quotes_and_apostrophes_only_where_needed() {
    let records = [json!("=1+1"), json!("-12"), json!(""), json!(null), json!("'@x"), json!("a,\"b\""), json!(" c ")];
    let records = records.map(|text| format!(r#"{{"T":{text},"D":1.50}}"#));
    let (text, read) = write("a.csv", json!({}), "T text, D decimal(2)", &records);
    assert_eq!(text, "T,D\n'=1+1,1.50\n-12,1.50\n\"\",1.50\n,1.50\n''@x,1.50\n\"a,\"\"b\"\"\",1.50\n c ,1.50\n");
    assert_eq!(read, records);
    assert_eq!(write("a.csv", json!({"formulas": "keep"}), "T text", &records[..1]).0, "T\n=1+1\n");
    let nothing = [r#"{"I":null}"#.to_owned()];
    assert_eq!(write("a.csv", json!({}), "I integer", &nothing), ("I\n\"\"\n".into(), nothing.into()));
}

#[test]
fn csv_follows_the_settings() {
    let given = json!({"delimiter": ";", "decimal": ",", "date_format": "%d.%m.%Y", "time_zone": "Europe/Berlin", "header_row": 2,
        "columns": {"D": "Betrag", "Day": "Tag", "At": "Zeit"}});
    let records = [r#"{"D":2450.10,"Day":"2026-03-01","At":"2026-03-01T09:30:00Z"}"#.into()];
    let text = write("a.csv", given, "T text, D decimal(2), Day date, At datetime", &records).0;
    assert_eq!(text, "\nBetrag;Tag;Zeit\n2450,10;01.03.2026;01.03.2026 10:30:00\n");
}

#[test]
fn a_file_without_records_is_still_whole() {
    for name in NAMES {
        assert!(write(name, json!({}), EVERY_TYPE, &[]).1.is_empty(), "{name}");
    }
}

#[test]
fn every_format_continues_from_a_checkpoint_even_after_finishing() {
    let (settings, schema) = (FileSettings::default(), schema("N integer, T text"));
    for name in NAMES {
        let (_folder, path) = file(name, "");
        let write = |writer: &FileWriter, numbers| {
            writer.write(&batch(&schema, &numbered(numbers)), Turn::immediate()).unwrap()
        };
        let mut state = FileWriter::create(&path, &path, &settings, &schema).unwrap().checkpoint().unwrap();
        for kept in [0..3, 3..7000, 7000..7001] {
            let writer = FileWriter::resume(&path, &path, &settings, &schema, &state).unwrap();
            assert_eq!(writer.records(), kept.start as u64);
            write(&writer, kept);
            state = writer.checkpoint().unwrap();
            write(&writer, 90_000..90_100);
            writer.finish().unwrap();
        }
        FileWriter::resume(&path, &path, &settings, &schema, &state).unwrap().finish().unwrap();
        assert!(read_in_steps(&path, &settings, &schema, 100).unwrap() == numbered(0..7001), "{name}");
        std::fs::write(&path, "x").unwrap();
        assert!(FileWriter::resume(&path, &path, &settings, &schema, &state).is_err());
    }
}

#[test]
fn threads_fill_large_row_groups_in_order() {
    let ((_folder, path), schema, turnstile) = (file("a.parquet", ""), schema("N integer"), Turnstile::default());
    let writer = FileWriter::create(&path, &path, &FileSettings::default(), &schema).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..3 {
            let (writer, turnstile) = (&writer, &turnstile);
            scope.spawn(move || {
                for ticket in (thread..300).step_by(3) {
                    let numbers = arrow::array::Int64Array::from_iter_values(ticket * 1000..ticket * 1000 + 1000);
                    let batch = Batch::from_arrays(vec![std::sync::Arc::new(numbers)], 0, 1000);
                    writer.write(&batch, turnstile.turn(ticket as u64, true)).unwrap();
                }
            });
        }
    });
    writer.finish().unwrap();
    let mut source = crate::open(&path, &FileSettings::default(), &schema).unwrap();
    let groups: Vec<_> =
        std::iter::from_fn(|| source.next(100_000).unwrap()).map(|morsel| (morsel.decode)().unwrap()).collect();
    let numbers = groups.iter().flat_map(|group| group.columns[0].to_data().buffer::<i64>(0).to_vec());
    assert!(numbers.eq(0..300_000));
    assert_eq!(groups.len(), 3);
}

#[test]
fn parquet_text_may_outgrow_its_dictionary() {
    let text = |row: usize| match row {
        ..17_000 => Value::Null,
        17_000..20_000 => ["a", "a text too long for a view"][row % 2].into(),
        _ => format!("{row:0100}").into(),
    };
    let record =
        |row| format!(r#"{{"T":{},"D":{}}}"#, text(row), [json!(row), json!(-1), json!(-1), Value::Null][row % 4]);
    let records: Vec<_> = (0..36_000).map(record).collect();
    assert!(write("a.parquet", json!({}), "T text, D decimal(0)", &records).1 == records);
}

#[test]
fn xlsx_is_not_written() {
    let (_folder, path) = file("a.xlsx", "kept");
    assert_mentions(
        FileWriter::create(&path, &path, &FileSettings::default(), &schema("T text")).err().unwrap(),
        &["only be read"],
    );
    assert_eq!(std::fs::read(path).unwrap(), b"kept");
}

fn any_record() -> impl Strategy<Value = String> {
    let text = "[a=+'\" ,;|\t\r\n1é-]{0,14}";
    let numbers = (any::<i64>(), -10i128.pow(37)..10i128.pow(37), -1e30..1e30, any::<bool>());
    let times = (-700_000..2_900_000, -1e15 as i64..4e15 as i64, 0..3);
    (text, numbers, times, prop::collection::vec(text, 0..3), any::<u8>()).prop_map(|(text, numbers, times, list, nulls)| {
        let (integer, cents, double, flag) = numbers;
        let day = chrono::NaiveDate::from_epoch_days(times.0).unwrap();
        let at = chrono::DateTime::from_timestamp_micros(times.1 - times.1 % [1, 1_000_000, 60_000_000][times.2 as usize]);
        let values = json!({"T": text, "I": integer, "D": format!("{cents}e-2"), "F": double, "B": flag, "Day": day, "At": at, "L": list});
        let kept = values.as_object().unwrap().clone().into_iter().enumerate().filter(|(index, _)| nulls >> index & 1 == 1);
        kept.map(|(_, member)| member).collect::<Value>().to_string()
    })
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn what_is_written_reads_back(records in prop::collection::vec(any_record(), 1..40)) {
        let expected = json_write::record_texts(&schema(EVERY_TYPE), &batch(&schema(EVERY_TYPE), &records));
        let spelled = [
            json!({"decimal": ",", "date_format": "%d/%m/%y %H:%M", "time_zone": "America/New_York", "encoding": "windows-1252"}),
            json!({"delimiter": "-", "header_row": 0, "date_format": "%b %d, %Y"}),
            json!({"delimiter": "whitespace", "null_values": ["NULL"], "formulas": "keep", "time_zone": "Asia/Kolkata"}),
        ];
        let plain = NAMES.map(|name| (name, json!({})));
        for (name, given) in plain.into_iter().chain(spelled.into_iter().flat_map(|given| [("a.csv", given.clone()), ("a.json", given)])) {
            prop_assert_eq!(&write(name, given.clone(), EVERY_TYPE, &records).1, &expected, "{} {}", name, given);
        }
    }
}
