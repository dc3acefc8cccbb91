//! Case types, and the destination that opens a case. The store numbers cases when they are committed.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringViewArray, TimestampMicrosecondArray};
use flowloom_expr::{Failures, Program, Projection};
use flowloom_model::data_set::{CASE_PROPERTIES, DataSet, FilesMode, SaveMode, Storage};
use flowloom_model::fields::Assignments;
use flowloom_model::notes::Tie;
use flowloom_model::rule::RuleHeader;
use flowloom_model::types::property_reference;
use flowloom_model::{Fault, Field, Result, Schema, Type, did_you_mean, pointer};
use flowloom_records::stream::Sink;
use flowloom_records::{Batch, Column, arrays};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::checker::{Checked, Focus};
use crate::data_sets::{self, stored};
use crate::exec::{Context, Operator, Setup};
use crate::plan::{DataSetUse, Plan, Task, Work, WriteSettings};
use crate::shapes::ShapeSite;
use crate::site::Site;

pub const STARTER: &str = r#"{"prefix": "C", "stages": ["New", "Review", "Resolved"]}"#;

/// Work for people: flows open cases, and the inbox moves them through their stages.
#[derive(Deserialize, JsonSchema)]
pub struct CaseType {
    /// What each case's number starts with: C gives C-1, C-2 and so on.
    #[schemars(extend("default" = "C"))]
    prefix: Option<String>,
    /// A case opens in the first stage, and is resolved in the last.
    stages: Vec<String>,
    /// The stored name of each property, where the names differ.
    #[serde(default)]
    #[schemars(extend("x-widget" = "columns", "x-advanced" = true))]
    columns: IndexMap<String, String>,
    /// The same for properties inside pages and lists, such as .Address.City.
    #[serde(default)]
    #[schemars(extend("x-advanced" = true))]
    inner_names: IndexMap<String, String>,
}

pub fn check(site: &mut Site<'_>, _: Focus<'_>, checked: &mut Checked) {
    let class = site.own_class();
    if class.is_none() {
        site.error("missing_setting", "class", "Choose the class that says what a case holds.");
    }
    let Some(CaseType { prefix, stages, columns, inner_names }) = site.read(&site.rule.body, RuleHeader::KEYS) else {
        return;
    };
    if stages.is_empty() {
        site.error("missing_setting", "stages", "A case type needs at least one stage.");
    }
    for (index, stage) in stages.iter().enumerate() {
        if stage.trim().is_empty() {
            site.error("no_name", &pointer("stages", index), "A stage needs a name.");
        } else if stages[..index].contains(stage) {
            site.error("invalid_setting", &pointer("stages", index), format!("{stage} is a stage twice."));
        }
    }
    let Some(class) = class else { return };
    for name in CASE_PROPERTIES.into_iter().filter(|name| class.index_of(name).is_some()) {
        let message = format!("Every case has a {name} of its own. Rename that property of {}.", class.class_label());
        site.error("type_clash", "class", message);
    }
    stored::check_column_names(site, &class, &columns);
    data_sets::inner_names::check(site, &inner_names, &class);
    site.tie(&class, Tie::Mapped("columns"));
    site.tie(&class, Tie::Inner);
    let added = CASE_PROPERTIES.into_iter().zip([Type::Text, Type::Text, Type::DateTime]);
    let fields = added.map(|(name, ty)| Field::new(name, ty)).chain(class.fields.iter().cloned()).collect();
    let schema = Some(Arc::new(Schema { fields, ..Schema::clone(&class) }));
    let storage = Storage::Cases { prefix: prefix.unwrap_or_else(|| "C".into()), stages, columns };
    let (rule_id, name) = (site.rule.id.clone(), site.rule.stored_name().into());
    let used = stored::used(site, DataSet { rule_id, name, schema, keys: Vec::new(), storage }, Vec::new());
    checked.plan =
        stored::reading(checked.stored.insert(used)).map(|task| Plan::chain(vec![task], &site.parameters).into());
}

pub fn destination(site: &mut ShapeSite<'_, '_>, name: &str, set: &Assignments) -> Option<Task> {
    site.opens("case_type", name);
    let used = site.callee("case_type", name, "case").and_then(|checked| checked.stored.clone());
    let stored = used.as_ref().and_then(|used| used.data_set.schema.clone());
    let own = |stored: &Arc<Schema>| {
        Schema::new(stored.class.clone(), stored.fields.to_vec().split_off(CASE_PROPERTIES.len()))
    };
    let (class, scope) = (stored.as_ref().map_or_else(Schema::unknown, own), site.input_scope());
    let program = site.compiler.assignments("set", set, &scope, Some(&class));
    let (used, schema) = used.zip(stored)?;
    for stray in program.schema().names().filter(|stray| class.index_of(stray).is_none()) {
        let meant = did_you_mean(stray, class.names()).map(property_reference);
        let fault = Fault::error("unknown_property", format!("{stray} is not a property of {}.", class.class_label()));
        site.report(fault.at(pointer("set", property_reference(stray))).suggesting_key(meant.as_deref()));
    }
    // What `set` replaces is not copied, so it need not fit.
    let copied = site.input.hiding(|field| set.0.contains_key(&property_reference(&field.name)));
    let Storage::Cases { stages, .. } = &used.data_set.storage else { return None };
    let stage: ArrayRef = Arc::new(StringViewArray::from(vec![stages.first()?.as_str()]));
    let (changed, opening) =
        (program.changed(), Arc::new(Opening { copy: site.projection(&copied, &class, "case"), program, stage }));
    let start = move |setup: &Setup<'_>| Ok(Arc::new(Opener(opening.clone(), setup.open_sink()?)) as Arc<dyn Operator>);
    let write = WriteSettings {
        schema,
        save: SaveMode::Insert,
        files: FilesMode::default(),
        roll_every: None,
        in_background: false,
    };
    let task = Task::new(Work::Process(Arc::new(start)), class).changing(changed);
    Some(Task { data_set: Some(DataSetUse { write: Some(write), ..used }), ..task })
}

struct Opening {
    copy: Projection,
    program: Program,
    stage: ArrayRef,
}

struct Opener(Arc<Opening>, Option<Arc<dyn Sink>>);

impl Operator for Opener {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let (Self(opening, sink), mut failures) = (self, Failures::new(batch.len()));
        let (frame, copied) = (context.frame(&batch), opening.copy.apply(&batch, &mut failures));
        let (now, cases) = (frame.clock.now, opening.program.run(&frame, Some(&copied), &mut failures));
        let cases = context.survivors(&batch, &failures, cases);
        if let Some(sink) = sink.as_ref().filter(|_| !cases.is_empty()) {
            let created = TimestampMicrosecondArray::from(vec![now]).with_data_type(arrays::data_type(&Type::DateTime));
            let added = [arrays::unset(&Type::Text, 1), opening.stage.clone(), Arc::new(created)];
            let added = added.into_iter().map(|value| Column::repeated(value, cases.len()));
            sink.write(&cases.with_columns(added.chain(cases.columns.iter().cloned()).collect()), context.turn())?;
        }
        context.emit(cases);
        Ok(())
    }
}
