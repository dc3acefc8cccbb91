//! Tests of whole flows, on a host that keeps everything in memory.

mod assisting;
mod business;
mod checking;
mod events;
mod explaining;
mod guarantees;
mod host;
mod properties;
mod running;
mod strategies;

use std::sync::Arc;

use flowloom_model::{Catalog, Rule};
use serde_json::{Value, json};

use self::host::MemoryHost;
use crate::{Checker, Control, End, Job, Outcome, RunOptions};

fn catalog(rules: &Value) -> Catalog {
    let bodies = rules.as_array().into_iter().flatten().filter_map(Value::as_object);
    Catalog::new(
        bodies.enumerate().map(|(id, body)| Arc::new(Rule { id: id.to_string(), body: body.clone() })).collect(),
    )
}

fn named(catalog: &Catalog, name: &str) -> Arc<Rule> {
    catalog.rules().iter().find(|rule| rule.name() == name).unwrap().clone()
}

/// Each shape without a `from` reads the one before, unless it is of one of these kinds.
fn chained(mut shapes: Vec<Value>, sources: &[&str]) -> Vec<Value> {
    for index in 1..shapes.len() {
        if sources.iter().all(|kind| shapes[index]["kind"] != *kind) && shapes[index].get("from").is_none() {
            shapes[index]["from"] = shapes[index - 1]["id"].clone();
        }
    }
    shapes
}

fn add_settings(shape: &mut Value, settings: &Value) {
    shape.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
}

/// Customers and their accounts, and the flow F in which each shape without a `from` reads the one before.
fn bank(shapes: Value, more: Value) -> Value {
    let shapes = chained(shapes.as_array().unwrap().clone(), &["source"]);
    let mut rules = json!([
        {"type": "class", "name": "Customer", "properties": {"ID": "text", "Age": "integer", "Country": "text"}},
        {"type": "class", "name": "Account", "properties": {"No": "integer", "Owner": "text", "Balance": "decimal(2)"}},
        {"type": "data_set", "name": "Customers", "class": "Customer", "kind": "inline", "records": [
            {"ID": "c1", "Age": 36, "Country": "NL"}, {"ID": "c2", "Age": 0, "Country": "BE"},
            {"ID": "c3", "Country": "NL"}, {"ID": "c4", "Age": 52}]},
        {"type": "data_set", "name": "Accounts", "class": "Account", "kind": "inline", "records": [
            {"No": 1, "Owner": "c1", "Balance": 10.5}, {"No": 2, "Owner": "c4", "Balance": 200},
            {"No": 3, "Owner": "c1", "Balance": 0}, {"No": 4, "Balance": 7}]},
        {"type": "data_flow", "name": "F", "class": "Customer", "shapes": shapes},
    ]);
    rules.as_array_mut().unwrap().extend(more.as_array().unwrap().clone());
    rules
}

fn job(rules: &Value, name: &str) -> Job {
    let catalog = catalog(rules);
    Checker::new(&catalog).job(&named(&catalog, name)).unwrap()
}

fn first_records(job: &Job, limit: usize) -> crate::Preview {
    job.preview(&MemoryHost::default(), &RunOptions::default(), &Control::default(), 0, limit).unwrap()
}

fn run_with(job: &Job, options: &RunOptions) -> (MemoryHost, Outcome) {
    let host = MemoryHost::default();
    let outcome = job.run(&host, options, &Control::default());
    assert_eq!(outcome.end, End::Finished);
    (host, outcome)
}

/// These properties of each record that F gives, and the shape and message of each failure.
fn run(rules: &Value, properties: &[&str]) -> (Value, Vec<String>) {
    let (host, _) = run_with(&job(rules, "F"), &RunOptions::default());
    let failures = host.failures().into_iter().map(|failed| format!("{}: {}", failed.shape, failed.message));
    (picked(&host.records(), properties), failures.collect())
}

fn picked(records: &[String], properties: &[&str]) -> Value {
    let pick = |record: Value| properties.iter().map(|name| record[name].clone()).collect::<Value>();
    records.iter().map(|record| pick(serde_json::from_str(record).unwrap())).collect()
}
