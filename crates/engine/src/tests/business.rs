use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{bank, catalog, first_records, named, picked, run};
use crate::Checker;

/// A flow that runs the rule R on `data_set`.
fn using(data_set: &str, mut rule: Value, more: &[Value]) -> Value {
    rule["name"] = "R".into();
    let shapes = json!([{"id": "in", "kind": "source", "data_set": data_set}, {"id": "r", "kind": rule["type"], "rule": "R"},
        {"id": "out", "kind": "destination"}]);
    bank(shapes, [&[rule], more].concat().into())
}

fn messages(rules: &Value, name: &str) -> Vec<String> {
    let catalog = catalog(rules);
    let found = Checker::new(&catalog).check(&named(&catalog, name)).diagnostics;
    found.iter().map(|found| format!("{:?} {}", found.severity, found.message)).collect()
}

fn table(inputs: Value, rows: &[(Value, &str)]) -> Value {
    let rows: Value = rows.iter().map(|(when, then)| json!({"when": when, "then": [then]})).collect();
    json!({"type": "decision_table", "inputs": inputs, "outputs": [".Out"], "rows": rows})
}

#[test]
fn a_table_that_hits_all_gives_a_record_for_each_row_and_keeps_the_unmatched() {
    let mut rule = table(json!([".Age"]), &[(json!(["> 30"]), ".Age * 1.5"), (json!(["(0..40], null"]), "1")]);
    rule["hit"] = "all".into();
    let records = run(&using("Customers", rule, &[]), &["ID", "Out"]).0;
    assert_eq!(records.to_string(), r#"[["c1",54.0],["c1",1.0],["c2",null],["c3",1.0],["c4",78.0]]"#);
}

#[test]
fn a_cell_or_an_output_fails_only_the_records_that_reach_it() {
    let rule =
        table(json!([".Age"]), &[(json!(["0"]), "0"), (json!(["< 2000 / .Age"]), "to_integer(1 / (.Age - 36))")]);
    let (records, failures) = run(&using("Customers", rule, &[]), &["ID", "Out"]);
    assert_eq!(records, json!([["c2", 0], ["c3", null], ["c4", null]]));
    assert_eq!(failures, ["r: division by zero in 1 / (.Age - 36)"]);
}

#[test]
fn gaps_and_unreachable_rows_take_the_type_into_account() {
    let warnings = |cells: &[&str]| {
        let rows: Vec<_> = cells.iter().map(|cell| (json!([cell]), "1")).collect();
        messages(&using("Customers", table(json!([".Age"]), &rows), &[]), "R")
    };
    assert_eq!(warnings(&["<= 17", ">= 18", "null"]), [""; 0]);
    assert_eq!(
        warnings(&["< 17", "> 18"]),
        ["Warning There is a gap: no row matches when Age is 17. Add a row, or Otherwise."]
    );
    assert_eq!(
        warnings(&["<= 17", ">= 18", "[10..20.5]"]),
        ["Warning Row 3 is unreachable: earlier rows take every record that it matches."]
    );
}

#[test]
fn a_rule_that_does_not_fit_the_record_is_an_error_at_its_shape() {
    let rules = using("Customers", table(json!([".Agee"]), &[(json!([""]), "1")]), &[]);
    assert_eq!(messages(&rules, "F"), ["Error In R: .Agee is not a property of Customer. Did you mean .Age?"]);
    assert_eq!(messages(&rules, "R"), ["Warning In F: .Agee is not a property of Customer. Did you mean .Age?"]);
}

#[test]
fn a_tree_does_not_go_back_up_and_tests_only_what_comes_to_a_branch() {
    let rule = json!({"type": "decision_tree", "branches": [
        {"when": ".Age == 0", "set": {".Out": "0", ".Country": "\"none\""}},
        {"when": "100 / .Age < 3", "branches": [{"when": ".Age > 50", "set": {".Out": "0.5"}}]},
        {"set": {".Out": "9"}}]});
    let (records, failures) = run(&using("Customers", rule, &[]), &["Out", "Country"]);
    assert_eq!(
        (records.to_string().as_str(), failures.len()),
        (r#"[[null,"NL"],[0.0,"none"],[9.0,"NL"],[0.5,null]]"#, 0)
    );
}

#[test]
fn points_add_up_as_the_decimals_that_they_are() {
    let predictor = |points: f64| json!({"value": ".Age", "otherwise": points});
    let rule = json!({"type": "scorecard", "predictors": [predictor(0.7), predictor(0.1)], "segments": [{"when": ">= 0.8", "name": "in"}]});
    assert_eq!(run(&using("Customers", rule, &[]), &["Score", "Segment"]).0[0], json!([0.8, "in"]));
}

#[test]
fn a_trial_says_which_row_each_record_took() {
    let catalog =
        catalog(&using("Customers", table(json!([".Age"]), &[(json!(["> 40"]), "1"), (json!([">= 0"]), "2")]), &[]));
    let trial = Checker::new(&catalog).trial(&named(&catalog, "R"), None).unwrap().unwrap();
    let job = Checker::new(&trial.catalog).preview_job(&trial.user, &trial.shape).unwrap();
    let preview = first_records(&job, 9);
    assert_eq!(picked(&preview.output.records, &["Matched at"]), json!([["rows/1"], ["rows/1"], [null], ["rows/0"]]));
}

#[test]
fn a_trial_prefers_the_use_that_it_is_asked_for() {
    let mut rules = using("Customers", table(json!([".Age"]), &[(json!([""]), "1")]), &[]);
    let shapes = json!([{"id": "in", "kind": "source", "data_set": "Customers"},
        {"id": "again", "kind": "decision_table", "rule": "R", "from": "in"}]);
    rules.as_array_mut().unwrap().push(json!({"type": "data_flow", "name": "Other", "shapes": shapes}));
    let catalog = catalog(&rules);
    let shape_for = |shape: &str| {
        let place = format!("{}/{shape}", named(&catalog, "Other").id);
        Checker::new(&catalog).trial(&named(&catalog, "R"), Some(&place)).unwrap().unwrap().shape
    };
    assert_eq!([shape_for("again"), shape_for("gone")], ["again", "r"]);
}

#[test]
fn a_scorecard_tells_its_editor_its_types_and_its_range() {
    let age = json!({"value": ".Age + 1", "weight": -2, "bins": [{"when": "< 25", "score": 10}], "otherwise": 1});
    let bins = json!([{"when": "> 1", "score": 7}, {"when": "", "score": 3}, {"when": "0", "score": 99}]);
    let card = json!({"type": "scorecard", "predictors": [age, {"value": ".Nothing", "bins": bins}]});
    let catalog = catalog(&using("Customers", card, &[]));
    let inspection = Checker::new(&catalog).inspect(&named(&catalog, "R"), None);
    assert_eq!(json!(inspection.tested), json!({"predictors/0/value": "integer"}));
    assert_eq!(inspection.score_range, Some([-17.0, 5.0]));
}

proptest! {
    #![proptest_config(super::properties::config(100))]

    #[test]
    fn a_table_agrees_with_its_cells_written_as_conditions(rows in prop::collection::vec([cells(), cells()], 1..80)) {
        let made = json!({"type": "data_set", "name": "Made", "class": "Account", "kind": "monte_carlo", "count": 60, "generators": {
            "No": {"kind": "choice", "choices": [{}, {"value": "1"}, {"value": "2"}, {"value": "3"}, {"value": "4"}, {"value": "5"}]},
            "Balance": {"kind": "uniform", "min": 0, "max": 6}}});
        let inputs = [".No", "round(.Balance, 0)"];
        let row = |(number, cells): (usize, &[(&str, &str); 2])| json!({"when": cells.map(|cell| cell.0), "then": [number.to_string()]});
        let table = json!({"type": "decision_table", "inputs": inputs, "outputs": [".Out"], "rows": rows.iter().enumerate().map(row).collect::<Value>()});
        let branch = |(number, [a, b]): (usize, &[(&str, &str); 2])| {
            json!({"when": format!("({}) && ({})", a.1.replace('?', inputs[0]), b.1.replace('?', inputs[1])), "set": {".Out": number.to_string()}})
        };
        let tree = json!({"type": "decision_tree", "branches": rows.iter().enumerate().map(branch).collect::<Value>()});
        let [by_table, by_tree] = [table, tree].map(|rule| run(&using("Made", rule, std::slice::from_ref(&made)), &["Out"]));
        prop_assert_eq!(by_table, by_tree);
    }
}

/// A cell, and the same as a condition on `?`.
fn cells() -> impl Strategy<Value = (&'static str, &'static str)> {
    select(vec![
        ("", "true"),
        ("null", "? == null"),
        ("2", "? == 2"),
        ("1, 5", "? == 1 || ? == 5"),
        ("!= 3", "? != 3"),
        ("< 1.5", "? < 1.5"),
        (">= 5", "? >= 5"),
        ("> null", "false"),
        ("(2..4]", "? > 2 && ? <= 4"),
        ("[4..2]", "false"),
        ("[1..3), [2..3], 3", "? >= 1 && ? <= 3"),
        ("> .Balance", "? > .Balance"),
        (".No", "? == .No"),
        ("[.No..4), 0", "(? >= .No && ? < 4) || ? == 0"),
    ])
}
