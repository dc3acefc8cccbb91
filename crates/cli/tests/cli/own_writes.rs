//! With the writes off, a read by key still sees what the run would have saved before it.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::http_service::{picked, write_input};

const INPUT: [&str; 2] = ["--input", "in.jsonl"];

/// F reads each key's number from Counts, adds `step` at `add`, and ends at `save`.
fn counter(storage: &str, step: i64, mut save: Value) -> Value {
    (save["id"], save["kind"], save["from"]) = ("save".into(), "destination".into(), "add".into());
    json!([
        {"type": "class", "name": "Tally", "properties": {"K": "text", "N": "integer"}},
        {"type": "data_set", "name": "Counts", "class": "Tally", "kind": storage, "keys": ["K"]},
        {"type": "activity", "name": "Keep", "class": "Tally", "steps": [
            {"log": "\"kept\""},
            {"when": ".N == 3", "then": [{"delete": "Counts"}], "otherwise": [{"save": "Counts"}]},
            {"when": ".K == \"b\"", "then": [{"set": {".N": "1 % (.N - 2)"}}]}]},
        {"type": "data_flow", "name": "F", "class": "Tally", "shapes": [
            {"id": "in", "kind": "source"},
            {"id": "counts", "kind": "source", "data_set": "Counts"},
            {"id": "read", "kind": "merge", "from": "in", "secondary": "counts", "on": {".K": ".K"}},
            {"id": "add", "kind": "set", "from": "read", "set": {".N": format!("coalesce(.N, 0) + {step}")}},
            save,
            {"id": "out", "kind": "destination", "from": "add"}]},
    ])
}

fn with_keys(rules: Value, keys: &str) -> Project {
    let project = Project::with_rules(rules);
    write_input(&project, &Vec::from_iter(keys.chars().map(|key| json!({"K": key}))));
    project
}

fn numbers(project: &Project, command: &[&str]) -> Value {
    project.call(&[command, &INPUT].concat()).records().iter().map(|record| record["N"].clone()).collect()
}

#[test]
fn a_preview_gives_what_the_run_gives_however_records_are_saved() {
    for (storage, save, first, second) in [
        ("store", json!({"data_set": "Counts"}), [1, 1, 2, 2, 3, 3, 4], [5, 4, 6, 5, 7, 6, 8]),
        ("table", json!({"data_set": "Counts"}), [1, 1, 2, 2, 2, 2, 2], [2; 7]),
        // A third is deleted, and a second b fails, which takes its save back.
        ("table", json!({"activity": "Keep"}), [1, 1, 2, 2, 3, 2, 1], [2, 2, 3, 2, 1, 2, 2]),
    ] {
        let project = with_keys(counter(storage, 1, save), "abababa");
        for expected in [first, second] {
            assert_eq!(project.ok(&[&["preview", "F", "add"], &INPUT[..]].concat()).stderr, "");
            assert_eq!(numbers(&project, &["preview", "F", "add"]), json!(expected), "{storage}");
            assert_eq!(numbers(&project, &["run", "F"]), json!(expected), "{storage}");
        }
    }
}

#[test]
fn why_what_if_and_tests_see_them_too() {
    let project = with_keys(counter("store", 1, json!({"data_set": "Counts"})), "abaa");
    let story = project.records(&[&["explain", "F", "--record", "4", "--json"], &INPUT[..]].concat()).remove(0);
    let add = story["steps"].as_array().unwrap().iter().find(|step| step["shape"] == "add").unwrap();
    assert_eq!(add["outputs"][0]["changes"][0]["after"], 3, "{story}");

    project.ok(&[&["add-test", "F", "add"], &INPUT[..]].concat());
    let exported: Value = serde_json::from_str(&project.ok(&["export"]).stdout).unwrap();
    let test = exported["rules"].as_array().unwrap().iter().find(|rule| rule["type"] == "test").unwrap();
    assert_eq!(picked(test["expected"].as_array().unwrap(), &["N"]), json!([[1], [1], [2], [3]]));
    project.call(&["test"]).exits(0, "1 passed");

    project.import(counter("store", 10, json!({"data_set": "Counts"}))).succeeds();
    let found = project.records(&[&["compare", "F", "1", "2", "--json"], &INPUT[..]].concat()).remove(0);
    let last = &found["destinations"][1]["records"][3];
    assert_eq!(json!([last["before"]["N"], last["after"]["N"]]), json!([3, 30]), "{found}");
    assert!(project.records(&["browse", "Counts"]).is_empty());
}

#[test]
fn a_contact_policy_counts_the_offers_of_earlier_records() {
    let project = with_keys(
        json!([
            {"type": "class", "name": "Person", "properties": {"K": "text"}},
            {"type": "propositions", "name": "Offers", "items": [{"name": "Gold"}, {"name": "Silver"}]},
            {"type": "strategy", "name": "Best", "class": "Person", "subject": ".K", "shapes": [
                {"id": "offers", "kind": "propositions", "rule": "Offers"},
                {"id": "rested", "kind": "contact_policy", "from": "offers", "limit": 1, "days": 1, "outcomes": ["Shown"]},
                {"id": "top", "kind": "prioritize", "from": "rested", "by": "1", "top": 1},
                {"id": "shown", "kind": "set", "from": "top", "set": {".Outcome": "\"Shown\""}},
                {"id": "results", "kind": "results", "from": "shown"}]},
            {"type": "data_flow", "name": "F", "class": "Person", "shapes": [
                {"id": "in", "kind": "source"},
                {"id": "best", "kind": "strategy", "from": "in", "rule": "Best"},
                {"id": "log", "kind": "destination", "from": "best", "data_set": "InteractionHistory"}]},
        ]),
        "aaab",
    );
    let offers = project.records(&[&["preview", "F", "best"], &INPUT[..]].concat());
    assert_eq!(picked(&offers, &["SubjectID", "Name"]), json!([["a", "Gold"], ["a", "Silver"], ["b", "Gold"]]));
    assert!(project.records(&["browse", "InteractionHistory"]).is_empty());
}

#[test]
fn they_are_refused_past_the_memory_limit() {
    let project = Project::with_rules(counter("store", 1, json!({"data_set": "Counts"})));
    write_input(&project, &vec![json!({"K": "k".repeat(100_000)}); 10]);
    project
        .call(&[&["preview", "F", "add", "--memory-limit", "1MB"], &INPUT[..]].concat())
        .exits(1, "reads back what it saves to Counts");
}
