//! Large rules below the limits are checked, run and renamed in little memory.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::limits::{capped, in_a_row, run};
use crate::served::Server;

fn adding(number: usize) -> Value {
    json!({format!(".P{number}"): ".N"})
}

#[test]
fn a_long_chain_of_shapes_that_each_add_a_property_takes_memory_for_its_size_alone() {
    let project = in_a_row(2, (0..4800).map(|number| json!({"kind": "set", "set": adding(number)})));
    capped(&project, &["rename", "Item.N", "Count", "--yes"]).succeeds();
    let records = run(&project).succeeds().records();
    assert_eq!([&records[1]["Count"], &records[1]["P4799"]], [1, 1]);
}

#[test]
fn so_do_many_branches_that_each_add_a_property() {
    let step = |number| json!({"when": format!(".N == {}", number % 2), "then": [{"set": adding(number)}]});
    let project = in_a_row(1, [json!({"kind": "data_transform", "steps": Vec::from_iter((0..3000).map(step))})]);
    let records = run(&project).succeeds().records();
    assert_eq!([&records[0]["P2998"], &records[0]["P2999"]], [&json!(0), &Value::Null]);
}

#[test]
fn too_many_properties_through_too_many_shapes_or_steps_are_refused() {
    let filters = vec![json!({"kind": "filter", "condition": "true"}); 2100];
    let steps = vec![json!({"when": "true", "then": []}); 2100];
    let properties: Value = (0..10_000).map(|number| (format!("P{number}"), "text")).collect();
    for shapes in [filters, vec![json!({"kind": "data_transform", "steps": steps})]] {
        let project = in_a_row(1, shapes);
        project.import(json!([{"type": "class", "name": "Item", "properties": properties}])).succeeds();
        run(&project).exits(1, "can come to 20 million at most");
    }
}

#[test]
fn the_designer_is_not_sent_a_list_of_properties_for_each_entry_of_a_long_set() {
    let entries: Value = (0..3000).map(|number| (format!(".P{number}"), ".N")).collect();
    let project = in_a_row(0, [json!({"kind": "set", "set": entries})]);
    let server = Server::start(&project, &[]);
    let asked = json!({"id": server.id_of("F"), "shape": "s0"}).to_string();
    let scopes = server.post("/rpc/inspect", &[], &asked)["ok"]["scopes"].take();
    let count = |scope: &Value| scope["record"]["properties"].as_array().unwrap().len();
    assert_eq!([count(&scopes["set/.P100"]), count(&scopes["set"])], [102, 3002]);
    assert!(scopes.as_object().unwrap().values().map(count).sum::<usize>() < 60_000);
}

#[test]
fn a_run_reads_only_the_rules_that_it_may_need() {
    let flow = |name: &str, shape: Value| {
        let shape = crate::runs_support::with(json!({"id": "step", "from": "in"}), shape);
        json!({"type": "data_flow", "name": name, "class": "Item", "shapes": [
            {"id": "in", "kind": "source"}, shape, {"id": "out", "kind": "destination", "from": "step"}]})
    };
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Item", "properties": {"N": "integer"}},
        {"type": "when", "name": "Few", "class": "Item", "condition": ".N < 5"},
        flow("Outer", json!({"kind": "sub_flow", "rule": "Inner"})),
        flow("Inner", json!({"kind": "filter", "condition": r#"when("Few")"#})),
        flow("Other", json!({"kind": "sub_flow", "rule": "Outerr"})),
    ]));
    let opened = flowloom_app::Project::open(&project.folder()).unwrap();
    let names =
        |flow| Vec::from_iter(opened.rules_to_run(&[flow]).unwrap().rules().iter().map(|it| it.name().to_owned()));
    assert_eq!(names("Outer"), ["Item", "Inner", "Outer", "Few"]);
    project.call(&["run", "Other"]).exits(1, "Did you mean Outer?");
    project.call(&["run", "Othr"]).exits(1, "Did you mean Other?");
}
