//! The value that an expression in the designer has for one record, after the steps and entries that come before it.

use std::sync::Arc;

use flowloom_expr::{Clock, Compiler, Failures, Frame, Probe, Scope};
use flowloom_model::steps::Step;
use flowloom_model::{Error, JsonObject, Result, Rule, Schema, pointer};
use flowloom_records::host::ParameterTexts;
use flowloom_records::json_write::json_of;
use flowloom_records::{Batch, arrays};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::assist::probe_at;
use crate::checker::Checker;
use crate::computed::decode_json;
use crate::events::shapes_of;
use crate::exec::bind_parameters;

/// A record as it enters a shape or a rule, and its surroundings.
pub struct Specimen<'a> {
    /// The text of a JSON object.
    pub record: &'a str,
    pub parameters: &'a ParameterTexts,
    pub now: i64,
}

/// What a record passes on its way to a field.
enum Passage<'a> {
    Steps(Value),
    /// The condition of an enclosing step, and whether the field is on the side where it holds.
    Fork(&'a str, bool),
}

/// The passages in order, and the list of steps or entries in which the first one stands.
fn way_to<'a>(settings: &'a JsonObject, field: &str, probes: &[Probe]) -> (Vec<Passage<'a>>, Option<String>) {
    let (mut passages, mut outermost) = (Vec::new(), None);
    let (mut holder, mut place, mut keys) = (Some(settings), String::new(), field.split('/').peekable());
    while let Some((object, key)) = holder.zip(keys.next()) {
        let Some((inner, next)) = object.get(key).zip(keys.peek().copied()) else { break };
        place = pointer(&place, key);
        holder = inner.as_object();
        if let Some((items, index)) = inner.as_array().zip(next.parse::<usize>().ok()) {
            if matches!(key, "steps" | "then" | "otherwise") {
                let condition = object.get("when").and_then(Value::as_str).filter(|_| key != "steps");
                passages.extend(condition.map(|condition| Passage::Fork(condition, key == "then")));
                let changes_record = |step: &&Value| ["save", "delete", "log"].iter().all(|key| step[key].is_null());
                passages.push(Passage::Steps(items.iter().take(index).filter(changes_record).cloned().collect()));
                outermost.get_or_insert_with(|| place.clone());
            }
            (holder, place) = (items.get(index).and_then(Value::as_object), pointer(&place, index));
            keys.next();
        } else if let Some(entries) =
            holder.filter(|_| probes.iter().any(|probe| probe.in_place && probe.field == place))
        {
            let earlier = entries.iter().take_while(|(key, _)| pointer("", key) != next);
            let earlier: JsonObject = earlier.map(|(key, value)| (key.clone(), value.clone())).collect();
            passages.push(Passage::Steps(json!([{"set": earlier}])));
            outermost.get_or_insert_with(|| place.clone());
        }
    }
    (passages, outermost)
}

impl Checker<'_> {
    /// As JSON. There is none when the record doesn't get as far as the field, or can't give the value by itself.
    pub fn evaluate(
        &self,
        rule: &Arc<Rule>,
        shape: Option<&str>,
        field: &str,
        text: &str,
        specimen: &Specimen<'_>,
    ) -> Result<Option<String>> {
        let checked = self.in_focus(rule, shape);
        let own = probe_at(&checked, field).scope;
        let settings = shape.and_then(|id| shapes_of(rule).iter().find(|shape| shape["id"] == id)?.as_object());
        let (passages, outermost) = way_to(settings.unwrap_or(&rule.body), field, &checked.probes);
        let inside = outermost.map(|list| list + "/");
        let first = inside.and_then(|inside| checked.probes.iter().find(|probe| probe.field.starts_with(&inside)));
        let entering = &first.map_or(&own, |probe| &probe.scope).record;

        let given: JsonObject = serde_json::from_str(specimen.record)?;
        let known = entering.fields.iter().filter(|field| given.contains_key(&*field.name)).cloned().collect();
        let schema = Schema::new(entering.class.clone(), known);
        let decoded = decode_json(&schema, [specimen.record].into_iter());
        if own.primary.is_some() || !decoded.failures.is_empty() {
            return Ok(None);
        }
        let mut compiler = Compiler::new(self.catalog, "");
        compiler.rule_name = rule.name().into();
        let mut declared = compiler.parameters(rule);
        for (field, default) in declared.schema.fields.iter().zip(&mut declared.defaults) {
            default.get_or_insert_with(|| arrays::unset(&field.ty, 1));
        }
        let parameters = bind_parameters(&declared, specimen.parameters, &ParameterTexts::new())?.values;
        let clock = Clock { now: specimen.now, seed: 0 };
        let is_sound =
            |compiler: &Compiler<'_>| !compiler.reads_identity && !compiler.faults.iter().any(|fault| fault.is_error());

        let (mut scope, mut record) = (Scope::new(schema, declared.schema), Batch::from_arrays(decoded.columns, 0, 1));
        let mut failures = Failures::new(1);
        for passage in passages {
            let frame = Frame { record: &record, primary: None, secondary: None, parameters: &parameters, clock };
            match passage {
                Passage::Fork(condition, side) => {
                    let condition = compiler.condition("", condition, &scope);
                    if !is_sound(&compiler) || condition.test(&frame, &mut failures).has_true() != side {
                        return Ok(None);
                    }
                }
                Passage::Steps(steps) => {
                    let Ok(steps) = Vec::<Step>::deserialize(steps) else { return Ok(None) };
                    let program = compiler.steps("", &steps, &scope);
                    if !is_sound(&compiler) {
                        return Ok(None);
                    }
                    (record, scope.record) = (program.run(&frame, None, &mut failures), program.schema().clone());
                }
            }
        }
        let expression = compiler.expression(field, text, &scope);
        if !is_sound(&compiler) || failures.iter().next().is_some() {
            return Ok(None);
        }
        let frame = Frame { record: &record, primary: None, secondary: None, parameters: &parameters, clock };
        let value = expression.evaluate(&frame, &mut failures);
        if let Some((_, reason)) = failures.iter().next() {
            return Err(Error::new(reason));
        }
        Ok(Some(json_of(&value, 0)))
    }
}
