//! Keeps a flood of bad requests from becoming a flood of log lines.

use std::sync::atomic::{AtomicI64, AtomicU32, Ordering::Relaxed};

use crate::clock;

pub struct Throttle {
    allowance: u32,
    second: AtomicI64,
    used: AtomicU32,
}

impl Throttle {
    pub fn per_second(allowance: u32) -> Self {
        Self { allowance, second: AtomicI64::new(0), used: AtomicU32::new(0) }
    }

    pub fn allows(&self) -> bool {
        let second = clock::now().timestamp();
        if self.second.swap(second, Relaxed) != second {
            self.used.store(0, Relaxed);
        }
        self.used.fetch_add(1, Relaxed) < self.allowance
    }
}
