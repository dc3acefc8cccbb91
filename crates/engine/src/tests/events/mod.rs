//! Tests of event strategies, in flows and by themselves.

mod behaviour;
mod model;
mod properties;
mod trials;

use flowloom_model::data_set::Interval;
use serde_json::{Value, json};

use super::host::MemoryHost;
use super::{add_settings, chained, job, run_with};
use crate::{Control, End, Job, RunOptions, Start, Windows};

/// The strategy ES, in which each shape without a `from` reads the one before, and the flow F that feeds it `events`.
fn strategy(entry: Value, shapes: Value, events: Value) -> Value {
    let mut first = json!({"id": "ev", "kind": "events", "key": ".K", "time": ".T", "time_format": "epoch_seconds"});
    add_settings(&mut first, &entry);
    let shapes = chained([vec![first], shapes.as_array().unwrap().clone()].concat(), &[]);
    json!([
        {"type": "event_strategy", "name": "ES", "class": "E", "shapes": shapes},
        {"type": "data_flow", "name": "F", "shapes": [
            {"id": "in", "kind": "source", "data_set": "Events"},
            {"id": "es", "kind": "event_strategy", "from": "in", "rule": "ES"},
            {"id": "out", "kind": "destination", "from": "es"}]},
        {"type": "data_set", "name": "Events", "class": "E", "kind": "inline", "records": events},
        {"type": "class", "name": "E", "properties": {"N": "integer", "K": "text", "T": "integer", "V": "integer",
            "D": "decimal(2)", "X": "double", "S": "text", "G": "integer", "Side": "integer", "L": "list(integer)"}},
    ])
}

/// Kills the run just before every second checkpoint is committed, and continues it from the one before.
fn run_with_restores(job: &Job, options: &RunOptions, every: u64) -> MemoryHost {
    let host = MemoryHost::default();
    loop {
        let start = host.recover(1).map_or(Start::Fresh, |state| Start::Resume { state });
        let options = RunOptions { checkpoint_every: Some(Interval::Records(every)), start, ..options.clone() };
        match job.run(&host, &options, &Control::default()).end {
            End::Failed(error) => assert_eq!(error.to_string(), "killed"),
            _ => return host,
        }
    }
}

/// Whether `got` has all that `wanted` lists, with numbers equal but for rounding.
fn fits(wanted: &Value, got: &Value) -> bool {
    match (wanted, got.as_f64()) {
        (Value::Object(wanted), _) => {
            wanted.iter().all(|(key, value)| got.get(key).is_some_and(|got| fits(value, got)))
        }
        (Value::Number(wanted), Some(got)) => {
            wanted.as_f64().is_some_and(|wanted| (wanted - got).abs() <= 1e-9 * wanted.abs().max(1.0))
        }
        _ => wanted == got,
    }
}

/// Each key's records must be in order.
fn assert_output(wanted: &[Value], host: &MemoryHost, context: impl std::fmt::Display) {
    let mut sides = [wanted.to_vec(), host.records().iter().map(|record| record.parse().unwrap()).collect()];
    sides.iter_mut().for_each(|records| records.sort_by_key(|record| record["K"].to_string()));
    for (wanted, got) in sides[0].iter().zip(&sides[1]) {
        assert!(fits(wanted, got), "{context}\nwanted {wanted}\n   got {got}");
    }
    assert_eq!(sides[0].len(), sides[1].len(), "{context}");
}

#[test]
fn the_cases_pass_with_a_checkpoint_and_a_restore_after_every_record() {
    let mut runs = 0;
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cases/events")).unwrap() {
        let path = entry.unwrap().path();
        let case: Value = std::fs::read_to_string(&path).unwrap().parse().unwrap();
        // Cases on a stream need a project, and stop and continue by themselves.
        if case["rules"].as_array().unwrap().iter().any(|rule| rule["kind"] == "stream") {
            continue;
        }
        for step in case["steps"].as_array().unwrap().iter().filter(|step| step["run"].is_string()) {
            let job = job(&case["rules"], step["run"].as_str().unwrap());
            let windows = if step["args"][0] == "--discard-windows" { Windows::Discard } else { Windows::Keep };
            for memory_limit in [1 << 30, 1] {
                let options = RunOptions { batch_size: Some(1), windows, memory_limit, ..RunOptions::default() };
                let host = run_with_restores(&job, &options, 1);
                assert_output(step["output"].as_array().unwrap(), &host, path.display());
                assert_eq!(host.failures(), run_with(&job, &options).0.failures());
                assert_eq!(host.failures().len(), step["failed"].as_array().map_or(0, Vec::len));
            }
            runs += 1;
        }
    }
    assert!(runs >= 19, "only {runs} runs were found");
}
