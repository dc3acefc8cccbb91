//! Call rule: in the same target, in another one, on a server, and with a managed store.

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};
use crate::http_service::{RUN, Service, flow, ok, picked, run, write_input};
use crate::runs_support::with;
use crate::served::{API_TOKEN, Server};

/// Put saves to Log and then, by a second path that fails for a divisor of 0, to Cache.
fn calling(settings: Value) -> Value {
    let call = json!({"id": "call", "kind": "call_rule", "from": "in", "rule": "Put", "status_into": ".Result",
        "fields": {"K": ".ID", "By": ".Text"}});
    let mut rules = flow(json!([with(call, settings)]), json!("call"));
    rules.as_array_mut().unwrap().extend([
        json!({"type": "class", "name": "Entry", "properties": {"K": "text", "By": "integer"}}),
        json!({"type": "data_set", "name": "Log", "class": "Entry", "kind": "store", "keys": ["K"]}),
        json!({"type": "data_set", "name": "Cache", "class": "Entry", "kind": "store", "keys": ["K"]}),
        json!({"type": "data_flow", "name": "Put", "class": "Entry", "shapes": [
            {"id": "in", "kind": "source"},
            {"id": "log", "kind": "destination", "from": "in", "data_set": "Log"},
            {"id": "divide", "kind": "filter", "from": "in", "condition": "10 / .By > 0"},
            {"id": "save", "kind": "destination", "from": "divide", "data_set": "Cache"},
        ]}),
    ]);
    rules
}

fn input() -> [Value; 4] {
    [("a", "1"), ("b", "0"), ("c", "x"), ("d", "2")].map(|(id, text)| json!({"ID": id, "Text": text}))
}

#[track_caller]
fn expect_results(outcome: Outcome, callee: &Project, target: &str) {
    assert_eq!(picked(&outcome.succeeds().records(), &["Result"]), json!([[200], [500], [400], [200]]));
    for store in ["Log", "Cache"] {
        assert_eq!(picked(&callee.records(&["--target", target, "browse", store]), &["K"]), json!([["a"], ["d"]]));
    }
}

#[test]
fn a_call_that_fails_writes_nothing_and_a_preview_calls_nothing() {
    let project = Project::with_rules(calling(json!({})));
    write_input(&project, &input());
    assert_eq!(project.records(&["preview", "F", "call", "--input", "in.jsonl"])[0]["Result"], Value::Null);
    expect_results(project.call(&RUN), &project, "dev");

    let mut rules = calling(json!({}));
    rules[6]["shapes"][2]["from"] = json!("seen");
    rules[6]["shapes"].as_array_mut().unwrap().extend([
        json!({"id": "logged", "kind": "source", "data_set": "Log"}),
        json!({"id": "seen", "kind": "merge", "from": "in", "secondary": "logged", "on": {".K": ".K"}}),
    ]);
    let reads_own_writes = Project::with_rules(rules);
    expect_results(run(&reads_own_writes, &input()), &reads_own_writes, "dev");
}

#[test]
fn without_a_status_the_callers_record_fails_and_a_missing_rule_is_404() {
    let outcome = run(&Project::with_rules(calling(json!({"status_into": null}))), &input());
    assert_eq!(outcome.exits(3, "Put gave status 500").exits(3, "Put gave status 400").records().len(), 2);
    for missing in [json!({"rule": "Gone"}), json!({"target": "nowhere"}), json!({"client": "other"})] {
        assert_eq!(run(&Project::with_rules(calling(missing)), &input()).succeeds().records()[0]["Result"], 404);
    }
}

#[test]
fn a_callee_in_a_literal_target_is_called_there_and_is_not_promoted() {
    let project = Project::with_rules(calling(json!({"target": "dev"})));
    project.ok(&["promote", "F", "--to", "test"]);
    project.call(&["--target", "test", "browse", "Cache"]).exits(1, "Cache");
    write_input(&project, &input());
    expect_results(project.call(&[&["--target", "test"], &RUN[..]].concat()), &project, "dev");
}

#[test]
fn a_callee_in_the_projects_own_client_is_promoted() {
    let mut rules = calling(json!({"client": "shop"}));
    rules.as_array_mut().unwrap().push(json!({"type": "project", "name": "Project", "client": "shop"}));
    let project = Project::with_rules(rules);
    project.ok(&["promote", "F", "--to", "test"]);
    write_input(&project, &input());
    expect_results(project.call(&[&["--target", "test"], &RUN[..]].concat()), &project, "test");
}

#[test]
fn a_callee_in_another_target_that_lacks_permission_fails_the_record_and_says_so() {
    let (service, mut rules) = (Service::start(|_, _| ok("")), calling(json!({"target": "prod"})));
    rules[6]["shapes"][2] = json!({"id": "divide", "kind": "http", "from": "in", "url": service.url});
    let project = Project::with_rules(rules);
    project.ok(&["promote", "Put", "--to", "prod"]);
    write_input(&project, &input()[..1]);
    project.call(&RUN[1..]).exits(3, &format!("needs your permission to use {}", service.url));
    assert!(service.calls().is_empty());
    assert_eq!(project.records(&RUN)[0]["Result"], 200);
}

#[test]
fn a_server_is_called_one_by_one_or_in_bulk_and_logs_only_the_former() {
    for (bulk, logged) in [(false, 4), (true, 0)] {
        let callee = Project::with_rules(calling(json!({})));
        let server = Server::start(&callee, &[]);
        let headers = json!({"Authorization": "Bearer ${env.TOKEN}"});
        let caller = Project::with_rules(calling(
            json!({"url": format!("http://{}", server.host), "headers": headers, "bulk": bulk}),
        ));
        write_input(&caller, &input());
        expect_results(caller.command(&RUN).env("TOKEN", API_TOKEN).output().unwrap().into(), &callee, "dev");
        assert_eq!(server.call("recent_calls", json!({})).as_array().unwrap().len(), logged);
    }
}

#[test]
fn a_managed_store_can_be_read_exported_and_promoted() {
    let managed = json!({"rule": null, "manage": {"store": "Names", "key": ".ID"}});
    let mut rules = calling(managed.clone());
    rules.as_array_mut().unwrap().push(json!({"type": "data_flow", "name": "Read", "shapes": [
        {"id": "in", "kind": "source", "data_set": "Names"}, {"id": "out", "kind": "destination", "from": "in"},
    ]}));
    let project = Project::with_rules(rules);
    project.write("../read.flow.json", project.ok(&["export", "Read"]).stdout);
    project.ok(&["-p", "../copy", "import", "../read.flow.json"]);
    project.ok(&["-p", "../copy", "check"]);
    project.call(&["export", "Names_Record"]).exits(1, "so export that flow");
    project.call(&["export", "InteractionHistory"]).exits(1, "nothing to export");
    project.ok(&["promote", "Read", "--to", "test"]);
    write_input(&project, &input()[..1]);
    project.ok(&[&["--target", "test"], &RUN[..]].concat());
    assert_eq!(project.records(&["--target", "test", "run", "Read"]), [json!({"K": "a", "By": "1"})]);
    assert!(project.records(&["browse", "Names"]).is_empty());
    for (manage, words) in [
        (json!({"store": "Cache", "key": ".ID"}), "already"),
        (json!({"store": "N", "key": ".Tries"}), "one of the fields"),
    ] {
        project.import(calling(with(managed.clone(), json!({"manage": manage}))));
        project.call(&RUN).exits(1, words);
    }
}

#[test]
fn a_managed_store_is_served_and_asks_for_migration_when_its_fields_change() {
    let managed = json!({"rule": null, "manage": {"store": "Names", "key": ".ID"}});
    let project = Project::with_rules(calling(managed.clone()));
    let server = Server::start(&project, &[]);
    assert_eq!(server.records("Names_Load", json!({"K": "a", "By": "1"})), json!([]));
    project.import(calling(with(managed, json!({"fields": {"K": ".ID", "By": ".Tries"}})))).succeeds();
    let problems = server.call("problems", json!({}));
    assert_eq!(picked(problems.as_array().unwrap(), &["code", "shape"]), json!([["needs_migration", "call"]]));
    server.call("migrate", json!({"id": server.id_of("F"), "confirm": true}));
    assert_eq!(project.records(&["browse", "Names"]), [json!({"K": "a", "By": 1})]);
}
