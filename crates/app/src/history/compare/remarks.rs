//! What a user must know of a merge that has no conflict.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use flowloom_engine::Checker;
use flowloom_model::rule::RuleKey;
use flowloom_model::{Catalog, JsonObject, Rule};

use super::graph::Graph;
use super::value::{title_of, within};

/// The shapes that got a new id, and the errors that neither side has by itself.
pub fn remarks(merged: &[JsonObject], sides: [&[JsonObject]; 2]) -> Vec<String> {
    let ids = |rule: &JsonObject| Graph::of(rule).into_iter().flat_map(|graph| graph.shapes).map(|(id, _)| id);
    let mut remarks = Vec::new();
    let by_key = sides.map(|side| side.iter().map(|rule| (RuleKey::of(rule), rule)).collect::<HashMap<_, _>>());
    for rule in merged {
        let versions: Vec<&JsonObject> =
            by_key.iter().filter_map(|side| side.get(&RuleKey::of(rule)).copied()).collect();
        let known: HashSet<String> = versions.iter().flat_map(|version| ids(version)).collect();
        let new = ids(rule).filter(|id| versions.len() == 2 && !known.contains(id));
        let title = title_of(rule);
        remarks.extend(new.map(|id| format!("{title}: both sides added a shape with one id, so theirs is now {id}")));
    }
    let known: HashSet<String> = sides.into_iter().flat_map(errors).map(|(_, message)| message).collect();
    let new = errors(merged).into_iter().filter(|(_, message)| !known.contains(message));
    remarks.extend(new.map(|(place, message)| format!("{place} has an error that neither side had: {message}")));
    remarks
}

/// Each with its place.
fn errors(rules: &[JsonObject]) -> Vec<(String, String)> {
    let rule = |(id, body): (usize, &JsonObject)| Arc::new(Rule { id: id.to_string(), body: body.clone() });
    let catalog = Catalog::new(rules.iter().enumerate().map(rule).collect());
    let (checker, mut errors) = (Checker::new(&catalog), Vec::new());
    for rule in catalog.rules() {
        let (title, markers) = (title_of(&rule.body), checker.check(rule).diagnostics);
        for error in markers.into_iter().filter(|it| it.is_error() && it.code != "rule_has_errors") {
            let place = error.shape.map_or_else(|| title.clone(), |id| within(&title, &format!("shape {id}")));
            errors.push((place, error.message));
        }
    }
    errors
}
