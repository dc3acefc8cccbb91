use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};

/// `F` filters an abstract source, and `Many` prints 50,000 records and may also save them.
fn project_with(condition: &str) -> Project {
    let many = |name: &str, more: &[Value]| {
        let shapes = [
            json!({"id": "in", "kind": "source", "data_set": "Numbers"}),
            json!({"id": "out", "kind": "destination", "from": "in"}),
        ];
        json!({"type": "data_flow", "name": name, "class": "C", "shapes": ([&shapes[..], more].concat())})
    };
    let project = Project::with_rules(json!([
        {"type": "class", "name": "C", "properties": {"Age": "integer"}},
        {"type": "data_set", "name": "Numbers", "class": "C", "kind": "file", "path": "numbers.csv"},
        {"type": "data_set", "name": "Copy", "class": "C", "kind": "file", "path": "copy.csv"},
        many("Many", &[]),
        many("ManySaved", &[json!({"id": "save", "kind": "destination", "from": "in", "data_set": "Copy"})]),
        {"type": "data_flow", "name": "F", "class": "C", "shapes": [
            {"id": "in", "kind": "source"},
            {"id": "keep", "kind": "filter", "from": "in", "condition": condition},
            {"id": "out", "kind": "destination", "from": "keep"}]},
    ]));
    project.write("numbers.csv", (0..50_000).fold("Age\n".to_owned(), |text, age| text + &format!("{age}\n")));
    project
}

fn report(project: &Project) -> Value {
    serde_json::from_str(&project.read("report.json")).unwrap()
}

#[test]
fn check_underlines_the_faulty_text() {
    let said = project_with("1 < .Agee").call(&["check"]).exits(1, "1 error").stdout;
    assert!(said.contains("at F > keep > condition\n     1 < .Agee\n         ^^^^^\n"), "{said}");
}

#[test]
fn a_refused_run_still_writes_its_report() {
    let project = project_with(".Agee > 1");
    for (flow, words) in [("F", "Did you mean .Age?"), ("Mnay", "Did you mean Many?")] {
        project.write("report.json", r#"{"status": "completed"}"#);
        project.call(&["run", flow, "--report", "report.json"]).exits(1, words);
        assert_eq!(report(&project)["status"], "failed");
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let project = project_with("true");
    for flags in
        [["--param", "X"], ["--now", "soon"], ["--threads", "0"], ["--batch-size", "0"], ["--resume", "--restart"]]
    {
        project.call(&[&["run", "F"][..], &flags].concat()).exits(2, flags[0]);
    }
}

#[test]
fn failed_records_exit_with_3_and_can_be_listed_and_reprocessed() {
    let project = project_with("10 / .Age > 1");
    let mut command = project.command(&["run", "F", "--input", "-"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(b"{\"Age\": 0}\n{\"Age\": 5}\n").unwrap();
    let outcome = Outcome::from(child.wait_with_output().unwrap()).exits(3, "division by zero");
    assert_eq!(outcome.records(), [json!({"Age": 5})]);

    let run = &project.records(&["runs", "F"])[0];
    assert_eq!(run["status"], "completed_with_failures");
    assert_eq!(project.records(&["runs", "--failures", &run["run"].to_string()])[0]["record"], json!({"Age": 0}));

    project.write("mended.flow.json", project.ok(&["export"]).stdout.replace("10 / .Age > 1", "true"));
    project.ok(&["import", "mended.flow.json"]);
    assert_eq!(project.records(&["reprocess", "F"]), [json!({"Age": 0})]);
    project.call(&["reprocess", "F"]).exits(1, "no run of F has failed records");
}

#[test]
fn a_closed_pipe_is_quiet_and_leaves_no_file_half_done() {
    let project = project_with("true");
    for args in [["browse", "Numbers"], ["run", "Many"], ["run", "ManySaved"]] {
        let mut child = project.command(&args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let first = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert_eq!(first, r#"{"Age":0}"#);
        assert_eq!(Outcome::from(child.wait_with_output().unwrap()).succeeds().stderr, "");
    }
    assert_eq!(project.read("copy.csv"), project.read("numbers.csv"));
}

#[cfg(unix)]
#[test]
fn an_interrupt_stops_at_a_checkpoint_from_which_the_run_continues() {
    use std::io::Read;

    let project = project_with("true");
    let mut command = project.command(&["run", "Many", "--batch-size", "100", "--report", "report.json"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The run can't finish while its output is unread.
    let (mut stdout, mut printed) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    stdout.read_line(&mut printed).unwrap();
    assert!(std::process::Command::new("kill").args(["-INT", &child.id().to_string()]).status().unwrap().success());
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    stderr.read_line(&mut String::new()).unwrap();
    stdout.read_to_string(&mut printed).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert_eq!(report(&project)["status"], "stopped");
    printed += &project.ok(&["run", "Many", "--resume"]).stdout;
    assert!(printed == project.ok(&["browse", "Numbers"]).stdout, "a record was lost or repeated");
}

#[test]
fn migrate_changes_nothing_without_a_yes() {
    let class = |ty: &str| json!({"type": "class", "name": "C", "properties": {"ID": "integer", "N": ty}});
    let project = Project::with_rules(json!([
        class("text"),
        {"type": "data_set", "name": "In", "class": "C", "kind": "file", "path": "in.csv"},
        {"type": "data_set", "name": "T", "class": "C", "kind": "table", "keys": ["ID"]},
        {"type": "data_flow", "name": "Load", "class": "C", "shapes": [
            {"id": "in", "kind": "source", "data_set": "In"},
            {"id": "out", "kind": "destination", "from": "in", "data_set": "T"}]},
    ]));
    project.write("in.csv", "ID,N\n1,5\n");
    project.ok(&["run", "Load"]);
    project.import(json!([class("decimal(2)")])).succeeds();
    project.call(&["migrate", "T"]).exits(1, "--yes");
    let problems = &project.call(&["check", "--json"]).exits(1, "").records()[0];
    assert_eq!([&problems[0]["shape"], &problems[1]["fix"]["edit"]["op"]], ["out", "migrate"]);
    project.ok(&["migrate", "T", "--yes"]);
    project.ok(&["check"]);
    assert_eq!(project.ok(&["browse", "T"]).stdout, "{\"ID\":1,\"N\":5.00}\n");
}
