//! `rename` and `uses`.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::served::Server;

fn rule(project: &Project, name: &str) -> Value {
    let exported: Value = serde_json::from_str(&project.ok(&["export", "--samples"]).stdout).unwrap();
    exported["rules"].as_array().unwrap().iter().find(|rule| rule["name"] == name).cloned().unwrap_or_default()
}

/// A flow in which each shape reads the one before.
fn flow(name: &str, source: &str, mut shapes: Vec<Value>) -> Value {
    shapes.insert(0, json!({"kind": "source", "data_set": source}));
    for (index, shape) in shapes.iter_mut().enumerate() {
        shape["id"] = format!("s{index}").into();
        index.checked_sub(1).into_iter().for_each(|before| shape["from"] = format!("s{before}").into());
    }
    json!({"type": "data_flow", "name": name, "shapes": shapes})
}

fn shop(more: Value) -> Project {
    let mut rules = json!([
        {"type": "class", "name": "Person", "properties": {"id": "text", "age": "integer", "age_band": "text"}},
        {"type": "class", "name": "Wine", "properties": {"id": "text", "age": "integer"}},
        {"type": "data_set", "name": "People", "class": "Person", "kind": "file", "path": "people.csv"},
        {"type": "data_set", "name": "Wines", "class": "Wine", "kind": "inline", "records": [{"id": "w", "age": 3}]},
        {"type": "when", "name": "IsOld", "class": "Person", "condition": ".age > 60 && .age_band != \"age\""},
        {"type": "when", "name": "IsOld", "class": "Wine", "condition": ".age > 10"},
        flow("Old", "People", vec![json!({"kind": "filter", "condition": "when(\"IsOld\")"}), json!({"kind": "destination"})]),
    ]);
    rules.as_array_mut().unwrap().extend(more.as_array().unwrap().clone());
    let project = Project::with_rules(rules);
    project.write("people.csv", "id,age,age_band\na,70,high\nb,20,low\n");
    project
}

#[test]
fn only_what_resolves_to_the_property_changes_and_the_file_stays_attached() {
    let project = shop(json!([]));
    let uses = project.records(&["uses", "Person.age"]);
    assert_eq!(Vec::from_iter(uses.iter().map(|found| &found["field"])), ["properties/age", "condition"]);
    project.ok(&["rename", "Person.age", "Age in years"]);
    let exported = project.ok(&["export"]).stdout;
    assert!(
        exported.contains(r#"".`Age in years` > 60 && .age_band != \"age\"""#) && exported.contains(r#"".age > 10""#)
    );
    assert_eq!(project.records(&["run", "Old"]), [json!({"id": "a", "Age in years": 70, "age_band": "high"})]);

    // A property that the class gains later is still read.
    let mut class = rule(&project, "Person");
    class["properties"]["town"] = "text".into();
    project.import(json!([class])).succeeds();
    project.write("people.csv", "id,age,age_band,town\na,70,high,Ede\n");
    assert_eq!(project.records(&["run", "Old"])[0]["town"], "Ede");
}

#[test]
fn overrides_follow_a_rule_and_namesakes_of_other_classes_do_not() {
    let project = shop(json!([
        {"type": "when", "name": "IsOld", "class": "Person", "ruleset": "Main:01-01-02", "condition": ".age > 10"},
    ]));
    project.call(&["rename", "IsOld", "IsSenior"]).exits(1, "--class \"Wine\"");
    project.call(&["rename", "IsOld", "IsSenior", "--class", "Person"]).exits(0, "in 3 rules");
    assert_eq!(rule(&project, "IsOld")["class"], "Wine");
    assert_eq!(project.records(&["run", "Old"]).len(), 2);
}

#[test]
fn clashes_locks_and_shared_texts_are_refused_and_change_nothing() {
    let tree = json!({"type": "decision_tree", "name": "Rate", "branches": [{"when": ".age > 5", "set": {".n": "1"}}]});
    let rated = || vec![json!({"kind": "decision_tree", "rule": "Rate"}), json!({"kind": "destination"})];
    let project = shop(json!([
        flow("Tagged", "People", vec![json!({"kind": "set", "set": {".tag": ".id"}}), json!({"kind": "destination"})]),
        tree, flow("A", "People", rated()), flow("B", "Wines", rated()),
        {"type": "when", "name": "HasBand", "class": "Person", "ruleset": "Base:01-01-01", "condition": ".age_band != null"},
        {"type": "project", "name": "Project", "locked": ["Base:01-01-01"]},
    ]));
    let before = project.ok(&["export"]).stdout;
    for (name, to, reason) in [
        ("Person.id", "age", "the name age is taken in Person"),
        ("Person.id", "tag", "the property tag that Tagged › s1 adds"),
        ("Tagged.tag", "age", "the property age of Person"),
        ("People", "Wines", "already a data set rule called Wines"),
        ("Person.age_band", "band", "HasBand, which is in the locked ruleset Base:01-01-01"),
        ("Person.age", "years", "means both the property age of Person and the property age of Wine"),
        ("Person.agee", "years", "Did you mean age?"),
        ("InteractionHistory.Name", "Offer", "built-in"),
        ("Person", "text", "list(text)"),
        ("Person.id", " ", "empty"),
    ] {
        project.call(&["rename", name, to, "--yes"]).exits(1, reason);
    }
    assert_eq!(project.ok(&["export"]).stdout, before);
    project.ok(&["rename", "Person.age", "years", "--with-matches"]);
    assert_eq!(project.records(&["run", "B"]), [json!({"id": "w", "years": 3, "n": null})]);
}

#[test]
fn matches_by_name_that_break_or_arise_are_listed_first() {
    let project = shop(json!([
        {"type": "class", "name": "Lead", "properties": {"age": "integer", "band": "text"}},
        {"type": "data_set", "name": "Dump", "kind": "file", "path": "dump.csv"},
        flow("Leads", "People", vec![json!({"kind": "convert", "to": "Lead"}), json!({"kind": "destination"})]),
        flow("Dumping", "People", vec![json!({"kind": "destination", "data_set": "Dump"})]),
    ]));
    let refused = project.call(&["rename", "Person.age", "years"]).exits(1, "add --yes");
    assert!(refused.stderr.contains("Leads > s1: It will no longer fill the property age of Lead."), "{refused:?}");
    assert!(refused.stderr.contains("its column age becomes years"), "{refused:?}");
    project
        .call(&["rename", "Person.age_band", "band", "--dry-run"])
        .exits(0, "It will start to fill the property band of Lead.");
    assert_eq!(project.records(&["run", "Leads"])[0], json!({"age": 70, "band": null}));
    project.ok(&["rename", "Person.age", "years", "--with-matches", "--yes"]);
    assert_eq!(project.records(&["run", "Leads"])[0], json!({"years": 70, "band": null}));
}

#[test]
fn a_class_keeps_its_parent_and_its_heirs() {
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Bank", "properties": {"A": "text"}},
        {"type": "class", "name": "Bank-Data", "properties": {"B": "text"}},
        {"type": "class", "name": "Fin-Other", "properties": {"C": "list( Bank )"}},
    ]));
    let before = project.ok(&["export"]).stdout;
    assert!(project.records(&["uses", "Bank"]).iter().any(|found| found["use"] == "inherits"));
    project.ok(&["rename", "Bank", "Fin"]);
    assert_eq!(rule(&project, "Bank-Data")["extends"], "Fin");
    assert_eq!(
        rule(&project, "Fin-Other"),
        json!({"type": "class", "name": "Fin-Other", "properties": {"C": "list( Fin )"}, "extends": ""})
    );
    project.ok(&["rename", "Fin", "Bank"]);
    assert_eq!(project.ok(&["export"]).stdout, before);
}

#[test]
fn stored_records_files_and_runs_stay_attached_in_every_target() {
    let homes = [
        ("Table", json!({"kind": "table", "keys": ["id"]})),
        ("Foreign", json!({"kind": "table", "keys": ["id"], "connection": "sqlite:own.db"})),
        ("Store", json!({"kind": "store", "keys": ["id"]})),
        ("Stream", json!({"kind": "stream"})),
        ("Json", json!({"kind": "file", "path": "orders.jsonl"})),
        ("Parquet", json!({"kind": "file", "path": "orders.parquet"})),
    ];
    let mut rules = vec![
        json!({"type": "class", "name": "Line", "properties": {"price": "integer"}}),
        json!({"type": "class", "name": "Order", "properties": {"id": "text", "lines": "list(Line)"}}),
        json!({"type": "data_set", "name": "New", "class": "Order", "kind": "inline", "records": [{"id": "o", "lines": [{"price": 5}]}]}),
        json!({"type": "case_type", "name": "Case", "class": "Order", "stages": ["Open"]}),
    ];
    let mut saving = flow("Save", "New", vec![json!({"kind": "destination", "case": "Case"})]);
    for (name, mut home) in homes.clone() {
        (home["type"], home["name"], home["class"]) = ("data_set".into(), name.into(), "Order".into());
        rules.push(home);
        saving["shapes"]
            .as_array_mut()
            .unwrap()
            .push(json!({"id": name, "kind": "destination", "from": "s0", "data_set": name}));
    }
    let project = Project::with_rules([rules, vec![saving]].concat().into());
    project.ok(&["promote", "Save", "--to", "prod"]);
    let targets = ["dev", "prod"];
    targets.iter().for_each(|target| _ = project.ok(&["run", "Save", "--target", target]));
    let written = project.read("orders.jsonl");

    let names: Vec<&str> = homes.iter().map(|(name, _)| *name).chain(["Case"]).collect();
    for (from, to) in [
        ("Order.lines.price", "cost"),
        ("Order.lines", "items"),
        ("Order.id", "no"),
        ("Line", "Item"),
        ("Save", "Keep"),
    ] {
        project.ok(&["rename", from, to, "--yes"]);
    }
    names.iter().for_each(|name| _ = project.ok(&["rename", name, &format!("{name}2"), "--yes"]));
    project.ok(&["promote", "Keep", "--to", "prod"]);
    for target in targets {
        for runs in 1..=2 {
            for name in &names {
                let records = project.records(&["browse", &format!("{name}2"), "--target", target]);
                assert_eq!(
                    records.len(),
                    if ["Stream", "Case"].contains(name) { runs } else { 1 },
                    "{name} in {target}"
                );
                assert!(
                    records.iter().all(|it| it["no"] == "o" && it["items"] == json!([{"cost": 5}])),
                    "{name}: {records:?}"
                );
            }
            assert_eq!(project.records(&["runs", "Keep", "--target", target]).len(), runs);
            project.ok(&["run", "Keep", "--target", target]);
        }
    }
    assert_eq!(project.read("orders.jsonl"), written);

    // A new rule with a name that was given up does not get the old data by accident.
    project
        .import(json!([{"type": "data_set", "name": "Store", "class": "Order", "kind": "store", "keys": ["no"]}]))
        .succeeds();
    project.call(&["browse", "Store"]).exits(1, "Store2 used to have this name");
}

#[test]
fn names_inside_urls_cells_and_calls_follow() {
    let project = shop(json!([
        {"type": "decision_table", "name": "Bands", "inputs": ["1"], "outputs": [".n"], "rows": [
            {"when": ["[.age..9], .age"], "then": [".age"]}, {"when": ["> .age"], "then": [".age"]}]},
        flow("Post", "People", vec![
            json!({"kind": "decision_table", "rule": "Bands"}),
            json!({"kind": "http", "url": "https://example.com/a.age/{.age}?b={.age + 1}", "method": "POST"}),
            json!({"kind": "call_rule", "rule": "Old", "target": "prod", "fields": {"age": ".age"}}),
            json!({"kind": "destination"}),
        ]),
    ]));
    project
        .call(&["rename", "Person.age", "y", "--yes"])
        .exits(0, "The body that it sends will have y in place of age.");
    assert_eq!(
        rule(&project, "Bands")["rows"],
        json!([{"when": ["[.y..9], .y"], "then": [".y"]}, {"when": ["> .y"], "then": [".y"]}])
    );
    project.call(&["rename", "Old", "Seniors", "--yes"]).exits(0, "It calls Old in another target");
    let shapes = &rule(&project, "Post")["shapes"];
    assert_eq!(shapes[2]["url"], "https://example.com/a.age/{.y}?b={.y + 1}");
    assert_eq!((&shapes[3]["rule"], &shapes[3]["fields"]), (&json!("Old"), &json!({"age": ".y"})));
}

#[test]
fn what_an_error_hides_is_left_alone_and_named() {
    let project = shop(json!([
        flow(
            "Lost",
            "Nowhere",
            vec![json!({"kind": "filter", "condition": ".age > 1"}), json!({"kind": "destination"})]
        ),
        flow("Slip", "People", vec![json!({"kind": "filter", "condition": ".age >"}), json!({"kind": "destination"})]),
    ]));
    let told = project.call(&["rename", "Person.age", "years"]).exits(1, "Lost > s1: It has .age");
    assert!(told.stderr.contains("Slip > s1: It has an error"), "{told:?}");
}

#[test]
fn outside_systems_keep_their_names() {
    let kinds = [
        ("table", "postgres://localhost/shop"),
        ("store", "postgres://localhost/shop"),
        ("kafka", "localhost:9092"),
        ("kinesis", "http://localhost:4566"),
        ("hbase", "http://localhost:8080"),
        ("elasticsearch", "http://localhost:9200"),
    ];
    let data_set = |(kind, connection): &(&str, &str)| json!({"type": "data_set", "name": kind, "class": "Person", "kind": kind, "keys": ["id"], "connection": connection});
    let feed =
        json!({"type": "data_set", "name": "Posts", "class": "Person", "kind": "feed", "url": "http://localhost/rss"});
    let project = shop(kinds.iter().map(data_set).chain([feed]).collect());
    project.ok(&["rename", "Person.id", "key", "--yes"]);
    assert_eq!(rule(&project, "Posts")["columns"], json!({"key": "id"}));
    for (kind, _) in kinds {
        project.ok(&["rename", kind, &format!("{kind}2")]);
        let renamed = rule(&project, &format!("{kind}2"));
        assert_eq!(
            [&renamed["stored_as"], &renamed["keys"], &renamed["columns"]],
            [&json!(kind), &json!(["key"]), &json!({"key": "id"})]
        );
    }
}

#[test]
fn a_failed_record_from_before_a_rename_is_not_sent_on_without_its_value() {
    let dividing = |by: &str| {
        flow("Divide", "Wines", vec![json!({"kind": "set", "set": {".x": by}}), json!({"kind": "destination"})])
    };
    let project = shop(json!([dividing("1 / 0")]));
    project.call(&["run", "Divide"]).exits(3, "division by zero");
    project.import(json!([dividing("1 / 2")])).succeeds();
    project.ok(&["rename", "Wine.age", "years"]);
    project.call(&["reprocess", "Divide"]).exits(3, "it has age from before a change, and no years");
    project.ok(&["rename", "Wine.years", "age"]);
    assert_eq!(project.records(&["reprocess", "Divide"]), [json!({"id": "w", "age": 3, "x": 0.5})]);
}

#[test]
fn a_served_stream_takes_the_new_names_and_stores_the_old() {
    let project = shop(json!([
        {"type": "class", "name": "Cellar", "properties": {"wines": "list(Wine)"}},
        {"type": "data_set", "name": "Cellars", "class": "Cellar", "kind": "stream"},
    ]));
    project.call(&["rename", "Wine.age", "years", "--yes"]).exits(0, "has to send years in place of age");
    let appended = Server::start(&project, &[]).try_api("streams", "Cellars", json!({"wines": [{"years": 4}]}));
    assert_eq!(appended.unwrap().1, json!({"appended": 1}));
    project.ok(&["rename", "Wine.years", "age", "--yes"]);
    assert_eq!(project.records(&["browse", "Cellars"]), [json!({"wines": [{"id": null, "age": 4}]})]);
}
