use std::sync::Arc;

use arrow::array::Array;
use flowloom_expr::{Failures, Projection};
use flowloom_model::data_set::{FilesMode, Interval, SaveMode, Storage};
use flowloom_model::fields::{Count, RuleRef};
use flowloom_model::{Edit, Fault, Result, Schema, SchemaRef, Type};
use flowloom_records::Batch;
use flowloom_records::stream::Sink;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Role, Shape, ShapeKind, ShapeSite};
use crate::data_sets;
use crate::exec::{Context, Operator, Setup};
use crate::plan::{DataSetUse, Task, Work, WriteSettings};
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<Destination>("destination", "Destination", "log-out", Family::Data).as_a(Role::Destination);

/// Where records go. With nothing chosen it is abstract: the records go to whoever runs or calls the flow.
#[derive(Deserialize, JsonSchema)]
struct Destination {
    #[schemars(extend("x-rule" = "data_set", "x-one-of" = "target"))]
    data_set: Option<RuleRef>,
    /// A flow with an abstract source.
    #[schemars(extend("x-rule" = "data_flow", "x-one-of" = "target"))]
    data_flow: Option<RuleRef>,
    /// For a table: what happens to a record whose key is there already.
    #[schemars(title = "In a table", extend("x-when" = {"data_set": [true]}, "default" = "insert"))]
    save: Option<SaveMode>,
    /// For a folder: when files are published.
    #[schemars(extend("x-when" = {"data_set": [true]}, "x-advanced" = true, "default" = "multiple_per_partition"))]
    files: Option<FilesMode>,
    /// For a folder: a duration such as 5m, or a number of records, after which a new file starts.
    #[schemars(extend("x-when" = {"data_set": [true]}, "x-advanced" = true, "x-widget" = "template"))]
    roll_every: Option<Count>,
    /// For a stream: whether a call over HTTP may return before the record is durable. A crash can then lose it.
    #[schemars(extend("x-when" = {"data_set": [true]}, "x-advanced" = true, "default" = false))]
    in_background: Option<bool>,
}

impl Shape for Destination {
    fn summary(&self) -> String {
        let name = self.data_set.as_ref().or(self.data_flow.as_ref()).map_or("Abstract", |name| name);
        if self.save == Some(SaveMode::Upsert) { format!("{name}, upsert") } else { name.into() }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        site.at_most_one(&[("data_set", self.data_set.is_some()), ("data_flow", self.data_flow.is_some())])?;
        match (&self.data_set, &self.data_flow) {
            (Some(name), _) => self.to_data_set(site, name),
            (_, Some(name)) => to_flow(site, name),
            _ => Some(Task::new(Work::Pass, site.input.clone())),
        }
    }
}

impl Destination {
    fn to_data_set(&self, site: &mut ShapeSite<'_, '_>, name: &str) -> Option<Task> {
        site.opens("data_set", name);
        if let Some(Count(every)) = &self.roll_every {
            site.template("roll_every", every);
            if let (Err(reason), false) = (every.parse::<Interval>(), every.contains("${")) {
                site.error("invalid_setting", "roll_every", format!("{reason}."));
            }
        }
        let Some(used) = site.callee("data_set", name, "data_set")?.stored.clone() else {
            site.error("read_only", "data_set", format!("The data set {name} is read-only, so it can't be written."));
            return None;
        };
        let schema = used.data_set.schema.clone().unwrap_or_else(|| site.input.clone());
        let projection = Arc::new(fitted(site, &schema, name, "data_set"));
        let keyed = !matches!(used.data_set.storage, Storage::File(_) | Storage::Stream(_));
        let in_background = self.in_background == Some(true);
        if in_background && !matches!(used.data_set.storage, Storage::Stream(_)) {
            let message = format!("Only a stream is written in the background, so a call still waits for {name}.");
            site.report(Fault::warning("no_effect", message).at("in_background"));
        }
        let keys: Vec<_> = (used.data_set.keys.iter().filter(|_| keyed))
            .filter_map(|key| Some((schema.index_of(key)?, key.clone())))
            .collect();
        if let Some((_, key)) =
            keys.iter().find(|(_, key)| site.input.index_of(key).is_none() && !site.input.incomplete)
        {
            let message = format!("The records have no {key}, which is a key of {name}, so each of them will fail.");
            site.report(Fault::warning("no_key", message).at("data_set"));
        }
        let (save, files) = (self.save.unwrap_or_default(), self.files.unwrap_or_default());
        let write =
            WriteSettings { schema: schema.clone(), save, files, roll_every: self.roll_every.clone(), in_background };
        let start = move |setup: &Setup<'_>| {
            let writer = Writer { projection: projection.clone(), keys: keys.clone(), sink: setup.open_sink()? };
            Ok(Arc::new(writer) as Arc<dyn Operator>)
        };
        let task = Task::new(Work::Process(Arc::new(start)), schema).taking(&used.parameters, &used.placeholders);
        data_sets::require_parameters(site, name, &task);
        Some(Task { data_set: Some(DataSetUse { write: Some(write), ..used }), ..task })
    }
}

fn to_flow(site: &mut ShapeSite<'_, '_>, name: &str) -> Option<Task> {
    let callee = site.called_plan("data_flow", name, "data_flow")?;
    let Some(schema) = callee.input_schema().cloned() else {
        site.error("not_abstract", "data_flow", format!("{name} has no abstract source, so it can't take records."));
        return None;
    };
    if callee.output.is_some() {
        let message =
            format!("What reaches the abstract destination of {name} goes nowhere. To go on with it, use a Sub flow.");
        site.report(Fault::warning("leads_nowhere", message).at("data_flow"));
    }
    let projection = Arc::new(fitted(site, &schema, name, "data_flow"));
    site.after = Some((name.into(), callee));
    Some(Task::new(Work::stateless(Writer { projection, keys: Vec::new(), sink: None }), schema))
}

/// Matches the records to the target's class, and warns of the added properties that it drops.
fn fitted(site: &mut ShapeSite<'_, '_>, target: &SchemaRef, name: &str, field: &str) -> Projection {
    let input = site.input.clone();
    let class_of = |schema: &Schema| site.catalog().class(schema.class.as_ref()?);
    let declared = class_of(&input).map_or_else(Schema::empty, |class| class.schema.clone());
    let is_lost = |name: &str| declared.index_of(name).is_none() && target.index_of(name).is_none();
    let lost: Vec<_> = input.fields.iter().filter(|property| is_lost(&property.name) && !target.incomplete).collect();
    if !lost.is_empty() {
        let names = lost.iter().map(|property| &*property.name).collect::<Vec<_>>().join(", ");
        let message = format!("{name} will not save {names}: its class {} has no such property.", target.class_label());
        let mut fault = Fault::warning("not_saved", message).at(field);
        let declarable = |ty: &Type| site.catalog().parse_type(&ty.to_string(), "").is_ok_and(|parsed| parsed == *ty);
        if let Some(class) = class_of(target).filter(|_| lost.iter().all(|property| declarable(&property.ty))) {
            let properties = lost.iter().map(|property| (property.name.to_string(), property.ty.to_string())).collect();
            let edit = Edit::AddProperties { class_id: class.rule.id.clone(), properties };
            fault = fault.with_fix(format!("Add to {}", target.class_label()), edit);
        }
        site.report(fault);
    }
    site.projection(&input, target, field)
}

struct Writer {
    projection: Arc<Projection>,
    /// The index and the name of each property that may not be null.
    keys: Vec<(usize, String)>,
    sink: Option<Arc<dyn Sink>>,
}

impl Operator for Writer {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut failures = Failures::new(batch.len());
        let records = self.projection.apply(&batch, &mut failures);
        for (index, name) in &self.keys {
            for row in records
                .array(*index)
                .nulls()
                .iter()
                .flat_map(|nulls| (!nulls.inner()).set_indices().collect::<Vec<_>>())
            {
                failures.fail(row, format!("the key {name} is null"));
            }
        }
        let records = context.survivors(&batch, &failures, records);
        if let Some(sink) = self.sink.as_ref().filter(|_| !records.is_empty()) {
            sink.write(&records, context.turn())?;
        }
        context.emit(records);
        Ok(())
    }
}
