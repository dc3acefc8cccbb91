//! The strategy shape of a data flow.

mod operator;

use std::sync::Arc;

use flowloom_expr::{Expr, Program, Projection, Scope};
use flowloom_model::fields::{Assignments, Duration, Expression, RuleRef};
use flowloom_model::{Edit, Fault, Field, Schema, SchemaRef, Type};
use schemars::JsonSchema;
use serde::Deserialize;

use self::operator::Decider;
use super::{GRAPH, called_rule, interactions, shapes_of, subject, subject_text, within_rule};
use crate::exec::{Operator, Setup};
use crate::graph::{self, Given};
use crate::plan::{Plan, Task, Work};
use crate::shapes::{Shape, ShapeKind, ShapeSite, convert};
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<Decide>("strategy", "Strategy", "target", Family::Decide).starting_as(r#"{"rule": ""}"#);

/// Runs a decision strategy for each record.
#[derive(Deserialize, JsonSchema)]
struct Decide {
    #[schemars(title = "Strategy", extend("x-rule" = "strategy"))]
    rule: RuleRef,
    #[serde(default)]
    #[schemars(extend("default" = "individually"))]
    output: Output,
    /// The class of the output record. Without it, the output is the record that came in.
    #[schemars(title = "To class", extend("x-rule" = "class", "x-when" = {"output": ["embedded"]}))]
    to: Option<RuleRef>,
    /// These read the record that came in, and Decision.Results, Decision.Best, Decision.SubjectID and
    /// Decision.InteractionID.
    #[serde(default)]
    #[schemars(title = "Properties", extend("x-widget" = "decision_set", "x-when" = {"output": ["embedded"]}))]
    set: Assignments,
    /// Keeps each decision this long, so that a response to it can be learned from.
    #[schemars(title = "Store decisions for", extend("x-section" = "Learning"))]
    store_for: Option<Duration>,
    /// The id of a stored decision, such as .InteractionID. Its results go to the strategy's Previous shape.
    #[schemars(title = "Retrieve a decision by")]
    retrieve_by: Option<Expression>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Output {
    /// One record for each result.
    #[default]
    Individually,
    /// One record for each customer, with the results in it.
    Embedded,
}

/// A planned use of a strategy.
pub(super) struct Call {
    pub name: String,
    /// Its output is the node whose results are wanted.
    pub plan: Arc<Plan>,
    pub subject: Option<Expr>,
    pub retrieve_by: Option<Expr>,
    /// In microseconds.
    pub store_for: Option<i64>,
    pub delivery: Delivery,
}

pub(super) enum Delivery {
    Individually,
    Embedded(Box<Embedding>),
    /// For a funnel: results are only counted, and the output is the customers that have none.
    Counted(Arc<super::funnel::Tally>),
    /// For a preview: each output of the node, and then what entered it. With a subject, no other is decided for.
    Watched {
        subject: Option<String>,
    },
}

pub(super) struct Embedding {
    result: SchemaRef,
    copy: Option<Projection>,
    program: Program,
}

impl Call {
    pub fn task(self, catalog: &flowloom_model::Catalog, output: SchemaRef) -> Task {
        let reads = self.retrieve_by.iter().map(|_| interactions::reading(catalog));
        let helpers = reads.chain(self.store_for.map(|_| interactions::writing(catalog))).collect();
        let (calls, call) = (Some(self.plan.clone()), Arc::new(self));
        let start = move |setup: &Setup<'_>| Ok(Arc::new(Decider::start(call.clone(), setup)?) as Arc<dyn Operator>);
        Task { calls, helpers, ..Task::new(Work::Process(Arc::new(start)), output) }
    }
}

impl Shape for Decide {
    fn summary(&self) -> String {
        let stored = self.store_for.as_ref().map(|period| format!(", stored {}", &**period));
        format!("{}{}", &*self.rule, stored.unwrap_or_default())
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let scope = site.input_scope();
        let key = self.retrieve_by.as_ref().filter(|key| !key.trim().is_empty());
        let retrieve_by = key.map(|key| site.compiler.expression_as("retrieve_by", key, &scope, &Type::Text));
        let strategy = self.strategy(site, retrieve_by.is_some());
        let result =
            strategy.as_ref().and_then(|(plan, _)| plan.output_schema().cloned()).unwrap_or_else(Schema::unknown);
        let (delivery, output, changed) = match self.output {
            Output::Embedded => {
                let embedding = self.embedding(site, result);
                let (output, changed) = (embedding.program.schema().clone(), embedding.program.changed());
                (Delivery::Embedded(embedding.into()), output, changed)
            }
            Output::Individually => {
                self.refuse_mapping(site);
                (Delivery::Individually, result.clone(), result.names().map(Into::into).collect())
            }
        };
        let Some((plan, subject)) = strategy else { return Some(Task::new(Work::Pass, output)) };
        let period = self.store_for.as_ref().and_then(Duration::get);
        let store_for = period.map(|period| period.as_micros().try_into().unwrap_or(i64::MAX));
        let call = Call { name: self.rule.0, plan: Arc::new(plan), subject, retrieve_by, store_for, delivery };
        Some(
            call.task(site.catalog(), output)
                .changing(changed)
                .multiplying(matches!(self.output, Output::Individually)),
        )
    }
}

impl Decide {
    fn strategy(&self, site: &mut ShapeSite<'_, '_>, retrieves: bool) -> Option<(Plan, Option<Expr>)> {
        let customer = site.input.clone();
        let rule = called_rule(site, "strategy", &self.rule, &customer)?;
        if !retrieves && shapes_of(rule).any(|shape| shape["kind"] == "previous") {
            let message =
                format!("{} has a Previous shape, which gives nothing until a decision is retrieved.", rule.name());
            site.report(Fault::warning("not_retrieved", message).at("retrieve_by"));
        }
        let given = Given {
            record: Some(customer.clone()),
            input: Some(super::RESULT.clone()),
            subject: subject_text(rule).map(Into::into),
        };
        let mut plan = graph::plan_at_call(site, "rule", rule, &GRAPH, &given)?;
        plan.output = plan.destinations.first().copied();
        Some((plan, within_rule(site, rule, |inner| subject(inner, &customer))?))
    }

    fn embedding(&self, site: &mut ShapeSite<'_, '_>, result: SchemaRef) -> Embedding {
        let page = Type::Page(result.clone());
        let fields = [
            ("Results", Type::list_of(page.clone())),
            ("Best", page),
            ("SubjectID", Type::Text),
            ("InteractionID", Type::Text),
        ];
        let decision = Schema::new(Some("Decision".into()), fields.map(|(name, ty)| Field::new(name, ty)).into());
        let scope = Scope { decision: Some(decision), ..site.input_scope() };
        let target = self.to.as_ref().filter(|class| !class.is_empty()).map(|class| site.class(class, "to"));
        let copy = target.as_ref().map(|target| {
            let copied = convert::copied(site, &self.set, true, &scope.record, target);
            site.projection(&copied, target, "to")
        });
        Embedding { result, copy, program: site.compiler.assignments("set", &self.set, &scope, target.as_ref()) }
    }

    fn refuse_mapping(&self, site: &mut ShapeSite<'_, '_>) {
        for (field, _) in
            [("to", self.to.is_some()), ("set", !self.set.0.is_empty())].into_iter().filter(|(_, set)| *set)
        {
            let fault = Fault::error("invalid_setting", format!("{field} applies only when the output is embedded."));
            site.report(fault.at("output").with_fix(format!("Remove {field}"), Edit::Remove { field: field.into() }));
        }
    }
}
