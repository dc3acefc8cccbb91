//! Writes to the outside that a checkpoint has promised. Each can be repeated, and is deleted once it is done.

use flowloom_model::Result;

use super::Target;

pub struct OutboxItem {
    pub id: i64,
    pub task: String,
    pub payload: Vec<u8>,
}

impl Target {
    pub fn enqueue(&self, run: u64, task: &str, payload: &[u8]) -> Result<()> {
        self.execute("INSERT INTO outbox (run, task, payload) VALUES (?, ?, ?)", (run, task, payload)).map(drop)
    }

    /// The run's oldest item.
    pub fn next_in_outbox(&self, run: u64) -> Result<Option<OutboxItem>> {
        let sql = "SELECT id, task, payload FROM outbox WHERE run = ? ORDER BY id LIMIT 1";
        let read = |row: &rusqlite::Row| Ok(OutboxItem { id: row.get(0)?, task: row.get(1)?, payload: row.get(2)? });
        Ok(self.select(sql, [run], read)?.pop())
    }

    pub fn outbox_len(&self, run: u64) -> Result<u64> {
        Ok(self.select("SELECT count(*) FROM outbox WHERE run = ?", [run], |row| row.get(0))?.pop().unwrap_or(0))
    }

    /// Deletes the run's items up to and including this one.
    pub fn settle(&self, run: u64, item: i64) -> Result<()> {
        self.execute("DELETE FROM outbox WHERE run = ? AND id <= ?", (run, item)).map(drop)
    }

    pub fn runs_with_outbox(&self) -> Result<Vec<u64>> {
        self.select("SELECT DISTINCT run FROM outbox ORDER BY run", [], |row| row.get(0))
    }
}
