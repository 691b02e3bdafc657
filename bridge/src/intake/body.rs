//! Reads request bodies within limits of size, time and total memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http_body_util::BodyExt;

const READ_TIME: Duration = Duration::from_secs(30);
/// A body is read in pieces of this size. One that fits a single piece, as ordinary ones do, is not charged
/// to the budget, so large bodies cannot crowd it out. The limit on connections bounds the total of those.
const PIECE_BYTES: usize = 16 << 10;

pub enum ReadError {
    TooLarge,
    Incomplete,
    NoRoom,
}

/// The memory that large bodies share, from their first byte until they are stored.
#[derive(Clone)]
pub struct MemoryBudget {
    largest_body: usize,
    total: usize,
    used: Arc<AtomicUsize>,
}

/// One body's part of the budget, given back when it is dropped.
struct Reservation {
    charged: usize,
    budget: MemoryBudget,
}

/// A body that is still arriving. The allocator can reuse pieces of one size, whereas a growing buffer would
/// fragment memory in a flood.
struct PartialBody {
    pieces: Vec<Vec<u8>>,
    length: usize,
    declared: usize,
    reservation: Reservation,
}

struct WholeBody {
    bytes: Vec<u8>,
    _reservation: Reservation,
}

impl MemoryBudget {
    pub fn new(largest_body: usize, total: usize) -> Self {
        Self { largest_body, total, used: Arc::default() }
    }

    pub async fn read(&self, mut body: Body) -> Result<Bytes, ReadError> {
        let declared =
            body.size_hint().exact().map_or(self.largest_body, |size| size.try_into().unwrap_or(usize::MAX));
        if declared > self.largest_body {
            return Err(ReadError::TooLarge);
        }
        let reservation = Reservation { charged: 0, budget: self.clone() };
        let mut pieces = PartialBody { pieces: Vec::new(), length: 0, declared, reservation };
        let read = async {
            while let Some(frame) = body.frame().await {
                if let Some(data) = frame.map_err(|_| ReadError::Incomplete)?.data_ref() {
                    pieces.push(data)?;
                }
            }
            Ok(())
        };
        tokio::time::timeout(READ_TIME, read).await.map_err(|_| ReadError::Incomplete)??;
        Ok(Bytes::from_owner(pieces.join()))
    }
}

impl PartialBody {
    /// Grows only as bytes arrive, so that declaring a size reserves nothing.
    fn push(&mut self, mut data: &[u8]) -> Result<(), ReadError> {
        self.length += data.len();
        if self.length > self.reservation.budget.largest_body {
            return Err(ReadError::TooLarge);
        }
        if self.length > PIECE_BYTES {
            self.reservation.raise_to(self.length.next_multiple_of(PIECE_BYTES))?;
        }
        while !data.is_empty() {
            match self.pieces.last_mut().filter(|piece| piece.len() < PIECE_BYTES) {
                Some(piece) => {
                    let (fitting, rest) = data.split_at(data.len().min(PIECE_BYTES - piece.len()));
                    piece.extend_from_slice(fitting);
                    data = rest;
                }
                None => self.pieces.push(Vec::with_capacity(self.declared.min(PIECE_BYTES))),
            }
        }
        Ok(())
    }

    fn join(self) -> WholeBody {
        let bytes =
            <[Vec<u8>; 1]>::try_from(self.pieces).map_or_else(|several| several.concat(), |[only]| only);
        WholeBody { bytes, _reservation: self.reservation }
    }
}

impl Reservation {
    fn raise_to(&mut self, charge: usize) -> Result<(), ReadError> {
        if charge > self.charged {
            // A body may take no more than it leaves free, so the largest are refused first.
            let take = |used: usize| {
                Some(used - self.charged + charge).filter(|used| used + charge <= self.budget.total)
            };
            self.budget.used.fetch_update(Relaxed, Relaxed, take).map_err(|_| ReadError::NoRoom)?;
            self.charged = charge;
        }
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.budget.used.fetch_sub(self.charged, Relaxed);
    }
}

impl AsRef<[u8]> for WholeBody {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
