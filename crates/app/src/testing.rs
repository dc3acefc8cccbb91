//! Which tests belong to which rules, and what-if between two versions of a rule.

use std::collections::HashSet;
use std::sync::Arc;

use flowloom_engine::compare::{Comparison, WhatIf};
use flowloom_engine::testing::{RULE_TYPE, TestStatus, subject_of};
use flowloom_engine::{Checker, Control};
use flowloom_model::{Catalog, Result, Rule, bail};

use crate::Project;
use crate::history::Version;
use crate::project::{overriding, with_all_used};
use crate::runs::Request;

/// In the order of their names, without those that another version overrides.
pub fn all_tests(catalog: &Catalog) -> Vec<Arc<Rule>> {
    let tests = catalog.rules().iter().filter(|rule| rule.rule_type() == RULE_TYPE);
    let mut tests: Vec<Arc<Rule>> = tests.filter(|test| overriding(catalog, test).is_none()).cloned().collect();
    tests.sort_by(|a, b| a.key().cmp(&b.key()));
    tests
}

/// The rules, all that they use, and the tests of all those. This is what travels together.
pub fn with_tests(checker: &Checker, catalog: &Catalog, roots: &[Arc<Rule>]) -> Vec<Arc<Rule>> {
    let mut rules = with_all_used(checker, roots);
    let ids: HashSet<&String> = rules.iter().map(|rule| &rule.id).collect();
    let is_among = |subject: &Arc<Rule>| ids.contains(&subject.id);
    let tests: Vec<_> =
        all_tests(catalog).into_iter().filter(|it| subject_of(catalog, it).is_some_and(is_among)).collect();
    rules.extend(tests);
    with_all_used(checker, &rules)
}

/// The tests whose results a change to these rules can change. A rule that is gone may have been used by any.
pub fn affected_by(checker: &Checker, catalog: &Catalog, ids: &[String]) -> Vec<Arc<Rule>> {
    let reaches_all = |id: &String| catalog.by_id(id).is_none_or(|rule| rule.rule_type() == "project");
    let mut tests = all_tests(catalog);
    if !ids.iter().any(reaches_all) {
        tests.retain(|test| checker.uses(test).iter().any(|used| ids.contains(&used.id)));
    }
    tests
}

/// Runs the tests among these rules, and gives how many there are.
pub(crate) fn require_passing(catalog: &Catalog, rules: &[Arc<Rule>]) -> Result<usize> {
    let (checker, control) = (Checker::new(catalog), Control::default());
    let tests = rules.iter().filter(|rule| rule.rule_type() == RULE_TYPE);
    let outcomes: Vec<_> = tests.map(|test| checker.run_test(test, &control).outcome).collect();
    let failing = outcomes.iter().filter(|outcome| outcome.status != TestStatus::Passed);
    let lines: String = failing.map(|outcome| format!("\n  {}: {}", outcome.name, outcome.summary)).collect();
    if !lines.is_empty() {
        bail!("nothing was promoted, because not all tests pass:{lines}");
    }
    Ok(outcomes.len())
}

/// What to compare, besides the rule.
pub struct Question<'a> {
    pub versions: [Version; 2],
    pub audience: Option<&'a str>,
    /// The id of the flow that gives the records, where several use the rule.
    pub flow: Option<&'a str>,
    pub keys: &'a [String],
    /// How many changed, added and removed records are given for a destination, of each.
    pub kept: usize,
}

impl Project {
    pub fn compare(
        &self,
        rule_id: &str,
        asked: &Question<'_>,
        request: &Request,
        control: &Control,
    ) -> Result<Comparison> {
        let Question { versions: [before, after], audience, flow, keys, kept } = *asked;
        let name = |version| match version {
            Version::Draft => "in the unsaved edits".into(),
            Version::Saved => "in the saved version".into(),
            Version::Revision(number) => format!("in revision {number}"),
        };
        let at = |version| -> Result<Arc<Catalog>> {
            let catalog = self.catalog_at(rule_id, version)?;
            Ok(flow.map_or_else(|| catalog.clone(), |flow| Arc::new(flowloom_engine::fed_by(&catalog, flow))))
        };
        let (earlier, later) = (at(before)?, at(after)?);
        let versions = [(&*earlier, name(before)), (&*later, name(after))];
        let what_if = WhatIf { rule_id, versions, audience, is_given: request.gives_records(), keys, kept };
        self.runs().compare(&what_if, request, control)
    }
}
