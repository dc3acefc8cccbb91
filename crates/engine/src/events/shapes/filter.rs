use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use flowloom_expr::{Expr, Failures, Frame, Program, Projection};
use flowloom_model::fields::{Assignments, Condition};
use flowloom_model::{Result, pointer};
use schemars::JsonSchema;
use serde::Deserialize;

use super::task;
use crate::events::round::{Events, Round, Stage};
use crate::events::strategy::{Maker, Strategy, maker};
use crate::events::{Part, StopReason};
use crate::exec::Setup;
use crate::explain::Account;
use crate::graph::united;
use crate::plan::{Port, Task};
use crate::shapes::{Shape, ShapeKind, ShapeSite};
use crate::view::Family;

pub const KIND: ShapeKind = ShapeKind::of::<Filter>("filter", "Filter", "funnel", Family::Route)
    .with_outputs(&["otherwise"])
    .starting_as(r#"{"condition": ""}"#);

/// Keeps the events that match a condition, or any of a stack of them.
#[derive(Deserialize, JsonSchema)]
struct Filter {
    condition: Condition,
    /// Values that the condition can use. They stay on the event.
    #[serde(default)]
    variables: Assignments,
    /// Further conditions. The first that matches passes the event, once, with its own variables.
    #[serde(default)]
    #[schemars(title = "Or else", extend("x-widget" = "filter_stack"))]
    or: Vec<Alternative>,
}

#[derive(Deserialize, JsonSchema)]
struct Alternative {
    condition: Condition,
    #[serde(default)]
    variables: Assignments,
}

impl Shape for Filter {
    fn summary(&self) -> String {
        let conditions = [&self.condition].into_iter().chain(self.or.iter().map(|other| &other.condition));
        conditions.map(|condition| flowloom_expr::summary(condition)).collect::<Vec<_>>().join(" or ")
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let (scope, summary) = (site.input_scope(), self.summary());
        let first = (String::new(), Alternative { condition: self.condition, variables: self.variables });
        let others = self.or.into_iter().enumerate().map(|(index, other)| (pointer("or", index), other));
        let (mut output, mut groups) = (site.input.clone(), Vec::new());
        for (field, group) in [first].into_iter().chain(others) {
            let variables = site.compiler.assignments(&pointer(&field, "variables"), &group.variables, &scope, None);
            let with_variables = site.scope(variables.schema());
            let condition = site.compiler.condition(&pointer(&field, "condition"), &group.condition, &with_variables);
            let mut clashes = Vec::new();
            output = united(&output, variables.schema(), &mut clashes);
            clashes.into_iter().for_each(|clash| site.report(clash.at(pointer(&field, "variables"))));
            groups.push((variables, condition));
        }
        let changed = groups.iter().flat_map(|(variables, _)| variables.changed()).collect();
        let group = |(variables, condition): (Program, Expr)| Group {
            widening: Projection::new(variables.schema(), &output).0,
            variables,
            condition,
        };
        let stack = Stack { groups: groups.into_iter().map(group).collect(), summary };
        Some(task(stack, &output).changing(changed).with_output("otherwise", site.input.clone()))
    }
}

struct Group {
    variables: Program,
    condition: Expr,
    widening: Projection,
}

pub struct Stack {
    groups: Vec<Group>,
    summary: String,
}

impl Part for Stack {
    fn start(self: Arc<Self>, strategy: &Strategy, node: usize, _: &Setup<'_>) -> Result<Option<Maker>> {
        let (otherwise, nodes) = (Port { node, output: 1 }, &strategy.plan.nodes);
        let reads_it = |reader: &usize| {
            nodes[*reader].inputs.iter().any(|input| input.from == otherwise)
                || nodes[*reader].task.sides.iter().any(|side| side.from == otherwise)
        };
        let keeps_others = strategy.observer.is_some() || strategy.members.iter().any(reads_it);
        maker(move || Sieve { stack: self.clone(), keeps_others })
    }

    fn explain(&self, frame: &Frame<'_>) -> Vec<String> {
        let mut against = Vec::new();
        for Group { variables, condition, .. } in &self.groups {
            let record = &variables.run(frame, None, &mut Failures::new(1));
            let tested = Account::tested(condition, &Frame { record, ..*frame });
            if tested.kept == Some(true) {
                return tested.reasons;
            }
            against.extend(tested.reasons);
        }
        against
    }

    fn holds_back(&self) -> Option<(StopReason, String)> {
        Some((StopReason::Filtered, format!("It does not meet the condition {}.", self.summary)))
    }
}

struct Sieve {
    stack: Arc<Stack>,
    keeps_others: bool,
}

impl Stage for Sieve {
    fn run(&mut self, mut rest: Events, round: &mut Round<'_, '_, '_>) -> Result<Events> {
        let groups = &self.stack.groups;
        let mut rows: Vec<u32> = (0..rest.len() as u32).take_while(|_| groups.len() > 1).collect();
        let pick = |rows: &[u32], picked: &BooleanBuffer| -> Vec<u32> {
            rows.iter().zip(picked).filter(|(_, picked)| *picked).map(|(row, _)| *row).collect()
        };
        let (mut passed, mut passed_rows) = (Vec::new(), Vec::new());
        for (number, Group { variables, condition, widening }) in groups.iter().enumerate() {
            if rest.is_empty() {
                break;
            }
            let mut failures = Failures::new(rest.len());
            let with_variables = variables.run(&round.frame(&rest.batch), None, &mut failures);
            let matches = condition.test(&round.frame(&with_variables), &mut failures);
            let mut anywhere = Failures::new(rest.len());
            let widened = widening.apply(&with_variables, &mut anywhere);
            anywhere.iter().filter(|(row, _)| matches.value(*row)).for_each(|(row, why)| failures.fail(row, why));
            round.fail(&rest, &failures);
            let sound = failures.survivors();
            let (matches, others) = (&matches & &sound, &!&matches & &sound);
            passed.push(rest.with_batch(widened).filter(&matches));
            passed_rows.extend(pick(&rows, &matches));
            rows = pick(&rows, &others);
            rest =
                if self.keeps_others || number + 1 < groups.len() { rest.filter(&others) } else { Events::default() };
        }
        round.outputs[round.node][1] = Some(rest);
        Ok(Events::concat(passed)?.sorted_by(&passed_rows))
    }
}
