use serde_json::{Value, json};

use super::host::MemoryHost;
use super::{bank, catalog, job, named, picked, run, run_with};
use crate::{Checker, Control, End, RunOptions, Start};

fn source(id: &str, data_set: &str) -> Value {
    json!({"id": id, "kind": "source", "data_set": data_set})
}

fn out() -> Value {
    json!({"id": "out", "kind": "destination"})
}

fn with_accounts(shape: Value, after: &[Value]) -> Value {
    let mut shape = shape;
    shape.as_object_mut().unwrap().extend([("id".into(), "m".into()), ("secondary".into(), "side".into())]);
    [&[source("side", "Accounts"), source("in", "Customers"), shape], after, &[out()]].concat().into()
}

#[test]
fn the_outputs_of_one_record_fail_together() {
    let merge =
        json!({"kind": "merge", "on": {".ID": ".Owner"}, "set": {".Age": "to_integer(400 / Secondary.Balance)"}});
    let (records, failures) = run(&bank(with_accounts(merge, &[]), json!([])), &["ID", "Age"]);
    assert_eq!(records, json!([["c2", 0], ["c3", null], ["c4", 2]]));
    assert_eq!(failures, ["m: division by zero in 400 / Secondary.Balance"]);
}

#[test]
fn numbers_match_by_value() {
    for key in [".Age * 0", ".Age * 0.000", ".Age * 0e0"] {
        let merge = json!({"kind": "merge", "on": {key: ".Balance"}, "exclude_unmatched": true});
        assert_eq!(run(&bank(with_accounts(merge, &[]), json!([])), &["No"]).0, json!([[3], [3], [3]]), "{key}");
    }
    for key in [".Age + 1.5", ".Age + 15e-1"] {
        let merge = json!({"kind": "merge", "on": {key: ".No"}, "exclude_unmatched": true});
        assert_eq!(run(&bank(with_accounts(merge, &[]), json!([])), &["No"]).0, json!([]), "{key}");
    }
}

#[test]
fn a_secondary_can_be_a_summary_of_the_primary() {
    let shapes = json!([source("in", "Customers"),
        {"id": "sum", "kind": "summarize", "group_by": [".Country"], "columns": {".N": "count()"}},
        {"id": "m", "kind": "merge", "from": "in", "secondary": "sum", "on": {".Country": ".Country"}}, out()]);
    let (host, outcome) = run_with(&job(&bank(shapes, json!([])), "F"), &RunOptions::default());
    assert_eq!(picked(&host.records(), &["N"]), json!([[2], [1], [2], [null]]));
    assert_eq!(outcome.counts.iter().map(|counts| counts.output).collect::<Vec<_>>(), [4, 3, 4, 4]);
}

#[test]
fn a_failure_in_a_sub_flow_fails_the_calling_record() {
    let compose = json!({"kind": "compose", "on": {".ID": ".Owner"}, "into": ".Accounts"});
    let call = json!({"id": "call", "kind": "sub_flow", "rule": "Invert", "list": ".Accounts"});
    let invert = json!([{"type": "data_flow", "name": "Invert", "class": "Account", "shapes": [
        {"id": "in", "kind": "source"}, {"id": "s", "kind": "set", "from": "in", "set": {".Balance": "100 / .Balance"}},
        {"id": "out", "kind": "destination", "from": "s"}]}]);
    let (records, failures) = run(&bank(with_accounts(compose, &[call]), invert), &["ID"]);
    assert_eq!(records, json!([["c2"], ["c3"], ["c4"]]));
    assert_eq!(failures, ["call: in Invert › s: division by zero in 100 / .Balance"]);
}

#[test]
fn a_report_numbers_its_records_as_a_source() {
    let report = json!([{"type": "report", "name": "Old", "data_set": "Customers", "filter": ".Age > 1",
        "sort": [{"value": ".Age", "descending": true}]}]);
    let shapes = json!([{"id": "in", "kind": "source", "report": "Old"}, {"id": "n", "kind": "set", "set": {".N": "row_number()"}}, out()]);
    assert_eq!(run(&bank(shapes, report), &["ID", "N"]).0, json!([["c4", 1], ["c1", 2]]));
}

#[test]
fn a_summary_without_groups_gives_one_record_of_no_input() {
    let shapes = json!([source("in", "Customers"), {"id": "none", "kind": "filter", "condition": "false"},
        {"id": "sum", "kind": "summarize", "columns": {".N": "count()", ".Oldest": "max(.Age)"}}, out()]);
    assert_eq!(run(&bank(shapes, json!([])), &["N", "Oldest"]).0, json!([[0, null]]));
}

#[test]
fn reprocessing_sends_on_only_the_failed_records() {
    let rules = |divisor: &str| {
        let shapes = json!([source("in", "Customers"), {"id": "a", "kind": "set", "set": {".Age": ".Age * 2", ".Mark": "row_number()"}},
            {"id": "b", "kind": "set", "set": {".Ratio": format!("8 / {divisor}")}}, out()]);
        bank(shapes, json!([]))
    };
    let (first, _) = run_with(&job(&rules(".Age"), "F"), &RunOptions::default());
    let start = Start::Reprocess { failures: first.failures(), source_rows: Some(4) };
    let (second, _) = run_with(&job(&rules("(.Age + 2)"), "F"), &RunOptions { start, ..RunOptions::default() });
    assert_eq!(picked(&second.records(), &["ID", "Mark", "Ratio"]), json!([["c2", 2, 4.0]]));
}

#[test]
fn a_mistyped_or_ill_fitting_parameter_refuses_the_run() {
    let mut rules =
        bank(json!([source("in", "Customers"), {"id": "top", "kind": "sort", "top": "${Most}"}, out()]), json!([]));
    rules[4]["parameters"] = json!({"Most": {"type": "integer", "default": 1}});
    let end = |name: &str, value: &str| {
        let options = RunOptions { parameters: [(name.into(), value.into())].into(), ..RunOptions::default() };
        let host = MemoryHost::default();
        match job(&rules, "F").run(&host, &options, &Control::default()).end {
            End::Failed(error) => error.to_string(),
            _ => host.records().len().to_string(),
        }
    };
    assert_eq!(end("Most", "3"), "3");
    assert_eq!(end("Mots", "3"), "there is no parameter Mots. Did you mean Most?");
    assert_eq!(end("Most", "many"), "the parameter Most: \"many\" does not fit integer");
}

#[test]
fn a_preview_pairs_input_with_output_and_ends_early() {
    let many = json!([{"type": "data_set", "name": "Many", "class": "Account", "kind": "monte_carlo", "count": 1_000_000_000_000u64, "keys": ["No"]}]);
    let shapes = json!([source("in", "Many"), {"id": "rare", "kind": "filter", "condition": ".No % 1000 == 0"}, out()]);
    let catalog = catalog(&bank(shapes, many));
    let job = Checker::new(&catalog).preview_job(&named(&catalog, "F"), "rare").unwrap();
    let preview = job.preview(&MemoryHost::default(), &RunOptions::default(), &Control::default(), 1, 2).unwrap();
    assert_eq!(picked(&preview.output.records, &["No"]), json!([[2000], [3000]]));
    assert_eq!(preview.input.unwrap().records, preview.output.records);
    assert_eq!(picked(&preview.other_outputs["otherwise"].records, &["No"]), json!([[2], [3]]));
    assert!(!preview.complete && !preview.cancelled);
}

#[test]
fn generators_keep_to_their_settings() {
    let made = json!([{"type": "data_set", "name": "Made", "class": "Account", "kind": "monte_carlo", "count": 2000, "generators": {
        "Owner": {"kind": "choice", "choices": [{"value": "often", "weight": 9}, {"value": "seldom"}, {"value": "never", "weight": 0}]},
        "Balance": {"kind": "uniform", "min": 1.1, "max": 1.13},
        "No": {"kind": "expression", "expression": "length(.Owner)"}}}]);
    let columns = json!({".Low": "min(.Balance)", ".High": "max(.Balance)", ".Near": "abs(count() - if(.No == 5, 1800, 200)) < 50"});
    let shapes = json!([source("in", "Made"), {"id": "sum", "kind": "summarize", "group_by": [".No"], "columns": columns},
        {"id": "sort", "kind": "sort", "by": [{"value": ".No"}]}, out()]);
    let records = run(&bank(shapes, made), &["No", "Low", "High", "Near"]).0;
    assert_eq!(records.to_string(), "[[5,1.10,1.13,true],[6,1.10,1.13,true]]");
}

#[test]
fn a_real_time_run_goes_on_until_it_is_stopped_and_continues_where_it_was() {
    let stream = json!([{"type": "data_set", "name": "Live", "class": "Account", "kind": "monte_carlo", "rate": "2000/s", "keys": ["No"]}]);
    let job = job(&bank(json!([source("in", "Live"), out()]), stream), "F");
    let host = MemoryHost::default();
    for wanted in [50, 100] {
        let start = host.recover(usize::MAX).map_or(Start::Fresh, |state| Start::Resume { state });
        let (options, control) = (RunOptions { start, ..RunOptions::default() }, Control::default());
        std::thread::scope(|scope| {
            let run = scope.spawn(|| job.run(&host, &options, &control));
            while host.records().len() < wanted && !run.is_finished() {
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
            control.stop();
            assert_eq!(run.join().unwrap().end, End::Stopped);
        });
    }
    let numbers = picked(&host.records(), &["No"]);
    assert_eq!(numbers, (1..=host.records().len().max(100)).map(|number| json!([number])).collect::<Value>());
}

#[test]
fn a_sub_flow_is_looked_up_from_the_class_of_the_records_that_it_gets() {
    let namesake = |class: &str, set: Value| {
        json!({"type": "data_flow", "name": "Mark", "class": class, "shapes": [{"id": "in", "kind": "source"},
            {"id": "set", "kind": "set", "from": "in", "set": set}, {"id": "out", "kind": "destination", "from": "set"}]})
    };
    let flows = json!([namesake("Customer", json!({".Age": "-1"})), namesake("Account", json!({".No": "-2"}))]);
    let shapes = json!([source("in", "Accounts"), {"id": "sub", "kind": "sub_flow", "rule": "Mark"}, out()]);
    assert_eq!(run(&bank(shapes, flows.clone()), &["No"]).0, json!([[-2], [-2], [-2], [-2]]));
    let compose = json!({"kind": "compose", "on": {".ID": ".Owner"}, "into": ".Held"});
    let on_items = [
        json!({"id": "sub", "kind": "sub_flow", "rule": "Mark", "list": ".Held"}),
        json!({"id": "sum", "kind": "set", "set": {".Sum": "sum(.Held.No)"}}),
    ];
    assert_eq!(run(&bank(with_accounts(compose, &on_items), flows), &["Sum"]).0, json!([[-4], [0], [0], [-2]]));
}
