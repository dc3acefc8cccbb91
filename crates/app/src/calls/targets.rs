//! Each target answers its own calls, with its own rules, data and writer.

use std::sync::Arc;

use flowloom_model::Result;

use super::endpoint::Endpoint;
use super::{Call, Calls, Problem};
use crate::project::require_target;

impl Calls {
    /// Leaves only the calls to this target.
    pub(super) fn forward_to_other_targets(&self, calls: &mut Vec<Call>) {
        while let Some(other) = calls.iter().find(|call| call.target != self.shared.runs.target()) {
            let target = other.target.clone();
            let mut theirs: Vec<Call> = calls.extract_if(.., |call| call.target == target).collect();
            match self.of_target(&target) {
                Ok(other) => other.submit(theirs),
                Err(reason) => self.shared.refuse(None, &mut theirs, &Problem { status: 404, reason }),
            }
        }
    }

    fn of_target(&self, target: &str) -> Result<Arc<Calls>> {
        let (mut others, shared) = (self.others.lock(), &self.shared);
        if let Some(known) = others.iter().find(|other| other.shared.runs.target() == target) {
            return Ok(known.clone());
        }
        require_target(shared.directory.lock().open_database()?, target)?;
        let (trusts, log) = (shared.trusts_everything.clone(), shared.log.clone());
        let calls = Arc::new(Self::sharing(shared.runs.folder(), shared.runs.at(target), trusts, log));
        others.push(calls.clone());
        Ok(calls)
    }

    /// Each with its target.
    pub(super) fn endpoints_of_all_targets(&self) -> Result<Vec<(String, Arc<Endpoint>)>> {
        let (targets, mut endpoints) = (self.shared.directory.lock().open_database()?.targets()?, Vec::new());
        for target in targets {
            let other = (target != self.shared.runs.target()).then(|| self.of_target(&target)).transpose()?;
            let directory = &other.as_deref().unwrap_or(self).shared.directory;
            directory.lock().refresh()?;
            let names = directory.lock().names();
            let found = names.iter().filter_map(|(route, name)| directory.lock().find(*route, name).ok());
            endpoints.extend(found.map(|found| (target.clone(), found.endpoint)));
        }
        Ok(endpoints)
    }
}
