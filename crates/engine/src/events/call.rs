//! The shape by which a data flow uses an event strategy.

use std::sync::Arc;

use flowloom_expr::{Failures, Frame, Projection};
use flowloom_model::fields::{RuleRef, ShapeRef};
use flowloom_model::{Edit, Fault, Rule, did_you_mean, pointer};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::shapes::lookup::LookupPlan;
use super::strategy::Strategy;
use super::{GRAPH, RULE_TYPE, unite_emits};
use crate::graph::{self, Given};
use crate::mapping::{Mapped, Mapping};
use crate::matching::Matching;
use crate::plan::{Input, Node, Plan, Port, Task, Work};
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::view::{Family, LookupView};

pub const KIND: ShapeKind = ShapeKind::of::<UseEventStrategy>(RULE_TYPE, "Event strategy", "activity", Family::Call)
    .with_side_inputs(&["static_data/*"])
    .starting_as(r#"{"rule": ""}"#);

/// Sends the records through an event strategy as its events, and goes on with those that it emits.
#[derive(Deserialize, JsonSchema)]
struct UseEventStrategy {
    #[schemars(title = "Event strategy", extend("x-rule" = "event_strategy"))]
    rule: RuleRef,
    /// For each of the strategy's lookups: the shape that gives its static records.
    #[serde(default)]
    #[schemars(extend("x-widget" = "static_data"))]
    static_data: IndexMap<String, ShapeRef>,
}

impl Shape for UseEventStrategy {
    fn summary(&self) -> String {
        self.rule.to_string()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let class = site.input.class.clone().or_else(|| site.rule.class().map(Into::into));
        let rule = site.require_from(class.as_deref(), RULE_TYPE, &self.rule, "rule")?;
        site.view.lookups = lookups_of(rule);
        self.check_static_data(site);
        let given = Given { record: Some(site.input.clone()), ..Given::default() };
        let mut plan = graph::plan_at_call(site, "rule", rule, &GRAPH, &given)?;
        let (emit, clashes) = unite_emits(&mut plan)?;
        clashes.into_iter().for_each(|(_, clash)| site.report(clash.at("rule")));
        let mut strategy = Strategy::new(rule.name(), plan, emit)?;
        for (node, lookup) in strategy.parts::<LookupPlan>().collect::<Vec<_>>() {
            let field = pointer("static_data", &strategy.plan.nodes[node].place);
            let Some(from) = site.side(&field) else { continue };
            let bound = bind(site.plan, from, &lookup, &format!("{}/{field}", site.id));
            strategy
                .static_data
                .extend(site.or_report(bound.map_err(|fault| fault.at(field))).map(|bound| (node, bound)));
        }
        Some(strategy.into_task())
    }
}

impl UseEventStrategy {
    fn check_static_data(&self, site: &mut ShapeSite<'_, '_>) {
        let lookups = site.view.lookups.clone();
        let unbound = || lookups.iter().filter(|lookup| !self.static_data.contains_key(&lookup.shape));
        for LookupView { shape, class } in unbound() {
            let records = if class.is_empty() { String::new() } else { format!(" of {class} records") };
            let message =
                format!("The lookup {shape} in {} needs static data. Connect a source{records}.", &*self.rule);
            site.error("unbound_lookup", &pointer("static_data", shape), message);
        }
        for id in self.static_data.keys().filter(|id| lookups.iter().all(|lookup| lookup.shape != **id)) {
            let field = pointer("static_data", id);
            let fault =
                Fault::warning("unknown_lookup", format!("{} has no lookup called {id}.", &*self.rule)).at(&field);
            site.report(match did_you_mean(id, unbound().map(|lookup| lookup.shape.as_str())) {
                None => fault.with_fix(format!("Remove {id}"), Edit::Remove { field }),
                meant => fault.suggesting_key(meant),
            });
        }
    }
}

pub fn shapes_of(rule: &Rule) -> &[Value] {
    rule.body.get("shapes").and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// From the rule as it is written, so that they are known also while it has errors.
pub fn lookups_of(rule: &Rule) -> Vec<LookupView> {
    let view = |shape: &Value| {
        Some(LookupView {
            shape: shape["id"].as_str()?.into(),
            class: shape["class"].as_str().unwrap_or_default().into(),
        })
    };
    shapes_of(rule).iter().filter(|shape| shape["kind"] == "lookup").filter_map(view).collect()
}

/// Gives a lookup the records at `from`, matched to its class by property name. `place` names a node that does so.
pub fn bind(plan: &mut Plan, mut from: Port, lookup: &LookupPlan, place: &str) -> Result<Matching, Fault> {
    let (given, class) = (plan.schema_at(from).clone(), &lookup.class);
    if given.fields != class.fields && !given.incomplete {
        let (projection, clashes) = Projection::new(&given, class);
        let refuse = |code, what: String| {
            Err(Fault::error(code, format!("{what}. Convert the static data to {} first.", class.class_label())))
        };
        if let Some(clash) = clashes.first() {
            return refuse(
                "type_clash",
                format!("{} is {} here, but the lookup needs {}", clash.name, clash.from, clash.to),
            );
        }
        if let Some(name) = lookup.pairs.secondary_names().find(|name| given.index_of(name).is_none()) {
            return refuse("unknown_property", format!("The lookup matches on {name}, which these records don't have"));
        }
        let feeder = &plan.nodes[from.node];
        from.node = plan.push(Node {
            place: place.into(),
            shape: feeder.shape.clone(),
            within: Some(format!("the match to {}", class.class_label())),
            inputs: vec![Input { from, widening: None }],
            input: given,
            parameters: Arc::clone(&feeder.parameters),
            task: Task::new(Work::mapping(ToClass(projection)), class.clone()),
        });
        from.output = 0;
    }
    let mut matching = Matching::new(plan, from, lookup.pairs.clone());
    matching.unread.clone_from(&lookup.unread);
    Ok(matching)
}

struct ToClass(Projection);

impl Mapping for ToClass {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        Mapped::Changed(self.0.apply(frame.record, failures))
    }
}
