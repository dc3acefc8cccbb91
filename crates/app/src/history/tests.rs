use serde_json::{Value, json};
use tempfile::TempDir;

use super::Version;
use crate::{Project, transfer};

fn when(name: &str, condition: &str) -> Value {
    json!({"type": "when", "name": name, "condition": condition})
}

/// Null deletes a rule.
fn save(project: &Project, rules: &[(&str, Value)]) {
    let drafts = rules.iter().map(|(id, rule)| ((*id).to_owned(), rule.as_object().cloned()));
    project.database().put_drafts(drafts).unwrap();
    project.database().save(&Vec::from_iter(rules.iter().map(|(id, _)| (*id).to_owned()))).unwrap();
}

#[test]
fn a_revision_comes_with_the_rules_of_its_time() {
    let folder = TempDir::new().unwrap();
    let project = Project::create(folder.path()).unwrap();
    save(&project, &[("a", when("A", "a1")), ("b", when("B", "b1"))]);
    save(&project, &[("b", when("B", "b2"))]);
    save(&project, &[("a", when("A", "a2"))]);
    save(&project, &[("b", Value::Null)]);
    save(&project, &[("c", when("C", "c1"))]);
    let at = |id, number| -> Vec<String> {
        let catalog = project.catalog_at(id, Version::Revision(number)).unwrap();
        catalog.rules().iter().map(|rule| rule.text("condition").unwrap().into()).collect()
    };
    assert_eq!(
        [at("a", 1), at("b", 2), at("a", 2), at("c", 1)],
        [["a1", "b1"], ["a1", "b2"], ["a2", "b2"], ["a2", "c1"]]
    );
    save(&project, &[("a", when("Z", "a3"))]);
    assert_eq!(Value::from(project.restored("a", 1).unwrap()), when("Z", "a1"));
}

#[test]
fn the_folder_follows_renames_swaps_and_deletions() {
    let folder = TempDir::new().unwrap();
    let (project, rules) = (Project::create(folder.path()).unwrap(), folder.path().join("rules"));
    project.link_folder(&rules).unwrap();
    let steps = [
        vec![("a", when("A", "1")), ("b", when("B", "2")), ("c", when("C", "3"))],
        vec![("a", when("B", "1")), ("b", when("A", "2"))],
        vec![("a", when("D", "1")), ("c", Value::Null)],
        vec![("b", Value::Null), ("new", when("A", "4"))],
    ];
    for step in steps {
        save(&project, &step);
        let report = project.sync(false, None).unwrap();
        assert!(report.problems.is_empty() && report.brought_in.is_empty(), "{report:?}");
        let saved = Vec::from_iter(project.snapshot().unwrap().saved.rules().iter().map(|rule| rule.body.clone()));
        assert_eq!(transfer::read(&rules).unwrap(), saved);
        assert_eq!(std::fs::read_dir(&rules).unwrap().count(), saved.len());
        assert!(project.sync(false, None).unwrap().written.is_empty());
    }
}

#[test]
fn two_rules_that_would_share_a_name_both_stay() {
    let folder = TempDir::new().unwrap();
    let (project, rules) = (Project::create(folder.path()).unwrap(), folder.path().join("rules"));
    project.link_folder(&rules).unwrap();
    save(&project, &[("a", when("A", "1"))]);
    project.sync(false, None).unwrap();
    save(&project, &[("a", when("B", "1"))]);
    std::fs::write(rules.join("b.flow.json"), json!({"flowloom": 1, "rules": [when("B", "2")]}).to_string()).unwrap();
    let report = project.sync(false, None).unwrap();
    assert!(report.problems[0].message.contains("two different rules would be the when B"), "{report:?}");
    assert_eq!((transfer::read(&rules).unwrap().len(), project.snapshot().unwrap().saved.rules().len()), (2, 1));
}
