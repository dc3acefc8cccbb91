//! What a flow is said to promise.

use serde_json::{Value, json};

use super::{bank, catalog, named};
use crate::Checker;

/// Of a flow from `source` through these shapes. Each outside system has a data set, and a flow that saves to it.
fn guarantee(source: &str, shapes: Value) -> String {
    let mut more = Vec::new();
    for kind in ["kafka", "kinesis", "hbase", "elasticsearch", "table"] {
        let connection = if kind == "table" { "postgres://db.test/shop" } else { "https://a.test" };
        more.push(json!({"type": "data_set", "name": kind, "class": "Customer", "kind": kind, "keys": ["ID"],
            "connection": connection}));
        more.push(json!({"type": "data_flow", "name": format!("To_{kind}"), "class": "Customer", "shapes": [
            {"id": "in", "kind": "source"},
            {"id": "save", "kind": "destination", "from": "in", "data_set": kind},
            {"id": "out", "kind": "destination", "from": "in"}]}));
    }
    let mut all = vec![json!({"id": "in", "kind": "source", "data_set": source})];
    all.extend(shapes.as_array().unwrap().clone());
    let catalog = catalog(&bank(all.into(), more.into()));
    let job = Checker::new(&catalog).job(&named(&catalog, "F")).unwrap();
    job.guarantee(job.run_kind())
}

fn saving(data_set: &str) -> Value {
    json!({"id": "out", "kind": "destination", "data_set": data_set})
}

#[test]
fn each_system_has_its_own_guarantee() {
    for (data_set, start) in [
        ("kafka", "Exactly once:"),
        ("table", "Exactly once:"),
        ("kinesis", "At least once into Kinesis: after a crash, continuing may write some records again."),
        ("hbase", "At least once into HBase: after a crash, continuing may write some records again, over themselves."),
        ("elasticsearch", "At least once into Elasticsearch:"),
    ] {
        let said = guarantee("Customers", json!([saving(data_set)]));
        assert!(said.starts_with(start), "{said}");
    }
}

#[test]
fn what_a_called_flow_does_counts() {
    for kind in ["sub_flow", "call_rule"] {
        let said = guarantee("Customers", json!([{"id": "call", "kind": kind, "rule": "To_kinesis"}, saving("kafka")]));
        assert!(
            said.starts_with("At least once into Kinesis") && said.ends_with("Exactly once into the other data sets."),
            "{said}"
        );
    }
    let said = guarantee("Customers", json!([{"id": "out", "kind": "destination", "data_flow": "To_hbase"}]));
    assert!(said.starts_with("At least once into HBase"), "{said}");
}

#[test]
fn calls_and_takeovers_are_told() {
    let call = json!({"id": "call", "kind": "http", "url": "https://a.test"});
    assert!(guarantee("Customers", json!([call, saving("table")])).ends_with("another target are at least once."));
    assert!(guarantee("kafka", json!([saving("table")])).contains("takes over"));
    assert!(!guarantee("kinesis", json!([saving("table")])).contains("takes over"));
}
