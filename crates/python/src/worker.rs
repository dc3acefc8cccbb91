//! Work on a thread of its own, so that the caller can let go of the GIL and still hear Ctrl+C.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use flowloom_engine::Control;
use flowloom_model::{Error, Result};
use pyo3::prelude::*;

use crate::raised;

const SIGNALS_EVERY: Duration = Duration::from_millis(50);
const WAITING_MESSAGES: usize = 4;
const STACK_BYTES: usize = 16 << 20;

/// The end is sent too, so that a thread that dies can't pass for it.
type Message<T> = Result<Option<T>>;

pub struct Outbox<T>(SyncSender<Message<T>>);

impl<T> Clone for Outbox<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Outbox<T> {
    pub fn send(&self, message: T) -> Result<()> {
        self.0.send(Ok(Some(message))).map_err(|_| stopped())
    }
}

pub fn stopped() -> Error {
    Error::new("the run was stopped")
}

pub struct Worker<T> {
    control: Arc<Control>,
    messages: Option<Receiver<Message<T>>>,
}

impl<T: Send + 'static> Worker<T> {
    pub fn start(work: impl FnOnce(&Control, Outbox<T>) -> Result<()> + Send + 'static) -> PyResult<Self> {
        let ((sender, messages), control) = (mpsc::sync_channel(WAITING_MESSAGES), Arc::<Control>::default());
        let own = control.clone();
        let run = move || _ = sender.send(work(&own, Outbox(sender.clone())).map(|()| None));
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run)?;
        Ok(Self { control, messages: Some(messages) })
    }

    /// There is none once the work is done.
    pub fn next(&mut self, py: Python<'_>) -> PyResult<Option<T>> {
        loop {
            py.check_signals().inspect_err(|_| self.stop())?;
            let Some(messages) = &mut self.messages else { return Ok(None) };
            let end = match py.detach(move || Receiver::recv_timeout(messages, SIGNALS_EVERY)) {
                Ok(Ok(Some(message))) => return Ok(Some(message)),
                Err(RecvTimeoutError::Timeout) => continue,
                Ok(end) => end,
                Err(RecvTimeoutError::Disconnected) => Err(Error::new("Flowloom has a fault of its own")),
            };
            self.messages = None;
            return end.map_err(raised);
        }
    }
}

impl<T> Worker<T> {
    /// It does not wait: the thread may need the GIL to let go of its input.
    pub fn stop(&mut self) {
        self.control.stop();
        self.messages = None;
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.stop();
    }
}
