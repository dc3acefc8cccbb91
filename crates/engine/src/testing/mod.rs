//! Tests as rules. A test runs the preview of one shape on its own input, in a world that it holds itself.

mod check;
pub(crate) mod harness;
mod input;
mod needed;
mod proof;
mod record;
mod recorder;
mod replay;
mod rig;
mod settings;
mod verdict;

use std::sync::Arc;

use flowloom_model::rule::RuleHeader;
use flowloom_model::{Error, Result, Rule};

pub(crate) use self::check::check;
pub use self::check::subject_of;
pub use self::needed::AskedKeys;
pub use self::record::{RecordedTest, Recording};
use self::rig::Rig;
pub(crate) use self::rig::calling_shapes;
pub use self::settings::SUBJECTS;
pub(crate) use self::settings::Test;
pub use self::verdict::{TestOutcome, TestReport, TestStatus};
use crate::checker::{Checker, refuse};
use crate::exec::Control;
use crate::view::RecordView;

pub const RULE_TYPE: &str = "test";
pub(crate) const STARTER: &str = r#"{"input": [], "expected": []}"#;

impl Checker<'_> {
    /// It needs no host, and so can reach nothing outside the rules.
    pub fn run_test(&self, test: &Arc<Rule>, control: &Control) -> TestReport {
        let mut report = TestReport::broken(&test.id, test.name());
        if let Err(reason) = self.fill_in(&mut report, test, control) {
            report.outcome.summary = reason.to_string();
        }
        report
    }

    fn fill_in(&self, report: &mut TestReport, rule: &Arc<Rule>, control: &Control) -> Result<()> {
        let subject = subject_of(self.catalog, rule);
        report.outcome.subject = subject.map(|subject| subject.id.clone());
        report.outcome.shape = rule.text("shape").map(Into::into);
        let test: Option<Test> = flowloom_model::settings::read(&rule.body, RuleHeader::KEYS, &mut Vec::new());
        let rig = subject.zip(test.as_ref()).map(|(subject, test)| Rig::new(self, subject, rule.class(), test));
        if let Some((subject, test)) = subject.zip(test.as_ref()) {
            let lists = check::record_lists(self, test, subject, rig.as_ref().and_then(|rig| rig.as_ref().ok()));
            report.lists = lists.into_iter().map(|(field, schema, _)| (field, RecordView::of(&schema))).collect();
        }
        refuse(rule, self.checked(rule).errors())?;
        let (test, rig) = test.zip(rig).ok_or_else(|| Error::new(format!("{} is not a test", rule.name())))?;
        let rig = rig?;
        report.outcome.shape.clone_from(&rig.shape);
        let result = replay::replay(self.catalog, &rig, &test, control)?;
        report.judge(&test, rig.schema(), rig.is_ordered(), &result);
        Ok(())
    }
}
