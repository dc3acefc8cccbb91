//! What a stored decision keeps for learning: the predictor values, and which models scored its results.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, BinaryArray, StringViewBuilder};
use arrow::buffer::OffsetBuffer;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flowloom_model::{Field, Schema, SchemaRef, Type};
use flowloom_records::{Column, arrays};

use super::{context_at, context_key};
use crate::strategies::column;
use crate::strategies::part::Part;
use crate::strategies::round::Round;

/// One adaptive model rule's part in a decision.
pub static SCORED: LazyLock<SchemaRef> = LazyLock::new(|| {
    let fields = [("Rule", Type::Text), ("Values", Type::Text), ("Contexts", Type::list_of(Type::Text))];
    Schema::new(None, fields.map(|(name, ty)| Field::new(name, ty)).into())
});

/// What one shape has scored in a round.
pub struct Scored {
    pub rule: Arc<str>,
    /// Each customer's predictor values.
    pub values: BinaryArray,
    /// The key of each model, with the customers that it scored, rising.
    pub contexts: Vec<(String, Vec<u32>)>,
}

/// The start of the keys of a proposition's models, whatever their channel and direction.
fn proposition_prefix(columns: &[&ArrayRef], row: usize) -> String {
    let [issue, group, name, ..] = context_at(columns, row);
    let key = context_key(&[issue, group, name, None, None]);
    key.strip_suffix("null,null]").unwrap_or(&key).into()
}

/// For each customer, the rules whose models scored the propositions of its final results.
pub fn stored_scores(results: Option<&Part>, round: &Round<'_>) -> ArrayRef {
    let all = round.scored.as_deref().unwrap_or_default();
    let mut used: Vec<Vec<(usize, &str)>> = vec![Vec::new(); round.len()];
    if let Some(results) = results.filter(|_| !all.is_empty()) {
        let columns: Vec<&ArrayRef> = results.columns[..column::CONTEXT].iter().map(Column::operand).collect();
        let mut models_of: HashMap<String, Vec<_>> = HashMap::new();
        for row in 0..results.len() {
            let models = models_of.entry(proposition_prefix(&columns, row)).or_insert_with_key(|prefix| {
                let of_shape =
                    |shape: usize| all[shape].contexts.iter().map(move |(key, scored)| (shape, &**key, &**scored));
                (0..all.len()).flat_map(of_shape).filter(|(_, key, _)| key.starts_with(prefix)).collect()
            });
            let customer = results.owner(row);
            let own = models.iter().filter(|(.., scored)| scored.binary_search(&(customer as u32)).is_ok());
            used[customer].extend(own.map(|(shape, key, _)| (*shape, *key)));
        }
    }
    let [mut rules, mut values, mut contexts] = [(); 3].map(|()| StringViewBuilder::new());
    let (mut rules_of_customer, mut contexts_of_rule) = (vec![0; round.len()], Vec::new());
    for (customer, used) in used.iter_mut().enumerate() {
        // Two shapes with one rule teach it once.
        used.sort_by_key(|(shape, key)| (&all[*shape].rule, *key));
        used.dedup_by_key(|(shape, key)| (&all[*shape].rule, *key));
        for models in used.chunk_by(|(a, _), (b, _)| all[*a].rule == all[*b].rule) {
            let scored = &all[models[0].0];
            rules.append_value(&*scored.rule);
            values.append_value(BASE64_STANDARD.encode(scored.values.value(customer)));
            models.iter().for_each(|(_, key)| contexts.append_value(key));
            contexts_of_rule.push(models.len());
            rules_of_customer[customer] += 1;
        }
    }
    let count = contexts_of_rule.len();
    let contexts = arrays::list(OffsetBuffer::from_lengths(contexts_of_rule), Arc::new(contexts.finish()));
    let pages = arrays::page(&SCORED, vec![Arc::new(rules.finish()), Arc::new(values.finish()), contexts], None, count);
    arrays::list(OffsetBuffer::from_lengths(rules_of_customer), pages)
}
