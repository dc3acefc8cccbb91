//! Where a set of rules sits: its client and target, and the values that the target gives to parameters.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Catalog, Result, Rule, bail};

pub const DEFAULT_TARGET: &str = "dev";
/// The parameters that every rule has: its client, its target and its own name.
pub const PLACE_PARAMETERS: [&str; 3] = ["DDE_Client", "DDE_Target", "DDE_Rule"];
pub(crate) const RULE_ID: &str = "built-in:placement";
const MAX_NAME: usize = 40;

/// A target's name becomes part of file names and addresses.
pub fn require_target_name(name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
    if !is_plain || !name.starts_with(|c: char| c.is_ascii_alphanumeric()) || name.len() > MAX_NAME {
        bail!("{name:?} can't name a target; use up to {MAX_NAME} letters, digits, - and _, such as test or prod");
    }
    Ok(())
}

/// It travels as a rule, so that whatever pins or compares a flow's rules does the same to it.
pub fn placement(client: &str, target: &str, values: &BTreeMap<String, String>) -> Arc<Rule> {
    let body = [("client", json!(client)), ("target", json!(target)), ("values", json!(values))];
    Arc::new(Rule { id: RULE_ID.into(), body: body.into_iter().map(|(key, value)| (key.into(), value)).collect() })
}

impl Catalog {
    pub fn client(&self) -> &str {
        let own = self.project().client.as_deref().filter(|client| !client.is_empty());
        own.or_else(|| self.placement()?.text("client")).unwrap_or_default()
    }

    pub fn target(&self) -> &str {
        self.placement().and_then(|placement| placement.text("target")).unwrap_or(DEFAULT_TARGET)
    }

    /// What the target puts in place of the default of each parameter with this name.
    pub fn target_value(&self, parameter: &str) -> Option<&str> {
        self.placement()?.body.get("values")?.get(parameter).and_then(Value::as_str)
    }

    /// The values of [`PLACE_PARAMETERS`] for a rule.
    pub fn place_of(&self, rule: &str) -> BTreeMap<String, String> {
        let values = [self.client(), self.target(), rule];
        PLACE_PARAMETERS.into_iter().zip(values).map(|(name, value)| (name.into(), value.into())).collect()
    }
}
