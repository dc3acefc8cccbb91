//! The hosts for all that only reads.

use std::sync::Arc;

use flowloom_datasets::{Clock, InputData, ReadHost, Surroundings};
use flowloom_model::data_set::{DataSet, FileSettings, Storage};
use flowloom_model::fields::Template;
use flowloom_model::{Result, Rule};
use flowloom_records::host::{Access, AccessMode, Host};

use super::{Request, Runs};

impl Runs {
    /// The bytes of the file that a rule names, under the trust rule.
    pub(crate) fn read_file(&self, rule: &Rule, path: &str, most_bytes: u64) -> Result<Vec<u8>> {
        let storage = Storage::File(FileSettings { path: Template(path.into()), ..FileSettings::default() });
        let (rule_id, name) = (rule.id.clone(), rule.name().to_owned());
        let data_set = Arc::new(DataSet { rule_id, name, schema: None, keys: Vec::new(), storage });
        let access = Access { place: String::new(), data_set, parameters: Arc::default(), mode: AccessMode::Scan };
        let host = self.host_without_input()?;
        host.prepare(std::slice::from_ref(&access))?;
        host.read_file(&access, most_bytes)
    }

    pub(crate) fn host_without_input(&self) -> Result<ReadHost> {
        self.read_host(&Request::default(), InputData::Missing("this takes no input"))
    }

    pub(super) fn read_host(&self, request: &Request, input: InputData) -> Result<ReadHost> {
        Ok(ReadHost::new(self.surroundings(request, input)?))
    }

    /// What reaches an abstract destination is dropped.
    pub fn surroundings(&self, request: &Request, input: InputData) -> Result<Surroundings> {
        Ok(Surroundings {
            trust: self.trust(request.trust)?,
            paths: self.paths.clone(),
            clock: request.now.map_or(Clock::System, Clock::Fixed),
            input,
            output: Arc::new(|_, _, _| Ok(())),
            late_settings: Vec::new(),
            neighbours: crate::calls::neighbours(self, request.trust),
        })
    }
}
