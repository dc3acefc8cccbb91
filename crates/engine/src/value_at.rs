//! The value that an expression in the designer has for one record, after the steps and entries that come before it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use flowloom_expr::{Clock, Compiler, Failures, Frame, Probe, Scope};
use flowloom_model::steps::Step;
use flowloom_model::{Error, JsonObject, Result, Rule, Schema, SchemaRef, Type, pointer};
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
    /// In a decision strategy the record is a result, and this is its customer.
    pub customer: Option<&'a str>,
    pub parameters: &'a ParameterTexts,
    pub now: i64,
}

/// What a record passes on its way to a field.
enum Passage<'a> {
    Steps(Value),
    /// The condition of an enclosing step, and whether the field is on the side where it holds.
    Fork(&'a str, bool),
    /// Into a step that reads the record as `Primary`, and the items of a list, if it has one, as the record.
    Inside(Option<&'a str>),
}

/// What a step puts between the record and one of its settings.
fn entering<'a>(step: &'a JsonObject, key: &str) -> Vec<Passage<'a>> {
    let text = |key: &str| step.get(key).and_then(Value::as_str);
    match key {
        "do" => vec![Passage::Inside(text("for_each"))],
        "by" => vec![Passage::Inside(text("sort"))],
        "where" => vec![Passage::Inside(text("remove").or(text("each")))],
        "set" if step.contains_key("append_to") => {
            let condition = text("where").map(|condition| Passage::Fork(condition, true));
            [Passage::Inside(text("each"))].into_iter().chain(condition).collect()
        }
        _ => Vec::new(),
    }
}

/// The record with those of the schema's properties that it has, unless it doesn't fit them.
fn decoded(schema: &Schema, record: &str) -> Result<Option<(SchemaRef, Batch)>> {
    let given: JsonObject = serde_json::from_str(record)?;
    let known = schema.fields.iter().filter(|field| given.contains_key(&*field.name)).cloned().collect();
    let schema = Schema::new(schema.class.clone(), known);
    let decoded = decode_json(&schema, [record].into_iter());
    Ok(decoded.failures.is_empty().then(|| (schema, Batch::from_arrays(decoded.columns, 0, 1))))
}

fn first_item(ty: &Type, list: &ArrayRef) -> Option<(SchemaRef, Batch)> {
    let Type::List(item) = ty else { return None };
    let Type::Page(schema) = item.as_ref() else { return None };
    let items = arrays::list_items(list.as_list_opt()?).1;
    let pages = items.as_struct_opt().filter(|pages| !pages.is_empty() && pages.is_valid(0))?.slice(0, 1);
    let columns = (0..pages.num_columns()).map(|index| arrays::page_property(&pages, index)).collect();
    Some((schema.clone(), Batch::from_arrays(columns, 0, 1)))
}

/// The passages in order, and the list of steps or entries in which the first one stands.
fn way_to<'a>(settings: &'a JsonObject, field: &str, probes: &[Probe]) -> (Vec<Passage<'a>>, Option<String>) {
    let (mut passages, mut outermost) = (Vec::new(), None);
    let (mut holder, mut place, mut keys) = (Some(settings), String::new(), field.split('/').peekable());
    while let Some((object, key)) = holder.zip(keys.next()) {
        if outermost.is_some() {
            passages.extend(entering(object, key));
        }
        let Some((inner, next)) = object.get(key).zip(keys.peek().copied()) else { break };
        place = pointer(&place, key);
        holder = inner.as_object();
        if let Some((items, index)) = inner.as_array().zip(next.parse::<usize>().ok()) {
            if matches!(key, "steps" | "do" | "then" | "otherwise") {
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
        let start = first.map_or(&own, |probe| &probe.scope);

        let customer = start.primary.as_ref().zip(specimen.customer);
        let is_customer = start.primary.as_ref().is_some_and(|customer| Arc::ptr_eq(customer, &start.record));
        let given = if is_customer { specimen.customer } else { Some(specimen.record) };
        let Some((schema, mut record)) = given.map(|it| decoded(&start.record, it)).transpose()?.flatten() else {
            return Ok(None);
        };
        let (primary_schema, mut primary) =
            customer.map(|(schema, customer)| decoded(schema, customer)).transpose()?.flatten().unzip();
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

        let mut scope =
            Scope { primary: primary_schema, when_tests: start.when_tests, ..Scope::new(schema, declared.schema) };
        let mut failures = Failures::new(1);
        for passage in passages {
            let frame = Frame { primary: primary.as_ref(), ..Frame::new(&record, &parameters, clock) };
            match passage {
                Passage::Fork(condition, side) => {
                    let condition = compiler.condition("", condition, &scope);
                    if !is_sound(&compiler) || condition.test(&frame, &mut failures).has_true() != side {
                        return Ok(None);
                    }
                }
                Passage::Inside(list) => {
                    let list = list.map(|list| compiler.expression("", list, &scope));
                    if !is_sound(&compiler) {
                        return Ok(None);
                    }
                    let item = list.map(|list| first_item(list.ty(), &list.evaluate(&frame, &mut failures)));
                    scope.primary.get_or_insert_with(|| scope.record.clone());
                    primary.get_or_insert_with(|| record.clone());
                    match item {
                        Some(Some(item)) => (scope.record, record) = item,
                        Some(None) => return Ok(None),
                        None => {}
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
        let frame = Frame { primary: primary.as_ref(), ..Frame::new(&record, &parameters, clock) };
        let value = expression.evaluate(&frame, &mut failures);
        if let Some((_, reason)) = failures.iter().next() {
            return Err(Error::new(reason));
        }
        Ok(Some(json_of(&value, 0)))
    }
}
