//! Where adaptive models are kept: beside the stored decisions, in the target's database or on a shared server.

use flowloom_model::{Error, Result};
use flowloom_records::models::{Lessons, ModelReader, NoModels, StoredModel};
use flowloom_records::scalar_read::MICROS_PER_DAY;
use flowloom_store::target::{Embedded, Target, TargetPaths};
use parking_lot::Mutex;

use crate::remote::Connected;
use crate::{Clock, ReadHost};

impl ReadHost {
    /// The server that has the models, if any. A flow that uses shared models also names the stored decisions' home.
    pub(crate) fn shared_models(&self) -> Result<Option<Connected>> {
        let mut tables = self.located_tables();
        let home = tables.find(|table| table.remote().is_some_and(|remote| remote.role == Embedded::Decisions));
        home.map_or(Ok(None), |table| self.connections.table(&self.around.trust, table))
    }

    pub(crate) fn live_models(&self) -> Result<LiveModels> {
        Ok(LiveModels { shared: self.shared_models()?, paths: self.around.paths.clone(), target: Mutex::default() })
    }
}

/// The target may be created while its models are being asked for.
pub struct LiveModels {
    shared: Option<Connected>,
    paths: TargetPaths,
    target: Mutex<Option<Target>>,
}

impl LiveModels {
    fn ask<T>(&self, ask: impl Fn(&dyn ModelReader) -> Result<T>) -> Result<T> {
        let Some(shared) = &self.shared else {
            return Target::once_there(&mut self.target.lock(), &self.paths)?
                .map_or_else(|| ask(&NoModels), |it| ask(it));
        };
        let mut answer = None;
        shared.ask(|_| shared.server.read_models(&mut |models| ask(models).map(|given| answer = Some(given))))?;
        answer.ok_or_else(|| Error::new("the adaptive models were not read"))
    }
}

impl ModelReader for LiveModels {
    fn versions(&self, rule: &str, after: u64) -> Result<Vec<(String, u64)>> {
        self.ask(|models| models.versions(rule, after))
    }

    fn load(&self, rule: &str, context: Option<&str>) -> Result<Vec<StoredModel>> {
        self.ask(|models| models.load(rule, context))
    }
}

/// Another process may still hold a response that it took just before the decision expired.
pub fn forgotten_by(clock: Clock) -> i64 {
    clock.purges_by() - MICROS_PER_DAY
}

/// Learns within a commit, and gives how many responses were repeats.
pub fn teach(lessons: &dyn Lessons, target: &Target, clock: Clock) -> Result<u64> {
    let repeats = lessons.teach(target)?;
    target.forget_responses(forgotten_by(clock))?;
    Ok(repeats)
}

/// As [`teach`], in a transaction of its own. Doing it again teaches nothing twice, since all are repeats by then.
pub fn teach_shared(lessons: &dyn Lessons, home: &Connected, clock: Clock) -> Result<u64> {
    home.ask(|_| {
        let mut transaction = home.server.begin(&[], true)?;
        let taught = transaction.teach(lessons, forgotten_by(clock));
        taught.and_then(|repeats| transaction.commit().map(|()| repeats)).inspect_err(|_| lessons.settle(false))
    })
}
