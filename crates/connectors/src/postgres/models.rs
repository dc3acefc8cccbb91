//! Adaptive models that several servers share. Whoever learns holds a lock, and so starts from the others' result.

use std::cell::Cell;
use std::collections::HashSet;

use flowloom_model::Result;
use flowloom_records::models::{Lessons, ModelReader, ModelWriter, StoredModel};
use sha2::{Digest, Sha256};
use tokio_postgres::Row;

use super::Postgres;
use super::catalog::Name;
use super::create::one_at_a_time;
use super::session::{Parameter, Session};
use crate::{Attempt, Trouble};

const MODELS: &str = "flowloom_models";
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS flowloom_models (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        rule text NOT NULL,
        context text NOT NULL,
        version bigint NOT NULL,
        counters bytea NOT NULL,
        fitted bytea,
        UNIQUE (rule, context)
    );
    CREATE TABLE IF NOT EXISTS flowloom_model_responses (
        model bigint REFERENCES flowloom_models ON DELETE CASCADE,
        id bigint GENERATED ALWAYS AS IDENTITY,
        response bytea NOT NULL,
        PRIMARY KEY (model, id)
    );
    CREATE TABLE IF NOT EXISTS flowloom_learned (response bytea PRIMARY KEY, expires bigint NOT NULL);
    CREATE INDEX IF NOT EXISTS flowloom_learned_by_age ON flowloom_learned (expires)";

pub struct Models<'a> {
    session: &'a Session,
    /// The engine passes errors on without saying whether they may pass.
    trouble: Cell<Option<Trouble>>,
}

impl Postgres {
    pub(super) fn has_models(&self, session: &Session) -> Attempt<bool> {
        Ok(self.known(session, &Name::exactly(MODELS))?.is_some())
    }

    pub(super) fn make_room_for_models(&self) -> Attempt<()> {
        let session = self.pool.session()?;
        if self.has_models(&session)? { Ok(()) } else { one_at_a_time(&session, || Ok(session.run(TABLES)?)) }
    }
}

impl<'a> Models<'a> {
    pub fn with<T>(session: &'a Session, work: impl FnOnce(&Self) -> Result<T>) -> Attempt<T> {
        let models = Self { session, trouble: Cell::new(None) };
        work(&models).map_err(|error| models.trouble.take().unwrap_or(error.into()))
    }

    /// Within a transaction.
    pub fn teach(session: &'a Session, lessons: &dyn Lessons, forget_until: i64) -> Attempt<u64> {
        session.lock(MODELS)?;
        let repeats = Self::with(session, |models| lessons.teach(models))?;
        session.execute("DELETE FROM flowloom_learned WHERE expires <= $1", &[&forget_until])?;
        Ok(repeats)
    }

    fn query(&self, sql: &str, parameters: &[Parameter]) -> Result<Vec<Row>> {
        let rows = self.session.query(sql, parameters).map_err(Trouble::from);
        Ok(rows.inspect_err(|trouble| self.trouble.set(Some(trouble.clone())))?)
    }
}

impl ModelReader for Models<'_> {
    fn versions(&self, rule: &str, after: u64) -> Result<Vec<(String, u64)>> {
        let sql = "SELECT context, version FROM flowloom_models WHERE rule = $1 AND version > $2 ORDER BY version";
        let rows = self.query(sql, &[&rule, &(after as i64)])?;
        Ok(rows.iter().map(|row| (row.get(0), row.get::<_, i64>(1) as u64)).collect())
    }

    fn load(&self, rule: &str, context: Option<&str>) -> Result<Vec<StoredModel>> {
        let sql = "SELECT context, version, counters, fitted,
                       ARRAY(SELECT response FROM flowloom_model_responses WHERE model = models.id ORDER BY id)
                   FROM flowloom_models AS models
                   WHERE rule = $1 AND ($2::text IS NULL OR context = $2) AND fitted IS NOT NULL ORDER BY id";
        let model = |row: &Row| StoredModel {
            context: row.get(0),
            version: row.get::<_, i64>(1) as u64,
            counters: row.get(2),
            fitted: row.get(3),
            pending: row.get(4),
        };
        Ok(self.query(sql, &[&rule, &context])?.iter().map(model).collect())
    }
}

impl ModelWriter for Models<'_> {
    fn are_new(&self, responses: &[(&str, i64)]) -> Result<Vec<bool>> {
        // An outcome may be too long for an index.
        let (digests, expiries): (Vec<_>, Vec<i64>) =
            responses.iter().map(|(response, expires)| (Sha256::digest(response).to_vec(), *expires)).unzip();
        let sql = "INSERT INTO flowloom_learned SELECT * FROM unnest($1::bytea[], $2::int8[])
                   ON CONFLICT DO NOTHING RETURNING response";
        let mut new: HashSet<Vec<u8>> = self.query(sql, &[&digests, &expiries])?.iter().map(|row| row.get(0)).collect();
        Ok(digests.iter().map(|digest| new.remove(digest)).collect())
    }

    /// Versions rise with the clock, so that none is taken for that of a model which has been dropped or restored.
    fn save(
        &self,
        rule: &str,
        context: &str,
        counters: &[u8],
        fitted: Option<&[u8]>,
        pending: &[Vec<u8>],
    ) -> Result<u64> {
        let sql = "
            WITH saved AS (
                INSERT INTO flowloom_models AS stored (rule, context, version, counters, fitted)
                SELECT $1, $2, greatest(max(version) + 1, (extract(epoch FROM clock_timestamp()) * 1e6)::int8), $3, $4
                FROM flowloom_models WHERE rule = $1
                ON CONFLICT (rule, context) DO UPDATE SET version = excluded.version, counters = excluded.counters,
                    fitted = coalesce(excluded.fitted, stored.fitted)
                RETURNING id, version
            ), absorbed AS (
                DELETE FROM flowloom_model_responses WHERE $4::bytea IS NOT NULL AND model = (SELECT id FROM saved)
            ), added AS (
                INSERT INTO flowloom_model_responses (model, response) SELECT (SELECT id FROM saved), unnest($5::bytea[])
            )
            SELECT version FROM saved";
        let saved = self.query(sql, &[&rule, &context, &counters, &fitted, &pending])?;
        Ok(saved.first().map_or(0, |row| row.get::<_, i64>(0) as u64))
    }
}
