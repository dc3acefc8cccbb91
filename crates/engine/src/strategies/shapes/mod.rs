//! The shapes of a strategy.

mod choice;
mod group_by;
mod history;
mod join;
mod prioritize;
mod proposition_filter;
mod sources;
pub mod sub_strategy;

use flowloom_expr::Scope;
use flowloom_model::Schema;
use flowloom_records::mix_text;

use super::{adaptive, propositions};
use crate::business;
use crate::shapes::{ShapeKind, ShapeSite, filter, note, set};

pub static KINDS: &[ShapeKind] = &[
    propositions::KIND,
    sources::IMPORT,
    history::HISTORY,
    sources::PREVIOUS,
    sub_strategy::INPUT,
    sources::RESULTS,
    filter::KIND,
    proposition_filter::KIND,
    history::CONTACT_POLICY,
    choice::SWITCH,
    choice::CHAMPION_CHALLENGER,
    set::KIND,
    join::KIND,
    prioritize::KIND,
    group_by::KIND,
    adaptive::KIND,
    business::DECISION_TABLE,
    business::DECISION_TREE,
    business::SCORECARD,
    business::PREDICTIVE_MODEL,
    sub_strategy::KIND,
    note::KIND,
];

/// Tells a shape's draws from those of all others.
pub fn salt(site: &ShapeSite<'_, '_>) -> u64 {
    mix_text(mix_text(0, site.rule.stored_name()), site.id)
}

/// For an expression that has no result to read, only the customer.
fn without_result(site: &ShapeSite<'_, '_>) -> Scope {
    site.scope(&Schema::new(Some("a result here, where only Primary can be read".into()), Vec::new()))
}
