//! Single-case calls over HTTP.

use serde_json::{Value, json};

use crate::harness::Project;
use crate::runs_support::{check, csv, file, items, rules, save, with};
use crate::served::{API_TOKEN, Running, Server, eventually};

/// As [`rules`], where the source `in` is abstract.
fn callable(data_sets: Value, shapes: Value) -> Value {
    let mut rules = rules(data_sets, shapes);
    rules[1]["shapes"][0] = json!({"id": "in", "kind": "source"});
    rules
}

fn out(from: &str) -> Value {
    json!({"id": "out", "kind": "destination", "from": from})
}

fn setting(set: Value) -> Value {
    callable(json!({}), json!([{"id": "set", "kind": "set", "from": "in", "set": set}, out("set")]))
}

/// The shapes `side` and `merge`, which take `N` from the data set's record with the same `ID`.
fn merging(data_set: &str, n: &str) -> [Value; 2] {
    let merge = json!({"id": "merge", "kind": "merge", "from": "in", "secondary": "side", "on": {".ID": ".ID"}});
    [json!({"id": "side", "kind": "source", "data_set": data_set}), with(merge, json!({"set": {".N": n}}))]
}

/// Does the work for each number, on sixteen threads.
fn at_once<T: Send>(count: u64, work: impl Fn(u64) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let share = |first| (first..count).step_by(16).map(&work).collect::<Vec<_>>();
        let threads: Vec<_> = (0..16).map(|first| scope.spawn(move || share(first))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn each_call_gets_its_own_records_or_its_own_problem_and_none_touches_the_database() {
    let project =
        Project::with_rules(setting(json!({".Half": "10 / .N", ".Row": "row_number()", ".Draw": "random()"})));
    let server = Server::start(&project, &[]);
    let draws = at_once(200, |id| {
        match id % 4 {
            0 => server.refuses("rules", "F", json!({"N": 0}), 500, "failed at set: division by zero"),
            1 => server.refuses("rules", "F", json!({"N": "x"}), 400, "does not fit Item: N"),
            _ => {
                let record = server.records("F", json!({"ID": id, "N": 4}))[0].take();
                assert_eq!([&record["ID"], &record["Half"], &record["Row"]], [&json!(id), &json!(2.5), &json!(1)]);
                return Some(record["Draw"].to_string());
            }
        }
        None
    });
    assert_eq!(draws.into_iter().flatten().collect::<std::collections::HashSet<_>>().len(), 100);
    server.refuses("rules", "F", "[{}]", 400, "not a JSON object");
    server.refuses("rules", "G", "{}", 404, "no data flow called G");
    assert!(!project.path("flowloom-dev.db").exists());

    let metrics = server.send("GET /metrics", &[], "");
    assert!(metrics.contains("flowloom_calls_total{route=\"rules\",rule=\"F\",status=\"500\"} 50\n"), "{metrics}");
    let recent = server.call("recent_calls", json!({}));
    assert_eq!((recent.as_array().unwrap().len(), &recent[0]["rule"]), (200, &json!("G")));
    let document: Value = server.send("GET /openapi.json", &[], "").split_once("\r\n\r\n").unwrap().1.parse().unwrap();
    let reply = &document["paths"]["/rules/project/dev/F"]["post"]["responses"]["200"]["content"]["application/json"];
    assert_eq!(reply["schema"]["properties"]["records"]["items"]["properties"]["Half"]["type"][0], "number");
}

#[test]
fn the_api_token_opens_the_api_and_nothing_else() {
    let project = Project::with_rules(setting(json!({".N": "1"})));
    let server = Server::start(&project, &[]);
    let bearer = format!("Bearer {API_TOKEN}");
    let (api, none) = (("Authorization", bearer.as_str()), ("Authorization", ""));
    let expectations = [
        ("POST /rules/project/dev/F", api, "200"),
        ("GET /health", none, "200"),
        ("POST /rpc/get_project", api, "401"),
        ("POST /upload?name=a", api, "401"),
        ("POST /rules/project/dev/F", none, "401"),
        ("POST /streams/project/dev/F", none, "401"),
        ("GET /metrics", none, "401"),
        ("GET /openapi.json", none, "401"),
        ("POST /rules/project/dev/F", ("Host", "other.example"), "403"),
        ("POST /rules/project/dev/F", ("Origin", "http://other.example"), "403"),
        ("POST /rules/other/dev/F", api, "404"),
        ("POST /rules/project/prod/F", api, "404"),
        ("POST /rules/F", api, "404"),
        ("GET /rules/project/dev/F", api, "405"),
        ("POST /rules/project/dev/F", ("Content-Length", "99999999"), "413"),
    ];
    for (request, header, status) in expectations {
        let response = server.send(request, &[header], "{}");
        assert_eq!(&response[9..12], status, "{request} with {header:?}");
        assert_eq!(response.contains("content-type: application/problem+json"), status != "200", "{response}");
    }
    assert_eq!(server.call("serve_status", json!({}))["token"], Value::Null);
}

#[test]
fn a_call_that_fails_writes_nothing_anywhere() {
    let own = json!({"kind": "table", "connection": "sqlite:own.db", "table": "own"});
    let data_sets = json!({"Log": {"kind": "table"}, "Events": {"kind": "stream"}, "Files": file("out/"), "Own": own});
    let mut shapes = Vec::from(["Log", "Events", "Files", "Own"].map(|name| save("in", name)));
    shapes.extend([check(), out("check")]);
    let project = Project::with_rules(callable(data_sets, shapes.into()));
    let own = rusqlite::Connection::open(project.path("own.db")).unwrap();
    own.execute("CREATE TABLE own (ID, N CHECK (N != 1))", []).unwrap();
    let server = Server::start(&project, &[]);
    at_once(90, |id| match id % 3 {
        0 => server.refuses("rules", "F", json!({"ID": id, "N": 0}), 500, "division by zero"),
        1 => server.refuses("rules", "F", json!({"ID": id, "N": 1}), 500, "CHECK constraint"),
        _ => _ = server.records("F", json!({"ID": id, "N": 2})),
    });
    drop(server);
    for data_set in ["Log", "Events", "Files", "Own"] {
        let mut saved = items(&project, data_set);
        saved.sort();
        assert_eq!(saved, Vec::from_iter((2..90).step_by(3).map(|id| (id, 2))), "{data_set}");
    }
}

#[test]
fn counting_loses_no_update_between_servers_and_runs() {
    let [side, merge] = merging("Counts", "Secondary.N + 1");
    let data_sets = json!({"Counts": {"kind": "store", "keys": ["ID"]}, "Events": {"kind": "stream"}});
    let mut rules = callable(data_sets, json!([side, merge, save("merge", "Counts"), out("merge")]));
    let mut live = with(rules[1].clone(), json!({"name": "Live"}));
    live["shapes"][0]["data_set"] = "Events".into();
    rules.as_array_mut().unwrap().push(live);
    let project = Project::with_rules(rules);
    let one = json!({"ID": 1, "N": 1});
    project.write("input.jsonl", format!("{one}\n").repeat(10));
    let servers = [Server::start(&project, &[]), Server::start(&project, &[])];
    let _live = Running::start(&project, &["run", "Live"]);
    at_once(200, |number| match number % 50 {
        0 => _ = project.ok(&["run", "F", "--input", "input.jsonl"]),
        1..10 => assert_eq!(servers[0].try_api("streams", "Events", &one).unwrap().0, 200),
        _ => _ = servers[number as usize % 2].records("F", one.clone()),
    });
    eventually(|| items(&project, "Counts") == [(1, 4 * 10 + 196)]);
}

#[test]
fn calls_that_wait_together_share_a_commit_and_a_background_write_is_not_waited_for() {
    let background = with(save("in", "Events"), json!({"in_background": true}));
    let mut rules = callable(json!({"Events": {"kind": "stream"}}), json!([background]));
    let counted = [json!({"id": "in", "kind": "source"}), check(), save("check", "Events")];
    rules.as_array_mut().unwrap().push(json!({"type": "data_flow", "name": "G", "class": "Item", "shapes": counted}));
    let project = Project::with_rules(rules);
    let server = Server::start(&project, &[]);
    server.records("G", json!({"ID": 0, "N": 1}));
    server.records("G", json!({"ID": 0}));
    let before = server.commits();

    let database = rusqlite::Connection::open(project.path("flowloom-dev.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(server.records("F", json!({"ID": 1, "N": 1})), json!([]));
    assert_eq!(server.commits(), before);
    database.execute_batch("COMMIT").unwrap();
    eventually(|| server.commits() == before + 1);
    at_once(320, |id| server.records("G", json!({"ID": id, "N": 1})));
    assert!(server.commits() < before + 320);
    assert_eq!(project.records(&["browse", "Events"]).len(), 323);
}

#[test]
fn a_saved_rule_answers_the_next_call_unless_it_has_errors() {
    let project = Project::with_rules(setting(json!({".N": "1"})));
    let mut server = Server::start(&project, &[]);
    let answer = |server: &Server| server.records("F", json!({}))[0]["N"].take();
    assert_eq!(answer(&server), 1);
    project.import(setting(json!({".N": "2"}))).succeeds();
    assert_eq!(answer(&server), 2);
    // The last sound version is never called before the faulty ones come.
    for n in ["3", ".Missing", "4 +"] {
        project.import(setting(json!({".N": n}))).succeeds();
    }
    for _ in 0..2 {
        assert_eq!(answer(&server), 3);
        server = Server::start(&project, &[]);
    }
    let tried = server.call("try_call", json!({"id": server.id_of("F"), "body": "{}"}));
    assert_eq!([&tried["status"], &tried["outdated"]], [&json!(200), &json!(true)]);
    project.import(setting(json!({".N": "5"}))).succeeds();
    assert_eq!(answer(&server), 5);
}

#[test]
fn a_call_sees_the_latest_file_and_a_table_that_came_later() {
    for data_set in ["In", "Keyed", "Plain"] {
        let [side, merge] = merging(data_set, "Secondary.N");
        let data_sets = json!({"Keyed": {"kind": "table", "keys": ["ID"]}, "Plain": {"kind": "table"}});
        let mut rules = callable(data_sets, json!([side, merge, out("merge")]));
        let shapes =
            [json!({"id": "in", "kind": "source", "data_set": "In"}), save("in", "Keyed"), save("in", "Plain")];
        rules.as_array_mut().unwrap().push(json!({"type": "data_flow", "name": "Load", "shapes": shapes}));
        let project = Project::with_rules(rules);
        project.write("in.csv", csv([]));
        let server = Server::start(&project, &[]);
        assert_eq!(server.records("F", json!({"ID": 1})), json!([{"ID": 1, "N": null}]));
        project.write("in.csv", csv([(1, 7)]));
        project.ok(&["run", "Load"]);
        assert_eq!(server.records("F", json!({"ID": 1})), json!([{"ID": 1, "N": 7}]), "{data_set}");
    }
}

#[test]
fn a_flow_that_cannot_answer_one_case_is_refused_with_the_reason() {
    let sort = json!({"id": "sort", "kind": "sort", "from": "in", "by": [{"value": ".N"}]});
    let refused = [
        (callable(json!({}), json!([sort, out("sort")])), "needs a whole batch"),
        (callable(json!({"Out": file("out.csv")}), json!([save("in", "Out")])), "Send the records to a stream"),
        (rules(json!({}), json!([out("in")])), "no abstract source"),
        (setting(json!({".N": ".Missing"})), "F has errors"),
    ];
    for (rules, words) in refused {
        let project = Project::with_rules(rules);
        Server::start(&project, &[]).refuses("rules", "F", "{}", 422, words);
    }
}

#[test]
fn a_call_uses_nothing_outside_the_project_until_that_is_allowed() {
    let [side, merge] = merging("In", "Secondary.N");
    let project = Project::with_rules(callable(json!({"In": file("../far.csv")}), json!([side, merge, out("merge")])));
    project.write("../far.csv", csv([(1, 7)]));
    assert_eq!(Server::start(&project, &["--trust"]).records("F", json!({"ID": 1}))[0]["N"], 7);
    let server = Server::start(&project, &[]);
    server.refuses("rules", "F", "{}", 403, "far.csv");
    let tried = server.post("/rpc/try_call", &[], &json!({"id": server.id_of("F"), "body": "{}"}).to_string());
    server.call("trust", json!({"asks": tried["error"]["untrusted"]}));
    assert_eq!(server.records("F", json!({"ID": 1}))[0]["N"], 7);
}
