use std::io::{Cursor, Write};

use serde_json::json;

use super::*;

/// A workbook of named sheets. A cell is a text, a number, or `@` and a serial date; `|` parts cells.
fn workbook(sheets: &[(&str, &[&str])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut part = |name: &str, xml: String| {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(xml.as_bytes()).unwrap();
    };
    let schemas = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let (mut listed, mut links) = (String::new(), String::new());
    for (id, (name, rows)) in sheets.iter().enumerate() {
        listed += &format!(r#"<sheet name="{name}" sheetId="{id}" r:id="r{id}"/>"#);
        links += &format!(r#"<Relationship Id="r{id}" Type="{schemas}/worksheet" Target="worksheets/{id}.xml"/>"#);
        let cell = |text: &str| match text.strip_prefix('@') {
            Some(serial) => format!(r#"<c s="1"><v>{serial}</v></c>"#),
            None if text.parse::<f64>().is_ok() => format!("<c><v>{text}</v></c>"),
            None => format!(r#"<c t="inlineStr"><is><t>{text}</t></is></c>"#),
        };
        let rows: String =
            rows.iter().map(|row| format!("<row>{}</row>", row.split('|').map(cell).collect::<String>())).collect();
        part(&format!("xl/worksheets/{id}.xml"), format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"));
    }
    let main = format!(r#"<Relationship Id="r" Type="{schemas}/officeDocument" Target="xl/workbook.xml"/>"#);
    part("_rels/.rels", format!("<Relationships>{main}</Relationships>"));
    part("xl/workbook.xml", format!(r#"<workbook xmlns:r="{schemas}"><sheets>{listed}</sheets></workbook>"#));
    part("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>"));
    part(
        "xl/styles.xml",
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>"#.into(),
    );
    zip.finish().unwrap().into_inner()
}

fn sales() -> Vec<u8> {
    let rows = ["Sales", "", "|Day|Sum|Opens", "|@46082|1.234|@0.5", "", "|25.03.2026|2,5"];
    workbook(&[("Notes", &["Read me"]), ("Sales", &rows)])
}

#[test]
fn the_table_is_found_and_native_values_keep_their_meaning() {
    let (description, records) = add("in.xlsx", sales(), json!({}));
    assert_eq!(
        records,
        [r#"{"Day":"2026-03-01","Sum":1.234,"Opens":"12:00:00"}"#, r#"{"Day":"2026-03-25","Sum":2.500,"Opens":null}"#]
    );
    assert_eq!(description.questions[0].choices.len(), 2);
}

#[test]
fn messages_name_the_sheet_setting_or_the_row() {
    let read = |given| read("in.xlsx", sales(), given, "Sum decimal(2)");
    assert_mentions(read(json!({})).unwrap_err(), &["no column Sum", "header_row and sheet"]);
    assert_mentions(read(json!({"sheet": "Other"})).unwrap_err(), &["Notes, Sales"]);
    assert_mentions(&read(json!({"sheet": "sales", "header_row": 3})).unwrap()[0], &["line 4", "Sum", "1.234"]);
}
