//! Passwords in parameters and imported rules, and tokens that a service returns.

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};
use crate::http_service::{self, Service, ok};
use crate::served::Server;

const PASSWORD: &str = "sw0rd-f1sh/77";

fn exported(project: &Project) -> String {
    project.ok(&["export"]).stdout
}

#[test]
fn a_password_in_a_default_or_a_targets_value_becomes_a_secret() {
    let project = Project::with_rules(json!([]));
    let server = Server::start(&project, &[]);
    let text = |default: String| json!({"type": "text", "default": default});
    let parameters = json!({
        "Db": text(format!("postgres://ann:{PASSWORD}@db/shop")), "ApiKey": text(PASSWORD.into()),
        "PageToken": text("first-page".into()), "Hint": text("See https://a.test: it helps".into())});
    let shapes = json!([{"id": "page", "kind": "set", "set": {".Page": "Param.PageToken"}}]);
    let rule = json!({"type": "data_flow", "name": "F", "parameters": parameters, "shapes": shapes});
    let moved = server.call("put_drafts", json!({"drafts": [{"id": "a", "rule": rule}]}));
    assert_eq!(
        http_service::picked(moved.as_array().unwrap(), &["field", "text"]),
        json!([
            ["parameters/Db/default", "postgres://ann:${secret.F_DB_PASSWORD}@db/shop"],
            ["parameters/ApiKey/default", "${secret.F_APIKEY}"]
        ])
    );
    server.call("save", json!({"ids": ["a"]}));
    let value = format!("postgres://bob:{PASSWORD}@live/shop");
    let settings = server.call("set_parameter_value", json!({"target": "dev", "name": "Db", "value": value}));
    let names = http_service::picked(settings["secrets"].as_array().unwrap(), &["name"]);
    for name in names.as_array().unwrap() {
        server.call("set_secret", json!({"target": "dev", "name": name[0]}));
    }
    assert_eq!(names, json!([["DB_PASSWORD"], ["F_APIKEY"], ["F_DB_PASSWORD"]]));
    assert_eq!(project.records(&["targets"])[0]["parameters"]["Db"], "postgres://bob:${secret.DB_PASSWORD}@live/shop");
    assert!(!exported(&project).contains(PASSWORD));
}

#[test]
fn a_secret_in_a_parameter_needs_permission_and_reaches_the_setting() {
    let service = Service::start(|_, _| ok(""));
    let shapes = json!([{"id": "get", "kind": "http", "from": "in", "url": "${Base}", "headers": {"X-Key": "${Key}"}}]);
    let mut rules = http_service::flow(shapes, json!("get"));
    rules[2]["parameters"] = json!({
        "Base": {"type": "text", "default": format!("{}/?token=${{secret.A}}", service.url)},
        "Key": {"type": "text", "default": "${secret.B}"}});
    let project = Project::with_rules(rules);
    http_service::write_input(&project, &http_service::jobs(["a"]));
    let call = |args: &[&str]| -> Outcome {
        let secrets = [("FLOWLOOM_SECRET_A", "first-one"), ("FLOWLOOM_SECRET_B", "second-one")];
        project.command(args).envs(secrets).output().unwrap().into()
    };
    call(&http_service::RUN[1..]).exits(1, "${secret.A}").exits(1, "${secret.B}").exits(1, &service.url);
    call(&http_service::RUN).succeeds();
    let sent = service.calls().remove(0);
    assert_eq!([&sent.path, &sent.headers["x-key"]], ["/?token=first-one", "second-one"]);

    call(&["--trust", "add-test", "F", "--input", "in.jsonl", "--call", "get"]).succeeds();
    project.call(&["test"]).exits(0, "1 passed");
    assert!(!exported(&project).contains("-one"));
}

#[test]
fn one_refusal_asks_for_the_host_and_the_secret_in_a_parameter() {
    let parameters = json!({"Db": {"type": "text", "default": "postgres://ann:${secret.P}@127.0.0.1:1/shop"}});
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Row", "properties": {"A": "text"}},
        {"type": "data_set", "name": "T", "class": "Row", "kind": "table", "connection": "${Db}", "parameters": parameters},
    ]));
    project.call(&["browse", "T"]).exits(1, "${secret.P}").exits(1, "postgres://127.0.0.1:1");
}

#[test]
fn an_export_says_where_an_imported_rule_has_a_password() {
    let connection = "postgres://ann:wren@db/shop";
    let project = Project::with_rules(json!([{"type": "data_set", "name": "Db", "connection": connection}]));
    let export = project.ok(&["export"]).exits(0, "password that is written out in Db > connection");
    assert!(export.stdout.contains(connection));
}

#[test]
fn a_token_that_a_service_returns_is_not_kept_in_a_test() {
    for reply in [r#"{"Next": "x", "auth": {"access_token": "eyJ0\/k3n+one"}}"#, "access_token=eyJ0%2Fk3n%2Bone&a=1"] {
        let service = Service::start(move |call, _| ok(if call.path == "/login" { reply } else { "welcome" }));
        let url = |path: &str| format!("{}{path}", service.url);
        let shapes = json!([
            {"id": "login", "kind": "http", "from": "in", "url": url("/login"), "response_into": ".Text"},
            {"id": "use", "kind": "http", "from": "login", "url": url("/use"), "response_into": ".Answer"}]);
        let project = Project::with_rules(http_service::flow(shapes, json!("use")));
        http_service::write_input(&project, &http_service::jobs(["a"]));
        let added =
            project.ok(&["--trust", "add-test", "F", "--input", "in.jsonl", "--call", "login", "--call", "use"]);
        project.call(&["test"]).exits(0, "1 passed");
        let rules: Value = serde_json::from_str(&exported(&project)).unwrap();
        assert!(!rules.to_string().contains("k3n") && !added.stderr.contains("note:"), "{rules} {added:?}");
        assert_eq!(rules["rules"][3]["expected"][0]["Answer"], "welcome");
    }
}
