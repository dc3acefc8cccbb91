//! Turns at a table, as advisory locks. The server takes them back from a process that has gone.

use super::session::{Session, lock_key};
use crate::{Attempt, SharedTurn};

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
        let (turn, next_in_line) = (lock_key(&format!("turn {table}")), lock_key(&format!("next {table}")));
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

    fn is_held(&self) -> bool {
        self.session.wait(self.session.client().check_connection()).is_ok()
    }
}
