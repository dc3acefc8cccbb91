//! Tests the way to files in S3 or HDFS, and makes a class from one.

use flowloom_datasets::{InputFile, Probe};
use flowloom_formats::Stored;
use flowloom_model::{Catalog, Error, JsonObject, Result, Rule, bail};
use flowloom_records::host::ParameterTexts;

use crate::Project;
use crate::add::FileChoice;
use crate::api::Description;
use crate::connect::ConnectionTest;

/// The settings of a file data set that say where its files are.
fn place_of(rule: &Rule) -> JsonObject {
    rule.body.clone().into_iter().filter(|(key, _)| ["path", "connection"].contains(&key.as_str())).collect()
}

impl Project {
    fn probe_files(
        &self,
        settings: &JsonObject,
        parameters: &ParameterTexts,
        trust_all: bool,
    ) -> Result<(Probe, Result<Vec<InputFile>>)> {
        let settings = serde_json::from_value(settings.clone().into())?;
        flowloom_datasets::probe_files(&self.runs().trust(trust_all)?, &settings, parameters)
    }

    /// Reads the whole of the first file that the settings name.
    fn describe_first(
        &self,
        settings: &JsonObject,
        parameters: &ParameterTexts,
    ) -> Result<(InputFile, flowloom_formats::Description)> {
        let files = self.probe_files(settings, parameters, false)?.1?;
        let Some(file) = files.first() else { bail!("the folder has no files to make a class from") };
        let mut found = flowloom_formats::describe(file, &serde_json::from_value(settings.clone().into())?)?;
        if files.len() > 1 {
            found.notes.push(format!("The class comes from the first of {} files.", files.len()));
        }
        Ok((file.clone(), found))
    }

    pub(crate) fn test_files(
        &self,
        rule: &Rule,
        parameters: &ParameterTexts,
        trust_all: bool,
    ) -> Result<ConnectionTest> {
        let mut settings = place_of(rule);
        settings.extend(rule.body.get("format").map(|format| ("format".into(), format.clone())));
        let (Probe { about, names, .. }, files) = self.probe_files(&settings, parameters, trust_all)?;
        let found = match files {
            Err(Error::Message(reason)) if reason.starts_with("there is no such") || reason == "no file matches" => {
                false
            }
            files => !files?.is_empty(),
        };
        Ok(ConnectionTest { about, noun: "file".into(), names, found, description: None })
    }

    /// For a data set that is there. `answers` are the settings that the user has decided.
    pub(crate) fn describe_files_of(
        &self,
        catalog: &Catalog,
        rule: &std::sync::Arc<Rule>,
        given: ParameterTexts,
        answers: JsonObject,
    ) -> Result<Description> {
        let (mut parameters, mut settings) = (flowloom_engine::Checker::new(catalog).default_texts(rule), answers);
        parameters.extend(given);
        settings.extend(place_of(rule));
        let (_, mut found) = self.describe_first(&settings, &parameters)?;
        let mut storage = place_of(rule);
        storage.append(&mut found.settings);
        Ok(crate::connect::describe_anew(catalog, rule, found, storage))
    }

    /// The user has chosen the address, which allows all that it needs.
    pub(crate) fn describe_address(
        &self,
        catalog: &Catalog,
        address: &str,
        choice: &FileChoice,
    ) -> Result<Description> {
        let (mut settings, mut allowed) = (choice.settings.clone(), Vec::new());
        settings.insert("path".into(), address.into());
        let (file, mut found) = loop {
            match self.describe_first(&settings, &ParameterTexts::new()) {
                Err(Error::Untrusted(asks)) if !asks.iter().any(|ask| allowed.contains(ask)) => {
                    self.runs().allow(&asks)?;
                    allowed.extend(asks);
                }
                described => break described.map_err(|error| error.within(address))?,
            }
        };
        let file_name = file.path.file_name().unwrap_or_default().to_string_lossy();
        if choice.copy_in {
            settings.retain(|key, _| key != "connection");
            let path = &self.receive(&file_name, file.open()?)?;
            return self.describe_file(catalog, &FileChoice { path, settings: &settings, ..*choice });
        }
        if !allowed.is_empty() {
            found.notes.push(format!("The project may now use {}.", allowed.join(", ")));
        }
        let last_plain = address.rsplit('/').find(|step| !step.is_empty() && !step.contains(['*', '?']));
        let wanted = choice.name.unwrap_or(crate::add::split_extension(last_plain.unwrap_or_default()).0);
        Ok(crate::add::describe_stored(catalog, wanted, address, choice.replace, found))
    }
}
