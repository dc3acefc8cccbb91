//! Finds a flow's rules, in a project or in definitions.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use flowloom_app::project::rule_named;
use flowloom_app::runs::{Runs, pinned};
use flowloom_app::{Project, transfer};
use flowloom_engine::Checker;
use flowloom_model::placement::{placement, require_target_name};
use flowloom_model::text::times_named;
use flowloom_model::{Catalog, Result, Rule, definition};
use serde_json::Value;

pub struct Origin {
    pub path: Option<PathBuf>,
    pub text: Option<String>,
    /// Where relative paths start, and where the target's data is.
    pub folder: PathBuf,
    pub target: String,
}

impl Origin {
    /// The flow's id, all the rules that it needs, and their target. Nothing is created.
    pub fn load(&self, name: &str) -> Result<(String, Vec<Arc<Rule>>, Runs)> {
        require_target_name(&self.target)?;
        let runs = Runs::new(&self.folder)?.at(&self.target);
        let catalog = match &self.path {
            Some(path) if Project::exists(path) => Project::open(path)?.at(&self.target)?.snapshot()?.saved.clone(),
            Some(path) => self.catalog_of(transfer::read(path)?),
            None => self.catalog_of(definition::parse(self.text.as_deref().unwrap_or_default())?),
        };
        let flow = rule_named(&catalog, name, &["data_flow"])?;
        Ok((flow.id.clone(), pinned::rules_of(&catalog, &Checker::new(&catalog), &flow), runs))
    }

    fn catalog_of(&self, bodies: Vec<flowloom_model::JsonObject>) -> Arc<Catalog> {
        let rules = bodies.into_iter().enumerate().map(|(index, body)| Arc::new(Rule { id: index.to_string(), body }));
        let client = self.folder.file_name().unwrap_or_default().to_string_lossy();
        Arc::new(Catalog::new(rules.chain([placement(&client, &self.target, &BTreeMap::new())]).collect()))
    }
}

/// Whether a setting has one of these words. It may be in a comment too, which must only ever cost time.
pub fn mention(rules: &[Arc<Rule>], words: &[&str]) -> bool {
    fn in_value(value: &Value, words: &[&str]) -> bool {
        let in_text = |text: &str| words.iter().any(|word| times_named(text, word) > 0);
        match value {
            Value::String(text) => in_text(text),
            Value::Array(items) => items.iter().any(|item| in_value(item, words)),
            Value::Object(settings) => settings.iter().any(|(key, value)| in_text(key) || in_value(value, words)),
            _ => false,
        }
    }
    rules.iter().flat_map(|rule| rule.body.values()).any(|value| in_value(value, words))
}
