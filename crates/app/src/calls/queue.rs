//! A bounded queue whose reader takes all that is waiting.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Past this many waiting items, more are refused.
const MOST_WAITING: usize = 10_000;

pub struct Queue<T> {
    state: Mutex<State<T>>,
    filled: Condvar,
}

struct State<T> {
    items: Vec<T>,
    is_closed: bool,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { state: Mutex::new(State { items: Vec::new(), is_closed: false }), filled: Condvar::new() }
    }
}

impl<T> Queue<T> {
    /// Gives the items back when it is full or closed.
    pub fn push(&self, mut items: Vec<T>) -> Result<(), Vec<T>> {
        let mut state = self.state.lock();
        if state.is_closed || state.items.len() >= MOST_WAITING {
            return Err(items);
        }
        let was_empty = state.items.is_empty();
        state.items.append(&mut items);
        drop(state);
        if was_empty {
            self.filled.notify_one();
        }
        Ok(())
    }

    /// With `patience` it may give an empty list. Without, it gives nothing once it is closed and empty.
    pub fn take(&self, patience: Option<Duration>) -> Option<Vec<T>> {
        let mut state = self.state.lock();
        match patience {
            Some(patience) => _ = self.filled.wait_while_for(&mut state, |state| state.items.is_empty(), patience),
            None => self.filled.wait_while(&mut state, |state| state.items.is_empty() && !state.is_closed),
        }
        (patience.is_some() || !state.items.is_empty()).then(|| std::mem::take(&mut state.items))
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.filled.notify_all();
    }
}
