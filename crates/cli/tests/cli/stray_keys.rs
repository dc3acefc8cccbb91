//! Rules that hold values by the names of a class's properties, after the class has got out of step with them.

use serde_json::{Value, json};

use crate::harness::Project;

fn person(age: &str) -> Value {
    json!({"type": "class", "name": "Person", "properties": {"id": "text", age: "integer"}})
}

fn inline(name: &str, class: &str, records: Value) -> Value {
    json!({"type": "data_set", "name": name, "class": class, "kind": "inline", "records": records})
}

/// A rule of each kind that holds a person's `age`.
fn holders() -> Project {
    let (ann, shapes) = (
        json!({"id": "ann", "age": 20}),
        json!([{"id": "in", "kind": "source"}, {"id": "out", "kind": "destination", "from": "in"}]),
    );
    Project::with_rules(json!([
        person("age"),
        {"type": "class", "name": "Team", "properties": {"members": "list(Person)"}},
        inline("People", "Person", json!([ann])),
        inline("Teams", "Team", json!([{"members": [ann]}])),
        {"type": "data_set", "name": "Made", "class": "Person", "kind": "monte_carlo", "count": 1,
         "generators": {"age": {"kind": "expression", "expression": "7"}}},
        {"type": "data_set", "name": "File", "class": "Person", "kind": "file", "path": "people.jsonl",
         "columns": {"id": "id", "age": "Age then"}},
        {"type": "data_set", "name": "Keyed", "class": "Person", "kind": "table", "keys": ["age"]},
        {"type": "propositions", "name": "Offers", "properties": {"Agent": "page(Person)"},
         "items": [{"name": "Gold", "values": {"Agent": ann}}]},
        {"type": "data_flow", "name": "Default", "class": "Person", "shapes": shapes,
         "parameters": {"Boss": {"type": "page(Person)", "default": ann}}},
        {"type": "data_flow", "name": "Sampled", "class": "Person", "shapes": shapes, "samples": [ann]},
        {"type": "data_flow", "name": "Pass", "class": "Team", "shapes": shapes},
        {"type": "test", "name": "Tested", "data_flow": "Pass", "input": [{"members": [ann]}], "expected": [{}]},
    ]))
}

/// The severity, the rule and the field of each marker but the offers to remove the key. All must name it.
fn marked(project: &Project, key: &str) -> Vec<String> {
    let markers = project.call(&["check", "--json"]).stdout;
    let line = |marker: &Value| {
        assert!(
            marker["message"].as_str().unwrap().contains(&format!("{key} is not a property of Person")),
            "{marker}"
        );
        ["severity", "rule", "field"].map(|part| marker[part].as_str().unwrap().replace(key, "KEY")).join(" ")
    };
    let markers: Vec<Value> = serde_json::from_str(&markers).unwrap();
    let mut lines: Vec<String> = markers.iter().filter(|marker| marker["code"] != "not_read").map(line).collect();
    lines.sort();
    lines.dedup();
    lines
}

#[test]
fn every_rule_that_holds_a_name_which_its_class_has_lost_is_marked() {
    let expected = [
        "error Default parameters/Boss/default/KEY",
        "error File columns/KEY",
        "error Keyed keys/0",
        "error Made generators/KEY",
        "error Offers items/0/values/Agent/KEY",
        "error People records",
        "error Teams records",
        "warning Sampled samples",
        "warning Tested input",
    ];
    let project = holders();
    project.ok(&["export", "Person", "--to", "../earlier.flow.json"]);
    project.import(json!([person("years")])).succeeds();
    assert_eq!(marked(&project, "age"), expected);
    project.ok(&["import", "../earlier.flow.json"]);
    project.ok(&["rename", "Person.age", "years", "--yes"]);
    assert!(marked(&project, "age").is_empty());

    project.ok(&["restore", "Person@1", "--save"]);
    let lines = marked(&project, "years");
    assert!(expected.iter().all(|line| lines.iter().any(|own| own == line)), "{lines:?}");
    project
        .call(&["browse", "Teams"])
        .exits(1, "years is not a property of Person, so its value is not read. Did you mean age?");
}

#[test]
fn a_promotion_says_which_inline_data_set_it_leaves_behind() {
    let project = Project::with_rules(json!([person("age")]));
    let own = json!({"flowloom": 1, "rules": [person("age"), inline("Staff", "Person", json!([{"age": 50}]))]});
    project.write("../own.flow.json", own.to_string());
    project.ok(&["import", "../own.flow.json", "--target", "prod"]);
    project.ok(&["rename", "Person.age", "years", "--yes"]);
    project.call(&["promote", "Person", "--to", "prod"]).exits(0, "Staff in prod gets an error");
    project.call(&["browse", "Staff", "--target", "prod"]).exits(1, "age is not a property of Person");
}

#[test]
fn a_stray_key_is_found_in_any_record_and_stops_nothing_unless_it_may_be_meant_for_a_property() {
    let mut records = vec![json!({"ID": "a", " age": 1, "gone": null}); 1000];
    records.push(json!({"id": "z", "age": 2, "note": "more"}));
    let project = Project::with_rules(json!([person("age"), inline("People", "Person", records.clone().into())]));
    assert_eq!(marked(&project, "note"), ["warning People records"]);
    assert_eq!(project.records(&["browse", "People", "--limit", "1"]), [json!({"id": "a", "age": 1})]);
    for without_age in
        [json!([{"id": "y", "age": 2}, {"id": "z", "note": "?"}]), json!([{"id": "z", "age": null, "note": "?"}])]
    {
        project.import(json!([inline("People", "Person", without_age)])).succeeds();
        assert_eq!(marked(&project, "note"), ["warning People records"]);
    }
    records[1000] = json!({"id": "z", "agee": 2});
    project.import(json!([inline("People", "Person", records.into())])).succeeds();
    assert_eq!(marked(&project, "agee"), ["error People records"]);
}
