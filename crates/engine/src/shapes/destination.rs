use std::sync::Arc;

use arrow::array::Array;
use flowloom_expr::{Failures, Projection};
use flowloom_model::data_set::{DataSet, FilesMode, Interval, SaveMode, Storage};
use flowloom_model::fields::{Arguments, Assignments, Count, RuleRef};
use flowloom_model::notes::Tie;
use flowloom_model::{Edit, Fault, Result, Schema, SchemaRef, Type};
use flowloom_records::Batch;
use flowloom_records::json_write::json_of;
use flowloom_records::stream::Sink;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Role, Shape, ShapeKind, ShapeSite};
use crate::data_sets;
use crate::exec::{Context, Operator, Setup};
use crate::explain::Account;
use crate::plan::{DataSetUse, Task, Work, WriteSettings};
use crate::site::Site;
use crate::strategies;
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
    /// Steps that run once for each record.
    #[schemars(extend("x-rule" = "activity", "x-one-of" = "target"))]
    activity: Option<RuleRef>,
    /// Opens a case for each record, from its properties with the same names.
    #[schemars(extend("x-rule" = "case_type", "x-one-of" = "target"))]
    case: Option<RuleRef>,
    /// Values for the activity's parameters.
    #[serde(default)]
    #[schemars(extend("x-when" = {"activity": [true]}))]
    parameters: Arguments,
    /// Further properties of the case. The expressions read the record.
    #[serde(default)]
    #[schemars(title = "Also set", extend("x-when" = {"case": [true]}))]
    set: Assignments,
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
        let name = self
            .data_set
            .as_ref()
            .or(self.data_flow.as_ref())
            .or(self.activity.as_ref())
            .or(self.case.as_ref())
            .map_or("Abstract", |name| name);
        if self.save == Some(SaveMode::Upsert) { format!("{name}, upsert") } else { name.into() }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        site.at_most_one(&[
            ("data_set", self.data_set.is_some()),
            ("data_flow", self.data_flow.is_some()),
            ("activity", self.activity.is_some()),
            ("case", self.case.is_some()),
        ])?;
        for (key, is_stray, owner) in [
            ("parameters", !self.parameters.0.is_empty() && self.activity.is_none(), "an activity"),
            ("set", !self.set.0.is_empty() && self.case.is_none(), "a case"),
        ] {
            if is_stray {
                let fault = Fault::error("unknown_key", format!("{key} goes only with {owner}.")).at(key);
                site.report(fault.with_fix(format!("Remove {key}"), Edit::Remove { field: key.into() }));
            }
        }
        match (&self.data_set, &self.data_flow) {
            (Some(name), _) => self.to_data_set(site, name),
            (_, Some(name)) => to_flow(site, name),
            _ if let Some(name) = &self.activity => crate::activity::destination(site, name, &self.parameters),
            _ if let Some(name) = &self.case => crate::cases::destination(site, name, &self.set),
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
        if name == flowloom_model::rule::ADAPTIVE_ANALYTICS {
            return Some(strategies::adaptive::teaching(site));
        }
        let Some(used) = site.callee("data_set", name, "data_set")?.stored.clone() else {
            site.error("read_only", "data_set", format!("The data set {name} is read-only, so it can't be written."));
            return None;
        };
        if matches!(&used.data_set.storage, Storage::File(file) if file.is_workbook()) {
            let message =
                format!("{name} is an xlsx file, which is read-only. Write a CSV file, which spreadsheets open.");
            site.error("read_only", "data_set", message);
        }
        let schema = written_schema(site, &used.data_set, &site.input);
        let input = site.input.clone();
        let projection = Arc::new(fitted(site, &input, &schema, name, "data_set"));
        let in_background = self.in_background == Some(true);
        if in_background && !used.data_set.storage.is_stream() {
            let message = format!("Only a stream is written in the background, so a call still waits for {name}.");
            site.report(Fault::warning("no_effect", message).at("in_background"));
        }
        let keys = required_keys(site, &input, &used.data_set, "data_set");
        let is_history = matches!(used.data_set.storage, Storage::History { .. });
        let (save, files) = (self.save.filter(|_| !is_history).unwrap_or_default(), self.files.unwrap_or_default());
        let is_insert = save == SaveMode::Insert && matches!(used.data_set.storage, Storage::Table(_));
        let first_wins: Option<Arc<str>> = (is_insert && !keys.is_empty()).then(|| name.into());
        let write =
            WriteSettings { schema: schema.clone(), save, files, roll_every: self.roll_every.clone(), in_background };
        let start = move |setup: &Setup<'_>| {
            let (projection, keys, first_wins) = (projection.clone(), keys.clone(), first_wins.clone());
            let writer = Writer { projection, keys, first_wins, is_history, sink: setup.open_sink()? };
            Ok(Arc::new(writer) as Arc<dyn Operator>)
        };
        let task = Task::new(Work::Process(Arc::new(start)), schema).taking(&used.parameters, &used.placeholders);
        data_sets::require_parameters(site, name, &task);
        Some(Task { data_set: Some(DataSetUse { write: Some(write), ..used }), ..task })
    }
}

fn to_flow(site: &mut ShapeSite<'_, '_>, name: &str) -> Option<Task> {
    let callee = site.called_plan("data_flow", name, "data_flow", &site.input.clone())?;
    let Some(schema) = callee.input_schema().cloned() else {
        site.error("not_abstract", "data_flow", format!("{name} has no abstract source, so it can't take records."));
        return None;
    };
    if callee.output.is_some() {
        let message =
            format!("What reaches the abstract destination of {name} goes nowhere. To go on with it, use a Sub flow.");
        site.report(Fault::warning("leads_nowhere", message).at("data_flow"));
    }
    let input = site.input.clone();
    let projection = Arc::new(fitted(site, &input, &schema, name, "data_flow"));
    site.after = Some((name.into(), callee));
    let writer = Writer { projection, keys: Vec::new(), first_wins: None, is_history: false, sink: None };
    Some(Task::new(Work::stateless(writer), schema))
}

/// A file without a class takes whatever arrives.
pub fn written_schema(site: &Site<'_>, data_set: &DataSet, arriving: &SchemaRef) -> SchemaRef {
    data_set.schema.clone().unwrap_or_else(|| {
        site.tie(arriving, Tie::Loose("The file that it writes has no class, so its column OLD becomes NEW."));
        arriving.clone()
    })
}

/// The index and the name of each key that may not be null. It warns of one that the records lack.
pub fn required_keys(site: &mut Site<'_>, input: &Schema, data_set: &DataSet, field: &str) -> Vec<(usize, String)> {
    let keyed = data_set
        .schema
        .as_ref()
        .filter(|_| !(matches!(data_set.storage, Storage::File(_)) || data_set.storage.is_stream()));
    let keys: Vec<_> = data_set.keys.iter().filter_map(|key| Some((keyed?.index_of(key)?, key.clone()))).collect();
    if let Some((_, key)) = keys.iter().find(|(_, key)| input.index_of(key).is_none() && !input.incomplete) {
        let message =
            format!("The records have no {key}, which is a key of {}, so each of them will fail.", data_set.name);
        site.report(Fault::warning("no_key", message).at(field));
    }
    keys
}

/// Matches the records to the target's class, and warns of the added properties that it drops.
pub fn fitted(site: &mut Site<'_>, input: &SchemaRef, target: &SchemaRef, name: &str, field: &str) -> Projection {
    let class_of = |schema: &Schema| site.catalog().class(schema.class.as_ref()?);
    let declared = match class_of(input) {
        Some(class) => class.schema.clone(),
        None if input.fields.iter().take(strategies::RESULT.fields.len()).eq(&strategies::RESULT.fields) => {
            strategies::RESULT.clone()
        }
        None => Schema::empty(),
    };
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
    site.projection(input, target, field)
}

struct Writer {
    projection: Arc<Projection>,
    /// The index and the name of each property that may not be null.
    keys: Vec<(usize, String)>,
    /// The name of a table that skips a record whose key it has.
    first_wins: Option<Arc<str>>,
    is_history: bool,
    sink: Option<Arc<dyn Sink>>,
}

impl Operator for Writer {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut failures = Failures::new(batch.len());
        let mut records = self.projection.apply(&batch, &mut failures);
        if self.is_history {
            strategies::built_in::stamp(&mut records, context.frame(&batch).clock.now);
        }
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
        if let Some(table) = &self.first_wins {
            context.explain(&batch, |_, row| {
                let key = |(index, name): &(usize, String)| format!("{name} ({})", json_of(records.array(*index), row));
                let key = self.keys.iter().map(key).collect::<Vec<_>>().join(" and ");
                Account::of([format!("It is inserted, unless {table} has a record with its {key} by then")])
            });
        }
        let records = context.survivors(&batch, &failures, records);
        if let Some(sink) = self.sink.as_ref().filter(|_| !records.is_empty()) {
            sink.write(&records, context.turn_to_copy(&records))?;
        }
        context.emit(records);
        Ok(())
    }
}
