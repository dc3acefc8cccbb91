//! Where Interaction History, stored decisions and adaptive models are kept when several servers share them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Catalog;
use crate::template::{self, Placeholder};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct DecisionHome {
    /// As written.
    pub connection: String,
    /// The target's values. No flow and no run can change them, so that all use one home.
    pub parameters: BTreeMap<String, String>,
}

impl Catalog {
    /// There is none without the setting, or where the target leaves all the parameters in it empty.
    pub fn decision_home(&self) -> Option<DecisionHome> {
        let project = self.project();
        let connection = project.decision_connection.as_deref().filter(|connection| !connection.trim().is_empty())?;
        let (mut parameters, mut used) = (self.place_of("Project"), Vec::new());
        for (name, declared) in &project.parameters {
            let default = declared.default.as_ref().map(|value| match value {
                Value::String(text) => text.clone(),
                other => other.to_string(),
            });
            parameters.extend(self.target_value(name).map(Into::into).or(default).map(|value| (name.clone(), value)));
        }
        _ = template::expand(connection, |placeholder| {
            if let Placeholder::Parameter(name) = placeholder
                && !crate::placement::PLACE_PARAMETERS.contains(&name)
            {
                used.push(parameters.get(name));
            }
            Ok(String::new())
        });
        let is_off = !used.is_empty() && used.iter().all(|value| value.is_some_and(|value| value.trim().is_empty()));
        (!is_off).then(|| DecisionHome { connection: connection.into(), parameters })
    }
}
