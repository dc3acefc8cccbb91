//! An embedded stream as the engine's source.

use std::sync::Arc;
use std::time::{Duration, Instant};

use flowloom_model::{Error, Result};
use flowloom_records::stream::{Morsel, Source, Stream, StreamStart};
use flowloom_store::target::{StreamReader, Table, TargetPaths};

use crate::Clock;
use crate::table_io::morsel;

/// SQLite can't wake another process, so a reader looks for itself: often after a record, and less when it is quiet.
const FIRST_LOOK: Duration = Duration::from_millis(1);
const RAREST_LOOK: Duration = Duration::from_millis(5);

pub struct StreamSource {
    reader: StreamReader,
    table: Arc<Table>,
    clock: Clock,
    position: u64,
    /// The end when it was last looked for. Reading goes no further, so that browsing a busy stream ends.
    end: u64,
    last_read: Instant,
}

impl StreamSource {
    /// It starts at the oldest record.
    pub fn open(table: Arc<Table>, paths: &TargetPaths, clock: Clock) -> Result<Self> {
        let reader = StreamReader::new(paths, table.clone());
        let mut source = Self { reader, table, clock, position: 0, end: 0, last_read: Instant::now() };
        source.seek(StreamStart::Oldest)?;
        Ok(source)
    }

    fn dropped(&self) -> Error {
        Error::new(format!(
            "the retention of {} has dropped records that were not read yet; restart the run to go on without them",
            self.table.label
        ))
    }
}

impl Source for StreamSource {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        if self.position >= self.end {
            return Ok(None);
        }
        let rows = self.reader.read(self.position, (self.end - self.position).min(wanted_rows.max(1) as u64))?;
        if rows.len == 0 {
            return Err(self.dropped());
        }
        (self.position, self.last_read) = (self.position + rows.len as u64, Instant::now());
        Ok(Some(morsel(&self.table, rows)))
    }

    fn progress(&self) -> Option<f64> {
        None
    }

    fn as_stream(&mut self) -> Option<&mut dyn Stream> {
        Some(self)
    }
}

impl Stream for StreamSource {
    fn seek(&mut self, start: StreamStart) -> Result<u64> {
        let oldest = self.reader.start(self.clock.now())?;
        self.end = self.reader.end()?;
        self.position = match start {
            StreamStart::Present | StreamStart::Oldest => oldest,
            StreamStart::Newest => self.end,
            StreamStart::At(position) if position < oldest => return Err(self.dropped()),
            StreamStart::At(position) => position,
        };
        Ok(self.position)
    }

    fn lag(&mut self) -> Result<u64> {
        self.end = self.reader.end()?;
        Ok(self.end.saturating_sub(self.position))
    }

    fn wait(&mut self, longest: Duration) -> Result<()> {
        let started = Instant::now();
        while self.lag()? == 0 && started.elapsed() < longest {
            std::thread::sleep((self.last_read.elapsed() / 100).clamp(FIRST_LOOK, RAREST_LOOK));
        }
        Ok(())
    }
}
