//! Targets, promotion and secrets.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};
use crate::served::{API_TOKEN, Server};

const PASSWORD: &str = "sw0rdf1sh-77";

/// F reads in.csv, notes where it sits, and writes out.jsonl.
fn shop(greeting: &str) -> Value {
    json!([
        {"type": "class", "name": "Row", "properties": {"A": "text"}},
        {"type": "data_set", "name": "In", "class": "Row", "kind": "file", "path": "in.csv"},
        {"type": "data_set", "name": "Out", "kind": "file", "path": "${DDE_Client}-${DDE_Target}-${DDE_Rule}.jsonl"},
        {"type": "data_transform", "name": "Sign", "steps": [{"set": {".By": "Param.DDE_Rule"}}]},
        {"type": "data_flow", "name": "F", "class": "Row", "parameters": {"N": {"type": "integer", "default": 1}}, "shapes": [
            {"id": "in", "kind": "source", "data_set": "In"},
            {"id": "s", "kind": "set", "from": "in", "set": {".At": format!("concat(\"{greeting} \", Param.DDE_Target)"), ".N": "Param.N"}},
            {"id": "t", "kind": "data_transform", "from": "s", "rule": "Sign"},
            {"id": "file", "kind": "destination", "from": "t", "data_set": "Out"},
            {"id": "out", "kind": "destination", "from": "t"},
        ]},
    ])
}

fn promoted_shop() -> Project {
    let project = Project::with_rules(shop("hi"));
    project.write("in.csv", "A\nshared\n");
    project.ok(&["promote", "F", "--to", "test"]).exits(0, "5 new");
    project
}

#[test]
fn a_target_has_its_own_rules_values_and_files() {
    let project = promoted_shop();
    project.import(shop("bye")).succeeds();
    project.ok(&["targets", "--target", "test", "--set", "N=7"]);
    let in_test = || project.records(&["run", "F", "--target", "test"]);
    assert_eq!(in_test(), [json!({"A": "shared", "At": "hi test", "N": 7, "By": "Sign"})]);
    assert!(
        project.path("targets/test/project-test-Out.jsonl").exists()
            && !project.path("project-test-Out.jsonl").exists()
    );

    project.write("targets/test/in.csv", "A\nown\n");
    project.ok(&["promote", "F", "--to", "test"]).exits(0, "replaces the data flow F (shape s changed)");
    assert_eq!(in_test(), [json!({"A": "own", "At": "bye test", "N": 7, "By": "Sign"})]);
    assert_eq!(project.records(&["run", "F"]), [json!({"A": "shared", "At": "bye dev", "N": 1, "By": "Sign"})]);
    assert_eq!(project.records(&["run", "F", "--target", "test", "--param", "N=9"])[0]["N"], 9);
    assert_eq!(project.records(&["runs"]).len(), 1);
}

#[test]
fn wrong_targets_and_values_are_refused() {
    let project = promoted_shop();
    project.call(&["run", "F", "--target", "prod"]).exits(1, "there is no target called prod, only dev, test");
    project.call(&["promote", "F", "--to", "../x"]).exits(1, "can't name a target");
    project.call(&["promote", "F", "--to", "Test"]).exits(1, "already a target called test");
    project.call(&["promote", "F", "--to", "dev"]).exits(1, "in dev already");
    project.call(&["targets", "--set", "N=many"]).exits(1, "does not fit");
    project.call(&["targets", "--set", "M=1"]).exits(1, "no rule in dev has a parameter called M");
    project.import(json!([{"type": "data_set", "name": "Out", "kind": "file", "path": "../../out.csv"}])).succeeds();
    project.ok(&["promote", "F", "--to", "test"]);
    project.call(&["run", "F", "--target", "test"]).exits(1, "climbs out");
}

#[test]
fn a_promotion_is_all_or_nothing() {
    let project = promoted_shop();
    let exported = || project.ok(&["export", "--target", "test"]).stdout;
    let before = exported();
    project.import(shop("bye")).succeeds();
    project.ok(&["promote", "F", "--to", "test", "--dry-run"]).exits(0, "1 replaced");
    project.ok(&["promote", "F", "--to", "prod", "--dry-run"]);
    project.import(json!([{"type": "data_transform", "name": "Sign", "steps": [{"set": {".By": "1 +"}}]}])).succeeds();
    project.call(&["promote", "F", "--to", "test"]).exits(1, "nothing was promoted");
    assert_eq!((exported(), project.records(&["targets"]).len()), (before, 2));
}

#[test]
fn promotion_passes_locks_and_warns_of_what_stays_shared() {
    let project = Project::with_rules(json!([
        {"type": "project", "name": "P", "client": "acme", "locked": ["Main:01-01-01"]},
        {"type": "class", "name": "Row", "properties": {"A": "text"}},
        {"type": "data_set", "name": "T", "class": "Row", "kind": "table", "connection": "sqlite:/srv/shop.db"},
        {"type": "data_set", "name": "U", "class": "Row", "kind": "table", "connection": "sqlite:${secret.DB}"},
    ]));
    project.ok(&["promote", "T", "--to", "prod"]).exits(0, "warning: T has a literal connection");
    project.ok(&["promote", "U", "--to", "prod"]).exits(0, "FLOWLOOM_SECRET_DB");
}

#[test]
fn a_callee_in_a_literal_target_stays_behind() {
    let flow = |name: &str, middle: Value| {
        let middle = crate::runs_support::with(json!({"id": "m", "from": "in"}), middle);
        json!({"type": "data_flow", "name": name, "class": "Row", "shapes": [{"id": "in", "kind": "source"}, middle, {"id": "out", "kind": "destination", "from": "m"}]})
    };
    for (target, to) in [("dev", "test"), ("prod", "prod")] {
        let project = Project::with_rules(json!([
            {"type": "class", "name": "Row", "properties": {"A": "text"}},
            flow("Callee", json!({"kind": "filter", "condition": "true"})),
            flow("F", json!({"kind": "call_rule", "rule": "Callee", "target": target})),
        ]));
        project.ok(&["promote", "F", "--to", to]).exits(0, &format!("calls Callee in the literal target {target}"));
        project.call(&["export", "Callee", "--target", to]).exits(1, "no rule called Callee");
    }
}

#[test]
fn a_target_writes_its_own_database_and_reads_the_tables_that_it_lacks_from_the_project() {
    let table = |name: &str| json!({"type": "data_set", "name": name, "class": "Row", "kind": "table", "connection": "sqlite:shop.db"});
    let copy = |name: &str, from: &str, to: &str| json!({"type": "data_flow", "name": name, "shapes": [{"id": "in", "kind": "source", "data_set": from}, {"id": "out", "kind": "destination", "from": "in", "data_set": to}]});
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Row", "properties": {"A": "text"}},
        {"type": "data_set", "name": "Seed", "class": "Row", "kind": "inline", "records": [{"A": "a"}]},
        table("Given"), table("Made"), copy("Fill", "Seed", "Given"), copy("F", "Given", "Made"),
    ]));
    project.ok(&["run", "Fill"]);
    project.ok(&["promote", "F", "--to", "test"]).exits(0, "literal connection");
    (0..2).for_each(|_| drop(project.ok(&["run", "F", "--target", "test"])));
    assert_eq!(project.records(&["browse", "Made", "--target", "test"]).len(), 2);
    project.call(&["browse", "Made"]).exits(1, "no such database or table");
}

#[test]
fn the_server_answers_for_each_target() {
    let flow = |text: &str| {
        json!([{"type": "class", "name": "Row", "properties": {"A": "text"}}, {"type": "data_flow", "name": "F", "class": "Row", "shapes": [
            {"id": "in", "kind": "source"},
            {"id": "s", "kind": "set", "from": "in", "set": {".A": format!("concat(\"{text}\", Param.DDE_Target)")}},
            {"id": "out", "kind": "destination", "from": "s"},
        ]}])
    };
    let project = Project::with_rules(flow("old "));
    let server = Server::start(&project, &[]);
    let call = |target: &str| {
        server.post(&format!("/rules/project/{target}/F"), &[("Authorization", &format!("Bearer {API_TOKEN}"))], "{}")
    };
    assert_eq!(call("test")["status"], 404);
    project.ok(&["promote", "F", "--to", "test"]);
    project.import(flow("new ")).succeeds();
    assert_eq!([call("test"), call("dev")].map(|reply| reply["records"][0]["A"].clone()), ["old test", "new dev"]);
}

fn holds(path: &Path, needle: &str) -> bool {
    match path.read_dir() {
        Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), needle)),
        Err(_) => std::fs::read(path).unwrap().windows(needle.len()).any(|window| window == needle.as_bytes()),
    }
}

#[test]
fn a_secret_needs_permission_and_shows_nowhere() {
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Row", "properties": {"A": "integer"}},
        {"type": "data_set", "name": "In", "class": "Row", "kind": "file", "path": "../${secret.NAME}.csv"},
        {"type": "data_flow", "name": "F", "shapes": [{"id": "in", "kind": "source", "data_set": "In"}, {"id": "out", "kind": "destination", "from": "in"}]},
    ]));
    let run = |variable: &str, args: &[&str]| -> Outcome {
        let mut command = project.command(&[&["run", "F", "--report", "report.json"], args].concat());
        let outcome: Outcome = command.env(variable, PASSWORD).output().unwrap().into();
        assert!(!outcome.stderr.contains(PASSWORD) && !holds(&project.folder(), PASSWORD), "{outcome:?}");
        outcome
    };
    run("FLOWLOOM_SECRET_NAME", &[]).exits(1, "needs your permission to use ${secret.NAME}");
    run("FLOWLOOM_TEST_SECRET_NAME", &["--trust"]).exits(1, "set FLOWLOOM_SECRET_NAME");
    run("FLOWLOOM_SECRET_NAME", &["--trust"]).exits(1, "no such file");
    project.write(&format!("../{PASSWORD}.csv"), format!("A\n1\n{PASSWORD}\n"));
    assert_eq!(run("FLOWLOOM_DEV_SECRET_NAME", &["--trust"]).exits(3, "${secret.NAME}").records(), [json!({"A": 1})]);
}

#[test]
fn a_typed_password_never_reaches_the_project() {
    let project = Project::with_rules(json!([]));
    let server = Server::start(&project, &[]);
    let headers = json!({"Authorization": format!("Bearer {PASSWORD}"), "Accept": "text/csv"});
    let moved = server.call("put_drafts", json!({"drafts": [
        {"id": "a", "rule": {"type": "data_set", "name": "Db", "kind": "table", "connection": format!("postgres://ann:{PASSWORD}@db/shop")}},
        {"id": "b", "rule": {"type": "data_flow", "name": "F", "shapes": [{"id": "post", "kind": "http", "headers": headers}]}},
    ]}));
    assert_eq!(
        [&moved[0]["text"], &moved[1]["text"]],
        ["postgres://ann:${secret.DB_PASSWORD}@db/shop", "Bearer ${secret.F_POST_AUTHORIZATION}"]
    );
    server.call("save", json!({"ids": ["a", "b"]}));
    let settings = server.call("target_settings", json!({"target": "dev"}));
    assert_ne!(settings["secrets"][0]["state"], "missing");
    for name in ["DB_PASSWORD", "F_POST_AUTHORIZATION"] {
        server.call("set_secret", json!({"target": "dev", "name": name}));
    }
    assert!(!format!("{settings}{}", project.ok(&["export"]).stdout).contains(PASSWORD));
    assert!(!holds(&project.path(".."), PASSWORD));
}
