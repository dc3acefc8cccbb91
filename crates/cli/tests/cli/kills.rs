//! What a server has acknowledged outlasts `kill -9`, of the server and of the run that reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

use crate::harness::Project;
use crate::runs_support::{file, items, rules, save, with};
use crate::served::{Client, Running, Server, eventually};

const KEYS: u64 = 7;
const WINDOW: usize = 3;

/// Has four clients repeat `request` until the server is gone. That is soon after one request has gone through.
fn kill_under_load(project: &Project, random: &mut StdRng, request: impl Fn(&Client) -> Option<()> + Sync) {
    let server = Server::start(project, &[]);
    let (client, done) = (Client::clone(&server), AtomicU64::new(0));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                while request(&client).is_some() {
                    done.fetch_add(1, Ordering::Relaxed);
                }
            });
        }
        eventually(|| done.load(Ordering::Relaxed) > 0);
        std::thread::sleep(Duration::from_micros(random.random_range(0..40_000)));
        drop(server);
    });
}

/// Gives nothing when the server has died. One that answers must not refuse.
fn acknowledged(client: &Client, route: &str, name: &str, body: Value) -> Option<Value> {
    let (status, reply) = client.try_api(route, name, body)?;
    assert_eq!(status, 200, "{reply}");
    Some(reply)
}

/// The flow `F` sums the `N` of each three events with one `ID`.
fn windowed_sums() -> Project {
    let data_sets = json!({"In": {"kind": "stream"}, "Table": {"kind": "table"}, "Sums": {"kind": "stream"}, "Files": file("out/")});
    let detect = json!({"id": "sums", "kind": "event_strategy", "from": "in", "rule": "Sum"});
    let rolling = with(save("sums", "Files"), json!({"roll_every": 20}));
    let mut rules = rules(data_sets, json!([detect, save("in", "Table"), save("sums", "Sums"), rolling]));
    rules.as_array_mut().unwrap().push(json!({"type": "event_strategy", "name": "Sum", "class": "Item", "shapes": [
        {"id": "events", "kind": "events", "key": ".ID"},
        {"id": "window", "kind": "window", "from": "events", "window": "tumbling", "size": WINDOW},
        {"id": "sum", "kind": "aggregate", "from": "window", "set": {".N": "sum(.N)"}},
        {"id": "emit", "kind": "emit", "from": "sum"},
    ]}));
    Project::with_rules(rules)
}

#[test]
fn a_real_time_run_loses_no_acknowledged_event_and_emits_each_result_once() {
    let (project, random) = (windowed_sums(), &mut StdRng::seed_from_u64(4));
    let (next, safe) = (AtomicU64::new(0), Mutex::new(Vec::new()));
    let post = |client: &Client| {
        let first = next.fetch_add(2, Ordering::Relaxed);
        let events = [first, first + 1].map(|n| json!({"ID": n % KEYS, "N": n}));
        acknowledged(client, "streams", "In", json!(events)).map(|_| safe.lock().unwrap().push(first))
    };
    project.ok(&["run", "F", "--until-idle"]);
    for _ in 0..50 {
        let run = Running::start(&project, &["run", "F", "--resume"]);
        kill_under_load(&project, random, post);
        std::thread::sleep(Duration::from_micros(random.random_range(0..3_000)));
        drop(run);
    }
    let before_the_last = items(&project, "Table").len();
    project.ok(&["run", "F", "--resume", "--until-idle"]);

    let events = items(&project, "In");
    assert!(before_the_last > 0, "no run that was killed had saved anything");
    let numbers: BTreeSet<u64> = events.iter().map(|(_, n)| *n).collect();
    assert_eq!(numbers.len(), events.len());
    assert!(safe.into_inner().unwrap().iter().all(|first| numbers.contains(first)));
    assert!(numbers.iter().all(|n| numbers.contains(&(n ^ 1))), "a post was saved in part");
    assert_eq!(items(&project, "Table"), events);
    let mut sums = by_key(events);
    sums.values_mut().for_each(|ns| *ns = ns.chunks_exact(WINDOW).map(|window| window.iter().sum()).collect());
    assert_eq!(by_key(items(&project, "Sums")), sums);
    assert_eq!(by_key(items(&project, "Files")), sums);
}

fn by_key(items: Vec<(u64, u64)>) -> BTreeMap<u64, Vec<u64>> {
    let mut keyed: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
    items.into_iter().for_each(|(id, n)| keyed.entry(id).or_default().push(n));
    keyed
}

#[test]
fn a_server_loses_no_decision_and_no_response_that_it_acknowledged() {
    let case: Value = include_str!("../../../../tests/cases/decisions/headless-decisioning.json").parse().unwrap();
    let (project, random) = (Project::with_rules(case["rules"].clone()), &mut StdRng::seed_from_u64(5));
    project.write("customers.jsonl", r#"{"CustomerID": "c1", "Age": 30}"#);
    project.ok(&["run", "Load", "--input", "customers.jsonl"]);
    let decide = |client: &Client| acknowledged(client, "rules", "DecisionFlow", json!({"CustomerID": "c1"}));
    let respond = |client: &Client, id: &str| {
        acknowledged(client, "rules", "ResponseFlow", json!({"InteractionID": id, "Clicked": "Gold"}))
    };
    let (decided, answered) = (Mutex::new(Vec::new()), Mutex::new(BTreeSet::new()));
    for _ in 0..15 {
        kill_under_load(&project, random, |client| {
            let id = decide(client)?["records"][0]["InteractionID"].as_str().unwrap().to_owned();
            decided.lock().unwrap().push(id.clone());
            respond(client, &id).map(|_| _ = answered.lock().unwrap().insert(id))
        });
    }
    let (decided, answered) = (decided.into_inner().unwrap(), answered.into_inner().unwrap());
    let server = Server::start(&project, &[]);
    // This works only if the decision was kept, and counts once where the response had been saved already.
    decided.iter().filter(|id| !answered.contains(*id)).for_each(|id| _ = respond(&server, id).unwrap());

    let history = project.records(&["browse", "InteractionHistory"]);
    let in_history: BTreeSet<&str> = history.iter().map(|row| row["InteractionID"].as_str().unwrap()).collect();
    assert_eq!(in_history, decided.iter().map(String::as_str).collect());
    assert_eq!(history.len(), 3 * decided.len());
    let offers = decide(&server).unwrap()["records"][0]["DecisionResults"].take();
    assert_eq!(Vec::from_iter((0..3).map(|rank| &offers[rank]["Evidence"])), [decided.len(); 3]);
}
