//! Stored data that no longer fits its class.

use std::sync::Arc;

use flowloom_datasets::embedded_table;
use flowloom_engine::Checker;
use flowloom_model::{Catalog, Diagnostic, Edit, Fault, Result, Rule, bail};
use flowloom_records::host::ParameterTexts;
use flowloom_store::target::{Table, Target};
use serde_json::Value;

use super::{Runs, pinned};

impl Runs {
    /// Errors for the data sets among `rules` whose data needs migrating, and for the shapes that use them.
    /// A target that can't be opened gives none here, and says why when it is used.
    pub fn stored_data_faults(&self, checker: &Checker, rules: &[Arc<Rule>]) -> Vec<Diagnostic> {
        let is_embedded = |rule: &&Arc<Rule>| {
            rule.rule_type() == "data_set" && matches!(rule.text("kind"), Some("table" | "store" | "stream"))
        };
        let data_sets: Vec<&Arc<Rule>> = rules.iter().filter(is_embedded).collect();
        let target = if data_sets.is_empty() { None } else { Target::open_existing(&self.paths).ok().flatten() };
        let Some(target) = target else { return Vec::new() };
        let (catalog, mut faults) = (Catalog::new(rules.to_vec()), Vec::new());
        for data_set in data_sets {
            let name = data_set.name();
            let misfits = self.table_of(checker, data_set).and_then(|table| target.misfits(&table)).unwrap_or_default();
            let is_overridden =
                catalog.resolve("data_set", name, data_set.class()).is_some_and(|winner| winner.id != data_set.id);
            if misfits.is_empty() || is_overridden {
                continue;
            }
            let message =
                format!("The stored data of {name} doesn't fit its class: {}. Migrate it.", misfits.join("; "));
            faults.push(
                Fault::error("needs_migration", message)
                    .with_fix("Migrate the data", Edit::Migrate)
                    .locate(data_set, None),
            );
            for flow in rules {
                for shape in pinned::shapes(flow).filter(|shape| shape.get("data_set").is_some_and(|used| used == name))
                {
                    let fault = Fault::error("rule_has_errors", format!("The stored data of {name} needs migrating."));
                    faults.push(fault.at("data_set").locate(flow, shape.get("id").and_then(Value::as_str)));
                }
            }
        }
        faults
    }

    /// Lists what migrating a data set changes and loses. With `confirm` it also does it, all or nothing.
    pub fn migrate(&self, checker: &Checker, rule: &Arc<Rule>, confirm: bool) -> Result<Vec<String>> {
        let table = self.table_of(checker, rule)?;
        Target::open_existing(&self.paths)?.map_or(Ok(Vec::new()), |target| target.migrate(&table, confirm))
    }

    fn table_of(&self, checker: &Checker, rule: &Arc<Rule>) -> Result<Table> {
        let Some(data_set) = checker.data_set(rule) else {
            bail!("{} has errors, or holds no stored data", rule.name())
        };
        let default = |(name, parameter): (&String, &Value)| {
            let default = parameter.get("default")?;
            Some((name.clone(), default.as_str().map_or_else(|| default.to_string(), Into::into)))
        };
        let declared = rule.body.get("parameters").and_then(Value::as_object);
        let defaults: ParameterTexts = declared.into_iter().flatten().filter_map(default).collect();
        match embedded_table(&self.trust(false)?, &data_set, &defaults)? {
            Some(table) => Ok(table),
            None => bail!(
                "only a table, a store or a stream in the project's own database can be migrated, and {} is not one",
                rule.name()
            ),
        }
    }
}
