//! What a scenario measures.

use std::time::{Duration, Instant};

use anyhow::Result;

/// One measurement from one run.
pub struct Figure {
    pub name: &'static str,
    pub value: f64,
    pub unit: &'static str,
}

impl Figure {
    pub fn rate(name: &'static str, events: usize, elapsed: Duration) -> Self {
        Self { name, value: events as f64 / elapsed.as_secs_f64(), unit: "events/s" }
    }

    pub fn time(name: &'static str, elapsed: Duration) -> Self {
        Self { name, value: elapsed.as_secs_f64() * 1e3, unit: "ms" }
    }

    /// Of `calls` calls, one at a time. Each is told its number.
    pub async fn median_time(
        name: &'static str,
        calls: usize,
        mut call: impl AsyncFnMut(usize) -> Result<()>,
    ) -> Result<Self> {
        let mut times = Vec::new();
        for number in 0..calls {
            let started = Instant::now();
            call(number).await?;
            times.push(started.elapsed());
        }
        times.sort();
        Ok(Self::time(name, times[calls / 2]))
    }

    /// How many times as fast as `theirs` it was.
    pub fn ratio(name: &'static str, theirs: Duration, ours: Duration) -> Self {
        Self { name, value: theirs.div_duration_f64(ours), unit: "times" }
    }

    pub fn megabytes(name: &'static str, value: f64) -> Self {
        Self { name, value, unit: "MB" }
    }
}
