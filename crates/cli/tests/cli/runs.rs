//! How runs start, fail, continue and reprocess.

use std::io::Write;
use std::process::Stdio;
use std::sync::{Arc, Barrier};

use flowloom_app::runs::{CommitStep, Request, RunStatus, Runs};
use flowloom_model::data_set::Interval;
use serde_json::{Value, json};

use crate::harness::{Outcome, Project};
use crate::runs_support::*;

const ITEMS: [(u64, u64); 4] = [(1, 1), (2, 2), (3, 0), (4, 4)];
const SOUND: [(u64, u64); 3] = [(1, 1), (2, 2), (4, 4)];
/// Fails at the third record, after a checkpoint.
const FAILING: &[&str] = &["run", "F", "--checkpoint-every", "2", "--max-failures", "0", "--threads", "1"];
const RESUME: &[&str] = &["run", "F", "--resume", "--max-failures", "9"];

fn checked(out: Value) -> Value {
    rules(json!({"Out": out}), json!([check(), save("check", "Out")]))
}

fn project(rules: Value) -> Project {
    let project = Project::with_rules(rules);
    project.write("in.csv", csv(ITEMS));
    project
}

#[test]
fn starting_over_is_refused_only_where_it_would_repeat_records() {
    let log = project(checked(json!({"kind": "table"})));
    log.call(FAILING).exits(1, "more than 0 records failed");
    log.call(&["run", "F"]).exits(1, "--resume");
    log.call(&["run", "F", "--restart"]).exits(3, "");
    assert_eq!(items(&log, "Out"), [&SOUND[..2], &SOUND].concat());
    log.call(RESUME).exits(1, "no stopped, killed or failed run");
    for out in [json!({"kind": "table", "keys": ["ID"]}), file("out.csv")] {
        let project = project(checked(out));
        project.call(FAILING).exits(1, "");
        project.call(&["run", "F"]).exits(3, "");
        assert_eq!((items(&project, "Out"), leftovers(&project.folder())), (SOUND.into(), vec![]));
    }
}

#[test]
fn a_run_continues_with_its_own_rules_and_refuses_a_changed_input() {
    let project = project(checked(json!({"kind": "table"})));
    project.call(FAILING).exits(1, "");
    project.write("in.csv", "Other\n1\n");
    project.call(RESUME).exits(1, "in.csv (at in) has changed");
    project.call(&["run", "F", "--restart"]).exits(1, "ID");
    std::fs::remove_file(project.path("in.csv")).unwrap();
    project.call(&["run", "F", "--restart"]).exits(1, "no such file");
    project.write("in.csv", csv(ITEMS));
    project.import(rules(json!({"Out": {"kind": "table"}}), json!([save("in", "Out")]))).succeeds();
    project.call(&["run", "F", "--resume", "--seed", "1"]).exits(1, "the seed that it started with");
    project.call(&[RESUME, &["--report", "report.json"]].concat()).exits(3, "");
    assert_eq!(items(&project, "Out"), SOUND);
    let report = report(&project);
    assert_eq!(
        (&report["shapes"]["Out"], &report["failed"][0]["record"]),
        (&json!({"in": 3, "out": 3}), &json!({"ID": 3, "N": 0}))
    );
    assert_eq!(report["failed"].as_array().unwrap().len(), 1);
}

#[test]
fn a_run_fed_from_standard_input_can_be_continued_in_a_moved_project() {
    let mut rules = checked(file("out.csv"));
    rules[1]["shapes"][0] = json!({"id": "in", "kind": "source"});
    let project = project(rules);
    let mut child = project
        .command(&[FAILING, &["--input", "-"]].concat())
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let lines: String = ITEMS.map(|(id, n)| format!("{}\n", json!({"ID": id, "N": n}))).concat();
    child.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
    Outcome::from(child.wait_with_output().unwrap()).exits(1, "records failed");
    std::fs::rename(project.folder(), project.path("../moved")).unwrap();
    std::fs::create_dir(project.folder()).unwrap();
    project.call(&[&["-p", "../moved"], RESUME].concat()).exits(3, "");
    assert_eq!(project.read("../moved/out.csv"), csv(SOUND));
}

#[test]
fn a_file_is_not_replaced_when_all_failed_or_when_it_is_the_source_of_a_failure() {
    let own = project(checked(file("in.csv")));
    own.call(&["run", "F"]).exits(1, "also a source");
    assert_eq!(own.read("in.csv"), csv(ITEMS));
    let other = project(checked(file("out.csv")));
    other.call(&["run", "F"]).exits(3, "");
    other.write("in.csv", csv([(1, 0), (2, 0)]));
    other.call(&["run", "F", "--report", "report.json"]).exits(1, "all the records failed");
    assert_eq!((other.read("out.csv"), report(&other)["failed"].as_array().unwrap().len()), (csv(SOUND), 2));
}

#[test]
fn failures_are_reprocessed_once_into_a_file_beside_the_first() {
    let project = project(checked(file("out.csv")));
    project.call(&["run", "F"]).exits(3, "");
    let mut corrected = checked(file("out.csv"));
    corrected[1]["shapes"][1]["condition"] = "true".into();
    project.import(corrected).succeeds();
    project.ok(&["reprocess", "F"]);
    assert_eq!([project.read("out.csv"), project.read("out-reprocessed.csv")], [csv(SOUND), csv([(3, 0)])]);
    project.call(&["reprocess", "F", "--run", "1"]).exits(1, "sent only once");
}

#[test]
fn a_background_run_is_held_by_one_process_and_can_be_stopped_and_continued() {
    let shapes = json!([with(save("in", "Out"), json!({"files": "one_per_partition"}))]);
    let project = project(rules(json!({"Out": file("out/")}), shapes));
    let catalog = flowloom_app::Project::open(&project.folder()).unwrap().snapshot().unwrap().saved.clone();
    let (gate, once) = (Arc::new(Barrier::new(2)), std::sync::Once::new());
    let held = gate.clone();
    let runs = Runs::new(&project.folder()).unwrap().watching_commits(Arc::new(move |step| {
        if step == CommitStep::Commit {
            once.call_once(|| _ = [held.wait(), held.wait()]);
        }
        Ok(())
    }));
    let request = Request { checkpoint_every: Some(Interval::Records(2)), threads: Some(1), ..Request::default() };
    let run = runs.start(&catalog, catalog.resolve("data_flow", "F", None).unwrap(), request).unwrap().id;
    gate.wait();
    let (second, status) = (project.call(RESUME), runs.stop(run).unwrap().status);
    gate.wait();
    runs.stop_all();
    second.exits(1, "two processes can't continue one run");
    assert_eq!([status, runs.get(run).unwrap().status], [RunStatus::Running, RunStatus::Stopped]);
    assert_eq!(items(&project, "Out"), ITEMS[..2]);
    project.ok(RESUME);
    assert_eq!(items(&project, "Out"), ITEMS);
}

#[test]
fn runs_at_the_same_time_lose_no_update() {
    let shapes = json!([
        {"id": "side", "kind": "source", "data_set": "Counts"},
        {"id": "old", "kind": "merge", "from": "in", "secondary": "side", "on": {".ID": ".ID"}, "set": {".Old": "Secondary.N"}},
        {"id": "add", "kind": "set", "from": "old", "set": {".N": "coalesce(.Old, 0) + .N"}},
        save("add", "Counts"),
    ]);
    let project = project(rules(json!({"Counts": {"kind": "store", "keys": ["ID"]}}), shapes));
    project.write("in.csv", csv([(1, 1); 200]));
    std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| project.ok(&["run", "F"]))));
    assert_eq!(items(&project, "Counts"), [(1, 800)]);
}

#[test]
fn a_file_is_not_rewritten_without_the_columns_that_were_never_read() {
    let project = project(checked(file("in.csv")));
    project.write("in.csv", "id;Remark;N\n1;keep this;2\n");
    project.call(&["run", "F"]).exits(1, "lose Remark,");
    assert_eq!(project.read("in.csv"), "id;Remark;N\n1;keep this;2\n");
    project.write("in.csv", " id ;N\n1;2\n");
    project.ok(&["run", "F"]);
    assert_eq!(items(&project, "Out"), [(1, 2)]);
}
