//! Activities, and the cases that flows open.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::served::{API_TOKEN, Server};

/// F gives its input to the activity A. Count adds 1 to the record with its key in T, and Fail always fails.
fn project_with(steps: Value, table: Value) -> Project {
    let flow = |name: &str, shapes: Value| json!({"type": "data_flow", "name": name, "class": "KV", "shapes": shapes});
    let source = json!({"id": "in", "kind": "source"});
    let table =
        crate::runs_support::with(json!({"type": "data_set", "name": "T", "class": "KV", "keys": ["K"]}), table);
    Project::with_rules(json!([
        {"type": "class", "name": "KV", "properties": {"K": "integer", "V": "integer"}},
        {"type": "class", "name": "Job", "extends": "KV", "properties": {"Items": "list(KV)"}},
        table,
        {"type": "data_set", "name": "Trail", "class": "KV", "kind": "file", "path": "trail.csv"},
        {"type": "activity", "name": "A", "class": "Job", "steps": steps},
        {"type": "data_flow", "name": "F", "class": "Job", "shapes": [source, {"id": "out", "kind": "destination", "from": "in", "activity": "A"}]},
        flow("Count", json!([source, {"id": "t", "kind": "source", "data_set": "T"},
            {"id": "m", "kind": "merge", "from": "in", "secondary": "t", "on": {".K": ".K"}, "set": {".V": "Secondary.V"}},
            {"id": "add", "kind": "set", "from": "m", "set": {".V": "coalesce(.V, 0) + 1"}},
            {"id": "save", "kind": "destination", "from": "add", "data_set": "T", "save": "upsert"},
            {"id": "out", "kind": "destination", "from": "add"}])),
        flow("Fail", json!([source, {"id": "bad", "kind": "set", "from": "in", "set": {".V": "1 % 0"}}, {"id": "out", "kind": "destination", "from": "bad"}])),
    ]))
}

fn feed(project: &Project, records: Value) {
    project.write_lines("in.jsonl", records.as_array().unwrap());
}

fn table(project: &Project) -> Value {
    project.records(&["browse", "T"]).iter().map(|record| json!([record["K"], record["V"]])).collect()
}

#[test]
fn saves_and_deletes_apply_in_step_order_whatever_the_batch_size() {
    let steps = json!([{"for_each": ".Items", "do": [{"when": ".V == null", "then": [{"delete": "T"}], "otherwise": [{"save": "T"}]}]}]);
    for home in
        [json!({"kind": "table"}), json!({"kind": "store"}), json!({"kind": "table", "connection": "sqlite:own.db"})]
    {
        for size in ["1", "100"] {
            let project = project_with(steps.clone(), home.clone());
            feed(
                &project,
                json!([
                    {"Items": [{"K": 1, "V": 1}, {"K": 1}, {"K": 2}, {"K": 2, "V": 2}, {"K": 3, "V": 3}]},
                    {"Items": [{"K": 3, "V": 4}, {"K": 5, "V": 5}]},
                ]),
            );
            project.ok(&["run", "F", "--input", "in.jsonl", "--batch-size", size]);
            assert_eq!(table(&project), json!([[2, 2], [3, 4], [5, 5]]), "{home}");
            feed(&project, json!([{"Items": [{"K": 2}]}]));
            project.ok(&["run", "F", "--input", "in.jsonl"]);
            assert_eq!(table(&project), json!([[3, 4], [5, 5]]), "{home}");
        }
    }
}

#[test]
fn a_flow_sees_what_earlier_steps_wrote() {
    let steps = json!([{"save": "T"}, {"run": "Count"}, {"run": "Count", "into": ".Items"}, {"delete": "T"},
        {"set": {".V": "null"}}, {"run": "Count", "into": ".Fresh"}, {"log": "concat(\"key\\n\", .K)"}]);
    let project = project_with(steps, json!({"kind": "table"}));
    feed(&project, json!([{"K": 1, "V": 10}]));
    let outcome = project.ok(&["run", "A", "--input", "in.jsonl"]).exits(0, "A: key\\n1");
    assert_eq!(
        outcome.records(),
        [json!({"K": 1, "V": null, "Items": [{"K": 1, "V": 12}], "Fresh": [{"K": 1, "V": 1}]})]
    );
    let (_, reply) = Server::start(&project, &[]).try_api("rules", "A", json!({"K": 2, "V": 5})).unwrap();
    assert_eq!((&reply["records"][0]["Items"][0]["V"], table(&project)), (&json!(7), json!([[1, 1], [2, 1]])));
}

#[test]
fn a_record_that_fails_writes_nothing() {
    for first in [json!({"save": "T"}), json!({"run": "Count"})] {
        let project = project_with(
            json!([first, {"save": "Trail"}, {"when": ".K == 2", "then": [{"run": "Fail"}]}]),
            json!({"kind": "table"}),
        );
        feed(&project, json!([{"K": 1}, {"K": 2}, {"K": 3}]));
        project.call(&["run", "F", "--input", "in.jsonl"]).exits(3, "failed at out: in Fail › bad: division by zero");
        let keys: Vec<Value> = project.records(&["browse", "T"]).iter().map(|record| record["K"].clone()).collect();
        assert_eq!((keys, project.read("trail.csv")), (vec![json!(1), json!(3)], "K,V\n1,\n3,\n".into()));
    }
}

#[test]
fn faults_in_steps_are_marked() {
    for (steps, words) in [
        (json!([{"run": "F"}]), "cycle"),
        (json!([{"delete": "Trail"}]), "deleted by key"),
        (json!([{"save": "Tt"}]), "no data set called Tt"),
        (json!([{"log": ".K", "into": ".X"}]), "into does not go with log"),
    ] {
        let outcome = project_with(steps, json!({"kind": "table"})).call(&["check", "--json"]).exits(1, "");
        assert!(outcome.stdout.contains(words), "{outcome:?}");
    }
    let project = Project::with_rules(json!([{"type": "data_transform", "name": "D", "steps": [{"log": "1"}]}]));
    assert!(project.call(&["check", "--json"]).stdout.contains("Only an activity can log"));
}

#[test]
fn activities_go_before_and_after_a_run_once() {
    let project = project_with(json!([{"run": "Count"}]), json!({"kind": "table"}));
    let closing = |value: &str| json!({"type": "activity", "name": "Close", "steps": [{"set": {".K": "1", ".V": value}}, {"run": "Count"}]});
    project
        .import(
            json!([closing("1 % 0"), {"type": "activity", "name": "Open", "parameters": {"From": {"type": "integer"}},
        "steps": [{"set": {".K": "1", ".V": "Param.From"}}, {"save": "T"}]}]),
        )
        .succeeds();
    feed(&project, json!([{"K": 1}]));
    let run = |args: &[&str]| project.call(&[&["run", "F", "--input", "in.jsonl"], args].concat());
    run(&["--before", "Close"]).exits(1, "the activity Close, which goes before the run, failed");
    assert_eq!(table(&project), json!([]));
    run(&["--before", "Open", "--after", "Close", "--param", "From=10"]).exits(1, "goes after the run, failed");
    run(&["--resume"]).exits(1, "goes after the run, failed");
    assert_eq!(table(&project), json!([[1, 11]]));
    project.import(json!([closing("0")])).succeeds();
    run(&["--restart", "--before", "Open", "--after", "Close", "--param", "From=20"]).succeeds();
    assert_eq!(table(&project), json!([[1, 22]]));
    project
        .import(json!([{"type": "data_set", "name": "Trail", "class": "KV", "kind": "file", "path": "../trail.csv"},
        {"type": "activity", "name": "A", "class": "Job", "steps": [{"save": "Trail"}]}]))
        .succeeds();
    run(&["--before", "Close"]).exits(1, "needs your permission");
    assert_eq!(table(&project), json!([[1, 22]]));
}

fn complaints(count: u64) -> Project {
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Row", "properties": {"K": "integer"}},
        {"type": "class", "name": "Note", "properties": {"K": "integer", "Why": "text"}},
        {"type": "case_type", "name": "Complaint", "class": "Note", "prefix": "C", "stages": ["New", "Review", "Resolved"]},
        {"type": "data_set", "name": "In", "class": "Row", "kind": "file", "path": "in.csv"},
        {"type": "data_flow", "name": "F", "shapes": [
            {"id": "in", "kind": "source", "data_set": "In"},
            {"id": "odd", "kind": "filter", "from": "in", "condition": ".K % 2 == 1"},
            {"id": "a", "kind": "destination", "from": "odd.otherwise", "case": "Complaint", "set": {".Why": "if(.K % 500 == 0, to_text(1 % 0), \"even\")"}},
            {"id": "b", "kind": "destination", "from": "odd", "case": "Complaint"},
        ]},
    ]));
    project.write("in.csv", (1..=count).fold("K\n".to_owned(), |text, key| format!("{text}{key}\n")));
    project
}

#[test]
fn cases_are_numbered_once_in_source_order_across_a_failed_run() {
    let project = complaints(1200);
    project
        .call(&["run", "F", "--checkpoint-every", "100", "--batch-size", "7", "--max-failures", "1"])
        .exits(1, "more than 1");
    project.call(&["run", "F"]).exits(1, "starting over would repeat them");
    project.call(&["run", "F", "--resume", "--max-failures", "9"]).exits(3, "");
    let cases: Vec<Value> =
        project.records(&["browse", "Complaint"]).iter().map(|case| json!([case["CaseID"], case["K"]])).collect();
    let keys = (1..=1200).filter(|key| key % 500 != 0);
    assert_eq!(cases, keys.zip(1..).map(|(key, number)| json!([format!("C-{number}"), key])).collect::<Vec<_>>());
}

#[test]
fn two_people_can_edit_one_case_but_not_undo_each_other() {
    let project = complaints(3);
    project.ok(&["run", "F"]);
    let server = Server::start(&project, &[]);
    let rpc = |command: &str, params: Value| server.post(&format!("/rpc/{command}"), &[], &params.to_string());
    let id = server.id_of("Complaint");
    let list = |search: &str| rpc("list_cases", json!({"id": id, "search": search, "limit": 10}))["ok"].take();
    let seen = list("EVEN")["cases"][0].take();
    let change = |changes: Value| rpc("change_case", json!({"id": id, "seen": seen, "changes": changes})).to_string();
    assert!(change(json!({"Why": "late"})).starts_with(r#"{"ok""#));
    assert!(change(json!({"Why": "rude"})).contains("in the meantime"));
    assert!(change(json!({"K": "two"})).contains("error") && change(json!({"Stage": "Lost"})).contains("not a stage"));
    project.ok(&["run", "F"]);
    assert!(change(json!({"Stage": "Resolved"})).contains("late"));
    assert!(change(json!({"K": 9})).contains("in the meantime"));
    let case = &project.records(&["browse", "Complaint"])[1];
    assert_eq!(json!([case["CaseID"], case["Stage"], case["K"], case["Why"]]), json!(["C-2", "Resolved", 2, "late"]));
    assert_eq!(list("")["matching"], 5);
}

#[test]
fn one_activity_decides_and_takes_the_response() {
    let project = Project::new();
    project.ok(&["import", concat!(env!("CARGO_MANIFEST_DIR"), "/../../flows/headless-decisioning")]);
    let server = Server::start(&project, &[]);
    let (path, token) = ("/rules/headless-decisioning/dev/ServiceActivity", format!("Bearer {API_TOKEN}"));
    let call = |body: Value| server.post(path, &[("Authorization", &token)], &body.to_string())["records"][0].clone();
    let decision = call(json!({"CustomerID": "C-1"}));
    let first = &decision["DecisionResults"][0]["Name"];
    call(json!({"InteractionID": decision["InteractionID"], "Clicked": first}));
    let history = project.records(&["browse", "InteractionHistory"]);
    assert_eq!((history.len(), &history[0]["Name"]), (3, first));
}
