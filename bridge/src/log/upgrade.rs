//! Moves the events of format 1, whose rows held their bodies as they came, into the tables of format 2.
//!
//! Values are copied as they are. Format 1 had no checksums, so the new ones vouch for what was found.

use rayon::prelude::*;

use super::bodies;
use super::checked::EVENTS_PER_THREAD;
use super::codec::Packed;
use super::position::Seq;
use super::row::{self, COLUMNS};
use crate::db::migrations::{Batch, Batches};
use crate::db::{Engine, Params, Row, Sql, Value, params};
use crate::entities::lifecycle::version;
use crate::error::{Error, Result};

pub const MOVE_EVENTS: Batches = Batches { what: "events", count, run_next };

const EVENTS_PER_BATCH: usize = 1_000;
const BYTES_PER_BATCH: u64 = 4 << 20;
/// Format 2 begins with these columns too.
const KEPT: &str = "seq, mark, received_at, account, kind, id, content, entity, entity_key, flags, \
    ordering_key, revision, status, current_status, changed_periods, order_currency, size, status_term";
const BINARY: [&str; 3] = ["id", "content", "changed_periods"];

fn count(sql: &mut Sql) -> Result<u64> {
    sql.one("SELECT COALESCE(MAX(seq), 0) FROM events_format_1", vec![])
}

fn run_next(sql: &mut Sql, bookmark: Option<&str>) -> Result<Option<Batch>> {
    let after = bookmark.map_or(Ok(Seq::START), str::parse);
    let after = after.map_err(|_| Error::Damaged("the upgrade's bookmark is unreadable"))?;
    let Some(last) = end_of_batch(sql, after)? else { return Ok(None) };
    let select = format!(
        "SELECT seq, flags, revision, signature, body, {KEPT} FROM events_format_1
         WHERE seq > $1 AND seq <= $2 ORDER BY seq"
    );
    let old: Vec<Row> = sql.all(&select, params![after, last])?;
    let new: Vec<_> =
        old.into_par_iter().with_min_len(EVENTS_PER_THREAD).map(convert).collect::<Result<_>>()?;

    let rows = new.len() as u64;
    bodies::insert(sql, new.iter().map(|(seq, packed, _)| (*seq, packed)))?;
    let insert = format!("INSERT INTO events_format_2 ({COLUMNS}) VALUES ROWS");
    sql.execute_in_bulk(&insert, new.into_iter().map(|(.., values)| values))?;
    // SQLite fills the pages that this frees with zeros, and the next batch reuses them. PostgreSQL would only
    // log the whole table once more.
    if sql.engine() == Engine::Sqlite {
        sql.execute("DELETE FROM events_format_1 WHERE seq <= $1", params![last])?;
    }
    Ok(Some(Batch { rows, bookmark: last.to_string() }))
}

fn end_of_batch(sql: &mut Sql, after: Seq) -> Result<Option<Seq>> {
    let next = "SELECT seq, size FROM events_format_1 WHERE seq > $1 ORDER BY seq LIMIT $2";
    let mut bytes = 0_u64;
    let has_room = |(_, size): &(Seq, i64)| {
        let before = bytes;
        bytes = bytes.saturating_add(size.unsigned_abs());
        before < BYTES_PER_BATCH
    };
    let sizes: Vec<(Seq, i64)> = sql.all(next, params![after, EVENTS_PER_BATCH])?;
    Ok(sizes.into_iter().take_while(has_room).last().map(|(seq, _)| seq))
}

fn convert(mut old: Row) -> Result<(Seq, Packed, Params<'static>)> {
    let (seq, flags, revision): (Seq, i64, i64) = (old.take()?, old.take()?, old.take()?);
    let (signature, body): (Vec<u8>, Vec<u8>) = (old.take()?, old.take()?);
    let packed = if flags & row::ERASED == 0 {
        Packed::new(&signature, &body)
    } else {
        // Erasure padded both to their old length.
        Packed::new(&[], body.trim_ascii_end())
    };
    let values =
        old.0.chain(params![version::of_format_1(revision as u32), None::<i64>, packed.checksum]).collect();
    let values = COLUMNS.split(", ").zip(row::with_checksum(values)).map(as_stored).collect();
    Ok((seq, packed, values))
}

/// Text is read as bytes, which SQLite does not take back. Any that is not UTF-8 then fails the row's checksum.
fn as_stored((column, value): (&str, Value<'static>)) -> Value<'static> {
    match value {
        Value::Bytes(text) if !BINARY.contains(&column) => String::from_utf8_lossy(&text).into_owned().into(),
        value => value,
    }
}
