//! Adaptive models. A response changes only a model's small row and adds another, so that its commit is cheap.

use flowloom_model::{Error, Result};
use flowloom_records::models::{ModelReader, ModelWriter, StoredModel};

use super::Target;
use crate::database::sql_error;

pub(super) const MIGRATION: &str = "
    CREATE TABLE models (
        id INTEGER PRIMARY KEY,
        rule TEXT NOT NULL,
        context TEXT NOT NULL,
        version INTEGER NOT NULL,
        counters BLOB NOT NULL,
        UNIQUE (rule, context)
    );
    CREATE INDEX models_by_version ON models (rule, version);
    CREATE TABLE model_fits (model INTEGER PRIMARY KEY REFERENCES models, fitted BLOB NOT NULL);
    CREATE TABLE model_responses (id INTEGER PRIMARY KEY, model INTEGER NOT NULL REFERENCES models, response BLOB NOT NULL);
    CREATE INDEX responses_of_model ON model_responses (model);
    CREATE TABLE learned (response TEXT PRIMARY KEY, expires INTEGER NOT NULL) WITHOUT ROWID;
    CREATE INDEX learned_by_age ON learned (expires);
";

impl Target {
    /// Forgets the responses that can't come again, because their decisions have expired by `now`.
    pub fn forget_responses(&self, now: i64) -> Result<()> {
        self.execute("DELETE FROM learned WHERE expires <= ?", [now]).map(drop)
    }
}

impl ModelReader for Target {
    fn versions(&self, rule: &str, after: u64) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT context, version FROM models WHERE rule = ? AND version > ? ORDER BY version";
        self.select(sql, (rule, after), |row| Ok((row.get(0)?, row.get(1)?)))
    }

    fn load(&self, rule: &str, context: Option<&str>) -> Result<Vec<StoredModel>> {
        let snapshot = self.connection.is_autocommit().then(|| self.connection.unchecked_transaction());
        let _snapshot = snapshot.transpose().map_err(sql_error)?;
        let sql = "SELECT id, context, version, counters, fitted FROM models JOIN model_fits ON model = id
                   WHERE rule = ?1 AND (?2 IS NULL OR context = ?2) ORDER BY id";
        let found = self.select(sql, (rule, context), |row| {
            let (context, version, counters, fitted) = (row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?);
            Ok((row.get::<_, i64>(0)?, StoredModel { context, version, counters, fitted, pending: Vec::new() }))
        })?;
        let with_pending = |(id, model): (i64, StoredModel)| {
            let sql = "SELECT response FROM model_responses WHERE model = ? ORDER BY id";
            Ok(StoredModel { pending: self.select(sql, [id], |row| row.get(0))?, ..model })
        };
        found.into_iter().map(with_pending).collect()
    }
}

impl ModelWriter for Target {
    fn are_new(&self, responses: &[(&str, i64)]) -> Result<Vec<bool>> {
        let is_new =
            |response: &(&str, i64)| Ok(self.execute("INSERT OR IGNORE INTO learned VALUES (?, ?)", *response)? == 1);
        responses.iter().map(is_new).collect()
    }

    fn save(
        &self,
        rule: &str,
        context: &str,
        counters: &[u8],
        fitted: Option<&[u8]>,
        pending: &[Vec<u8>],
    ) -> Result<u64> {
        let sql = "INSERT INTO models (rule, context, version, counters)
                   VALUES (?1, ?2, (SELECT ifnull(max(version), 0) + 1 FROM models WHERE rule = ?1), ?3)
                   ON CONFLICT DO UPDATE SET version = excluded.version, counters = excluded.counters
                   RETURNING id, version";
        let saved = self.select(sql, (rule, context, counters), |row| Ok((row.get::<_, i64>(0)?, row.get(1)?)))?.pop();
        let (id, version) = saved.ok_or_else(|| Error::new("the adaptive model was not saved"))?;
        if let Some(fitted) = fitted {
            self.execute("INSERT OR REPLACE INTO model_fits VALUES (?, ?)", (id, fitted))?;
            self.execute("DELETE FROM model_responses WHERE model = ?", [id])?;
        }
        for response in pending {
            self.execute("INSERT INTO model_responses (model, response) VALUES (?, ?)", (id, response))?;
        }
        Ok(version)
    }
}
