//! A definition reaches outside its project only with the user's permission.

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};
use crate::runs_support::*;

fn copying(from: Value, to: Value) -> Project {
    let project = Project::with_rules(rules(json!({"In": from, "Out": to}), json!([save("in", "Out")])));
    for name in ["in.csv", "../outside/in.csv"] {
        project.write(name, csv([(1, 1)]));
    }
    project
}

#[test]
fn one_refusal_lists_all_that_is_asked_for_and_touches_nothing() {
    let data_sets = json!({
        "In": file("../outside/*.csv"),
        "Folder": file("sub/../../new/"),
        "Named": file("${env.FLOWLOOM_TEST_NAME}.csv"),
        "Table": {"kind": "table", "connection": "sqlite:../own.db"},
    });
    let project =
        Project::with_rules(rules(data_sets, json!([save("in", "Folder"), save("in", "Named"), save("in", "Table")])));
    project.write("../outside/in.csv", csv([(1, 1)]));
    let run =
        |args: &[&str]| Outcome::from(project.command(args).env("FLOWLOOM_TEST_NAME", "private").output().unwrap());
    let refusal = run(&["run", "F"]).exits(1, "--trust").stderr.replace('\\', "/");
    for ask in ["/outside/*.csv", "/new/", "${env.FLOWLOOM_TEST_NAME}", "/own.db"] {
        assert!(refusal.contains(ask), "{ask} is not in {refusal}");
    }
    assert!(["../new", "../own.db", "private.csv"].iter().all(|name| !project.path(name).exists()));
    assert_eq!(project.records(&["runs"]).len(), 0);
    assert!(!run(&["run", "F", "--trust"]).succeeds().stderr.contains("private"));
    assert_eq!(project.read("private.csv"), csv([(1, 1)]));
    run(&["run", "F"]).exits(1, "--trust");
}

#[test]
fn a_parameter_is_judged_by_its_value() {
    let mut rules = rules(json!({"Out": file("${To}/out.csv")}), json!([save("in", "Out")]));
    for index in [1, 2] {
        rules[index]["parameters"] = json!({"To": {"type": "text", "default": "here"}});
    }
    let project = Project::with_rules(rules);
    project.write("in.csv", csv([(1, 1)]));
    project.ok(&["run", "F"]);
    project.call(&["run", "F", "--param", "To=../project-next-door"]).exits(1, "--trust");
    assert!(project.path("here/out.csv").exists() && !project.path("../project-next-door").exists());
}

#[cfg(unix)]
#[test]
fn links_are_followed_before_a_path_is_judged() {
    let cases = [
        ("link.csv", "../outside/in.csv", "link.csv", "out.csv"),
        ("link.csv", "../outside/in.csv", "l*.csv", "out.csv"),
        ("link", "../outside", "*/*.csv", "out.csv"),
        ("link", "../outside", "link/", "out.csv"),
        ("link", "../outside", "in.csv", "link/new/out.csv"),
        ("link", "../outside", "in.csv", "link/../out.csv"),
        ("link.csv", "../outside/dangling.csv", "in.csv", "link.csv"),
    ];
    for (link, target, from, to) in cases {
        let project = copying(file(from), file(to));
        std::os::unix::fs::symlink(target, project.path(link)).unwrap();
        project.call(&["run", "F"]).exits(1, "--trust");
        assert!(!project.path(to).exists());
        project.ok(&["run", "F", "--trust"]);
        assert_eq!(project.read(to), csv([(1, 1)]), "{from} to {to}");
    }
}

#[test]
fn no_data_set_may_name_the_projects_databases_even_when_trusted() {
    let as_csv = |path: &str| with(file(path), json!({"format": "csv"}));
    let own = [
        as_csv("flowloom.db"),
        as_csv("sub/../flowloom-dev.db-wal"),
        as_csv(".flowloom/"),
        json!({"kind": "table", "connection": "sqlite:flowloom.db"}),
    ];
    for data_set in own {
        let project = copying(file("in.csv"), data_set);
        project.call(&["run", "F", "--trust"]).exits(1, "project's own");
        project.call(&["browse", "Out", "--trust"]).exits(1, "project's own");
    }
    copying(as_csv("*"), file("out.csv")).call(&["run", "F", "--trust"]).exits(1, "project's own");
}

#[test]
fn a_chosen_file_is_remembered_for_this_project_and_user_alone() {
    let project = copying(file("../outside/in.csv"), file("out.csv"));
    project.call(&["preview", "F", "in"]).exits(1, "--trust");
    project.ok(&["add", "../outside/in.csv", "--name", "Chosen"]);
    project.ok(&["run", "F"]);
    project.ok(&["-p", "../other", "import", "../rules.flow.json"]);
    project.call(&["-p", "../other", "run", "F"]).exits(1, "--trust");
    std::fs::remove_dir_all(project.path("../config")).unwrap();
    project.call(&["run", "F"]).exits(1, "--trust");
}

#[test]
fn hosts_and_secrets_are_refused_with_the_setting_as_it_is_written() {
    let cases = [
        (file("ftp://host.invalid/out.csv"), "must start with s3://"),
        (file("${secret.KEY}.csv"), "${secret.KEY}"),
        (json!({"kind": "table", "connection": "mysql://host.invalid/db"}), "must be postgres://"),
    ];
    for (data_set, words) in cases {
        copying(file("in.csv"), data_set).call(&["run", "F", "--trust"]).exits(1, words);
    }
    let mistaken = copying(file("in.csv"), json!({"kind": "table", "connection": "host=db password=wren"}));
    assert!(!mistaken.call(&["run", "F", "--trust"]).exits(1, "must be postgres://").stderr.contains("wren"));
}
