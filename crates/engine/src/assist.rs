//! Answers the designer's pickers and expression editor, from the scopes that planning gave each field.

use std::rc::Rc;
use std::sync::Arc;

use flowloom_expr::{Completions, Probe, Scope};
use flowloom_model::{Rule, Schema, SchemaRef};

use crate::checker::{Checked, Checker, Focus};
use crate::shown_scopes;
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
        for Probe { field, scope, arguments, .. } in &checked.probes {
            inspection.arguments.extend(arguments.as_ref().map(|it| (field.clone(), PropertyView::all_of(it))));
            inspection.secondary = inspection.secondary.take().or_else(|| scope.secondary.as_ref().map(view));
        }
        for Probe { field, scope, target, aggregates, .. } in shown_scopes::shown(&checked.probes) {
            inspection.scopes.entry(field.clone()).or_insert_with(|| ScopeView {
                record: view(&scope.record),
                primary: scope.primary.as_ref().map(view),
                secondary: scope.secondary.as_ref().map(view),
                decision: scope.decision.as_ref().map(view),
                parameters: PropertyView::all_of(&scope.parameters),
                target: target.as_ref().map(view),
                aggregates: *aggregates,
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

    pub(crate) fn in_focus(&self, rule: &Arc<Rule>, shape: Option<&str>) -> Rc<Checked> {
        let checked = self.check_with(rule, shape.map_or(Focus::Rule, Focus::Shape));
        checked.business.map_or(checked, |planner| Rc::new(crate::business::as_used(self, rule, planner, Focus::Rule)))
    }
}

/// The probe of the field or, for one that is not filled in yet, of the nearest field around it.
pub(crate) fn probe_at(checked: &Checked, field: &str) -> Probe {
    let mut candidates = [field].into_iter().chain(shown_scopes::around(field));
    let found = candidates.find_map(|candidate| checked.probes.iter().find(|probe| probe.field == candidate));
    found.cloned().unwrap_or_else(|| plain_probe(field, Scope::new(Schema::empty(), Schema::empty())))
}

pub fn plain_probe(field: &str, scope: Scope) -> Probe {
    Probe { field: field.into(), scope, target: None, in_place: false, arguments: None, aggregates: false }
}
