//! History, diff, merge and sync, with real git.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};

fn flow(condition: &str, label: &str) -> Value {
    json!({"type": "data_flow", "name": "Adults", "class": "Person", "shapes": [
        {"id": "in", "kind": "source"},
        {"id": "adults", "kind": "filter", "from": "in", "condition": condition, "label": label},
        {"id": "out", "kind": "destination", "from": "adults"},
    ]})
}

fn person() -> Value {
    json!({"type": "class", "name": "Person", "properties": {"Age": "integer", "Name": "text"}})
}

fn definition(rules: Value) -> String {
    json!({"flowloom": 1, "rules": rules}).to_string()
}

fn git(project: &Project, args: &[&str]) -> Outcome {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=A", "-c", "user.email=a@example.com"]).args(args).current_dir(project.folder());
    git.env("GIT_CONFIG_GLOBAL", project.path("../gitconfig")).output().unwrap().into()
}

fn commit(project: &Project) {
    project.ok(&["sync"]);
    git(project, &["add", "."]).succeeds();
    git(project, &["commit", "-m", "Edit"]).succeeds();
}

/// A project that is a repository, with its rules in the folder `rules`.
fn in_git() -> Project {
    let project = Project::with_rules(json!([person(), flow(".Age >= 18", "Grown")]));
    git(&project, &["init", "-b", "main"]).succeeds();
    project.ok(&["sync", "rules", "--set-up-git"]);
    commit(&project);
    project
}

fn file_of(project: &Project, start: &str) -> String {
    let mut names =
        std::fs::read_dir(project.path("rules")).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap());
    format!("rules/{}", names.find(|name| name.starts_with(start)).unwrap())
}

fn replace(project: &Project, file: &str, old: &str, new: &str) {
    project.write(file, project.read(file).replace(old, new));
}

fn saved(project: &Project) -> Value {
    serde_json::from_str::<Value>(&project.ok(&["export"]).stdout).unwrap()["rules"].take()
}

/// Commits one flow on a branch and another on main, and merges the branch.
fn merge_branch(project: &Project, theirs: Value, ours: Value) -> Outcome {
    git(project, &["checkout", "-b", "theirs"]).succeeds();
    project.write(&file_of(project, "data_flow"), definition(json!([theirs])));
    commit(project);
    git(project, &["checkout", "main"]).succeeds();
    project.ok(&["sync"]);
    project.import(json!([ours])).succeeds();
    commit(project);
    git(project, &["merge", "theirs", "-m", "Merge"])
}

#[test]
fn revisions_are_listed_compared_and_restored() {
    let project = Project::with_rules(json!([person(), flow(".Age >= 18", "Grown")]));
    project.import(json!([flow(".Age >= 21", "Grown")])).succeeds();
    let listed = project.records(&["history", "Adults"]);
    assert_eq!(
        [&listed[0]["revision"], &listed[0]["changes"], &listed[1]["saved"]],
        [&json!(2), &json!(1), &json!(false)]
    );
    let text = "~ data flow Adults\n  ~ shape adults › condition: .Age >= 18  →  .Age >= 21\n";
    assert_eq!(project.ok(&["diff", "Adults@1", "Adults@2"]).stdout, text);
    assert_eq!(project.ok(&["diff", "Adults@1", "../rules.flow.json"]).stdout, text);
    project.call(&["diff", "Adults@1", "--exit-code"]).exits(1, "");
    project.call(&["diff", "Adults@7"]).exits(1, "no revision 7");
    project.call(&["history", "Adult"]).exits(1, "Did you mean Adults?");
    project.ok(&["restore", "Adults@1"]);
    assert_eq!(saved(&project)[1], flow(".Age >= 21", "Grown"));
    assert!(project.ok(&["diff", "Adults"]).stdout.contains(".Age >= 21  →  .Age >= 18"));
    project.ok(&["restore", "Adults@1", "--save"]);
    assert_eq!(saved(&project)[1], flow(".Age >= 18", "Grown"));
}

#[test]
fn a_merge_takes_an_empty_base_and_crlf_and_keeps_every_digit() {
    let project = Project::new();
    let exact =
        r#"{"flowloom": 1, "rules": [{"type": "x", "name": "N", "a": 1.50, "b": 123456789012345678901234567890}]}"#;
    project.write("base", "");
    project.write("ours", exact.replace(", ", ",\r\n"));
    project.write("theirs", definition(json!([person()])));
    project.ok(&["merge", "base", "ours", "theirs"]);
    let merged = project.read("ours");
    assert!(merged.contains("1.50") && merged.contains("123456789012345678901234567890") && merged.contains("Person"));
    project.ok(&["import", "ours"]);
    assert_eq!(project.ok(&["export"]).stdout, merged);
    project.write("theirs", "<<<<<<< HEAD");
    project.call(&["merge", "base", "ours", "theirs"]).exits(1, "theirs can't be read");
    assert_eq!(project.read("ours"), merged);
}

#[test]
fn git_merges_neighbouring_settings_and_shows_readable_diffs() {
    let project = in_git();
    assert!(!git(&project, &["ls-files"]).stdout.contains(".db"));
    merge_branch(&project, flow(".Age >= 21", "Grown"), flow(".Age >= 18", "Of age")).succeeds();
    project.ok(&["sync"]);
    assert_eq!(saved(&project)[1], flow(".Age >= 21", "Of age"));
    assert_eq!(git(&project, &["status", "--porcelain"]).stdout, "");
    assert!(git(&project, &["diff", "HEAD^"]).stdout.contains("shape adults › condition: .Age >= 18  →  .Age >= 21"));
}

#[test]
fn git_merges_an_edit_into_a_renamed_rule() {
    let (project, mut renamed) = (in_git(), flow(".Age >= 18", "Grown"));
    git(&project, &["checkout", "-b", "theirs"]).succeeds();
    let (old, id) = (file_of(&project, "data_flow"), project.records(&["history"])[1]["id"].clone());
    renamed["name"] = "Voters".into();
    project.write(&old, definition(json!([renamed])));
    commit(&project);
    assert_eq!(project.records(&["history"])[1]["id"], id);
    git(&project, &["checkout", "main"]).succeeds();
    replace(&project, &old, "18", "21");
    commit(&project);
    git(&project, &["merge", "theirs", "-m", "Merge"]).succeeds();
    project.ok(&["sync"]);
    let rules = saved(&project);
    assert_eq!([&rules[1]["name"], &rules[1]["shapes"][1]["condition"]], ["Voters", ".Age >= 21"]);
}

#[test]
fn a_conflict_is_named_and_blocks_nothing_else() {
    let project = in_git();
    merge_branch(&project, flow(".Age >= 21", "Of age"), flow(".Age >= 16", "Grown"))
        .exits(1, "shape adults › condition");
    git(&project, &["diff", "--cached"]).succeeds();
    let (file, class) = (file_of(&project, "data_flow"), file_of(&project, "class"));
    project.call(&["import", &file]).exits(1, "a merge has left a conflict");
    replace(&project, &class, "integer", "double");
    project.call(&["sync"]).exits(1, "theirs: .Age >= 21");
    let rules = saved(&project);
    assert_eq!((&rules[0]["properties"]["Age"], &rules[1]), (&json!("double"), &flow(".Age >= 16", "Grown")));
    project.ok(&["sync", "--keep", "ours"]);
    assert_eq!(saved(&project)[1], flow(".Age >= 16", "Of age"));
}

#[test]
fn broken_and_unrelated_files_stay_and_a_deleted_rule_keeps_its_history() {
    let project = in_git();
    let file = file_of(&project, "data_flow");
    project.write("rules/notes.txt", "mine");
    project.write(&file, "{ oops");
    project.import(json!([flow(".Age >= 30", "Grown")])).succeeds();
    project.call(&["sync"]).exits(1, "not valid JSON");
    assert_eq!((project.read(&file).as_str(), &saved(&project)[1]), ("{ oops", &flow(".Age >= 30", "Grown")));
    git(&project, &["checkout", "."]).succeeds();
    commit(&project);
    std::fs::remove_file(project.path(&file)).unwrap();
    project.ok(&["sync"]).exits(0, "data flow Adults (deleted)");
    assert_eq!(saved(&project), json!([person()]));
    git(&project, &["checkout", "."]).succeeds();
    project.ok(&["sync"]);
    assert_eq!(project.records(&["history", "Adults"]).len(), 3);
    assert_eq!(project.read("rules/notes.txt"), "mine");
    std::fs::remove_dir_all(project.path("rules")).unwrap();
    project.call(&["sync"]).exits(1, "is gone");
    project.ok(&["sync", "rules"]);
    assert!(project.read(&file).contains(".Age >= 30"));
}

#[test]
fn a_draft_stays_on_top_of_what_comes_in() {
    let project = in_git();
    project.import(json!([flow(".Age >= 18", "Of age")])).succeeds();
    project.ok(&["sync"]);
    project.ok(&["restore", "Adults@1"]);
    let file = file_of(&project, "data_flow");
    replace(&project, &file, "18", "21");
    project.ok(&["sync"]);
    assert_eq!(
        project.ok(&["diff", "Adults"]).stdout,
        "~ data flow Adults\n  ~ shape adults › label: Of age  →  Grown\n"
    );
    std::fs::remove_file(project.path(&file)).unwrap();
    project.ok(&["sync"]);
    assert!(project.ok(&["diff", "Adults"]).stdout.contains("condition: .Age >= 21; label: Grown"));
}

#[test]
fn a_first_link_overwrites_neither_side_and_writes_no_samples() {
    let mut ours = flow(".Age >= 18", "Grown");
    ours["samples"] = json!([{"Name": "Ada"}]);
    let project = Project::with_rules(json!([ours]));
    project.write("rules/all.flow.json", definition(json!([person(), flow(".Age >= 21", "Grown")])));
    project.call(&["sync", "rules"]).exits(1, "shape adults › condition");
    assert_eq!(saved(&project), json!([person(), flow(".Age >= 18", "Grown")]));
    project.ok(&["sync", "--keep", "ours"]);
    assert_eq!(project.read("rules/all.flow.json"), project.ok(&["export"]).stdout);
    assert!(project.ok(&["diff", "Adults@2"]).stdout.contains(".Age >= 21  →  .Age >= 18"));
    assert!(project.ok(&["export", "--samples"]).stdout.contains("Ada"));
}

#[test]
fn a_locked_rule_is_not_changed_by_its_file() {
    let project = in_git();
    project.import(json!([{"type": "project", "name": "P", "locked": ["Main:01-01-01"]}])).succeeds();
    replace(&project, &file_of(&project, "data_flow"), "18", "21");
    project.call(&["sync"]).exits(1, "Main:01-01-01 is locked");
    assert_eq!(saved(&project)[1], flow(".Age >= 18", "Grown"));
    assert!(project.read(&file_of(&project, "project")).contains("locked"));
}

#[test]
fn somebody_elses_link_needs_permission() {
    let project = Project::with_rules(json!([person()]));
    project.ok(&["sync", "../outside"]);
    std::fs::remove_file(project.path("../config/trusted.json")).unwrap();
    project.import(json!([flow(".Age >= 18", "Grown")])).succeeds();
    let count = || std::fs::read_dir(project.path("../outside")).unwrap().count();
    project.call(&["sync"]).exits(1, "needs your permission");
    assert_eq!(count(), 1);
    project.ok(&["sync", "--trust"]);
    assert_eq!(count(), 2);
}

#[cfg(unix)]
#[test]
fn a_file_that_links_out_of_the_folder_is_not_written() {
    let project = in_git();
    let file = project.path(file_of(&project, "data_flow"));
    std::fs::rename(&file, project.path("../elsewhere")).unwrap();
    std::os::unix::fs::symlink(project.path("../elsewhere"), &file).unwrap();
    project.import(json!([flow(".Age >= 21", "Grown")])).succeeds();
    project.call(&["sync"]).exits(1, "not a plain file inside the folder");
    assert!(project.read("../elsewhere").contains(".Age >= 18"));
}

#[test]
fn git_is_given_the_program_under_whatever_name_it_has() {
    let project = Project::with_rules(json!([person()]));
    let (built, folder) = (env!("CARGO_BIN_EXE_flowloom"), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let renamed = folder.path().join(format!("flowloom-1.0{}", std::env::consts::EXE_SUFFIX));
    std::fs::hard_link(built, &renamed).unwrap();
    let mut sync = Command::new(renamed);
    sync.args(["sync", "rules", "--set-up-git"]).current_dir(project.folder());
    Outcome::from(sync.env("FLOWLOOM_CONFIG_DIR", project.path("../config")).output().unwrap()).succeeds();
    assert!(git(&project, &["-C", "rules", "config", "merge.flowloom.driver"]).stdout.contains("flowloom-1.0"));
}
