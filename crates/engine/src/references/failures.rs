//! A test expects failures by their reasons, and those quote the names of rules and properties.

use std::sync::Arc;

use flowloom_model::Rule;
use serde_json::Value;

use super::index::Index;
use super::rename::Edits;
use crate::compare::Shift;
use crate::exec::Control;
use crate::testing::{RULE_TYPE, TestStatus};

const KEY: &str = "failures";

/// Gives the new reasons to each test that passed before, and now differs in nothing else.
pub fn follow(before: &Index<'_>, after: &Index<'_>, old_name: &str, edits: &mut Edits<'_>) {
    let has_name = |failure: &Value| {
        ["shape", "message"].iter().any(|part| failure[part].as_str().is_some_and(|text| text.contains(old_name)))
    };
    let failures = |test: &Rule| test.body.get(KEY).and_then(Value::as_array).cloned().unwrap_or_default();
    let run = |index: &Index<'_>, test: &Arc<Rule>| index.checker.run_test(test, &Control::default());
    let tests = before.catalog.rules().iter().filter(|rule| rule.rule_type() == RULE_TYPE);
    for test in tests.filter(|test| failures(test).iter().any(has_name)) {
        let Some(report) = after.catalog.by_id(&test.id).map(|renamed| run(after, renamed)) else { continue };
        let reasons = report.accepted.as_ref().and_then(|settings| settings.get(KEY)?.as_array());
        if let Some(reasons) = reasons.filter(|reasons| reasons.len() == failures(test).len())
            && report.outcome.status == TestStatus::Failed
            && report.records.iter().all(|pair| pair.shift == Shift::Same)
            && run(before, test).outcome.status == TestStatus::Passed
        {
            edits.body(test).insert(KEY.into(), reasons.clone().into());
        }
    }
}
