//! Cuts a source's morsels at every so many records, so that a checkpoint by count falls on exactly that count, and
//! so that slow shapes get little at a time. Once it has ended, it can be asked again and again.

use std::sync::{Arc, LazyLock};

use flowloom_model::Result;

use crate::stream::{Decoded, Morsel, ReadFailure, Source};

/// Decoded by whichever of its pieces comes first.
type Shared = LazyLock<Result<Decoded>, Box<dyn FnOnce() -> Result<Decoded> + Send>>;

pub struct Cut {
    source: Box<dyn Source>,
    every: u64,
    position: u64,
    rest: Option<Rest>,
    /// The source's progress before its latest morsel.
    earlier: Option<f64>,
    ended: bool,
}

struct Rest {
    decoded: Arc<Shared>,
    partition: u32,
    offset: usize,
    rows: usize,
}

impl Cut {
    pub fn new(source: Box<dyn Source>, every: u64) -> Self {
        Self { source, every: every.max(1), position: 0, rest: None, earlier: None, ended: false }
    }
}

impl Source for Cut {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        let Rest { decoded, partition, offset, rows } = match self.rest.take() {
            Some(rest) => rest,
            None if self.ended => return Ok(None),
            None => {
                self.earlier = self.source.progress();
                let Some(Morsel { rows, partition, decode }) = self.source.next(wanted_rows)? else {
                    self.ended = true;
                    return Ok(None);
                };
                Rest { decoded: Arc::new(LazyLock::new(decode)), partition, offset: 0, rows }
            }
        };
        let len = (self.every - self.position % self.every).min((rows - offset) as u64) as usize;
        self.position += len as u64;
        if offset + len < rows {
            self.rest = Some(Rest { decoded: decoded.clone(), partition, offset: offset + len, rows });
        }
        let decode = move || {
            let whole = (**decoded).as_ref().map_err(Clone::clone)?;
            let own = whole.failures.iter().filter(|failure| (offset..offset + len).contains(&failure.index));
            Ok(Decoded {
                columns: whole.columns.iter().map(|column| column.slice(offset, len)).collect(),
                failures: own.map(|failure| ReadFailure { index: failure.index - offset, ..failure.clone() }).collect(),
            })
        };
        Ok(Some(Morsel { rows: len, partition, decode: Box::new(decode) }))
    }

    fn progress(&self) -> Option<f64> {
        let (earlier, latest) = (self.earlier.unwrap_or(0.0), self.source.progress()?);
        let share = self.rest.as_ref().map_or(1.0, |rest| rest.offset as f64 / rest.rows as f64);
        Some(earlier + (latest - earlier) * share)
    }
}
