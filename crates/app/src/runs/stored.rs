//! Stored data that no longer fits its class.

use std::sync::Arc;

use flowloom_datasets::embedded_table;
use flowloom_engine::Checker;
use flowloom_model::{Catalog, Diagnostic, Edit, Fault, Result, Rule, bail};
use flowloom_store::target::{Table, Target};
use serde_json::Value;

use super::{Runs, pinned};

impl Runs {
    /// Errors for the data sets among `rules` whose data needs migrating, and for the shapes that use them.
    /// A target that can't be opened gives none here, and says why when it is used.
    pub fn stored_data_faults(&self, checker: &Checker, rules: &[Arc<Rule>]) -> Vec<Diagnostic> {
        let is_embedded = |rule: &&Arc<Rule>| {
            rule.rule_type() == "case_type"
                || (rule.rule_type() == "data_set" && matches!(rule.text("kind"), Some("table" | "store" | "stream")))
        };
        let managed: Vec<_> = rules.iter().flat_map(|flow| checker.stores_managed_by(flow)).collect();
        let data_sets: Vec<&Arc<Rule>> =
            rules.iter().filter(is_embedded).chain(managed.iter().map(|(store, _)| store)).collect();
        let target = if data_sets.is_empty() { None } else { Target::open_existing(&self.paths).ok().flatten() };
        let Some(target) = target else { return Vec::new() };
        let (catalog, mut faults) = (Catalog::new(rules.to_vec()), Vec::new());
        for data_set in data_sets {
            let name = data_set.name();
            let misfits = self.table_of(checker, data_set).and_then(|table| target.misfits(&table)).unwrap_or_default();
            let is_overridden = catalog
                .resolve(data_set.rule_type(), name, data_set.class())
                .is_some_and(|winner| winner.id != data_set.id);
            if misfits.is_empty() || is_overridden {
                continue;
            }
            let message =
                format!("The stored data of {name} doesn't fit its class: {}. Migrate it.", misfits.join("; "));
            let fault = Fault::error("needs_migration", message).with_fix("Migrate the data", Edit::Migrate);
            faults.push(match catalog.manager_of(data_set) {
                Some((flow, shape)) => fault.at("fields").locate(flow, Some(shape)),
                None => fault.locate(data_set, None),
            });
            let key = if data_set.rule_type() == "case_type" { "case" } else { "data_set" };
            for flow in rules {
                for shape in pinned::shapes(flow).filter(|shape| shape.get(key).is_some_and(|used| used == name)) {
                    let fault = Fault::error("rule_has_errors", format!("The stored data of {name} needs migrating."));
                    faults.push(fault.at(key).locate(flow, shape.get("id").and_then(Value::as_str)));
                }
            }
        }
        faults
    }

    /// Lists what migrating a data set changes and loses. With `confirm` it also does it, all or nothing.
    /// A flow stands for the stores that it manages.
    pub fn migrate(&self, checker: &Checker, rule: &Arc<Rule>, confirm: bool) -> Result<Vec<String>> {
        let managed = checker.stores_managed_by(rule);
        if !managed.is_empty() {
            let changes = managed.iter().map(|(store, _)| self.migrate(checker, store, confirm));
            return Ok(changes.collect::<Result<Vec<_>>>()?.concat());
        }
        let table = self.table_of(checker, rule)?;
        Target::open_existing(&self.paths)?.map_or(Ok(Vec::new()), |target| target.migrate(&table, confirm))
    }

    fn table_of(&self, checker: &Checker, rule: &Arc<Rule>) -> Result<Table> {
        let Some(data_set) = checker.data_set(rule) else {
            bail!("{} has errors, or holds no stored data", rule.name())
        };
        match embedded_table(&self.trust(false)?, &data_set, &checker.default_texts(rule))? {
            Some(table) => Ok(table),
            None => bail!(
                "only a table, a store or a stream in the project's own database can be migrated, and {} is not one",
                rule.name()
            ),
        }
    }
}
