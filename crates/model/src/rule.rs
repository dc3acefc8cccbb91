//! A rule is kept as raw JSON, so that drafts and unknown settings survive a save.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::fields::{RuleRef, TypeName};

pub type JsonObject = serde_json::Map<String, Value>;

pub const DEFAULT_RULESET: &str = "Main:01-01-01";

#[derive(Debug, Clone, PartialEq)]
pub struct Rule {
    /// Stable within a project, and never exported.
    pub id: String,
    pub body: JsonObject,
}

/// What makes a rule unique in a project. It also orders an export.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RuleKey<'a> {
    pub rule_type: &'a str,
    pub name: &'a str,
    /// Empty for a rule without a class.
    pub class: &'a str,
    pub ruleset: &'a str,
}

impl<'a> RuleKey<'a> {
    pub fn of(body: &'a JsonObject) -> Self {
        let text = |key: &str| body.get(key).and_then(Value::as_str);
        Self {
            rule_type: text("type").unwrap_or_default(),
            name: text("name").unwrap_or_default(),
            class: text("class").unwrap_or_default(),
            ruleset: text("ruleset").unwrap_or(DEFAULT_RULESET),
        }
    }
}

pub const INTERACTION_HISTORY: &str = "InteractionHistory";
pub const ADAPTIVE_ANALYTICS: &str = "AdaptiveAnalytics";
pub const STORED_AS: &str = "stored_as";
const BUILT_IN_ID: &str = "built-in:";

impl Rule {
    /// One of the data sets that every project has. It is never stored or exported.
    pub(crate) fn built_in(name: &str) -> Self {
        let body = [("type", "data_set"), ("name", name)].map(|(key, value)| (key.into(), value.into()));
        Self { id: format!("{BUILT_IN_ID}{name}"), body: body.into_iter().collect() }
    }

    pub fn is_built_in(&self) -> bool {
        self.id.starts_with(BUILT_IN_ID)
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.body.get(key)?.as_str()
    }

    pub fn key(&self) -> RuleKey<'_> {
        RuleKey::of(&self.body)
    }

    pub fn rule_type(&self) -> &str {
        self.text("type").unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.text("name").unwrap_or_default()
    }

    /// What its data, runs and models are kept under, and what seeds its draws. A rename leaves it as it was.
    pub fn stored_name(&self) -> &str {
        self.text(STORED_AS).filter(|name| !name.is_empty()).unwrap_or_else(|| self.name())
    }

    pub fn class(&self) -> Option<&str> {
        self.text("class").filter(|class| !class.is_empty())
    }

    pub fn ruleset(&self) -> &str {
        self.text("ruleset").unwrap_or(DEFAULT_RULESET)
    }
}

/// Splits `Main:01-01-02` into its name and version.
pub fn parse_ruleset(ruleset: &str) -> Option<(&str, [u32; 3])> {
    let (name, version) = ruleset.rsplit_once(':').filter(|(name, _)| !name.is_empty())?;
    let numbers: Vec<u32> = version.split('-').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    Some((name, numbers.try_into().ok()?))
}

/// What every rule may have besides its type and name.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct RuleHeader {
    /// What the designer shows in place of the name.
    pub label: Option<String>,
    pub description: Option<String>,
    /// The class that this rule applies to.
    #[schemars(title = "Apply to", extend("x-rule" = "class"))]
    pub class: Option<RuleRef>,
    /// The ruleset and its version, such as Main:01-01-01.
    pub ruleset: Option<String>,
    /// Values that a run or a caller can change.
    #[serde(default)]
    #[schemars(extend("x-widget" = "parameters"))]
    pub parameters: IndexMap<String, Parameter>,
    /// The name under which its data, runs and models are kept. A rename sets it to the first name.
    pub stored_as: Option<String>,
    /// The position of each shape.
    pub layout: Option<IndexMap<String, [f64; 2]>>,
}

impl RuleHeader {
    pub const KEYS: &[&str] =
        &["type", "name", "label", "description", "class", "ruleset", "parameters", "layout", STORED_AS];
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
pub struct Parameter {
    #[serde(rename = "type")]
    pub ty: TypeName,
    /// Without it, each run must give a value.
    pub default: Option<Value>,
    pub description: Option<String>,
}

/// The properties that a kind of record has.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ClassSettings {
    /// The class whose properties this one inherits.
    #[schemars(extend("x-rule" = "class"))]
    pub extends: Option<RuleRef>,
    #[serde(default)]
    pub properties: IndexMap<String, TypeName>,
}

/// The project's name, where its decisions are kept, and the order and locks of its rulesets.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct ProjectSettings {
    /// The project's name. Without it, the folder's name is used.
    pub client: Option<String>,
    /// Ruleset names. Where rules have the same name and class, the first ruleset wins.
    #[serde(default)]
    pub rulesets: Vec<String>,
    /// Ruleset versions that can't be edited, such as Main:01-01-01.
    #[serde(default)]
    pub locked: Vec<String>,
    /// How long Interaction History keeps an outcome, such as 365d. Without it, for ever.
    pub history_retention: Option<crate::fields::Duration>,
    /// postgres://host/database, so that several servers share Interaction History, stored decisions and adaptive models. Without it, each target keeps its own.
    #[schemars(extend("x-widget" = "connection", "x-system" = "postgres"))]
    pub decision_connection: Option<crate::fields::Template>,
    /// They belong to the header, and are read here for the connection.
    #[serde(skip)]
    pub parameters: IndexMap<String, Parameter>,
}

/// A condition with a name, for use as when("Name").
#[derive(Debug, Deserialize, JsonSchema)]
pub struct WhenSettings {
    pub condition: crate::fields::Condition,
}
