//! An expression is marked within its text, or it gives each record the same value alone as among others.

use std::sync::LazyLock;

use flowloom_expr::{
    Clock, Compiler, Expr, Failures, Frame, Probe, Scope, complete, condition_rows, condition_text, summary,
};
use flowloom_model::Schema;
use flowloom_records::json_read::RecordReader;
use flowloom_records::{Batch, arrays, json_write};

use super::{CUSTOMERS, customer};

const CLOCK: Clock = Clock { now: 1_772_407_800_000_000, seed: 7 };

static RECORDS: LazyLock<Batch> = LazyLock::new(|| {
    let lines: Vec<_> = include_str!("../../kept/json/customers.jsonl").lines().collect();
    let mut reader = RecordReader::new(&customer(), lines.len());
    lines.iter().for_each(|line| reader.push(line).unwrap());
    Batch::from_arrays(reader.finish(), 0, lines.len())
});

pub fn expression(input: &[u8]) {
    let Ok(text) = str::from_utf8(input) else { return };
    let (scope, length) = (Scope::new(customer(), Schema::empty()), text.chars().count());
    let mut compiler = Compiler::new(&CUSTOMERS, "shape");
    compiler.explains = true;
    let expression = compiler.expression("value", text, &scope);
    for [start, end] in compiler.faults.iter().filter_map(|fault| fault.span) {
        assert!(start <= end && end <= length, "a marker lies outside the text");
    }
    summary(text);
    if let Some(written) = condition_rows(text).map(|rows| condition_text(&rows)) {
        assert_eq!(condition_rows(&written).map(|rows| condition_text(&rows)).as_ref(), Some(&written));
    }
    let probe =
        Probe { field: String::new(), scope, target: None, arguments: None, aggregates: false, in_place: false };
    for cursor in [length / 2, length] {
        let offered = complete(&CUSTOMERS, &probe, text, cursor);
        assert!(offered.from <= offered.to && offered.to <= length, "a completion lies outside the text");
    }
    if !compiler.faults.iter().any(|fault| fault.is_error()) {
        let alone = (0..RECORDS.len()).flat_map(|row| outcomes(&expression, &RECORDS.slice(row, 1)));
        assert_eq!(outcomes(&expression, &RECORDS), alone.collect::<Vec<_>>());
    }
}

fn outcomes(expression: &Expr, records: &Batch) -> Vec<Result<String, String>> {
    let (parameters, mut failures) = (Batch::from_arrays(Vec::new(), 0, 1), Failures::new(records.len()));
    let frame = Frame::new(records, &parameters, CLOCK);
    let values = expression.evaluate(&frame, &mut failures);
    assert_eq!((values.len(), values.data_type()), (records.len(), &arrays::data_type(expression.ty())));
    if records.len() == 1 {
        _ = (expression.reasons(&frame), expression.stated(&frame));
    }
    let write = json_write::value_writer(&values);
    let outcome = |row| match failures.reason(row) {
        Some(reason) => Err(reason.to_owned()),
        None => {
            let mut json = Vec::new();
            write(&mut json, row);
            Ok(String::from_utf8(json).unwrap())
        }
    };
    (0..records.len()).map(outcome).collect()
}
