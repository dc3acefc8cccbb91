//! Made-up records as an endless stream, at a steady rate.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flowloom_model::Result;
use flowloom_records::stream::{Decoded, Morsel, Source, Stream, StreamStart};

const FASTEST: f64 = 1e9;

/// Records a second, from a text such as `50/s` or `10/5m`.
pub fn parse_rate(text: &str) -> Result<f64, String> {
    let rate = flowloom_model::text::rate(text).map(|(count, period)| count / period.as_secs_f64());
    rate.filter(|rate| *rate > 0.0 && *rate <= FASTEST)
        .ok_or_else(|| format!("{text} is not a rate, such as 50/s or 10/m"))
}

pub struct Paced<F> {
    make: Arc<F>,
    per_second: f64,
    /// The position at which it started, and when.
    start: (u64, Instant),
    given: u64,
}

impl<F> Paced<F> {
    pub fn new(per_second: f64, make: F) -> Self {
        Self { make: Arc::new(make), per_second, start: (0, Instant::now()), given: 0 }
    }

    fn waiting(&self) -> u64 {
        self.start.0 + (self.start.1.elapsed().as_secs_f64() * self.per_second) as u64 - self.given
    }
}

impl<F: Fn(Range<u64>) -> Result<Decoded> + Send + Sync + 'static> Source for Paced<F> {
    fn next(&mut self, wanted_rows: usize) -> Result<Option<Morsel>> {
        let rows = self.waiting();
        Ok(crate::computed::next_morsel(&self.make, &mut self.given, rows.min(wanted_rows as u64)))
    }

    fn progress(&self) -> Option<f64> {
        None
    }

    fn as_stream(&mut self) -> Option<&mut dyn Stream> {
        Some(self)
    }
}

impl<F> Stream for Paced<F> {
    fn seek(&mut self, start: StreamStart) -> Result<u64> {
        self.given = if let StreamStart::At(position) = start { position } else { 0 };
        self.start = (self.given, Instant::now());
        Ok(self.given)
    }

    fn lag(&mut self) -> Result<u64> {
        Ok(self.waiting())
    }

    fn wait(&mut self, longest: Duration) -> Result<()> {
        std::thread::sleep(longest.mul_f64((1.0 / self.per_second / longest.as_secs_f64()).clamp(0.1, 1.0)));
        Ok(())
    }
}
