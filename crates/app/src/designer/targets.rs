//! The target switcher, the values and secrets of each target, and Promote.

use std::sync::Arc;

use flowloom_model::{Error, Result, bail};

use super::App;
use crate::Project;
use crate::api::ProjectView;
use crate::targets::{Promotion, TargetSettings};

impl App {
    pub fn switch_target(&self, target: String) -> Result<ProjectView> {
        self.switch_to(self.project()?.at(&target)?)
    }

    fn with_target(&self, target: &str, change: impl FnOnce(&Project) -> Result<()>) -> Result<TargetSettings> {
        let open = self.project()?;
        let project = if open.target() == target { open } else { Arc::new(open.at(target)?) };
        change(&project)?;
        project.target_settings()
    }

    pub(crate) fn target_settings(&self, target: String) -> Result<TargetSettings> {
        self.with_target(&target, |_| Ok(()))
    }

    pub(crate) fn parameter_values(&self, target: String) -> Result<flowloom_records::host::ParameterTexts> {
        self.project()?.at(&target)?.parameter_values()
    }

    pub(crate) fn set_parameter_value(
        &self,
        target: String,
        name: String,
        value: Option<String>,
    ) -> Result<TargetSettings> {
        self.with_target(&target, |project| {
            let value = value.map(|value| project.move_secrets_of_value(&name, value)).transpose()?;
            project.set_parameter_value(&name, value.as_deref())
        })
    }

    pub(crate) fn set_secret(&self, target: String, name: String, value: Option<String>) -> Result<TargetSettings> {
        self.with_target(&target, |project| project.set_secret(&name, value.as_deref()))
    }

    /// Lists what the rules would change once they are saved. With that list's fingerprint, it promotes the saved ones.
    pub(crate) fn promote(&self, id: String, to: String, confirm: Option<String>) -> Result<Promotion> {
        let project = self.project()?;
        let snapshot = project.snapshot()?;
        let catalog = if confirm.is_some() { &snapshot.saved } else { &snapshot.working };
        let rule = catalog.by_id(&id).ok_or_else(|| Error::new("a rule must be saved before it is promoted"))?;
        project.promote(catalog, std::slice::from_ref(rule), &to, |promotion| match &confirm {
            Some(seen) if *seen != promotion.fingerprint => {
                bail!("the rules have changed since this list was made, so nothing was promoted; look at it again")
            }
            seen => Ok(seen.is_some()),
        })
    }
}
