//! What other features ask about events, where the answer needs no body.

use std::collections::{BTreeMap, BTreeSet};

use super::damaged::{self, NOT_PASSED_OVER};
use super::event::StoredEvent;
use super::pages::{self, Filter};
use super::position::Seq;
use super::row::{self, EventRow};
use crate::clock::Time;
use crate::db::{Sql, params};
use crate::digest::Digest;
use crate::entities::EntityNumber;
use crate::error::Result;

/// What names an event.
pub struct EventHeader {
    pub id: Digest,
    pub kind: String,
    pub entity_key: String,
    pub received_at: Time,
}

/// What a group needs to queue an event.
pub struct Queueable {
    pub seq: Seq,
    pub kind: String,
    pub ordering_key: Vec<u8>,
}

/// Those of `seqs` that are in the log: `None` for a damaged row that is passed over.
pub fn headers(sql: &mut Sql, seqs: impl Iterator<Item = Seq>) -> Result<BTreeMap<Seq, Option<EventHeader>>> {
    let header = |StoredEvent { id, kind, entity_key, received_at, .. }| EventHeader {
        id,
        kind,
        entity_key,
        received_at,
    };
    let rows = damaged::rows_or_gaps(sql, &Vec::from_iter(seqs))?;
    Ok(rows.into_iter().map(|(seq, event)| (seq, event.map(header))).collect())
}

/// The next matching events after `after` and up to `through`, and the place up to which that list is complete.
pub fn queueable(
    sql: &mut Sql,
    after: Seq,
    through: Seq,
    filter: &Filter,
    limit: usize,
) -> Result<(Vec<Queueable>, Seq)> {
    let (rows, scanned) = pages::scan(sql, after, through, filter, limit)?;
    let queueable = |EventRow { event, .. }| Queueable {
        seq: event.cursor.seq,
        kind: event.kind,
        ordering_key: event.lifecycle.ordering_key.into(),
    };
    Ok((rows.into_iter().map(queueable).collect(), scanned))
}

/// How many events after `after` and up to `through` match, and the first of them.
pub fn count_between(
    sql: &mut Sql,
    mut after: Seq,
    through: Seq,
    filter: &Filter,
) -> Result<(u64, Option<Seq>)> {
    /// Keeps each statement well within PostgreSQL's time limit.
    const POSITIONS_PER_STATEMENT: i64 = 1_000_000;
    let (mut events, mut first) = (0, None);
    while after < through {
        let end = through.min(after + POSITIONS_PER_STATEMENT);
        // Naming the kinds lets the count run on their index.
        let filter = filter.with_kinds_named(sql)?;
        let mut conditions = filter.conditions();
        conditions.compare("seq >", after).compare("seq <=", end);
        let count = format!("SELECT COUNT(*), MIN(seq) FROM events WHERE {}", conditions.clause());
        let (more, next): (u64, Option<Seq>) = sql.one(&count, conditions.params)?;
        (events, first, after) = (events + more, first.or(next), end);
    }
    Ok((events, first))
}

/// The first event after `after` and up to `through` that matches.
pub fn first_between(sql: &mut Sql, after: Seq, through: Seq, filter: &Filter) -> Result<Option<Seq>> {
    if after >= through {
        return Ok(None);
    }
    // One statement for each kind follows that kind's index in order.
    let mut firsts = Vec::new();
    for kind in filter.with_kinds_named(sql)?.kinds {
        let one_kind = Filter { kinds: [kind].into(), ..filter.clone() };
        let mut conditions = one_kind.conditions();
        conditions.compare("seq >", after).compare("seq <=", through);
        let first =
            format!("SELECT seq FROM events WHERE {} ORDER BY kind, seq LIMIT 1", conditions.clause());
        firsts.extend(sql.first::<Seq>(&first, conditions.params)?);
    }
    Ok(firsts.into_iter().min())
}

/// The events of each of `entities` that has any, in log order.
pub fn events_by_entity(
    sql: &mut Sql,
    entities: impl IntoIterator<Item = EntityNumber>,
) -> Result<BTreeMap<EntityNumber, BTreeSet<Seq>>> {
    let mut events: BTreeMap<EntityNumber, BTreeSet<Seq>> = BTreeMap::new();
    for (entity, seq) in
        sql.select_among("SELECT entity, seq FROM events WHERE entity IN (KEYS)", entities)?
    {
        events.entry(entity).or_default().insert(seq);
    }
    Ok(events)
}

/// Whether the log has had this content, and has erased or dropped it since.
pub fn has_removed(sql: &mut Sql, entity: EntityNumber, content: Digest) -> Result<bool> {
    let removed = "SELECT entity FROM events WHERE entity = $1 AND content = $2 AND flags & $3 <> 0
        UNION ALL SELECT entity FROM expired_events WHERE entity = $1 AND content = $2";
    Ok(sql.first::<EntityNumber>(removed, params![entity, &content, row::ERASED])?.is_some())
}

/// Like [`events_of`](super::events_of), without those that are passed over.
pub fn readable_events_of(sql: &mut Sql, entities: &BTreeSet<EntityNumber>) -> Result<Vec<Seq>> {
    let statement = format!("SELECT seq FROM events WHERE entity = $1 AND {NOT_PASSED_OVER}");
    sql.gather(&statement, entities.iter().map(|entity| params![*entity]))
}

/// The event of one of `entities` that has this id.
pub fn with_id(sql: &mut Sql, entities: &BTreeSet<EntityNumber>, id: Digest) -> Result<Option<Seq>> {
    let runs = entities.iter().map(|entity| params![*entity, &id]);
    Ok(sql.gather("SELECT seq FROM events WHERE entity = $1 AND id = $2", runs)?.into_iter().max())
}

pub fn longest_event(sql: &mut Sql, entity: EntityNumber) -> Result<Option<Seq>> {
    let sizes: Vec<(i64, Seq)> = sql.all(
        &format!("SELECT size, seq FROM events WHERE entity = $1 AND {NOT_PASSED_OVER}"),
        params![entity],
    )?;
    Ok(sizes.into_iter().max().map(|(_, seq)| seq))
}

pub fn entity_keys(sql: &mut Sql, entities: &BTreeSet<EntityNumber>) -> Result<Vec<(EntityNumber, String)>> {
    let first_events = Vec::from_iter(entities.iter().map(|entity| Seq(entity.0)));
    let named = |(_, event): (Seq, Option<StoredEvent>)| event.map(|event| (event.entity, event.entity_key));
    let mut keys =
        BTreeMap::from_iter(damaged::rows_or_gaps(sql, &first_events)?.into_iter().filter_map(named));
    // Its first event has expired, or is passed over.
    for entity in Vec::from_iter(entities.iter().filter(|entity| !keys.contains_key(entity))) {
        let others = readable_events_of(sql, &[*entity].into())?;
        keys.extend(
            damaged::rows_or_gaps(sql, &others[..others.len().min(1)])?.into_iter().filter_map(named),
        );
    }
    Ok(keys.into_iter().collect())
}

/// Those of `seqs` that still have their personal values.
pub fn not_erased(sql: &mut Sql, seqs: impl Iterator<Item = Seq>) -> Result<Vec<Seq>> {
    sql.gather(
        "SELECT seq FROM events WHERE seq = $1 AND flags & $2 = 0",
        seqs.map(|seq| params![seq, row::ERASED]),
    )
}

/// When the event's content arrived, oldest first.
pub fn receipts(sql: &mut Sql, event: &StoredEvent) -> Result<Vec<Time>> {
    let repeats = sql.all(
        "SELECT received_at FROM repeats WHERE seq = $1 ORDER BY received_at",
        params![event.cursor.seq],
    )?;
    Ok([vec![event.received_at], repeats].concat())
}

/// The accounts that have events.
pub fn accounts(sql: &mut Sql) -> Result<Vec<String>> {
    sql.all("SELECT name FROM accounts ORDER BY name", vec![])
}

/// The account and kind of every event after `after`, in order.
pub fn owners_after(sql: &mut Sql, after: Seq) -> Result<Vec<(String, String, Seq)>> {
    // Grouping them in the statement would have the planner read the whole index of kinds.
    sql.all("SELECT account, kind, seq FROM events WHERE seq > $1 ORDER BY seq", params![after])
}
