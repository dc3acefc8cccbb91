//! Retries in batch, real-time and single-case runs.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::harness::Project;
use crate::http_service::{Act, RUN, Service, flow, jobs, ok, picked, run, write_input};
use crate::runs_support::with;
use crate::served::{Running, Server, eventually};

/// Records go through `try` until `condition` holds.
fn looping(attempt: Value, condition: &str, retry: Value) -> Vec<Value> {
    let again = json!({"id": "again", "kind": "retry", "from": "ok.otherwise", "target": "try", "counter": ".Tries"});
    vec![
        with(json!({"id": "try", "from": "in"}), attempt),
        json!({"id": "ok", "kind": "filter", "from": "try", "condition": condition}),
        with(again, retry),
    ]
}

fn posting(service: &Service, retry: Value) -> Vec<Value> {
    let post = json!({"kind": "http", "url": format!("{}/{{.ID}}", service.url), "status_into": ".Status"});
    looping(post, ".Status == 200", retry)
}

/// A job needs as many retries as its id is long.
fn by_length(retry: Value) -> Vec<Value> {
    looping(json!({"kind": "set", "set": {".Text": "\"tried\""}}), "coalesce(.Tries, 0) >= length(.ID)", retry)
}

fn sorted(mut records: Vec<Value>) -> Vec<Value> {
    records.sort_by_key(|record| record["ID"].to_string());
    records
}

#[test]
fn a_key_stays_after_no_reply_and_is_new_after_a_reply() {
    let service = Service::start(|call, earlier| match (&*call.path, earlier) {
        ("/down", _) | ("/mixed", 1) => Act::Reply(503, String::new()),
        ("/mixed", 0 | 2) => Act::Reset,
        _ => ok("error"),
    });
    let project = Project::with_rules(flow(json!(posting(&service, json!({"delay_ms": 20}))), json!(["ok", "again"])));
    let records = sorted(run(&project, &jobs(["down", "fine", "mixed"])).succeeds().records());
    assert_eq!(
        picked(&records, &["ID", "Status", "Tries"]),
        json!([["down", 503, 3], ["fine", 200, null], ["mixed", 200, 3]])
    );
    let keys = service.keys("/mixed");
    assert_eq!([keys[0] == keys[1], keys[1] == keys[2], keys[2] == keys[3]], [true, false, true]);
    assert_eq!((service.keys("/down").into_iter().collect::<HashSet<_>>().len(), service.calls().len()), (4, 9));
}

#[test]
fn a_kill_while_records_wait_loses_none_and_repeats_no_finished_call() {
    let service = Service::start(|call, earlier| match (call.path.ends_with('0'), earlier) {
        (true, 0) => Act::Reset,
        (false, 0) if call.path == "/last" => Act::Hang,
        _ => ok(""),
    });
    let mut shapes = posting(&service, json!({"delay_ms": 3000}));
    shapes.push(json!({"id": "save", "kind": "destination", "from": "ok", "data_set": "Done"}));
    let mut rules = flow(json!(shapes), json!("again"));
    rules.as_array_mut().unwrap().push(json!({"type": "data_set", "name": "Done", "class": "Job", "kind": "table"}));
    let project = Project::with_rules(rules);
    let all = [jobs(10..60), jobs(["last"])].concat();
    write_input(&project, &all);
    let running = Running::start(&project, &[&RUN[..], &["--checkpoint-every", "50"]].concat());
    eventually(|| !service.keys("/last").is_empty());
    drop(running);
    assert!(project.records(&[&RUN[..], &["--resume"]].concat()).is_empty());
    assert_eq!(picked(&sorted(project.records(&["browse", "Done"])), &["ID"]), picked(&all, &["ID"]));
    assert_eq!(service.calls().len(), 50 + 5 + 2);
    assert!(["/10", "/50", "/last"].map(|path| service.keys(path)).iter().all(|keys| keys[0] == keys[1]));
}

#[test]
fn waiting_records_hold_up_no_other_and_all_reach_a_sort() {
    let shapes = by_length(json!({"delay_ms": 1000, "retries": 1}));
    let project = Project::with_rules(flow(json!(shapes), json!(["ok", "again"])));
    let records = run(&project, &[jobs(0..10_000), jobs([""])].concat()).succeeds().records();
    assert_eq!((records.len(), &records[0]["ID"]), (10_001, &json!("")));

    let mut shapes = by_length(json!({"delay": "exponential", "delay_ms": 10, "retries": 2}));
    shapes.push(json!({"id": "sort", "kind": "sort", "from": ["ok", "again"], "by": [{"value": ".ID"}]}));
    let records =
        run(&Project::with_rules(flow(json!(shapes), json!("sort"))), &jobs(["b", "aaa", "", "cc"])).records();
    assert_eq!(picked(&records, &["ID", "Tries"]), json!([["", null], ["aaa", 2], ["b", 1], ["cc", 2]]));
}

#[test]
fn a_full_loop_still_empties_and_its_counter_can_not_be_reset() {
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Job", "properties": {"N": "integer"}},
        {"type": "data_set", "name": "Many", "class": "Job", "kind": "monte_carlo", "count": 200_000},
        {"type": "data_flow", "name": "F", "class": "Job", "shapes": [
            {"id": "in", "kind": "source", "data_set": "Many"},
            {"id": "try", "kind": "set", "from": "in", "set": {".N": ".LoopCount", ".LoopCount": "0"}},
            {"id": "again", "kind": "retry", "from": "try", "target": "try", "retries": 2, "delay_ms": 300},
            {"id": "sum", "kind": "summarize", "from": "again", "columns": {".Count": "count()", ".Least": "min(.N)"}},
            {"id": "out", "kind": "destination", "from": "sum"},
        ]},
    ]));
    assert_eq!(project.records(&["run", "F"]), [json!({"Count": 200_000, "Least": 2})]);
}

#[test]
fn a_call_a_preview_and_a_real_time_run_wait_for_their_retries() {
    let mut rules = flow(json!(by_length(json!({"delay_ms": 50}))), json!(["ok", "again"]));
    let mut following = with(rules[2].clone(), json!({"name": "Follow"}));
    following["shapes"][3]["data_set"] = json!("Jobs");
    let stream = json!({"type": "data_set", "name": "Jobs", "class": "Job", "kind": "stream"});
    rules.as_array_mut().unwrap().extend([following, stream]);
    let project = Project::with_rules(rules);
    let server = Server::start(&project, &[]);
    assert_eq!(server.records("F", json!({"ID": "ab"}))[0]["Tries"], 2);
    server.try_api("streams", "Jobs", json!(jobs(["abcde", "a"]))).unwrap();
    let records = project.records(&["run", "Follow", "--until-idle"]);
    assert_eq!(picked(&records, &["ID", "Tries"]), json!([["a", 1], ["abcde", 3]]));
    assert_eq!(picked(&project.records(&["preview", "Follow", "ok"]), &["ID", "Tries"]), json!([["a", 1]]));
}

#[test]
fn only_an_eligible_target_is_accepted() {
    let shape =
        |id: &str, from: Value, more: Value| with(json!({"id": id, "kind": "set", "from": from, "set": {}}), more);
    let paging =
        json!({"id": "b", "kind": "http", "from": "a", "url": Service::start(|_, _| ok("")).url, "next_url": "null"});
    let sort = json!({"id": "b", "kind": "sort", "from": "a", "by": [{"value": ".ID"}]});
    let plain = shape("b", json!("a"), json!({}));
    let cases = [
        (paging, json!({}), "b can make several records"),
        (sort, json!({}), "b keeps state"),
        (shape("b", json!(["a", "in"]), json!({})), json!({}), "without passing it"),
        (shape("b", json!(["a", "in"]), json!({})), json!({"target": "b"}), "2 incoming connectors"),
        (plain.clone(), json!({"target": "in"}), "takes no input"),
        (plain.clone(), json!({"target": "out"}), "not upstream"),
        (plain, json!({"counter": ".ID"}), "must be an integer"),
    ];
    for (between, retry, words) in cases {
        let retry = with(json!({"id": "again", "kind": "retry", "from": "b", "target": "a"}), retry);
        let project = Project::new();
        project.import(flow(json!([shape("a", json!("in"), json!({})), between, retry]), json!("again")));
        project.call(&["run", "F"]).exits(1, words);
    }
}

#[test]
fn a_retried_call_rule_keeps_the_key_inside_it_until_there_is_a_reply() {
    let service = Service::start(|_, earlier| match earlier {
        0 | 2 => Act::Reset,
        1 => Act::Reply(503, String::new()),
        _ => ok("{}"),
    });
    let callee = |name: &str, shape: Value| {
        let shapes = json!([{"id": "in", "kind": "source"}, with(json!({"id": "it", "from": "in"}), shape),
            {"id": "out", "kind": "destination", "from": "it"}]);
        json!({"type": "data_flow", "name": name, "class": "Job", "shapes": shapes})
    };
    let shapes = json!([
        {"id": "try", "kind": "call_rule", "from": "in", "rule": "Outer", "status_into": ".Status"},
        {"id": "ok", "kind": "filter", "from": "try", "condition": ".Status == 200"},
        {"id": "again", "kind": "retry", "from": "ok.otherwise", "target": "try", "counter": ".Tries", "delay": "none"},
    ]);
    let mut rules = flow(shapes, json!(["ok", "again"]));
    rules.as_array_mut().unwrap().extend([
        callee("Outer", json!({"kind": "call_rule", "rule": "Inner"})),
        callee("Inner", json!({"kind": "http", "url": format!("{}/{{.ID}}", service.url)})),
    ]);
    let records = run(&Project::with_rules(rules), &jobs(["a", "b"])).succeeds().records();
    assert_eq!(picked(&records, &["Status", "Tries"]), json!([[200, 3], [200, 3]]));
    let [a, b] = ["/a", "/b"].map(|path| service.keys(path));
    assert!([&a, &b].iter().all(|keys| keys[0] == keys[1] && keys[2] == keys[3]), "{a:?} {b:?}");
    assert_eq!(a.iter().chain(&b).collect::<HashSet<_>>().len(), 4);
}
