//! `compare`: which records change between two revisions.

use serde_json::{Value, json};

use crate::harness::Project;

fn people(shapes: Value) -> Value {
    let generators = json!({"ID": {"kind": "expression", "expression": "row_number()"}, "Age": {"kind": "expression", "expression": "row_number() % 100"}});
    let source = json!({"id": "in", "kind": "source", "data_set": "People"});
    let shapes = [vec![source], shapes.as_array().unwrap().clone()].concat();
    json!([
        {"type": "class", "name": "Person", "properties": {"ID": "integer", "Age": "integer"}},
        {"type": "data_set", "name": "People", "class": "Person", "kind": "monte_carlo", "count": 1000, "generators": generators},
        {"type": "data_set", "name": "Kept", "kind": "file", "path": "kept.csv"},
        {"type": "data_flow", "name": "F", "shapes": shapes},
    ])
}

fn compared(versions: [Value; 2], args: &[&str]) -> (Project, Value) {
    let project = Project::new();
    versions.into_iter().for_each(|rules| _ = project.import(rules).succeeds());
    let found = project.records(&[&["compare"], args, &["--json"]].concat()).remove(0);
    (project, found)
}

fn counts(outlet: &Value) -> Value {
    ["same", "changed", "added", "removed"].map(|shift| outlet[shift].clone()).into_iter().collect()
}

#[test]
fn each_destination_has_its_counts_and_nothing_is_written() {
    let version = |least: u32, most: u32, senior: u32| {
        people(json!([
            {"id": "pick", "kind": "filter", "from": "in", "condition": format!(".Age >= {least} && .Age < {most}")},
            {"id": "mark", "kind": "set", "from": "pick", "set": {
                ".Senior": format!(".Age >= {senior}"), ".Draw": "random()", ".At": "now()", ".Ratio": "1 / (.Age - 19)"}},
            {"id": "kept", "kind": "destination", "from": "mark", "data_set": "Kept"},
            {"id": "rest", "kind": "destination", "from": "pick.otherwise"}]))
    };
    let (project, found) = compared([version(18, 90, 65), version(21, 91, 67)], &["F", "1", "2", "--batch-size", "64"]);
    let [kept, rest] = [0, 1].map(|index| &found["destinations"][index]);
    assert_eq!([counts(kept), counts(rest)], [json!([670, 20, 10, 20]), json!([270, 0, 30, 10])]);
    assert_eq!((&kept["properties"], counts(&found["failed"])), (&json!({"Senior": 20}), json!([0, 0, 0, 10])));
    let changed = kept["records"].as_array().unwrap().iter().find(|pair| pair["shift"] == "changed").unwrap();
    assert_eq!(
        json!([changed["before"]["Senior"], changed["after"]["Senior"], changed["after"]["ID"]]),
        json!([true, false, 65])
    );
    assert!(!project.path("kept.csv").exists() && project.records(&["runs"]).is_empty());

    let printed = project.ok(&["compare", "F", "1", "--limit", "1"]).stdout;
    assert!(printed.contains("kept: 670 same, 20 changed, 10 added, 20 removed"), "{printed}");
    assert!(printed.contains("changed ID=65 Age=65: Senior true → false"), "{printed}");
    project.call(&["compare", "F", "1", "2", "--key", "Idd"]).exits(1, "Did you mean ID?");
}

#[test]
fn groups_are_matched_by_what_they_group() {
    let version = |first: u32| {
        people(json!([
            {"id": "pick", "kind": "filter", "from": "in", "condition": format!(".ID >= {first}")},
            {"id": "sum", "kind": "summarize", "from": "pick", "group_by": [".Age"], "columns": {".Count": "count()"}},
            {"id": "out", "kind": "destination", "from": "sum"}]))
    };
    let (_, found) = compared([version(1), version(4)], &["F", "1", "2"]);
    assert_eq!(counts(&found["destinations"][0]), json!([97, 3, 0, 0]));
}

#[test]
fn many_copies_of_one_record_cancel_out() {
    let version = |most: u32| {
        people(json!([
            {"id": "same", "kind": "set", "from": "in", "set": {".ID": format!("if(.ID > {most}, 2, 1)"), ".Age": "0"}},
            {"id": "out", "kind": "destination", "from": "same"}]))
    };
    let (_, found) = compared([version(600), version(300)], &["F", "1", "2", "--key", "Age"]);
    assert_eq!(counts(&found["destinations"][0]), json!([700, 300, 0, 0]));
}

#[test]
fn sides_that_outgrow_memory_and_have_other_properties_are_matched_by_key() {
    let version = |set: Value| {
        people(json!([
            {"id": "mark", "kind": "set", "from": "in", "set": set},
            {"id": "out", "kind": "destination", "from": "mark"}]))
    };
    let long = format!("{:?}", "x".repeat(18_000));
    let before = version(json!({".Gone": "if(.ID == 7, 1, null)", ".Text": long}));
    let after = version(json!({".Text": long, ".ID": "if(.ID == 9, 0, .ID)", ".New": "if(.ID == 8, [1], [])"}));
    let (_, found) = compared([before, after], &["F", "1", "2", "--key", "ID", "--limit", "1"]);
    let out = &found["destinations"][0];
    assert_eq!((counts(out), &out["properties"]), (json!([997, 2, 1, 1]), &json!({"New": 1, "Gone": 1})));
    let changed = out["records"].as_array().unwrap().iter().find(|pair| pair["shift"] == "changed").unwrap();
    let names = |side: &str| Vec::from_iter(changed[side].as_object().unwrap().keys().map(String::as_str));
    assert_eq!([names("before"), names("after")], [["ID", "Age", "Gone", "Text"], ["ID", "Age", "Text", "New"]]);
}

#[test]
fn a_strategy_tells_how_its_winners_shift() {
    let version = |gold_from: u32| {
        let items =
            json!([{"name": "Gold", "values": {"From": gold_from}}, {"name": "Silver", "values": {"From": 20}}]);
        let mut rules = people(json!([{"id": "out", "kind": "destination", "from": "in"}]));
        rules.as_array_mut().unwrap().extend([
            json!({"type": "propositions", "name": "Cards", "issue": "Sales", "group": "Cards", "properties": {"From": "integer"}, "items": items}),
            json!({"type": "strategy", "name": "Best", "label": gold_from.to_string(), "class": "Person", "subject": ".ID", "shapes": [
                {"id": "cards", "kind": "propositions", "rule": "Cards"},
                {"id": "old", "kind": "filter", "from": "cards", "condition": "Primary.Age >= .From"},
                {"id": "results", "kind": "results", "from": "old"}]}),
        ]);
        rules
    };
    let (_, found) = compared([version(10), version(50)], &["Best", "1", "2", "--audience", "People"]);
    let wins = |offer: Value, before: u32, after: u32| json!({"offer": offer, "before": before, "after": after});
    let offers = [wins("Gold".into(), 900, 500), wins("Silver".into(), 0, 300), wins(Value::Null, 100, 200)];
    let moves =
        json!([{"from": "Gold", "to": "Silver", "customers": 300}, {"from": "Gold", "to": null, "customers": 100}]);
    assert_eq!(found["winners"], json!({"offers": offers, "moves": moves}));
    assert_eq!(counts(&found["destinations"][0]), json!([800, 500, 0, 400]));
}

#[test]
fn offers_with_one_name_are_told_apart_by_their_groups() {
    let version = |order: [&str; 2]| {
        let offers =
            |group: &str| json!({"type": "propositions", "name": group, "group": group, "items": [{"name": "Gold"}]});
        let mut rules = people(json!([{"id": "out", "kind": "destination", "from": "in"}]));
        let strategy = json!({"type": "strategy", "name": "Best", "class": "Person", "shapes": [
            {"id": "cards", "kind": "propositions", "rule": "Cards"},
            {"id": "loans", "kind": "propositions", "rule": "Loans"},
            {"id": "results", "kind": "results", "from": order}]});
        rules.as_array_mut().unwrap().extend([offers("Cards"), offers("Loans"), strategy]);
        rules
    };
    let versions = [version(["cards", "loans"]), version(["loans", "cards"])];
    let (project, found) = compared(versions, &["Best", "1", "2", "--audience", "People"]);
    assert_eq!(found["winners"]["moves"], json!([{"from": "Cards › Gold", "to": "Loans › Gold", "customers": 1000}]));
    let told = project.ok(&["explain", "Best", "--data-set", "People", "--record", "1"]).stdout;
    assert!(told.contains("Loans › Gold: rank 1"), "{told}");
}
