//! An event as the log holds it, and its row.

use bytes::Bytes;

use super::cursor::Cursor;
use crate::clock::Time;
use crate::db::{LogId, Params, Row, Sql, params};
use crate::digest::Digest;
use crate::entities::lifecycle::version;
use crate::entities::{Annotations, EntityNumber};
use crate::error::Result;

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

/// Always set, since SQLite stores 0 and 1 in no bytes, and erasing must not change a row's length.
const PRESENT: i64 = 1 << 6;
pub(super) const ERASED: i64 = 1 << 4;
const BY_INQUIRY: i64 = 1 << 5;
const STATUS_CHANGED: i64 = 1;
pub(super) const STALE: i64 = 1 << 1;
const CONFLICT: i64 = 1 << 2;
const MAYBE_REPEAT: i64 = 1 << 3;

const COLUMNS: &str = "seq, mark, received_at, account, kind, id, content, entity, entity_key, flags, \
    ordering_key, revision, status, current_status, changed_periods, order_currency, signature, body";

/// Gives the rows that [`StoredEvent::from_row`] reads.
pub(super) fn select_statement() -> String {
    format!("SELECT {COLUMNS}, (SELECT version FROM versions WHERE versions.seq = events.seq) FROM events")
}

pub(super) fn insert_statement() -> String {
    format!("INSERT INTO events ({COLUMNS}, size, status_term) VALUES ROWS")
}

/// Stands for a status in its index, which could not hold a very long one.
pub(super) fn status_term(status: &str) -> i64 {
    Digest::of(&[status.as_bytes()]).short()
}

impl StoredEvent {
    pub(super) fn to_row(&self) -> Params<'_> {
        let lifecycle = &self.lifecycle;
        let flag = |set: bool, bit: i64| if set { bit } else { 0 };
        let flags = PRESENT
            | flag(self.erased, ERASED)
            | flag(self.by_inquiry, BY_INQUIRY)
            | flag(lifecycle.status_changed, STATUS_CHANGED)
            | flag(lifecycle.stale, STALE)
            | flag(lifecycle.conflict, CONFLICT)
            | flag(lifecycle.maybe_repeat, MAYBE_REPEAT);
        let periods: Vec<u8> =
            lifecycle.changed_periods.iter().flat_map(|number| number.to_be_bytes()).collect();
        params![
            self.cursor.seq,
            self.cursor.mark,
            self.received_at,
            &self.account,
            &self.kind,
            &self.id,
            &self.content,
            self.entity,
            &self.entity_key,
            flags,
            &lifecycle.ordering_key,
            lifecycle.revision,
            &lifecycle.status,
            &lifecycle.current_status,
            periods,
            lifecycle.order_currency.as_ref(),
            &self.signature[..],
            &self.body[..],
            self.size(),
            status_term(&lifecycle.status),
        ]
    }

    pub(super) fn from_row(log: LogId, mut row: Row) -> Result<Self> {
        let cursor = Cursor { log, seq: row.take()?, mark: row.take()? };
        let (received_at, account, kind) = (row.take()?, row.take()?, row.take()?);
        let (id, content, entity, entity_key) = (row.take()?, row.take()?, row.take()?, row.take()?);
        let flags: i64 = row.take()?;
        let mut lifecycle = Annotations {
            status_changed: flags & STATUS_CHANGED != 0,
            stale: flags & STALE != 0,
            conflict: flags & CONFLICT != 0,
            maybe_repeat: flags & MAYBE_REPEAT != 0,
            ordering_key: row.take()?,
            revision: row.take()?,
            status: row.take()?,
            current_status: row.take()?,
            changed_periods: row
                .take::<Vec<u8>>()?
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(i32::from_be_bytes)
                .collect(),
            order_currency: row.take()?,
            version: String::new(),
        };
        let (mut signature, mut body): (Vec<u8>, Vec<u8>) = (row.take()?, row.take()?);
        lifecycle.version =
            row.take::<Option<_>>()?.unwrap_or_else(|| version::of_format_1(lifecycle.revision));
        let erased = flags & ERASED != 0;
        if erased {
            // Both were padded to their old length.
            signature.clear();
            body.truncate(body.trim_ascii_end().len());
        }
        let body = body.into();
        Ok(Self {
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
            erased,
            signature,
            body,
        })
    }

    /// Roughly the memory that reading it takes.
    fn size(&self) -> usize {
        let currency = self.lifecycle.order_currency.as_ref().map_or(0, String::len);
        512 + self.body.len() + self.lifecycle.current_status.len() + currency
    }
}

/// Removes the personal and secret values of those of `events` that still have them.
///
/// Each row keeps its length. One that shrank would have SQLite move its neighbours between pages, and leave
/// copies of them behind where a later erasure could not reach.
pub fn erase(sql: &mut Sql, events: &[StoredEvent]) -> Result<()> {
    for StoredEvent { cursor, body, signature, .. } in events.iter().filter(|event| !event.erased) {
        let mut plain = waffo_schemas::erase(body).into_bytes();
        plain.resize(plain.len().max(body.len()), b' ');
        sql.execute(
            "UPDATE events SET flags = flags | $2, signature = $3, body = $4 WHERE seq = $1",
            params![cursor.seq, ERASED, vec![0; signature.len()], plain],
        )?;
    }
    Ok(())
}
