//! No two calls share an Idempotency-Key, and a repeated one keeps it, however its record came to be.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::harness::Project;
use crate::http_service::{Act, RUN, Service, flow, jobs, ok, write_input};
use crate::runs_support::with;

const ONE_BY_ONE: [&str; 2] = ["--batch-size", "1"];

fn distinct(keys: Vec<String>) -> (usize, usize) {
    (keys.len(), HashSet::<String>::from_iter(keys).len())
}

/// Jobs here have a time and a list of jobs' parts. The flow `Inner` runs `inner` on a part.
fn project(shapes: Value, last: Value, inner: Value, more: Value) -> Project {
    let mut rules = flow(shapes, last);
    rules[1]["properties"] = with(rules[1]["properties"].take(), json!({"At": "datetime", "Parts": "list(Part)"}));
    let ends = flow(inner, json!("it"))[2].take();
    let all = rules.as_array_mut().unwrap();
    all.push(json!({"type": "class", "name": "Part", "properties": {"ID": "text", "Text": "text"}}));
    all.push(with(ends, json!({"name": "Inner", "class": "Part"})));
    all.extend(more.as_array().unwrap().clone());
    Project::with_rules(rules)
}

fn calling(service: &Service, id: &str, from: Value) -> Value {
    json!({"id": id, "kind": "http", "from": from, "url": format!("{}/{{.ID}}", service.url)})
}

fn parts_of(id: &str, from: Value) -> Value {
    json!({"id": id, "kind": "convert", "from": from, "to": "Job", "embedded": ".Parts", "set": {".Parts": "Primary.Parts"}})
}

fn job(minute: u32) -> Value {
    json!({"ID": "a", "At": format!("2026-01-01T00:0{minute}:00Z"), "Parts": [{"ID": "a"}, {"ID": "a"}]})
}

#[test]
fn a_record_that_meets_itself_later_or_meets_its_copies_has_a_key_of_its_own() {
    let late = json!([{"type": "event_strategy", "name": "Late", "class": "Job", "shapes": [
        {"id": "events", "kind": "events", "key": ".ID", "time": ".At", "lateness": "90s"},
        {"id": "emit", "kind": "emit", "from": "events"}]}]);
    let (both, passing) = (json!(["in", "one"]), json!({"id": "two", "kind": "filter", "condition": "true"}));
    let passing = with(passing, json!({"from": both}));
    for (one, two, calls) in [
        (json!({"id": "one", "kind": "event_strategy", "from": "in", "rule": "Late"}), passing.clone(), 8),
        (json!({"id": "one", "kind": "sort", "from": "in", "by": [{"value": ".At"}]}), passing, 8),
        (parts_of("one", json!("in")), parts_of("two", both.clone()), 24),
    ] {
        let service = Service::start(|_, _| ok(""));
        let (shapes, inner) = (json!([one, two, calling(&service, "call", json!("two"))]), json!("in"));
        let project = project(shapes, json!("call"), json!([calling(&service, "it", inner)]), late.clone());
        write_input(&project, &[0, 1, 2, 3].map(job));
        project.ok(&[&RUN[..], &ONE_BY_ONE].concat());
        assert_eq!(distinct(service.keys("/a")), (calls, calls));
    }
}

#[test]
fn reprocessed_records_of_one_row_have_keys_of_their_own() {
    let service = Service::start(|_, earlier| if earlier < 2 { Act::Reply(503, String::new()) } else { ok("") });
    let shapes = json!([parts_of("parts", json!("in")), calling(&service, "call", json!("parts"))]);
    let project = project(shapes, json!("call"), json!([calling(&service, "it", json!("in"))]), json!([]));
    write_input(&project, &[job(0)]);
    project.call(&RUN).exits(3, "503");
    project.ok(&[&["--trust", "reprocess", "F"], &ONE_BY_ONE[..]].concat());
    assert_eq!(distinct(service.keys("/a")), (4, 4));
}

#[test]
fn a_retry_keeps_the_key_inside_a_called_rules_sub_flow_until_there_is_a_reply() {
    for settings in [json!({}), json!({"list": ".Parts"})] {
        let service = Service::start(|_, earlier| match earlier {
            0 | 2 => Act::Reset,
            1 => Act::Reply(503, String::new()),
            _ => ok(""),
        });
        let shapes = json!([
            {"id": "try", "kind": "call_rule", "from": "in", "rule": "Outer", "status_into": ".Status"},
            {"id": "ok", "kind": "filter", "from": "try", "condition": ".Status == 200"},
            {"id": "again", "kind": "retry", "from": "ok.otherwise", "target": "try", "counter": ".Tries", "delay": "none"},
        ]);
        let sub_flow = with(json!({"id": "it", "kind": "sub_flow", "from": "in", "rule": "Inner"}), settings);
        let outer = with(flow(json!([sub_flow]), json!("it"))[2].take(), json!({"name": "Outer"}));
        let inner = json!([calling(&service, "it", json!("in"))]);
        let project = project(shapes, json!(["ok", "again"]), inner, json!([outer]));
        write_input(&project, &["a", "b"].map(|id| json!({"ID": id, "Parts": [{"ID": id}]})));
        project.ok(&RUN);
        let [a, b] = ["/a", "/b"].map(|path| service.keys(path));
        assert!([&a, &b].iter().all(|keys| keys[0] == keys[1] && keys[2] == keys[3]), "{a:?} {b:?}");
        assert_eq!(distinct([a, b].concat()), (8, 4));
    }
}

#[test]
fn called_rules_that_call_out_save_in_source_order() {
    let service = Service::start(|_, _| ok(""));
    let save = json!({"id": "save", "kind": "destination", "from": "it", "data_set": "Log"});
    let log = json!([{"type": "data_set", "name": "Log", "class": "Part", "kind": "table"}]);
    let call = |id: &str, from: &str| json!({"id": id, "kind": "call_rule", "from": from, "rule": "Inner"});
    let (shapes, inner) = (json!([call("one", "in"), call("two", "one")]), calling(&service, "it", json!("in")));
    let project = project(shapes, json!("two"), json!([inner, save]), log);
    write_input(&project, &jobs(0..9));
    project.ok(&RUN);
    let saved = project.records(&["browse", "Log"]).into_iter().map(|record| record["ID"].clone());
    assert_eq!(Vec::from_iter(saved), Vec::from_iter((0..18).map(|call| json!((call / 2).to_string()))));
}
