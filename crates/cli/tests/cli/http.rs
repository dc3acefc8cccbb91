//! The HTTP shape, against a service that misbehaves.

use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};
use crate::http_service::{Act, RUN, Service, flow, jobs, ok, picked, run, write_input};
use crate::runs_support::with;
use crate::served::{Running, Server};

fn calling(url: &str, settings: Value) -> Project {
    let shape = with(json!({"id": "call", "kind": "http", "from": "in", "url": url}), settings);
    Project::with_rules(flow(json!([shape]), json!("call")))
}

fn misbehaving(elsewhere: String) -> Service {
    Service::start(move |call, _| match call.path.split('?').next().unwrap() {
        "/fail" => Act::Reply(500, format!("{call:?}")),
        "/hang" => Act::Hang,
        "/reset" => Act::Reset,
        "/near" => Act::Redirect("/moved".into()),
        "/far" => Act::Redirect(elsewhere.clone()),
        "/huge" => Act::Flood((16 << 20) + 1),
        _ => ok("error"),
    })
}

#[test]
fn with_a_status_every_reply_is_a_result_and_each_record_is_called_once() {
    let elsewhere = Service::start(|_, _| ok(""));
    let service = misbehaving(elsewhere.url.clone());
    let settings = json!({"status_into": ".Status", "response_into": ".Text", "timeout": "2s"});
    let project = calling(&format!("{}/{{.ID}}", service.url), settings);
    let ids = ["hang", "fine", "fail", "reset", "near", "far", "huge"];
    let records = run(&project, &jobs(ids)).exits(3, "larger than 16 MB").records();
    let expected = json!([["hang", 0], ["fine", 200], ["fail", 500], ["reset", 0], ["near", 200], ["far", 307]]);
    assert_eq!(picked(&records, &["ID", "Status"]), expected);
    assert_eq!(picked(&records[..2], &["Text"]), json!([[null], ["error"]]));
    assert_eq!(ids.map(|id| service.keys(&format!("/{id}")).len()), [1; 7]);
    assert!(elsewhere.calls().is_empty());
}

#[test]
fn without_a_status_all_but_success_fails_and_no_message_has_a_secret() {
    let service = misbehaving(Service::start(|_, _| ok("")).url);
    let settings = json!({"headers": {"Authorization": "Bearer ${secret.TOKEN}"}, "timeout": "2s"});
    let project = calling(&format!("{}/{{.ID}}?key=${{secret.TOKEN}}", service.url), settings);
    write_input(&project, &jobs(["fine", "fail", "hang", "reset", "far"]));
    let mut command = project.command(&[&RUN[..], &["--report", "report.json"]].concat());
    let outcome = Outcome::from(command.env("FLOWLOOM_SECRET_TOKEN", "s3cr3t-value").output().unwrap());
    let outcome = outcome.exits(3, "?key=${secret.TOKEN} answered with status 500").exits(3, "timed out after 2s");
    assert_eq!(picked(&outcome.records(), &["ID"]), json!([["fine"]]));
    assert!(service.calls().iter().all(|call| call.headers["authorization"] == "Bearer s3cr3t-value"));
    assert!(
        !format!("{outcome:?}{}{}", project.read("report.json"), project.ok(&["export"]).stdout).contains("s3cr3t")
    );
}

#[test]
fn a_secret_that_a_reply_repeats_is_hidden_also_when_escaped_or_long() {
    let service = Service::start(|call, _| ok(&call.headers["authorization"]));
    let shapes = json!([
        {"id": "call", "kind": "http", "from": "in", "url": service.url, "response_into": ".Text",
         "headers": {"Authorization": "Bearer ${secret.TOKEN}"}},
        {"id": "read", "kind": "set", "from": "call", "set": {".Tries": "to_integer(.Text)"}},
    ]);
    let project = Project::with_rules(flow(shapes, json!("read")));
    write_input(&project, &jobs(["a"]));
    for secret in [r#"s3cr3t"\x"#.into(), "s3cr3t\n".into(), format!("s3cr3t{}", "x".repeat(200))] {
        let mut command = project.command(&[&RUN[..], &["--report", "report.json"]].concat());
        let outcome = Outcome::from(command.env("FLOWLOOM_SECRET_TOKEN", secret).output().unwrap());
        let said = format!("{:?}{}", outcome.exits(3, "Bearer ${secret.TOKEN}"), project.read("report.json"));
        assert!(!said.contains("s3cr3t"), "{said}");
    }
}

#[test]
fn a_reply_is_read_in_its_charset_and_without_its_byte_order_mark() {
    let service = Service::start(|call, _| match &*call.path {
        "/latin" => Act::Typed("application/json; charset=ISO-8859-1", b"{\"Next\": \"caf\xe9\"}"),
        _ => ok("\u{feff}{\"Next\": \"café\"}"),
    });
    let project = calling(&format!("{}/{{.ID}}", service.url), json!({"response_into": ".Page"}));
    let records = run(&project, &jobs(["latin", "marked"])).succeeds().records();
    assert_eq!([&records[0]["Page"]["Next"], &records[1]["Page"]["Next"]], ["café"; 2]);
    assert_eq!(service.calls()[0].headers["accept-encoding"], "identity");
}

#[test]
fn an_empty_value_never_turns_an_item_into_its_collection() {
    let service = Service::start(|_, _| ok(""));
    let delete =
        |path: &str| run(&calling(&format!("{}{path}", service.url), json!({"method": "DELETE"})), &jobs([""]));
    for path in ["/items/{.ID}", "/items/{.ID}/notes", "/items/{.ID}?force=1"] {
        delete(path).exits(3, ".ID is empty");
    }
    delete("/items/{.ID}{1}{.ID}?q={.ID}").succeeds();
    assert_eq!(service.calls().into_iter().map(|call| call.path).collect::<Vec<_>>(), ["/items/1?q="]);
}

#[test]
fn a_record_that_two_paths_bring_through_a_sort_has_two_keys() {
    let service = Service::start(|_, _| ok(""));
    let shapes = json!([
        {"id": "a", "kind": "set", "from": "in", "set": {".Tries": "1"}},
        {"id": "b", "kind": "set", "from": "in", "set": {".Tries": "2"}},
        {"id": "sort", "kind": "sort", "from": ["a", "b"], "by": [{"value": ".Tries"}]},
        {"id": "call", "kind": "http", "from": "sort", "url": service.url},
    ]);
    let project = Project::with_rules(flow(shapes, json!("call")));
    write_input(&project, &jobs(0..4));
    for size in ["1", "3", "100"] {
        project.ok(&[&RUN[..], &["--batch-size", size]].concat());
    }
    assert_eq!(service.keys("/").into_iter().collect::<HashSet<_>>().len(), 3 * 8);
}

#[test]
fn values_stay_within_their_part_of_the_url_and_their_header() {
    let service = Service::start(|_, _| ok(""));
    let settings = json!({"method": "GET", "headers": {"X-Note": "{{{.Text}}}"}});
    let project = calling(&format!("{}/a/{{.ID}}?q={{concat(.Text, \"}}\")}}", service.url), settings);
    let records =
        [("é/b?c#d", "x&y=1"), ("..", ""), ("a", "x\r\nEvil: 1")].map(|(id, text)| json!({"ID": id, "Text": text}));
    run(&project, &[&records[..], &[json!({})]].concat())
        .exits(3, "only dots")
        .exits(3, "line break")
        .exits(3, "is null");
    let [call] = &service.calls()[..] else { panic!("{:?}", service.calls()) };
    assert_eq!([&call.method, &call.path, &call.body], ["GET", "/a/%C3%A9%2Fb%3Fc%23d?q=x%26y%3D1%7D", ""]);
    assert_eq!(call.headers["x-note"], "{x&y=1}");
}

#[test]
fn the_body_is_a_field_or_built_from_fields_or_the_whole_record() {
    let service = Service::start(|_, _| ok(""));
    for settings in [json!({"json_field": ".Text"}), json!({"fields": {"a b": ".Text", "n": "1 + 1"}}), json!({})] {
        run(&calling(&service.url, settings), &[json!({"ID": "1", "Text": "[\"x\"]"})]).succeeds();
    }
    let bodies: Vec<String> = service.calls().into_iter().map(|call| call.body).collect();
    let whole = r#"{"ID":"1","Text":"[\"x\"]","Tries":null,"Page":null}"#;
    assert_eq!(bodies, [r#"["x"]"#, r#"{"a b":"[\"x\"]","n":2}"#, whole]);
    assert_eq!(service.keys("/").into_iter().collect::<HashSet<_>>().len(), 3);
    assert_eq!(service.calls()[0].headers["content-type"], "application/json");
}

#[test]
fn calls_overlap_up_to_the_concurrency_and_records_keep_their_order() {
    static BUSY: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
    let service = Service::start(|call, _| {
        BUSY[1].fetch_max(BUSY[0].fetch_add(1, SeqCst) + 1, SeqCst);
        std::thread::sleep(Duration::from_millis(if call.path.ends_with('0') { 60 } else { 10 }));
        BUSY[0].fetch_sub(1, SeqCst);
        ok(&call.path[1..])
    });
    let project = calling(&format!("{}/{{.ID}}", service.url), json!({"response_into": ".Text", "concurrency": 4}));
    let records = run(&project, &jobs(0..100)).succeeds().records();
    assert_eq!(picked(&records, &["Text"]), picked(&jobs(0..100), &["ID"]));
    assert!((2..=4).contains(&BUSY[1].load(SeqCst)));
}

#[test]
fn a_rate_spaces_the_calls() {
    let service = Service::start(|_, _| ok(""));
    let (project, started) = (calling(&service.url, json!({"rate": "20/s"})), Instant::now());
    run(&project, &jobs(0..21)).succeeds();
    assert!(started.elapsed() >= Duration::from_millis(950));
}

#[test]
fn pages_follow_each_other_up_to_the_limit_and_stay_with_their_host() {
    let elsewhere = Service::start(|_, _| ok("{}"));
    let away = elsewhere.url.clone();
    let service = Service::start(move |call, _| {
        let (id, page) = call.path[1..].split_once('/').unwrap();
        let page: u64 = page.parse().unwrap();
        match (id, page) {
            ("short", 2) => ok(json!({"Items": [2]})),
            ("away", _) => ok(json!({"Next": away})),
            ("html", _) => ok("<p>"),
            _ => ok(json!({"Items": [page], "Next": (page + 1).to_string()})),
        }
    });
    let settings = json!({"method": "GET", "response_into": ".Page", "next_url": ".Page.Next", "max_pages": 3});
    let project = calling(&format!("{}/{{.ID}}/1", service.url), settings);
    let records =
        run(&project, &jobs(["endless", "away", "html", "short"])).exits(3, "another host").exits(3, "is not JSON");
    let pages: Value = records.records().iter().map(|page| json!([page["ID"], page["Page"]["Items"][0]])).collect();
    assert_eq!(pages, json!([["endless", 1], ["endless", 2], ["endless", 3], ["short", 1], ["short", 2]]));
    let keys: HashSet<String> = service.calls().iter().map(|call| call.headers["idempotency-key"].clone()).collect();
    assert_eq!((service.calls().len(), keys.len(), elsewhere.calls().len()), (7, 7, 0));
}

#[test]
fn no_host_is_contacted_without_permission_and_a_preview_calls_only_when_told_to() {
    let service = Service::start(|_, _| ok(""));
    let port = service.url.rsplit(':').next().unwrap();
    let shapes = json!([
        {"id": "a", "kind": "http", "from": "in", "url": service.url, "status_into": ".Status"},
        {"id": "b", "kind": "http", "from": "a", "url": format!("http://{{.ID}}:{port}/"), "headers": {"A": "${secret.S}"}},
    ]);
    let mut rules = flow(shapes, json!("b"));
    rules[2]["samples"] = json!(jobs(["127.0.0.1"]));
    let project = Project::with_rules(rules);
    write_input(&project, &jobs(["127.0.0.1"]));
    let open_host = format!("any host that fits http://{{…}}:{port}");
    project.call(&RUN[1..]).exits(1, &service.url).exits(1, &open_host).exits(1, "${secret.S}");
    assert_eq!(
        picked(&project.records(&["--trust", "preview", "F", "b", "--input", "in.jsonl"]), &["Status"]),
        json!([[null]])
    );
    assert!(service.calls().is_empty());

    let server = Server::start(&project, &[]);
    server.call("trust", json!({"asks": [service.url]}));
    project.call(&RUN[1..]).exits(1, &open_host);
    let request =
        json!({"id": server.id_of("F"), "shape": "b", "offset": 0, "limit": 9, "parameters": {}, "ticket": "t"});
    let preview = server.call("preview", with(request, json!({"live_calls": ["a"]})));
    assert!(preview["output"]["records"][0].as_str().unwrap().contains(r#""Status":200"#));
    assert_eq!(service.calls().len(), 1);
}

#[test]
fn the_examples_run_against_the_stand_in_service() {
    let project = Project::new();
    let mut stand_in = Running(
        project.command(&["demo-server", "--port", "0"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap(),
    );
    let base = format!("Base={}", BufReader::new(stand_in.0.stdout.take().unwrap()).lines().next().unwrap().unwrap());
    for (example, flow) in [("cache-load", "LoadCache"), ("unreliable-post", "SendOrders")] {
        project.ok(&["-p", example, "import", &format!("{}/../../flows/{example}", env!("CARGO_MANIFEST_DIR"))]);
        project.ok(&["-p", example, "--trust", "run", flow, "--param", &base]);
    }
    assert_eq!(project.records(&["-p", "cache-load", "browse", "CustomerCache"]).len(), 60);
    let given_up =
        picked(&project.records(&["-p", "unreliable-post", "browse", "GivenUp"]), &["Order", "Status", "Tries"]);
    assert_eq!(given_up, json!([[13, 503, 3], [17, 200, 3], [26, 503, 3], [34, 200, 3], [39, 503, 3]]));
    assert_eq!(project.records(&["-p", "unreliable-post", "browse", "Sent"]).len(), 35);
}

#[test]
fn the_copies_of_a_united_record_have_keys_of_their_own_when_a_batch_goes_in_parts() {
    let call = |from: &str| json!({"id": "call", "kind": "http", "from": from, "url": "${Url}"});
    let long = |from: Value| json!({"id": "long", "kind": "set", "from": from, "set": {".Text": "concat(.ID, .Text)"}});
    let (same, both) =
        (json!({"id": "same", "kind": "filter", "from": "in", "condition": "true"}), json!(["in", "same"]));
    let sort = json!({"id": "sort", "kind": "sort", "from": "long", "by": [{"value": ".Text"}]});
    let inner = json!({"id": "call", "kind": "sub_flow", "from": both, "rule": "Inner"});
    // The first call keeps the caller from starting over, and the second waits beside the shape that makes the parts.
    let within = json!([with(call("in"), json!({"id": "first"})), long("first".into()), call("first")]);
    for (shapes, calls_each) in [
        (json!([same, long(both.clone()), call("long")]), 2),
        (json!([same, long(both.clone()), sort, call("sort")]), 2),
        (json!([same, inner]), 4),
    ] {
        let service = Service::start(|_, _| ok(""));
        let mut rules = flow(shapes, json!("call"));
        let inner = with(flow(within.clone(), json!(["long", "call"]))[2].take(), json!({"name": "Inner"}));
        rules.as_array_mut().unwrap().push(inner);
        let project =
            Project::with_rules(rules.to_string().replace("${Url}", &format!("{}/", service.url)).parse().unwrap());
        write_input(&project, &Vec::from_iter((0..9).map(|id| json!({"ID": id.to_string(), "Text": "x".repeat(500)}))));
        project.ok(&[&RUN[..], &["--memory-limit", "1kB"]].concat());
        assert_eq!(HashSet::<String>::from_iter(service.keys("/")).len(), 9 * calls_each);
    }
}
