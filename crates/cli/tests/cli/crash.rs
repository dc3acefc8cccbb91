//! Runs that are killed, whose commits fail or whose disk fills up, and are then continued.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use flowloom_app::runs::{CommitStep, Launch, Output, Request, RunStatus, Runs};
use flowloom_engine::Control;
use flowloom_model::data_set::Interval;
use flowloom_model::{Error, Schema};
use flowloom_records::mix;
use serde_json::{Value, json};

use crate::harness::{Outcome, Project, catalog_of};
use crate::runs_support::*;

const RECORDS: u64 = 6000;
const KILLS: u64 = 20;

/// Shuffled ids, with a number that fails `check` now and then.
fn input(records: u64) -> Vec<(u64, u64)> {
    (0..records).map(|row| (row * 7919 % records, row % 97)).collect()
}

fn sound(records: u64) -> Vec<(u64, u64)> {
    input(records).into_iter().filter(|(_, n)| *n != 0).collect()
}

fn sorted(mut items: Vec<(u64, u64)>) -> Vec<(u64, u64)> {
    items.sort();
    items
}

fn project(data_sets: Value, shapes: Value, records: u64) -> Project {
    let project = Project::with_rules(rules(data_sets, shapes));
    project.write("in.csv", csv(input(records)));
    project
}

/// Kills the run of `F` a seeded moment after each of several points of its progress, and continues it to the end.
fn run_with_kills(project: &Project, seed: u64) {
    let runs = Runs::new(&project.folder()).unwrap();
    let latest = || runs.list(None).unwrap().into_iter().next();
    let args = |resume: bool| {
        let args = ["run", "F", "--checkpoint-every", "100", "--memory-limit", "64KB", "--resume"];
        args[..args.len() - usize::from(!resume)].to_vec()
    };
    let mut killed = 0;
    for kill in 0..KILLS {
        let before = latest();
        if before.as_ref().is_some_and(|run| !run.can_continue) {
            break;
        }
        let mut child = project.command(&args(before.is_some())).stderr(Stdio::piped()).spawn().unwrap();
        let point = (kill as f64 + (mix(seed, kill) % 100) as f64 / 100.0) / KILLS as f64;
        let has_reached =
            || latest().is_some_and(|run| run.status == RunStatus::Running && run.fraction >= Some(point));
        while child.try_wait().unwrap().is_none() && !has_reached() {
            std::thread::sleep(Duration::from_millis(2));
        }
        std::thread::sleep(Duration::from_micros(mix(kill, seed) % 15_000));
        child.kill().unwrap();
        let outcome = Outcome::from(child.wait_with_output().unwrap());
        assert!(!outcome.stderr.contains("error"), "{outcome:?}");
        killed += u64::from(latest().unwrap().status == RunStatus::Killed);
    }
    if latest().unwrap().can_continue {
        project.call(&args(true)).exits(3, "completed");
        assert_eq!(leftovers(&project.folder()), [""; 0]);
    }
    assert!(killed > 0, "every run ended before it was killed");
    let (run, failures) = (latest().unwrap(), RECORDS - sound(RECORDS).len() as u64);
    assert_eq!((run.id, run.status, run.read, run.failed), (1, RunStatus::CompletedWithFailures, RECORDS, failures));
    assert_eq!(runs.failures(1, 0, usize::MAX).unwrap().len() as u64, failures);
}

/// Tables and files of every kind that `from` is saved to.
fn everywhere(from: &str) -> (Value, Vec<Value>) {
    let data_sets = json!({
        "Log": {"kind": "table"},
        "Keyed": {"kind": "table", "keys": ["ID"]},
        "Foreign": {"kind": "table", "connection": "sqlite:own.db"},
        "Csv": file("out/all.csv"),
        "Packed": file("out/all.jsonl.gz"),
        "Parquet": file("out/all.parquet"),
        "Rolled": file("rolled/"),
        "Held": with(file("held/"), json!({"format": "parquet"})),
    });
    let destination = |name: &String| match name.as_str() {
        "Rolled" => with(save(from, name), json!({"roll_every": 250})),
        "Held" => with(save(from, name), json!({"files": "one_per_partition"})),
        _ => save(from, name),
    };
    let shapes = data_sets.as_object().unwrap().keys().map(destination).collect();
    (data_sets, shapes)
}

fn project_saving_everywhere(records: u64) -> Project {
    let (data_sets, mut shapes) = everywhere("check");
    shapes.push(check());
    project(data_sets, shapes.into(), records)
}

#[track_caller]
fn assert_everywhere(project: &Project, expected: &[(u64, u64)], context: &str) {
    for name in everywhere("").0.as_object().unwrap().keys() {
        let expected = if name == "Keyed" { sorted(expected.into()) } else { expected.into() };
        assert!(items(project, name) == expected, "{name} differs {context}");
    }
}

#[test]
fn a_killed_run_saves_each_record_once_to_tables_and_files() {
    for seed in 0..2 {
        let project = project_saving_everywhere(RECORDS);
        run_with_kills(&project, seed);
        assert_everywhere(&project, &sound(RECORDS), &format!("with the seed {seed}"));
    }
}

#[test]
fn a_killed_run_loses_no_update_of_a_counter() {
    let counter = |name: &str| {
        let [side, merge, add] = ["side", "merge", "add"].map(|shape| format!("{shape}{name}"));
        [
            json!({"id": side, "kind": "source", "data_set": name}),
            json!({"id": merge, "kind": "merge", "from": "key", "secondary": side, "on": {".ID": ".ID"}}),
            json!({"id": add, "kind": "set", "from": merge, "set": {".N": "coalesce(.N, 0) + 1"}}),
            with(save(&add, name), if name == "Store" { json!({}) } else { json!({"save": "upsert"}) }),
        ]
    };
    let key = json!({"id": "key", "kind": "set", "from": "check", "set": {".ID": ".N", ".N": "null"}});
    let shapes = [&[check(), key][..], &counter("Store"), &counter("Foreign")].concat();
    let foreign = json!({"kind": "table", "keys": ["ID"], "connection": "sqlite:own.db"});
    let project =
        project(json!({"Store": {"kind": "store", "keys": ["ID"]}, "Foreign": foreign}), shapes.into(), RECORDS);
    run_with_kills(&project, 2);
    let all = input(RECORDS);
    let expected: Vec<_> = (1..97).map(|key| (key, all.iter().filter(|(_, n)| *n == key).count() as u64)).collect();
    assert_eq!([items(&project, "Store"), items(&project, "Foreign")], [expected.clone(), expected]);
}

#[test]
fn a_killed_run_goes_on_through_a_sort_and_a_summarize() {
    let shapes = json!([
        check(),
        {"id": "sort", "kind": "sort", "from": "check", "by": [{"value": ".ID"}]},
        save("sort", "Sorted"),
        {"id": "pair", "kind": "set", "from": "sort", "set": {".ID": ".ID - .ID % 2"}},
        {"id": "sum", "kind": "summarize", "from": "pair", "group_by": [".ID"], "columns": {".N": "sum(.N)"}},
        save("sum", "Sums"),
    ]);
    let project = project(json!({"Sorted": file("sorted.csv"), "Sums": {"kind": "table"}}), shapes, RECORDS);
    run_with_kills(&project, 3);
    let expected = sorted(sound(RECORDS));
    let pairs = expected.chunk_by(|a, b| a.0 / 2 == b.0 / 2);
    let sums: Vec<(u64, u64)> = pairs.map(|pair| (pair[0].0 / 2 * 2, pair.iter().map(|item| item.1).sum())).collect();
    assert!(items(&project, "Sorted") == expected && items(&project, "Sums") == sums);
}

#[test]
fn a_killed_run_scans_its_own_table_as_it_was_at_the_start() {
    let table = json!({"kind": "table", "keys": ["ID"]});
    let project = project(json!({"Table": table}), json!([save("in", "Table")]), RECORDS);
    project.ok(&["run", "F"]);
    rusqlite::Connection::open(project.path("flowloom-dev.db")).unwrap().execute("DELETE FROM runs", []).unwrap();
    let copy = json!({"id": "copy", "kind": "set", "from": "check", "set": {".ID": format!(".ID + {RECORDS}")}});
    let source = with(table.clone(), json!({"table": "Table"}));
    project
        .import(rules(json!({"In": source, "Table": table}), json!([check(), copy, save("copy", "Table")])))
        .succeeds();
    run_with_kills(&project, 4);
    let copies = sound(RECORDS).into_iter().map(|(id, n)| (id + RECORDS, n));
    assert!(items(&project, "Table") == sorted(input(RECORDS).into_iter().chain(copies).collect()));
}

#[test]
fn a_killed_run_does_each_activity_and_opens_each_case_once() {
    let shapes = json!([
        check(),
        {"id": "act", "kind": "destination", "from": "check", "activity": "Note"},
        {"id": "open", "kind": "destination", "from": "check", "case": "Review"},
    ]);
    let data_sets =
        json!({"Log": {"kind": "table"}, "Called": {"kind": "table"}, "Odd": {"kind": "store", "keys": ["ID"]}});
    let project = project(data_sets, shapes, RECORDS);
    let more = json!([
        {"type": "case_type", "name": "Review", "class": "Item", "prefix": "R", "stages": ["New", "Done"]},
        {"type": "data_flow", "name": "Put", "class": "Item", "shapes": [{"id": "in", "kind": "source"}, save("in", "Called")]},
        {"type": "activity", "name": "Note", "class": "Item", "steps": [
            {"save": "Log"}, {"save": "Odd"}, {"run": "Put"}, {"when": ".ID % 2 == 0", "then": [{"delete": "Odd"}]},
        ]},
    ]);
    project.import(more).succeeds();
    run_with_kills(&project, 5);
    let expected = sound(RECORDS);
    for name in ["Log", "Called", "Review"] {
        assert!(items(&project, name) == expected, "{name} differs");
    }
    assert!(items(&project, "Odd") == sorted(expected.into_iter().filter(|(id, _)| id % 2 == 1).collect()));
    for (case, number) in project.records(&["browse", "Review"]).iter().zip(1..) {
        assert_eq!(case["CaseID"], format!("R-{number}"));
    }
}

struct NoOutput;

impl Output for NoOutput {
    fn write(&self, _: &Schema, _: &[u8]) -> std::io::Result<()> {
        Err(std::io::Error::other("these flows have no abstract destination"))
    }
}

#[test]
fn a_commit_may_fail_at_any_of_its_steps() {
    const RECORDS: u64 = 400;
    let (data_sets, mut shapes) = everywhere("check");
    shapes.push(check());
    let rules = rules(data_sets, shapes.into());
    let catalog = catalog_of(&rules);
    let flow = catalog.resolve("data_flow", "F", None).unwrap();
    let request = || Request { checkpoint_every: Some(Interval::Records(300)), ..Request::default() };
    let mut failed_steps = std::collections::BTreeSet::new();
    for failing in 0.. {
        let project = project_saving_everywhere(RECORDS);
        project.write("out/all.csv", "old");
        let (steps, is_published) = (AtomicUsize::new(0), Arc::new(AtomicBool::new(false)));
        let (sender, failed) = std::sync::mpsc::channel();
        let published = is_published.clone();
        let watcher = move |step| {
            if steps.fetch_add(1, Ordering::Relaxed) == failing {
                sender.send(step).unwrap();
                return Err(Error::new("the step failed"));
            }
            published.fetch_or(step == CommitStep::PublishFile, Ordering::Relaxed);
            Ok(())
        };
        let runs = Runs::new(&project.folder()).unwrap().watching_commits(Arc::new(watcher));
        let run = |launch| runs.run(&catalog, flow, launch, request(), Arc::new(NoOutput), &Control::default());
        let first = run(Launch::New);
        let Ok(step) = failed.try_recv() else { break };
        failed_steps.insert(step);
        let error = first.map_or_else(|error| error.to_string(), |run| run.error.unwrap());
        assert!(error.contains("the step failed"), "{error}");
        assert!(is_published.load(Ordering::Relaxed) || project.read("out/all.csv") == "old");
        let second = run(Launch::Resume).unwrap();
        assert_eq!((second.status, second.failed), (RunStatus::CompletedWithFailures, 5), "{:?}", second.error);
        assert_everywhere(&project, &sound(RECORDS), &format!("after a failure of step {failing}, {step:?}"));
        assert_eq!(leftovers(&project.folder()), [""; 0]);
    }
    assert_eq!(failed_steps.len(), CommitStep::Close as usize + 1, "{failed_steps:?}");
}

/// A limit on the size of files fails writes as a full disk does, and needs no privileges.
#[cfg(unix)]
#[test]
fn a_full_disk_ends_the_run_and_leaves_the_project_whole() {
    const RECORDS: u64 = 60_000;
    for (out, message) in [(json!({"kind": "table"}), "disk may be full"), (file("out.jsonl"), "File too large")] {
        let project = project(json!({"Out": out}), json!([save("in", "Out")]), RECORDS);
        project.write("out.jsonl", "old");
        let run = project.command(&[]);
        let mut limited = std::process::Command::new("sh");
        limited
            .args(["-c", "trap '' XFSZ; ulimit -f 600; exec \"$0\" run F --checkpoint-every 5000"])
            .arg(run.get_program());
        limited.current_dir(project.folder()).envs(run.get_envs().filter_map(|(name, value)| Some((name, value?))));
        Outcome::from(limited.output().unwrap()).exits(1, message);
        assert_eq!(project.read("out.jsonl"), "old");
        project.ok(&["check"]);
        project.ok(&["run", "F", "--resume"]);
        assert!(items(&project, "Out") == input(RECORDS));
        assert_eq!(leftovers(&project.folder()), [""; 0]);
    }
}
