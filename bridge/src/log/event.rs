//! An event as the log holds it.

use bytes::Bytes;

use super::cursor::Cursor;
use crate::clock::Time;
use crate::digest::Digest;
use crate::entities::{Annotations, EntityNumber};

#[derive(Clone, Debug)]
pub struct StoredEvent {
    pub cursor: Cursor,
    pub received_at: Time,
    pub account: String,
    pub kind: String,
    pub id: Digest,
    pub content: Digest,
    pub entity: EntityNumber,
    pub entity_key: String,
    pub lifecycle: Annotations,
    pub by_inquiry: bool,
    /// If so, the body has only plain values, and the signature is empty.
    pub erased: bool,
    pub signature: Vec<u8>,
    pub body: Bytes,
}

impl StoredEvent {
    /// When Waffo told the merchant. For imported history that is before it entered the log.
    pub fn first_received_at(&self) -> Time {
        self.lifecycle.history.and_then(|history| history.received_at).unwrap_or(self.received_at)
    }
}
