//! Holds what a test gave against what it expects.

use std::collections::HashSet;

use flowloom_model::types::property_reference;
use flowloom_model::{JsonObject, Schema, Type};
use flowloom_records::json_read::ValueReader;
use flowloom_records::json_write::value_writer;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

use super::settings::{Failure, Test, compact};
use crate::compare::pairs::{Record, RecordPair, Shift, pair_up};
use crate::view::{FailureView, Preview, RecordView};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    /// It can't run, as when it or its rule has errors.
    Broken,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct TestOutcome {
    pub id: String,
    pub name: String,
    /// The id of the rule that it tests.
    pub subject: Option<String>,
    pub shape: Option<String>,
    pub status: TestStatus,
    /// One sentence or, for a test that can't run, the reason.
    pub summary: String,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct TestReport {
    pub outcome: TestOutcome,
    /// A line for each.
    pub differences: Vec<String>,
    /// The properties that are checked.
    pub schema: RecordView,
    /// The expected records come before, and the actual ones after.
    pub records: Vec<RecordPair>,
    pub failures: Vec<FailureCheck>,
    /// The settings with which it would pass.
    pub accepted: Option<JsonObject>,
    /// What each of the test's lists of records can hold, by its pointer.
    pub lists: IndexMap<String, RecordView>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct FailureCheck {
    pub shift: Shift,
    pub shape: String,
    pub message: String,
}

/// The properties that a test compares.
struct Compared<'t> {
    only: HashSet<&'t str>,
    ignore: HashSet<&'t str>,
}

impl<'t> Compared<'t> {
    fn of(test: &'t Test) -> Self {
        let [only, ignore] = [&test.only, &test.ignore].map(|list| list.iter().map(|path| path.trim()).collect());
        Self { only, ignore }
    }

    fn has(&self, property: &str) -> bool {
        let reference = property_reference(property);
        (self.only.is_empty() || self.only.contains(&*reference)) && !self.ignore.contains(&*reference)
    }

    fn part_of(&self, mut record: Value) -> Value {
        record.as_object_mut().into_iter().for_each(|record| record.retain(|name, _| self.has(name)));
        record
    }
}

impl Failure {
    fn fits(&self, failed: &FailureView) -> bool {
        self.shape.as_ref().is_none_or(|shape| *shape == failed.shape)
            && self.message.as_ref().is_none_or(|part| failed.message.contains(part))
    }
}

/// A reason without the called rules and the expression that it names, which can be renamed and still do the same.
fn lasting_part(message: &str) -> &str {
    let reason = message.strip_prefix("in ").and_then(|rest| rest.split_once(": ")).map_or(message, |(_, rest)| rest);
    let reads_a_property =
        |text: &str| text.split('.').skip(1).any(|rest| rest.starts_with(|c: char| c.is_alphabetic() || c == '`'));
    reason.split_once(" in ").filter(|(_, quoted)| reads_a_property(quoted)).map_or(reason, |(reason, _)| reason)
}

/// The records and the failures that a test must expect to pass with this result.
pub fn accept(test: &Test, result: &Preview) -> (Vec<Value>, Vec<Failure>) {
    let failure = |failed: &FailureView| {
        let reason = lasting_part(&failed.message);
        Failure { shape: Some(failed.shape.clone()).filter(|id| !id.is_empty()), message: Some(reason.into()) }
    };
    let compared = Compared::of(test);
    let records = result.output.records.iter().map(|record| compared.part_of(compact(record)));
    (records.collect(), result.failed.iter().map(failure).collect())
}

/// As the engine would write it, so that 1.5 equals 1.50. What doesn't fit its type stays as it is written.
fn spelled(value: &Value, ty: &Type) -> Option<Value> {
    let (mut reader, mut text) = (ValueReader::new(ty, 1), Vec::new());
    reader.push(&value.to_string()).ok().filter(|()| is_known(value, ty))?;
    value_writer(&reader.finish())(&mut text, 0);
    serde_json::from_slice(&text).ok()
}

/// Reading would drop a property that a page doesn't have, and so never check it.
fn is_known(value: &Value, ty: &Type) -> bool {
    match (value, ty) {
        (Value::Object(page), Type::Page(schema)) => {
            page.iter().all(|(name, value)| schema.type_of(name).is_some_and(|ty| is_known(value, ty)))
        }
        (Value::Array(items), Type::List(ty)) => items.iter().all(|item| is_known(item, ty)),
        _ => true,
    }
}

fn expected_record(compared: &Compared<'_>, schema: &Schema, record: &Value) -> Record {
    let mut record = compared.part_of(record.clone());
    for (name, value) in record.as_object_mut().into_iter().flatten() {
        if let Some(spelled) = schema.type_of(name).and_then(|ty| spelled(value, ty)) {
            *value = spelled;
        }
    }
    Record::new(record.to_string())
}

/// The last digits of a logarithm or a power differ from one system to another.
fn are_close(expected: Option<&Record>, actual: Option<&Record>, name: &str) -> bool {
    let [expected, actual] = [expected, actual].map(|record| record?.cells.get(name)?.parse::<f64>().ok());
    expected.zip(actual).is_some_and(|(expected, actual)| (expected - actual).abs() <= expected.abs() * 1e-12)
}

fn failure_checks(expected: &[Failure], actual: &[FailureView]) -> Vec<FailureCheck> {
    // The most exact come first, so that a vague one takes nothing that another needs.
    let mut waiting: Vec<&Failure> = expected.iter().collect();
    waiting.sort_by_key(|it| std::cmp::Reverse((it.message.as_ref().map(String::len), it.shape.is_some())));
    let mut check = |failed: &FailureView| {
        let found = waiting.iter().position(|wanted| wanted.fits(failed)).map(|index| waiting.remove(index));
        let shift = if found.is_some() { Shift::Same } else { Shift::Added };
        FailureCheck { shift, shape: failed.shape.clone(), message: failed.message.clone() }
    };
    let mut checks: Vec<FailureCheck> = actual.iter().map(&mut check).collect();
    checks.extend(waiting.into_iter().map(|wanted| FailureCheck {
        shift: Shift::Removed,
        shape: wanted.shape.clone().unwrap_or_default(),
        message: wanted.message.clone().unwrap_or_default(),
    }));
    checks
}

fn counted(count: usize, one: &str, several: &str) -> Option<String> {
    (count > 0).then(|| format!("{count} {}", if count == 1 { one } else { several }))
}

impl TestReport {
    pub(super) fn broken(id: &str, name: &str) -> Self {
        let (id, name, summary) = (id.into(), name.into(), String::new());
        Self {
            outcome: TestOutcome { id, name, subject: None, shape: None, status: TestStatus::Broken, summary },
            differences: Vec::new(),
            schema: RecordView::default(),
            records: Vec::new(),
            failures: Vec::new(),
            accepted: None,
            lists: IndexMap::new(),
        }
    }

    pub(super) fn judge(&mut self, test: &Test, schema: &Schema, is_ordered: bool, result: &Preview) {
        let compared = Compared::of(test);
        let expected: Vec<Record> = test.expected.iter().map(|it| expected_record(&compared, schema, it)).collect();
        let checked = |text: &String| compared.part_of(serde_json::from_str(text).unwrap_or_default()).to_string();
        let actual: Vec<Record> = result.output.records.iter().map(checked).map(Record::new).collect();
        let view = |(old, new): &(Option<usize>, Option<usize>)| {
            let (old, new) = (old.map(|old| &expected[old]), new.map(|new| &actual[new]));
            let mut pair = RecordPair::of(old, new);
            pair.changed.retain(|name| schema.type_of(name) != Some(&Type::Double) || !are_close(old, new, name));
            if pair.shift == Shift::Changed && pair.changed.is_empty() {
                pair.shift = Shift::Same;
            }
            pair
        };
        let mut pairs = pair_up(&expected, &actual, true);
        let are_equal = pairs.iter().all(|pair| view(pair).shift == Shift::Same);
        if !are_equal {
            pairs = pair_up(&expected, &actual, false);
        }
        let is_shuffled = is_ordered && are_equal && !pairs.is_sorted();
        if is_shuffled {
            pairs = (0..actual.len()).map(|index| (Some(index), Some(index))).collect();
        }
        self.records = pairs.iter().map(view).collect();
        self.failures = failure_checks(&test.failures, &result.failed);
        self.schema = RecordView::of(schema);
        self.schema.properties.retain(|property| compared.has(&property.name));
        let differing = self.records.iter().filter(|pair| pair.shift != Shift::Same);
        self.differences = differing.map(|pair| pair.describe("missing", "unexpected")).collect();
        for FailureCheck { shift, shape, message } in self.failures.iter().filter(|it| it.shift != Shift::Same) {
            let word = if *shift == Shift::Added { "unexpected" } else { "missing" };
            let place = if shape.is_empty() { String::new() } else { format!(" at {shape}") };
            self.differences.push(format!("{word} failure{place}: {message}"));
        }
        (self.outcome.status, self.outcome.summary) = match () {
            () if self.differences.is_empty() => {
                let failures = counted(self.failures.len(), "failure", "failures").map(|it| format!(" and {it}"));
                let records = counted(actual.len(), "record", "records").unwrap_or_else(|| "No records".into());
                (TestStatus::Passed, format!("{records}{}, as expected.", failures.unwrap_or_default()))
            }
            () if is_shuffled => (TestStatus::Failed, "The records come in another order.".into()),
            () => (TestStatus::Failed, self.count_differences()),
        };
        let (expected, failures) = accept(test, result);
        self.accepted = Some(Test { expected, failures, ..Test::default() }.to_json());
        self.accepted.iter_mut().for_each(|settings| _ = settings.shift_remove("input"));
    }

    fn count_differences(&self) -> String {
        let records = |shift| self.records.iter().filter(|pair| pair.shift == shift).count();
        let failures = |shift| self.failures.iter().filter(|check| check.shift == shift).count();
        let parts = [
            counted(records(Shift::Changed), "record differs", "records differ"),
            counted(records(Shift::Removed), "record is missing", "records are missing"),
            counted(records(Shift::Added), "record is unexpected", "records are unexpected"),
            counted(failures(Shift::Added), "failure is unexpected", "failures are unexpected"),
            counted(failures(Shift::Removed), "failure is missing", "failures are missing"),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ") + "."
    }
}
