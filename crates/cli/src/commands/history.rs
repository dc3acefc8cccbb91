//! `runs`: what earlier runs did.

use flowloom_app::project::{rule_named, stored_flow_name};
use flowloom_model::Result;
use serde_json::{Value, json};

use super::{Context, Exit};
use crate::output;

pub fn runs(context: &Context, flow: Option<&str>) -> Result<Exit> {
    let project = context.project()?;
    let catalog = project.snapshot()?.saved.clone();
    let runs = project.runs().list(flow.map(|name| stored_flow_name(&catalog, name)))?;
    // A deleted flow keeps its history, so a name is wrong only when it has none.
    if let Some(name) = flow.filter(|_| runs.is_empty()) {
        rule_named(&catalog, name, &["data_flow", "activity"])?;
    }
    let records = runs.into_iter().map(|run| {
        json!({
            "run": run.id, "flow": run.flow, "status": run.status, "started": run.started,
            "seconds": (run.seconds * 1000.0).round() / 1000.0, "read": run.read, "failed": run.failed,
            "error": run.error,
        })
    });
    output::print_records(records.map(|record| record.to_string()))?;
    Ok(Exit::Fine)
}

pub fn failures(context: &Context, run: u64) -> Result<Exit> {
    let project = context.project()?;
    let count = project.runs().get(run)?.failed as usize;
    let records = project.runs().failures(run, 0, count)?.into_iter().map(|failure| {
        let record: Value = serde_json::from_str(&failure.record)?;
        Ok(json!({"shape": failure.shape, "message": failure.message, "record": record}).to_string())
    });
    output::print_records(records.collect::<Result<Vec<_>>>()?)?;
    Ok(Exit::Fine)
}
