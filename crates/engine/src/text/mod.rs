//! The text analyzer rule. Its plan, if it has one, gives the text and the label of each example.

mod shape;
mod start;
mod trial;

use std::sync::Arc;

use flowloom_expr::{Expr, Failures, Frame};
use flowloom_model::fields::{Expression, RuleRef, Template};
use flowloom_model::rule::RuleHeader;
use flowloom_model::{Fault, Field, Result, Schema, Type, pointer};
use flowloom_records::Column;
use flowloom_text::{Analyzer, EntityRule, compile_pattern};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::shape::KIND;
pub use self::start::Blueprint;
pub use self::trial::TextTrial;
use crate::checker::{Checked, Focus};
use crate::data_sets;
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Plan, Task, Work};
use crate::site::Site;

pub const RULE_TYPE: &str = "text_analyzer";

/// Finds the language, sentiment, topics, intent and entities of a text.
#[derive(Deserialize, JsonSchema)]
pub struct TextAnalyzer {
    /// What a text is about, by its keywords.
    #[serde(default)]
    topics: Vec<Topic>,
    /// What the writer wants, learned from examples.
    intents: Option<Intents>,
    /// Things to pick out, besides the built-in ones.
    #[serde(default)]
    entities: Vec<Entity>,
    #[serde(default)]
    model: Model,
    /// Replaces the pretrained models of the accurate analyzer.
    #[serde(default)]
    models: Models,
}

#[derive(Deserialize, JsonSchema)]
struct Topic {
    name: String,
    /// The text needs one of these, if there are any.
    #[serde(default)]
    should: Vec<String>,
    /// The text needs all of these.
    #[serde(default)]
    must: Vec<String>,
    /// The text may have none of these.
    #[serde(default)]
    not: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Intents {
    #[schemars(title = "Examples", extend("x-rule" = "data_set"))]
    data_set: RuleRef,
    /// What was written.
    text: Expression,
    /// The intent that it shows.
    label: Expression,
}

#[derive(Deserialize, JsonSchema)]
struct Entity {
    /// What a find is called, such as Account.
    #[serde(rename = "type")]
    name: String,
    /// A regular expression.
    pattern: Option<String>,
    /// Whole words and phrases, in any letter case.
    #[serde(default)]
    keywords: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Model {
    /// Quick, and needs no download.
    #[default]
    Standard,
    /// Uses pretrained models, and also finds people, organisations and locations.
    Accurate,
}

/// Each is a name on Hugging Face or a folder.
#[derive(Default, Deserialize, JsonSchema)]
struct Models {
    #[schemars(extend("default" = start::SENTIMENT_MODEL))]
    sentiment: Option<Template>,
    #[schemars(extend("default" = start::ENTITY_MODEL))]
    entities: Option<Template>,
    #[schemars(extend("default" = start::INTENT_MODEL))]
    intents: Option<Template>,
}

pub fn check(site: &mut Site<'_>, _: Focus<'_>, checked: &mut Checked) {
    let Some(settings) = site.read::<TextAnalyzer>(&site.rule.body, RuleHeader::KEYS) else { return };
    for (index, topic) in settings.topics.iter().enumerate() {
        let field = pointer("topics", index);
        if topic.name.trim().is_empty() {
            site.error("no_name", &pointer(&field, "name"), "A topic needs a name.");
        } else if settings.topics[..index].iter().any(|earlier| earlier.name == topic.name) {
            site.error("duplicate_name", &pointer(&field, "name"), format!("{} is a topic twice.", topic.name));
        }
        let lists = [("should", &topic.should), ("must", &topic.must), ("not", &topic.not)];
        if lists.iter().all(|(_, keywords)| keywords.is_empty()) {
            site.report(Fault::warning("missing_setting", "Without keywords, every text has this topic.").at(&field));
        }
        lists.iter().for_each(|(list, keywords)| check_keywords(site, &pointer(&field, list), keywords));
    }
    for (index, entity) in settings.entities.iter().enumerate() {
        let field = pointer("entities", index);
        if entity.name.trim().is_empty() {
            site.error("no_name", &pointer(&field, "type"), "An entity needs a type.");
        }
        if let Some(Err(error)) = entity.pattern.as_deref().map(compile_pattern) {
            site.error("invalid_setting", &pointer(&field, "pattern"), format!("The pattern is not valid: {error}."));
        } else if entity.pattern.as_ref().is_none_or(String::is_empty) && entity.keywords.is_empty() {
            site.error("missing_setting", &field, "An entity needs keywords or a pattern.");
        }
        check_keywords(site, &pointer(&field, "keywords"), &entity.keywords);
    }
    let Models { sentiment, entities, intents } = &settings.models;
    for (key, model) in [("sentiment", sentiment), ("entities", entities), ("intents", intents)] {
        site.template(&pointer("models", key), model.as_deref().unwrap_or_default());
    }
    checked.plan = settings.intents.as_ref().and_then(|intents| examples(site, intents));
    checked.analyzer = Some(Arc::new(Blueprint::new(site, settings)));
}

fn check_keywords(site: &mut Site<'_>, field: &str, keywords: &[String]) {
    for (index, _) in keywords.iter().enumerate().filter(|(_, keyword)| keyword.trim().is_empty()) {
        site.error("invalid_setting", &pointer(field, index), "A keyword can't be empty.");
    }
}

fn examples(site: &mut Site<'_>, intents: &Intents) -> Option<Arc<Plan>> {
    let read = data_sets::read_at(site, &intents.data_set, "intents/data_set");
    let scope = site.scope(&read.as_ref().map_or_else(Schema::unknown, |read| read.output().clone()));
    site.offer("intents", &scope);
    let text = site.compiler.expression_as("intents/text", &intents.text, &scope, &Type::Text);
    let label = site.compiler.expression("intents/label", &intents.label, &scope);
    if matches!(label.ty(), Type::Page(_) | Type::List(_) | Type::Null) {
        site.error("type_clash", "intents/label", format!("A label must be a single value, not {}.", label.ty()));
    }
    let output = Schema::new(None, vec![Field::new("Text", Type::Text), Field::new("Label", label.ty().clone())]);
    let pick = Task::new(Work::mapping(Pick([text, label])), output);
    Some(Arc::new(Plan::chain(vec![read?, pick], &site.parameters)))
}

struct Pick([Expr; 2]);

impl Mapping for Pick {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        let columns = self.0.iter().map(|value| Column::from(value.evaluate(frame, failures)));
        Mapped::Changed(frame.record.with_columns(columns.collect()))
    }
}

impl TextAnalyzer {
    /// All of the analyzer that needs no examples and no pretrained models.
    fn analyzer(&self) -> Result<Analyzer> {
        let topic = |Topic { name, should, must, not }: &Topic| flowloom_text::Topic {
            name: name.clone(),
            should: should.clone(),
            must: must.clone(),
            not: not.clone(),
        };
        let entity = |Entity { name, pattern, keywords }: &Entity| {
            let pattern = pattern.as_deref().map(compile_pattern).transpose()?;
            Ok(EntityRule { name: name.clone(), pattern, keywords: keywords.clone() })
        };
        let entities = self.entities.iter().map(entity).collect::<Result<_>>()?;
        Ok(Analyzer::new(self.topics.iter().map(topic).collect(), entities))
    }
}
