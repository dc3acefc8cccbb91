//! Adaptive models: the rule, the shape that scores with them, and the data set that teaches them.

mod analytics;
mod cache;
mod report;
mod score;
mod stored;

use std::collections::HashSet;

use arrow::array::{Array, ArrayRef, AsArray};
use flowloom_expr::Expr;
use flowloom_learn::{Method, Settings};
use flowloom_model::fields::{Expression, enabled};
use flowloom_model::rule::RuleHeader;
use flowloom_model::text::times_named;
use flowloom_model::types::property_reference;
use flowloom_model::{Catalog, Edit, Fault, Field, Rule, Schema, SchemaRef, pointer};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::analytics::teaching;
pub use self::cache::ModelCache;
pub use self::report::{ContextReport, model_reports, reading};
pub use self::score::KIND;
pub use self::stored::{SCORED, Scored, stored_scores};
use super::{column, customer_scope};
use crate::checker::{Checked, Focus};
use crate::site::Site;

pub const STARTER: &str = r#"{"predictors": [], "positive": ["Clicked"], "negative": ["Ignored"]}"#;

/// Learns from responses how likely each customer is to take each proposition.
#[derive(Deserialize, JsonSchema)]
pub struct AdaptiveModel {
    /// What the model may learn from. Leave out identifiers and contact details.
    predictors: Option<Vec<Expression>>,
    /// The outcomes that count as a success, such as Clicked.
    positive: Vec<String>,
    /// The outcomes that count as a failure, such as Ignored.
    negative: Vec<String>,
    #[serde(default)]
    method: Method,
    /// Varies the propensity while evidence is little, so that new propositions get shown.
    #[serde(default = "enabled")]
    explore: bool,
    /// What a predictor was called when it was learned. A rename fills this in, so that nothing is forgotten.
    #[serde(default)]
    #[schemars(extend("x-advanced" = true))]
    learned_as: IndexMap<String, String>,
}

pub fn check(site: &mut Site<'_>, _: Focus<'_>, _: &mut Checked) {
    let customer = site.own_class().unwrap_or_else(Schema::unknown);
    site.offer("", &customer_scope(site, &customer));
    let Some(model) = AdaptiveModel::read(site) else { return };
    for (field, outcomes) in [("positive", &model.positive), ("negative", &model.negative)] {
        if outcomes.is_empty() {
            site.error("missing_setting", field, format!("Name at least one {field} outcome."));
        }
    }
    for (index, outcome) in model.negative.iter().enumerate().filter(|(_, outcome)| model.positive.contains(outcome)) {
        site.error(
            "invalid_setting",
            &pointer("negative", index),
            format!("{outcome} can't be both positive and negative."),
        );
    }
    if model.predictors.is_none() {
        let message = "Without a list of predictors, all single properties but the subject are used, identifiers and contact details too.";
        let listed = Edit::Set { field: "predictors".into(), value: model.texts(&customer, None).into() };
        site.report(Fault::warning("no_predictors", message).at("predictors").with_fix("List them", listed));
    }
    model.predictors(site, &customer, None);
}

impl AdaptiveModel {
    fn read(site: &mut Site<'_>) -> Option<Self> {
        site.read(&site.rule.body, RuleHeader::KEYS)
    }

    /// The settings of a rule, whatever faults it has besides.
    fn of(rule: &Rule) -> Option<Self> {
        flowloom_model::settings::read_part(&rule.body, &mut Vec::new())
    }

    /// The predictors' expressions, which are their names too.
    fn texts(&self, customer: &Schema, subject: Option<&str>) -> Vec<String> {
        let Some(listed) = &self.predictors else {
            let single = customer.fields.iter().filter(|field| field.ty.is_scalar());
            let references = single.map(|field| property_reference(&field.name));
            return references
                .filter(|reference| subject.is_none_or(|subject| times_named(subject, reference) == 0))
                .collect();
        };
        listed.iter().map(|text| text.0.clone()).collect()
    }

    /// The name that stored models and decisions have for a predictor.
    fn learned_name<'a>(&'a self, text: &'a str) -> &'a str {
        self.learned_as.get(text.trim()).map_or(text.trim(), String::as_str)
    }

    fn predictors(
        &self,
        site: &mut Site<'_>,
        customer: &SchemaRef,
        subject: Option<&str>,
    ) -> Option<(Vec<Expr>, Settings)> {
        let scope = flowloom_expr::Scope { parameters: Schema::empty(), ..customer_scope(site, customer) };
        let (texts, mut seen) = (self.texts(customer, subject), HashSet::new());
        let (mut values, mut fields) = (Vec::new(), Vec::new());
        for (index, text) in texts.iter().enumerate() {
            let field = pointer("predictors", index);
            let value = site.compiler.expression(&field, text, &scope);
            if !value.ty().is_scalar() {
                site.error(
                    "type_clash",
                    &field,
                    format!("A predictor must be a single value, but this is {}.", value.ty()),
                );
            } else if !seen.insert(self.learned_name(text)) {
                site.error("duplicate_name", &field, format!("{} is a predictor twice.", self.learned_name(text)));
            }
            fields.push(Field::new(self.learned_name(text), value.ty().clone()));
            values.push(value);
        }
        Some((values, Settings::new(self.method, &fields).ok()?))
    }
}

/// What a rule's models are stored under. Every version of the rule finds the same ones.
pub fn storage_key(catalog: &Catalog, rule: &Rule) -> String {
    let class = rule.class().map(|name| catalog.resolve("class", name, None).map_or(name, |class| class.stored_name()));
    serde_json::json!([rule.stored_name(), class]).to_string()
}

/// The issue, group, name, channel and direction that one model is for.
type Context<'a> = [Option<&'a str>; column::CONTEXT];
type OwnedContext = [Option<String>; column::CONTEXT];

/// `columns` start with those of a context. One with a single value stands for all rows.
fn context_at<'a>(columns: &[&'a ArrayRef], row: usize) -> Context<'a> {
    std::array::from_fn(|index| {
        let texts = columns[index].as_string_view();
        let row = if columns[index].len() == 1 { 0 } else { row };
        columns[index].is_valid(row).then(|| texts.value(row))
    })
}

fn context_key(context: &Context<'_>) -> String {
    serde_json::to_string(context).expect("texts can be written as JSON")
}

fn context_of(key: &str) -> OwnedContext {
    serde_json::from_str(key).unwrap_or_default()
}
