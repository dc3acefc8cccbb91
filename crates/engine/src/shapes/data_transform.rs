use flowloom_model::fields::{Arguments, RuleRef};
use flowloom_model::steps::Step;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Shape, ShapeKind, ShapeSite, set};
use crate::plan::Task;
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<DataTransform>("data_transform", "Transform", "list-tree", Family::Change)
    .starting_as(r#"{"steps": []}"#);

/// Changes each record in steps, with conditions and loops over lists.
#[derive(Deserialize, JsonSchema)]
struct DataTransform {
    #[schemars(extend("x-widget" = "steps", "x-one-of" = "definition"))]
    steps: Option<Vec<Step>>,
    /// A data transform that other flows can use too.
    #[schemars(extend("x-rule" = "data_transform", "x-one-of" = "definition"))]
    rule: Option<RuleRef>,
    /// Values for the transform's parameters.
    #[serde(default)]
    #[schemars(extend("x-when" = {"rule": [true]}))]
    parameters: Arguments,
}

impl Shape for DataTransform {
    fn summary(&self) -> String {
        match (&self.rule, self.steps.as_ref().map_or(0, Vec::len)) {
            (Some(rule), _) => rule.to_string(),
            (None, 1) => "1 step".into(),
            (None, count) => format!("{count} steps"),
        }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        site.at_most_one(&[("rule", self.rule.is_some()), ("steps", self.steps.is_some())])?;
        site.at_most_one(&[("steps", self.steps.is_some()), ("parameters", !self.parameters.0.is_empty())])?;
        let scope = site.input_scope();
        Some(set::running(match &self.steps {
            Some(steps) => site.compiler.steps("steps", steps, &scope),
            None => {
                let name = self.rule.as_deref().unwrap_or_default();
                site.opens("data_transform", name);
                site.compiler.transform("rule", name, "parameters", &self.parameters, &scope)
            }
        }))
    }
}
