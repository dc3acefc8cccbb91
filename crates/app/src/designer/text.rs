//! The commands of the text analyzer's editor. Their tickets work as a preview's does.

use std::sync::Arc;

use flowloom_engine::{Checker, Control, IntentAccuracy, TextTrial};
use flowloom_model::{Result, Rule};
use flowloom_records::host::Host;

use super::{App, rule_with_id};

impl App {
    pub(crate) fn try_text(&self, id: String, text: String, ticket: String) -> Result<TextTrial> {
        self.ask_analyzer(&id, &ticket, |checker, rule, host, control| checker.try_text(rule, &text, host, control))
    }

    pub(crate) fn intent_accuracy(&self, id: String, ticket: String) -> Result<IntentAccuracy> {
        self.ask_analyzer(&id, &ticket, |checker, rule, host, control| checker.intent_accuracy(rule, host, control))
    }

    fn ask_analyzer<T>(
        &self,
        id: &str,
        ticket: &str,
        ask: impl FnOnce(&Checker<'_>, &Arc<Rule>, &dyn Host, &Control) -> Result<T>,
    ) -> Result<T> {
        let project = self.project()?;
        let catalog = &project.snapshot()?.working;
        let (rule, host) = (rule_with_id(catalog, id)?, project.runs().host_without_input()?);
        self.with_ticket(ticket, |control| ask(&Checker::new(catalog), rule, &host, control))
    }
}
