//! Finds the secondary records that match a record. Every shape that combines records does it here.

mod by_value;
mod held_column;
mod index;
mod key_set;
mod keys;
mod matcher;
mod on_disk;
mod pairs;

use std::sync::Arc;

use flowloom_model::data_set::Storage;
use flowloom_model::fields::KeyPairs;
use flowloom_model::{Edit, Fault, Schema, SchemaRef, Type, pointer};

pub use self::index::{Matches, complete_keys};
pub use self::key_set::KeySet;
pub use self::keys::Keys;
pub use self::matcher::Matcher;
use self::pairs::Pair;
pub use self::pairs::Pairs;
use crate::plan::{Plan, Port, Side, Work};
use crate::shapes::ShapeSite;

/// The planned `on` and `secondary` of a shape.
#[derive(Clone)]
pub struct Matching {
    pairs: Pairs,
    from: Port,
    schema: SchemaRef,
    by_key: Option<ByKey>,
    /// The data set that the secondary starts at.
    origin: Option<String>,
    /// The secondary's columns that the shape never reads from a match.
    pub unread: Vec<usize>,
}

/// A secondary that is a keyed data set, of which the pairs give the first keys.
#[derive(Clone)]
struct ByKey {
    source: usize,
    /// The pair for each of those keys.
    pairs: Vec<usize>,
}

impl Matching {
    pub fn summary(on: &KeyPairs) -> String {
        let pair = |(own, secondary): (&String, &flowloom_model::fields::PropertyPath)| {
            let (own, secondary) = (flowloom_expr::summary(own), flowloom_expr::summary(secondary));
            if own == secondary { own } else { format!("{own} = {secondary}") }
        };
        on.0.iter().map(pair).collect::<Vec<_>>().join(", ")
    }

    /// Also gives the secondary's schema, which is unknown where there is no sound secondary.
    pub fn plan(site: &mut ShapeSite<'_, '_>, on: &KeyPairs) -> (Option<Self>, SchemaRef) {
        let (matching, schema) = Self::plan_with(site, on, Pairs::required);
        (matching.filter(|matching| !matching.pairs.is_empty()), schema)
    }

    /// As [`Matching::plan`], where no pairs at all mean that everything matches.
    pub fn plan_pairs(site: &mut ShapeSite<'_, '_>, on: &KeyPairs) -> (Option<Self>, SchemaRef) {
        Self::plan_with(site, on, Pairs::plan)
    }

    fn plan_with(
        site: &mut ShapeSite<'_, '_>,
        on: &KeyPairs,
        plan: fn(&mut ShapeSite<'_, '_>, &KeyPairs, &SchemaRef) -> Pairs,
    ) -> (Option<Self>, SchemaRef) {
        let side = site.side("secondary");
        let schema = side.map_or_else(Schema::unknown, |side| site.plan.schema_at(side).clone());
        let pairs = plan(site, on, &schema);
        (side.map(|from| Self::new(site.plan, from, pairs)), schema)
    }

    /// Matches against the records at `from`, for whose schema the pairs are planned.
    pub fn new(plan: &Plan, from: Port, pairs: Pairs) -> Self {
        let (by_key, schema) = (ByKey::find(plan, from, &pairs), plan.schema_at(from).clone());
        let origin = plan.nodes[plan.upstream_of(from.node)[0]].task.reads.clone();
        Self { pairs, from, schema, by_key, origin, unread: Vec::new() }
    }

    pub fn pairs(&self) -> &Pairs {
        &self.pairs
    }

    pub fn side(&self) -> Side {
        Side { from: self.from, by_key: self.by_key.as_ref().map(|by_key| by_key.source) }
    }

    /// Whether the property must equal its namesake in the secondary.
    pub fn pairs_with_itself(&self, name: &Arc<str>) -> bool {
        let path = Some(std::slice::from_ref(name));
        self.pairs.iter().any(|pair| pair.own.path() == path && pair.secondary.path() == path)
    }
}

fn no_pairs(input: &Schema, secondary: &Schema) -> Fault {
    let fault =
        Fault::error("missing_setting", "Choose the properties that must be equal for records to match.").at("on");
    let Some(shared) =
        secondary.fields.iter().find(|field| field.ty.is_scalar() && input.type_of(&field.name) == Some(&field.ty))
    else {
        return fault;
    };
    let reference = flowloom_model::types::property_reference(&shared.name);
    fault.with_fix(
        format!("Match on {}", shared.name),
        Edit::Set { field: pointer("on", &reference), value: reference.into() },
    )
}

/// Offers the conversion that makes the record's side comparable.
fn comparable(fault: Fault, own_text: &str, secondary: &Type) -> Fault {
    let function = match secondary {
        Type::Text => "to_text",
        Type::Integer => "to_integer",
        Type::Date => "to_date",
        _ => return fault,
    };
    let to = format!("{function}({own_text})");
    fault.with_fix(format!("Change to {to}"), Edit::RenameKey { field: pointer("on", own_text), to })
}

impl ByKey {
    /// The way from the data set to the side input must be one line of shapes that leave the keys as they are.
    fn find(plan: &Plan, from: Port, pairs: &[Pair]) -> Option<Self> {
        let line = plan.upstream_of(from.node);
        let (source, between) = (line[0], line[1..].iter().map(|node| &plan.nodes[*node]));
        let data_set = &plan.nodes[source].task.data_set.as_ref()?.data_set;
        let is_simple = |node: &crate::plan::Node| {
            node.inputs.len() == 1
                && node.task.sides.is_empty()
                && node.task.calls.is_none()
                && node.task.outgoing.is_none()
                && !plan.is_retried(node)
                && node.task.data_set.is_none()
                && !node.task.reads_identity
                && node.is_own()
                && matches!(node.task.work, Work::Process(_) | Work::Map(_))
        };
        if !(data_set.storage.is_table() || matches!(data_set.storage, Storage::History { .. }))
            || !between.clone().all(is_simple)
        {
            return None;
        }
        let pair_of = |key: &String| {
            let ty = data_set.schema.as_ref()?.type_of(key)?;
            let untouched = between.clone().all(|node| !node.task.changed.contains(key));
            let names_it =
                |pair: &Pair| pair.ty == *ty && matches!(pair.secondary.path(), Some([name]) if **name == **key);
            pairs.iter().position(names_it).filter(|_| untouched)
        };
        let pairs: Vec<usize> = data_set.keys.iter().map_while(pair_of).collect();
        (!pairs.is_empty()).then_some(Self { source, pairs })
    }
}
