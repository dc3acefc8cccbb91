use serde_json::{Value, json};

use crate::harness::Project;

fn when(name: &str, condition: &str) -> Value {
    json!({"type": "when", "name": name, "condition": condition})
}

fn names(definition: &str) -> Vec<String> {
    let definition: Value = serde_json::from_str(definition).unwrap();
    definition["rules"].as_array().unwrap().iter().map(|rule| rule["name"].as_str().unwrap().into()).collect()
}

#[test]
fn a_folder_export_has_one_safe_file_a_rule_and_imports_to_the_same_bytes() {
    let odd = ["Adult", "adult", "../../escape", "a/b", "a\\b", "CON", "日本語", &"long".repeat(200)];
    let project = Project::with_rules(odd.iter().map(|name| when(name, "true")).collect());
    project.ok(&["export", "--to", "../rules"]);
    let files = std::fs::read_dir(project.path("../rules")).unwrap();
    let files = files.map(|file| file.unwrap().file_name().into_string().unwrap().to_lowercase());
    assert_eq!(files.collect::<std::collections::HashSet<_>>().len(), odd.len());
    project.ok(&["-p", "../copy", "import", "../rules"]);
    assert_eq!(project.ok(&["-p", "../copy", "export"]).stdout, project.ok(&["export"]).stdout);
}

#[test]
fn a_folder_export_leaves_other_files_alone_and_names_them() {
    let project = Project::with_rules(json!([when("A", "true"), when("B", "true")]));
    project.ok(&["export", "--to", "rules"]);
    project.call(&["export", "A", "--to", "rules"]).exits(0, "when-B-");
    assert_eq!(std::fs::read_dir(project.path("rules")).unwrap().count(), 2);
}

#[test]
fn a_folder_import_is_all_or_nothing() {
    let project = Project::with_rules(json!([when("Old", "true")]));
    let definition = |condition| json!({"flowloom": 1, "rules": [when("New", condition)]}).to_string();
    project.write("in/a.flow.json", definition("true"));
    for (second, words) in [("{".into(), "b.flow.json"), (definition("false"), "differ on the when New")] {
        project.write("in/deeper/b.flow.json", second);
        project.call(&["import", "in"]).exits(1, words);
        assert_eq!(names(&project.ok(&["export"]).stdout), ["Old"]);
    }
}

#[test]
fn one_rule_is_exported_with_what_it_uses_and_samples_only_on_request() {
    let project = Project::with_rules(json!([
        {"type": "class", "name": "C", "properties": {"N": "integer"}},
        when("Used", "true"),
        when("Unused", "true"),
        {"type": "data_flow", "name": "F", "class": "C", "samples": [{"N": 4242}], "shapes": [
            {"id": "in", "kind": "source"},
            {"id": "keep", "kind": "filter", "from": "in", "condition": "when(\"Used\")"},
            {"id": "out", "kind": "destination", "from": "keep"}]},
    ]));
    let exported = project.ok(&["export", "F"]).stdout;
    assert_eq!(names(&exported), ["C", "F", "Used"]);
    assert!(!exported.contains("4242") && project.ok(&["export", "F", "--samples"]).stdout.contains("4242"));
    assert_eq!(project.records(&["preview", "F", "keep"]), [json!({"N": 4242})]);
}

#[test]
fn an_export_never_replaces_a_database() {
    let project = Project::with_rules(json!([when("A", "true")]));
    project.call(&["export", "--to", "flowloom.db"]).exits(1, "is a database");
    assert_eq!(names(&project.ok(&["export"]).stdout), ["A"]);
}

#[test]
fn a_locked_ruleset_refuses_an_import() {
    let locking = json!({"type": "project", "name": "P", "locked": ["Main:01-01-01"]});
    let project = Project::with_rules(json!([when("A", "true"), locking]));
    project.import(json!([when("A", "false")])).exits(1, "Main:01-01-01, which is locked");
}

#[test]
fn no_command_creates_a_project_by_accident() {
    let project = Project::new();
    for args in [&["check"][..], &["export"], &["run", "F"], &["preview", "F", "s"], &["browse", "D"], &["runs"]] {
        project.call(args).exits(1, "no Flowloom project");
    }
    project.call(&["import", "missing.flow.json"]).exits(1, "missing.flow.json");
    project.call(&["add", "missing.csv"]).exits(1, "missing.csv");
    assert_eq!(std::fs::read_dir(project.folder()).unwrap().count(), 0);
}
