//! Rules and inputs that the tests of runs share.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::Project;

/// `Item` has an `ID` and a number `N`. `In` reads `in.csv`, and the flow `F` has these shapes after its source `in`.
pub fn rules(data_sets: Value, shapes: Value) -> Value {
    let mut all_shapes = vec![json!({"id": "in", "kind": "source", "data_set": "In"})];
    all_shapes.extend(shapes.as_array().unwrap().clone());
    let mut rules = vec![
        json!({"type": "class", "name": "Item", "properties": {"ID": "integer", "N": "integer"}}),
        json!({"type": "data_flow", "name": "F", "class": "Item", "shapes": all_shapes}),
    ];
    let mut data_sets = data_sets.as_object().unwrap().clone();
    data_sets.entry("In").or_insert(file("in.csv"));
    for (name, mut settings) in data_sets {
        (settings["type"], settings["name"], settings["class"]) = ("data_set".into(), name.into(), "Item".into());
        rules.push(settings);
    }
    rules.into()
}

pub fn file(path: &str) -> Value {
    json!({"kind": "file", "path": path})
}

/// A destination whose id is its data set's name.
pub fn save(from: &str, data_set: &str) -> Value {
    json!({"id": data_set, "kind": "destination", "from": from, "data_set": data_set})
}

pub fn with(mut object: Value, more: Value) -> Value {
    object.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    object
}

/// A shape `check` that fails the records whose `N` is 0.
pub fn check() -> Value {
    json!({"id": "check", "kind": "filter", "from": "in", "condition": "1 / .N != 0"})
}

pub fn csv(items: impl IntoIterator<Item = (u64, u64)>) -> String {
    items.into_iter().fold("ID,N\n".into(), |text, (id, n)| text + &format!("{id},{n}\n"))
}

pub fn items(project: &Project, data_set: &str) -> Vec<(u64, u64)> {
    let item = |record: &Value| (record["ID"].as_u64().unwrap(), record["N"].as_u64().unwrap());
    project.records(&["browse", data_set]).iter().map(item).collect()
}

pub fn report(project: &Project) -> Value {
    serde_json::from_str(&project.read("report.json")).unwrap()
}

/// The files that only an unfinished run should have.
pub fn leftovers(folder: &Path) -> Vec<String> {
    let mut found = Vec::new();
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(leftovers(&path));
        } else if path.to_string_lossy().contains(".flowloom") && path.extension().is_none_or(|end| end != "lock") {
            found.push(path.display().to_string());
        }
    }
    found
}
