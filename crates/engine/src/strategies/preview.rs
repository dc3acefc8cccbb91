//! A strategy's preview: a flow that ends in the strategy, which stops at one of its shapes.

use std::rc::Rc;
use std::sync::Arc;

use flowloom_expr::Compiler;
use flowloom_model::{Error, Result, Rule, SchemaRef, Type, bail};

use super::decide::{Call, Delivery};
use super::funnel::Audience;
use super::shapes::sub_strategy;
use super::{GRAPH, RESULT, shapes_of, subject, subject_text};
use crate::checker::{Checked, Checker, Focus};
use crate::exec::Job;
use crate::graph::{self, Given};
use crate::plan::{Input, Node, Plan, Task, Work};
use crate::site::Site;
use crate::supply::{best_supplied, has_samples};

/// The output that has what entered the shape. A preview shows it as the input.
pub const ENTERING: &str = "entering";
/// How many calling strategies a preview goes up through, for what they wire into an Input shape.
const CALLERS_FOLLOWED: usize = 8;

/// Whom a strategy's preview decides for.
#[derive(Debug, Clone, Copy, Default)]
pub struct Customers<'a> {
    /// Only the customer with this subject id.
    pub subject: Option<&'a str>,
    /// The host's input has them, whatever the strategy's samples and flows.
    pub are_given: bool,
}

/// A shape that calls a strategy.
struct Use<'a> {
    rule: &'a Arc<Rule>,
    checked: Rc<Checked>,
    shape: String,
}

impl<'a> Checker<'a> {
    /// Also gives the rule whose samples the host's input should have.
    pub fn strategy_preview(
        &self,
        rule: &Arc<Rule>,
        shape: &str,
        customers: Customers<'_>,
    ) -> Result<(Job, Arc<Rule>)> {
        let delivery = Delivery::Watched { subject: customers.subject.map(Into::into) };
        self.strategy_job(rule, shape, &Audience::default(), customers.are_given, delivery)
    }

    /// A preview for all the customers of an audience.
    pub(crate) fn strategy_over(
        &self,
        rule: &Arc<Rule>,
        shape: &str,
        audience: &Audience,
        are_given: bool,
    ) -> Result<(Job, Arc<Rule>)> {
        self.strategy_job(rule, shape, audience, are_given, Delivery::Watched { subject: None })
    }

    pub(super) fn strategy_job(
        &self,
        rule: &Arc<Rule>,
        shape: &str,
        audience: &Audience,
        are_given: bool,
        delivery: Delivery,
    ) -> Result<(Job, Arc<Rule>)> {
        self.refuse_above(rule, &self.checked(rule), shape)?;
        let (calls_it, named) = (|called: &Arc<Rule>| called.id == rule.id, audience.flow.as_deref());
        let flow = self.best_use(rule, "data_flow", named, &calls_it).or_else(|| {
            self.best_use(rule, "data_flow", named, &|called| {
                called.rule_type() == "strategy" && self.uses(called).iter().any(calls_it)
            })
        });
        let (mut plan, mut node, sampled) = match (&flow, named, &audience.data_set) {
            (_, Some(_), Some(_)) => bail!("the audience is either a data set or a flow, not both"),
            (_, _, Some(name)) => self.fed_by_data_set(rule, name)?,
            (None, Some(name), _) => bail!("no flow called {name} uses {}", rule.name()),
            (Some(flow), ..) if named.is_some() || !(has_samples(rule) || are_given) => self.fed_by(flow)?,
            _ => self.fed_by_samples(rule)?,
        };

        let mut checked = Checked::default();
        let mut strategy = self.planned(rule, &node.input, CALLERS_FOLLOWED, &mut checked);
        self.refuse_above(rule, &checked, shape)?;
        let is_shown = |node: &Node| node.is_own() && node.place == shape;
        strategy.output = strategy.nodes.iter().rposition(is_shown);
        let shown = strategy.output.map(|shown| strategy.nodes[shown].clone());
        let shown = shown
            .ok_or_else(|| Error::new(format!("{} has no shape called {shape} that gives results", rule.name())))?;

        let mut site = Site::new(self, rule, &shown.parameters, "", false);
        let subject = subject(&mut site, &node.input);
        let key = flow
            .as_ref()
            .and_then(|flow| shapes_of(flow.rule).find(|shape| shape["id"] == *flow.shape)?["retrieve_by"].as_str());
        let retrieves = shapes_of(rule).any(|shape| shape["kind"] == "previous");
        let scope = flowloom_expr::Scope::new(node.input.clone(), node.parameters.schema.clone());
        let retrieve_by =
            key.filter(|_| retrieves).map(|key| site.compiler.expression_as("", key, &scope, &Type::Text));
        if let Some(error) = site.compiler.faults.iter().find(|fault| fault.is_error()) {
            return Err(
                Error::new(&error.message).within(format!("{} can't be previewed with these records", rule.name()))
            );
        }
        let is_watched = matches!(delivery, Delivery::Watched { .. });
        let output = if matches!(delivery, Delivery::Counted(_)) { &node.input } else { shown.task.output() }.clone();
        let call = Call {
            name: rule.name().into(),
            plan: Arc::new(strategy),
            subject,
            retrieve_by,
            store_for: None,
            delivery,
        };
        node.task = call.task(self.catalog, output).changing(shown.task.changed.clone());
        if is_watched {
            node.task.outputs.clone_from(&shown.task.outputs);
            node.task.outputs.push((ENTERING, shown.input.clone()));
        }
        node.task.shows_input = !shown.inputs.is_empty();
        (node.shape, node.place) = (Some(rule.name().into()), rule.name().into());
        let shown = Some(plan.push(node));
        let shapes = checked.analysis.shapes.into_iter().map(|shape| shape.id).filter(|id| id != rule.name()).collect();
        Ok((Job { is_sound: false, plan: Arc::new(plan), shapes, shown, observer: None }, sampled))
    }

    fn best_use(
        &self,
        fed: &Rule,
        rule_type: &str,
        name: Option<&str>,
        is_wanted: &dyn Fn(&Arc<Rule>) -> bool,
    ) -> Option<Use<'a>> {
        let fits = |rule: &&Arc<Rule>| {
            rule.rule_type() == rule_type && name.map_or_else(|| self.may_feed(rule, fed), |name| rule.name() == name)
        };
        let uses = self.catalog.rules().iter().filter(fits).filter_map(|rule| {
            let checked = self.checked(rule);
            let calls =
                |opens: &Option<String>| opens.as_ref().and_then(|id| self.catalog.by_id(id)).is_some_and(is_wanted);
            let shape = checked.analysis.shapes.iter().find(|shape| calls(&shape.opens))?.id.clone();
            Some(Use { rule, checked, shape })
        });
        best_supplied(uses, |found| self.supply(found.rule, &found.shape))
    }

    /// The flow's nodes, and its strategy shape's own.
    fn fed_by(&self, flow: &Use<'_>) -> Result<(Plan, Node, Arc<Rule>)> {
        let Use { rule, checked, shape } = flow;
        let read = checked.reads.get(shape).filter(|read| !read.is_empty());
        let found = read.zip(checked.plan.as_ref()).zip(checked.node_of(shape));
        let ((read, own), node) =
            found.ok_or_else(|| Error::new(format!("nothing leads to {shape} in {}", rule.name())))?;
        read.iter().try_for_each(|above| self.refuse_above(rule, checked, above))?;
        let mut plan = Plan { primary: own.primary, ..Plan::default() };
        plan.inline(own, rule.name(), rule.name());
        Ok((plan, own.nodes[node].clone(), Arc::clone(rule)))
    }

    fn fed_by_data_set(&self, rule: &Arc<Rule>, name: &str) -> Result<(Plan, Node, Arc<Rule>)> {
        let data_set = self.catalog.require("data_set", name, None, "");
        let source = data_set.or_else(|fault| self.catalog.resolve("report", name, rule.class()).ok_or(fault));
        let mut plan = Arc::unwrap_or_clone(self.job(source.map_err(|fault| Error::new(fault.message))?)?.plan);
        let node = plan.nodes.remove(plan.output.take().unwrap_or_default());
        Ok((plan, node, rule.clone()))
    }

    fn fed_by_samples(&self, rule: &Arc<Rule>) -> Result<(Plan, Node, Arc<Rule>)> {
        let class = rule.class().and_then(|class| self.catalog.class(class));
        let class = class
            .ok_or_else(|| Error::new(format!("give {} a class, or use it in a flow, to preview it", rule.name())))?;
        let parameters = Arc::new(Compiler::new(self.catalog, "").parameters(rule));
        let mut plan = Plan::chain(vec![Task::new(Work::Input, class.schema.clone())], &parameters);
        let node = plan.nodes.remove(1);
        Ok((plan, node, rule.clone()))
    }

    /// The strategy for these customers. What its first caller wires into it comes before its own nodes.
    fn planned(&self, rule: &Arc<Rule>, customer: &SchemaRef, callers: usize, checked: &mut Checked) -> Plan {
        let takes_input = callers > 0 && shapes_of(rule).any(|shape| shape["kind"] == "input");
        let caller =
            self.best_use(rule, "strategy", None, &|called| takes_input && called.id == rule.id).and_then(|caller| {
                let mut of_caller = Checked::default();
                let plan = self.planned(caller.rule, customer, callers - 1, &mut of_caller);
                let mut read = of_caller.reads.get(&caller.shape).into_iter().flatten();
                read.try_for_each(|above| self.refuse_above(caller.rule, &of_caller, above)).ok()?;
                let entrance =
                    plan.nodes.iter().rposition(|node| node.place == sub_strategy::entrance(&caller.shape))?;
                Some((caller.rule.name(), plan, entrance))
            });
        let input = caller.as_ref().map_or(&*RESULT, |(_, plan, entrance)| plan.nodes[*entrance].task.output());
        let given = Given {
            record: Some(customer.clone()),
            input: Some(input.clone()),
            subject: subject_text(rule).map(Into::into),
        };
        let parameters = Arc::new(Compiler::new(self.catalog, "").parameters(rule));
        let own =
            graph::plan(&mut Site::new(self, rule, &parameters, "", false), &GRAPH, &given, Focus::Nothing, checked);
        let Some((name, above, entrance)) = caller else { return own };
        let mut plan = Plan::default();
        plan.inline(&above, name, name);
        let first = plan.inline(&own, rule.name(), name);
        for (node, own) in plan.nodes[first..].iter_mut().zip(own.nodes) {
            (node.place, node.shape, node.within, node.task.drawn) = (own.place, own.shape, own.within, own.task.drawn);
        }
        sub_strategy::wire(&mut plan.nodes[first..], Input::main_of(entrance));
        plan
    }
}
