use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{MemoryHost, job, run_with, run_with_restores, strategy};
use crate::tests::{add_settings, catalog, named, picked, run};
use crate::{Checker, Control, End, RunOptions, Start};

/// Events of one key, from their times and values.
pub fn timed(events: &[(i64, i64)]) -> Value {
    events.iter().map(|(time, value)| json!({"K": "a", "T": time, "V": value})).collect()
}

pub fn windowed(window: &str, size: Value, set: Value) -> Value {
    json!([{"id": "w", "kind": "window", "window": window, "size": size}, {"id": "agg", "kind": "aggregate", "set": set}, emit()])
}

pub fn emit() -> Value {
    json!({"id": "emit", "kind": "emit"})
}

#[test]
fn an_overflow_or_a_failed_argument_harms_no_later_result() {
    let shapes =
        windowed("sliding", json!(2), json!({".Sum": "sum(.V)", ".Parts": "sum(12 / .V)", ".Count": "count()"}));
    let events = timed(&[(1, i64::MAX), (2, 1), (3, 2), (4, 0), (5, 3)]);
    let (output, failures) = run(&strategy(json!({}), shapes, events), &["T", "Sum", "Count"]);
    assert_eq!(output, json!([[1, i64::MAX, 1], [3, 3, 2], [5, 3, 2]]));
    assert_eq!(failures, ["es: in ES › agg: overflow in sum(.V)", "es: in ES › agg: division by zero in 12 / .V"]);
}

#[test]
fn a_huge_value_leaves_no_trace_in_a_sliding_sum_or_deviation() {
    let events: Value = [1e150, 0.25, 0.25, 0.25].iter().map(|value| json!({"K": "a", "T": 1, "X": value})).collect();
    let shapes = windowed("sliding", json!(2), json!({".Sum": "sum(.X)", ".Spread": "stddev(.X)"}));
    let (output, _) = run(&strategy(json!({}), shapes, events), &["Sum", "Spread"]);
    assert_eq!(output[3].as_array().unwrap().iter().map(Value::as_f64).collect::<Vec<_>>(), [Some(0.5), Some(0.0)]);
}

#[test]
fn a_percentile_stays_exact_in_a_large_window() {
    // Ties, a rise and a fall, so that runs of values split and run empty on both sides of the rank.
    let values: Vec<i64> =
        (0..3000i64).map(|n| if n < 1000 { n * 7919 % 5 } else { (n - 2000).abs() + n * 31 % 17 }).collect();
    let events = timed(&values.iter().map(|value| (1, *value)).collect::<Vec<_>>());
    let (output, _) =
        run(&strategy(json!({}), windowed("sliding", json!(701), json!({".M": "median(.V)"})), events), &["M"]);
    for (index, window) in values.windows(701).enumerate() {
        let mut sorted = window.to_vec();
        sorted.sort_unstable();
        assert_eq!(output[index + 700][0].as_f64(), Some(sorted[350] as f64));
    }
}

#[test]
fn a_result_goes_into_the_window_below_that_closes_in_the_same_step() {
    let stage = |id: &str, size: &str, set: Value| {
        [
            json!({"id": id, "kind": "window", "window": "tumbling", "size": size, "align": "UTC"}),
            json!({"id": format!("{id}2"), "kind": "aggregate", "set": set}),
        ]
    };
    let shapes =
        [&stage("a", "10s", json!({".V": "sum(.V)"}))[..], &stage("b", "1m", json!({".V": "max(.V)"})), &[emit()]];
    let events = timed(&[(1, 1), (55, 2), (59, 2), (61, 3)]);
    assert_eq!(run(&strategy(json!({}), shapes.concat().into(), events), &["T", "V"]).0, json!([[59, 4], [61, 3]]));
}

#[test]
fn what_the_clock_closes_comes_before_the_event_and_every_copy_draws_anew() {
    let mut shapes = windowed("tumbling", json!("10s"), json!({".Count": "count()"}));
    shapes[2]["from"] = json!(["ev", "agg", "ev"]);
    let mut rules = strategy(json!({}), shapes, timed(&[(1, 0), (11, 0)]));
    rules[1]["shapes"][2] =
        json!({"id": "set", "kind": "set", "from": "es", "set": {".Row": "row_number()", ".X": "random()"}});
    rules[1]["shapes"].as_array_mut().unwrap().push(json!({"id": "out", "kind": "destination", "from": "set"}));
    let order = json!([[1, null], [1, null], [1, 1], [2, null], [2, null], [2, 1]]);
    assert_eq!(run(&rules, &["Row", "Count"]).0, order);
    assert_eq!(
        run(&rules, &["X"]).0.as_array().unwrap().iter().map(Value::to_string).collect::<BTreeSet<_>>().len(),
        6
    );
}

#[test]
fn times_are_read_by_their_format_and_bad_ones_fail_alone() {
    let events =
        json!([{"K": "a", "S": "02.01.1970 00:01", "V": 1}, {"K": "a", "S": "soon"}, {"K": "a"}, {"S": "02.01.1970"}]);
    let entry = json!({"time": ".S", "time_format": "%d.%m.%Y %H:%M", "fields": []});
    let (output, failures) =
        run(&strategy(entry, windowed("session", json!("1m"), json!({})), events), &["WindowEnd", "V"]);
    assert_eq!(output, json!([["1970-01-02T00:02:00Z", null]]));
    let reasons = [
        "\"soon\" in .S is not a time that time_format can read",
        "the event's time .S is null",
        "the event's key .K is null",
    ];
    assert_eq!(failures, reasons.map(|reason| format!("es: {reason}")));
    let entry = json!({"time": ".D", "time_format": "epoch_millis", "key": [".K", ".V"]});
    let events = json!([{"K": "a", "V": 1, "D": 1500.25}, {"K": "a", "V": 2, "D": 1e30}]);
    let (output, failures) =
        run(&strategy(entry, windowed("session", json!("1s"), json!({})), events), &["WindowStart"]);
    assert_eq!((output, failures.len()), (json!([["1970-01-01T00:00:01.500250Z"]]), 1));
}

#[test]
fn a_strategy_has_parameters_of_its_own() {
    let mut rules = strategy(
        json!({}),
        windowed("tumbling", json!("${Size}"), json!({".V": "sum(.V) * Param.Size"})),
        timed(&[(1, 1); 3]),
    );
    rules[0]["parameters"] = json!({"Size": {"type": "integer", "default": 2}});
    assert_eq!(run(&rules, &["V"]).0, json!([[4], [2]]));
    let options = RunOptions { parameters: [("Size".into(), "3".into())].into(), ..RunOptions::default() };
    assert_eq!(picked(&run_with(&job(&rules, "F"), &options).0.records(), &["V"]), json!([[9]]));
}

#[test]
fn faults_are_marked_at_their_settings() {
    let window = |settings: Value| {
        let mut shape = json!({"id": "w", "kind": "window", "window": "sliding", "size": 3});
        add_settings(&mut shape, &settings);
        (json!({}), json!([shape, {"id": "agg", "kind": "aggregate", "set": {".C": "count()"}}, emit()]))
    };
    let joined = json!([{"id": "w", "kind": "window", "window": "landmark"}, {"id": "j", "kind": "join", "from": ["ev", "w"], "secondary": "ev"}, emit()]);
    let cases = [
        (window(json!({"size": 0})), "w size"),
        (window(json!({"size": null})), "w size"),
        (window(json!({"window": "session"})), "w size"),
        (window(json!({"align": "UTC"})), "w align"),
        (window(json!({"window": "tumbling", "size": "1d", "align": "Europe/Berlim"})), "w align"),
        (window(json!({"window": "tumbling", "size": null, "size_field": ".S"})), "w size_field"),
        (window(json!({"group_by": [".Q"]})), "w group_by/0"),
        ((json!({"key": []}), json!([emit()])), "ev key"),
        ((json!({"key": ".L"}), json!([emit()])), "ev key"),
        ((json!({"time_format": null}), json!([emit()])), "ev time_format"),
        ((json!({}), joined), "j from"),
    ];
    for ((entry, shapes), place) in cases {
        let catalog = catalog(&strategy(entry, shapes, json!([])));
        let found = Checker::new(&catalog).check(&named(&catalog, "ES")).diagnostics;
        let places: Vec<_> = found
            .iter()
            .map(|fault| [&fault.shape, &fault.field].map(|part| part.clone().unwrap()).join(" "))
            .collect();
        assert_eq!(places, [place], "{found:?}");
    }
}

#[test]
fn many_keys_survive_restores_from_the_store() {
    let events: Value = (0..1500).map(|n| json!({"K": format!("k{}", n * 7 % 500), "T": n, "V": n})).collect();
    let job = job(&strategy(json!({}), windowed("tumbling", json!(2), json!({".V": "sum(.V)"})), events), "F");
    let (whole, _) = run_with(&job, &RunOptions::default());
    assert_eq!(whole.records().len(), 1000);
    assert_eq!(run_with_restores(&job, &RunOptions::default(), 400).records(), whole.records());
}

#[test]
fn quiet_keys_windows_close_once_in_a_real_time_run_also_from_the_store() {
    let entries = [json!({"key": ".N", "idle": "10ms"}), json!({"key": ".N", "time": null, "time_format": null})];
    for (entry, memory_limit) in entries.iter().flat_map(|entry| [(entry, 1), (entry, 1 << 30)]) {
        let mut rules =
            strategy(entry.clone(), windowed("session", json!("5ms"), json!({".Count": "count()"})), json!([]));
        rules[2] = json!({"type": "data_set", "name": "Events", "class": "E", "kind": "monte_carlo", "rate": "500/s",
            "generators": {"N": {"kind": "sequence"}, "T": {"kind": "sequence"}}});
        let (job, host) = (job(&rules, "F"), MemoryHost::default());
        let closed = || -> Vec<u64> {
            picked(&host.records(), &["N"]).as_array().unwrap().iter().filter_map(|n| n[0].as_u64()).collect()
        };
        for wanted in [20, 150] {
            let start = host.recover(usize::MAX).map_or(Start::Fresh, |state| Start::Resume { state });
            let (options, control) = (RunOptions { start, memory_limit, ..RunOptions::default() }, Control::default());
            std::thread::scope(|scope| {
                let run = scope.spawn(|| job.run(&host, &options, &control));
                while closed().iter().filter(|key| **key <= wanted).count() < wanted as usize
                    && !run.is_finished()
                    && host.records().len() < 3000
                {
                    std::thread::sleep(std::time::Duration::from_millis(10));
                }
                control.stop();
                assert_eq!(run.join().unwrap().end, End::Stopped);
            });
        }
        let keys: BTreeSet<u64> = closed().into_iter().collect();
        assert_eq!((keys.len(), keys.range(..=150).count()), (closed().len(), 150), "{entry} in {memory_limit} bytes");
    }
}

#[test]
fn a_strategy_is_looked_up_from_the_class_of_the_records_that_it_gets() {
    let mut rules = strategy(json!({}), json!([emit()]), timed(&[(1, 1)]));
    let mut namesake = strategy(json!({}), json!([{"id": "s", "kind": "set", "set": {".V": "2"}}, emit()]), json!([]));
    namesake[0]["class"] = json!("Special");
    rules[1]["class"] = json!("E");
    rules[1]["shapes"][1]["from"] = json!("to");
    let convert = json!({"id": "to", "kind": "convert", "from": "in", "to": "Special"});
    rules[1]["shapes"].as_array_mut().unwrap().push(convert);
    let special = json!({"type": "class", "name": "Special", "extends": "E"});
    rules.as_array_mut().unwrap().extend([special, namesake[0].take()]);
    assert_eq!(run(&rules, &["V"]).0, json!([[2]]));
}
