//! Writes bodies, and rewrites them so that no copy of the old one is left in SQLite's files.
//!
//! When a row is inserted among others, changes its length or is deleted, SQLite moves its neighbours between
//! pages, and leaves copies of them in the slack, where a later erasure could not reach. So a row here is only
//! ever appended, or overwritten at its own length. A new body that does not fit has the old place filled with
//! zeros, and is appended to `moved_bodies`.

use super::checked;
use super::codec::Packed;
use super::event::StoredEvent;
use super::position::Seq;
use super::row::{COLUMNS, EventRow};
use crate::db::{List, Sql, params};
use crate::error::{Error, Result};

/// The tables that can hold a body, the one that counts first, and the key of each.
const PLACES: [(&str, &str); 2] = [("moved_bodies", "id"), ("bodies", "seq")];

/// The events must come in order, and after all that are stored.
pub(super) fn insert<'a>(sql: &mut Sql, bodies: impl Iterator<Item = (Seq, &'a Packed)>) -> Result<()> {
    sql.execute_in_bulk(
        "INSERT INTO bodies (seq, packed) VALUES ROWS",
        bodies.map(|(seq, packed)| params![seq, &packed.bytes[..]]),
    )
}

/// Removes the personal and secret values of those of `events` that still have them.
pub fn erase(sql: &mut Sql, events: &[StoredEvent]) -> Result<()> {
    for event in events.iter().filter(|event| !event.erased) {
        let mut row = whole_row(sql, event.cursor.seq)?;
        row.event.erased = true;
        rewrite(sql, row, &[], &event.body)?;
    }
    Ok(())
}

/// Gives event `seq` this signature and body, whether its own are damaged or not. Its row must be whole, and
/// the caller must know that they are this event's. An erased event stays erased.
pub fn replace_body(sql: &mut Sql, seq: Seq, signature: &[u8], body: &[u8]) -> Result<()> {
    let row = whole_row(sql, seq)?;
    rewrite(sql, row, signature, body)
}

/// Fills the body of a damaged event with zeros. Some of its values may have been readable still.
pub fn blank(sql: &mut Sql, seq: Seq) -> Result<()> {
    for (table, key) in PLACES {
        let find = format!("SELECT {key}, CAST(length(packed) AS BIGINT) FROM {table} WHERE seq = $1");
        let places: Vec<(i64, u32)> = sql.all(&find, params![seq])?;
        sql.execute_each(
            &format!("UPDATE {table} SET packed = $2 WHERE {key} = $1"),
            places.into_iter().map(|(place, length)| params![place, vec![0; length as usize]]),
        )?;
    }
    Ok(())
}

fn whole_row(sql: &mut Sql, seq: Seq) -> Result<EventRow> {
    checked::whole_rows(sql, &[seq])?.pop().ok_or(Error::NotFound("there is no such event"))
}

pub(super) fn rewrite(sql: &mut Sql, mut row: EventRow, signature: &[u8], body: &[u8]) -> Result<()> {
    let packed = if row.event.erased { erased(body) } else { Packed::new(signature, body) };
    row.body_checksum = overwrite(sql, row.event.cursor.seq, packed)?.checksum;
    // The row holds nothing that erasure removes, so it may change its length. $1 is its seq.
    let columns = COLUMNS.split(',').zip(1..).skip(1).map(|(column, number)| format!("{column} = ${number}"));
    sql.execute(&format!("UPDATE events SET {} WHERE seq = $1", List(columns)), row.values())
}

/// What an erased event keeps of `body`. It has no signature.
pub(super) fn erased(body: &[u8]) -> Packed {
    Packed::new(&[], waffo_schemas::erase(body).as_bytes())
}

/// Returns the body as it was stored, with any padding.
fn overwrite(sql: &mut Sql, seq: Seq, packed: Packed) -> Result<Packed> {
    for (table, key) in PLACES {
        let find = format!(
            "SELECT {key}, CAST(length(packed) AS BIGINT) FROM {table} WHERE seq = $1 ORDER BY {key} DESC LIMIT 1"
        );
        let Some((place, length)) = sql.first::<(i64, u32)>(&find, params![seq])? else { continue };
        let update = format!("UPDATE {table} SET packed = $2 WHERE {key} = $1");
        if let Some(padded) = packed.padded_to(length as usize) {
            sql.execute(&update, params![place, &padded.bytes[..]])?;
            return Ok(padded);
        }
        // Any earlier place was filled with zeros when the body moved here.
        sql.execute(&update, params![place, vec![0; length as usize]])?;
        break;
    }
    sql.execute(
        "INSERT INTO moved_bodies (id, seq, packed)
         VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM moved_bodies), $1, $2)",
        params![seq, &packed.bytes[..]],
    )?;
    Ok(packed)
}
