//! Where adaptive models are kept. To the host a model is bytes, under its rule and its context.

use flowloom_model::Result;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredModel {
    pub context: String,
    /// Each save gives the model a number above that of all other models of its rule.
    pub version: u64,
    pub counters: Vec<u8>,
    pub fitted: Vec<u8>,
    /// The responses since it was fitted, in order.
    pub pending: Vec<Vec<u8>>,
}

pub trait ModelReader {
    /// The context and the version of each of the rule's models that was saved after version `after`.
    fn versions(&self, rule: &str, after: u64) -> Result<Vec<(String, u64)>>;

    /// The rule's model for a context or, without one, all its models as they are at one moment.
    fn load(&self, rule: &str, context: Option<&str>) -> Result<Vec<StoredModel>>;
}

/// The models within a commit, while no other process can change them.
pub trait ModelWriter: ModelReader {
    /// Remembers each response until it expires, and says whether this is the first time that it has come.
    fn are_new(&self, responses: &[(&str, i64)]) -> Result<Vec<bool>>;

    /// A `fitted` part replaces the stored one and its pending responses. Gives the new version.
    fn save(
        &self,
        rule: &str,
        context: &str,
        counters: &[u8],
        fitted: Option<&[u8]>,
        pending: &[Vec<u8>],
    ) -> Result<u64>;
}

/// Responses that wait for the next commit.
pub trait Lessons: Send + Sync {
    /// About how much memory they take.
    fn size(&self) -> usize;

    /// Learns them within the commit, and gives how many were repeats.
    fn teach(&self, models: &dyn ModelWriter) -> Result<u64>;

    /// Says whether that commit went through. If not, they can be taught again.
    fn settle(&self, committed: bool);

    /// How many are waiting.
    fn mark(&self) -> usize;

    /// Forgets those that came after a mark, because their call has failed.
    fn roll_back(&self, mark: usize);
}

/// A project in which nothing has been learned.
pub struct NoModels;

impl ModelReader for NoModels {
    fn versions(&self, _: &str, _: u64) -> Result<Vec<(String, u64)>> {
        Ok(Vec::new())
    }

    fn load(&self, _: &str, _: Option<&str>) -> Result<Vec<StoredModel>> {
        Ok(Vec::new())
    }
}
