//! The commands behind markers, pickers and the expression editor. They see unsaved edits.

use std::sync::Arc;

use flowloom_engine::view::{Analysis, Inspection, Palette};
use flowloom_engine::{Checker, Specimen};
use flowloom_expr::{Completions, ConditionRows, FunctionHelp};
use flowloom_model::{Diagnostic, Result, Rule};
use flowloom_records::host::ParameterTexts;
use flowloom_store::project::is_locked;

use super::{App, rule_with_id};
use crate::api::RuleOverview;
use crate::project::overriding;

impl App {
    pub(super) fn with_rule<T>(&self, id: &str, work: impl FnOnce(&Checker, &Arc<Rule>) -> Result<T>) -> Result<T> {
        let catalog = self.working_set()?;
        work(&Checker::new(&catalog), rule_with_id(&catalog, id)?)
    }

    pub(crate) fn palette(&self) -> Result<Palette> {
        Ok(flowloom_engine::palette())
    }

    pub(crate) fn functions(&self) -> Result<Vec<FunctionHelp>> {
        Ok(flowloom_expr::functions())
    }

    pub(crate) fn check(&self, id: String) -> Result<Analysis> {
        self.with_rule(&id, |checker, rule| Ok(self.project()?.analyse(checker, std::slice::from_ref(rule)).remove(0)))
    }

    pub(crate) fn overview(&self) -> Result<Vec<RuleOverview>> {
        let project = self.project()?;
        let catalog = &project.snapshot()?.working;
        let analyses = project.analyse(&Checker::new(catalog), catalog.rules());
        let overviews = catalog.rules().iter().zip(analyses).map(|(rule, analysis)| {
            let errors = analysis.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
            RuleOverview {
                id: rule.id.clone(),
                errors,
                warnings: analysis.diagnostics.len() - errors,
                locked: is_locked(catalog, rule),
                overridden_by: overriding(catalog, rule).map(|winner| winner.id.clone()),
            }
        });
        Ok(overviews.collect())
    }

    pub(crate) fn problems(&self) -> Result<Vec<Diagnostic>> {
        let catalog = self.working_set()?;
        Ok(self.project()?.problems(&Checker::new(&catalog), catalog.rules()))
    }

    pub(crate) fn resolve(&self, rule_type: String, name: String, class: Option<String>) -> Result<Option<String>> {
        Ok(self.working_set()?.resolve(&rule_type, &name, class.as_deref()).map(|rule| rule.id.clone()))
    }

    pub(crate) fn inspect(&self, id: String, shape: Option<String>) -> Result<Inspection> {
        self.with_rule(&id, |checker, rule| Ok(checker.inspect(rule, shape.as_deref())))
    }

    pub(crate) fn complete(
        &self,
        id: String,
        shape: Option<String>,
        field: String,
        text: String,
        cursor: usize,
    ) -> Result<Completions> {
        self.with_rule(&id, |checker, rule| Ok(checker.complete(rule, shape.as_deref(), &field, &text, cursor)))
    }

    #[expect(clippy::too_many_arguments, reason = "they are the parameters of the command")]
    pub(crate) fn evaluate(
        &self,
        id: String,
        shape: Option<String>,
        field: String,
        text: String,
        record: String,
        customer: Option<String>,
        parameters: ParameterTexts,
    ) -> Result<Option<String>> {
        let specimen = Specimen {
            record: &record,
            customer: customer.as_deref(),
            parameters: &parameters,
            now: chrono::Utc::now().timestamp_micros(),
        };
        self.with_rule(&id, |checker, rule| checker.evaluate(rule, shape.as_deref(), &field, &text, &specimen))
    }

    pub(crate) fn condition_rows(&self, text: String) -> Result<Option<ConditionRows>> {
        Ok(flowloom_expr::condition_rows(&text))
    }

    pub(crate) fn condition_text(&self, rows: ConditionRows) -> Result<String> {
        Ok(flowloom_expr::condition_text(&rows))
    }
}
