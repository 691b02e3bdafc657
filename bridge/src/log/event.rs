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
