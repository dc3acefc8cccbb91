//! A run keeps to its memory, however many groups it has and however much it makes of each record.

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};
use crate::limits::{capped_at, in_a_row};
use crate::runs_support::{csv, file, rules};

const SMALL_CAP_KB: usize = 200 << 10;

fn in_little_memory(project: &Project) -> Outcome {
    capped_at(SMALL_CAP_KB, project, &["run", "F", "--threads", "2", "--memory-limit", "16MB"]).succeeds()
}

fn set(property: &str, expression: impl Into<String>) -> Value {
    json!({"kind": "set", "set": {property: expression.into()}})
}

fn total(columns: Value) -> Value {
    json!({"kind": "summarize", "columns": columns})
}

/// 1,500 keys of 50 kB, of which the first hundred come twice.
fn long_keys() -> Value {
    set(".Key", format!(r#"concat(.ID % 1500, "{}")"#, "x".repeat(50_000)))
}

#[test]
fn the_groups_of_a_summary_move_to_disk() {
    let groups = json!({"kind": "summarize", "group_by": [".Key"], "columns": {".Sum": "sum(.ID)"}});
    let found = in_little_memory(&in_a_row(1600, [long_keys(), groups, set(".Key", "null")])).records();
    let sums = (0..1500).map(|id| json!({"Key": null, "Sum": if id < 100 { 2 * id + 1500 } else { id }}));
    assert_eq!(found, sums.collect::<Vec<_>>());
}

#[test]
fn the_groups_of_a_sort_move_to_disk() {
    let newest = json!({"kind": "sort", "by": [{"value": ".ID", "descending": true}], "per": [".Key"], "top": 1});
    let kept = total(json!({".First": "first(.ID)", ".Last": "last(.ID)", ".Count": "count()"}));
    let found = in_little_memory(&in_a_row(1600, [long_keys(), newest, kept])).records();
    assert_eq!(found, [json!({"First": 1599, "Last": 100, "Count": 1500})]);
}

#[test]
fn megabytes_of_each_record_pass_in_parts_under_the_default_settings() {
    // The first half of the records stay small, so that they tell nothing of the others.
    let mut shapes =
        vec![json!({"id": "s0", "kind": "set", "from": "in", "set": {".X": r#"if(.ID < 600, "", "ab")"#}})];
    let doubling =
        |(id, from): (String, String)| json!({"id": id, "kind": "set", "from": from, "set": {".X": "concat(.X, .X)"}});
    shapes.extend((0..18).map(|step| (format!("s{}", step + 1), format!("s{step}"))).map(doubling));
    shapes.push(json!({"id": "odd", "kind": "filter", "from": "s18", "condition": ".ID % 2 == 1"}));
    shapes.extend([("a", "odd"), ("b", "odd.otherwise")].map(|(id, from)| doubling((id.into(), from.into()))));
    shapes.push(
        json!({"id": "short", "kind": "set", "from": ["a", "b"], "set": {".Empty": "is_empty(.X)", ".X": "null"}}),
    );
    shapes.push(json!({"id": "out", "kind": "destination", "from": "short"}));
    let project = Project::with_rules(rules(json!({"In": file("in.csv")}), shapes.into()));
    project.write("in.csv", csv((0..1300).map(|id| (id, 0))));
    let found = capped_at(600 << 10, &project, &["run", "F", "--threads", "2"]).succeeds().records();
    assert_eq!(found, (0..1300).map(|id| json!({"ID": id, "N": 0, "X": null, "Empty": id < 600})).collect::<Vec<_>>());
}

#[test]
fn a_long_value_that_all_records_share_is_copied_for_few_at_a_time() {
    let list = format!(r#"if(.ID > 0, split("{}", ""), null)"#, "x".repeat(10_000));
    let found = in_little_memory(&in_a_row(1500, [set(".X", list), total(json!({".Items": "sum(length(.X))"}))]));
    assert_eq!(found.records(), [json!({"Items": 14_990_000})]);
    let text = format!(r#""{}""#, "x".repeat(100_000));
    let sorted = json!({"kind": "sort", "by": [{"value": ".N"}]});
    let found = in_little_memory(&in_a_row(2500, [set(".X", text), sorted, total(json!({".Last": "last(.ID)"}))]));
    assert_eq!(found.records(), [json!({"Last": 2499})]);
}

#[test]
fn an_event_strategy_gets_few_records_until_it_is_seen_to_make_little_of_them() {
    let long = format!(r#"concat(.ID, "{}")"#, "x".repeat(100_000));
    let shapes = json!([
        {"id": "events", "kind": "events", "key": ".ID", "time": ".At"},
        {"id": "long", "kind": "filter", "from": "events", "condition": format!("!is_empty({long})")},
        {"id": "emit", "kind": "emit", "from": "long"},
    ]);
    let timed = json!({"kind": "convert", "to": "Event", "set": {".At": "now()"}});
    let detect = json!({"kind": "event_strategy", "rule": "Long"});
    let project = in_a_row(2500, [timed, detect, total(json!({".Count": "count()"}))]);
    let added = project.import(json!([
        {"type": "class", "name": "Event", "properties": {"ID": "integer", "At": "datetime"}},
        {"type": "event_strategy", "name": "Long", "class": "Event", "shapes": shapes},
    ]));
    added.succeeds();
    assert_eq!(in_little_memory(&project).records(), [json!({"Count": 2500})]);
}

#[test]
fn a_summary_that_an_earlier_version_stopped_continues_in_memory_and_on_disk() {
    for limit in ["1GB", "1kB"] {
        let (project, stopped) = (Project::new(), include_bytes!("../../../../tests/fixtures/stopped-summary.zip"));
        zip::ZipArchive::new(std::io::Cursor::new(stopped)).unwrap().extract(project.folder()).unwrap();
        let continued = project.call(&["run", "F", "--resume", "--max-failures", "1", "--memory-limit", limit]);
        assert_eq!(continued.exits(3, "").stdout, project.read("whole.jsonl"));
    }
}

#[test]
fn parquet_columns_that_wait_until_they_are_read_give_the_same_records_and_errors() {
    let save = json!([{"id": "out", "kind": "destination", "from": "in", "data_set": "Out"}]);
    let project = Project::with_rules(rules(json!({"Out": file("in.parquet")}), save));
    project.write("in.csv", csv((0..2000).map(|id| (id * id, 7))));
    project.ok(&["run", "F"]);
    let shapes = json!([
        {"id": "few", "kind": "filter", "from": "in", "condition": "row_number() == 1500"},
        {"id": "out", "kind": "destination", "from": "few"},
    ]);
    project.import(rules(json!({"In": file("in.parquet")}), shapes)).succeeds();
    assert_eq!(project.records(&["run", "F"]), [json!({"ID": 1499 * 1499, "N": 7})]);
    let mut bytes = std::fs::read(project.path("in.parquet")).unwrap();
    bytes[4..40].fill(0xff);
    project.write("in.parquet", bytes);
    project.call(&["run", "F"]).exits(1, "in.parquet: this is not a Parquet file that can be read");
}
