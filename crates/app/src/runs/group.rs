//! Names the runs that do the same work, so that they can share a stream.

use std::sync::Arc;

use flowloom_datasets::Group;
use flowloom_engine::Job;
use flowloom_model::Rule;
use flowloom_records::mix_text;
use serde_json::Value;

use super::pinned::Setup;

/// What changes no record, and so may differ between machines.
const COSMETIC: [&str; 4] = ["layout", "label", "description", "samples"];

/// There is none for a run that must see all records itself.
pub fn group_of(job: &Job, flow: &Rule, rules: &[Arc<Rule>], setup: &Setup) -> Option<Group> {
    if !setup.is_real_time() || job.holds_records() {
        return None;
    }
    let definition = |rule: &Arc<Rule>| {
        let kept = rule.body.clone().into_iter().filter(|(key, _)| !COSMETIC.contains(&key.as_str()));
        let mut body = Value::Object(kept.collect());
        body.sort_all_objects();
        body.to_string()
    };
    let mut parts: Vec<String> = rules.iter().map(definition).collect();
    parts.sort();
    parts.extend(setup.options.parameters.iter().map(|(name, value)| format!("{name}={value}\0")));
    let work = parts.iter().fold(0, |hash, part| mix_text(hash, part));
    Some(Group { flow: flow.name().into(), work, restarts: setup.restarts })
}
