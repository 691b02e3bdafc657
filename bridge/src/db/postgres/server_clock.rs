//! The database server's time, which every replica goes by, whatever its own clock says.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use chrono::SubsecRound;

use crate::clock::{self, Time};

/// The server's time as an SQL expression. Unlike `now()`, it moves within a transaction.
pub const READING: &str = "CAST(EXTRACT(EPOCH FROM clock_timestamp()) * 1000000 AS BIGINT)";

/// The last reading, carried forward by the monotonic clock. Clones share it.
///
/// Each transaction takes a reading as it begins. A store opens with one, and the health probe keeps them
/// coming, so the connections that only read need none of their own.
#[derive(Clone)]
pub struct ServerClock(Arc<Mutex<(Time, Instant)>>);

impl ServerClock {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new((clock::now(), Instant::now()))))
    }

    pub fn set(&self, reading: Time) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (reading, Instant::now());
    }

    pub fn now(&self) -> Time {
        let (reading, taken) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        (reading + taken.elapsed()).trunc_subsecs(6)
    }
}
