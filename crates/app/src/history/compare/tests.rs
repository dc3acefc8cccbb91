use flowloom_model::{JsonObject, definition};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn object(value: &Value) -> JsonObject {
    value.as_object().unwrap().clone()
}

fn edited(base: &Value, edit: impl FnOnce(&mut Value)) -> Value {
    let mut copy = base.clone();
    edit(&mut copy);
    copy
}

fn list<'a>(rule: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
    rule[key].as_array_mut().unwrap()
}

/// The merged rule, and the places of its conflicts.
fn merged(base: &Value, ours: impl FnOnce(&mut Value), theirs: impl FnOnce(&mut Value)) -> (Value, Vec<String>) {
    let rules = merge(&[object(base)], &[object(&edited(base, ours))], &[object(&edited(base, theirs))]).unwrap();
    (rules[0].clone().into(), conflicts(&rules).into_iter().map(|conflict| conflict.place).collect())
}

fn keeping(rule: &Value, keep: Keep) -> Value {
    resolve(&object(rule), keep).unwrap().into()
}

/// A source, then `count` shapes that each set two properties, then a destination.
fn line(count: usize) -> Value {
    let set = |at: usize| json!({"id": format!("s{at}"), "kind": "set", "from": format!("s{}", at - 1), "set": {".A": "1", ".B": "2"}});
    let end = json!({"id": "out", "kind": "destination", "from": format!("s{count}")});
    let shapes: Vec<Value> =
        [json!({"id": "s0", "kind": "source"})].into_iter().chain((1..=count).map(set)).chain([end]).collect();
    let layout: JsonObject =
        shapes.iter().zip(0..).map(|(it, x)| (it["id"].as_str().unwrap().into(), json!([x * 176, 0]))).collect();
    json!({"type": "data_flow", "name": "F", "shapes": shapes, "layout": layout})
}

fn shape<'a>(flow: &'a mut Value, id: &str) -> &'a mut Value {
    list(flow, "shapes").iter_mut().find(|shape| shape["id"] == id).unwrap()
}

fn insert_before(flow: &mut Value, reader: &str, id: &str, condition: &str) {
    let from = std::mem::replace(&mut shape(flow, reader)["from"], id.into());
    list(flow, "shapes").push(json!({"id": id, "kind": "filter", "from": from, "condition": condition}));
    flow["layout"][id] = json!([0, 120]);
}

fn delete(flow: &mut Value, id: &str) {
    let from = shape(flow, id)["from"].clone();
    list(flow, "shapes").retain(|shape| shape["id"] != id);
    list(flow, "shapes").iter_mut().filter(|shape| shape["from"] == id).for_each(|shape| shape["from"] = from.clone());
    flow["layout"].as_object_mut().unwrap().shift_remove(id);
}

fn apply(flow: &mut Value, at: usize, edits: &[(u8, u8)]) {
    let id = &format!("s{at}");
    for (step, (edit, number)) in edits.iter().enumerate() {
        match edit {
            0 => shape(flow, id)["label"] = format!("Label {number}").into(),
            1 => shape(flow, id)["set"][format!(".P{number}")] = ".A + 1.50".into(),
            2 => _ = shape(flow, id)["set"].as_object_mut().unwrap().shift_remove(".B"),
            3 => shape(flow, id)["set"] = json!({".B": "2", ".A": "1"}),
            4 => flow["layout"][id] = json!([number, 40]),
            5 => insert_before(flow, id, &format!("{id}_{step}"), "true"),
            _ => return delete(flow, id),
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() })]

    #[test]
    fn merging_edits_to_different_shapes_equals_making_both(
        (a, b) in (1..=6usize, 1..=6usize).prop_filter("different shapes", |(a, b)| a != b),
        ours in prop::collection::vec((0..7u8, 0..4u8), 1..4),
        theirs in prop::collection::vec((0..7u8, 0..4u8), 1..4),
    ) {
        // A deletion also rewires the next shape, which is then not a different one.
        let rewires = |edits: &[(u8, u8)]| edits.iter().any(|(edit, _)| *edit >= 5);
        let deletes = |edits: &[(u8, u8)]| edits.iter().any(|(edit, _)| *edit == 6);
        prop_assume!(!(b == a + 1 && deletes(&ours) && rewires(&theirs) || a == b + 1 && deletes(&theirs) && rewires(&ours)));
        let base = line(6);
        let (mut result, places) = merged(&base, |flow| apply(flow, a, &ours), |flow| apply(flow, b, &theirs));
        let mut both = edited(&base, |flow| {
            apply(flow, a, &ours);
            apply(flow, b, &theirs);
        });
        prop_assert_eq!(places, Vec::<String>::new());
        for flow in [&mut result, &mut both] {
            list(flow, "shapes").sort_by_key(|shape| shape["id"].to_string());
        }
        prop_assert!(same_rule(result.as_object(), both.as_object()), "{result}\n{both}");
    }
}

#[test]
fn two_values_for_one_setting_conflict_and_either_can_be_kept() {
    let ours = |flow: &mut Value| shape(flow, "s1")["set"] = json!({".A": "10", ".B": "20"});
    let (flow, places) = merged(&line(1), ours, |flow| shape(flow, "s1")["set"][".A"] = "11".into());
    assert_eq!(places, ["shape s1 › set › .A"]);
    assert_eq!(keeping(&flow, Keep::Ours)["shapes"][1]["set"], json!({".A": "10", ".B": "20"}));
    assert_eq!(keeping(&flow, Keep::Theirs)["shapes"][1]["set"], json!({".A": "11", ".B": "20"}));
    assert!(resolve(&object(&flow), Keep::Both).is_err());
}

#[test]
fn moves_never_conflict() {
    let to = |x: u8| move |flow: &mut Value| flow["layout"]["s1"] = json!([x, 0]);
    assert_eq!(merged(&line(1), to(1), to(2)), (edited(&line(1), to(1)), vec![]));
    assert_eq!(
        merged(&line(1), to(1), |flow| delete(flow, "s1")),
        (edited(&line(1), |flow| delete(flow, "s1")), vec![])
    );
    assert!(merge(&[object(&line(1))], &[], &[object(&edited(&line(1), to(1)))]).unwrap().is_empty());
    assert!(diff(&[object(&line(1))], &[object(&edited(&line(1), to(1)))]).is_empty());
}

#[test]
fn new_shapes_with_one_id_both_stay() {
    let insert = |reader: &'static str, condition: &'static str| {
        move |flow: &mut Value| insert_before(flow, reader, "filter", condition)
    };
    let (mut flow, places) = merged(&line(1), insert("s1", ".X"), insert("out", ".Y"));
    assert!(places.is_empty());
    assert_eq!(
        *shape(&mut flow, "filter2"),
        json!({"id": "filter2", "kind": "filter", "from": "s1", "condition": ".Y"})
    );
    assert_eq!(
        [shape(&mut flow, "s1")["from"].clone(), shape(&mut flow, "out")["from"].clone()],
        ["filter", "filter2"]
    );
    let (mut flow, places) = merged(&line(1), insert("out", ".X"), insert("out", ".Y"));
    assert_eq!(places, ["shape out › from"]);
    assert_eq!(list(&mut flow, "shapes").len(), 5);
}

#[test]
fn a_deletion_conflicts_with_an_edit_and_with_a_new_reader() {
    let edit = |flow: &mut Value| shape(flow, "s1")["label"] = "Mine".into();
    assert_eq!(merged(&line(2), |flow| delete(flow, "s1"), edit).1, ["shape s1"]);
    let read = |flow: &mut Value| list(flow, "shapes").push(json!({"id": "more", "kind": "destination", "from": "s1"}));
    let (flow, places) = merged(&line(2), read, |flow| delete(flow, "s1"));
    assert_eq!(places, ["shape s1"]);
    assert_eq!(keeping(&flow, Keep::Ours)["shapes"][1], line(2)["shapes"][1]);
    let rules = merge(&[object(&line(1))], &[], &[object(&edited(&line(1), edit))]).unwrap();
    let reread = definition::parse(&definition::write(&rules, true)).unwrap();
    assert_eq!(keeping(&reread[0].clone().into(), Keep::Theirs), edited(&line(1), edit));
    assert_eq!(resolve(&reread[0], Keep::Ours), Ok(None));
}

#[test]
fn set_entries_conflict_only_where_their_order_would_matter() {
    let put =
        |key: &'static str, text: &'static str| move |flow: &mut Value| shape(flow, "s1")["set"][key] = text.into();
    let (flow, places) = merged(&line(1), put(".Tax", "3"), put(".Net", ".Taxes"));
    assert!(places.is_empty());
    assert_eq!(flow["shapes"][1]["set"].to_string(), r#"{".A":"1",".B":"2",".Tax":"3",".Net":".Taxes"}"#);
    assert_eq!(merged(&line(1), put(".Tax", "3"), put(".Net", ".Tax")).1, ["shape s1 › set"]);
    let swap = |flow: &mut Value| shape(flow, "s1")["set"] = json!({".B": "2", ".A": "1"});
    assert_eq!(merged(&line(1), put(".B", "5"), swap).0["shapes"][1]["set"].to_string(), r#"{".B":"5",".A":"1"}"#);
    assert_eq!(merged(&line(1), put(".B", ".A"), swap).1, ["shape s1 › set"]);
}

fn row(age: &str, band: &str) -> Value {
    json!({"when": [age], "then": [band]})
}

fn table() -> Value {
    let rows = [row("< 18", "1"), row("< 65", "2"), row("", "3")];
    json!({"type": "decision_table", "name": "T", "inputs": [".Age"], "outputs": [".Band"], "rows": rows})
}

fn add_column(table: &mut Value) {
    list(table, "inputs").insert(0, ".Country".into());
    list(table, "rows").iter_mut().for_each(|row| list(row, "when").insert(0, "".into()));
}

#[test]
fn a_table_that_is_added_or_removed_shows_its_cells() {
    for (before, after) in [(vec![object(&table())], vec![]), (vec![], vec![object(&table())])] {
        let shown = serde_json::to_string(&diff(&before, &after)).unwrap();
        assert!(shown.contains("when: [< 65]; then: [2]"), "{shown}");
    }
}

#[test]
fn table_rows_merge_by_row_and_by_column() {
    let insert = |age: &'static str| move |table: &mut Value| list(table, "rows").insert(0, row(age, "0"));
    let edit = |table: &mut Value| table["rows"][0]["then"][0] = "9".into();
    assert_eq!(merged(&table(), insert("< 5"), edit), (edited(&edited(&table(), edit), insert("< 5")), vec![]));
    assert_eq!(
        merged(&table(), add_column, insert("< 5")),
        (edited(&edited(&table(), insert("< 5")), add_column), vec![])
    );
    let (both, places) = merged(&table(), insert("< 5"), insert("< 9"));
    assert_eq!(places, ["row 1"]);
    assert_eq!(keeping(&both, Keep::Both), edited(&edited(&table(), insert("< 9")), insert("< 5")));
    let to_end = |table: &mut Value| list(table, "rows").rotate_left(1);
    assert_eq!(merged(&table(), to_end, |table| _ = list(table, "rows").remove(0)).1, ["rows"]);
    assert_eq!(merged(&table(), edit, |table| _ = list(table, "rows").remove(0)).1, ["row 1"]);
}

#[test]
fn a_long_table_whose_rows_have_all_changed_and_shifted_takes_an_edit_in_the_right_row() {
    let rows = |rate: &str| {
        let row = |n: usize| json!({"when": [format!("'R{n}'"), ">= 18"], "then": [format!("{rate}{n}")]});
        Vec::from_iter((0..1000).map(row))
    };
    let table = |rows: &[Value]| json!({"type": "decision_table", "name": "T", "inputs": [".Region", ".Age"], "outputs": [".Rate"], "rows": rows});
    let ours = table(&[&[json!({"when": ["'New'", ">= 18"], "then": ["0"]})], &rows("2 * ")[..999]].concat());
    let theirs = |table: &mut Value| table["rows"][500]["when"][1] = ">= 21".into();
    let expected = edited(&ours, |table| table["rows"][501]["when"][1] = ">= 21".into());
    assert_eq!(merged(&table(&rows("")), |table| *table = ours, theirs), (expected, vec![]));
}

#[test]
fn a_renamed_rule_takes_the_other_sides_edit() {
    let (flow, places) = merged(&line(2), |flow| flow["name"] = "G".into(), |flow| flow["label"] = "L".into());
    assert_eq!((&flow["name"], &flow["label"], places.len()), (&json!("G"), &json!("L"), 0));
    assert_eq!(merged(&line(2), |flow| flow["name"] = "G".into(), |flow| flow["name"] = "H".into()).1, [""]);
}

#[test]
fn an_edit_never_lands_on_another_rule() {
    let file = |name: &str| json!({"type": "data_set", "name": name, "kind": "file", "path": name});
    let theirs = edited(&file("a"), |rule| rule["delimiter"] = ";".into());
    let rules = merge(&[object(&file("a"))], &[object(&file("b"))], &[object(&theirs)]).unwrap();
    assert_eq!((conflicts(&rules).len(), &rules[1]), (1, &object(&file("b"))));
}

#[test]
fn a_diff_names_rows_cells_steps_and_properties() {
    let places = |base: &Value, edit: &dyn Fn(&mut Value)| -> Vec<String> {
        let found = diff_rule(base.as_object(), edited(base, edit).as_object()).unwrap();
        found.settings.iter().map(|it| format!("{:?} {}", it.mark, it.place)).collect()
    };
    let edit = |table: &mut Value| {
        table["rows"][1]["then"][0] = "7".into();
        list(table, "rows").insert(0, row("< 5", "0"));
        add_column(table);
    };
    assert_eq!(places(&table(), &edit), ["Changed inputs", "Added row 1", "Changed row 3 › then › .Band"]);
    let steps = json!({"type": "data_transform", "name": "T", "steps": [{"when": "a", "then": [{"set": {".A": "1", ".B": "2"}}]}]});
    let swap = |rule: &mut Value| rule["steps"][0]["then"][0]["set"] = json!({".B": "2", ".A": "1"});
    assert_eq!(places(&steps, &swap), ["Changed step 1 › then › step 1 › set › order"]);
    let offers = json!({"type": "propositions", "name": "P", "items": [{"name": "Gold", "values": {"Value": 1.5}}]});
    let digits = |rule: &mut Value| rule["items"][0]["values"]["Value"] = serde_json::from_str("1.50").unwrap();
    assert_eq!(places(&offers, &digits), ["Changed proposition Gold › values › Value"]);
}

#[test]
fn an_id_that_both_sides_chose_is_one_shape() {
    let insert = |condition: &'static str| move |flow: &mut Value| insert_before(flow, "out", "adults", condition);
    assert_eq!(merged(&line(1), insert(".X"), insert(".Y")).1, ["shape adults › condition"]);
}

#[test]
fn a_clean_merge_tells_of_new_ids_and_of_errors_that_only_both_edits_make() {
    let told = |ours: &dyn Fn(&mut Value), theirs: &dyn Fn(&mut Value)| {
        let class = json!({"type": "class", "name": "C", "properties": {"X": "boolean"}});
        let base = edited(&line(2), |flow| flow["class"] = "C".into());
        let [base, ours, theirs] =
            [base.clone(), edited(&base, ours), edited(&base, theirs)].map(|flow| [object(&class), object(&flow)]);
        remarks(&merge(&base, &ours, &theirs).unwrap(), [&ours, &theirs])
    };
    let insert = |reader: &'static str| move |flow: &mut Value| insert_before(flow, reader, "filter", ".X");
    assert_eq!(
        told(&insert("s1"), &insert("out")),
        ["data flow F: both sides added a shape with one id, so theirs is now filter2"]
    );
    let add = |flow: &mut Value| shape(flow, "s1")["set"][".C"] = "3".into();
    assert!(told(&add, &insert("out")).is_empty());
    let drop = |flow: &mut Value| shape(flow, "s1")["set"] = json!({".A": "1"});
    let errors = told(&drop, &|flow| shape(flow, "s2")["set"][".A"] = ".B".into());
    assert!(errors[0].starts_with("data flow F › shape s2 has an error that neither side had: .B is"), "{errors:?}");
}

#[test]
fn a_rule_that_one_side_has_twice_is_not_dropped() {
    let twice = [object(&line(1)), object(&line(2))];
    assert!(
        merge(&twice[..1], &twice[..1], &twice).unwrap_err().to_string().contains("theirs has the data flow F twice")
    );
}

#[test]
fn a_new_version_of_thousands_of_like_rules_pairs_each_with_its_namesake() {
    let version = |ruleset: &str| -> Vec<JsonObject> {
        let rule =
            |number| json!({"type": "when", "name": format!("W{number}"), "ruleset": ruleset, "condition": "true"});
        (0..3000).map(|number| object(&rule(number))).collect()
    };
    let (old, mut new) = (version("Main:01-01-01"), version("Main:01-01-02"));
    new.reverse();
    let (became, added) = super::pairing::pair_rules(&old, &new);
    assert!(added.is_empty() && old.iter().zip(became).all(|(old, new)| old["name"] == new.unwrap()["name"]));
}
