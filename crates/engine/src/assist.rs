//! Answers the designer's pickers and expression editor, from the scopes that planning gave each field.

use std::rc::Rc;
use std::sync::Arc;

use flowloom_expr::{Clock, Compiler, Completions, Failures, Frame, Probe, Scope};
use flowloom_model::{Error, JsonObject, Result, Rule, Schema, SchemaRef};
use flowloom_records::json_write::value_writer;
use flowloom_records::{Batch, arrays};

use crate::checker::{Checked, Checker, Focus};
use crate::computed::decode_json;
use crate::view::{Inspection, PropertyView, RecordView, ScopeView};

impl Checker<'_> {
    pub fn inspect(&self, rule: &Arc<Rule>, shape: Option<&str>) -> Inspection {
        let checked = self.in_focus(rule, shape);
        let view = |schema: &SchemaRef| RecordView::of(schema);
        let mut inspection = Inspection::default();
        match (shape, &checked.plan) {
            (Some(shape), Some(plan)) => {
                if let Some(node) = checked.node_of(shape).map(|node| &plan.nodes[node]) {
                    inspection.input = (!node.inputs.is_empty()).then(|| view(&node.input));
                    inspection.output = Some(view(node.task.output()));
                }
            }
            (_, plan) => {
                let class = match rule.rule_type() {
                    "class" => Some(self.catalog.class_of(rule)),
                    _ => rule.class().and_then(|class| self.catalog.class(class)),
                };
                inspection.input = class.map(|class| view(&class.schema));
                let output = plan.as_ref().and_then(|plan| plan.output_schema()).map(view);
                inspection.output = output.or_else(|| inspection.input.clone());
            }
        }
        // The cells of a table all read what the table reads, and there can be thousands.
        let probes = checked.probes.iter().filter(|probe| !probe.field.starts_with("rows/"));
        for Probe { field, scope, target, arguments, .. } in probes {
            if let Some(arguments) = arguments {
                inspection.arguments.insert(field.clone(), PropertyView::all_of(arguments));
            }
            inspection.secondary = inspection.secondary.take().or_else(|| scope.secondary.as_ref().map(view));
            inspection.scopes.entry(field.clone()).or_insert_with(|| ScopeView {
                record: view(&scope.record),
                primary: scope.primary.as_ref().map(view),
                secondary: scope.secondary.as_ref().map(view),
                decision: scope.decision.as_ref().map(view),
                parameters: PropertyView::all_of(&scope.parameters),
                target: target.as_ref().map(view),
            });
        }
        crate::business::describe_cells(self.catalog, rule, &checked.probes, &mut inspection);
        if shape.is_none() && rule.rule_type() == "report" {
            inspection.input = inspection.scopes.get("").map(|scope| scope.record.clone());
        }
        inspection
    }

    pub fn complete(
        &self,
        rule: &Arc<Rule>,
        shape: Option<&str>,
        field: &str,
        text: &str,
        cursor: usize,
    ) -> Completions {
        flowloom_expr::complete(self.catalog, &probe_at(&self.in_focus(rule, shape), field), text, cursor)
    }

    /// The expression's value for a record, as JSON. There is none when it reads what the record doesn't have.
    pub fn evaluate(
        &self,
        rule: &Arc<Rule>,
        shape: Option<&str>,
        field: &str,
        text: &str,
        record: &str,
        now: i64,
    ) -> Result<Option<String>> {
        let scope = probe_at(&self.in_focus(rule, shape), field).scope;
        let given: JsonObject = serde_json::from_str(record)?;
        let known = scope.record.fields.iter().filter(|field| given.contains_key(&*field.name)).cloned().collect();
        let schema = Schema::new(scope.record.class.clone(), known);
        let mut compiler = Compiler::new(self.catalog, "");
        compiler.rule_name = rule.name().into();
        let declared = compiler.parameters(rule);
        let expression = compiler.expression(field, text, &Scope::new(schema.clone(), declared.schema.clone()));
        let decoded = decode_json(&schema, [record].into_iter());
        if scope.primary.is_some()
            || !decoded.failures.is_empty()
            || compiler.faults.iter().any(|fault| fault.is_error())
        {
            return Ok(None);
        }
        let defaults = declared.schema.fields.iter().zip(declared.defaults);
        let defaults = defaults.map(|(field, default)| default.unwrap_or_else(|| arrays::unset(&field.ty, 1)));
        let (record, parameters) =
            (Batch::from_arrays(decoded.columns, 0, 1), Batch::from_arrays(defaults.collect(), 0, 1));
        let clock = Clock { now, seed: 0 };
        let frame = Frame { record: &record, primary: None, secondary: None, parameters: &parameters, clock };
        let mut failures = Failures::new(1);
        let value = expression.evaluate(&frame, &mut failures);
        if let Some((_, reason)) = failures.iter().next() {
            return Err(Error::new(reason));
        }
        let mut json = Vec::new();
        value_writer(&value)(&mut json, 0);
        Ok(String::from_utf8(json).ok())
    }

    fn in_focus(&self, rule: &Arc<Rule>, shape: Option<&str>) -> Rc<Checked> {
        let checked = self.check_with(rule, shape.map_or(Focus::Rule, Focus::Shape));
        checked.business.map_or(checked, |planner| Rc::new(crate::business::as_used(self, rule, planner, Focus::Rule)))
    }
}

/// The probe of the field or, for one that is not filled in yet, of the nearest field around it.
fn probe_at(checked: &Checked, field: &str) -> Probe {
    let around = field.rmatch_indices('/').map(|(slash, _)| &field[..slash]);
    let mut candidates = [field].into_iter().chain(around).chain([""]);
    let found = candidates.find_map(|candidate| checked.probes.iter().find(|probe| probe.field == candidate));
    found.cloned().unwrap_or_else(|| plain_probe(field, Scope::new(Schema::empty(), Schema::empty())))
}

pub fn plain_probe(field: &str, scope: Scope) -> Probe {
    Probe { field: field.into(), scope, target: None, arguments: None, aggregates: false }
}
