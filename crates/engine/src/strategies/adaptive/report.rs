//! What the models have learned: in full for one rule, and a record for each when AdaptiveAnalytics is read.

use std::sync::Arc;

use flowloom_learn::ModelReport;
use flowloom_model::rule::ADAPTIVE_ANALYTICS;
use flowloom_model::{Catalog, Field, Result, Rule, Schema, Type};
use flowloom_records::host::{Access, AccessMode, Host};
use flowloom_records::models::StoredModel;
use serde::Serialize;
use serde_json::json;
use ts_rs::TS;

use super::cache::restored;
use super::{context_of, storage_key};
use crate::computed::json_source;
use crate::exec::Setup;
use crate::plan::{DataSetUse, Task, Work};
use crate::site::Site;
use crate::strategies::interactions::home_of_models;
use crate::strategies::{RESULT, column};

/// One model of an adaptive model rule.
#[derive(Debug, Clone, Serialize, TS)]
pub struct ContextReport {
    pub issue: Option<String>,
    pub group: Option<String>,
    pub name: Option<String>,
    pub channel: Option<String>,
    pub direction: Option<String>,
    /// The share of positives in its evidence, once it has any.
    pub success_rate: Option<f64>,
    pub report: ModelReport,
}

fn reports_of(mut stored: Vec<StoredModel>) -> Result<Vec<ContextReport>> {
    stored.sort_by_cached_key(|model| context_of(&model.context));
    let report = |model: &StoredModel| {
        let ([issue, group, name, channel, direction], report) =
            (context_of(&model.context), restored(model)?.report());
        let evidence = report.positives + report.negatives;
        let success_rate = (evidence > 0).then(|| report.positives as f64 / evidence as f64);
        Ok(ContextReport { issue, group, name, channel, direction, success_rate, report })
    };
    stored.iter().map(report).collect()
}

/// By issue, group, name, channel and direction.
pub fn model_reports(catalog: &Catalog, rule: &Rule, host: &dyn Host) -> Result<Vec<ContextReport>> {
    let access = |used: DataSetUse| Access {
        place: String::new(),
        data_set: used.data_set,
        parameters: Arc::default(),
        mode: AccessMode::Lookup,
    };
    host.prepare(home_of_models(catalog).map(access).as_slice())?;
    reports_of(host.models_at_start(&storage_key(catalog, rule))?)
}

/// The task that gives a record for each model of the project.
pub fn reading(site: &mut Site<'_>) -> Task {
    let mut rules: Vec<Arc<Rule>> =
        site.catalog().rules().iter().filter(|rule| rule.rule_type() == "adaptive_model").cloned().collect();
    site.compiler.uses.extend(rules.iter().cloned());
    let mut rules: Vec<(String, Arc<Rule>)> =
        rules.drain(..).map(|rule| (storage_key(site.catalog(), &rule), rule)).collect();
    rules.sort_by(|a, b| a.0.cmp(&b.0));
    rules.dedup_by(|a, b| a.0 == b.0);
    let counts = ["Evidence", "Positives", "Negatives", "OtherOutcomes"].map(|name| Field::new(name, Type::Integer));
    let rates = ["SuccessRate", "Performance"].map(|name| Field::new(name, Type::Double));
    let fields =
        [&[Field::new("Model", Type::Text)], &RESULT.fields.to_vec()[..column::CONTEXT], &counts, &rates].concat();
    let schema = Schema::new(Some(ADAPTIVE_ANALYTICS.into()), fields);
    let output = schema.clone();
    let open = move |setup: &Setup<'_>| {
        let (schema, mut records) = (schema.clone(), Vec::new());
        for (key, rule) in &rules {
            for model in reports_of(setup.host().models_at_start(key)?)? {
                let ContextReport { issue, group, name, channel, direction, success_rate, report } = model;
                let ModelReport { positives, negatives, other_outcomes, performance, .. } = report;
                let record = json!({
                    "Model": rule.name(), "Issue": issue, "Group": group, "Name": name, "Channel": channel, "Direction": direction,
                    "Evidence": positives + negatives, "Positives": positives, "Negatives": negatives,
                    "OtherOutcomes": other_outcomes.values().sum::<u64>(),
                    "SuccessRate": success_rate, "Performance": performance,
                });
                records.push(record.to_string());
            }
        }
        Ok(json_source(schema, records.into()))
    };
    Task { helpers: Vec::from_iter(home_of_models(site.catalog())), ..Task::new(Work::Read(Arc::new(open)), output) }
}
