//! Turns at a table, as advisory locks. The server takes them back from a process that has gone.

use super::session::{Session, lock_key};
use crate::{Attempt, SharedTurn, Trouble};

/// No transaction with this id or a later one has ended. Rows keep only 32 bits of an id.
const NEXT_TRANSACTION: &str = "(txid_snapshot_xmax(txid_current_snapshot()) % 4294967296)";

pub struct Locks {
    session: Session,
    turn: i64,
    /// Held while waiting. Without it, a busy holder would take the next turn as well, for ever.
    next_in_line: i64,
    is_next: bool,
}

impl Locks {
    pub fn new(session: Session, table: &str) -> Self {
        session.undo_with("SELECT pg_advisory_unlock_all()");
        let (turn, next_in_line) = (lock_key(&turn_at(table)), lock_key(&format!("next {table}")));
        Self { session, turn, next_in_line, is_next: false }
    }
}

impl SharedTurn for Locks {
    fn try_take(&mut self) -> Attempt<bool> {
        let sql = "SELECT CASE WHEN NOT CASE WHEN $3 THEN true ELSE pg_try_advisory_lock($2) END THEN NULL
                   WHEN pg_try_advisory_lock($1) THEN pg_advisory_unlock($2) ELSE false END";
        let taken: Option<bool> = self.session.row(sql, &[&self.turn, &self.next_in_line, &self.is_next])?.get(0);
        self.is_next = taken == Some(false);
        Ok(taken == Some(true))
    }

    fn mark(&self) -> Option<String> {
        self.session
            .row(&format!("SELECT pg_backend_pid() || ' ' || {NEXT_TRANSACTION}"), &[])
            .ok()
            .map(|row| row.get(0))
    }
}

/// For rows that were worked out in a turn that has been lost since: takes the turn until the transaction ends, and
/// gives the condition of a row `stored` that somebody has saved in between.
pub fn saved_since(session: &Session, table: &str, mark: &str) -> Attempt<Option<String>> {
    let parsed =
        mark.split_once(' ').and_then(|(holder, next)| holder.parse::<i32>().ok().zip(next.parse::<u32>().ok()));
    let (holder, next) = parsed.ok_or_else(|| Trouble::lasting("its rows are damaged"))?;
    let is_held = "SELECT EXISTS (SELECT FROM pg_locks
        WHERE locktype = 'advisory' AND granted AND pid = $1 AND (classid::int8 << 32 | objid::int8) = $2)";
    if session.row(is_held, &[&holder, &lock_key(&turn_at(table))])?.get(0) {
        return Ok(None);
    }
    session.lock(&turn_at(table))?;
    Ok(Some(format!("age(stored.xmin) BETWEEN age({NEXT_TRANSACTION}::text::xid) AND age('{next}'::xid)")))
}

fn turn_at(table: &str) -> String {
    format!("turn {table}")
}
