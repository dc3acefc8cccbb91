use serde_json::{Value, json};

use super::{bank, catalog, named};
use crate::{Checker, palette};

/// The shape and code of each diagnostic of F.
fn marks(rules: &Value) -> Vec<String> {
    let catalog = catalog(rules);
    let diagnostics = Checker::new(&catalog).check(&named(&catalog, "F")).diagnostics;
    let mut marks: Vec<_> =
        diagnostics.iter().map(|found| format!("{} {}", found.shape.as_deref().unwrap_or("-"), found.code)).collect();
    marks.sort();
    marks
}

fn customers() -> Value {
    json!({"id": "in", "kind": "source", "data_set": "Customers"})
}

fn out() -> Value {
    json!({"id": "out", "kind": "destination"})
}

#[test]
fn a_fault_below_a_broken_shape_is_marked_when_it_is_independent() {
    let shapes = json!([customers(),
        {"id": "a", "kind": "set", "set": {".Next": ".Agee + 1"}},
        {"id": "b", "kind": "filter", "condition": ".Next > 1"},
        {"id": "c", "kind": "filter", "condition": ".Country > 1"},
        {"id": "d", "kind": "set", "sett": {".New": "1"}},
        {"id": "e", "kind": "filter", "condition": ".New > 1"}, out()]);
    let shapes: Vec<_> = marks(&bank(shapes, json!([]))).iter().map(|mark| mark[..1].to_owned()).collect();
    assert_eq!(shapes, ["a", "c", "d"]);
}

#[test]
fn only_the_shapes_in_a_cycle_are_marked() {
    let shapes = json!([customers(),
        {"id": "a", "kind": "filter", "from": ["in", "b"], "condition": "true"},
        {"id": "b", "kind": "filter", "condition": "true"}, out()]);
    assert_eq!(marks(&bank(shapes, json!([]))), ["a cycle", "b cycle"]);
}

#[test]
fn a_second_source_is_an_error_only_when_it_reaches_a_destination() {
    let other = json!({"id": "other", "kind": "source", "data_set": "Customers"});
    assert_eq!(marks(&bank(json!([other, customers(), out()]), json!([]))), ["other leads_nowhere"]);
    let both = json!([customers(), other, {"id": "out", "kind": "destination", "from": ["in", "other"]}]);
    assert_eq!(marks(&bank(both, json!([]))), ["other second_source"]);
}

#[test]
fn clashing_types_on_united_paths_are_marked() {
    let shapes = json!([customers(),
        {"id": "a", "kind": "set", "set": {".X": "1"}},
        {"id": "b", "kind": "set", "from": "in", "set": {".X": "\"one\""}},
        {"id": "out", "kind": "destination", "from": ["a", "b"]}]);
    assert_eq!(marks(&bank(shapes, json!([]))), ["out type_clash"]);
}

#[test]
fn flows_that_multiply_each_other_are_refused_quickly() {
    let flow = |level: usize| {
        let call = |id: &str, from: &str| json!({"id": id, "kind": "sub_flow", "from": from, "rule": format!("L{}", level + 1)});
        let calls = if level < 30 { vec![call("a", "in"), call("b", "a")] } else { Vec::new() };
        let out = json!({"id": "out", "kind": "destination", "from": if level < 30 { "b" } else { "in" }});
        let shapes = [vec![json!({"id": "in", "kind": "source"}), out], calls].concat();
        json!({"type": "data_flow", "name": format!("L{level}"), "class": "Customer", "shapes": shapes})
    };
    let shapes = json!([customers(), {"id": "call", "kind": "sub_flow", "rule": "L1"}, out()]);
    assert_eq!(marks(&bank(shapes, (1..=30).map(flow).collect())), ["call too_large"]);
}

#[test]
fn a_draft_still_uses_the_rules_that_it_names() {
    let shapes = json!([customers(), {"id": "c", "kind": "convert", "to": "Account", "set": 3}, out()]);
    let catalog = catalog(&bank(shapes, json!([])));
    let mut names: Vec<_> =
        Checker::new(&catalog).uses(&named(&catalog, "F")).iter().map(|rule| rule.name().to_owned()).collect();
    names.sort();
    assert_eq!(names, ["Account", "Customer", "Customers", "F"]);
}

#[test]
fn every_kind_and_setting_can_be_shown_in_a_panel() {
    let palette = palette();
    for kind in palette.shapes.iter().map(|shape| &shape.kind).chain(&palette.data_sets).chain(&palette.rule_types) {
        assert!(kind.description.ends_with('.'), "{} has no description", kind.kind);
        let settings = kind.starter.as_object().unwrap().keys().filter(|key| !matches!(key.as_str(), "kind" | "path"));
        settings
            .for_each(|key| assert!(kind.schema["properties"].get(key).is_some(), "{} starts with {key}", kind.kind));
    }
}

#[test]
fn a_stream_takes_no_sort_no_single_file_and_is_no_secondary() {
    let more = json!([{"type": "data_set", "name": "Live", "class": "Customer", "kind": "monte_carlo", "rate": "5/s"},
        {"type": "data_set", "name": "File", "kind": "file", "path": "out.csv"}]);
    let shapes = json!([{"id": "in", "kind": "source", "data_set": "Live"},
        {"id": "m", "kind": "merge", "secondary": "in", "on": {".ID": ".ID"}},
        {"id": "sort", "kind": "sort", "top": 1}, {"id": "out", "kind": "destination", "data_set": "File"}]);
    assert_eq!(marks(&bank(shapes, more)), ["m stream_as_secondary", "out needs_folder", "sort needs_batch"]);
}

#[test]
fn a_faulty_setting_that_adds_no_properties_hides_no_fault_below() {
    let shapes = json!([{"id": "side", "kind": "source", "data_set": "Accounts"}, customers(),
        {"id": "a", "kind": "filter", "condition": "true", "strict": true},
        {"id": "b", "kind": "merge", "secondary": "side", "on": {".ID": ".Owner"}, "matches": "last"},
        {"id": "c", "kind": "filter", "condition": ".Agee > .No"}, out()]);
    assert_eq!(marks(&bank(shapes, json!([]))), ["a unknown_key", "b invalid_setting", "c unknown_property"]);
}

#[test]
fn a_workbook_as_a_destination_is_marked() {
    let book = json!([{"type": "data_set", "name": "Book", "class": "Customer", "kind": "file", "path": "out.XLSX"}]);
    let shapes = json!([customers(), {"id": "out", "kind": "destination", "data_set": "Book"}]);
    assert_eq!(marks(&bank(shapes, book)), ["out read_only"]);
}
