use flowloom_records::scalar_read;
use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::chunks::MAX_RECORD_BYTES;
use crate::digits;

const ITEM: &str = "Code text, Qty integer";
const TWO_ITEMS: [&str; 2] = [r#"{"Code":"é","Qty":1}"#, r#"{"Code":"b","Qty":null}"#];

fn csv(text: impl AsRef<[u8]>) -> Vec<String> {
    read("in.csv", text, json!({}), ITEM).unwrap()
}

#[test]
fn the_header_gives_the_delimiter_and_any_line_end_will_do() {
    for text in [
        "Code,Qty\né,1\nb,\n",
        "\u{feff} code ;x,y;QTY\r\né;0,5;1\r\nb;;\r\n",
        "Qty\tCode\r1\té\r\r\tb",
        "\n\nCode|Qty\r\né|1\n  \nb|\r\n\n",
        "sep=:\nCode:Qty\né: 1\nb:\"\"",
        "Qty, Code\n1, é\n, \"b\"",
    ] {
        assert_eq!(csv(text), TWO_ITEMS, "{text:?}");
    }
}

#[test]
fn settings_place_the_header_and_the_columns() {
    for (text, given) in [
        (
            "A \"title\n\nNo.,Name\n1,é\nN/A,b",
            json!({"header_row": 3, "columns": {"Code": "name", "Qty": "No."}, "null_values": ["N/A"]}),
        ),
        ("é,1,x\nb,,y", json!({"header_row": 0})),
        ("1,x,é\n,y,b", json!({"header_row": 0, "columns": {"Code": "3", "Qty": "Column1"}})),
        (" Code  Qty\r\n  é \t 1 \r\n b \"\"", json!({"delimiter": "whitespace"})),
    ] {
        assert_eq!(read("in.txt", text, given, ITEM).unwrap(), TWO_ITEMS, "{text:?}");
    }
}

#[test]
fn a_bad_row_fails_alone_with_its_physical_line() {
    let records = csv("Code,Qty\n\"a\r\nb\",1\n\nc,7.5\nd\ne,1,2\n\"open,1\nf,2\n\"g\",3\n5\" nail,4\n\"end,5\nh,6");
    assert_eq!(records[0], r#"{"Code":"a\r\nb","Qty":1}"#);
    assert_eq!(records[1], "in.csv, line 5, column Qty: \"7.5\" does not fit integer");
    assert_mentions(&records[2], &["line 6", "too few"]);
    assert_mentions(&records[3], &["line 7", "too many"]);
    assert_mentions(&records[4], &["line 8", "never closed"]);
    assert_eq!(records[5..8], [r#"{"Code":"f","Qty":2}"#, r#"{"Code":"g","Qty":3}"#, r#"{"Code":"5\" nail","Qty":4}"#]);
    assert_mentions(&records[8], &["line 12", "never closed"]);
    assert_eq!(records[9..], [r#"{"Code":"h","Qty":6}"#]);
}

#[test]
fn rows_whose_errors_cancel_out_still_fail() {
    let records = csv("Code,Qty\na\n1,b,2\n");
    assert_mentions(records.join(" "), &["line 2: the row has too few", "line 3: the row has too many"]);
}

#[test]
fn messages_name_the_setting_that_helps() {
    let text = "A;B;C;D\n1,5;;;\n;31.01.2026;;\n;;n/a;\n;;;1,234\n";
    let records = read("in.csv", text, json!({}), "A double, B date, C integer, D decimal(3)").unwrap();
    for (record, setting) in records.iter().zip(["decimal to \",\"", "date_format", "null_values", "set decimal"]) {
        assert_mentions(record, &[setting]);
    }
    assert_mentions(&csv("Code;Qty\na;1.000")[0], &["1.000", "set decimal"]);
    assert_mentions(
        read("in.csv", "Code,Qyt\n", json!({}), ITEM).unwrap_err(),
        &["in.csv", "no column Qty", "columns"],
    );
    assert_mentions(read("in.csv", "Code,Qty,Qty\n", json!({}), ITEM).unwrap_err(), &["two columns", "Qty_2"]);
    assert_mentions(read("in.csv", "", json!({}), ITEM).unwrap_err(), &["empty"]);
}

#[test]
fn text_is_decoded_as_the_mark_or_the_setting_says() {
    let latin = b"Code,Qty\n\xe9,1\nb,\n";
    assert_mentions(&csv(latin)[0], &["line 2", "encoding"]);
    assert_eq!(csv(latin)[1], TWO_ITEMS[1]);
    assert_eq!(read("in.csv", latin, json!({"encoding": "latin1"}), ITEM).unwrap(), TWO_ITEMS);
    assert_mentions(&read("in.csv", latin, json!({"encoding": "shift_jis"}), ITEM).unwrap()[0], &["Shift_JIS"]);
    let wide: Vec<u8> = "\u{feff}Code,Qty\né,1\nb,\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(csv(&wide), TWO_ITEMS);
    assert_mentions(read("in.csv", &wide[2..], json!({}), ITEM).unwrap_err(), &["encoding"]);
}

#[test]
fn a_record_past_the_limit_is_refused() {
    let text = format!("Code,Qty\na,1\n\"b,2\n{}", "c".repeat(MAX_RECORD_BYTES));
    assert_mentions(read("in.csv", text, json!({}), ITEM).unwrap_err(), &["line 3", "32 MB", "quote"]);
}

#[test]
fn a_compressed_file_that_is_cut_short_is_refused() {
    let packed = zstd::bulk::compress(b"Code,Qty\na,1\n", 1).unwrap();
    assert_eq!(read("in.CSV.zst", &packed, json!({}), ITEM).unwrap().len(), 1);
    assert!(read("in.csv.zst", &packed[..packed.len() - 2], json!({}), ITEM).is_err());
}

#[test]
fn an_object_around_the_records_is_not_read_as_a_record_of_nulls() {
    let wrapped = read("in.json", r#"{"total": 1, "rows": [{"Code": "a"}]}"#, json!({}), ITEM);
    assert_mentions(wrapped.unwrap_err(), &["not an array", "rows"]);
    let single = read("in.json", r#"{"code": "a", "rows": []}"#, json!({}), ITEM);
    assert_eq!(single.unwrap(), [r#"{"Code":"a","Qty":null}"#]);
}

#[test]
fn json_is_an_array_or_lines() {
    let given = || json!({"columns": {"Code": "a]b", "Qty": "n"}});
    let items = [r#"{"a]b": "é", "n": 1, "x": ["\"}\\", {}]}"#, r#"{"a]b": "b"}"#];
    assert_eq!(read("in.json", format!(" [\n{},\r\n{}]\n", items[0], items[1]), given(), ITEM).unwrap(), TWO_ITEMS);
    assert_eq!(read("in.jsonl", items.join("\r\n \n"), given(), ITEM).unwrap(), TWO_ITEMS);
    assert_mentions(
        &read("in.json", "[{},\n\n7]", json!({}), ITEM).unwrap()[1],
        &["line 3, record 2", "not a JSON object"],
    );
    assert_mentions(&read("in.jsonl", r#"{"Code": "é", "Qty": NaN}"#, json!({}), ITEM).unwrap()[0], &["NaN"]);
    for cut_short in ["[{}, {\"Code\": ", "[{}", ""] {
        assert!(read("in.json", cut_short, json!({}), ITEM).is_err(), "{cut_short}");
    }
    let deep = format!("{{\"x\": {}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(read("in.jsonl", deep, json!({}), ITEM).unwrap(), [r#"{"Code":null,"Qty":null}"#]);
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn chunk_size_changes_nothing(
        rows in prop::collection::vec(("[a-cé]{0,15},[0-9]{0,3}", "[a,\"\r\n é]{0,5}", 0..150), 0..900),
        line_end in "\n|\r\n",
    ) {
        let rows = rows.into_iter().map(|(plain, odd, dice)| if dice == 0 { odd } else { plain } + &line_end);
        let (_folder, path) = file("in.csv", format!("Code,Qty\n{}", rows.collect::<String>()));
        let read = |wanted_rows| read_in_steps(&path, &FileSettings::default(), &schema(ITEM), wanted_rows).unwrap();
        prop_assert_eq!(read(1), read(100_000));
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn quick_numbers_agree_with_the_general_reader(text in "-?[0-9]{0,12}[.:/]?[0-9]{0,9}", after in "[,.0-9]{20}", places in 0..9u8) {
        let (padded, len) = (format!("{text}\n{after}").into_bytes(), text.len());
        prop_assert!(digits::integer(&padded, 0, len).is_none_or(|value| Some(value) == scalar_read::integer(&text)));
        prop_assert!(digits::double(&padded, 0, len, b'.').is_none_or(|value| Some(value) == scalar_read::double(&text)));
        let decimal = digits::decimal(&padded, 0, len, b'.', places);
        prop_assert!(decimal.is_none_or(|value| Some(value) == scalar_read::decimal(&text, places)));
    }

    #[test]
    fn quick_dates_agree_with_the_general_reader(text in "[0-9]{4}-[01][0-9]-[0-3][0-9]T[0-2][0-9]:[0-6][0-9]:[0-5][0-9]Z") {
        let is_left_to_it = text.starts_with("0000") || text[5..].starts_with("02-29");
        let general = scalar_read::datetime(&text, chrono_tz::Tz::UTC);
        let quick = digits::datetime(text.as_bytes(), 0, 20, false);
        prop_assert!(quick == general || quick.is_none() && is_left_to_it);
    }
}
