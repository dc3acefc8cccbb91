//! Chooses the scopes that the designer is sent. A field without one of its own has that of the nearest field around it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use flowloom_expr::{Probe, Scope};
use flowloom_model::SchemaRef;

/// Each entry of a long `set` reads one property more than the last. Past this many properties in all, the pickers of
/// further entries offer what the whole `set` gives. Markers and completions stay exact.
const MOST_PROPERTIES: usize = 50_000;

pub fn shown(probes: &[Probe]) -> Vec<&Probe> {
    let mut seen = HashSet::new();
    // The cells of a table all read what the table reads, and there can be thousands.
    let is_wanted = |probe: &&Probe| !probe.field.starts_with("rows/");
    let mut probes: Vec<&Probe> = probes.iter().filter(is_wanted).filter(|probe| seen.insert(&probe.field)).collect();
    probes.sort_by_key(|probe| probe.field.matches('/').count() + usize::from(!probe.field.is_empty()));
    let (mut kept, mut properties) = (HashMap::<&str, &Probe>::new(), 0);
    probes.retain(|probe| {
        let around = around(&probe.field).find_map(|field| kept.get(field));
        if around.is_some_and(|around| stands_for(around, probe, properties > MOST_PROPERTIES)) {
            return false;
        }
        let Scope { record, primary, secondary, decision, parameters, .. } = &probe.scope;
        let others = [primary, secondary, decision, &probe.target].into_iter().flatten();
        properties += others.chain([record, parameters]).map(size).sum::<usize>();
        kept.insert(&probe.field, probe);
        true
    });
    probes
}

/// The fields that a field is in, the nearest first. The empty pointer is around all.
pub fn around(field: &str) -> impl Iterator<Item = &str> {
    field.rmatch_indices('/').map(|(slash, _)| &field[..slash]).chain([""])
}

/// With `roughly`, the record may have other properties, so long as it is the same record.
fn stands_for(around: &Probe, probe: &Probe, roughly: bool) -> bool {
    let (outer, own) = (&around.scope, &probe.scope);
    let others =
        |scope: &Scope| [&scope.primary, &scope.secondary, &scope.decision].map(|it| it.as_ref().map(Arc::as_ptr));
    let is_alike = |a: &SchemaRef, b: &SchemaRef| Arc::ptr_eq(a, b) || (roughly && a.class == b.class);
    others(outer) == others(own)
        && around.aggregates == probe.aggregates
        && Arc::ptr_eq(&outer.parameters, &own.parameters)
        && is_alike(&outer.record, &own.record)
        && probe.target.iter().all(|target| is_alike(around.target.as_ref().unwrap_or(&outer.record), target))
}

fn size(schema: &SchemaRef) -> usize {
    schema.fields.iter().map(|field| 1 + field.ty.pages().map_or(0, size)).sum()
}
