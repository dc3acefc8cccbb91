//! Tests that are written by hand or made of a preview, run, exported and promoted.

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};
use crate::http_service::{self, Act, Service, ok};

const ZONES: &str = "Code,Rate\nNL,0.21\nBE,0.20\nDE,0.19\nFR,oops\n";

fn shop(condition: &str) -> Vec<Value> {
    let customer = json!({"ID": "text", "Age": "integer", "Country": "text", "Spent": "decimal(2)"});
    vec![
        json!({"type": "class", "name": "Customer", "properties": customer}),
        json!({"type": "class", "name": "Zone", "properties": {"Code": "text", "Rate": "decimal(2)"}}),
        json!({"type": "data_set", "name": "Customers", "class": "Customer", "kind": "file", "path": "customers.csv"}),
        json!({"type": "data_set", "name": "Zones", "class": "Zone", "kind": "file", "path": "zones.csv"}),
        json!({"type": "data_set", "name": "Taxed", "kind": "file", "path": "taxed.csv"}),
        json!({"type": "data_flow", "name": "Tax", "parameters": {"Extra": {"type": "integer", "default": 0}}, "shapes": [
            {"id": "in", "kind": "source", "data_set": "Customers"},
            {"id": "adults", "kind": "filter", "from": "in", "condition": condition},
            {"id": "zones", "kind": "source", "data_set": "Zones"},
            {"id": "zone", "kind": "merge", "from": "adults", "secondary": "zones", "on": {".Country": ".Code"}},
            {"id": "tax", "kind": "set", "from": "zone", "set": {
                ".Tax": ".Spent * .Rate + Param.Extra", ".Share": "100 / (.Age - 40)", ".Day": "today()", ".Draw": "random()"}},
            {"id": "out", "kind": "destination", "from": "tax", "data_set": "Taxed"}]}),
    ]
}

fn stocked() -> Project {
    let project = Project::with_rules(shop(".Age >= 18").into());
    project
        .write("customers.csv", "ID,Age,Country,Spent\nc1,36,NL,10.00\nc2,17,DE,5.00\nc3,40,NL,1.00\nc4,52,BE,2.50\n");
    project.write("zones.csv", ZONES);
    project
}

fn exported(project: &Project, rule: &str) -> Vec<Value> {
    let definition: Value = serde_json::from_str(&project.ok(&["export", rule]).stdout).unwrap();
    definition["rules"].as_array().unwrap().clone()
}

/// The rule's one test, which has passed where there is nothing but the rule's export.
#[track_caller]
fn passes_alone(project: &Project, rule: &str) -> Value {
    let rules = exported(project, rule);
    Project::with_rules(rules.clone().into()).call(&["test"]).exits(0, "1 test: 1 passed");
    rules.into_iter().find(|rule| rule["type"] == "test").unwrap()
}

#[track_caller]
fn prints(outcome: Outcome, code: i32, lines: &[&str]) {
    assert!(outcome.code == Some(code) && lines.iter().all(|line| outcome.stdout.contains(line)), "{outcome:?}");
}

#[test]
fn a_preview_becomes_a_test_that_needs_nothing_else() {
    let project = stocked();
    project.ok(&["targets", "--set", "Extra=2"]);
    project.call(&["add-test", "Tax", "--seed", "7", "--now", "2020-02-03T10:00:00Z"]).exits(0, "is exported");
    let test = passes_alone(&project, "Tax");
    let needed = json!([{"Code": "NL", "Rate": 0.21}, {"Code": "BE", "Rate": "0.20".parse::<Value>().unwrap()}]);
    assert_eq!(test["stand_ins"], json!([{"data_set": "Zones", "records": needed}]));
    assert_eq!(test["parameter_values"], json!({"Extra": "2"}));
    assert_eq!(test["failures"], json!([{"shape": "tax", "message": "division by zero"}]));
    let expected = test["expected"].as_array().unwrap();
    assert_eq!((expected.len(), expected[0]["Tax"].to_string()), (2, "4.1000".into()));
    assert_eq!(expected[0]["Day"], "2020-02-03");
    assert!(!project.path("taxed.csv").exists());
}

#[test]
fn a_change_is_printed_refused_by_promote_and_can_be_accepted() {
    let project = stocked();
    project.ok(&["add-test", "Tax", "adults", "--name", "Adults <only>"]);
    project.call(&["promote", "Tax", "--to", "prod"]).exits(0, "1 test passed");
    project.call(&["--target", "prod", "test"]).exits(0, "1 passed");

    project.import(shop(".Age >= 17 && .Age < 50").into()).succeeds();
    let differences = ["FAILED Adults <only>", r#"missing: {"ID":"c4""#, r#"unexpected: {"ID":"c2""#];
    prints(project.call(&["test", "Tax", "--junit", "../junit.xml"]), 1, &differences);
    let xml = project.read("../junit.xml");
    assert!(xml.contains(r#"tests="1" failures="1" errors="0""#), "{xml}");
    assert!(
        xml.contains(r#"<testcase name="Adults &lt;only&gt;" classname="Tax""#) && xml.contains("<failure "),
        "{xml}"
    );
    project.call(&["promote", "Tax", "--to", "prod"]).exits(1, "not all tests pass");
    assert!(project.ok(&["--target", "prod", "export", "Tax"]).stdout.contains(".Age >= 18"));

    project.call(&["test", "--accept"]).exits(0, "Accepted");
    project.ok(&["promote", "Tax", "--to", "prod"]);
}

#[test]
fn a_test_by_hand_is_short_and_its_slips_are_marked() {
    let project = Project::with_rules(shop(".Age >= 18").into());
    let mut test = json!({"type": "test", "name": "T", "data_flow": "Tax", "only": [".ID", ".Tax"],
        "input": [{"ID": "a", "Age": 20, "Country": "NL", "Spent": 10}], "expected": [{"ID": "a", "Tax": 2.5}]});
    project.import(json!([test])).succeeds();
    prints(project.call(&["test"]), 1, &["ERROR  T", "needs a stand-in for Zones"]);
    test["stand_ins"] = json!([{"data_set": "Zones", "records": [{"Code": "NL", "Rate": 0.25}]}]);
    project.import(json!([test])).succeeds();
    prints(project.call(&["test", "T"]), 0, &["ok     T: 1 record, as expected."]);
    let mut share = test.clone();
    (share["only"], share["expected"]) = (json!([".Share"]), json!([{"Share": -5.000_000_000_000_1}]));
    project.import(json!([share])).succeeds();
    project.ok(&["test"]);
    test["expected"][0]["Tax"] = 2.51.into();
    project.import(json!([test])).succeeds();
    prints(project.call(&["test"]), 1, &[r#"changed ID="a": Tax 2.5100 → 2.5000"#]);

    for (key, value, message) in [
        ("shape", json!("adult"), "Did you mean adults?"),
        ("data_flow", json!("Taxx"), "Did you mean Tax?"),
        ("now", json!("noon"), "noon is not a time"),
        ("input", json!([{"Agee": 3}]), "Did you mean Age?"),
        ("input", json!([3]), "Record 1 does not fit"),
        ("parameter_values", json!({"Other": 3}), "no parameter Other"),
    ] {
        let mut slip = test.clone();
        slip[key] = value;
        project.import(json!([slip])).succeeds();
        let found = project.call(&["check", "T", "--json"]).stdout;
        assert!(found.contains(message), "{message} is not in {found}");
    }
}

#[test]
fn order_counts_only_where_it_is_promised() {
    let shapes = json!([
        {"id": "a", "kind": "filter", "from": "in", "condition": ".ID < \"2\""},
        {"id": "both", "kind": "set", "from": ["a", "a.otherwise"], "set": {}},
        {"id": "sorted", "kind": "sort", "from": "both", "by": [{"value": ".ID"}]}]);
    let project = Project::with_rules(http_service::flow(shapes, "sorted".into()));
    let test = |shape: &str| {
        let (input, expected) = (http_service::jobs([1, 2]), http_service::jobs([2, 1]));
        json!({"type": "test", "name": shape, "data_flow": "F", "shape": shape, "input": input, "expected": expected})
    };
    project.import(json!([test("in"), test("both"), test("sorted")])).succeeds();
    prints(
        project.call(&["test"]),
        1,
        &["ok     both", "FAILED in: The records come in another order", "FAILED sorted"],
    );
}

#[test]
fn replies_stand_in_for_calls_and_hold_no_secret() {
    let service = Service::start(|call, earlier| match (call.path.starts_with("/b"), earlier) {
        (true, 0) => Act::Reply(503, String::new()),
        _ => ok(format!("{} by {}", call.path, call.headers["authorization"])),
    });
    let shapes = json!([
        {"id": "get", "kind": "http", "from": "in", "method": "GET", "status_into": ".Status", "response_into": ".Text",
            "url": format!("{}/{{.ID}}?key=${{env.KEY}}", service.url), "headers": {"Authorization": "${secret.TOKEN}"}},
        {"id": "ok", "kind": "filter", "from": "get", "condition": ".Status == 200"},
        {"id": "again", "kind": "retry", "from": "ok.otherwise", "target": "get", "counter": ".Tries", "delay_ms": 1}]);
    let project = Project::with_rules(http_service::flow(shapes, json!(["ok", "again"])));
    http_service::write_input(&project, &http_service::jobs(["a", "b"]));
    let mut add = project.command(&["--trust", "add-test", "F", "--input", "in.jsonl", "--call", "get"]);
    let added = Outcome::from(add.env("FLOWLOOM_SECRET_TOKEN", "hunter-22").env("KEY", "k-9000").output().unwrap());
    assert!(!added.succeeds().stderr.contains("note:"));

    let test = passes_alone(&project, "F");
    assert_eq!(service.calls().len(), 3);
    assert!(!test.to_string().contains("hunter-22") && !test.to_string().contains("k-9000"), "{test}");
    let retried = json!({"ID": "b", "Text": "/b?key=${env.KEY} by ${secret.TOKEN}", "Tries": 1, "Status": 200});
    assert_eq!(test["expected"][1], retried);

    let mut other = test.clone();
    other["input"][0]["ID"] = "z".into();
    project.import(json!([other])).succeeds();
    prints(project.call(&["test"]), 1, &["unexpected failure at get", "no stand-in for GET"]);
    assert_eq!(service.calls().len(), 3);
}

#[test]
fn a_strategy_keeps_its_history_and_what_its_model_learned() {
    let flow = |name: &str, class: &str, middle: Value, end: Value| {
        let (mut middle, mut end) = (middle, end);
        (middle["id"], middle["from"], end["id"], end["from"]) = ("do".into(), "in".into(), "out".into(), "do".into());
        end["kind"] = "destination".into();
        json!({"type": "data_flow", "name": name, "class": class, "shapes": [{"id": "in", "kind": "source"}, middle, end]})
    };
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Person", "properties": {"ID": "text", "Age": "integer"}},
        {"type": "propositions", "name": "Offers", "issue": "Sales", "group": "All", "items": [{"name": "Gold"}]},
        {"type": "adaptive_model", "name": "Model", "class": "Person", "predictors": [".Age"], "positive": ["Yes"], "negative": ["No"]},
        {"type": "strategy", "name": "Best", "class": "Person", "subject": ".ID", "shapes": [
            {"id": "offers", "kind": "propositions", "rule": "Offers"},
            {"id": "rested", "kind": "contact_policy", "from": "offers", "limit": 1, "days": 9, "outcomes": ["No"]},
            {"id": "model", "kind": "adaptive_model", "from": "rested", "rule": "Model"},
            {"id": "answer", "kind": "set", "from": "model", "set": {".Outcome": "if(Primary.Age > 40, \"Yes\", \"No\")"}},
            {"id": "results", "kind": "results", "from": "answer"}]},
        flow("Teach", "Person", json!({"kind": "strategy", "rule": "Best", "store_for": "1d"}), json!({"data_set": "AdaptiveAnalytics"})),
        flow("Log", "Person", json!({"kind": "strategy", "rule": "Best"}), json!({"data_set": "InteractionHistory"})),
    ]));
    let people: Vec<Value> = (0..80).map(|age| json!({"ID": format!("p{age}"), "Age": age})).collect();
    http_service::write_input(&project, &people);
    ["Teach", "Log"].into_iter().for_each(|flow| _ = project.ok(&["run", flow, "--input", "in.jsonl"]));
    http_service::write_input(&project, &[people[3].clone(), people[70].clone()]);
    project.ok(&["add-test", "Best", "--input", "in.jsonl"]);

    let test = passes_alone(&project, "Best");
    assert_eq!(
        http_service::picked(test["expected"].as_array().unwrap(), &["SubjectID", "Evidence"]),
        json!([["p70", 80]])
    );
    assert_eq!(
        http_service::picked(test["stand_ins"][0]["records"].as_array().unwrap(), &["SubjectID"]),
        json!([["p3"], ["p70"]])
    );
    let previewed = project.records(&["preview", "Best", "results", "--input", "in.jsonl"]);
    assert_eq!(test["expected"][0]["Propensity"], previewed[0]["Propensity"]);
}

#[test]
fn a_business_rule_is_tested_without_the_flow_that_feeds_it() {
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Customer", "properties": {
            "Visits": "double", "Income": "decimal(2)", "Region": "text", "Member": "boolean"}},
        {"type": "predictive_model", "name": "Model", "path": "model.pmml"},
        {"type": "data_flow", "name": "F", "class": "Customer", "shapes": [
            {"id": "in", "kind": "source"},
            {"id": "age", "kind": "set", "from": "in", "set": {".Age": "30 + row_number()"}},
            {"id": "score", "kind": "predictive_model", "from": "age", "rule": "Model"},
            {"id": "out", "kind": "destination", "from": "score"}]},
    ]));
    project.write("model.pmml", include_str!("../../../../tests/fixtures/pmml/logistic.pmml"));
    project.write("in.jsonl", include_str!("../../../../tests/fixtures/pmml/customers.jsonl"));
    project.ok(&["add-test", "Model", "--input", "in.jsonl", "--limit", "2"]);
    assert!(exported(&project, "Model").iter().all(|rule| rule["type"] != "data_flow"));
    let test = passes_alone(&project, "Model");
    let previewed = project.records(&["preview", "F", "score", "--input", "in.jsonl", "--limit", "2"]);
    assert_eq!(test["properties"], json!({"Age": "integer"}));
    assert_eq!(test["expected"][1]["Propensity"], previewed[1]["Propensity"]);
}

#[test]
fn a_rare_filter_keeps_what_it_found_and_a_computed_key_keeps_its_whole_source() {
    let project = Project::with_rules(shop(".Age == 1").into());
    let rows: String = (0..3000).map(|row| format!("c{row},{},nl,1.00\n", if row == 2500 { 1 } else { 9 })).collect();
    project.write("customers.csv", format!("ID,Age,Country,Spent\n{rows}"));
    project.write("zones.csv", ZONES);
    let mut flow = shop(".Age == 1").pop().unwrap();
    flow["shapes"][3]["secondary"] = "lower".into();
    let lower = json!({"id": "lower", "kind": "set", "from": "zones", "set": {".Code": "lower(.Code)"}});
    flow["shapes"].as_array_mut().unwrap().push(lower);
    project.import(json!([flow])).succeeds();
    project.call(&["add-test", "Tax", "zone"]).exits(0, "it has 101 of those records");
    let test = passes_alone(&project, "Tax");
    assert_eq!(http_service::picked(test["expected"].as_array().unwrap(), &["ID", "Rate"]), json!([["c2500", 0.21]]));
    assert_eq!(test["stand_ins"][0]["records"].as_array().unwrap().len(), 3);
}

#[test]
fn a_test_follows_renames() {
    let project = stocked();
    project.ok(&["add-test", "Tax"]);
    for (old, new) in [("Tax", "Duty"), ("Zones", "Areas"), ("Customer.Age", "Years"), ("Zone.Rate", "Percent")] {
        project.ok(&["rename", old, new, "--yes"]);
        prints(project.call(&["test"]), 0, &["ok     TaxTest"]);
    }
}

#[test]
fn the_tests_of_the_examples_pass_without_their_data() {
    for (example, tests) in [("order-desk", "2 tests"), ("card-fraud", "1 test"), ("headless-decisioning", "1 test")] {
        let project = Project::new();
        project.ok(&["import", &format!("{}/../../flows/{example}/{example}.flow.json", env!("CARGO_MANIFEST_DIR"))]);
        project.call(&["test"]).exits(0, tests);
    }
}

#[test]
fn a_test_that_passes_by_a_slip_says_so() {
    let project = stocked();
    let test = json!({"type": "test", "name": "Slip", "data_flow": "Tax", "shape": "adults", "input": [{"Agee": 30}]});
    project.import(json!([test, {"type": "test", "name": "Blank", "data_flow": "Tax", "shape": "adults"}])).succeeds();
    project.call(&["test"]).exits(0, "Slip: Agee is not a property of").exits(0, "Blank: It has no records");
}
