//! Waits between attempts: longer each time, and jittered so that clients do not all return at once.

use std::time::Duration;

use crate::error::{Error, Result};

const FIRST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(10);

pub struct Backoff {
    ceiling: Duration,
    on_retry: fn(&Error, Duration),
}

impl Backoff {
    pub fn new(on_retry: fn(&Error, Duration)) -> Self {
        Self { ceiling: FIRST, on_retry }
    }

    /// For when the bridge has been heard from.
    pub fn reset(&mut self) {
        self.ceiling = FIRST;
    }

    /// How long to wait before the next attempt, or the error if a retry cannot cure it.
    pub fn after(&mut self, error: Error) -> Result<Duration> {
        if error.is_final() {
            return Err(error);
        }
        let wait = self.ceiling.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.ceiling = LONGEST.min(self.ceiling * 2);
        (self.on_retry)(&error, wait);
        Ok(wait)
    }
}

#[cfg(test)]
mod tests {
    use tonic::Status;

    use super::*;

    #[test]
    fn waits_grow_to_a_limit_and_start_over() {
        let mut backoff = Backoff::new(|_, _| {});
        let waits = [(); 20].map(|()| backoff.after(Status::unavailable("").into()).unwrap());
        assert!(waits[0] <= FIRST && (LONGEST / 2..=LONGEST).contains(&waits[19]), "{waits:?}");
        backoff.reset();
        assert!(backoff.after(Error::Silent).unwrap() <= FIRST);
        assert!(backoff.after(Status::unauthenticated("").into()).is_err());
    }
}
