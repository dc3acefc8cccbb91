//! What each target has of its own besides rules: parameter values and secrets. And promotion between targets.

mod promotion;
mod renames;
mod typed_secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use flowloom_datasets::secrets::Kept;
use flowloom_expr::Compiler;
use flowloom_model::placement::{PLACE_PARAMETERS, placement};
use flowloom_model::template::{self, Placeholder};
use flowloom_model::text::name_hint;
use flowloom_model::{Catalog, Result, Rule, bail};
use serde::Serialize;
use serde_json::Value;
use ts_rs::TS;

pub use self::promotion::{ChangeKind, Promotion, RuleChange};
pub use self::typed_secrets::{MovedSecret, has_written_secret, without_passwords, written_secrets};
use crate::Project;

#[derive(Serialize, TS)]
pub struct TargetSettings {
    pub parameters: Vec<TargetParameter>,
    pub secrets: Vec<TargetSecret>,
}

#[derive(Default, Serialize, TS)]
pub struct TargetParameter {
    pub name: String,
    /// Those of the first rule that declares it.
    #[serde(rename = "type")]
    pub ty: Option<String>,
    pub default: Option<String>,
    /// What the target puts in place of the defaults.
    pub value: Option<String>,
    pub rules: Vec<String>,
}

/// It never holds the value.
#[derive(Serialize, TS)]
pub struct TargetSecret {
    pub name: String,
    pub state: SecretState,
    pub variable: String,
    pub rules: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum SecretState {
    Keyring,
    Environment,
    /// No keyring would take it, so it lasts until Flowloom ends.
    Memory,
    Missing,
}

impl From<Kept> for SecretState {
    fn from(kept: Kept) -> Self {
        match kept {
            Kept::Keyring => Self::Keyring,
            Kept::Environment => Self::Environment,
            Kept::Memory => Self::Memory,
        }
    }
}

impl Project {
    pub fn parameter_values(&self) -> Result<BTreeMap<String, String>> {
        self.database().parameter_values()
    }

    /// Refuses a value that no rule asks for, or that a rule's type does not take.
    pub fn set_parameter_value(&self, name: &str, value: Option<&str>) -> Result<()> {
        if let Some(value) = value {
            let working = self.snapshot()?.working.clone();
            let known = parameters_of(working.rules());
            if !known.contains_key(name) {
                let hint = name_hint(name, known.keys().map(String::as_str));
                bail!("no rule in {} has a parameter called {name}{hint}", self.target());
            }
            let placed = placement("", self.target(), &[(name.into(), value.into())].into());
            let trial = Catalog::new(working.rules().iter().cloned().chain([placed]).collect());
            let mut compiler = Compiler::new(&trial, "");
            trial.rules().iter().for_each(|rule| _ = compiler.parameters(rule));
            if let Some(misfit) = compiler.faults.iter().find(|fault| fault.message.starts_with("The value of")) {
                bail!("{}", misfit.message);
            }
        }
        self.database().set_parameter_value(name, value)
    }

    /// Without a value, the secret is forgotten.
    pub fn set_secret(&self, name: &str, value: Option<&str>) -> Result<()> {
        let trust = self.runs().trust(false)?;
        value.map_or_else(|| trust.secret(name).forget(), |value| trust.secret(name).store(value).map(drop))
    }

    pub fn target_settings(&self) -> Result<TargetSettings> {
        let working = self.snapshot()?.working.clone();
        let mut parameters = parameters_of(working.rules());
        for (name, value) in self.parameter_values()? {
            let unused = || TargetParameter { name: name.clone(), ..TargetParameter::default() };
            parameters.entry(name.clone()).or_insert_with(unused).value = Some(value);
        }
        Ok(TargetSettings {
            parameters: parameters.into_values().collect(),
            secrets: self.secrets_of(working.rules())?,
        })
    }

    fn secrets_of(&self, rules: &[Arc<Rule>]) -> Result<Vec<TargetSecret>> {
        let (trust, mut users) = (self.runs().trust(false)?, BTreeMap::<String, BTreeSet<String>>::new());
        let values = self.parameter_values()?;
        for rule in rules {
            let declared = rule.body.get("parameters").and_then(Value::as_object).into_iter().flatten();
            let values = Vec::from_iter(declared.filter_map(|(name, _)| Some(Value::from(values.get(name)?.as_str()))));
            let mut waiting: Vec<&Value> = settings_of(rule).chain(&values).collect();
            while let Some(value) = waiting.pop() {
                waiting.extend(value.as_array().into_iter().flatten());
                waiting.extend(value.as_object().into_iter().flat_map(|object| object.values()));
                // A setting that is half typed names no secret yet.
                _ = template::expand(value.as_str().unwrap_or_default(), |placeholder| {
                    if let Placeholder::Secret(name) = placeholder {
                        users.entry(name.into()).or_default().insert(rule.name().into());
                    }
                    Ok(String::new())
                });
            }
        }
        let view = |(name, rules): (String, BTreeSet<String>)| {
            let secret = trust.secret(&name);
            let state = secret.find().ok().flatten().map_or(SecretState::Missing, |(_, kept)| kept.into());
            TargetSecret { state, variable: secret.variable(), rules: rules.into_iter().collect(), name }
        };
        Ok(users.into_iter().map(view).collect())
    }
}

/// All of a rule but its records and its prose.
fn settings_of(rule: &Rule) -> impl Iterator<Item = &Value> {
    let is_setting = |key: &str| !["records", "samples", "description", "label"].contains(&key);
    rule.body.iter().filter(move |(key, _)| is_setting(key)).map(|(_, value)| value)
}

fn parameters_of(rules: &[Arc<Rule>]) -> BTreeMap<String, TargetParameter> {
    let mut parameters = BTreeMap::new();
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    for rule in rules {
        let declared = rule.body.get("parameters").and_then(Value::as_object).into_iter().flatten();
        for (name, declared) in declared.filter(|(name, _)| !PLACE_PARAMETERS.contains(&name.as_str())) {
            let (ty, default) = (declared.get("type").map(text), declared.get("default").map(text));
            let first = TargetParameter { name: name.clone(), ty, default, ..TargetParameter::default() };
            parameters.entry(name.clone()).or_insert(first).rules.push(rule.name().into());
        }
    }
    parameters
}
