//! An open project: its folder, and the rules and runs of one of its targets.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use flowloom_engine::Checker;
use flowloom_engine::view::Analysis;
use flowloom_model::placement::require_target_name;
use flowloom_model::text::name_hint;
use flowloom_model::{Catalog, Diagnostic, Error, JsonObject, Result, Rule, bail};
use flowloom_store::project::{FILE_NAME, Imported, ProjectDatabase, Snapshot};
use parking_lot::{Mutex, MutexGuard};

use crate::calls::Calls;
use crate::runs::Runs;

pub struct Project {
    folder: PathBuf,
    database: Mutex<ProjectDatabase>,
    runs: Runs,
    /// Shared by all targets.
    calls: Arc<Calls>,
}

impl Project {
    pub fn exists(folder: &Path) -> bool {
        folder.join(FILE_NAME).is_file()
    }

    pub fn open(folder: &Path) -> Result<Self> {
        if !Self::exists(folder) {
            let folder = std::path::absolute(folder)?;
            bail!("there is no Flowloom project in {}: it has no {FILE_NAME}", folder.display());
        }
        Self::create(folder)
    }

    /// Opens the project in a folder, making both if need be.
    pub fn create(folder: &Path) -> Result<Self> {
        let made = std::fs::create_dir_all(folder).and_then(|()| dunce::canonicalize(folder));
        let folder = made.map_err(|error| Error::new(error).within(format!("can't open {}", folder.display())))?;
        let (database, runs) = (Mutex::new(ProjectDatabase::open(&folder)?), Runs::new(&folder)?);
        Ok(Self { database, calls: Arc::new(Calls::new(&folder, runs.clone())), runs, folder })
    }

    /// The same project with the rules and data of another target, which must exist.
    pub fn at(&self, target: &str) -> Result<Self> {
        require_target(&self.database(), target)?;
        self.at_any(target)
    }

    /// As [`Project::at`], also for a target that an import or a promotion is about to create.
    pub fn at_any(&self, target: &str) -> Result<Self> {
        require_target_name(target)?;
        let database = Mutex::new(ProjectDatabase::open_target(&self.folder, target)?);
        Ok(Self { folder: self.folder.clone(), database, runs: self.runs.at(target), calls: self.calls.clone() })
    }

    pub fn target(&self) -> &str {
        self.runs.target()
    }

    pub fn targets(&self) -> Result<Vec<String>> {
        self.database().targets()
    }

    /// An absolute path without links.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn runs(&self) -> &Runs {
        &self.runs
    }

    pub fn calls(&self) -> &Calls {
        &self.calls
    }

    pub(crate) fn database(&self) -> MutexGuard<'_, ProjectDatabase> {
        self.database.lock()
    }

    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        self.database().snapshot()
    }

    /// The saved rules that the flows or activities with these names need. Where one of those is missing or has errors,
    /// it gives all, so that the message can say what may have been meant.
    pub fn rules_to_run(&self, names: &[&str]) -> Result<Arc<Catalog>> {
        let catalog = self.database().saved_rules_around(names)?;
        let checker = Checker::new(&catalog);
        let is_sound = |name: &&str| {
            rule_named(&catalog, name, &["data_flow", "activity"]).is_ok_and(|rule| checker.job(&rule).is_ok())
        };
        Ok(if names.iter().all(is_sound) { catalog.clone() } else { self.snapshot()?.saved.clone() })
    }

    /// How many rules have unsaved edits.
    pub fn unsaved_count(&self) -> Result<u64> {
        self.database().unsaved_count()
    }

    pub fn import(&self, rules: Vec<JsonObject>) -> Result<Imported> {
        if let Some(conflict) = crate::history::compare::conflicts(&rules).first() {
            bail!("nothing was imported, because a merge has left a conflict in the {conflict}");
        }
        self.database().import(rules)
    }

    /// Checks rules, and adds a marker wherever stored data no longer fits its class.
    pub fn analyse(&self, checker: &Checker, rules: &[Arc<Rule>]) -> Vec<Analysis> {
        let misfits = self.runs.stored_data_faults(checker, &with_all_used(checker, rules));
        let analyse = |rule: &Arc<Rule>| {
            let mut analysis = checker.check(rule);
            analysis.diagnostics.extend(misfits.iter().filter(|misfit| misfit.rule_id == rule.id).cloned());
            analysis
        };
        rules.iter().map(analyse).collect()
    }

    pub fn problems(&self, checker: &Checker, rules: &[Arc<Rule>]) -> Vec<Diagnostic> {
        self.analyse(checker, rules).into_iter().flat_map(|analysis| analysis.diagnostics).collect()
    }
}

pub(crate) fn require_target(database: &ProjectDatabase, target: &str) -> Result<()> {
    let targets = database.targets()?;
    if !targets.iter().any(|known| known == target) {
        bail!("there is no target called {target}, only {}. Promoting a rule creates one", targets.join(", "));
    }
    Ok(())
}

/// The rules and all that they use, each once and in key order.
pub fn with_all_used(checker: &Checker, rules: &[Arc<Rule>]) -> Vec<Arc<Rule>> {
    let mut used = checker.used_by(rules);
    used.sort_by(|a, b| (a.key(), &a.id).cmp(&(b.key(), &b.id)));
    used.dedup_by(|a, b| a.id == b.id);
    used
}

/// The rule that resolution picks in place of this one: the same rule in an earlier ruleset or a higher version.
pub fn overriding<'a>(catalog: &'a Catalog, rule: &Rule) -> Option<&'a Arc<Rule>> {
    catalog.resolve(rule.rule_type(), rule.name(), rule.class()).filter(|winner| winner.id != rule.id)
}

/// The rules that a user means by a name, at least one. They have one of `types` or, if that is empty, any type.
pub fn rules_named(catalog: &Catalog, name: &str, types: &[&str]) -> Result<Vec<Arc<Rule>>> {
    let fitting = || catalog.with_built_in().filter(|rule| types.is_empty() || types.contains(&rule.rule_type()));
    let named = fitting().filter(|rule| rule.name() == name && overriding(catalog, rule).is_none());
    let named: Vec<Arc<Rule>> = named.cloned().collect();
    if named.is_empty() {
        let noun = if types.is_empty() { "rule".into() } else { types.join(" or ").replace('_', " ") };
        let hint = name_hint(name, fitting().map(|rule| rule.name()));
        bail!("there is no {noun} called {name}{hint}");
    }
    Ok(named)
}

/// The rule of this name that resolution picks, of the first of `types` that has one. It refuses to guess between the
/// rules of unrelated classes.
pub fn rule_named(catalog: &Catalog, name: &str, types: &[&str]) -> Result<Arc<Rule>> {
    let named = rules_named(catalog, name, types)?;
    let most_general = || named.iter().find(|rule| catalog.ambiguity(rule, None).is_none()).unwrap_or(&named[0]);
    let found = types.iter().find_map(|rule_type| catalog.resolve(rule_type, name, None)).unwrap_or_else(most_general);
    catalog.ambiguity(found, None).map_or_else(|| Ok(found.clone()), |ambiguity| Err(Error::new(ambiguity)))
}

/// What the runs of the flow or activity with this name are kept under. A deleted one still has its history.
pub fn stored_flow_name<'a>(catalog: &'a Catalog, name: &'a str) -> &'a str {
    let mut flows = ["data_flow", "activity"].into_iter().flat_map(|rule_type| catalog.namesakes(rule_type, name));
    flows.next().map_or(name, |flow| flow.stored_name())
}

/// The name that the project rule sets, else the folder's.
pub fn client_name(catalog: &Catalog, folder: &Path) -> String {
    let client = Some(catalog.client().to_owned()).filter(|client| !client.is_empty());
    client.unwrap_or_else(|| folder.file_name().unwrap_or(folder.as_os_str()).display().to_string())
}
