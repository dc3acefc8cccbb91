//! From what a user points at to the thing that it stands for.

use std::sync::Arc;

use flowloom_expr::{Compiler, Scope};
use flowloom_model::notes::{self, Note, Origin, Place};
use flowloom_model::text::name_hint;
use flowloom_model::types::property_reference;
use flowloom_model::{Error, Result, Rule, Schema, SchemaRef, bail};

use super::Subject;
use super::index::{Index, Namesakes, Thing};

/// The things that may be meant, at least one, and all that has their name.
pub fn resolve<'i>(index: &'i Index<'_>, subject: &Subject) -> Result<(Vec<Thing>, Namesakes<'i>)> {
    let (Subject::Rule { id } | Subject::Property { id, .. } | Subject::Key { id, .. }) = subject;
    let rule = index.catalog.by_id(id).ok_or_else(|| Error::new("this rule is not in the project any more"))?;
    let noted = |shape: Option<&str>, wanted: &dyn Fn(&notes::Spot, &str) -> bool| {
        let here = index.notes.iter().filter_map(|note| match note {
            Note::Property { spot, name, origin, .. } if spot.place.rule.id == *id && wanted(spot, name) => {
                origin.clone().filter(|_| shape.is_none() || spot.place.shape.as_deref() == shape).zip(Some(spot.start))
            }
            _ => None,
        });
        here.collect::<Vec<(Origin, usize)>>()
    };
    let origins: Vec<Origin> = match subject {
        Subject::Rule { .. } => {
            return Ok((vec![Thing::of(rule)], index.namesakes(Some(rule.rule_type()), rule.name())));
        }
        Subject::Key { shape, field, .. } => {
            let names = noted(shape.as_deref(), &|spot, _| spot.is_key && spot.field == *field);
            let Some((last, _)) = names.into_iter().max_by_key(|(_, start)| *start) else {
                bail!("this is not known as a property yet; correct the errors in {} first", rule.name())
            };
            vec![last]
        }
        Subject::Property { shape, path, .. } => {
            let (schemas, bare) = (schemas_of(index, rule, shape.as_deref()), path.trim_start_matches('.'));
            let mut found: Vec<Origin> =
                schemas.iter().filter_map(|schema| origin_in(index, rule, schema, path)).collect();
            if found.is_empty() {
                found.extend(noted(shape.as_deref(), &|_, name| name == bare).into_iter().map(|(origin, _)| origin));
            }
            if found.is_empty() {
                let further = schemas.windows(2).flat_map(|pair| pair[1].fields.changes_from(&pair[0].fields));
                let names = schemas.iter().take(1).flat_map(|it| it.names()).chain(further.map(|(_, it)| &*it.name));
                let hint = name_hint(bare, names);
                let place = super::index::title(&Place { rule: rule.clone(), shape: shape.as_deref().map(Into::into) });
                bail!("{place} has no property {bare}{hint}");
            }
            found
        }
    };
    let namesakes = index.namesakes(None, &origins[0].0);
    Ok((origins.into_iter().map(Thing::Property).collect(), namesakes))
}

fn schemas_of(index: &Index<'_>, rule: &Arc<Rule>, shape: Option<&str>) -> Vec<SchemaRef> {
    if rule.rule_type() == "class" {
        return vec![index.catalog.class_of(rule).schema.clone()];
    }
    let checked = index.checker.checked(rule);
    let nodes = checked.plan.iter().flat_map(|plan| &plan.nodes);
    let schemas: Vec<SchemaRef> = match shape {
        Some(shape) => {
            nodes.filter(|node| node.is_own() && node.place == shape).map(|it| it.task.output().clone()).collect()
        }
        None if rule.body.contains_key("shapes") => {
            nodes.filter(|it| it.is_own()).map(|it| it.task.output().clone()).collect()
        }
        None => checked.plan.iter().filter_map(|plan| plan.output_schema().cloned()).collect(),
    };
    let class = rule.class().and_then(|class| index.catalog.class(class)).filter(|_| schemas.is_empty());
    schemas.into_iter().chain(class.map(|class| class.schema.clone())).collect()
}

fn origin_in(index: &Index<'_>, rule: &Arc<Rule>, schema: &SchemaRef, path: &str) -> Option<Origin> {
    let bare = path.trim_start_matches('.');
    let is_plain = property_reference(bare)[1..] == *bare;
    let own = schema.field(path).or_else(|| schema.field(bare).filter(|_| is_plain));
    if own.is_some() || is_plain {
        return own.map(|field| Origin(field.name.clone()));
    }
    let mut compiler = Compiler::new(index.catalog, "");
    compiler.home = Some(Place { rule: rule.clone(), shape: None });
    let (text, scope) = (format!(".{bare}"), Scope::new(schema.clone(), Schema::empty()));
    match notes::listen(|| _ = compiler.expression("", &text, &scope)).pop() {
        Some(Note::Property { origin, .. }) if compiler.faults.is_empty() => origin,
        _ => None,
    }
}
