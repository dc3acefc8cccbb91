//! `explain` and `funnel`.

use serde_json::{Value, json};

use crate::harness::Project;

fn shop() -> Project {
    let card = |name: &str, value: i64, least: i64| json!({"name": name, "values": {"Value": value, "MinAge": least}});
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Customer", "properties": {"ID": "text", "Age": "integer"}},
        {"type": "data_set", "name": "Customers", "class": "Customer", "kind": "file", "path": "customers.csv"},
        {"type": "data_set", "name": "Kept", "kind": "file", "path": "kept.csv"},
        {"type": "propositions", "name": "Cards", "properties": {"Value": "integer", "MinAge": "integer"},
         "items": [card("Gold", 9, 30), card("Silver", 5, 18)]},
        {"type": "strategy", "name": "Best", "class": "Customer", "subject": ".ID", "shapes": [
            {"id": "cards", "kind": "propositions", "rule": "Cards"},
            {"id": "old", "kind": "filter", "from": "cards", "condition": "Primary.Age >= .MinAge"},
            {"id": "top", "kind": "prioritize", "from": "old", "by": ".Value", "top": 1},
            {"id": "results", "kind": "results", "from": "top"}]},
        {"type": "data_flow", "name": "Adults", "parameters": {"Least": {"type": "integer", "default": 18}}, "shapes": [
            {"id": "in", "kind": "source", "data_set": "Customers"},
            {"id": "adults", "kind": "filter", "from": "in", "condition": ".Age >= Param.Least"},
            {"id": "big", "kind": "set", "from": "adults", "set": {".Big": "9007199254740957 + .Age"}},
            {"id": "post", "kind": "http", "from": "big", "method": "POST", "url": "http://127.0.0.1:9/"},
            {"id": "out", "kind": "destination", "from": "post", "data_set": "Kept"}]},
        {"type": "data_flow", "name": "Decide", "class": "Customer", "shapes": [
            {"id": "in", "kind": "source"},
            {"id": "best", "kind": "strategy", "from": "in", "rule": "Best", "store_for": "1d"},
            {"id": "log", "kind": "destination", "from": "best", "data_set": "InteractionHistory"}]},
    ]));
    project.write("customers.csv", "ID,Age\nc1,36\nc2,17\nc3,old\nc4,20\n");
    project
}

#[test]
fn a_record_is_explained_in_its_own_values_and_nothing_is_written_or_called() {
    let project = shop();
    let explain = |args: &[&str]| project.ok(&[&["explain", "Adults"], args].concat());
    assert_eq!(
        explain(&["--where", r#".ID == "c2""#]).stdout,
        "Record 2: {\"ID\":\"c2\",\"Age\":17}\n  in (source): passed\n  adults (filter): dropped\n      \
         Age (17) is not ≥ Param.Least (18)\n  => dropped at adults: Age (17) is not ≥ Param.Least (18)\n\n"
    );
    let lowered = explain(&["--record", "2", "--param", "Least=10"]).stdout;
    assert!(lowered.contains("No call leaves the project") && lowered.contains("=> delivered at out"), "{lowered}");
    assert!(!project.path("kept.csv").exists());

    let first = explain(&["--limit", "1", "--json"]).exits(0, "More records match").records();
    assert_eq!(first[0]["steps"][2]["outputs"][0]["changes"][0]["after"].to_string(), "9007199254740993");
    assert_eq!((first.len(), &first[0]["record"]), (1, &json!({"ID": "c1", "Age": 36})));
}

#[test]
fn a_row_that_can_not_be_read_is_found_too() {
    let project = shop();
    for search in [["--where", r#".ID == "c3""#], ["--find", "OLD"], ["--record", "3"]] {
        let text = project.ok(&[&["explain", "Adults"], &search[..]].concat()).stdout;
        assert!(
            text.starts_with("Record 3") && text.contains("=> failed at in: customers.csv") && text.contains("line 4"),
            "{text}"
        );
    }
}

#[test]
fn a_wrong_question_is_refused_with_its_cause() {
    let project = shop();
    project.call(&["explain", "Adults", "--where", ".Aeg > 1"]).exits(1, ".Aeg is not a property of Customer");
    project.call(&["explain", "Adults", "--where", ".Age > 99"]).exits(1, "no record of the source matches");
    project.call(&["explain", "Adults", "--limit", "0"]).exits(1, "from 1 to 1000");
    project.call(&["explain", "Adults", "--data-set", "Customers"]).exits(1, "Adults is not one");
    project.call(&["funnel", "Best", "--flow", "Adults"]).exits(1, "no flow called Adults uses Best");
}

#[test]
fn a_customer_from_the_input_gets_every_offer_listed_and_leaves_no_history() {
    let project = shop();
    project.write("in.jsonl", "{\"ID\": \"c4\", \"Age\": 20}\n");
    let text = project.ok(&["explain", "Decide", "--input", "in.jsonl"]).stdout;
    assert!(
        text.contains(
            "Silver: rank 1, priority 5\n      Gold: dropped at Best › old: Primary.Age (20) is not ≥ MinAge (30)"
        ),
        "{text}"
    );
    assert_eq!(project.records(&["browse", "InteractionHistory"]), Vec::<Value>::new());
}

#[test]
fn a_funnel_lists_those_without_an_offer_under_the_numbers_that_explain_takes() {
    let project = shop();
    let audience = ["Best", "--data-set", "Customers"];
    let text = project.call(&[&["funnel"], &audience[..]].concat()).exits(3, "line 4").stdout;
    for line in [
        "3 customers, of whom 1 (33.3%) get no offer",
        "old 6 3 2",
        "Gold 1 33.3% 1",
        r#"Record 2: {"ID":"c2","Age":17}"#,
    ] {
        assert!(text.lines().any(|own| own.split_whitespace().eq(line.split(' '))), "{line} in {text}");
    }
    let funnel = project.call(&[&["funnel", "--json"], &audience[..]].concat()).records().remove(0);
    assert_eq!((&funnel["failed"], &funnel["left_out"]["records"]), (&json!(1), &json!([{"ID": "c2", "Age": 17}])));
    let why = project.ok(&[&["explain", "--record", "2"], &audience[..]].concat()).stdout;
    assert!(why.contains("Silver: dropped at Best › old: Primary.Age (17) is not ≥ MinAge (18)"), "{why}");
}

#[test]
fn an_insert_says_that_the_first_record_with_a_key_wins() {
    let project = shop();
    let flow = json!({"type": "data_flow", "name": "Load", "shapes": [
        {"id": "in", "kind": "source", "data_set": "Customers"},
        {"id": "new", "kind": "destination", "from": "in", "data_set": "Table"},
        {"id": "all", "kind": "destination", "from": "in", "data_set": "Table", "save": "upsert"}]});
    let table = json!({"type": "data_set", "name": "Table", "class": "Customer", "kind": "table", "keys": ["ID"]});
    project.import(json!([flow, table])).succeeds();
    let text = project.ok(&["explain", "Load", "--record", "2"]).stdout;
    let ends = "=> delivered at new: It is inserted, unless Table has a record with its ID (\"c2\") by then\n  \
                => delivered at all\n";
    assert!(text.contains(ends), "{text}");
}
