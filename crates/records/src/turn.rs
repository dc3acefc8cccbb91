//! Lets threads that work on consecutive morsels do one step of that work in morsel order.

use std::collections::BTreeSet;

use parking_lot::{Condvar, Mutex};

#[derive(Default)]
pub struct Turnstile {
    queue: Mutex<Queue>,
    moved: Condvar,
}

#[derive(Default)]
struct Queue {
    next: u64,
    passed_early: BTreeSet<u64>,
}

impl Turnstile {
    /// With `last`, the next ticket may go as soon as this turn has been used.
    pub fn turn(&self, ticket: u64, last: bool) -> Turn<'_> {
        Turn { turnstile: Some(self), ticket, last }
    }

    /// Says, without waiting, that this ticket needs no more turns. Saying it twice is harmless.
    pub fn pass(&self, ticket: u64) {
        let queue = &mut *self.queue.lock();
        if ticket > queue.next {
            queue.passed_early.insert(ticket);
        } else if ticket == queue.next {
            queue.next += 1;
            while queue.passed_early.remove(&queue.next) {
                queue.next += 1;
            }
            self.moved.notify_all();
        }
    }
}

/// The right to do one step in order. Whatever is done before and after it runs in parallel.
pub struct Turn<'a> {
    turnstile: Option<&'a Turnstile>,
    ticket: u64,
    last: bool,
}

impl Turn<'_> {
    /// For callers that already are in order.
    pub fn immediate() -> Turn<'static> {
        Turn { turnstile: None, ticket: 0, last: false }
    }

    /// Waits until all earlier morsels have had their turns, and runs `step` alone.
    pub fn in_order<T>(self, step: impl FnOnce() -> T) -> T {
        let Some(turnstile) = self.turnstile else { return step() };
        turnstile.moved.wait_while(&mut turnstile.queue.lock(), |queue| queue.next < self.ticket);
        let result = step();
        if self.last {
            turnstile.pass(self.ticket);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_run_in_ticket_order_and_skip_passed_tickets() {
        let (turnstile, order) = (&Turnstile::default(), &Mutex::new(Vec::new()));
        turnstile.pass(2);
        std::thread::scope(|scope| {
            for ticket in [4, 3, 1, 0] {
                scope.spawn(move || turnstile.turn(ticket, true).in_order(|| order.lock().push(ticket)));
            }
        });
        assert_eq!(*order.lock(), [0, 1, 3, 4]);
    }
}
