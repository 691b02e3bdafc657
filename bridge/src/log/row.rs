//! An event's row in `events`: all of it but the body and the signature, under one checksum.

use bytes::Bytes;

use super::cursor::Cursor;
use super::event::StoredEvent;
use super::position::Seq;
use crate::db::{LogId, Params, Row, Value, params};
use crate::digest::Digest;
use crate::entities::{Annotations, History};
use crate::error::Result;

const STATUS_CHANGED: i64 = 1;
const STALE: i64 = 1 << 1;
const CONFLICT: i64 = 1 << 2;
const MAYBE_REPEAT: i64 = 1 << 3;
pub(super) const ERASED: i64 = 1 << 4;
const BY_INQUIRY: i64 = 1 << 5;
// Format 1 set 1 << 6 in every row, so that bit can mean nothing.
pub(super) const HISTORY: i64 = 1 << 7;
/// History that concerns no entity which consumers hold.
pub(super) const QUIET_HISTORY: i64 = 1 << 8;

/// The last is the checksum of the others, in this order.
pub(super) const COLUMNS: &str = "seq, mark, received_at, account, kind, id, content, entity, entity_key, flags, \
    ordering_key, revision, status, current_status, changed_periods, order_currency, size, status_term, version, \
    first_received_at, body_checksum, checksum";

pub(super) struct EventRow {
    /// Its body and signature are empty.
    pub event: StoredEvent,
    /// Roughly the memory that reading the whole event takes. Erasure leaves it as it was.
    pub size: u32,
    pub body_checksum: u32,
}

/// Stands for a status in its index, which could not hold a very long one.
pub(super) fn status_term(status: &str) -> i64 {
    Digest::of(&[status.as_bytes()]).short()
}

impl EventRow {
    pub fn new(event: StoredEvent, body_length: usize, body_checksum: u32) -> Self {
        let currency = event.lifecycle.order_currency.as_ref().map_or(0, String::len);
        let size = 512 + body_length + event.lifecycle.current_status.len() + currency;
        Self { event, size: size.try_into().unwrap_or(u32::MAX), body_checksum }
    }

    /// The values of [`COLUMNS`].
    pub fn values(&self) -> Params<'_> {
        let (event, lifecycle) = (&self.event, &self.event.lifecycle);
        let flag = |set: bool, bit: i64| if set { bit } else { 0 };
        let flags = flag(event.erased, ERASED)
            | flag(event.by_inquiry, BY_INQUIRY)
            | flag(lifecycle.status_changed, STATUS_CHANGED)
            | flag(lifecycle.stale, STALE)
            | flag(lifecycle.conflict, CONFLICT)
            | flag(lifecycle.maybe_repeat, MAYBE_REPEAT)
            | flag(lifecycle.history.is_some(), HISTORY)
            | flag(lifecycle.history.is_some() && !lifecycle.moves_live_entity, QUIET_HISTORY);
        let periods: Vec<u8> =
            lifecycle.changed_periods.iter().flat_map(|number| number.to_be_bytes()).collect();
        with_checksum(params![
            event.cursor.seq,
            event.cursor.mark,
            event.received_at,
            &event.account,
            &event.kind,
            &event.id,
            &event.content,
            event.entity,
            &event.entity_key,
            flags,
            &lifecycle.ordering_key,
            lifecycle.revision,
            &lifecycle.status,
            &lifecycle.current_status,
            periods,
            lifecycle.order_currency.as_ref(),
            self.size,
            status_term(&lifecycle.status),
            &lifecycle.version,
            lifecycle.history.and_then(|history| history.received_at),
            self.body_checksum,
        ])
    }

    /// `None` unless `row`, which has just the [`COLUMNS`], is what was stored for event `seq`.
    pub fn checked(log: LogId, seq: Seq, row: Row) -> Option<Self> {
        let (stored, values) = row.0.as_slice().split_last()?;
        if *stored != checksum(values).into() {
            return None;
        }
        Self::parse(log, row).ok().filter(|row| row.event.cursor.seq == seq)
    }

    fn parse(log: LogId, mut row: Row) -> Result<Self> {
        let cursor = Cursor { log, seq: row.take()?, mark: row.take()? };
        let (received_at, account, kind) = (row.take()?, row.take()?, row.take()?);
        let (id, content, entity, entity_key) = (row.take()?, row.take()?, row.take()?, row.take()?);
        let flags: i64 = row.take()?;
        let (ordering_key, revision) = (row.take()?, row.take()?);
        let (status, current_status) = (row.take()?, row.take()?);
        let (periods, order_currency): (Vec<u8>, _) = (row.take()?, row.take()?);
        let (size, _status_term): (_, i64) = (row.take()?, row.take()?);
        let lifecycle = Annotations {
            status_changed: flags & STATUS_CHANGED != 0,
            stale: flags & STALE != 0,
            conflict: flags & CONFLICT != 0,
            maybe_repeat: flags & MAYBE_REPEAT != 0,
            ordering_key,
            revision,
            status,
            current_status,
            changed_periods: periods.as_chunks().0.iter().copied().map(i32::from_be_bytes).collect(),
            order_currency,
            version: row.take()?,
            history: Some(History { received_at: row.take()? }).filter(|_| flags & HISTORY != 0),
            moves_live_entity: flags & (HISTORY | QUIET_HISTORY) == HISTORY,
        };
        let event = StoredEvent {
            cursor,
            received_at,
            account,
            kind,
            id,
            content,
            entity,
            entity_key,
            lifecycle,
            by_inquiry: flags & BY_INQUIRY != 0,
            erased: flags & ERASED != 0,
            signature: Vec::new(),
            body: Bytes::new(),
        };
        Ok(Self { event, size, body_checksum: row.take()? })
    }
}

pub(super) fn with_checksum(mut values: Params<'_>) -> Params<'_> {
    values.push(checksum(&values).into());
    values
}

/// A CRC-32 over each value's type, length and bytes. Text counts as bytes, which is how PostgreSQL holds it.
fn checksum(values: &[Value]) -> u32 {
    let mut record = Vec::with_capacity(512);
    for value in values {
        let (tag, number, bytes): (u8, i64, &[u8]) = match value {
            Value::Null => (0, 0, &[]),
            Value::Integer(integer) => (1, *integer, &[]),
            Value::Text(text) => (2, text.len() as i64, text.as_bytes()),
            Value::Bytes(bytes) => (2, bytes.len() as i64, bytes),
        };
        record.push(tag);
        record.extend_from_slice(&number.to_be_bytes());
        record.extend_from_slice(bytes);
    }
    crc32fast::hash(&record)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checksum_of(values: Params) -> u32 {
        checksum(&values)
    }

    #[test]
    fn the_checksum_is_frozen_and_the_same_for_text_and_bytes() {
        assert_eq!(checksum_of(params![-2_i64, "é", None::<i64>]), 0x9fcb_a12c);
        assert_eq!(checksum_of(params![-2_i64, "é".as_bytes(), None::<i64>]), 0x9fcb_a12c);
    }

    #[test]
    fn values_do_not_run_together() {
        assert_ne!(checksum_of(params!["ab", "c"]), checksum_of(params!["a", "bc"]));
        assert_ne!(checksum_of(params![""]), checksum_of(params![None::<&str>]));
        assert_ne!(checksum_of(params![""]), checksum_of(params![0_i64]));
    }
}
