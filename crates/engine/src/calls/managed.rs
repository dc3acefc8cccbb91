//! The sister flow and the store that a Call rule stands for. The catalog has their rules, and the properties of their
//! class come from the shape's fields.

use std::sync::Arc;

use flowloom_model::fields::Expression;
use flowloom_model::managed;
use flowloom_model::{Rule, Schema, SchemaRef, Type, pointer};
use schemars::JsonSchema;
use serde::Deserialize;

use super::body::{Body, Fields};
use crate::Checker;
use crate::shapes::ShapeSite;
use crate::site::Site;

#[derive(Deserialize, JsonSchema)]
pub struct Manage {
    /// The name of the store that is made.
    pub store: String,
    /// The expression of the field that identifies a record.
    key: Expression,
}

impl Manage {
    /// Settles the store's properties, and gives the name of the flow that saves to it.
    pub fn plan(&self, site: &mut ShapeSite<'_, '_>, fields: Option<&Fields>, body: &Body) -> Option<String> {
        let (store, class) = (&self.store, managed::class_name(&self.store));
        let Some((fields, schema)) = fields.filter(|fields| !fields.is_empty()).zip(body.schema()) else {
            site.error("missing_setting", "fields", "A managed store is made from the fields, so add at least one.");
            return None;
        };
        let scope = site.input_scope();
        site.compiler.mention("manage/key", &self.key, &scope);
        let earlier = site.compiler.faults.len();
        match fields.values().position(|value| value.trim() == self.key.trim()).map(|key| &schema.fields[key].ty) {
            None if self.key.trim().is_empty() => {
                site.error("missing_setting", "manage/key", "Choose the field that is the key.")
            }
            None => site.error(
                "invalid_setting",
                "manage/key",
                format!("The key must be one of the fields, and none is {}.", &*self.key),
            ),
            Some(ty) if !ty.is_scalar() => {
                site.error("type_clash", "manage/key", format!("A key must be a single value, but this is {ty}."));
            }
            Some(_) => {}
        }
        for field in schema.fields.iter().filter(|field| field.ty == Type::Null) {
            site.error(
                "type_clash",
                &pointer("fields", &field.name),
                "This is always null, so the store can't tell its type.",
            );
        }
        let catalog = site.catalog();
        let names = [("data_set", store.clone()), ("class", class.clone()), ("data_flow", managed::flow_name(store))];
        let taken = names.iter().find(|(kind, name)| catalog.namesakes(kind, name).any(|rule| !rule.is_managed()));
        let manager = catalog.resolve("class", &class, None).and_then(|class| catalog.manager_of(class));
        match (manager, taken) {
            _ if store.trim().is_empty() => site.error("missing_setting", "manage/store", "Give the store a name."),
            (_, Some((kind, name))) => {
                let message = format!(
                    "There is a {} called {name} already. Give the store another name.",
                    kind.replace('_', " ")
                );
                site.error("duplicate_name", "manage/store", message);
            }
            (Some((flow, shape)), _) if (flow.name(), shape) != (site.rule.name(), site.id) => {
                site.error(
                    "duplicate_name",
                    "manage/store",
                    format!("{store} is managed by {} › {shape} already.", flow.name()),
                );
            }
            _ => {}
        }
        if site.compiler.faults.len() > earlier || schema.fields.iter().any(|field| field.ty == Type::Unknown) {
            return None;
        }
        if manager?.0.id == site.rule.id {
            site.checker
                .managed
                .borrow_mut()
                .insert(class.clone(), Schema::new(Some(class.into()), schema.fields.to_vec()));
        }
        Some(managed::flow_name(store))
    }
}

/// The properties of a managed store's class. Nothing for any other class.
pub fn managed_schema(site: &mut Site<'_>, class: &Arc<Rule>, field: &str) -> Option<SchemaRef> {
    let (flow, shape) = site.catalog().manager_of(class)?;
    site.compiler.uses.push(flow.clone());
    let schema = site.checker.managed.borrow().get(class.name()).cloned();
    if schema.is_none() {
        let flow = flow.name();
        let message =
            format!("Its properties come from {flow} › {shape}, which has an error or needs them itself first.");
        site.error("rule_has_errors", field, message);
    }
    Some(schema.unwrap_or_else(Schema::unknown))
}

impl Checker<'_> {
    /// The stores that a flow's shapes manage, each with the id of its shape.
    pub fn stores_managed_by(&self, flow: &Rule) -> Vec<(Arc<Rule>, String)> {
        let own = |store: &Arc<Rule>| {
            let (_, shape) = self.catalog.manager_of(store).filter(|(manager, _)| manager.id == flow.id)?;
            Some((store.clone(), shape.to_owned()))
        };
        self.catalog.managed().filter(|rule| rule.rule_type() == "data_set").filter_map(own).collect()
    }
}
