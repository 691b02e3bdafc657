//! Reads events by position, and tells the whole ones from the damaged. Every read of an event comes through here.

use rayon::prelude::*;

use super::codec::{self, Unpacked};
use super::event::StoredEvent;
use super::position::{self, Seq};
use super::row::{COLUMNS, EventRow};
use crate::db::{LogId, Row, Sql, params};
use crate::error::{Damage, Error, Outage, Result};
use crate::limits;

/// A page is unpacked and decoded on several threads, but fewer events than this are not worth one.
pub const EVENTS_PER_THREAD: usize = 32;
/// Read in the same statement as the row, so that an erasure cannot come between the two and look like damage.
const PACKED_BODY: &str = "COALESCE(
    (SELECT packed FROM moved_bodies WHERE moved_bodies.seq = events.seq ORDER BY moved_bodies.id DESC LIMIT 1),
    (SELECT packed FROM bodies WHERE bodies.seq = events.seq))";

pub(super) type Checked<T> = Result<T, Damage>;

/// One outcome for each of `seqs` that is in the log.
pub(super) fn rows(sql: &mut Sql, seqs: &[Seq]) -> Result<Vec<Checked<EventRow>>> {
    let log = LogId::of(sql)?;
    let check = |(seq, row): (Seq, Option<Row>)| {
        row.and_then(|row| EventRow::checked(log, seq, row)).ok_or(Damage { position: seq.0, id: None })
    };
    Ok(fetch(sql, COLUMNS, seqs)?.into_iter().map(check).collect())
}

/// Like [`rows`], but any damage fails them all.
pub(super) fn whole_rows(sql: &mut Sql, seqs: &[Seq]) -> Result<Vec<EventRow>> {
    Ok(rows(sql, seqs)?.into_iter().collect::<Checked<_>>()?)
}

/// One outcome for each of `seqs` that is in the log. The caller bounds their size.
pub(super) fn events(sql: &mut Sql, seqs: &[Seq]) -> Result<Vec<Checked<StoredEvent>>> {
    let log = LogId::of(sql)?;
    let fetched = fetch(sql, &format!("{PACKED_BODY}, {COLUMNS}"), seqs)?;
    let unpack = |(seq, row): (Seq, Option<Row>)| (seq, row.and_then(|row| with_body(log, seq, row)));
    let unpacked: Vec<_> = fetched.into_par_iter().with_min_len(EVENTS_PER_THREAD).map(unpack).collect();
    let mut events = Vec::with_capacity(seqs.len());
    for (seq, event) in unpacked {
        match event {
            Some(event) => events.push(Ok(event)),
            // The row alone may be whole, and then its id can be trusted.
            None => events.extend(
                rows(sql, &[seq])?
                    .into_iter()
                    .map(|row| Err(Damage { position: seq.0, id: row.ok().map(|row| row.event.id) })),
            ),
        }
    }
    Ok(events)
}

fn with_body(log: LogId, seq: Seq, mut row: Row) -> Option<StoredEvent> {
    let packed: Vec<u8> = row.take().ok()?;
    let EventRow { event, body_checksum, .. } = EventRow::checked(log, seq, row)?;
    let Unpacked { signature, body } = codec::unpack(&packed, body_checksum)?;
    Some(StoredEvent { signature, body: body.into(), ..event })
}

/// As many of the first `seqs` as fit a page.
pub(super) fn fitting_a_page(sql: &mut Sql, seqs: &[Seq]) -> Result<Vec<Seq>> {
    // A damaged size is found when the event is read.
    let size = |row: Option<Row>| row.and_then(|mut row| row.take().ok()).unwrap_or(0);
    let sizes = fetch(sql, "size", seqs)?.into_iter().map(|(seq, row)| (seq, size(row)));
    Ok(limits::fitting_keys(&Vec::from_iter(sizes)))
}

/// The items before the first damaged one. Damage is an error only when it comes first, so a reader gets
/// everything before it.
pub(super) fn before_damage<T>(outcomes: Vec<Checked<T>>) -> Result<Vec<T>> {
    match outcomes.first() {
        Some(Err(damage)) => Err((*damage).into()),
        _ => Ok(outcomes.into_iter().map_while(Result::ok).collect()),
    }
}

/// The `columns` of each of `seqs` that is in the log: `None` where the database cannot give the row.
fn fetch(sql: &mut Sql, columns: &str, seqs: &[Seq]) -> Result<Vec<(Seq, Option<Row>)>> {
    if let [first, _, ..] = seqs
        && seqs.windows(2).all(|pair| pair[0] + 1 == pair[1])
    {
        let range = format!("SELECT {columns} FROM events WHERE seq >= $1 AND seq < $2 ORDER BY seq");
        let rows = unless_corrupt(sql.all::<Row>(&range, params![*first, *first + seqs.len() as i64]))?;
        if let Some(rows) = rows.filter(|rows| rows.len() == seqs.len()) {
            return Ok(seqs.iter().copied().zip(rows.into_iter().map(Some)).collect());
        }
    }

    let single = format!("SELECT {columns} FROM events WHERE seq = $1");
    let runs = seqs.iter().map(|seq| params![*seq]);
    let rows: Vec<Option<Row>> = match unless_corrupt(sql.all_for_each(&single, runs.clone()))? {
        Some(rows) => rows.into_iter().map(|mut rows| rows.pop()).collect(),
        None => {
            runs.map(|run| Ok(unless_corrupt(sql.first(&single, run))?.flatten())).collect::<Result<_>>()?
        }
    };
    let mut rows = Vec::from_iter(seqs.iter().copied().zip(rows));
    if rows.iter().any(|(_, row)| row.is_none()) {
        // The log has no gaps, so a row that is missing from it was lost.
        let head = position::head(sql)?;
        rows.retain(|(seq, row)| row.is_some() || (Seq::START < *seq && *seq <= head));
    }
    Ok(rows)
}

fn unless_corrupt<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Unavailable(Outage::Corrupt)) => Ok(None),
        outcome => outcome.map(Some),
    }
}
