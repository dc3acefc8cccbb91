use serde_json::{Value, json};

use super::behaviour::{emit, timed, windowed};
use super::{MemoryHost, strategy};
use crate::tests::{catalog, first_records, named, picked};
use crate::{Bench, BenchRequest, Checker, Control, Preview, RunOptions};

fn bench(rules: &Value, request: Value) -> flowloom_model::Result<Bench> {
    let (catalog, request): (_, BenchRequest) = (catalog(rules), serde_json::from_value(request).unwrap());
    let host = || Ok(MemoryHost::default());
    Checker::new(&catalog).bench(&named(&catalog, "ES"), request, host, &RunOptions::default(), &Control::default())
}

fn preview(rules: &Value, shape: &str) -> Preview {
    let catalog = catalog(rules);
    let job = Checker::new(&catalog).preview_job(&named(&catalog, "ES"), shape).unwrap();
    first_records(&job, 50)
}

/// For each event: where it stopped and why, and whether it was emitted.
fn fates(bench: &Bench) -> Vec<String> {
    let fate = |event: &crate::events::BenchEvent| {
        let stops = event.stops.iter().map(|stop| format!("{} {:?}", stop.shape, stop.reason));
        stops.chain(event.emitted.then(|| "emitted".into())).collect::<Vec<_>>().join(", ")
    };
    bench.events.iter().map(fate).collect()
}

#[test]
fn the_bench_shows_windows_and_why_each_event_stopped() {
    let mut shapes = windowed("tumbling", json!("10s"), json!({".Sum": "sum(.V)"}));
    shapes[2]["once_per"] = json!("15s");
    shapes.as_array_mut().unwrap().insert(0, json!({"id": "f", "kind": "filter", "condition": "1 / .V > 0"}));
    let rules = strategy(json!({}), shapes, timed(&[(0, 1), (5, 2), (3, 1), (6, -1), (7, 0), (12, 4), (31, 8)]));
    let open = bench(&rules, json!({"keep_open": true})).unwrap();
    let wanted = ["agg Counted", "emitted", "ev Late", "f Filtered", "f Failed", "emit Silenced", "w Waiting"];
    assert_eq!((fates(&open), &*open.origin), (wanted.map(String::from).into(), "the flow F"));
    let windows: Vec<_> =
        open.keys[0].windows.iter().map(|window| (window.end, window.members.clone(), window.open)).collect();
    assert_eq!(windows, [(Some(10e3), vec![0, 1], false), (Some(20e3), vec![5], false), (Some(40e3), vec![6], true)]);
    assert!(open.keys[0].windows[0].results[0].values.ends_with(r#""Sum":3}"#));
    let counts: Vec<_> = open.counts.iter().map(|counts| (counts.input, counts.output, counts.failed)).collect();
    assert_eq!(counts, [(7, 6, 1), (6, 4, 1), (4, 3, 0), (2, 2, 0), (2, 1, 0)]);
    let closed = bench(&rules, json!({"data_set": "Events"})).unwrap();
    assert_eq!(closed.keys[0].emitted.iter().map(|emitted| emitted.event).collect::<Vec<_>>(), [1, 6]);
    assert!(closed.complete);
    assert_eq!(bench(&rules, json!({"data_set": "Events", "limit": 2})).unwrap().events.len(), 2);
    let typed =
        bench(&rules, json!({"events": ["{\"T\": \"x\"}", "{\"T\": 1}", "{\"K\": \"b\", \"T\": 1, \"V\": 1}"]}))
            .unwrap();
    assert_eq!((fates(&typed), typed.keys.len()), (["ev Failed", "ev Failed", "emitted"].map(String::from).into(), 1));
}

#[test]
fn the_bench_explains_joins_and_absents() {
    let sides = |end: Value| json!([{"id": "s", "kind": "filter", "condition": ".V < 0"}, {"id": "p", "kind": "filter", "from": "ev", "condition": ".V > 0"}, end, emit()]);
    let events = timed(&[(0, 1), (1, -1), (2, 2), (20, -3)]);
    let at_end = |end: Value| {
        let fates = fates(&bench(&strategy(json!({}), sides(end), events.clone()), json!({})).unwrap());
        fates.iter().map(|fate| fate.split_once(", ").unwrap().1.to_owned()).collect::<Vec<_>>()
    };
    let absent = json!({"id": "x", "kind": "absent", "secondary": "s", "within": "5s"});
    assert_eq!(at_end(absent), ["x Cancelled", "x Used", "emitted", "x NoPartner"]);
    let join = json!({"id": "x", "kind": "join", "secondary": "s", "on": {"-.V": ".V"}});
    assert_eq!(at_end(join), ["emitted", "x Used", "x NoPartner", "x NoPartner"]);
}

#[test]
fn the_bench_follows_every_emit() {
    let shapes = json!([
        {"id": "f", "kind": "filter", "condition": ".V > 0"},
        {"id": "seldom", "kind": "emit", "from": "f.otherwise", "once_per": "10s"},
        {"id": "always", "kind": "emit", "from": "f"}
    ]);
    let bench = bench(&strategy(json!({}), shapes, timed(&[(0, -1), (1, 1), (2, -1)])), json!({})).unwrap();
    assert_eq!(bench.events.iter().map(|event| event.emitted).collect::<Vec<_>>(), [true, true, false]);
    assert_eq!(bench.counts.len(), 4);
}

#[test]
fn a_shape_is_previewed_on_samples_or_on_what_a_flow_feeds_it_despite_errors_below() {
    let mut rules = strategy(
        json!({}),
        windowed("sliding", json!(2), json!({".Sum": "sum(.V)"})),
        timed(&[(1, 1), (0, 9), (2, 2)]),
    );
    rules[0]["shapes"][3]["once_per"] = json!("soon");
    let fed = preview(&rules, "agg");
    assert_eq!((picked(&fed.output.records, &["Sum"]), fed.changed), (json!([[1], [3]]), vec!["Sum".to_owned()]));
    assert_eq!((fed.input.unwrap().rows, &*fed.failed[0].shape, fed.counts.len()), (vec![0, 2], "ev", 3));
    rules[0]["samples"] = timed(&[(1, 7)]);
    assert_eq!(picked(&preview(&rules, "w").output.records, &["V"]), json!([[7]]));
}

#[test]
fn lookups_get_the_flows_static_data_unless_the_bench_names_other() {
    let lookup = json!({"id": "plan", "kind": "lookup", "class": "Plan", "on": {".V": ".Code"}});
    let mut rules = strategy(json!({}), json!([lookup, emit()]), timed(&[(1, 1), (2, 5)]));
    let plans = |name: &str, class: &str, limit: i64| json!({"type": "data_set", "name": name, "class": class, "kind": "inline", "records": [{"Code": 1, "Limit": limit}, {"Code": 1, "Limit": 0}]});
    rules.as_array_mut().unwrap().extend([
        json!({"type": "class", "name": "Plan", "properties": {"Code": "integer", "Limit": "integer"}}),
        json!({"type": "class", "name": "Wide", "properties": {"Note": "text", "Limit": "integer", "Code": "integer"}}),
        plans("Plans", "Plan", 10),
        plans("Other", "Wide", 20),
    ]);
    let limits = |bench: Bench| {
        picked(&bench.keys[0].emitted.iter().map(|emitted| emitted.record.clone()).collect::<Vec<_>>(), &["Limit"])
    };
    assert!(bench(&rules, json!({})).unwrap_err().to_string().starts_with("the lookup plan has no static data"));
    assert_eq!(limits(bench(&rules, json!({"static_data": {"plan": "Plans"}})).unwrap()), json!([[10], [null]]));
    let catalog = catalog(&rules);
    let needed = Checker::new(&catalog).check(&named(&catalog, "F")).shapes[1].lookups.clone();
    assert_eq!((&*needed[0].shape, &*needed[0].class), ("plan", "Plan"));
    rules[1]["shapes"][1]["static_data"] = json!({"plan": "static"});
    rules[1]["shapes"].as_array_mut().unwrap().push(json!({"id": "static", "kind": "source", "data_set": "Other"}));
    assert_eq!(limits(bench(&rules, json!({})).unwrap()), json!([[20], [null]]));
    assert_eq!(crate::tests::run(&rules, &["Limit"]).0, json!([[20], [null]]));
}

#[test]
fn a_flow_that_gives_no_records_is_passed_over() {
    let with_first = |source: Value| {
        let mut rules = strategy(json!({}), json!([emit()]), timed(&[(1, 7)]));
        let mut first = rules[1].clone();
        (first["name"], first["class"], first["shapes"][0]) = ("A".into(), "E".into(), source);
        let empty = |name, kind| json!({"type": "data_set", "name": name, "class": "E", "kind": kind});
        let mut none = empty("None", "inline");
        none["records"] = json!([]);
        rules.as_array_mut().unwrap().splice(0..0, [first, empty("Live", "stream"), none]);
        rules
    };
    let reading = |name: &str| json!({"id": "in", "kind": "source", "data_set": name});
    for source in [json!({"id": "in", "kind": "source"}), reading("Live"), reading("Missing")] {
        assert_eq!(picked(&preview(&with_first(source), "ev").output.records, &["V"]), json!([[7]]));
    }
    let origin = |name| bench(&with_first(reading(name)), json!({})).unwrap().origin;
    assert_eq!([origin("None"), origin("Events")], ["the flow F", "the flow A"]);
}
