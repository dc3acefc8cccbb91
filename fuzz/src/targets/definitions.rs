//! A definition is refused, or it can be checked, and its export imports to the same bytes.

use flowloom_engine::Checker;
use flowloom_model::{JsonObject, definition};
use serde_json::Value;

use super::super::compare;
use super::catalog;

fn parsed(input: &[u8]) -> Option<Vec<JsonObject>> {
    definition::parse(str::from_utf8(input).ok()?).ok()
}

pub fn definition(input: &[u8]) {
    let Some(rules) = parsed(input) else { return };
    let exported = definition::write(&rules, true);
    assert_eq!(definition::write(&definition::parse(&exported).unwrap(), true), exported);
    let catalog = catalog(&rules);
    let checker = Checker::new(&catalog);
    for rule in catalog.rules() {
        let analysis = checker.check(rule);
        _ = (checker.uses(rule), checker.job(rule));
        checker.inspect(rule, analysis.shapes.last().map(|shape| shape.id.as_str()));
    }
}

/// The input is a list of three definitions: the base, ours and theirs.
pub fn merge(input: &[u8]) {
    let versions = serde_json::from_slice::<[Value; 3]>(input);
    let Ok([Some(base), Some(ours), Some(theirs)]) =
        versions.map(|all| all.map(|it| parsed(it.to_string().as_bytes())))
    else {
        return;
    };
    assert!(compare::diff(&ours, &ours).is_empty(), "a definition differs from itself");
    for changed in compare::diff(&base, &ours) {
        _ = (changed.outline(), changed.lines());
    }
    let Ok(unopposed) = compare::merge(&base, &ours, &base) else { return };
    assert!(compare::diff(&ours, &unopposed).is_empty(), "a merge with no other edit is not our edit");
    let Ok(merged) = compare::merge(&base, &ours, &theirs) else { return };
    compare::conflicts(&merged);
    for keep in [compare::Keep::Ours, compare::Keep::Theirs] {
        merged.iter().for_each(|rule| _ = compare::resolve(rule, keep));
    }
}
