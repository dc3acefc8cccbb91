//! The markers of a test. Its rule's own errors are not repeated here.

use std::collections::HashSet;
use std::sync::Arc;

use flowloom_model::rule::RuleHeader;
use flowloom_model::types::property_reference;
use flowloom_model::{Catalog, Edit, Fault, Field, Rule, Schema, SchemaRef, Type, did_you_mean, notes, pointer};
use serde_json::Value;

use super::harness;
use super::rig::{Rig, lookups_of, now_of};
use super::settings::{SUBJECTS, StandIn, Test};
use crate::checker::{Checked, Focus};
use crate::computed::decode_json;
use crate::events::shapes_of;
use crate::site::Site;

/// Checking follows each keystroke, so it looks no further in a list.
const RECORDS_CHECKED: usize = 50;

pub fn check(site: &mut Site<'_>, _: Focus<'_>, _: &mut Checked) {
    let subject = require_subject(site);
    let Some(test) = site.read::<Test>(&site.rule.body, RuleHeader::KEYS) else { return };
    if test.input.is_empty() && test.expected.is_empty() {
        site.report(Fault::warning("no_effect", "It has no records, so it checks nothing yet.").at("input"));
    }
    if let Err(reason) = now_of(&test) {
        site.error("invalid_setting", "now", format!("{reason}."));
    }
    for (name, ty) in &test.properties {
        site.compiler.note_type(&pointer("properties", name), ty);
        let parsed = site.catalog().parse_type(ty, &pointer("properties", name));
        let field = site.or_report(parsed).map(|ty| Field::new("", ty));
        for class in crate::rules::classes_in(&Schema::new(None, field.into_iter().collect())) {
            site.compiler.uses.extend(site.catalog().resolve("class", class, None).cloned());
        }
    }
    for (index, model) in test.models.iter().enumerate() {
        let class = model.class.as_deref().or(site.rule.class());
        for (kind, name) in [("adaptive_model", &model.adaptive_model), ("class", &model.class)] {
            name.iter().for_each(|name| _ = site.require_from(class, kind, name, &format!("models/{index}/{kind}")));
        }
    }
    for (index, stand_in) in test.stand_ins.iter().enumerate() {
        check_stand_in(site, &pointer("stand_ins", index), stand_in, subject);
    }
    let Some(subject) = subject.filter(|subject| has_shape(site, subject, &test)) else { return };
    let used = site.checker.uses(subject);
    for (index, name) in test.models.iter().enumerate().filter_map(|(at, it)| Some((at, it.predictive_model.as_ref()?)))
    {
        let class = used.iter().find(|it| it.rule_type() == "predictive_model" && it.name() == &**name);
        let field = format!("models/{index}/predictive_model");
        site.require_from(class.and_then(|model| model.class()), "predictive_model", name, &field);
    }
    let rig = Rig::new(site.checker, subject, site.rule.class(), &test).ok();
    for (field, schema, records) in record_lists(site.checker, &test, subject, rig.as_ref()) {
        site.records(&field, &as_declared(site, subject, &field, rig.as_ref(), &schema));
        check_records(site, &field, &schema, records);
    }
    if let Some(rig) = rig {
        let [input, output] = [("input", rig.input_schema()), ("expected", rig.schema())]
            .map(|(field, schema)| as_declared(site, subject, field, Some(&rig), schema));
        site.records("properties", &input);
        check_paths(site, &test, &input, &output);
        check_needs(site, &rig, &test);
    }
}

/// A rig is planned from copies of the rules. Rename must see the properties that the rules themselves declare and add.
fn as_declared(site: &Site<'_>, subject: &Arc<Rule>, field: &str, rig: Option<&Rig>, schema: &SchemaRef) -> SchemaRef {
    let Some(rig) = rig.filter(|_| notes::is_listening() && ["input", "expected"].contains(&field)) else {
        return schema.clone();
    };
    let (checker, is_input) = (site.checker, field == "input");
    let node_in = |rule: &Arc<Rule>, shape: &str| {
        let checked = checker.checked(rule);
        Some(checked.plan.as_ref()?.nodes[checked.node_of(shape)?].clone())
    };
    let own = match is_input {
        true => node_in(subject, &rig.job.plan.nodes[rig.entry].place).filter(|_| subject.rule_type() == "data_flow"),
        false => rig.shape.as_ref().and_then(|shape| node_in(subject, shape)),
    };
    let own = own.map(|node| if node.task.is_destination { node.input } else { node.task.output().clone() });
    let used = checker.use_of(subject, "data_flow").and_then(|it| node_in(it.user, it.shape["id"].as_str()?));
    let used = used.map(|node| if is_input { node.input } else { node.task.output().clone() });
    let class = site.rule.class().or(subject.class()).and_then(|class| site.catalog().class(class));
    let known: Vec<SchemaRef> = own.into_iter().chain(used).chain(class.map(|it| it.schema.clone())).collect();
    let declared = |field: &Field| known.iter().find_map(|schema| schema.field(&field.name)).unwrap_or(field).clone();
    Schema::new(schema.class.clone(), schema.fields.iter().map(declared).collect())
}

/// The type and the name of each rule that a test names as its own.
pub fn named(test: &Rule) -> impl Iterator<Item = (&'static str, &str)> {
    SUBJECTS.into_iter().filter_map(|rule_type| Some((rule_type, test.text(rule_type)?)))
}

/// A test without a class takes the first rule of that name, whatever it applies to.
fn class_for<'a>(catalog: &'a Catalog, test: &'a Rule, rule_type: &str, name: &str) -> Option<&'a str> {
    test.class().or_else(|| catalog.namesakes(rule_type, name).next()?.class())
}

pub fn subject_of<'a>(catalog: &'a Catalog, test: &Rule) -> Option<&'a Arc<Rule>> {
    let (rule_type, name) = named(test).next().filter(|_| test.rule_type() == super::RULE_TYPE)?;
    catalog.resolve(rule_type, name, class_for(catalog, test, rule_type, name))
}

fn require_subject<'a>(site: &mut Site<'a>) -> Option<&'a Arc<Rule>> {
    let (test, catalog) = (site.rule, site.catalog());
    match named(test).collect::<Vec<_>>()[..] {
        [(kind, name)] => return site.require_from(class_for(catalog, test, kind, name), kind, name, kind),
        [] => site.error("missing_setting", SUBJECTS[0], "Choose the rule to test."),
        [(first, _), (second, _), ..] => {
            site.error("invalid_setting", second, format!("A test has one rule. Remove {first} or {second}."));
        }
    }
    None
}

fn has_shape(site: &mut Site<'_>, subject: &Rule, test: &Test) -> bool {
    let ids = || shapes_of(subject).iter().filter_map(|shape| shape["id"].as_str());
    let named = test.shape.iter().map(|id| ("shape".to_owned(), id));
    let off = test.calls_off.iter().enumerate().map(|(index, id)| (pointer("calls_off", index), id));
    for (field, id) in named.chain(off).filter(|(_, id)| ids().all(|known| known != *id)) {
        let message = format!("{} has no shape called {id}.", subject.name());
        let fault = if field == "shape" {
            Fault::error("unknown_shape", message)
        } else {
            Fault::warning("unknown_shape", message)
        };
        site.report(fault.at(field).suggesting_value(did_you_mean(id, ids())));
    }
    match (&test.shape, harness::last_shape(subject)) {
        (Some(id), _) => ids().any(|known| known == id),
        (None, Err(reason)) if ids().next().is_some() => {
            site.error("missing_setting", "shape", format!("{reason}."));
            false
        }
        (None, _) => true,
    }
}

fn check_stand_in(site: &mut Site<'_>, field: &str, stand_in: &StandIn, subject: Option<&Arc<Rule>>) {
    match (&stand_in.data_set, &stand_in.report, &stand_in.lookup) {
        (Some(name), None, None) => _ = site.require("data_set", name, &pointer(field, "data_set")),
        (None, Some(name), None) => _ = site.require("report", name, &pointer(field, "report")),
        (None, None, Some(id)) => {
            if let Some(subject) = subject.filter(|subject| lookups_of(subject).all(|(known, _)| known != id)) {
                let message = format!("{} has no lookup called {id}.", subject.name());
                site.report(Fault::warning("unknown_shape", message).at(pointer(field, "lookup")));
            }
        }
        _ => site.error("invalid_setting", field, "A stand-in is for one data set, report or lookup."),
    }
}

/// The pointer of each list of records whose properties are known, with those and its records.
pub fn record_lists<'t>(
    checker: &crate::Checker<'_>,
    test: &'t Test,
    subject: &Rule,
    rig: Option<&Rig>,
) -> Vec<(String, SchemaRef, &'t [Value])> {
    let catalog = checker.catalog;
    let schema_of = |stand_in: &StandIn| match (stand_in.name(), &stand_in.lookup) {
        (Some(name), _) => {
            let rule = catalog.resolve(if stand_in.data_set.is_some() { "data_set" } else { "report" }, name, None)?;
            Some(checker.checked(rule).plan.as_ref()?.nodes.first()?.task.output().clone())
        }
        (None, id) => {
            let (_, class) = lookups_of(subject).find(|(known, _)| Some(*known) == id.as_deref())?;
            Some(catalog.class(class)?.schema.clone())
        }
    };
    let stand_ins = test.stand_ins.iter().enumerate().filter_map(|(index, stand_in)| {
        Some((format!("stand_ins/{index}/records"), schema_of(stand_in)?, &stand_in.records[..]))
    });
    let own = rig.into_iter().flat_map(|rig| {
        [("input", rig.input_schema(), &test.input), ("expected", rig.schema(), &test.expected)]
            .map(|(field, schema, records)| (field.to_owned(), schema.clone(), &records[..]))
    });
    own.chain(stand_ins).filter(|(_, schema, _)| !schema.incomplete).collect()
}

fn check_records(site: &mut Site<'_>, field: &str, schema: &SchemaRef, records: &[Value]) {
    let records = &records[..records.len().min(RECORDS_CHECKED)];
    if let Some(failed) = decode_json(schema, records.iter().map(Value::to_string)).failures.first() {
        let message = format!("Record {} does not fit: {}.", failed.index + 1, failed.message);
        let is_record = records[failed.index].is_object();
        let fault =
            if is_record { Fault::warning("invalid_record", message) } else { Fault::error("invalid_record", message) };
        site.report(fault.at(pointer(field, failed.index)));
    }
    site.compiler.faults.extend(site.stray_keys(field, schema).into_iter().map(Fault::into_warning));
}

fn check_paths(site: &mut Site<'_>, test: &Test, input: &SchemaRef, output: &SchemaRef) {
    let known: HashSet<String> = output.names().map(property_reference).collect();
    for (list, paths) in [("only", &test.only), ("ignore", &test.ignore)] {
        for (index, path) in paths.iter().enumerate() {
            let (field, scope) = (pointer(list, index), site.scope(output));
            let is_found = *site.compiler.property(&field, path, &scope).ty() != Type::Unknown;
            if is_found && !known.contains(path.trim()) {
                site.error("invalid_setting", &field, "Choose a property of the record itself, not one inside it.");
            }
        }
        site.offer(list, &site.scope(output));
    }
    if let Some(key) = &test.retrieve_by {
        site.compiler.expression("retrieve_by", key, &site.scope(input));
    }
}

fn check_needs(site: &mut Site<'_>, rig: &Rig, test: &Test) {
    let given = rig.options(test).map(|options| options.parameters).unwrap_or_default();
    for name in given.keys().filter(|name| !rig.job.takes(name)) {
        site.error("unknown_parameter", &pointer("parameter_values", name), format!("There is no parameter {name}."));
    }
    let stored = rig.sources().filter(|task| task.data_set.is_some()).filter_map(|task| task.reads.as_deref());
    for name in stored.filter(|name| test.stand_ins.iter().all(|stand_in| stand_in.name() != Some(name))) {
        let kind = if site.catalog().resolve("data_set", name, None).is_some() { "data_set" } else { "report" };
        let field = pointer("stand_ins", test.stand_ins.len());
        let stand_in = serde_json::json!({kind: name, "records": []});
        let edit = match test.stand_ins.is_empty() {
            true => Edit::Set { field: "stand_ins".into(), value: vec![stand_in].into() },
            false => Edit::Set { field, value: stand_in },
        };
        let message = format!("A test reads no data set, so it needs a stand-in for {name}.");
        site.report(Fault::error("missing_setting", message).at("stand_ins").with_fix("Add one", edit));
    }
}
