//! Knowing whether a delivery is still ours.

use std::time::Duration;

use tokio::time::Instant;

/// Follows the bridge's deadline for one delivery.
pub struct Lease {
    received_at: Instant,
    lapses_at: Instant,
}

impl Lease {
    pub fn new(now: Instant, ack_deadline: Duration) -> Self {
        Self { received_at: now, lapses_at: now + ack_deadline }
    }

    /// Whether to send an `Extend` now. One that comes too late does not bring the lease back.
    pub fn extend(&mut self, now: Instant, ack_deadline: Duration, max_extension: Duration) -> bool {
        let is_due = now - self.received_at < max_extension;
        if is_due && !self.has_lapsed(now) {
            self.lapses_at = now + ack_deadline;
        }
        is_due
    }

    /// If so the bridge has taken the delivery back, and another member may be past it by now.
    pub fn has_lapsed(&self, now: Instant) -> bool {
        now >= self.lapses_at
    }
}
