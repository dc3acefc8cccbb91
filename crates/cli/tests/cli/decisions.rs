//! Interaction History, stored decisions and learning, across runs and processes.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flowloom_app::runs::{CommitStep, Input, Launch, Output, Request, RunStatus, Runs};
use flowloom_engine::Control;
use flowloom_model::data_set::Interval;
use flowloom_model::{Catalog, Error, Rule, Schema};
use serde_json::{Value, json};

use crate::harness::{Outcome, Project, catalog_of};

const NOON: &str = "2020-01-10T12:00:00Z";

fn chain(rule: Value, shapes: Value) -> Value {
    let (mut rule, mut shapes) = (rule, shapes.as_array().unwrap().clone());
    for (index, shape) in shapes.iter_mut().enumerate() {
        shape["id"] = format!("s{index}").into();
        if index > 0 && shape.get("from").is_none() {
            shape["from"] = format!("s{}", index - 1).into();
        }
    }
    rule["shapes"] = shapes.into();
    rule
}

fn flow(name: &str, class: &str, shapes: Value) -> Value {
    let shapes = [vec![json!({"kind": "source"})], shapes.as_array().unwrap().clone()].concat();
    chain(json!({"type": "data_flow", "name": name, "class": class}), shapes.into())
}

fn strategy(name: &str, shapes: Value) -> Value {
    let shapes = [shapes.as_array().unwrap().clone(), vec![json!({"kind": "results"})]].concat();
    chain(json!({"type": "strategy", "name": name, "class": "Person", "subject": ".ID"}), shapes.into())
}

fn rules() -> Value {
    let save = |data_set: &str, from: &str| json!({"kind": "destination", "data_set": data_set, "from": from});
    let (offer, out) = (json!({"kind": "propositions", "rule": "Offers"}), json!({"kind": "destination"}));
    let decide = json!({"kind": "strategy", "rule": "Score", "store_for": "1d"});
    json!([
        {"type": "class", "name": "Person", "properties": {"ID": "text", "Age": "integer"}},
        {"type": "class", "name": "Reply", "properties": {
            "SubjectID": "text", "InteractionID": "text", "Name": "text", "Outcome": "text", "OutcomeTime": "datetime"}},
        {"type": "propositions", "name": "Offers", "issue": "Sales", "group": "All", "items": [{"name": "Offer"}]},
        {"type": "adaptive_model", "name": "Model", "class": "Person", "positive": ["Yes"], "negative": ["No"], "explore": false},
        strategy("Score", json!([offer, {"kind": "adaptive_model", "rule": "Model"}])),
        strategy("Past", json!([{"kind": "history", "days": 5}, {"kind": "set", "set": {".Then": ".InteractionID"}}])),
        strategy("Rest", json!([offer, {"kind": "contact_policy", "limit": 2, "days": 1, "outcomes": ["Shown"]},
            {"kind": "set", "set": {".Outcome": "\"Shown\""}}])),
        flow("Decide", "Person", json!([decide, out])),
        flow("Recall", "Person", json!([{"kind": "strategy", "rule": "Past"}, out])),
        flow("Show", "Person", json!([{"kind": "strategy", "rule": "Rest"}, save("InteractionHistory", "s1")])),
        flow("Log", "Reply", json!([save("InteractionHistory", "s0")])),
        flow("Teach", "Reply", json!([save("AdaptiveAnalytics", "s0")])),
        flow("Loop", "Person", json!([decide, {"kind": "set", "set": {".Outcome": "\"Yes\""}},
            save("AdaptiveAnalytics", "s2"), save("InteractionHistory", "s2")])),
    ])
}

fn run(project: &Project, flow: &str, records: &[Value]) -> Outcome {
    project.write_lines("in.jsonl", records);
    project.call(&["run", flow, "--input", "in.jsonl", "--now", NOON])
}

fn people(count: usize) -> Vec<Value> {
    (0..count).map(|n| json!({"ID": format!("p{n}"), "Age": n % 80})).collect()
}

fn values(records: &[Value], name: &str) -> Value {
    records.iter().map(|record| record[name].clone()).collect()
}

/// Decides for so many people, of whom the old say yes.
fn replies(project: &Project, count: usize) -> Vec<Value> {
    let reply = |(n, result): (usize, &Value)| json!({"InteractionID": result["InteractionID"], "Name": "Offer", "Outcome": if n % 80 >= 60 { "Yes" } else { "No" }});
    run(project, "Decide", &people(count)).succeeds().records().iter().enumerate().map(reply).collect()
}

fn model(project: &Project) -> Value {
    project.records(&["browse", "AdaptiveAnalytics"]).remove(0)
}

#[test]
fn history_keeps_its_order_skips_repeats_and_follows_its_retention() {
    let project = Project::with_rules(rules());
    let past = |interaction: Value, outcome: &str, day: u8| json!({"SubjectID": "p0", "InteractionID": interaction, "Outcome": outcome, "OutcomeTime": format!("2020-01-{day:02}T12:00:00Z")});
    let records = [
        past("b".into(), "Late", 9),
        past("b".into(), "Late", 10),
        past(Value::Null, "Early", 6),
        past(Value::Null, "Early", 6),
        past("a".into(), "Edge", 5),
        json!({"SubjectID": "other", "Outcome": "Now"}),
        json!({"Outcome": "Nobody"}),
    ];
    run(&project, "Log", &records).exits(3, "SubjectID");
    let browsed = || project.records(&["browse", "InteractionHistory", "--now", NOON]);
    assert_eq!(values(&browsed(), "Outcome"), json!(["Late", "Early", "Early", "Edge", "Now"]));
    assert_eq!(browsed()[4]["OutcomeTime"], NOON);
    let recalled = run(&project, "Recall", &people(2)).succeeds().records();
    assert_eq!(
        (values(&recalled, "Outcome"), values(&recalled, "Then")),
        (json!(["Early", "Early", "Late"]), json!([null, null, "b"]))
    );
    assert!(recalled[0]["InteractionID"].is_string() && recalled[0]["InteractionID"] == recalled[2]["InteractionID"]);
    project.import(json!([{"type": "project", "name": "Project", "history_retention": "2d"}])).succeeds();
    assert_eq!(values(&browsed(), "Outcome"), json!(["Late", "Now"]));
    assert!(!project.ok(&["export", "Log"]).stdout.contains(r#""type": "data_set""#));
}

#[test]
fn a_contact_policy_sees_what_its_own_run_has_written() {
    let project = Project::with_rules(rules());
    run(&project, "Show", &[people(2), people(1), people(1), people(2)].concat()).succeeds();
    assert_eq!(
        values(&project.records(&["browse", "InteractionHistory"]), "SubjectID"),
        json!(["p0", "p1", "p0", "p1"])
    );
}

#[test]
fn two_processes_that_learn_at_once_count_each_response_once() {
    let project = Project::with_rules(rules());
    let replies = replies(&project, 600);
    let start = |(name, replies): (&str, &[Value])| {
        project.write_lines(name, replies);
        let args = ["run", "Teach", "--input", name, "--now", NOON, "--checkpoint-every", "20"];
        project.command(&args).stderr(Stdio::piped()).spawn().unwrap()
    };
    for child in [("a.jsonl", &replies[..400]), ("b.jsonl", &replies[200..])].map(start) {
        Outcome::from(child.wait_with_output().unwrap()).succeeds();
    }
    assert_eq!((&model(&project)["Evidence"], &model(&project)["Positives"]), (&json!(600), &json!(140)));
    let scored = run(&project, "Decide", &[json!({"ID": "a", "Age": 20}), json!({"ID": "b", "Age": 70})]).records();
    assert!(scored[0]["Propensity"].as_f64() < Some(0.2) && scored[1]["Propensity"].as_f64() > Some(0.8), "{scored:?}");
}

#[test]
fn other_outcomes_are_counted_and_unknown_interactions_fail() {
    let project = Project::with_rules(rules());
    let mut replies = replies(&project, 3);
    (replies[1]["Outcome"], replies[2]["InteractionID"]) = ("Maybe".into(), "made-up".into());
    project.write_lines("shown.jsonl", &replies);
    project.ok(&["preview", "Teach", "s1", "--input", "shown.jsonl", "--now", NOON]);
    assert!(project.records(&["browse", "AdaptiveAnalytics"]).is_empty());
    run(&project, "Teach", &replies).exits(3, "\"made-up\" is unknown or has expired");
    assert_eq!((&model(&project)["Evidence"], &model(&project)["OtherOutcomes"]), (&json!(1), &json!(1)));
}

#[test]
fn a_model_follows_its_predictors_also_when_older_decisions_are_answered() {
    let project = Project::with_rules(rules());
    let rule = Rule { id: String::new(), body: rules()[3].as_object().unwrap().clone() };
    let predictors = || {
        let reports = Runs::new(&project.folder()).unwrap().model_reports(&Catalog::default(), &rule).unwrap();
        reports[0].report.predictors.iter().map(|predictor| predictor.name.to_string()).collect::<Vec<_>>()
    };
    let earlier = replies(&project, 160);
    run(&project, "Teach", &earlier[..80]).succeeds();
    assert_eq!(predictors(), [".Age"]);
    let mut changed = rules()[3].clone();
    changed["predictors"] = json!([".Age > 59"]);
    project.import(json!([changed])).succeeds();
    run(&project, "Teach", &[replies(&project, 80), earlier[80..].into()].concat()).succeeds();
    assert_eq!((predictors(), &model(&project)["Evidence"]), (vec![".Age > 59".to_owned()], &json!(240)));
}

struct Discard;

impl Output for Discard {
    fn write(&self, _: &Schema, _: &[u8]) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_continued_run_learns_once_and_scores_with_the_models_of_its_start() {
    let project = Project::with_rules(rules());
    run(&project, "Loop", &people(1)).succeeds();
    project.write_lines("in.jsonl", &people(30));
    let catalog = catalog_of(&rules());
    let commits = AtomicUsize::new(0);
    let runs = Runs::new(&project.folder()).unwrap().watching_commits(Arc::new(move |step| {
        let fails = step == CommitStep::Commit && commits.fetch_add(1, Ordering::Relaxed) == 1;
        if fails { Err(Error::new("the power is off")) } else { Ok(()) }
    }));
    for (launch, status) in [(Launch::New, RunStatus::Failed), (Launch::Resume, RunStatus::Completed)] {
        let (input, checkpoint_every) = (Input::File(project.path("in.jsonl")), Some(Interval::Records(10)));
        let (flow, request) = (
            catalog.resolve("data_flow", "Loop", None).unwrap(),
            Request { input, checkpoint_every, ..Request::default() },
        );
        assert_eq!(
            runs.run(&catalog, flow, launch, request, Arc::new(Discard), &Control::default()).unwrap().status,
            status
        );
    }
    let history = project.records(&["browse", "InteractionHistory"]);
    assert_eq!(values(&history[1..], "Propensity"), json!(vec![0.75; 30]));
    assert_eq!(model(&project)["Evidence"], 31);
}

#[test]
fn explain_names_the_predictors_that_counted_and_the_history_that_rests_an_offer() {
    for method in ["boosting", "bayes"] {
        let mut rules = rules();
        rules[3]["method"] = method.into();
        let project = Project::with_rules(rules);
        run(&project, "Teach", &replies(&project, 400)).succeeds();
        project.write_lines("two.jsonl", &[json!({"ID": "p0", "Age": 70}), json!({"ID": "p1", "Age": 20})]);
        let explain = |flow: &str| project.records(&["explain", flow, "--input", "two.jsonl", "--now", NOON, "--json"]);
        let at_second_shape = |story: &Value| story["steps"][1]["decision"]["offers"][0]["steps"][1].clone();
        let factors: Vec<Value> =
            explain("Decide").iter().map(|story| at_second_shape(story)["factors"][0].clone()).collect();
        assert_eq!(values(&factors, "text"), json!(["Age (70)", "Age (20)"]));
        assert!(
            factors[0]["effect"].as_f64().unwrap() > 1.0 && factors[1]["effect"].as_f64().unwrap() < 0.0,
            "{factors:?}"
        );

        run(&project, "Show", &[people(1), people(1)].concat()).succeeds();
        let rested = at_second_shape(&explain("Show")[0]);
        assert_eq!(rested["reasons"][0], r#"History has 2 Shown for Name ("Offer") in 1 day, and the limit is 2"#);
        assert_eq!(rested["outcome"], "dropped");
    }
}

#[test]
fn a_model_keeps_what_it_has_learned_through_renames_between_a_decision_and_its_response() {
    for predictors in [Value::Null, json!([".Age", ".Age > 70"])] {
        let mut rules = rules();
        rules[3]["predictors"] = predictors;
        let [plain, renamed] = [(); 2].map(|()| Project::with_rules(rules.clone()));
        let propensities = [(&plain, "Age"), (&renamed, "Years")].map(|(project, age)| {
            let replies = replies(project, 240);
            run(project, "Teach", &replies[..120]).succeeds();
            let renames = [("Person.Age", "Years"), ("Person", "Client"), ("Model", "Brain"), ("Score", "Rate")];
            for (from, to) in renames.into_iter().filter(|_| age == "Years") {
                project.ok(&["rename", from, to, "--yes"]);
            }
            run(project, "Teach", &replies[120..]).succeeds();
            let people = [20, 70].map(|years| json!({"ID": "p", age: years}));
            values(&run(project, "Decide", &people).succeeds().records(), "Propensity")
        });
        assert_eq!(propensities[0], propensities[1]);
        assert!(propensities[1][0].as_f64() < propensities[1][1].as_f64());
        assert_eq!(model(&renamed)["Evidence"], 240);
    }
}
