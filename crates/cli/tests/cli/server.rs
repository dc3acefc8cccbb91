use serde_json::{Value, json};

use crate::harness::Project;
use crate::served::{Server, eventually};

#[test]
fn only_the_page_with_the_token_reaches_the_api() {
    let project = Project::new();
    let server = Server::start(&project, &["-p", "."]);
    let own_origin = format!("http://{}", server.host);
    let expectations = [
        (("Origin", own_origin.as_str()), "200"),
        (("Authorization", ""), "401"),
        (("Authorization", "Bearer 00000000000000000000000000000000"), "401"),
        (("Host", "other.example"), "403"),
        (("Origin", "http://other.example"), "403"),
        (("Origin", "null"), "403"),
    ];
    for (header, status) in expectations {
        for request in ["POST /rpc/get_project", "POST /upload?name=a.csv"] {
            assert_eq!(&server.send(request, &[header], "{}")[9..12], status, "{request} with {header:?}");
        }
    }
    assert!(server.send("GET /", &[], "").contains("content-security-policy: default-src 'self';"));
    assert_eq!(&server.send("GET /../../Cargo.toml", &[], "")[9..12], "404");
}

#[test]
fn an_upload_stays_in_the_data_folder_and_replaces_nothing() {
    let project = Project::new();
    let server = Server::start(&project, &["-p", "."]);
    let path = server.post("/upload?name=my%20file.csv", &[], "N\n7\n")["ok"].take();
    server.post("/upload?name=my%20file.csv", &[], "N\n8\n");
    assert_eq!([project.read("data/my file.csv"), project.read("data/my file_2.csv")], ["N\n7\n", "N\n8\n"]);
    let described = server.call("describe_file", json!({"path": path, "copy_in": false}));
    assert_eq!(described["rules"][1]["path"], "data/my file.csv");

    assert_eq!(server.call("require_permission", json!({"path": path})), json!(null));
    let outside = server.post("/rpc/require_permission", &[], r#"{"path": "../other.csv"}"#);
    assert!(outside["error"]["untrusted"][0].as_str().unwrap().ends_with("other.csv"));

    assert!(server.post("/upload?name=..%2Fflowloom.db", &[], "x")["error"].is_object());
    let too_large = server.post("/upload?name=big.csv", &[("Content-Length", "99999999999999")], "");
    assert!(too_large["error"]["message"].as_str().unwrap().contains("16 GB at most"));
    assert_eq!(std::fs::read_dir(project.path("data")).unwrap().count(), 2);
}

#[test]
fn drafts_outlive_the_process_and_stay_out_of_the_command_line_until_saved() {
    let project = Project::new();
    let rule: Value = serde_json::from_str(r#"{"type": "x", "name": "A", "n": 12345678901234567890.10}"#).unwrap();
    let first = Server::start(&project, &["-p", "../made"]);
    first.call("put_drafts", json!({"drafts": [{"id": "a", "rule": rule}]}));
    first.call("put_workspace", json!({"workspace": {"tabs": ["a"]}}));
    drop(first);

    let second = Server::start(&project, &[]);
    let reopened = second.call("startup", json!({}))["project"].take();
    assert_eq!(reopened["rules"], json!([{"id": "a", "saved": null, "draft": rule, "deleted": false}]));
    assert_eq!(reopened["workspace"], json!({"tabs": ["a"]}));
    let export = || project.call(&["-p", "../made", "export"]);
    assert!(!export().exits(0, "unsaved edits to 1 rule").stdout.contains("\"A\""));
    second.call("save", json!({"ids": ["a"]}));
    assert!(export().stdout.contains("12345678901234567890.10"));
}

#[test]
fn an_import_from_the_command_line_reaches_an_open_designer() {
    let when = |condition: &str| json!([{"type": "when", "name": "W", "condition": condition}]);
    let project = Project::with_rules(when("true"));
    let server = Server::start(&project, &[]);
    assert_eq!(server.call("overview", json!({}))[0]["errors"], 0);
    project.import(when("1 +")).succeeds();
    assert_eq!(server.call("overview", json!({}))[0]["errors"], 1);
}

#[test]
fn every_example_opens_as_a_fresh_copy_with_no_marker_and_runs() {
    let project = Project::new();
    let server = Server::start(&project, &[]);
    let examples = server.call("startup", json!({}))["examples"].take();
    let results = [
        ("order-desk", "Invoices"),
        ("card-fraud", "Suspicions"),
        ("customer-360", "Profiles"),
        ("dropped-calls", "Alerts"),
        ("headless-decisioning", "InteractionHistory"),
        ("message-triage", "Complaint"),
        ("sales-report", "BestSellers"),
    ];
    // These run where the stand-in service is tested.
    let calling = ["cache-load", "unreliable-post"];
    assert_eq!(examples.as_array().unwrap().len(), results.len() + calling.len());
    for name in calling {
        server.call("open_example", json!({"name": name}));
        assert_eq!(server.call("problems", json!({})), json!([]), "{name}");
    }
    for (name, result) in results {
        let first = server.call("open_example", json!({"name": name}));
        let opened = server.call("open_example", json!({"name": name}));
        assert_ne!(first["path"], opened["path"]);
        assert_eq!(server.call("problems", json!({})), json!([]), "{name}");
        let rules = opened["rules"].as_array().unwrap();
        let flow = rules.iter().find(|entry| entry["saved"]["type"] == "data_flow").unwrap();
        let folder = opened["path"].as_str().unwrap();
        let run = server.call("start_run", json!({"id": flow["id"], "parameters": {}, "checkpoint_every": "100ms"}));
        eventually(|| !project.records(&["-p", folder, "browse", result]).is_empty());
        if run["kind"] == "real_time" {
            server.call("stop_run", json!({"run": run["id"]}));
        }
        eventually(|| server.call("get_run", json!({"run": run["id"]}))["status"] != "running");
        assert_eq!(server.call("get_run", json!({"run": run["id"]}))["error"], Value::Null, "{name}");
        assert!(run["kind"] == "real_time" || project.records(&["-p", folder, "browse", result]).len() >= 12, "{name}");
    }
}
