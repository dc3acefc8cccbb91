use std::sync::Arc;

use flowloom_model::fields::RuleRef;
use flowloom_model::notes::Tie;
use flowloom_model::{Result, Schema};
use flowloom_records::Batch;
use flowloom_records::host::Host;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Role, Shape, ShapeKind, ShapeSite};
use crate::data_sets;
use crate::exec::{Context, Operator, Setup};
use crate::plan::{Input, Task, Work};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Source>("source", "Source", "log-in", Family::Data).as_a(Role::Source);

/// Where records come from. With nothing chosen it is abstract: whoever calls the flow gives the records.
#[derive(Deserialize, JsonSchema)]
struct Source {
    #[schemars(extend("x-rule" = "data_set", "x-one-of" = "origin"))]
    data_set: Option<RuleRef>,
    #[schemars(extend("x-rule" = "report", "x-one-of" = "origin"))]
    report: Option<RuleRef>,
    /// A flow with an abstract destination.
    #[schemars(extend("x-rule" = "data_flow", "x-one-of" = "origin"))]
    data_flow: Option<RuleRef>,
    /// For a stream: where a fresh run starts. A continued run goes on where it was.
    #[schemars(extend("x-when" = {"data_set": [true]}, "x-advanced" = true))]
    read: Option<Read>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Read {
    /// The records that the stream has, and then new ones.
    ExistingAndNew,
    /// Only records that arrive after the start.
    NewOnly,
}

impl Shape for Source {
    fn summary(&self) -> String {
        let chosen = self.data_set.as_ref().or(self.report.as_ref()).or(self.data_flow.as_ref());
        chosen.map_or("Abstract", |name| name).into()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let Self { data_set, report, data_flow, read } = self;
        let new_only = read.map(|read| read == Read::NewOnly);
        site.at_most_one(&[
            ("data_set", data_set.is_some()),
            ("report", report.is_some()),
            ("data_flow", data_flow.is_some()),
        ])?;
        match (data_set, report, data_flow) {
            (Some(name), ..) => {
                site.opens("data_set", &name);
                data_sets::read(site, &name).map(|task| Task { new_only: new_only == Some(true), ..task })
            }
            (_, Some(name), _) => from_rule(site, "report", &name, new_only),
            (.., Some(name)) => from_rule(site, "data_flow", &name, new_only),
            _ if site.view.secondary => {
                site.view.summary = "Choose a data set".into();
                site.error("missing_setting", "data_set", "Choose the data set that this secondary source reads.");
                None
            }
            _ => {
                let schema = site.own_class();
                if schema.is_none() {
                    let message =
                        "Choose a data set or drop a file here. To keep the source abstract, give the flow a class.";
                    site.error("no_class", "data_set", message);
                }
                let tie =
                    Tie::Loose("Whoever calls this flow over HTTP or with --input has to send NEW in place of OLD.");
                schema.iter().for_each(|schema| site.tie(schema, tie));
                Some(Task::new(Work::Input, schema?))
            }
        }
    }
}

/// The setting has the name of the rule's type.
fn from_rule(site: &mut ShapeSite<'_, '_>, field: &str, name: &str, new_only: Option<bool>) -> Option<Task> {
    let callee = site.called_plan(field, name, field, &Schema::default())?;
    let Some(output) = callee.output else {
        site.error("not_abstract", field, format!("{name} has no abstract destination, so it gives no records."));
        return None;
    };
    let is_called = callee.input_schema().is_some();
    if site.view.secondary && (is_called || callee.writes()) {
        let reason = if is_called { "has an abstract source" } else { "writes to a data set" };
        site.error("invalid_secondary", field, format!("{name} {reason}, so it can't be a secondary source."));
        return None;
    }
    let first = site.plan.inline(&callee, name, site.id);
    if let Some((primary, new_only)) = callee.primary.zip(new_only) {
        site.plan.nodes[first + primary].task.new_only = new_only;
    }
    let output = first + output;
    site.inputs = vec![Input::main_of(output)];
    site.input = site.plan.nodes[output].input.clone();
    let start = |setup: &Setup<'_>| {
        let given = setup.saved_state().and_then(|state| state.try_into().ok()).map_or(0, u64::from_le_bytes);
        Ok(Arc::new(Numbering(Mutex::new(given))) as Arc<dyn Operator>)
    };
    Some(Task::new(if is_called { Work::Pass } else { Work::Process(Arc::new(start)) }, site.input.clone()))
}

/// Numbers the records of a called rule from the start, because they are this flow's source.
struct Numbering(Mutex<u64>);

impl Operator for Numbering {
    fn process(&self, mut batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let first = context.turn().in_order(|| {
            let mut given = self.0.lock();
            *given += batch.len() as u64;
            *given - batch.len() as u64
        });
        batch.ids = batch.ids.with_rows_from(first);
        context.emit(batch);
        Ok(())
    }

    fn checkpoint(&self, _: &dyn Host) -> Result<Option<Vec<u8>>> {
        Ok(Some(self.0.lock().to_le_bytes().into()))
    }
}
