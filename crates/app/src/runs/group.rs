//! Names the runs that do the same work, so that they can share a stream.

use std::sync::Arc;

use flowloom_model::Rule;
use flowloom_records::mix_text;
use serde_json::Value;

use super::pinned::Setup;

/// What may differ between machines that do the same work. The client is often just a folder's name.
const INCIDENTAL: [&str; 5] = ["layout", "label", "description", "samples", "client"];

/// A hash of the rules, the target among them, and the parameters.
pub fn work_of(rules: &[Arc<Rule>], setup: &Setup) -> u64 {
    let definition = |rule: &Arc<Rule>| {
        let kept = rule.body.clone().into_iter().filter(|(key, _)| !INCIDENTAL.contains(&key.as_str()));
        let mut body = Value::Object(kept.collect());
        body.sort_all_objects();
        body.to_string()
    };
    let mut parts: Vec<String> = rules.iter().map(definition).collect();
    parts.sort();
    parts.extend(setup.options.parameters.iter().map(|(name, value)| format!("{name}={value}\0")));
    parts.iter().fold(0, |hash, part| mix_text(hash, part))
}
