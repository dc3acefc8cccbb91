//! Models in memory. Reading one from storage takes long, so whoever learns hands it to whoever decides.

use std::collections::HashMap;
use std::sync::Arc;

use flowloom_learn::{Model, Scorer};
use flowloom_model::Result;
use flowloom_model::decision_home::DecisionHome;
use flowloom_records::models::{ModelReader, StoredModel};
use parking_lot::Mutex;

use crate::exec::Setup;

/// The adaptive models of one target. Storage stays the truth: what is here counts only at the stored version.
#[derive(Debug, Default)]
pub struct ModelCache {
    held: Mutex<HashMap<(String, String), Held>>,
    /// Versions say nothing between one home and another, and a running server's project may move to another.
    shared: Mutex<HashMap<DecisionHome, Arc<ModelCache>>>,
}

#[derive(Debug)]
struct Held {
    version: u64,
    scorer: Scorer,
    /// Absent while it learns.
    model: Option<Model>,
}

pub fn restored(stored: &StoredModel) -> Result<Model> {
    Model::restore(&stored.counters, &stored.fitted, &stored.pending)
}

impl ModelCache {
    pub(super) fn at(self: &Arc<Self>, home: Option<&DecisionHome>) -> Arc<Self> {
        home.map_or_else(|| self.clone(), |home| self.shared.lock().entry(home.clone()).or_default().clone())
    }

    /// The model as it is stored, to learn with. [`ModelCache::put`] returns it.
    pub(super) fn take(
        &self,
        rule: &str,
        context: &str,
        version: u64,
        storage: &dyn ModelReader,
    ) -> Result<Option<Model>> {
        let held = self
            .held
            .lock()
            .get_mut(&(rule.into(), context.into()))
            .filter(|held| held.version == version)
            .and_then(|held| held.model.take());
        held.map(Ok)
            .or_else(|| {
                storage.load(rule, Some(context)).and_then(|found| found.first().map(restored).transpose()).transpose()
            })
            .transpose()
    }

    pub(super) fn put(&self, rule: &str, context: &str, version: u64, model: Model) {
        let (mut all, key) = (self.held.lock(), (rule.into(), context.into()));
        if all.get(&key).is_none_or(|held| held.version <= version) {
            all.insert(key, Held { version, scorer: model.scorer(), model: Some(model) });
        }
    }

    /// For when a commit has failed, so that what is here may never have been stored.
    pub(super) fn clear(&self) {
        self.held.lock().clear();
    }

    /// The model at this version, or at one that is being committed.
    fn scorer(&self, rule: &str, context: &str, version: u64, storage: &dyn ModelReader) -> Result<Scorer> {
        if let Some(held) = self.held.lock().get(&(rule.into(), context.into())).filter(|held| held.version >= version)
        {
            return Ok(held.scorer.clone());
        }
        let Some(stored) = storage.load(rule, Some(context))?.pop() else { return Ok(Scorer::default()) };
        let model = restored(&stored)?;
        let scorer = model.scorer();
        self.put(rule, context, stored.version, model);
        Ok(scorer)
    }
}

type ByContext = Arc<HashMap<String, Scorer>>;

/// A rule's models, for deciding.
pub enum Scorers {
    /// As they were at the start of a batch run.
    Fixed(ByContext),
    Following {
        rule: String,
        cache: Arc<ModelCache>,
        seen: Mutex<Seen>,
    },
}

pub struct Seen {
    storage: Box<dyn ModelReader + Send>,
    version: u64,
    scorers: ByContext,
}

impl Scorers {
    pub fn start(setup: &Setup<'_>, rule: &str, home: Option<&DecisionHome>) -> Result<Self> {
        if setup.is_real_time() {
            let seen = Seen { storage: setup.host().open_models()?, version: 0, scorers: Arc::default() };
            return Ok(Self::Following {
                rule: rule.into(),
                cache: setup.options().models.at(home),
                seen: Mutex::new(seen),
            });
        }
        let scorer = |stored: StoredModel| Ok((stored.context.clone(), restored(&stored)?.scorer()));
        let restore = || setup.host().models_at_start(rule)?.into_iter().map(scorer).collect();
        Ok(Self::Fixed(setup.once(format!("{rule} models"), restore)?))
    }

    /// Where models are followed, these know all that has been committed.
    pub fn current(&self) -> Result<ByContext> {
        let (rule, cache, seen) = match self {
            Self::Fixed(scorers) => return Ok(scorers.clone()),
            Self::Following { rule, cache, seen } => (rule, cache, &mut *seen.lock()),
        };
        for (context, version) in seen.storage.versions(rule, seen.version)? {
            let scorer = cache.scorer(rule, &context, version, seen.storage.as_ref())?;
            Arc::make_mut(&mut seen.scorers).insert(context, scorer);
            seen.version = version;
        }
        Ok(seen.scorers.clone())
    }
}
