//! Decision strategies: graphs whose shapes pass lists of results for one customer. They are evaluated for many
//! customers at once, in rounds.

pub mod adaptive;
pub mod built_in;
pub mod decide;
mod evaluator;
pub mod funnel;
mod interactions;
mod part;
pub mod preview;
pub mod propositions;
mod round;
mod shapes;

use std::sync::{Arc, LazyLock};

use flowloom_expr::{Compiler, Expr, Scope};
use flowloom_model::fields::Expression;
use flowloom_model::{Fault, Field, Rule, Schema, SchemaRef, Type};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

pub use self::round::Step;
use crate::checker::{Checked, Focus};
use crate::exec::Setup;
use crate::graph::{self, Given, GraphKind, Sources};
use crate::plan::{Task, Work};
use crate::shapes::ShapeSite;
use crate::site::Site;

pub static GRAPH: GraphKind = GraphKind {
    rule_type: "strategy",
    shapes: shapes::KINDS,
    sources: Sources::Any,
    one_destination: true,
    nouns: ["source", "Results shape"],
    reads_primary: true,
};

pub const STARTER: &str = r#"{"shapes": [{"id": "results", "kind": "results"}]}"#;

/// The properties that every result has. They are always its first, so these are their columns.
mod column {
    pub const ISSUE: usize = 0;
    pub const GROUP: usize = 1;
    pub const NAME: usize = 2;
    /// From the issue to the direction: what an adaptive model is made for.
    pub const CONTEXT: usize = 5;
    pub const SUBJECT: usize = 7;
    pub const INTERACTION: usize = 8;
    pub const PROPENSITY: usize = 9;
    pub const PRIORITY: usize = 10;
    pub const RANK: usize = 12;
}

pub static RESULT: LazyLock<SchemaRef> = LazyLock::new(|| {
    let texts = ["Issue", "Group", "Name", "Channel", "Direction", "Segment", "Outcome", "SubjectID", "InteractionID"];
    let doubles = ["Propensity", "Priority", "Score"].map(|name| Field::new(name, Type::Double));
    let fields = texts.map(|name| Field::new(name, Type::Text)).into_iter().chain(doubles);
    Schema::new(None, fields.chain([Field::new("Rank", Type::Integer)]).collect())
});

/// Results that have these properties too.
fn result_with(own: &Schema) -> SchemaRef {
    let further = own.fields.iter().filter(|field| RESULT.index_of(&field.name).is_none());
    let fields = RESULT.fields.iter().chain(further).cloned().collect();
    Arc::new(Schema { fields, incomplete: own.incomplete, ..Schema::default() })
}

/// Shapes that choose and rank propositions for a customer.
#[derive(Deserialize, JsonSchema)]
pub struct Strategy {
    /// What identifies the customer, such as .CustomerID. History and test groups go by it.
    subject: Option<Expression>,
    #[serde(default, rename = "shapes")]
    _shapes: Vec<Value>,
    /// Customers to preview with. Without any, a flow that uses the strategy gives them.
    #[serde(default, rename = "samples")]
    #[schemars(extend("x-widget" = "records"))]
    _samples: Vec<Value>,
}

pub fn check(site: &mut Site<'_>, focus: Focus<'_>, checked: &mut Checked) {
    let customer = site.own_class().unwrap_or_else(Schema::unknown);
    site.offer("", &site.scope(&customer));
    if graph::read_settings::<Strategy>(site).is_some_and(|strategy| strategy.subject.is_some()) {
        subject(site, &customer);
    }
    let given = Given { record: Some(customer), ..Given::default() };
    checked.plan = Some(Arc::new(graph::plan(site, &GRAPH, &given, focus, checked)));
}

fn subject_text(strategy: &Rule) -> Option<&str> {
    strategy.text("subject").filter(|text| !text.trim().is_empty())
}

fn subject(site: &mut Site<'_>, customer: &SchemaRef) -> Option<Expr> {
    let subject = site.compiler.expression("subject", subject_text(site.rule)?, &customer_scope(site, customer));
    if !subject.ty().is_scalar() {
        site.error("type_clash", "subject", format!("The subject must be a single value, but it is {}.", subject.ty()));
    }
    Some(subject)
}

/// Both `.X` and `Primary.X` read the customer.
fn customer_scope(site: &Site<'_>, customer: &SchemaRef) -> Scope {
    Scope { primary: Some(customer.clone()), ..site.scope(customer) }
}

/// A sound rule that the shape's `rule` names, as a record of this class finds it.
fn called_rule<'a>(
    site: &mut ShapeSite<'_, 'a>,
    rule_type: &str,
    name: &str,
    record: &Schema,
) -> Option<&'a Arc<Rule>> {
    let (checker, class) = (site.checker, record.class.as_deref());
    let found = site.compiler.require(rule_type, name, class, "rule");
    // Below a broken shape the class is not known, and neither is whether the rule is within reach.
    let is_hidden = record.incomplete && class.is_none();
    let rule = found.or_else(|fault| checker.catalog.namesakes(rule_type, name).find(|_| is_hidden).ok_or(fault));
    let rule = site.or_report(rule)?;
    site.view.opens = Some(rule.id.clone());
    site.compiler.uses.push(rule.clone());
    site.or_report(checker.callee(rule).map_err(|fault| fault.at("rule"))).map(|_| rule)
}

/// Plans a part of a called rule. Its first error becomes one on the shape.
fn within_rule<T>(site: &mut Site<'_>, rule: &Arc<Rule>, plan: impl FnOnce(&mut Site<'_>) -> T) -> Option<T> {
    let parameters = Arc::new(Compiler::new(site.catalog(), "").parameters(rule));
    let mut inner = Site::new(site.checker, rule, &parameters, "", false);
    let planned = plan(&mut inner);
    site.compiler.uses.append(&mut inner.compiler.uses);
    let Some(error) = inner.compiler.faults.iter().find(|fault| fault.is_error()) else { return Some(planned) };
    let message = format!("With these records, {} has an error: {}", rule.name(), error.message);
    site.report(Fault::error(error.code, message).at("rule"));
    None
}

fn shapes_of(rule: &Rule) -> impl Iterator<Item = &Value> {
    rule.body.get("shapes").and_then(Value::as_array).into_iter().flatten()
}

/// The task of a step that needs nothing from the run.
fn step(step: impl Step + 'static, output: SchemaRef) -> Task {
    let step: Arc<dyn Step> = Arc::new(step);
    Task::new(Work::Decide(Arc::new(move |_| Ok(step.clone()))), output)
}

fn started<S: Step + 'static>(
    start: impl Fn(&Setup<'_>) -> flowloom_model::Result<S> + Send + Sync + 'static,
    output: SchemaRef,
) -> Task {
    Task::new(Work::Decide(Arc::new(move |setup| Ok(Arc::new(start(setup)?) as Arc<dyn Step>))), output)
}
