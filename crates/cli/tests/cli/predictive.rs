//! PMML models in a flow, against the scores of the tool that exported them.

use serde_json::{Value, json};

use crate::harness::Project;

const CUSTOMERS: &str = include_str!("../../../../tests/fixtures/pmml/customers.jsonl");
const SCORES: &str = include_str!("../../../../tests/fixtures/pmml/scores.jsonl");

fn project(path: &str, inputs: Value) -> Project {
    let properties =
        json!({"Years": "integer", "Visits": "double", "Income": "decimal(2)", "Region": "text", "Member": "boolean"});
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Customer", "properties": properties},
        {"type": "predictive_model", "name": "Model", "path": path, "inputs": inputs},
        {"type": "data_flow", "name": "F", "class": "Customer", "shapes": [
            {"id": "in", "kind": "source"},
            {"id": "score", "kind": "predictive_model", "from": "in", "rule": "Model"},
            {"id": "out", "kind": "destination", "from": "score"}]},
    ]));
    project.write("in.jsonl", CUSTOMERS.replace("\"Age\"", "\"Years\""));
    project
}

#[test]
fn a_classifier_sets_the_propensity_and_a_regression_the_score() {
    let logistic = include_str!("../../../../tests/fixtures/pmml/logistic.pmml");
    let linear = include_str!("../../../../tests/fixtures/pmml/linear.pmml");
    for (name, pmml, set, unset) in
        [("logistic", logistic, "Propensity", "Score"), ("linear", linear, "Score", "Propensity")]
    {
        let project = project("model.pmml", json!({"Age": ".Years"}));
        project.write("model.pmml", pmml);
        let records = project.records(&["run", "F", "--input", "in.jsonl"]);
        let mut models = SCORES.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        let wanted = models.find(|model| model["model"] == name).unwrap()["scores"].take();
        assert_eq!(records.len(), wanted.as_array().unwrap().len());
        for (record, wanted) in records.iter().zip(wanted.as_array().unwrap()) {
            assert!(
                (record[set].as_f64().unwrap() - wanted.as_f64().unwrap()).abs() < 1e-6,
                "{record} is not {wanted}"
            );
            assert!(record[unset].is_null());
        }
    }
}

#[test]
fn a_model_needs_permission_outside_the_project_and_names_a_missing_input() {
    let project = project("../model.pmml", json!({}));
    project.write("../model.pmml", include_str!("../../../../tests/fixtures/pmml/linear.pmml"));
    project.call(&["run", "F", "--input", "in.jsonl"]).exits(1, "--trust");
    project.call(&["run", "F", "--input", "in.jsonl", "--trust"]).exits(1, "the model needs Age");
}

#[test]
fn a_renamed_property_still_reaches_the_field_that_read_it_by_name() {
    let project = project("model.pmml", json!({"Age": ".Years"}));
    project.write("model.pmml", include_str!("../../../../tests/fixtures/pmml/linear.pmml"));
    let scores =
        || Vec::from_iter(project.records(&["run", "F", "--input", "in.jsonl"]).iter().map(|it| it["Score"].clone()));
    let before = scores();
    project.call(&["rename", "Customer.Visits", "Calls", "--yes"]).exits(0, "Model still gets its field Visits.");
    project.write("in.jsonl", project.read("in.jsonl").replace("\"Visits\"", "\"Calls\""));
    assert_eq!(scores(), before);
}
