//! The shapes. Each is one file and one line in [`KINDS`]: its settings struct gives the schema for its panel, and its
//! `plan` gives its markers, its output and its operator.

mod compose;
pub mod convert;
mod data_transform;
pub mod destination;
pub mod fan_out;
pub mod filter;
pub mod merge;
pub mod note;
pub mod set;
pub mod sort;
mod source;
mod sub_flow;
pub mod summarize;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use flowloom_model::settings::{self, Settings};
use flowloom_model::{Fault, JsonObject, Schema, SchemaRef};

use crate::business;
use crate::graph::{Given, SHAPE_KEYS};
use crate::kind::Kind;
use crate::plan::{Input, MAX_NODES, Plan, Port, Task};
use crate::site::Site;
use crate::view::{Family, ShapeKindView, ShapeView};

/// The shapes of a data flow.
pub static KINDS: &[ShapeKind] = &[
    source::KIND,
    destination::KIND,
    filter::KIND,
    set::KIND,
    convert::KIND,
    data_transform::KIND,
    merge::KIND,
    compose::KIND,
    sort::KIND,
    summarize::KIND,
    sub_flow::KIND,
    crate::calls::http::KIND,
    crate::calls::rule::KIND,
    crate::calls::retry::KIND,
    crate::events::KIND,
    crate::strategies::decide::KIND,
    business::DECISION_TABLE,
    business::DECISION_TREE,
    business::SCORECARD,
    business::PREDICTIVE_MODEL,
    crate::text::KIND,
    note::KIND,
];

pub trait Shape: Settings {
    /// Its settings in one line.
    fn summary(&self) -> String;

    /// Does no I/O. It gives nothing only after it has marked an error, or where an error above hides its input.
    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Source,
    Step,
    Destination,
    Note,
}

/// Whether a shape has a `from`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Inputs {
    None,
    Optional,
    Needed,
}

#[derive(Clone, Copy)]
pub struct ShapeKind {
    pub kind: Kind,
    family: Family,
    pub role: Role,
    pub inputs: Inputs,
    pub other_outputs: &'static [&'static str],
    /// Patterns of the settings that name shapes whose records it reads on the side, as `graph::links` reads them.
    pub side_inputs: &'static [&'static str],
    pub plan: fn(&mut ShapeSite<'_, '_>, &JsonObject) -> Task,
}

impl ShapeKind {
    pub const fn of<T: Shape>(name: &'static str, label: &'static str, icon: &'static str, family: Family) -> Self {
        let kind = Kind::of::<T>(name, label, icon);
        Self {
            kind,
            family,
            role: Role::Step,
            inputs: Inputs::Needed,
            other_outputs: &[],
            side_inputs: &[],
            plan: plan::<T>,
        }
    }

    pub const fn starting_as(self, starter: &'static str) -> Self {
        Self { kind: self.kind.starting_as(starter), ..self }
    }

    pub const fn as_a(self, role: Role) -> Self {
        Self {
            role,
            inputs: if matches!(role, Role::Source | Role::Note) { Inputs::None } else { self.inputs },
            ..self
        }
    }

    pub const fn taking(self, inputs: Inputs) -> Self {
        Self { inputs, ..self }
    }

    pub const fn with_outputs(self, other_outputs: &'static [&'static str]) -> Self {
        Self { other_outputs, ..self }
    }

    pub const fn with_side_inputs(self, side_inputs: &'static [&'static str]) -> Self {
        Self { side_inputs, ..self }
    }

    pub fn gives_output(&self) -> bool {
        matches!(self.role, Role::Source | Role::Step)
    }

    pub fn view(&self, graph: &'static str) -> ShapeKindView {
        ShapeKindView {
            kind: self.kind.view(),
            family: self.family,
            graphs: vec![graph],
            takes_input: self.inputs != Inputs::None,
            gives_output: self.gives_output(),
            other_outputs: self.other_outputs.to_vec(),
            side_inputs: self.side_inputs.to_vec(),
        }
    }
}

fn plan<T: Shape>(site: &mut ShapeSite<'_, '_>, body: &JsonObject) -> Task {
    let earlier = site.compiler.faults.len();
    let Some(settings) = site.read::<T>(body, SHAPE_KEYS) else { return Task::broken() };
    let misread = site.compiler.faults[earlier..].iter().any(may_hide_properties::<T>);
    site.view.summary = settings.summary();
    let mut task = settings.plan(site).unwrap_or_else(Task::broken);
    if misread {
        // The setting that was left out may have added properties.
        task.outputs
            .iter_mut()
            .for_each(|(_, schema)| *schema = Arc::new(Schema { incomplete: true, ..Schema::clone(schema) }));
    }
    task
}

/// Whether a setting that could not be read may be one that adds properties. A choice among fixed values never is.
fn may_hide_properties<T: Shape>(fault: &Fault) -> bool {
    let schema = settings::schema_of::<T>();
    let declared = schema["properties"].as_object();
    let is_optional = |key: &str| schema["required"].as_array().is_none_or(|keys| keys.iter().all(|it| it != key));
    match declared.and_then(|declared| declared.get(fault.field.as_ref()?)) {
        Some(setting) => !settings::is_choice(setting),
        None => fault.code != "unknown_key" || declared.into_iter().flatten().any(|(key, _)| is_optional(key)),
    }
}

/// A [`Site`] that knows what leads to the shape.
pub struct ShapeSite<'p, 'a> {
    pub site: Site<'a>,
    pub id: &'p str,
    pub inputs: Vec<Input>,
    pub input: SchemaRef,
    /// The sound side inputs, by the pointer of their setting.
    pub sides: Vec<(String, Port)>,
    pub given: &'p Given,
    /// The nodes so far.
    pub plan: &'p mut Plan,
    pub view: ShapeView,
    /// How many more nodes called rules may bring.
    pub room: usize,
    /// A flow, with its name, that the shape's output goes into.
    pub after: Option<(String, Arc<Plan>)>,
}

impl<'a> Deref for ShapeSite<'_, 'a> {
    type Target = Site<'a>;

    fn deref(&self) -> &Site<'a> {
        &self.site
    }
}

impl DerefMut for ShapeSite<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.site
    }
}

impl ShapeSite<'_, '_> {
    pub fn input_scope(&self) -> flowloom_expr::Scope {
        self.scope(&self.input)
    }

    pub fn side(&self, field: &str) -> Option<Port> {
        self.sides.iter().find(|(own, _)| own == field).map(|(_, port)| *port)
    }

    /// Makes the rule the one that Open rule goes to.
    pub fn opens(&mut self, rule_type: &str, name: &str) {
        let class = if rule_type == "data_transform" { self.input.class.as_deref() } else { self.rule.class() };
        self.view.opens = self.catalog().resolve(rule_type, name, class).map(|rule| rule.id.clone());
    }

    /// The plan of a sound flow or report that `field` names, looked up from the class of the records that it is given.
    pub fn called_plan(&mut self, rule_type: &str, name: &str, field: &str, given: &Schema) -> Option<Arc<Plan>> {
        let (checker, class) = (self.checker, given.class.as_deref().or(self.site.rule.class()));
        let rule = self.require_from(class, rule_type, name, field)?;
        self.view.opens = Some(rule.id.clone());
        let plan = self.or_report(checker.callee(rule).map_err(|fault| fault.at(field)))?.plan.clone()?;
        self.make_room(&plan, field).map(|()| plan)
    }

    /// Counts the nodes that a called rule brings, unless they are too many.
    pub fn make_room(&mut self, called: &Plan, field: &str) -> Option<()> {
        self.compiler.passed_on += called.passed_on;
        let room = self.room.checked_sub(called.size());
        if room.is_none() {
            self.error(
                "too_large",
                field,
                format!("With all that it calls, a rule can have {MAX_NODES} shapes at most."),
            );
        }
        self.room = room?;
        Some(())
    }

    /// Marks settings that exclude each other, given with whether each is set.
    pub fn at_most_one(&mut self, settings: &[(&str, bool)]) -> Option<()> {
        let set: Vec<&str> = settings.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name).collect();
        if let [first, second, ..] = set[..] {
            self.error("invalid_setting", second, format!("Choose either {first} or {second}, not both."));
            return None;
        }
        Some(())
    }
}

/// A list for a summary.
pub fn listed<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().map(flowloom_expr::summary).collect::<Vec<_>>().join(", ")
}
