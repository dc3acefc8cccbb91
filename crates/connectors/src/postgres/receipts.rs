//! What makes a run's writes exactly once: a parcel's token goes in with its rows, and stays until the run has noted that.

use flowloom_store::target::Receipt;

use super::catalog::quoted;
use super::create::one_at_a_time;
use super::session::Session;
use crate::{Attempt, Trouble};

pub const RECEIPTS: &str = "flowloom_receipts";

/// Beside the table that is written or, for a user who may not create anything there, on the search path.
const PLACE: &str = "
    SELECT nspname::text, pg_class.oid IS NOT NULL FROM pg_namespace
        LEFT JOIN pg_class ON relnamespace = pg_namespace.oid AND relname = $2::text
    WHERE (nspname = $1::text OR nspname = ANY(current_schemas(false))) AND CASE WHEN pg_class.oid IS NULL
        THEN has_schema_privilege(pg_namespace.oid, 'CREATE') ELSE has_table_privilege(pg_class.oid, 'INSERT') END
    ORDER BY pg_class.oid IS NULL, nspname <> $1, nspname LIMIT 1";

/// The name of their table.
pub struct Receipts(String);

impl Receipts {
    pub fn open(session: &Session, beside: &str) -> Attempt<Self> {
        let in_schema = |schema: &str| Self(format!("{}.{RECEIPTS}", quoted(schema)));
        let Some(place) = session.query(PLACE, &[&beside, &RECEIPTS])?.pop() else {
            return Err(Trouble::lasting(format!(
                "a run saves exactly once by way of a small table, which this user may neither create nor write. \
                 Have its owner run: {}; GRANT SELECT, INSERT, UPDATE, DELETE ON {} TO the user",
                in_schema(beside).definition(),
                in_schema(beside).0
            )));
        };
        let receipts = in_schema(place.get(0));
        if !place.get::<_, bool>(1) {
            one_at_a_time(session, || Ok(session.run(&receipts.definition())?))?;
        }
        Ok(receipts)
    }

    fn definition(&self) -> String {
        format!("CREATE TABLE IF NOT EXISTS {} (token text PRIMARY KEY, receipt text)", self.0)
    }

    /// Does `write` in one transaction with the token, unless that has been done. It waits for the end of an earlier
    /// attempt that the server is still working on.
    pub fn once(&self, session: &Session, token: &str, write: impl FnOnce() -> Attempt<Receipt>) -> Attempt<Receipt> {
        let (table, token) = (&self.0, stored(token));
        session.begin()?;
        if session.execute(&format!("INSERT INTO {table} (token) VALUES ($1) ON CONFLICT DO NOTHING"), &[&token])? == 0
        {
            let earlier = session.row(&format!("SELECT receipt FROM {table} WHERE token = $1"), &[&token])?;
            return serde_json::from_str(earlier.try_get(0)?).map_err(Trouble::lasting);
        }
        let receipt = write()?;
        let text = serde_json::to_string(&receipt).map_err(Trouble::lasting)?;
        session.execute(&format!("UPDATE {table} SET receipt = $2 WHERE token = $1"), &[&token, &text])?;
        session.commit()?;
        Ok(receipt)
    }

    /// One that stays behind is harmless, so this doesn't wait for the disk.
    pub fn withdraw(&self, session: &Session, token: &str) -> Attempt<()> {
        let lightly = "set_config('synchronous_commit', 'off', true) IS NOT NULL";
        session.execute(&format!("DELETE FROM {} WHERE token = $1 AND {lightly}", self.0), &[&stored(token)])?;
        Ok(())
    }
}

/// A token ends in a shape's id, which may have characters that the database lacks.
fn stored(token: &str) -> String {
    token.escape_default().to_string()
}
