//! The commands of the predictive model's editor.

use flowloom_engine::view::PropertyView;
use flowloom_learn::{Gives, PMML_MAX_BYTES, Pmml};
use flowloom_model::{Error, Result, Schema};

use super::{App, rule_with_id};
use crate::api::ModelFile;

impl App {
    /// The path setting for a chosen file. There is none for a file outside the project until `copy_in` is given.
    pub(crate) fn place_file(&self, path: String, copy_in: Option<bool>) -> Result<Option<String>> {
        let project = self.project()?;
        let path = project.folder().join(path);
        if copy_in.is_none() && path.is_file() && !project.holds(&path) {
            return Ok(None);
        }
        Ok(Some(project.place(&path, copy_in == Some(true))?.0))
    }

    pub(crate) fn describe_model(&self, id: String) -> Result<ModelFile> {
        let catalog = self.working_set()?;
        let model = self.project()?.read_model(rule_with_id(&catalog, &id)?)?;
        let positive = match model.gives() {
            Gives::Propensity { class } => Some(class.clone()),
            Gives::Score => None,
        };
        Ok(ModelFile { fields: PropertyView::all_of(&Schema::new(None, model.inputs().to_vec())), positive })
    }
}

impl crate::Project {
    pub(crate) fn read_model(&self, rule: &flowloom_model::Rule) -> Result<Pmml> {
        let path = rule.text("path").unwrap_or_default();
        let bytes = self.runs().read_file(rule, path, PMML_MAX_BYTES as u64)?;
        let text = String::from_utf8(bytes).map_err(|error| Error::new(error).within(path))?;
        Pmml::parse(&text, rule.text("positive"))
    }
}
