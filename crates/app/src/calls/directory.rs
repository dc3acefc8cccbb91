//! Which version of a rule answers a call: the saved one or, if that has errors, the latest that had none.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flowloom_engine::Checker;
use flowloom_model::text::name_hint;
use flowloom_model::{Catalog, Error, Result, Rule};
use flowloom_store::project::ProjectDatabase;

use super::endpoint::{Endpoint, Work};
use super::{Problem, Route};
use crate::project::client_name;
use crate::runs::{Runs, pinned};

/// Migrating data makes a rule sound without changing it, so one that waits for that is checked again this often.
const RECHECK_MISFIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Found {
    pub endpoint: Arc<Endpoint>,
    /// Whether it stands in for a saved version that has errors.
    pub outdated: bool,
}

pub struct Directory {
    folder: PathBuf,
    runs: Runs,
    /// A connection of its own, so that no call waits for the designer.
    database: Option<ProjectDatabase>,
    saved: Arc<Catalog>,
    client: Arc<str>,
    known: HashMap<(Route, String), Known>,
}

struct Known {
    found: Result<Found, Problem>,
    is_current: bool,
    expires: Option<Instant>,
}

impl Directory {
    pub fn new(folder: &Path, runs: Runs) -> Self {
        let (saved, client, known) = Default::default();
        Self { folder: folder.into(), runs, database: None, saved, client, known }
    }

    pub fn open_database(&mut self) -> Result<&mut ProjectDatabase> {
        Self::database(&mut self.database, &self.runs)
    }

    fn database<'a>(slot: &'a mut Option<ProjectDatabase>, runs: &Runs) -> Result<&'a mut ProjectDatabase> {
        Ok(match slot {
            Some(database) => database,
            closed => closed.insert(ProjectDatabase::open_target(runs.folder(), runs.target())?),
        })
    }

    /// Catches up with what any process has saved, and gives the client's name.
    pub fn refresh(&mut self) -> Result<Arc<str>> {
        let saved = Self::database(&mut self.database, &self.runs)?.snapshot()?.saved.clone();
        if !Arc::ptr_eq(&saved, &self.saved) {
            self.known.retain(|(route, name), known| {
                known.is_current = false;
                rule_at(&saved, *route, name).is_some()
            });
            (self.client, self.saved) = (client_name(&saved, &self.folder).into(), saved);
        }
        Ok(self.client.clone())
    }

    /// This deletes the indexes that started flows have on disk.
    pub fn forget_endpoints(&mut self) {
        self.known.clear();
    }

    pub fn names(&self) -> BTreeSet<(Route, String)> {
        let route_of = |rule: &Rule| if is_stream(rule) { Route::Streams } else { Route::Rules };
        let served = self
            .saved
            .rules()
            .iter()
            .filter(|rule| is_stream(rule) || matches!(rule.rule_type(), "data_flow" | "activity"));
        served.map(|rule| (route_of(rule), rule.name().into())).collect()
    }

    pub fn find(&mut self, route: Route, name: &str) -> Result<Found, Problem> {
        let key = (route, name.to_owned());
        let is_valid = |known: &&Known| known.is_current && known.expires.is_none_or(|then| Instant::now() < then);
        if let Some(known) = self.known.get(&key).filter(is_valid) {
            return known.found.clone();
        }
        let Some(rule) = rule_at(&self.saved, route, name) else { return Err(self.not_found(route, name)) };
        let mut awaits_migration = false;
        let mut check = |catalog: &Catalog, rule: &Arc<Rule>| -> Result<Result<Endpoint, Problem>> {
            catalog.ambiguity(rule, None).map_or(Ok(()), |ambiguity| Err(Error::new(ambiguity)))?;
            let checker = Checker::new(catalog);
            let (job, rules) = (checker.job(rule)?, pinned::rules_of(catalog, &checker, rule));
            if let Some(misfit) = self.runs.stored_data_faults(&checker, &rules).first() {
                awaits_migration = true;
                return Err(Error::new(&misfit.message));
            }
            let work = match (checker.data_set(rule).zip(checker.record_schema(rule)), job.signature()) {
                (Some((stream, schema)), _) => Ok(Work::Stream(stream, schema)),
                (None, Ok(signature)) => Ok(Work::Flow(job, signature)),
                (None, Err(reason)) => Err(Problem::new(422, format!("{name} can't be called, because {reason}"))),
            };
            Ok(work.map(|work| Endpoint::new(route, rule, rules, work)))
        };
        let (endpoint, outdated) = match check(&self.saved, rule) {
            Ok(endpoint) => (endpoint, false),
            Err(errors) => {
                // The search ends at a version without errors, or where the rule was not there yet.
                let look = |catalog: &Catalog| match rule_at(catalog, route, name) {
                    Some(rule) => check(catalog, rule).ok().map(Result::ok),
                    None => Some(None),
                };
                let earlier = Self::database(&mut self.database, &self.runs)?.find_in_earlier_rules(look)?.flatten();
                (earlier.ok_or(Problem { status: 422, reason: errors }), true)
            }
        };
        // A change to other rules must not cost this one its started pipeline.
        let before = self.known.get(&key).and_then(|known| Some(known.found.as_ref().ok()?.endpoint.clone()));
        let found = endpoint.map(|endpoint| {
            let unchanged = before.filter(|before| before.has_rules_of(&endpoint));
            Found { endpoint: unchanged.unwrap_or_else(|| Arc::new(endpoint)), outdated }
        });
        let expires = awaits_migration.then(|| Instant::now() + RECHECK_MISFIT);
        self.known.insert(key, Known { found: found.clone(), is_current: true, expires });
        found
    }

    fn not_found(&self, route: Route, name: &str) -> Problem {
        let (noun, names) = (if route == Route::Rules { "data flow" } else { "stream" }, self.names());
        let hint = name_hint(name, names.iter().filter(|(of, _)| *of == route).map(|(_, name)| name.as_str()));
        Problem::new(404, format!("there is no {noun} called {name}{hint}"))
    }
}

fn is_stream(rule: &Rule) -> bool {
    rule.rule_type() == "data_set" && matches!(rule.text("kind"), Some("stream" | "kafka" | "kinesis"))
}

fn rule_at<'a>(catalog: &'a Catalog, route: Route, name: &str) -> Option<&'a Arc<Rule>> {
    match route {
        Route::Rules => catalog
            .resolve("data_flow", name, None)
            .or_else(|| catalog.resolve("activity", name, None).or_else(|| catalog.namesakes("activity", name).next())),
        Route::Streams => catalog.resolve("data_set", name, None).filter(|rule| is_stream(rule)),
    }
}
