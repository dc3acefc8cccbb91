//! What the editor of a text analyzer asks: one text's findings, and how well the intents are learned.

use std::sync::Arc;

use flowloom_model::{Error, Result, Rule, Schema, bail};
use flowloom_records::host::Host;
use flowloom_text::{IntentAccuracy, KeywordMark, Reading};
use serde::Serialize;

use super::Blueprint;
use crate::checker::{Checker, refuse};
use crate::exec::{Control, RunOptions, Setup, set_up};
use crate::plan::{Node, Plan, Port, Task, Work};

#[derive(Debug, Clone, Serialize, ts_rs::TS)]
pub struct TextTrial {
    pub text: String,
    pub reading: Reading,
    pub keywords: Vec<KeywordMark>,
}

impl Checker<'_> {
    pub fn try_text(&self, rule: &Arc<Rule>, text: &str, host: &dyn Host, control: &Control) -> Result<TextTrial> {
        self.with_analyzer(rule, host, control, |blueprint, setup, examples| {
            let analyzer = blueprint.start(setup, examples)?;
            Ok(TextTrial {
                text: text.into(),
                reading: analyzer.read(&[text])?.remove(0),
                keywords: analyzer.keyword_marks(text),
            })
        })
    }

    pub fn intent_accuracy(&self, rule: &Arc<Rule>, host: &dyn Host, control: &Control) -> Result<IntentAccuracy> {
        self.with_analyzer(rule, host, control, |blueprint, setup, examples| {
            let examples = examples.ok_or_else(|| Error::new(format!("{} has no intents", rule.name())))?;
            blueprint.teacher(setup, examples)?.accuracy()
        })
    }

    fn with_analyzer<T>(
        &self,
        rule: &Arc<Rule>,
        host: &dyn Host,
        control: &Control,
        ask: impl FnOnce(&Blueprint, &Setup<'_>, Option<Port>) -> Result<T>,
    ) -> Result<T> {
        let checked = self.checked(rule);
        refuse(rule, checked.errors())?;
        let Some(blueprint) = &checked.analyzer else { bail!("{} is not a text analyzer", rule.name()) };
        let mut plan = Plan::default();
        let examples = blueprint.inline(checked.plan.as_deref(), &mut plan, rule.name());
        let node = plan.push(Node {
            place: rule.name().into(),
            shape: None,
            within: None,
            inputs: Vec::new(),
            input: Schema::empty(),
            parameters: blueprint.parameters.clone(),
            task: blueprint.equip(Task::new(Work::Pass, Schema::empty()), examples),
        });
        set_up(&Arc::new(plan), node, host, &RunOptions::default(), control, |setup| ask(blueprint, setup, examples))
    }
}
