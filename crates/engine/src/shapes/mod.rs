//! The shapes. Each is one file and one line in [`KINDS`]: its settings struct gives the schema for its panel, and its
//! `plan` gives its markers, its output and its operator.

mod compose;
mod convert;
mod data_transform;
mod destination;
mod fan_out;
pub mod filter;
mod merge;
mod note;
mod set;
pub mod sort;
mod source;
mod sub_flow;
pub mod summarize;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use flowloom_model::settings::Settings;
use flowloom_model::{JsonObject, Schema, SchemaRef};

use crate::graph::SHAPE_KEYS;
use crate::kind::Kind;
use crate::plan::{Input, MAX_NODES, Plan, Port, Task};
use crate::site::Site;
use crate::view::{Family, ShapeKindView, ShapeView};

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

#[derive(Clone, Copy)]
pub struct ShapeKind {
    pub kind: Kind,
    family: Family,
    pub role: Role,
    pub other_outputs: &'static [&'static str],
    /// The setting that names the shape whose records it reads on the side.
    pub side_input: Option<&'static str>,
    pub plan: fn(&mut ShapeSite<'_, '_>, &JsonObject) -> Task,
}

impl ShapeKind {
    const fn of<T: Shape>(name: &'static str, label: &'static str, icon: &'static str, family: Family) -> Self {
        let kind = Kind::of::<T>(name, label, icon);
        Self { kind, family, role: Role::Step, other_outputs: &[], side_input: None, plan: plan::<T> }
    }

    const fn starting_as(self, starter: &'static str) -> Self {
        Self { kind: self.kind.starting_as(starter), ..self }
    }

    const fn as_a(self, role: Role) -> Self {
        Self { role, ..self }
    }

    const fn with_outputs(self, other_outputs: &'static [&'static str]) -> Self {
        Self { other_outputs, ..self }
    }

    const fn with_secondary(self) -> Self {
        Self { side_input: Some("secondary"), ..self }
    }

    pub fn takes_input(&self) -> bool {
        matches!(self.role, Role::Step | Role::Destination)
    }

    pub fn gives_output(&self) -> bool {
        matches!(self.role, Role::Source | Role::Step)
    }

    pub fn view(&self) -> ShapeKindView {
        ShapeKindView {
            kind: self.kind.view(),
            family: self.family,
            graphs: vec!["data_flow"],
            takes_input: self.takes_input(),
            gives_output: self.gives_output(),
            other_outputs: self.other_outputs.to_vec(),
            side_inputs: self.side_input.into_iter().collect(),
        }
    }
}

fn plan<T: Shape>(site: &mut ShapeSite<'_, '_>, body: &JsonObject) -> Task {
    let earlier = site.compiler.faults.len();
    let Some(settings) = site.read::<T>(body, SHAPE_KEYS) else { return Task::broken() };
    let misread = site.compiler.faults.len() > earlier;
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

/// A [`Site`] that knows what leads to the shape.
pub struct ShapeSite<'p, 'a> {
    pub site: Site<'a>,
    pub id: &'p str,
    pub inputs: Vec<Input>,
    pub input: SchemaRef,
    pub side: Option<Port>,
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

    /// Makes the rule the one that Open rule goes to.
    pub fn opens(&mut self, rule_type: &str, name: &str) {
        let class = if rule_type == "data_transform" { self.input.class.as_deref() } else { self.rule.class() };
        self.view.opens = self.catalog().resolve(rule_type, name, class).map(|rule| rule.id.clone());
    }

    /// The plan of a sound flow or report that `field` names.
    pub fn called_plan(&mut self, rule_type: &str, name: &str, field: &str) -> Option<Arc<Plan>> {
        self.opens(rule_type, name);
        let plan = self.callee(rule_type, name, field)?.plan.clone()?;
        let Some(room) = self.room.checked_sub(plan.size()) else {
            let message = format!("With all that it calls, a flow can have {MAX_NODES} shapes at most.");
            self.error("too_large", field, message);
            return None;
        };
        self.room = room;
        Some(plan)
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
fn listed<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().map(flowloom_expr::summary).collect::<Vec<_>>().join(", ")
}
