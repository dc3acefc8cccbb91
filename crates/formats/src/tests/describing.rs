use proptest::prelude::*;
use serde_json::json;

use super::*;

fn column(values: &[&str]) -> String {
    types(&add("in.tsv", format!("Value\tOther\n{}\tx\n", values.join("\tx\n")), json!({})).0).replace(" text", "")
}

#[test]
fn codes_stay_text_and_numbers_keep_every_digit() {
    for codes in [
        ["00420", "1"],
        ["1", "N-12"],
        ["+31612345678", "1"],
        ["9223372036854775808", "1"],
        ["12E3", "1"],
        ["NO", "NO"],
        ["612 345 678", "687 654 321"],
    ] {
        assert_eq!(column(&codes), "text", "{codes:?}");
    }
    assert_eq!(column(&["-1", "9223372036854775807"]), "integer");
    assert_eq!(column(&["1.10", "20", "N/A"]), "decimal(2)");
    assert_eq!(column(&["0.30000000000000004", "1.5e-7"]), "double");
    assert_eq!(column(&["0.12345678901234567890123"]), "decimal(23)");
    assert_eq!(column(&["TRUE", "false"]), "boolean");
    assert_eq!(column(&["2026-01-31", "2026-01-31 10:00"]), "datetime");
    assert_eq!(column(&["2026-01-31T10:00:00.123456789Z"]), "text");
}

#[test]
fn the_whole_file_counts() {
    let text = format!("A,B\n{}N-12,2.125\n", "1234567,1234567\n".repeat(60_000));
    let (_folder, path) = file("in.csv", text);
    assert_eq!(types(&crate::describe(&path, &FileSettings::default()).unwrap()), "text decimal(3)");
}

#[test]
fn files_as_people_save_them_give_the_clean_records() {
    let clean = add("in.csv", "Name,Sum,Day\na,1234.50,2026-03-25\nb,-0.20,2026-04-03\n", json!({})).1;
    assert_eq!(clean[1], r#"{"Name":"b","Sum":-0.20,"Day":"2026-04-03"}"#);
    for text in [
        "Name;Sum;Day\r\na;1.234,50;25.03.2026\r\nb;-0,20;03.04.2026\r\n",
        "sep=;\nName;Sum;Day;\na;1\u{a0}234,50;25 Mar 2026;\nb;−0,20;3 April 2026;\n",
        "Sales report\n\nName,Sum,Day\na,\"1,234.50\",3/25/2026\nb,(0.20),4/3/2026\n",
        "Sales,,\nMade:,2026-05-01,\n,,\nName,Sum,Day\na,1234.50,2026/03/25\nb,0.20-,2026/04/03",
        "Name,Sum,Day\na,\"$1,234.50\",2026-03-25\n,,\nb,-$0.20,2026-04-03\n\"\",\"\",\"\"\n,\n",
        " Name     Sum       Day\n    a 1234.50  20260325\n    b   -0.20  20260403\n",
    ] {
        let (description, records) = add("in.csv", text, json!({}));
        assert_eq!((&records, description.questions), (&clean, Vec::new()), "{text}");
    }
}

#[test]
fn what_is_ambiguous_stays_text_until_it_is_answered() {
    for (text, unanswered, answered) in [
        (&b"A;B\n03/04/2026;x\n"[..], "\"03/04/2026\"", "\"2026-04-03\""),
        (b"A;B\n1.234;x\n", "\"1.234\"", "1.234"),
        (b"A,B\n\"1,234\",x\n", "\"1,234\"", "1234"),
        (b"A,B\nNA,x\n1,NA\n", "\"NA\"", "null"),
        (b"A,B\n\xe9,x\n", "encoding", "\"é\""),
    ] {
        let (description, records) = add("in.csv", text, json!({}));
        assert_mentions(&records[0], &[unanswered]);
        let (description, records) = add("in.csv", text, description.questions[0].choices[0].settings.clone().into());
        assert_eq!((&*records[0], description.questions), (&*format!(r#"{{"A":{answered},"B":"x"}}"#), Vec::new()));
    }
}

#[test]
fn one_column_settles_another() {
    let records = add("in.csv", "A;B;C;D\n03/04/2026;25/04/2026 10:00;1.234;0,5\n", json!({})).1;
    assert_eq!(records, [r#"{"A":"2026-04-03","B":"2026-04-25T10:00:00Z","C":1234,"D":0.5}"#]);
}

#[test]
fn empty_quotes_are_text_unless_the_file_quotes_more_than_it_must() {
    assert_eq!(add("in.csv", "A,B\n1,\"\"\n2,3\n", json!({})).1[0], r#"{"A":1,"B":""}"#);
    assert_eq!(add("in.csv", "\"A\",\"B\"\n\"1\",\"\"\n\"2\",\"x\"\n", json!({})).1[0], r#"{"A":1,"B":null}"#);
}

#[test]
fn rows_that_may_not_be_records_are_pointed_out() {
    let notes = add("in.csv", "Name,Weight\n,kg\na,1\nb,2\nTotal,3\nc\nTotal,3\n", json!({})).0.notes.join(" ");
    assert_mentions(
        notes,
        &["Line 2 looks like units", "line 6: the row has too few", "Line 7 looks like a row of totals"],
    );
}

#[test]
fn headers_may_be_odd_or_absent() {
    assert_eq!(add("in.csv", ",A,A\n1,x,y\n", json!({})).1, [r#"{"Column1":1,"A":"x","A_2":"y"}"#]);
    assert_eq!(add("in.csv", "Land,2025,2026\nNL,1,2\n", json!({})).1, [r#"{"Land":"NL","2025":1,"2026":2}"#]);
    assert_eq!(add("in.csv", "a,1\nb,2\n", json!({})).1[0], r#"{"Column1":"a","Column2":1}"#);
    assert_eq!(add("in.csv", "Sum\n2,5\n3,25\n", json!({})).1[0], r#"{"Sum":2.50}"#);
    assert_eq!(add("in.csv", "Full name\nSmith, Jo\nDoe, Al\n", json!({})).1[0], r#"{"Full name":"Smith, Jo"}"#);
    assert_eq!(add("in.csv", "Full name\nJo Smith\nAl Doe\n", json!({})).1[0], r#"{"Full name":"Jo Smith"}"#);
}

#[test]
fn nested_json_gets_embedded_classes() {
    let text = r#"{"Zip": "12", "At": {"Day": "2026-01-31"}, "Items": [[{"Sum": 1.5}]]}
        {"zip": "13", "Items": [[{"Sum": 2.25, "Big": 18446744073709551616}]]}"#;
    let description = add("in.json", text, json!({})).0;
    let classes = description.classes("In", &mut |wanted| wanted.to_owned());
    let properties: Vec<_> = classes.iter().map(|class| class["properties"].clone()).collect();
    let record = json!({"Zip": "text", "At": "page(In_At)", "Items": "list(list(In_Items))"});
    assert_eq!(properties, [record, json!({"Day": "date"}), json!({"Sum": "decimal(2)", "Big": "decimal(0)"})]);
    let deep = file("in.jsonl", format!("{{\"x\": {}{}}}", "[".repeat(9000), "]".repeat(9000)));
    assert_mentions(crate::describe(&deep.1, &FileSettings::default()).unwrap_err(), &["nested deeper"]);
}

#[test]
fn pasted_cells_go_by_name_or_by_position() {
    let item = schema("Code text, Sum decimal(1), More text");
    let expected = [json!({"Code": "007", "Sum": 1.5, "More": null})];
    for text in ["sum\tCode\n1,5\t007", "007\t1.5\n", r#"[{"Code": "007", "Sum": 1.5}]"#] {
        assert_eq!(crate::read_cells(text, &item).unwrap(), expected, "{text}");
    }
    assert_mentions(crate::read_cells("a\tb", &item).unwrap_err(), &["line 1", "Sum"]);
    assert_eq!(crate::describe_cells("Code\tSum\n007\t1,5\n").unwrap().1, [json!({"Code": "007", "Sum": 1.5})]);
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_value_fits_the_class_that_was_made_for_it(
        cells in prop::collection::vec(
            "[-+(€]?[0-9]{1,4}([., ][0-9]{1,3}){0,2}[)€]?|[0-3][0-9][./][01][0-9][./](20)?26( 10:00)?|2026-01-31|N/A|-|true|1e5|é|",
            6,
        ),
    ) {
        let text = format!("A;B;C\n{}\n{}\n", cells[..3].join(";"), cells[3..].join(";"));
        let records = add("in.csv", &text, json!({"delimiter": ";", "header_row": 1})).1;
        prop_assert!(records.iter().all(|record| record.starts_with('{')), "{text} {records:?}");
    }

    #[test]
    fn any_text_is_described_or_refused_by_name(text in "[a1,;\t \"\r\né{}:\\[\\]]{0,30}", name in "in\\.(csv|json|jsonl)") {
        let (_folder, path) = file(&name, text);
        let read = crate::describe(&path, &FileSettings::default())
            .and_then(|found| read_in_steps(&path, &settings(found.settings.into()), &found.schema, 1));
        prop_assert!(read.err().is_none_or(|error| error.to_string().starts_with(&name)));
    }
}
