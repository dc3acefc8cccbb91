//! A text analyzer's examples and pretrained models, as a run meets them.

use serde_json::{Value, json};

use crate::harness::{Outcome, Project};

fn analysing(analyzer: Value) -> Project {
    let project = Project::with_rules(json!([
        {"type": "class", "name": "Mail", "properties": {"Body": "text", "Kind": "integer"}},
        {"type": "data_set", "name": "Mails", "class": "Mail", "kind": "inline", "records": [{"Body": "Refunds?"}]},
        {"type": "data_set", "name": "Examples", "class": "Mail", "kind": "file", "path": "examples.csv"},
        analyzer,
        {"type": "data_flow", "name": "F", "shapes": [
            {"id": "in", "kind": "source", "data_set": "Mails"},
            {"id": "read", "kind": "text_analyzer", "from": "in", "rule": "A", "text": ".Body", "into": ".A"},
            {"id": "out", "kind": "destination", "from": "read"},
        ]},
    ]));
    project.write("examples.csv", "Body,Kind\n");
    project
}

#[test]
fn intents_follow_their_examples() {
    let intents = json!({"data_set": "Examples", "text": ".Body", "label": ".Kind"});
    let project = analysing(json!({"type": "text_analyzer", "name": "A", "intents": intents}));
    project.call(&["run", "F"]).exits(1, "no example");
    for kind in ["1", "7"] {
        project.write("examples.csv", format!("Body,Kind\nrefund me,{kind}\ncancel it,2\nunlabelled,\n"));
        assert_eq!(project.records(&["run", "F"])[0]["A"]["Intent"], kind);
    }
}

#[test]
fn pretrained_models_need_permission_for_their_host_and_their_folder() {
    let models = json!({"sentiment": "../elsewhere"});
    let project = analysing(json!({"type": "text_analyzer", "name": "A", "model": "accurate", "models": models}));
    let run = |args: &[&str]| {
        Outcome::from(project.command(args).env("HF_HUB_OFFLINE", "1").env_remove("HF_ENDPOINT").output().unwrap())
    };
    assert!(run(&["run", "F"]).exits(1, "https://huggingface.co").stderr.contains("elsewhere"));
    run(&["run", "F", "--trust"]).exits(1, "there is no config.json");
}
