//! Lets a stop end a wait that has no time limit, such as that for a query.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

const LOOK_EVERY: Duration = Duration::from_millis(100);

thread_local! {
    static HEEDED: RefCell<Option<Stop>> = const { RefCell::new(None) };
}

#[derive(Clone)]
pub struct Stop {
    pub is_asked: Arc<AtomicBool>,
    /// How long the server still has for each reply after that.
    pub grace: Duration,
}

impl Stop {
    /// It holds for the waits of this thread.
    pub fn during<T>(stop: Option<Self>, work: impl FnOnce() -> T) -> T {
        let outer = HEEDED.replace(stop);
        let done = work();
        HEEDED.set(outer);
        done
    }

    /// Ends when this thread is to give up the wait that it has just begun.
    pub async fn due() {
        let Some(Self { is_asked, grace }) = HEEDED.with_borrow(Clone::clone) else {
            return std::future::pending().await;
        };
        while !is_asked.load(Ordering::Relaxed) {
            tokio::time::sleep(LOOK_EVERY).await;
        }
        tokio::time::sleep(grace).await;
    }
}
