//! Where an applied flow gets all that it reads besides its input.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowloom_datasets::{CallHost, Surroundings};
use flowloom_model::Result;
use flowloom_records::host::{Access, Host, ParameterTexts};
use flowloom_records::models::StoredModel;
use flowloom_records::outside::Outside;
use flowloom_records::stream::{Lookup, Source};
use parking_lot::Mutex;

/// The reading part of a [`Host`].
pub trait Supply: Send + Sync {
    fn prepare(&self, accesses: &[Access]) -> Result<()>;

    fn expand(&self, template: &str, parameters: &ParameterTexts) -> Result<String>;

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>>;

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>>;

    fn read_file(&self, access: &Access, most_bytes: u64) -> Result<Vec<u8>>;

    fn models(&self, rule: &str) -> Result<Vec<StoredModel>>;

    fn outside(&self) -> Result<&dyn Outside>;

    fn log(&self, _activity: &str, _text: &str) {}

    /// Whether something that it has given as a whole has changed since.
    fn is_stale(&self) -> bool {
        false
    }
}

/// The project's own files, tables and models, under the trust rule.
pub struct Home {
    host: CallHost,
    /// The latest version that was given, by rule.
    model_versions: Mutex<BTreeMap<String, u64>>,
}

impl Home {
    pub fn new(around: Surroundings) -> Self {
        Self { host: CallHost::new(around), model_versions: Mutex::default() }
    }
}

impl Supply for Home {
    fn prepare(&self, accesses: &[Access]) -> Result<()> {
        self.host.prepare(accesses).map(drop)
    }

    fn expand(&self, template: &str, parameters: &ParameterTexts) -> Result<String> {
        self.host.expand(template, parameters)
    }

    fn open_source(&self, access: &Access) -> Result<Box<dyn Source>> {
        self.host.open_source(access)
    }

    fn open_lookup(&self, access: &Access) -> Result<Arc<dyn Lookup>> {
        self.host.open_lookup(access)
    }

    fn read_file(&self, access: &Access, most_bytes: u64) -> Result<Vec<u8>> {
        self.host.read_file(access, most_bytes)
    }

    fn models(&self, rule: &str) -> Result<Vec<StoredModel>> {
        let models = self.host.models_at_start(rule)?;
        let latest = models.iter().map(|model| model.version).max().unwrap_or(0);
        self.model_versions.lock().entry(rule.into()).or_insert(latest);
        Ok(models)
    }

    fn outside(&self) -> Result<&dyn Outside> {
        self.host.outside()
    }

    fn log(&self, activity: &str, text: &str) {
        self.host.log(activity, text);
    }

    fn is_stale(&self) -> bool {
        let has_learned = |(rule, version): (&String, &u64)| {
            !self
                .host
                .open_models()
                .and_then(|models| models.versions(rule, *version))
                .is_ok_and(|later| later.is_empty())
        };
        self.host.is_stale() || self.model_versions.lock().iter().any(has_learned)
    }
}
