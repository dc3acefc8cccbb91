//! What is promoted, restored or added after a rename.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::served::Server;

const HOMES: [&str; 5] = ["Table", "Store", "Stream", "Json", "Inline"];

fn class(name: &str, properties: Value) -> Value {
    json!({"type": "class", "name": name, "properties": properties})
}

fn adults(class: &str, condition: &str) -> Value {
    json!({"type": "data_flow", "name": "Adults", "class": class, "shapes": [
        {"id": "in", "kind": "source"},
        {"id": "adults", "kind": "filter", "from": "in", "condition": condition},
        {"id": "out", "kind": "destination", "from": "adults"}]})
}

/// One person, aged 20, is in each of the homes in `target`. `Adults` uses none of them.
fn filled(target: &str) -> Project {
    let home = |name: &str, mut home: Value| {
        (home["type"], home["name"], home["class"]) = ("data_set".into(), name.into(), "Person".into());
        home
    };
    let end = |name: &&str| json!({"id": name, "kind": "destination", "from": "in", "data_set": name});
    let source = json!({"id": "in", "kind": "source", "data_set": "Inline"});
    let shapes: Vec<Value> = [source].into_iter().chain(HOMES[..4].iter().map(end)).collect();
    let project = Project::with_rules(json!([
        class("Person", json!({"id": "text", "age": "integer", "size": "integer"})),
        home("Table", json!({"kind": "table", "keys": ["id"]})),
        home("Store", json!({"kind": "store", "keys": ["id"]})),
        home("Stream", json!({"kind": "stream"})),
        home("Json", json!({"kind": "file", "path": "people.jsonl"})),
        home("Inline", json!({"kind": "inline", "records": [{"id": "a", "age": 20, "size": 44}]})),
        {"type": "data_flow", "name": "Fill", "shapes": shapes},
        adults("Person", ".age >= 18"),
    ]));
    for flow in ["Fill", "Adults"].into_iter().filter(|_| target != "dev") {
        project.ok(&["promote", flow, "--to", target]);
    }
    project.ok(&["run", "Fill", "--target", target]);
    project
}

#[track_caller]
fn expect_in_all_homes(project: &Project, target: &str, record: &Value) {
    for home in HOMES {
        assert_eq!(project.records(&["browse", home, "--target", target]), std::slice::from_ref(record), "{home}");
    }
}

#[test]
fn a_promoted_rename_reaches_the_data_sets_that_were_not_promoted() {
    let project = filled("prod");
    for (from, to) in [("Person.age", "years"), ("Person.size", "age"), ("Person", "Visitor")] {
        project.ok(&["rename", from, to, "--yes"]);
    }
    let unfinished =
        json!({"type": "data_set", "name": "Json", "class": "Visitor", "kind": "file", "path": "new.jsonl"});
    project.import(json!([unfinished, adults("Visitor", ".id == null")])).succeeds();
    project.call(&["promote", "Adults", "--to", "prod", "--dry-run"]).exits(0, "replaces the data set Table");
    assert_eq!(project.records(&["browse", "Table", "--target", "prod"])[0]["size"], 44);

    project.call(&["promote", "Adults", "--to", "prod"]).exits(0, "0 new");
    expect_in_all_homes(&project, "prod", &json!({"id": "a", "years": 20, "age": 44}));
    assert!(!project.ok(&["export", "--target", "prod"]).stdout.contains("Person"));
}

#[test]
fn a_replaced_property_is_not_taken_for_a_renamed_one() {
    let project = filled("prod");
    let person = class("Person", json!({"id": "text", "height": "integer", "size": "integer"}));
    let records = json!([{"id": "a", "height": 20, "size": 44}]);
    let inline = json!({"type": "data_set", "name": "Inline", "class": "Person", "kind": "inline", "records": records});
    project.import(json!([person, inline, adults("Person", ".height >= 18")])).succeeds();
    project.call(&["promote", "Adults", "--to", "prod"]).exits(0, "The stored data of Table doesn't fit");
    assert_eq!(project.records(&["browse", "Json", "--target", "prod"])[0]["height"], Value::Null);
}

#[test]
fn a_flow_with_another_class_replaces_the_one_in_the_target() {
    let project = Project::with_rules(json!([class("Zoo", json!({"id": "text"})), adults("Zoo", "true")]));
    let older = json!({"flowloom": 1, "rules": [class("Ark", json!({"id": "text"})), adults("Ark", "false")]});
    project.write("../older.flow.json", older.to_string());
    project.ok(&["import", "../older.flow.json", "--target", "prod"]);
    project.ok(&["promote", "Adults", "--to", "prod"]);
    project.write("../input.jsonl", "{}\n");
    assert_eq!(project.records(&["run", "Adults", "--target", "prod", "--input", "../input.jsonl"]).len(), 1);
}

#[test]
fn a_revision_from_before_a_rename_is_restored_with_the_new_names() {
    let project = filled("dev");
    project.ok(&["rename", "Person.age", "years", "--yes"]);
    project.ok(&["rename", "Person", "Visitor"]);
    for rule in HOMES.into_iter().chain(["Adults"]) {
        project.ok(&["restore", &format!("{rule}@1"), "--save"]);
    }
    expect_in_all_homes(&project, "dev", &json!({"id": "a", "years": 20, "size": 44}));
    project.ok(&["check"]);
}

#[test]
fn a_new_property_does_not_get_the_values_of_one_that_had_its_name() {
    let project = filled("dev");
    let team = json!({"type": "data_set", "name": "Teams", "class": "Team", "kind": "table"});
    project.import(json!([class("Team", json!({"members": "list(Person)"})), team])).succeeds();
    project.ok(&["rename", "Person.age", "years", "--yes"]);
    project.import(json!([class("Person", json!({"id": "text", "years": "integer", "age": "text"}))])).succeeds();
    for home in HOMES[..4].iter().chain(&["Teams"]) {
        project.call(&["browse", home]).exits(1, "years is stored as age, so the property age needs another name");
    }
}

#[test]
fn the_inbox_shows_and_edits_a_page_under_its_new_names() {
    let project = Project::with_rules(json!([
        class("Address", json!({"city": "text"})),
        class("Visit", json!({"place": "page(Address)"})),
        {"type": "case_type", "name": "Visits", "class": "Visit", "stages": ["Open"]},
        {"type": "data_flow", "name": "Open", "class": "Visit", "shapes": [
            {"id": "in", "kind": "source"}, {"id": "out", "kind": "destination", "from": "in", "case": "Visits"}]},
    ]));
    project.write("../input.jsonl", r#"{"place": {"city": "Ede"}}"#);
    project.ok(&["run", "Open", "--input", "../input.jsonl"]);
    project.ok(&["rename", "Address.city", "town", "--yes"]);
    let server = Server::start(&project, &[]);
    let rpc = |command: &str, params: Value| server.post(&format!("/rpc/{command}"), &[], &params.to_string());
    let id = server.id_of("Visits");
    let seen = rpc("list_cases", json!({"id": id, "search": "", "limit": 1}))["ok"]["cases"][0].take();
    assert!(seen.as_str().unwrap().contains(r#""place":{"town":"Ede"}"#), "{seen}");
    rpc("change_case", json!({"id": id, "seen": seen, "changes": {"place": {"town": "Epe"}}}));
    assert_eq!(project.records(&["browse", "Visits"])[0]["place"], json!({"town": "Epe"}));
}

#[test]
fn a_test_that_expects_failures_passes_under_the_new_names() {
    let project = Project::with_rules(json!([
        class("Person", json!({"age": "integer"})),
        {"type": "propositions", "name": "Cards", "items": [{"name": "Gold"}]},
        {"type": "strategy", "name": "Best", "class": "Person", "samples": [{"age": 0}, {"age": 1}], "shapes": [
            {"id": "cards", "kind": "propositions", "rule": "Cards"},
            {"id": "top", "kind": "prioritize", "from": "cards", "by": "1 / Primary.age"},
            {"id": "results", "kind": "results", "from": "top"}]},
        {"type": "test", "name": "ByHand", "strategy": "Best", "input": [{"age": 0}], "failures": [{"message": "Primary.age"}]},
    ]));
    project.ok(&["add-test", "Best"]);
    project.ok(&["rename", "Best", "Next"]);
    project.ok(&["rename", "Person.age", "years", "--yes"]);
    project.call(&["test"]).exits(0, "2 passed");
}

#[test]
fn a_promoted_rename_reaches_the_flows_of_a_class_without_data_sets() {
    let project =
        Project::with_rules(json!([class("Person", json!({"age": "integer"})), adults("Person", ".age > 9")]));
    project.ok(&["promote", "Adults", "--to", "prod"]);
    project.ok(&["rename", "Person.age", "years", "--yes"]);
    project.call(&["promote", "Person", "--to", "prod"]).exits(0, "replaces the data flow Adults");
    project.ok(&["check", "--target", "prod"]);
}

#[test]
fn promoted_renames_inside_a_page_reach_the_data_sets_that_embed_it() {
    let project = Project::with_rules(json!([
        class("Address", json!({"city": "text", "street": "text"})),
        class("Visit", json!({"place": "page(Address)"})),
        {"type": "data_set", "name": "Visits", "class": "Visit", "kind": "file", "path": "visits.jsonl"},
    ]));
    project.write("visits.jsonl", r#"{"place": {"city": "Ede", "street": "Dam"}}"#);
    project.ok(&["promote", "Visits", "--to", "prod"]);
    project.ok(&["rename", "Address.city", "town"]);
    project.ok(&["rename", "Address.street", "road"]);
    project.ok(&["promote", "Address", "--to", "prod"]);
    let visit = json!({"place": {"town": "Ede", "road": "Dam"}});
    assert_eq!(project.records(&["browse", "Visits", "--target", "prod"]), [visit]);
}
