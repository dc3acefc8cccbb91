//! Calls of which a failed one writes nothing. The callee's sinks hold their writes until its failures are known.

use std::collections::HashMap;
use std::sync::Arc;
use std::thread::{self, ThreadId};

use arrow::array::{AsArray, UInt32Array};
use arrow::datatypes::UInt32Type;
use flowloom_model::Result;
use flowloom_records::host::Host;
use flowloom_records::stream::Sink;
use flowloom_records::{Batch, Column, Turn};
use parking_lot::Mutex;

use super::pipeline::{Callable, Called};

pub struct Hold {
    /// Under this key each record carries the number of its call.
    key: u64,
    /// A run that reads its own writes can't wait for them. It makes one call at a time, and takes them back.
    writes_through: bool,
    /// A callee runs wholly on its caller's thread.
    writes: Mutex<HashMap<ThreadId, Vec<Write>>>,
}

enum Write {
    Held(Arc<dyn Sink>, Batch),
    /// With the sink's mark from before.
    Made(Arc<dyn Sink>, usize),
}

impl Hold {
    pub fn new(key: u64, writes_through: bool) -> Arc<Self> {
        Arc::new(Self { key, writes_through, writes: Mutex::default() })
    }

    /// For a caller that makes one call at a time, in its turn: makes the call's writes, or else takes them back.
    pub fn settle(&self, keep: bool) -> Result<()> {
        let writes = self.writes.lock().remove(&thread::current().id()).unwrap_or_default();
        for write in writes.iter().rev().filter(|_| !keep) {
            if let Write::Made(sink, mark) = write {
                sink.roll_back(*mark);
            }
        }
        writes.iter().try_for_each(|write| match write {
            Write::Held(sink, batch) if keep => sink.write(batch, Turn::immediate()),
            _ => Ok(()),
        })
    }

    pub fn around(self: &Arc<Self>, sink: Arc<dyn Sink>) -> Arc<dyn Sink> {
        Arc::new(HeldSink { hold: self.clone(), sink })
    }
}

/// The holds of the calls around a node, the outermost first.
pub struct Holder(pub(super) Vec<Arc<Hold>>);

impl Holder {
    pub fn around(&self, sink: Arc<dyn Sink>) -> Arc<dyn Sink> {
        self.0.iter().fold(sink, |sink, hold| hold.around(sink))
    }
}

struct HeldSink {
    hold: Arc<Hold>,
    sink: Arc<dyn Sink>,
}

impl Sink for HeldSink {
    fn write(&self, batch: &Batch, turn: Turn<'_>) -> Result<()> {
        let write = match self.hold.writes_through.then(|| self.sink.mark()).flatten() {
            Some(mark) => self.sink.write(batch, turn).map(|()| Write::Made(self.sink.clone(), mark))?,
            None => Write::Held(self.sink.clone(), batch.clone()),
        };
        self.hold.writes.lock().entry(thread::current().id()).or_default().push(write);
        Ok(())
    }

    fn mark(&self) -> Option<usize> {
        self.sink.mark()
    }

    fn roll_back(&self, mark: usize) {
        self.sink.roll_back(mark);
    }
}

pub struct AtomicCall {
    pub(super) callee: Callable,
    pub(super) hold: Arc<Hold>,
    /// Whether the callee does more in order than write its sinks.
    pub(super) keeps_order: bool,
}

impl AtomicCall {
    /// The records' positions must be below `calls`, and are those of the result.
    pub fn call(&self, mut records: Batch, calls: usize, turn: Turn<'_>, host: &dyn Host) -> Result<Called> {
        let numbers = UInt32Array::from_iter_values(records.ids.positions().iter().map(|position| *position as u32));
        records.ids.carried.put(self.hold.key, vec![Column::Ready(Arc::new(numbers))]);
        match self.keeps_order {
            true => turn.in_order(|| self.call_and_write(records, calls, Turn::immediate(), host)),
            false => self.call_and_write(records, calls, turn, host),
        }
    }

    fn call_and_write(&self, records: Batch, calls: usize, turn: Turn<'_>, host: &dyn Host) -> Result<Called> {
        let called = self.callee.call(records, host);
        let writes = self.hold.writes.lock().remove(&thread::current().id()).unwrap_or_default();
        let called = called?;
        let mut failed = vec![false; calls];
        called.failures.iter().for_each(|(call, _)| failed[*call] = true);
        let mut held = Vec::new();
        for write in writes.into_iter().rev() {
            match write {
                Write::Made(sink, mark) if !called.failures.is_empty() => sink.roll_back(mark),
                Write::Made(..) => {}
                Write::Held(sink, batch) if called.failures.is_empty() => held.push((sink, batch)),
                Write::Held(sink, batch) => held.push((sink, self.without(&failed, &batch))),
            }
        }
        held.retain(|(_, batch)| !batch.is_empty());
        match held.as_slice() {
            [] => {}
            [(sink, batch)] => sink.write(batch, turn)?,
            all => {
                turn.in_order(|| all.iter().rev().try_for_each(|(sink, batch)| sink.write(batch, Turn::immediate())))?
            }
        }
        Ok(called)
    }

    fn without(&self, failed: &[bool], batch: &Batch) -> Batch {
        let Some([calls]) = batch.ids.carried.get(self.hold.key) else { return batch.clone() };
        batch.filter(
            &calls.array().as_primitive::<UInt32Type>().values().iter().map(|call| !failed[*call as usize]).collect(),
        )
    }
}
