use std::sync::Arc;

use flowloom_model::text::pointer_unescaped;
use flowloom_model::{Edit, Fault, Rule, pointer};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Declared, Made, shared_keys};
use crate::computed::{self, decode_json};
use crate::plan::{Task, Work};
use crate::site::Site;

/// Checking follows each keystroke, so it looks no further. A run fails any record that doesn't fit.
const RECORDS_CHECKED: usize = 200;

/// Records that are held in the rule, such as cells pasted from a spreadsheet. They can only be read.
#[derive(Deserialize, JsonSchema)]
pub struct Inline {
    #[serde(default, rename = "records")]
    #[schemars(extend("x-widget" = "records"))]
    _records: Vec<Value>,
}

fn records(rule: &Rule) -> &[Value] {
    rule.body.get("records").and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// The property that a stray key may be meant for is a guess, so its removal is offered too.
fn removal(stray: &Fault) -> Option<Fault> {
    let Edit::RenameKey { field, .. } = &stray.fix.as_ref()?.edit else { return None };
    let key = pointer_unescaped(field.rsplit('/').next()?);
    let fault = Fault::warning("not_read", format!("If {key} is not needed any more, remove it from the records."));
    Some(fault.at("records").with_fix(format!("Remove {key}"), Edit::Remove { field: field.clone() }))
}

pub fn plan(site: &mut Site<'_>, declared: Declared) -> Option<Made> {
    let rule = site.rule.clone();
    // A sound list is read where it lies, and not copied.
    let sound_list = rule.body.get("records").is_some_and(Value::is_array).then_some("records");
    let _: Inline = site.read(&rule.body, &[&shared_keys(), sound_list.as_slice()].concat())?;
    let schema = declared.require_class(site)?;
    site.records("records", &schema);
    for stray in site.stray_keys("records", &schema) {
        let removal = removal(&stray);
        site.compiler.faults.extend([stray].into_iter().chain(removal));
    }
    if !schema.incomplete {
        for failed in decode_json(&schema, records(&rule).iter().take(RECORDS_CHECKED).map(Value::to_string)).failures {
            let message = format!("Record {} will fail: {}.", failed.index + 1, failed.message);
            site.report(Fault::warning("invalid_record", message).at(pointer("records", failed.index)));
        }
    }
    let output = schema.clone();
    let open = move |_: &crate::exec::Setup<'_>| {
        let (rule, schema) = (rule.clone(), schema.clone());
        Ok(computed::source(records(&rule).len() as u64, move |range| {
            let records = &records(&rule)[range.start as usize..range.end as usize];
            let mut decoded = decode_json(&schema, records.iter().map(Value::to_string));
            for failed in &mut decoded.failures {
                failed.message = format!("record {}: {}", range.start as usize + failed.index + 1, failed.message);
            }
            Ok(decoded)
        }))
    };
    Some(Made::ReadOnly(Task::new(Work::Read(Arc::new(open)), output).into()))
}
