use serde_json::json;
use tempfile::TempDir;

use super::*;

fn project() -> (TempDir, ProjectDatabase) {
    let folder = TempDir::new().unwrap();
    let database = ProjectDatabase::open(folder.path()).unwrap();
    (folder, database)
}

fn object(value: Value) -> JsonObject {
    serde_json::from_value(value).unwrap()
}

fn when(name: &str, condition: &str) -> JsonObject {
    object(json!({"type": "when", "name": name, "condition": condition}))
}

fn id_of(database: &mut ProjectDatabase, name: &str) -> String {
    database.snapshot().unwrap().working.resolve("when", name, None).unwrap().id.clone()
}

fn conditions(catalog: &flowloom_model::Catalog) -> Vec<String> {
    catalog.rules().iter().filter_map(|rule| Some(format!("{}={}", rule.name(), rule.text("condition")?))).collect()
}

#[test]
fn an_import_replaces_by_key_and_keeps_the_id() {
    let (_folder, mut database) = project();
    database.import(vec![when("A", "1"), when("B", "2")]).unwrap();
    let id = id_of(&mut database, "A");
    let imported = database.import(vec![when("A", "3"), when("B", "2"), when("C", "4")]).unwrap();
    assert_eq!(imported, Imported { added: 1, replaced: 1, unchanged: 1, replaced_drafts: vec![] });
    assert_eq!(id_of(&mut database, "A"), id);
    assert_eq!(conditions(&database.snapshot().unwrap().saved), ["A=3", "B=2", "C=4"]);
}

#[test]
fn drafts_that_would_hide_an_import_become_revisions() {
    let (_folder, mut database) = project();
    database.import(vec![when("Edited", "old"), when("Deleted", "old"), when("Other", "old")]).unwrap();
    let drafts = [
        (id_of(&mut database, "Edited"), Some(when("Edited", "draft"))),
        (id_of(&mut database, "Deleted"), None),
        (id_of(&mut database, "Other"), Some(when("Other", "draft"))),
        ("fresh".into(), Some(when("New", "draft"))),
    ];
    database.put_drafts(drafts).unwrap();
    database.import(vec![when("Edited", "new"), when("Deleted", "old"), when("New", "new")]).unwrap();
    let working = conditions(&database.snapshot().unwrap().working);
    assert_eq!(working, ["Deleted=old", "Edited=new", "New=new", "Other=draft"]);
    assert_eq!(id_of(&mut database, "New"), "fresh");
    let kept = "SELECT count(*) FROM revisions WHERE body ->> 'condition' = 'draft'";
    assert_eq!(database.connection.query_row(kept, [], |row| row.get::<_, i64>(0)).unwrap(), 2);
}

#[test]
fn a_draft_lasts_only_while_it_differs_and_key_order_is_a_difference() {
    let (_folder, mut database) = project();
    let rule = |set: Value| object(json!({"type": "when", "name": "A", "set": set}));
    database.import(vec![rule(json!({"a": 1, "b": 2}))]).unwrap();
    let id = id_of(&mut database, "A");
    for (set, unsaved) in [(json!({"b": 2, "a": 1}), true), (json!({"a": 1, "b": 2}), false)] {
        database.put_drafts([(id.clone(), Some(rule(set)))]).unwrap();
        assert_eq!(database.snapshot().unwrap().entries[&id].is_unsaved(), unsaved);
    }
}

#[test]
fn a_save_can_swap_names_but_not_repeat_one() {
    let (_folder, mut database) = project();
    database.import(vec![when("A", "1"), when("B", "2")]).unwrap();
    let ids = [id_of(&mut database, "A"), id_of(&mut database, "B")];
    database.put_drafts([(ids[0].clone(), Some(when("B", "1"))), (ids[1].clone(), Some(when("A", "2")))]).unwrap();
    assert!(database.save(&ids[..1]).unwrap_err().to_string().contains("already a when rule called B"));
    assert_eq!(conditions(&database.snapshot().unwrap().saved), ["A=1", "B=2"]);
    database.save(&ids).unwrap();
    assert_eq!(conditions(&database.snapshot().unwrap().saved), ["A=2", "B=1"]);
}

#[test]
fn a_locked_ruleset_takes_no_change_until_it_is_unlocked() {
    let (_folder, mut database) = project();
    let locking = |locked: Value| object(json!({"type": "project", "name": "P", "locked": locked}));
    let definition = vec![when("A", "1"), locking(json!(["Main:01-01-01"]))];
    database.import(definition.clone()).unwrap();
    assert_eq!(database.import(definition).unwrap().unchanged, 2);
    for refused in [when("A", "2"), when("B", "2")] {
        assert!(database.import(vec![refused]).unwrap_err().to_string().contains("locked"));
    }
    let id = id_of(&mut database, "A");
    database.put_drafts([(id.clone(), None)]).unwrap();
    assert!(database.save(std::slice::from_ref(&id)).unwrap_err().to_string().contains("locked"));
    database.import(vec![locking(json!([]))]).unwrap();
    database.save(&[id]).unwrap();
    assert!(conditions(&database.snapshot().unwrap().saved).is_empty());
}

#[test]
fn the_snapshot_is_kept_until_any_connection_writes() {
    let (folder, mut database) = project();
    let first = database.snapshot().unwrap();
    assert!(Arc::ptr_eq(&first, &database.snapshot().unwrap()));
    ProjectDatabase::open(folder.path()).unwrap().import(vec![when("A", "1")]).unwrap();
    assert_eq!(conditions(&database.snapshot().unwrap().saved), ["A=1"]);
}

#[test]
fn samples_survive_an_import_without_them() {
    let (_folder, mut database) = project();
    database.import(vec![object(json!({"type": "when", "name": "A", "samples": [{"X": 1}]}))]).unwrap();
    database.import(vec![when("A", "1")]).unwrap();
    assert_eq!(database.snapshot().unwrap().saved.rules()[0].body[SAMPLES_KEY], json!([{"X": 1}]));
}

#[test]
fn a_draft_too_deep_to_read_back_is_refused() {
    let (_folder, mut database) = project();
    let deep = (0..125).fold(json!(1), |inner, _| json!([inner]));
    let body = JsonObject::from_iter([("steps".to_owned(), deep)]);
    assert!(database.put_drafts([("a".into(), Some(body))]).unwrap_err().to_string().contains("120 levels"));
}
