//! Reads request bodies within limits of size, time and total memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;

/// About 45,000 subscription periods.
pub const LARGEST_BODY: usize = 8 << 20;
const READ_TIME: Duration = Duration::from_secs(30);
/// Ordinary bodies fit this and skip the budget, so large ones cannot crowd them out. The limit on
/// connections bounds their total.
const ALLOWANCE: usize = 16 << 10;
const BUDGET: usize = 32 << 20;

pub enum Unread {
    TooLarge,
    Incomplete,
    NoRoom,
}

/// The memory that large bodies share, from their first byte until they are stored.
#[derive(Clone, Default)]
pub struct Budget {
    used: Arc<AtomicUsize>,
}

struct Buffer {
    bytes: Vec<u8>,
    charged: usize,
    budget: Budget,
}

impl Budget {
    pub async fn read(&self, mut body: Body) -> Result<Bytes, Unread> {
        let declared =
            body.size_hint().exact().map_or(LARGEST_BODY, |size| size.try_into().unwrap_or(usize::MAX));
        if declared > LARGEST_BODY {
            return Err(Unread::TooLarge);
        }
        let mut buffer = Buffer { bytes: Vec::new(), charged: 0, budget: self.clone() };
        let read = async {
            while let Some(frame) = body.frame().await {
                if let Some(data) = frame.map_err(|_| Unread::Incomplete)?.data_ref() {
                    buffer.push(data, declared)?;
                }
            }
            Ok(())
        };
        tokio::time::timeout(READ_TIME, read).await.map_err(|_| Unread::Incomplete)??;
        Ok(Bytes::from_owner(buffer))
    }
}

impl Buffer {
    /// Grows only as bytes arrive, so that declaring a size reserves nothing.
    fn push(&mut self, data: &[u8], declared: usize) -> Result<(), Unread> {
        let length = self.bytes.len() + data.len();
        if length > LARGEST_BODY {
            return Err(Unread::TooLarge);
        }
        if length > self.bytes.capacity() {
            let capacity = length.next_power_of_two().min(declared).max(length);
            let charge = if capacity > ALLOWANCE { capacity } else { 0 };
            // No body may hold more than it leaves free, so the largest give way first.
            let take =
                |used: usize| Some(used - self.charged + charge).filter(|used| used + charge <= BUDGET);
            self.budget.used.fetch_update(Relaxed, Relaxed, take).map_err(|_| Unread::NoRoom)?;
            self.charged = charge;
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
        self.bytes.extend_from_slice(data);
        Ok(())
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.charged, Relaxed);
    }
}
