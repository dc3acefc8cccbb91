//! What makes a table Interaction History: rows stay in the order that they came, many have the same key, and a
//! repeated outcome is skipped.

use flowloom_model::Result;
pub use flowloom_records::history::IDENTIFYING;

use super::Target;

impl Target {
    pub(super) fn index_history(&self, name: &str) -> Result<()> {
        self.execute(&format!("CREATE INDEX {name}_by_subject ON {name} (c0)"), [])?;
        // A unique index takes nulls to differ. That is right for the interaction only.
        let others: Vec<String> = IDENTIFYING.skip(1).map(|index| format!("ifnull(c{index}, 0)")).collect();
        let sql = format!("CREATE UNIQUE INDEX {name}_once ON {name} (c1, {}) WHERE c1 IS NOT NULL", others.join(", "));
        self.execute(&sql, []).map(drop)
    }
}
