//! Activities: the steps of a data transform, and steps that save, delete, run a flow and log.

mod running;

use std::sync::Arc;

use flowloom_expr::{Compiler, Effect, EffectKind, Effects, Program, Projection};
use flowloom_model::data_set::{FilesMode, SaveMode, Storage};
use flowloom_model::fields::Arguments;
use flowloom_model::steps::Step;
use flowloom_model::{Fault, Schema, SchemaRef};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::running::{Deed, Steps};
use crate::checker::{Checked, Focus};
use crate::plan::{DataSetUse, Input, MAX_NODES, Node, Plan, Task, Work, WriteSettings};
use crate::shapes::ShapeSite;
use crate::shapes::destination::{fitted, required_keys, written_schema};
use crate::site::Site;
use crate::view::{RunKind, ShapeView};

/// The one shape that a run of an activity reports on.
const SHAPE: &str = "steps";

/// Steps that run once for each record, and can save it, delete it, run flows and log.
#[derive(Deserialize, JsonSchema)]
pub struct Activity {
    #[serde(default)]
    #[schemars(extend("x-widget" = "steps"))]
    steps: Vec<Step>,
    /// Records to run it on in the designer.
    #[serde(default, rename = "samples")]
    #[schemars(extend("x-widget" = "records"))]
    _samples: Vec<Value>,
}

/// An activity's steps for one kind of record.
struct Planned {
    program: Program,
    deeds: Vec<Deed>,
    /// A source, and after it one node for each deed, which says what that deed uses.
    uses: Arc<Plan>,
}

pub fn check(site: &mut Site<'_>, _: Focus<'_>, checked: &mut Checked) {
    let class = site.own_class();
    let record = class.clone().unwrap_or_else(Schema::unknown);
    site.offer("", &site.scope(&record));
    let tie = "Whoever calls this activity over HTTP or with --input has to send NEW in place of OLD.";
    site.tie(&record, flowloom_model::notes::Tie::Loose(tie));
    let parameters = site.parameters.clone();
    let mut planned = plan(site, &record, &parameters);
    if class.is_none() {
        // By itself it gets a record without properties. What it reads is known only where it is called.
        let mut alone = Site::new(site.checker, site.rule, &parameters, "", false);
        planned = plan(&mut alone, &Schema::empty(), &parameters);
        planned.take_if(|_| alone.compiler.faults.iter().any(Fault::is_error));
    }
    checked.analysis.run_kind = Some(RunKind::SingleCase);
    checked.analysis.shapes = vec![ShapeView { id: SHAPE.into(), ..ShapeView::default() }];
    checked.plan = planned.map(|planned| {
        let source = Task::new(Work::Input, class.unwrap_or_else(Schema::empty));
        let mut plan = Plan::chain(vec![source, planned.task(site.rule.name(), None)], &parameters);
        (plan.nodes[1].place, plan.nodes[1].shape) = (SHAPE.into(), Some(SHAPE.into()));
        Arc::new(plan)
    });
}

/// The destination that runs an activity, planned for the records that it really gets.
pub fn destination(site: &mut ShapeSite<'_, '_>, name: &str, arguments: &Arguments) -> Option<Task> {
    let (checker, input, scope) = (site.checker, site.input.clone(), site.input_scope());
    let found = match input.class.is_none() && input.incomplete {
        true => {
            site.compiler.note_rule("activity", "activity", name, None);
            Ok(checker.catalog.namesakes("activity", name).next()?)
        }
        false => site.compiler.require("activity", name, input.class.as_deref(), "activity"),
    };
    let rule = site.or_report(found)?;
    site.compiler.uses.push(rule.clone());
    site.view.opens = Some(rule.id.clone());
    let declared = Arc::new(Compiler::new(checker.catalog, "").parameters(rule));
    let planned = site.or_report(checker.callee(rule).map_err(|fault| fault.at("activity"))).and_then(|_| {
        let mut inner = Site::new(checker, rule, &declared, site.id, false);
        let planned = plan(&mut inner, &input, &site.parameters);
        site.compiler.uses.extend(inner.compiler.uses);
        if let Some(error) = inner.compiler.faults.into_iter().find(Fault::is_error) {
            site.error(error.code, "activity", format!("With these records, {name} has an error: {}", error.message));
        }
        planned
    });
    let body = planned.as_ref().map_or_else(|| site.compiler.steps("", &[], &scope), |it| it.program.clone());
    let program = site.compiler.called(body, name, &declared, arguments, &scope);
    let planned = Planned { program, ..planned? };
    site.make_room(&planned.uses, "activity")?;
    for node in &planned.uses.nodes {
        let user = format!("A data set that {name} writes");
        site.require_parameters("activity", &user, &node.task.open_parameters);
    }
    Some(planned.task(name, Some(input)))
}

/// `outer` are the parameters that the `${Name}`s of its data sets read, which can't differ from record to record.
fn plan(site: &mut Site<'_>, record: &SchemaRef, outer: &Arc<flowloom_expr::Parameters>) -> Option<Planned> {
    let Activity { steps, .. } = crate::graph::read_settings(site)?;
    let (checker, mut effects) = (site.checker, Effects::default());
    let mut waiting: Vec<&Step> = steps.iter().collect();
    while let Some(step) = waiting.pop() {
        waiting.extend([&step.then, &step.otherwise, &step.body].into_iter().flatten().flatten());
        let flow = step.run.as_ref().and_then(|name| checker.catalog.resolve("data_flow", name, site.rule.class()));
        let output = |flow| checker.callee(flow).ok()?.plan.as_ref()?.output_schema().cloned();
        effects.flow_outputs.extend(flow.and_then(|flow| Some((flow.name().into(), output(flow)?))));
    }
    site.compiler.effects = Some(effects);
    let scope = site.scope(record);
    let program = site.compiler.steps(SHAPE, &steps, &scope);
    let effects = site.compiler.effects.take()?.found;
    let planned: Vec<Option<(Deed, Task)>> = effects.iter().map(|effect| plan_effect(site, effect)).collect();
    let (deeds, tasks): (Vec<Deed>, Vec<Task>) = planned.into_iter().collect::<Option<_>>()?;
    let mut uses = Plan { primary: Some(0), ..Plan::default() };
    let places = [String::new()].into_iter().chain(effects.into_iter().map(|effect| effect.field));
    for (place, task) in places.zip([Task::new(Work::Input, record.clone())].into_iter().chain(tasks)) {
        let inputs = uses.nodes.first().map(|_| Input::main_of(0)).into_iter().collect();
        uses.push(Node {
            place,
            shape: None,
            within: None,
            inputs,
            input: record.clone(),
            parameters: outer.clone(),
            task,
        });
    }
    if uses.size() > MAX_NODES {
        site.error("too_large", SHAPE, format!("With all that it calls, a rule can have {MAX_NODES} shapes at most."));
        return None;
    }
    Some(Planned { program, deeds, uses: Arc::new(uses) })
}

fn plan_effect(site: &mut Site<'_>, effect: &Effect) -> Option<(Deed, Task)> {
    match effect.kind {
        EffectKind::Save => plan_write(site, effect, SaveMode::Upsert),
        EffectKind::Delete => plan_write(site, effect, SaveMode::Delete),
        EffectKind::Run => plan_run(site, effect),
        EffectKind::Log => Some((Deed::Log, Task::new(Work::Pass, effect.record.clone()))),
    }
}

fn plan_write(
    site: &mut Site<'_>,
    Effect { field, name, record, .. }: &Effect,
    save: SaveMode,
) -> Option<(Deed, Task)> {
    let Some(used) = site.callee("data_set", name, field)?.stored.clone() else {
        site.error("read_only", field, format!("The data set {name} can't be written by a step."));
        return None;
    };
    let schema = written_schema(site, &used.data_set, record);
    let keys = required_keys(site, record, &used.data_set, field);
    let projection = if save == SaveMode::Delete {
        if keys.is_empty() || !used.data_set.storage.is_table() {
            site.error(
                "no_key",
                field,
                format!("Records are deleted by key, and {name} is no table or store with keys."),
            );
        }
        // Only the keys are read, so the other properties need not fit.
        let only_keys = record.hiding(|own| keys.iter().all(|(_, key)| **key != *own.name));
        site.projection(&only_keys, &schema, field)
    } else {
        fitted(site, record, &schema, name, field)
    };
    let task = Task::new(Work::Pass, schema.clone()).taking(&used.parameters, &used.placeholders);
    site.require_parameters(field, &format!("The data set {name}"), &task.open_parameters);
    let is_history = matches!(used.data_set.storage, Storage::History { .. });
    let save = if is_history { SaveMode::Insert } else { save };
    let write = WriteSettings { schema, save, files: FilesMode::default(), roll_every: None, in_background: false };
    let deed = Deed::Write { projection, keys, is_history };
    Some((deed, Task { data_set: Some(DataSetUse { write: Some(write), ..used }), ..task }))
}

fn plan_run(site: &mut Site<'_>, Effect { field, name, record, keeps, .. }: &Effect) -> Option<(Deed, Task)> {
    let flow = site.callee("data_flow", name, field)?.plan.clone()?;
    let Some(takes) = flow.input_schema() else {
        site.error("not_abstract", field, format!("{name} has no abstract source, so it can't take a record."));
        return None;
    };
    let mut path = flow.main_path().into_iter().map(|node| &flow.nodes[node]);
    if let Some(node) = path.find(|node| node.holds_records()) {
        let message = format!("A step runs a flow on one record, but {} in {name} needs them all.", node.place);
        site.error("needs_batch", field, message);
    }
    let leave: Option<(Projection, SchemaRef)> = match (keeps, flow.output_schema()) {
        (Some(item), Some(gives)) => Some((site.projection(gives, item, field), item.clone())),
        (Some(_), None) => {
            site.error(
                "not_abstract",
                field,
                format!("{name} has no abstract destination, so there is nothing to keep."),
            );
            return None;
        }
        (None, _) => None,
    };
    let deed = Deed::Run { name: name.clone(), enter: site.projection(record, takes, field), leave };
    Some((deed, Task { calls: Some(flow.clone()), ..Task::new(Work::Pass, record.clone()) }))
}

impl Planned {
    /// With `as_they_came`, which is their schema, records leave unchanged.
    fn task(self, name: &str, as_they_came: Option<SchemaRef>) -> Task {
        let Self { program, deeds, uses } = self;
        let changed = if as_they_came.is_some() { Vec::new() } else { program.changed() };
        let output = as_they_came.clone().unwrap_or_else(|| program.schema().clone());
        let steps =
            Arc::new(Steps { name: name.into(), program, deeds, uses: uses.clone(), changes: as_they_came.is_none() });
        let work = Work::Process(Arc::new(move |setup| steps.start(setup)));
        Task { calls: Some(uses), ..Task::new(work, output).changing(changed) }
    }
}
