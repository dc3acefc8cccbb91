//! What a comparison has found.

use serde::Serialize;
use ts_rs::TS;

use super::RecordPair;
use crate::view::RecordView;

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Comparison {
    /// The flow or the strategy that was run.
    pub rule: String,
    /// How many records the source gave.
    #[ts(type = "number")]
    pub read: u64,
    /// Each destination, or a strategy's results.
    pub outlets: Vec<OutletComparison>,
    pub failed: OutletComparison,
    /// For a strategy.
    pub winners: Option<Winners>,
    /// The shapes whose calls were left out.
    pub not_called: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct OutletComparison {
    pub shape: String,
    /// The properties of both sides.
    pub schema: RecordView,
    /// The properties by which a record is found on the other side. Without any, it is its row in the source.
    pub keys: Vec<String>,
    #[ts(type = "number")]
    pub same: u64,
    #[ts(type = "number")]
    pub changed: u64,
    #[ts(type = "number")]
    pub added: u64,
    #[ts(type = "number")]
    pub removed: u64,
    /// In how many records each property has changed, the most first.
    #[ts(type = "Array<[string, number]>")]
    pub properties: Vec<(String, u64)>,
    /// The first that were changed, added and removed.
    pub records: Vec<RecordPair>,
}

/// The first result of each customer.
#[derive(Debug, Clone, Default, Serialize, TS)]
pub struct Winners {
    pub offers: Vec<OfferWins>,
    /// For the customers whose winner is another, the most first.
    pub moves: Vec<OfferMove>,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct OfferWins {
    /// Null stands for no offer.
    pub offer: Option<String>,
    #[ts(type = "number")]
    pub before: u64,
    #[ts(type = "number")]
    pub after: u64,
}

#[derive(Debug, Clone, Serialize, TS)]
pub struct OfferMove {
    pub from: Option<String>,
    pub to: Option<String>,
    #[ts(type = "number")]
    pub customers: u64,
}

impl OutletComparison {
    pub fn differences(&self) -> u64 {
        self.changed + self.added + self.removed
    }
}
