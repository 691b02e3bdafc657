//! Finds entities by the ids that their events name, and follows the ids that link them.
//!
//! Ids are kept only as short digests, so a secret or personal one is findable without being stored.

use std::collections::BTreeSet;

use waffo_schemas::{Facts, IdType};

use super::cursor;
use super::error::Result;
use super::event::StoredEvent;
use super::sql::{Sql, params};
use crate::rules::identity::Digest;

/// A segment is 2^15 events' worth of entities.
const SEGMENT_BITS: u32 = 15;
const NEVER_LINKS: i64 = 0;

/// In the order of the table's key, so that a sorted batch inserts in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lookup {
    segment: i64,
    term: i64,
    scope: i64,
    entity: i64,
}

fn term(id: &str) -> i64 {
    Digest::of(&[id.as_bytes()]).short()
}

pub(super) fn derive<'a>(event: &'a StoredEvent, facts: &'a Facts) -> impl Iterator<Item = Lookup> + 'a {
    let ids = facts.ids.iter().map(|id| {
        let scope =
            |owner: &[u8]| Digest::of(&[event.account.as_bytes(), id.of.as_bytes(), owner]).short() | 1;
        let scope = match id.id_type {
            IdType::Waffo => scope(b"waffo"),
            IdType::Request => scope(b"request"),
            IdType::Reference => NEVER_LINKS,
        };
        (term(&id.value), scope)
    });
    let entity = event.entity;
    let terms = ids.chain([(term(&event.id.to_string()), NEVER_LINKS)]);
    terms.map(move |(term, scope)| Lookup { segment: entity >> SEGMENT_BITS, term, scope, entity })
}

/// Records what the events after `after` and up to `through` name.
pub(super) fn record(sql: &mut Sql, after: i64, through: i64, lookups: &BTreeSet<Lookup>) -> Result<()> {
    // Finds nothing, except in a rebuild: entities that begin here start afresh.
    sql.execute("DELETE FROM lookups WHERE entity > $1 AND entity <= $2", params![after, through])?;
    sql.execute_each(
        "INSERT INTO lookups VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
        lookups.iter().map(|lookup| params![lookup.segment, lookup.term, lookup.scope, lookup.entity]),
    )
}

/// The entities that `id` is the key of, or that have an event that has or names it.
pub(super) fn entities_naming(sql: &mut Sql, id: &str) -> Result<BTreeSet<i64>> {
    let statement = by_term(sql)?;
    let mut entities: Vec<i64> = sql.all(&statement, params![term(id)])?;
    entities.extend(sql.first::<i64>("SELECT entity FROM entities WHERE entity_key = $1", params![id])?);
    Ok(entities.into_iter().collect())
}

/// `entities`, and every entity that a chain of shared ids leads to.
pub(super) fn with_linked(sql: &mut Sql, mut entities: BTreeSet<i64>) -> Result<BTreeSet<i64>> {
    let by_link = by_term(sql)? + " AND scope = $2";
    let mut followed = BTreeSet::new();
    let mut frontier: Vec<i64> = entities.iter().copied().collect();
    while !frontier.is_empty() {
        let mut links: Vec<(i64, i64)> = sql.gather(
            "SELECT term, scope FROM lookups WHERE entity = $1",
            frontier.iter().map(|entity| params![*entity]),
        )?;
        links.retain(|link| link.1 != NEVER_LINKS && followed.insert(*link));
        frontier = sql.gather(&by_link, links.into_iter().map(|(term, scope)| params![term, scope]))?;
        frontier.retain(|entity| entities.insert(*entity));
    }
    Ok(entities)
}

/// Lists the segments, which has the database probe each and not scan them all.
fn by_term(sql: &mut Sql) -> Result<String> {
    let segments: Vec<String> =
        (0..=cursor::head(sql)? >> SEGMENT_BITS).map(|segment| segment.to_string()).collect();
    Ok(format!("SELECT entity FROM lookups WHERE segment IN ({}) AND term = $1", segments.join(",")))
}
