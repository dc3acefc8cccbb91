use std::sync::Arc;

use ::parquet::arrow::ArrowWriter;
use ::parquet::basic::{Compression, Encoding};
use ::parquet::file::properties::{WriterProperties, WriterPropertiesBuilder, WriterVersion};
use arrow::array::*;
use serde_json::json;

use super::*;

const VERSIONS: [WriterVersion; 2] = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];

fn stored<const N: usize>(columns: [(&str, ArrayRef); N]) -> Vec<u8> {
    stored_with(WriterProperties::builder(), columns)
}

fn stored_with<const N: usize>(chosen: WriterPropertiesBuilder, columns: [(&str, ArrayRef); N]) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(chosen.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn other_types_become_ours() {
    let map = MapArray::new_from_strings(["k"].into_iter(), &Int32Array::from(vec![7]), &[0, 1]).unwrap();
    let bytes = stored([
        ("Map", Arc::new(map)),
        ("List", Arc::new(ListArray::from_iter_primitive::<arrow::datatypes::Int8Type, [_; 0], _>([None]))),
        ("Time", Arc::new(Time32MillisecondArray::from(vec![3_600_500]))),
        ("Span", Arc::new(DurationSecondArray::from(vec![90_000]))),
        ("Big", Arc::new(UInt64Array::from(vec![u64::MAX]))),
        ("Bytes", Arc::new(BinaryArray::from_vec(vec![b"a"]))),
        ("At", Arc::new(TimestampNanosecondArray::from(vec![1000]))),
    ]);
    let expected = concat!(
        r#"{"Map":[{"key":"k","value":7}],"List":[],"Time":"01:00:00.500","Span":"1 day, 01:00:00","#,
        r#""Big":18446744073709551615,"Bytes":"a","At":"1970-01-01T00:00:00.000001Z"}"#
    );
    assert_eq!(add("in.parquet", bytes, json!({})).1, [expected]);
}

#[test]
fn a_value_fits_exactly_or_fails_its_record() {
    let bytes = stored([("A", Arc::new(Float64Array::from(vec![2.0, 0.125, f64::NAN])))]);
    let fits = |ty: &str| read("in.parquet", &bytes, json!({}), &format!("a {ty}")).unwrap();
    assert_eq!(fits("integer")[..2], [r#"{"a":2}"#, "in.parquet, row 2, column A: \"0.125\" does not fit integer"]);
    assert_eq!(fits("decimal(3)")[1], r#"{"a":0.125}"#);
    assert_mentions(&fits("decimal(2)")[1], &["does not fit"]);
    assert_mentions(&fits("double")[2], &["row 3", "NaN"]);
    assert_eq!(read("in.parquet", &bytes, json!({"null_values": ["NaN"]}), "A double").unwrap()[2], r#"{"A":null}"#);
    assert_mentions(read("in.parquet", &bytes, json!({}), "B text").unwrap_err(), &["no column B"]);
    assert_mentions(read("in.parquet", &bytes[9..], json!({}), "A double").unwrap_err(), &["in.parquet"]);
}

#[test]
fn a_time_without_a_zone_is_in_the_data_sets() {
    let bytes = stored([("At", Arc::new(TimestampSecondArray::from(vec![3600])))]);
    let records = read("in.parquet", bytes, json!({"time_zone": "Europe/Berlin"}), "At datetime").unwrap();
    assert_eq!(records, [r#"{"At":"1970-01-01T00:00:00Z"}"#]);
}

#[test]
fn a_giant_row_group_comes_in_pieces() {
    let (_folder, path) = file("in.parquet", stored([("N", Arc::new(Int64Array::from_iter_values(0..200_000)))]));
    let mut source = crate::open(&path, &FileSettings::default(), &schema("N integer")).unwrap();
    let sizes: Vec<_> = std::iter::from_fn(|| source.next(80_000).unwrap()).map(|morsel| morsel.rows).collect();
    assert_eq!(sizes, [80_000, 80_000, 40_000]);
}

#[test]
fn a_damaged_file_is_refused_by_name() {
    let bytes = stored([("T", Arc::new(StringArray::from(vec![Some("a"), None, Some("b")])))]);
    let refusals = (0..bytes.len()).filter_map(|at| {
        let mut damaged = bytes.clone();
        damaged[at] ^= 0x7f;
        read("in.parquet", damaged, json!({}), "T text").err()
    });
    assert!(refusals.inspect(|error| assert_mentions(error, &["in.parquet"])).count() > 10);
}

#[test]
fn delta_encoded_text_is_read_unless_it_counts_more_values_than_its_page() {
    let texts: StringArray = (0..1000).map(|at| (at % 7 > 0).then(|| "x".repeat(at * at % 40))).collect();
    for encoding in [Encoding::DELTA_BYTE_ARRAY, Encoding::DELTA_LENGTH_BYTE_ARRAY] {
        for version in VERSIONS {
            let chosen = WriterProperties::builder().set_dictionary_enabled(false).set_encoding(encoding);
            let mut bytes = stored_with(chosen.set_writer_version(version), [("T", Arc::new(texts.clone()))]);
            // The footer lists two encodings, each as twice its number. It now names the plain one for the values.
            let listed = [0x19, 0x25, 2 * Encoding::RLE as u8, 2 * encoding as u8];
            let named_at = bytes.windows(4).rposition(|list| list == listed).unwrap() + 3;
            bytes[named_at] = 0;
            assert_eq!(read("in.parquet", &bytes, json!({}), "T text").unwrap().len(), 1000);
            // Blocks of 128 in 4 parts, and 857 values.
            let count_at = bytes.windows(5).rposition(|head| head == [0x80, 1, 4, 0xd9, 6]).unwrap() + 3;
            bytes[count_at..count_at + 7].copy_from_slice(&[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f]);
            assert_mentions(read("in.parquet", bytes, json!({}), "T text").unwrap_err(), &["claims more values"]);
        }
    }
}

#[test]
fn packed_pages_of_each_kind_read_as_plain_ones() {
    let texts: ArrayRef =
        Arc::new(StringArray::from_iter((0..900).map(|at| (at > 400).then(|| format!("t{}", at % 9)))));
    let records = |chosen: WriterPropertiesBuilder| {
        let small_pages = chosen.set_write_batch_size(100).set_data_page_row_count_limit(100);
        read("in.parquet", stored_with(small_pages, [("T", texts.clone())]), json!({}), "T text").unwrap()
    };
    let plain = records(WriterProperties::builder());
    for codec in [Compression::GZIP(Default::default()), Compression::BROTLI(Default::default()), Compression::LZ4] {
        for version in VERSIONS {
            assert_eq!(records(WriterProperties::builder().set_compression(codec).set_writer_version(version)), plain);
        }
    }
}

#[test]
fn repeats_of_a_long_value_are_not_copied_and_come_in_pieces() {
    const ROWS: usize = 300;
    let long = BinaryViewArray::from_iter_values([vec![b'x'; 1 << 20]]);
    let repeats = arrow::compute::take(&long, &UInt32Array::from(vec![0; ROWS]), None).unwrap();
    let in_dictionary = WriterProperties::builder().set_dictionary_page_size_limit(2 << 20);
    let (_folder, path) = file("in.parquet", stored_with(in_dictionary, [("T", repeats)]));
    let mut source = crate::open(&path, &settings(json!({"null_values": ["-"]})), &schema("T text")).unwrap();
    let morsel = source.next(ROWS).unwrap().unwrap();
    assert_eq!(morsel.rows, 32);
    assert!((morsel.decode)().unwrap().columns[0].get_buffer_memory_size() < 2 << 20);
}

#[test]
fn columns_that_can_fail_no_record_are_left_for_later_and_read_the_same() {
    use flowloom_records::stream::Postponed;
    const ROWS: i64 = 9000;
    let instants = |last: i64| Arc::new(TimestampMillisecondArray::from_iter_values((1..ROWS).chain([last])));
    let small_pages = WriterProperties::builder().set_data_page_row_count_limit(1024);
    let bytes = stored_with(
        small_pages.set_compression(Compression::GZIP(Default::default())),
        [
            ("N", Arc::new(Int64Array::from_iter_values(0..ROWS))),
            ("Far", instants(i64::MAX / 2)),
            ("T", Arc::new(StringArray::from_iter((0..ROWS).map(|at| (at % 3 > 0).then(|| format!("t{}", at % 50)))))),
            ("At", instants(0)),
        ],
    );
    let ((_folder, path), schema) = (file("in.parquet", bytes), schema("N integer, Far datetime, T text, At datetime"));
    // As one morsel, and in several, between which a column comes to be read.
    for wanted_rows in [10_000, 100] {
        let [mut plain, mut lazy] = [(); 2].map(|()| crate::open(&path, &FileSettings::default(), &schema).unwrap());
        let (mut unread, mut failures) = (vec![0, 1, 2, 3], 0);
        while let Some(morsel) = plain.next(wanted_rows).unwrap() {
            let mut postponed = Postponed { unread: unread.clone(), columns: Vec::new() };
            let mut found = (lazy.next_postponing(wanted_rows, &mut postponed).unwrap().unwrap().decode)().unwrap();
            unread.retain(|index| *index != 1);
            assert_eq!(Vec::from_iter(postponed.columns.iter().map(|(index, _)| *index)), unread);
            postponed.columns.into_iter().for_each(|(index, decode)| found.columns.insert(index, decode().unwrap()));
            let expected = (morsel.decode)().unwrap();
            failures += found.failures.len();
            assert_eq!((found.columns, found.failures), (expected.columns, expected.failures));
            unread.retain(|index| *index != 2);
        }
        assert_eq!(failures, 1);
    }
}
