//! Streams, and the real-time runs that read them.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::runs_support::{check, file, items, rules, save, with};
use crate::served::{Running, Server, eventually};

/// `In` is a stream, and the flow `Send` appends to it.
fn project(stream: Value, data_sets: Value, shapes: Value) -> Project {
    let mut rules = rules(with(data_sets, json!({"In": with(json!({"kind": "stream"}), stream)})), shapes);
    let shapes = [json!({"id": "in", "kind": "source"}), save("in", "In")];
    rules.as_array_mut().unwrap().push(json!({"type": "data_flow", "name": "Send", "class": "Item", "shapes": shapes}));
    Project::with_rules(rules)
}

fn printing() -> Value {
    json!([{"id": "out", "kind": "destination", "from": "in"}])
}

fn send(project: &Project, id: u64, args: &[&str]) {
    project.write("input.jsonl", json!({"ID": id, "N": 1}).to_string());
    project.ok(&[&["run", "Send", "--input", "input.jsonl"], args].concat());
}

fn ids(records: &[Value]) -> Vec<u64> {
    records.iter().map(|record| record["ID"].as_u64().unwrap()).collect()
}

#[test]
fn a_post_appends_all_its_records_or_none() {
    let project = project(json!({"keys": ["ID"]}), json!({}), printing());
    let server = Server::start(&project, &[]);
    let bodies = [("{\n\"ID\": 1,\n\"N\": 1}", 1), (r#"[{"ID":1,"N":2}, {"ID":3,"N":3}]"#, 2), ("[]", 0)];
    for (body, count) in bodies.into_iter().chain([("{\"ID\":4,\"N\":4}\r\n\r\n{\"ID\":5,\"N\":5}\n", 2)]) {
        assert_eq!(server.try_api("streams", "In", body), Some((200, json!({"appended": count}))));
    }
    server.refuses("streams", "In", r#"[{"ID":6}, {"ID":"x"}]"#, 400, "record 2 does not fit Item: ID");
    server.refuses("streams", "In", "{\"ID\":6}\n7", 400, "record 2");
    server.refuses("streams", "In", "{\"ID\":6}\n{\"ID\":", 400, "line 2");
    server.refuses("streams", "In", "[".repeat(100_000), 400, "not JSON");
    server.refuses("streams", "In", "", 400, "empty");
    server.refuses("streams", "In", "{}\n".repeat(6 << 20), 413, "16 MB at most");
    server.refuses("streams", "Im", "{}", 404, "no stream called Im");
    assert_eq!(items(&project, "In"), [(1, 1), (1, 2), (3, 3), (4, 4), (5, 5)]);
}

#[test]
fn retention_drops_old_records_and_a_run_that_has_not_read_them_refuses_to_go_on() {
    let project = project(json!({"retention": "1h"}), json!({}), printing());
    let at = |time: &str| format!("--now=2020-01-01T{time}:00Z");
    let follow = |time, how: &[&str]| project.call(&[&["run", "F", "--until-idle", &at(time)], how].concat());
    send(&project, 1, &[&at("00:00")]);
    assert_eq!(ids(&follow("00:01", &[]).records()), [1]);
    // This empties the stream before it appends, which must not bring a position back.
    send(&project, 2, &[&at("02:00")]);
    assert_eq!(ids(&follow("02:01", &["--resume"]).records()), [2]);
    send(&project, 3, &[&at("03:00")]);
    send(&project, 4, &[&at("05:00")]);
    assert_eq!(ids(&project.records(&["browse", "In", &at("05:59")])), [4]);
    assert!(project.records(&["browse", "In", &at("06:00")]).is_empty());
    follow("05:01", &["--resume"]).exits(1, "retention of the stream In has dropped records");
    assert_eq!(ids(&follow("05:01", &["--restart"]).records()), [4]);
}

#[test]
fn failed_records_of_a_real_time_run_are_reprocessed_once_each() {
    let shapes = |check: Value| json!([check, {"id": "out", "kind": "destination", "from": "check"}]);
    let project = project(json!({}), json!({}), shapes(with(check(), json!({"condition": "1 / (.N - 1) != 0"}))));
    project.ok(&["run", "F", "--until-idle"]);
    project.import(rules(json!({"In": {"kind": "stream"}}), shapes(check()))).succeeds();
    for id in [1, 2] {
        send(&project, id, &[]);
        project.call(&["run", "F", "--until-idle", "--resume"]).exits(0, "division by zero");
        assert_eq!(ids(&project.records(&["reprocess", "F"])), [id]);
        project.call(&["reprocess", "F", "--run", "1"]).exits(1, "sent only once");
    }
}

#[test]
fn a_migrated_stream_keeps_its_positions() {
    let project = project(json!({}), json!({}), printing());
    send(&project, 1, &[]);
    assert_eq!(ids(&project.records(&["run", "F", "--until-idle"])), [1]);
    send(&project, 2, &[]);
    let class = |ty: &str| json!([{"type": "class", "name": "Item", "properties": {"ID": "integer", "N": ty}}]);
    for ty in ["text", "integer"] {
        project.import(class(ty)).succeeds();
        project.call(&["run", "F", "--until-idle"]).exits(1, "needs migrating");
        project.ok(&["migrate", "In", "--yes"]);
    }
    assert_eq!(ids(&project.records(&["run", "F", "--until-idle", "--resume"])), [2]);
    assert_eq!(ids(&project.records(&["run", "F", "--until-idle"])), [1, 2]);
}

#[test]
fn a_quiet_run_publishes_its_file_on_time_and_a_killed_one_is_not_repeated_unasked() {
    let rolling = with(save("in", "Out"), json!({"roll_every": "200ms"}));
    let project = project(json!({}), json!({"Out": file("out/")}), json!([rolling]));
    let run = Running::start(&project, &["run", "F"]);
    send(&project, 1, &[]);
    eventually(|| ids(&project.call(&["browse", "Out"]).records()) == [1]);
    drop(run);
    project.call(&["run", "F", "--until-idle"]).exits(1, "starting over would repeat them");
    project.ok(&["run", "F", "--until-idle", "--resume"]);
    assert_eq!(items(&project, "Out"), [(1, 1)]);
}

#[test]
fn the_designer_follows_a_stream_in_a_preview_and_in_a_run() {
    let project = project(json!({}), json!({}), printing());
    let server = Server::start(&project, &[]);
    let append = |ids: std::ops::Range<u64>| {
        let body = Value::from_iter(ids.map(|id| json!({"ID": id}))).to_string();
        assert_eq!(server.call("try_call", json!({"id": server.id_of("In"), "body": body}))["status"], 200);
    };
    let last_of = |table: &Value| table["records"].as_array().and_then(|records| records.last().cloned());
    let flow = json!({"id": server.id_of("F"), "parameters": {}});
    let preview = json!({"shape": "in", "offset": 0, "limit": 2, "ticket": "t", "follow": true});
    std::thread::scope(|scope| {
        scope.spawn(|| server.call("preview", with(flow.clone(), preview)));
        append(0..5);
        let latest = || server.call("preview_progress", json!({"ticket": "t"}))["latest"]["output"].clone();
        eventually(|| last_of(&latest()) == Some(r#"{"ID":4,"N":null}"#.into()));
        server.call("cancel_preview", json!({"ticket": "t"}));
    });

    let run = json!({"run": server.call("start_run", flow)["id"]});
    append(5..1500);
    let view = || server.call("get_run", run.clone());
    eventually(|| view()["read"] == 1500 && view()["lag"] == 0 && view()["per_second"].is_number());
    let output = server.call("run_output", run.clone());
    assert_eq!(last_of(&output), Some(r#"{"ID":1499,"N":null}"#.into()));
    assert_eq!((output["records"].as_array().unwrap().len(), &view()["kind"]), (1000, &json!("real_time")));
    server.call("stop_run", run.clone());
    eventually(|| view()["status"] == "stopped");
}
