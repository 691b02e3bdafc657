//! Reads request bodies within limits of size, time and total memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;

const READ_TIME: Duration = Duration::from_secs(30);
/// Ordinary bodies fit this and skip the budget, so large ones cannot crowd them out. The limit on
/// connections bounds their total.
const ALLOWANCE: usize = 16 << 10;

pub enum Unread {
    TooLarge,
    Incomplete,
    NoRoom,
}

/// The memory that large bodies share, from their first byte until they are stored.
#[derive(Clone)]
pub struct Budget {
    largest_body: usize,
    total: usize,
    used: Arc<AtomicUsize>,
}

/// One body's part of the budget, given back when it is dropped.
struct Share {
    charged: usize,
    budget: Budget,
}

/// A body on its way in. Pieces of one size are reused by the next body, whereas buffers that double leave
/// a flood's worth of odd sizes with the allocator.
struct Pieces {
    pieces: Vec<Vec<u8>>,
    length: usize,
    declared: usize,
    share: Share,
}

struct Whole {
    bytes: Vec<u8>,
    _share: Share,
}

impl Budget {
    pub fn new(largest_body: usize, total: usize) -> Self {
        Self { largest_body, total, used: Arc::default() }
    }

    pub async fn read(&self, mut body: Body) -> Result<Bytes, Unread> {
        let declared =
            body.size_hint().exact().map_or(self.largest_body, |size| size.try_into().unwrap_or(usize::MAX));
        if declared > self.largest_body {
            return Err(Unread::TooLarge);
        }
        let share = Share { charged: 0, budget: self.clone() };
        let mut pieces = Pieces { pieces: Vec::new(), length: 0, declared, share };
        let read = async {
            while let Some(frame) = body.frame().await {
                if let Some(data) = frame.map_err(|_| Unread::Incomplete)?.data_ref() {
                    pieces.push(data)?;
                }
            }
            Ok(())
        };
        tokio::time::timeout(READ_TIME, read).await.map_err(|_| Unread::Incomplete)??;
        Ok(Bytes::from_owner(pieces.join()))
    }
}

impl Pieces {
    /// Grows only as bytes arrive, so that declaring a size reserves nothing.
    fn push(&mut self, mut data: &[u8]) -> Result<(), Unread> {
        self.length += data.len();
        if self.length > self.share.budget.largest_body {
            return Err(Unread::TooLarge);
        }
        if self.length > ALLOWANCE {
            self.share.raise_to(self.length.next_multiple_of(ALLOWANCE))?;
        }
        while !data.is_empty() {
            match self.pieces.last_mut().filter(|piece| piece.len() < ALLOWANCE) {
                Some(piece) => {
                    let (fitting, rest) = data.split_at(data.len().min(ALLOWANCE - piece.len()));
                    piece.extend_from_slice(fitting);
                    data = rest;
                }
                None => self.pieces.push(Vec::with_capacity(self.declared.min(ALLOWANCE))),
            }
        }
        Ok(())
    }

    fn join(self) -> Whole {
        let bytes =
            <[Vec<u8>; 1]>::try_from(self.pieces).map_or_else(|several| several.concat(), |[only]| only);
        Whole { bytes, _share: self.share }
    }
}

impl Share {
    fn raise_to(&mut self, charge: usize) -> Result<(), Unread> {
        if charge > self.charged {
            // No body may hold more than it leaves free, so the largest give way first.
            let take = |used: usize| {
                Some(used - self.charged + charge).filter(|used| used + charge <= self.budget.total)
            };
            self.budget.used.fetch_update(Relaxed, Relaxed, take).map_err(|_| Unread::NoRoom)?;
            self.charged = charge;
        }
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.charged, Relaxed);
    }
}

impl AsRef<[u8]> for Whole {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
