//! Decision tables, decision trees, scorecards and predictive models. They work on any record, so each is compiled
//! for the record that enters its shape, and its errors show there.

mod cell;
mod coverage;
mod grid;
mod outline;
mod predictive;
mod scorecard;
mod table;
mod tree;
mod trial;

use std::marker::PhantomData;
use std::sync::Arc;

use flowloom_expr::{Compiler, Failures, Frame, Scope};
use flowloom_model::fields::RuleRef;
use flowloom_model::rule::RuleHeader;
use flowloom_model::settings::Settings;
use flowloom_model::{Fault, Rule, Schema, SchemaRef};
use flowloom_records::{Batch, Rows, Selection};
use schemars::{JsonSchema, SchemaGenerator, json_schema};
use serde::Deserialize;

pub use self::outline::describe_cells;
pub use self::predictive::PredictiveModel;
pub use self::scorecard::Scorecard;
pub use self::table::DecisionTable;
pub use self::tree::DecisionTree;
use crate::checker::{Checked, Checker, Focus};
use crate::exec::Setup;
use crate::explain::Account;
use crate::mapping::{Mapped, Mapping};
use crate::plan::{Task, Work};
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::site::Site;
use crate::view::Family;

pub const DECISION_TABLE: ShapeKind = Call::<DecisionTable>::KIND;
pub const DECISION_TREE: ShapeKind = Call::<DecisionTree>::KIND;
pub const SCORECARD: ShapeKind = Call::<Scorecard>::KIND;
pub const PREDICTIVE_MODEL: ShapeKind = Call::<PredictiveModel>::KIND;

pub trait BusinessRule: Settings {
    /// The name of both the rule type and its shape.
    const TYPE: &'static str;
    const LABEL: &'static str;
    const ICON: &'static str;
    const STARTER: &'static str;

    fn plan(self, site: &mut Site<'_>, scope: &Scope) -> Task;
}

/// Plans a business rule for a scope.
pub type Planner = fn(&mut Site<'_>, &Scope) -> Task;

pub fn plan<R: BusinessRule>(site: &mut Site<'_>, scope: &Scope) -> Task {
    let declared = &site.parameters.schema;
    let parameters = if declared.fields.is_empty() { &scope.parameters } else { declared }.clone();
    let scope = Scope { parameters, ..scope.clone() };
    site.offer("", &scope);
    site.read::<R>(&site.rule.body, RuleHeader::KEYS).map_or_else(Task::broken, |rule| rule.plan(site, &scope))
}

/// Checks what holds for any record.
pub fn check<R: BusinessRule>(site: &mut Site<'_>, _: Focus<'_>, checked: &mut Checked) {
    plan::<R>(site, &any_record(Schema::unknown()));
    // Which rows can be reached depends on the types, which only a use can tell.
    site.compiler.faults.retain(Fault::is_error);
    checked.business = Some(plan::<R>);
}

fn any_record(record: SchemaRef) -> Scope {
    Scope { primary: Some(Schema::unknown()), ..Scope::new(record, Schema::unknown()) }
}

/// One use of a business rule.
#[derive(Clone)]
pub struct Placed {
    pub rule_id: String,
    pub shape: String,
    /// What the rule reads there.
    pub scope: Scope,
}

/// The use at `wanted`, which is `RULE_ID/SHAPE`, or else the first.
fn use_of<'a>(checker: &Checker<'a>, rule: &Rule, wanted: Option<&str>) -> Option<(&'a Arc<Rule>, Placed)> {
    let place_in = |user: &'a Arc<Rule>, shape: Option<&str>| {
        let fits = |placed: &&Placed| placed.rule_id == rule.id && shape.is_none_or(|shape| placed.shape == shape);
        Some((user, checker.checked(user).placed.iter().find(fits)?.clone()))
    };
    let wanted = wanted.and_then(|place| place.split_once('/'));
    wanted.and_then(|(user, shape)| place_in(checker.catalog.by_id(user)?, Some(shape))).or_else(|| {
        checker.possible_users(rule).filter(|user| checker.may_feed(user, rule)).find_map(|user| place_in(user, None))
    })
}

/// The rule as its editor sees it: for the records of its first use, else of its class. What doesn't fit them is a
/// warning here, and an error at the shape.
pub fn as_used(checker: &Checker<'_>, rule: &Arc<Rule>, planner: Planner, focus: Focus<'_>) -> Checked {
    let class = rule.class().and_then(|class| checker.catalog.class(class));
    let own = class
        .map_or_else(Schema::unknown, |class| Arc::new(Schema { incomplete: true, ..Schema::clone(&class.schema) }));
    let (user, scope) = use_of(checker, rule, None)
        .map_or_else(|| (None, any_record(own)), |(user, placed)| (Some(user.name()), placed.scope));
    let parameters = Arc::new(Compiler::new(checker.catalog, "").parameters(rule));
    let (mut site, mut checked) = (Site::new(checker, rule, &parameters, "", focus == Focus::Rule), Checked::default());
    planner(&mut site, &scope);
    for fault in site.compiler.faults.iter_mut().filter(|fault| fault.is_error()) {
        fault.severity = flowloom_model::Severity::Warning;
        fault.message = user.map_or_else(|| fault.message.clone(), |user| format!("In {user}: {}", fault.message));
    }
    site.close(None, &mut checked);
    checked
}

/// The shape that runs a business rule.
#[derive(Deserialize)]
#[serde(bound = "")]
struct Call<R> {
    rule: RuleRef,
    #[serde(skip)]
    _type: PhantomData<R>,
}

impl<R: BusinessRule> Call<R> {
    const KIND: ShapeKind =
        ShapeKind::of::<Self>(R::TYPE, R::LABEL, R::ICON, Family::Decide).starting_as(r#"{"rule": ""}"#);
}

impl<R: BusinessRule> JsonSchema for Call<R> {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        R::LABEL.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> schemars::Schema {
        json_schema!({
            "type": "object",
            "description": R::json_schema(&mut SchemaGenerator::default()).get("description"),
            "properties": {"rule": {"type": "string", "title": R::LABEL, "x-widget": "rule", "x-rule": R::TYPE}},
            "required": ["rule"],
        })
    }
}

impl<R: BusinessRule> Shape for Call<R> {
    fn summary(&self) -> String {
        self.rule.to_string()
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (checker, scope) = (site.checker, site.input_scope());
        // A strategy's results have no class, so its rules are found from the customer's.
        let classes =
            [scope.primary.as_ref().and_then(|primary| primary.class.as_deref()), scope.record.class.as_deref()];
        let class = classes.into_iter().flatten().next().or(site.rule.class());
        let found = site.compiler.require(R::TYPE, &self.rule, class, "rule");
        let rule = site.or_report(found)?;
        site.view.opens = Some(rule.id.clone());
        site.compiler.uses.push(rule.clone());
        site.site.placed.push(Placed { rule_id: rule.id.clone(), shape: site.id.into(), scope: scope.clone() });
        site.or_report(checker.callee(rule).map_err(|fault| fault.at("rule")))?;
        let declared = Arc::new(Compiler::new(checker.catalog, "").parameters(rule));
        let mut inner = Site::new(checker, rule, &declared, &format!("{}/{}", site.rule.stored_name(), site.id), false);
        let mut task = plan::<R>(&mut inner, &scope);
        site.compiler.uses.append(&mut inner.compiler.uses);
        if inner.compiler.reads_identity {
            flowloom_model::notes::note(|| flowloom_model::notes::Note::Draws(site.rule.clone()));
        }
        let faults = inner.compiler.faults;
        if let Some(first) = faults.iter().find(|fault| fault.is_error()).or(faults.first()) {
            let message = format!("In {}: {}", rule.name(), first.message);
            site.report(Fault { message, span: None, fix: None, ..first.clone() }.at("rule"));
        }
        site.require_parameters("rule", rule.name(), &task.open_parameters);
        if let (Work::Map(start), false) = (task.work.clone(), declared.schema.fields.is_empty()) {
            task.own_parameters = declared.schema.names().map(Into::into).collect();
            task.work = Work::Map(Arc::new(move |setup: &Setup<'_>| {
                let parameters = setup.with_defaults(&declared)?.parameters().clone();
                Ok(Arc::new(WithParameters(start(setup)?, parameters)) as Arc<dyn Mapping>)
            }));
        }
        Some(task)
    }
}

/// A rule that declares parameters reads those, and not its caller's.
struct WithParameters(Arc<dyn Mapping>, Batch);

impl Mapping for WithParameters {
    fn apply(&self, frame: &Frame<'_>, failures: &mut Failures) -> Mapped {
        self.0.apply(&Frame { parameters: &self.1, ..*frame }, failures)
    }

    fn explain(&self, frame: &Frame<'_>) -> Account {
        self.0.explain(&Frame { parameters: &self.1, ..*frame })
    }
}

/// Does `work` on some rows of a frame. A row may come twice. Failures go to the rows of the whole frame.
fn on_rows<T>(
    frame: &Frame<'_>,
    rows: &[u32],
    failures: &mut Failures,
    work: impl FnOnce(&Frame<'_>, &mut Failures) -> T,
) -> T {
    let mut selection = Selection::new(Rows::from(rows.to_vec()));
    let record = frame.record.select_with(&mut selection);
    let primary = frame
        .primary
        .map(|primary| if primary.len() == 1 { primary.clone() } else { primary.select_with(&mut selection) });
    let mut of_rows = Failures::new(rows.len());
    let result = work(&Frame { record: &record, primary: primary.as_ref(), ..*frame }, &mut of_rows);
    of_rows.iter().for_each(|(row, message)| failures.fail(rows[row] as usize, message));
    result
}
