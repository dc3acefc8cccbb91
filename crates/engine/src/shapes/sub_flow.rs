use std::sync::Arc;

use arrow::buffer::OffsetBuffer;
use flowloom_expr::{Expr, Failures, Projection, Target};
use flowloom_model::fields::{PropertyPath, RuleRef};
use flowloom_model::{Result, SchemaRef, Type};
use flowloom_records::{Batch, arrays};
use schemars::JsonSchema;
use serde::Deserialize;

use super::fan_out::{FanOut, page_schema};
use super::{Shape, ShapeKind, ShapeSite};
use crate::exec::{Callable, Context, Operator, Setup};
use crate::plan::{Task, Work};
use crate::view::Family;

pub const KIND: ShapeKind =
    ShapeKind::of::<SubFlow>("sub_flow", "Sub flow", "workflow", Family::Call).starting_as(r#"{"rule": ""}"#);

/// Runs another flow on each record, and goes on with what that gives.
#[derive(Deserialize, JsonSchema)]
struct SubFlow {
    /// A flow with an abstract source and an abstract destination.
    #[schemars(title = "Flow", extend("x-rule" = "data_flow"))]
    rule: RuleRef,
    /// The flow runs on the items of this list, and what it gives replaces them.
    #[schemars(title = "On each item of")]
    list: Option<PropertyPath>,
}

impl Shape for SubFlow {
    fn summary(&self) -> String {
        match &self.list {
            Some(list) => format!("{} on {}", &*self.rule, flowloom_expr::summary(list)),
            None => self.rule.to_string(),
        }
    }

    fn plan(self, site: &mut ShapeSite<'_, '_>) -> Option<Task> {
        let scope = site.input_scope();
        let list = self.list.as_ref().map(|path| (path, site.compiler.property("list", path, &scope)));
        let name = self.rule.0;
        let item = list.as_ref().and_then(|(_, read)| page_schema(read.ty()));
        let callee = site.called_plan("data_flow", &name, "rule", item.unwrap_or(&scope.record))?;
        let Some((takes, gives)) = callee.input_schema().zip(callee.output_schema()) else {
            site.error(
                "not_abstract",
                "rule",
                format!("{name} needs an abstract source and an abstract destination to be a sub flow."),
            );
            return None;
        };
        if let Some(node) = callee.main_path().iter().map(|node| &callee.nodes[*node]).find(|node| node.holds_records())
        {
            let message =
                format!("A sub flow takes one record at a time, but {} in {name} needs them all.", node.place);
            site.error("needs_batch", "rule", message);
        }
        let list = match list {
            Some((path, read)) => Some(List::plan(site, path, read, gives)?),
            None => None,
        };
        let entering = list.as_ref().map_or(&scope.record, |list| &list.item);
        let enter = site.projection(entering, takes, "rule");
        let output = list.as_ref().map_or(gives, |list| list.target.schema()).clone();
        let changed = list.as_ref().map(|list| vec![list.target.name().to_string()]);
        let call = Arc::new(Call { enter, list, writes: callee.writes() });
        let start = move |setup: &Setup<'_>| {
            Ok(Arc::new(Caller { call: call.clone(), callee: setup.open_callee(&name)? }) as Arc<dyn Operator>)
        };
        let task =
            Task { calls: Some(callee.clone()), multiplies: true, ..Task::new(Work::Process(Arc::new(start)), output) };
        Some(match changed {
            Some(changed) => task.changing(changed),
            None => task.changing_all(),
        })
    }
}

struct List {
    read: Expr,
    item: SchemaRef,
    leave: Projection,
    target: Target,
}

impl List {
    fn plan(site: &mut ShapeSite<'_, '_>, path: &str, read: Expr, gives: &SchemaRef) -> Option<Self> {
        let Some(item) = page_schema(read.ty()).filter(|_| matches!(read.ty(), Type::List(_))).cloned() else {
            if *read.ty() != Type::Unknown {
                site.error("type_clash", "list", format!("This must be a list of records, but it is {}.", read.ty()));
            }
            return None;
        };
        let target = site.site.compiler.target("list", path, &site.input, read.ty());
        Some(Self { leave: site.projection(gives, &item, "rule"), read, item, target })
    }
}

struct Call {
    enter: Projection,
    list: Option<List>,
    /// Then calls must be made in order.
    writes: bool,
}

struct Caller {
    call: Arc<Call>,
    callee: Callable,
}

impl Caller {
    /// What the callee gives, and for each of those the row of `records` that it came from.
    fn call(
        &self,
        records: &Batch,
        context: &Context<'_, '_>,
        failures: &mut Failures,
    ) -> Result<(FanOut, Option<Batch>)> {
        let mut entering = self.call.enter.apply(records, failures);
        entering.ids = entering.ids.renumbered(0);
        let call = || self.callee.call(entering.filter(&failures.survivors()), context.host());
        let called = if self.call.writes { context.turn().in_order(call) } else { call() }?;
        for (row, failed) in called.failures {
            failures.fail(row, failed.message);
        }
        let rows = called.output.iter().flat_map(|output| output.ids.positions()).map(|row| *row as u32);
        Ok((FanOut(rows.collect()), called.output))
    }

    fn on_items(
        &self,
        list: &List,
        batch: &Batch,
        context: &Context<'_, '_>,
        failures: &mut Failures,
    ) -> Result<Batch> {
        let (of_items, _, items) = FanOut::of_pages(batch, &list.read.evaluate(&context.frame(batch), failures));
        let mut item_failures = Failures::new(items.len());
        let (of_outputs, output) = self.call(&items, context, &mut item_failures)?;
        let pages = match output {
            Some(output) => {
                let mut output_failures = Failures::new(output.len());
                let fitted = list.leave.apply(&output, &mut output_failures);
                of_outputs.blame(&output_failures, &mut item_failures);
                arrays::page(&list.item, fitted.arrays(), None, fitted.len())
            }
            None => arrays::unset(&Type::Page(list.item.clone()), 0),
        };
        of_items.blame(&item_failures, failures);
        let mut lengths = vec![0; batch.len()];
        of_outputs.0.iter().for_each(|item| lengths[of_items.0[*item as usize] as usize] += 1);
        Ok(list.target.store(batch, arrays::list(OffsetBuffer::from_lengths(lengths), pages), failures))
    }
}

impl Operator for Caller {
    fn process(&self, batch: Batch, context: &mut Context<'_, '_>) -> Result<()> {
        let mut failures = Failures::new(batch.len());
        let output = match &self.call.list {
            Some(list) => {
                let changed = self.on_items(list, &batch, context, &mut failures)?;
                context.survivors(&batch, &failures, changed)
            }
            None => {
                let (fan_out, output) = self.call(&batch, context, &mut failures)?;
                let output =
                    fan_out.copies(&batch).with_columns(output.map(|output| output.columns).unwrap_or_default());
                fan_out.survivors(context, &batch, &failures, output)
            }
        };
        context.emit(output);
        Ok(())
    }
}
