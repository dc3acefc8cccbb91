use flowloom_model::data_set::Interval;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::host::MemoryHost;
use super::{bank, catalog, job, named, run_with};
use crate::{Checker, Control, End, Outcome, RunOptions, Start};

pub fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// Pieces of flows that take and give a record with `ID`, `Age` and `Country`. `<` stands for what comes before, and
/// `#` for the piece's number.
fn pieces() -> Vec<Value> {
    let compose = json!({"id": "c#", "kind": "compose", "from": "<", "secondary": "side", "on": {".ID": ".Owner"}, "into": ".All#"});
    // Under a small memory limit, a few of these are too much for one batch.
    let long = r#"concat(.ID, " has a text of some length, at ", .Age)"#;
    vec![
        json!([{"id": "#", "kind": "filter", "from": "<", "condition": "random() < 0.8 && 100 / (.Age - 3) != 1"}]),
        json!([{"id": "#", "kind": "set", "from": "<", "set": {".R#": "random()", ".Row#": "row_number()", ".Age": ".Age + 1"}}]),
        json!([{"id": "#", "kind": "merge", "from": "<", "secondary": "side", "on": {".ID": ".Owner"}}]),
        json!([{"id": "m#", "kind": "merge", "from": "<", "secondary": "side", "on": {".ID": ".Owner", ".Age % 3": ".No"},
                "exclude_unmatched": true, "skip_when": ".Age > 15", "set": {".B#": "Secondary.Balance"}},
               {"id": "#", "kind": "set", "from": ["m#.unmatched", "m#"], "set": {".U#": "random()"}}]),
        json!([compose, {"id": "#", "kind": "data_transform", "from": "c#", "steps": [
            {"remove": ".All#", "where": ".Balance > 80"}, {"sort": ".All#", "by": [{"value": ".Balance"}]}]}]),
        json!([compose, {"id": "#", "kind": "convert", "from": "c#", "to": "Customer", "embedded": ".All#",
                         "set": {".ID": ".Owner", ".Age": "to_integer(30 / .No)", ".Country": "Primary.Country"}}]),
        json!([compose, {"id": "#", "kind": "sub_flow", "from": "c#", "rule": "Twice", "list": ".All#"}]),
        json!([{"id": "#", "kind": "sub_flow", "from": "<", "rule": "Joined"}]),
        json!([{"id": "f#", "kind": "filter", "from": "<", "condition": ".Age > 9"},
               {"id": "s#", "kind": "sort", "from": "f#", "by": [{"value": ".Country"}]},
               {"id": "#", "kind": "set", "from": ["s#", "f#.otherwise"], "set": {".D#": "1.5"}}]),
        json!([{"id": "#", "kind": "sort", "from": "<", "by": [{"value": ".Age", "descending": true}, {"value": ".ID"}],
                "per": [".Country"], "top": 9, "rank_into": ".Tile#", "tiles": 4}]),
        json!([{"id": "#", "kind": "sort", "from": "<", "by": [{"value": ".ID"}], "top": 25}]),
        json!([{"id": "#", "kind": "summarize", "from": "<", "group_by": [".ID", ".Country"],
                "columns": {".Age": "last(.Age)", ".Mean": "avg(.Age / 7)", ".Kinds": "distinct_count(.Age)"}}]),
        json!([compose, {"id": "#", "kind": "summarize", "from": "c#", "group_by": [".ID"], "columns": {
            ".Age": "sum(.Age)", ".Country": "max(.Country)", ".Middle": "median(.All#.Balance)", ".List": "first(.All#)",
            ".Spread": "stddev(random())", ".Draw": "random()"}}]),
        json!([{"id": "f#", "kind": "filter", "from": "<", "condition": format!("length({long}) % 3 > 0")},
               {"id": "m#", "kind": "merge", "from": "f#", "secondary": "side", "on": {".ID": ".Owner"},
                "exclude_unmatched": true, "set": {".L#": long}},
               {"id": "s#", "kind": "set", "from": "m#", "set": {".Q#": "10 / (.Age - 5)", ".L#": "concat(.L#, .L#)"}},
               {"id": "t#", "kind": "set", "from": "f#.otherwise", "set": {".L#": long}},
               {"id": "#", "kind": "set", "from": ["t#", "s#", "m#.unmatched"], "set": {".L#": "upper(.L#)"}}]),
    ]
}

fn rules_of(pieces: &[Value]) -> Value {
    let mut shapes = vec![
        json!({"id": "side", "kind": "source", "data_set": "Ledger"}),
        json!({"id": "0", "kind": "source", "data_set": "People"}),
    ];
    for (index, piece) in pieces.iter().enumerate() {
        let text = piece.to_string().replace("\"<\"", &format!("\"{index}\"")).replace('#', &(index + 1).to_string());
        shapes.extend(serde_json::from_str::<Vec<Value>>(&text).unwrap());
    }
    shapes.push(json!({"id": "out", "kind": "destination"}));
    let choice = |values: Value| json!({"kind": "choice", "choices": values.as_array().unwrap().iter().map(|value| json!({"value": value})).collect::<Value>()});
    let ids = choice(json!([
        "a",
        "b",
        "c",
        "d",
        "e",
        "f",
        "a customer with a long name, 1",
        "a customer with a long name, 2",
        "",
        null
    ]));
    let more = json!([
        {"type": "data_set", "name": "People", "class": "Customer", "kind": "monte_carlo", "count": 40,
         "generators": {"ID": ids, "Age": {"kind": "uniform", "max": 20}, "Country": choice(json!(["NL", "BE", null]))}},
        {"type": "data_set", "name": "Ledger", "class": "Account", "kind": "monte_carlo", "count": 14, "seed": 3,
         "generators": {"Owner": ids, "No": {"kind": "uniform", "max": 6}}},
        {"type": "data_flow", "name": "Twice", "class": "Account", "shapes": [
            {"id": "in", "kind": "source"}, {"id": "some", "kind": "filter", "from": "in", "condition": "random() < 6 / .No"},
            {"id": "out", "kind": "destination", "from": ["in", "some"]}]},
        {"type": "data_flow", "name": "Joined", "class": "Customer", "shapes": [
            {"id": "in", "kind": "source"}, {"id": "side", "kind": "source", "data_set": "Ledger"},
            {"id": "m", "kind": "merge", "from": "in", "secondary": "side", "on": {".Age": ".No"}},
            {"id": "out", "kind": "destination", "from": "m"}]},
    ]);
    bank(shapes.into(), more)
}

pub fn flows() -> impl Strategy<Value = Value> {
    prop::collection::vec(select(pieces()), 1..5).prop_map(|pieces| rules_of(&pieces))
}

/// All that a user sees of a run.
fn seen(host: &MemoryHost, mut outcome: Outcome) -> impl PartialEq + std::fmt::Debug + use<> {
    outcome.counts.iter_mut().for_each(|counts| counts.busy_nanos = 0);
    (host.records(), host.failures(), outcome.counts, outcome.source_rows)
}

pub fn mutate(value: &mut Value, at: Index, replacement: &Value) {
    fn pointers(value: &Value, here: String, all: &mut Vec<String>) {
        match value {
            Value::Object(members) => {
                members.iter().for_each(|(key, member)| pointers(member, format!("{here}/{key}"), all))
            }
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(index, item)| pointers(item, format!("{here}/{index}"), all))
            }
            _ => {}
        }
        all.push(here);
    }
    let mut all = Vec::new();
    pointers(value, String::new(), &mut all);
    if let Some(place) = value.pointer_mut(at.get::<String>(&all)) {
        *place = replacement.clone();
    }
}

pub fn replacements() -> Vec<Value> {
    let texts = [
        "",
        ".",
        "0",
        "1",
        "2",
        "out",
        "side",
        "1.otherwise",
        "F",
        "Twice",
        "People",
        "Account",
        "Customer",
        "${X}",
        "${",
        ".Age",
        ".ID",
        ".All1",
        "null",
        "source",
        "destination",
        "merge",
        "note",
        "sort",
        "list(Account)",
        "page(Customer)",
        "decimal(38)",
        "date",
        "double",
        "class",
        "report",
        "when",
        "inline",
        "store",
        "normal",
        "sequence",
        "é\u{0}",
    ];
    let others = json!([null, true, -1, 0, 1, 1.5, 1e300, [], [null], ["0", "0"], {}, {".A": ".B"}, [{}], [[]]]);
    texts.into_iter().map(Value::from).chain(others.as_array().unwrap().clone()).collect()
}

proptest! {
    #![proptest_config(config(60))]

    /// Debug builds also compare every batch with its planned schema, and fail the run where they differ.
    #[test]
    fn batches_fit_their_plan_and_no_setting_changes_a_result(rules in flows(), batch_size in 1..41usize, threads in 1..4usize) {
        let job = job(&rules, "F");
        let (host, outcome) = run_with(&job, &RunOptions::default());
        let options = RunOptions { batch_size: Some(batch_size), threads: Some(threads), memory_limit: 2000, ..RunOptions::default() };
        let (cramped_host, cramped) = run_with(&job, &options);
        prop_assert_eq!(seen(&host, outcome), seen(&cramped_host, cramped));
    }

    #[test]
    fn a_run_that_dies_after_each_checkpoint_gives_the_same_result(rules in flows(), every in 9..30u64, memory_limit in select(vec![2000, 8000, 1 << 30])) {
        let job = job(&rules, "F");
        let (whole_host, whole) = run_with(&job, &RunOptions::default());
        let host = MemoryHost::default();
        let outcome = loop {
            let start = host.recover(1).map_or(Start::Fresh, |state| Start::Resume { state });
            let options = RunOptions { checkpoint_every: Some(Interval::Records(every)), start, memory_limit, ..RunOptions::default() };
            let outcome = job.run(&host, &options, &Control::default());
            match &outcome.end {
                End::Failed(error) => prop_assert_eq!(error.to_string(), "killed"),
                _ => break outcome,
            }
        };
        prop_assert_eq!(seen(&whole_host, whole), seen(&host, outcome));
    }

    #[test]
    fn a_preview_is_a_prefix_of_the_run(rules in flows(), limit in 1..30usize) {
        let (host, _) = run_with(&job(&rules, "F"), &RunOptions::default());
        let catalog = catalog(&rules);
        let job = Checker::new(&catalog).preview_job(&named(&catalog, "F"), "out").unwrap();
        let options = RunOptions { batch_size: Some(7), ..RunOptions::default() };
        let preview = job.preview(&MemoryHost::default(), &options, &Control::default(), 0, limit).unwrap();
        prop_assert_eq!(preview.output.records, host.records().into_iter().take(limit).collect::<Vec<_>>());
    }
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn no_mutated_definition_panics(mut rules in flows(), changes in prop::collection::vec((any::<Index>(), select(replacements())), 1..4)) {
        changes.iter().for_each(|(at, replacement)| mutate(&mut rules, *at, replacement));
        let catalog = catalog(&rules);
        let checker = Checker::new(&catalog);
        for rule in catalog.rules() {
            let analysis = checker.check(rule);
            let sound = !analysis.diagnostics.iter().any(|found| found.is_error());
            checker.uses(rule);
            checker.inspect(rule, analysis.shapes.last().map(|shape| shape.id.as_str()));
            match checker.job(rule) {
                Ok(job) if rule.name() == "F" => {
                    let end = job.run(&MemoryHost::default(), &RunOptions { threads: Some(1), ..RunOptions::default() }, &Control::default()).end;
                    prop_assert!(!format!("{end:?}").contains("fault of its own"), "{end:?}");
                }
                refused => prop_assert!(sound || refused.is_err()),
            }
        }
    }
}
