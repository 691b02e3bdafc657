//! Finds entities by the ids that their events name, and follows the ids that link them.
//!
//! Ids are kept only as short digests, so a secret or personal one is findable without being stored.

use std::collections::BTreeSet;
use std::ops::Range;

use waffo_schemas::{Facts, IdType};

use super::guides::{self, Segments};
use crate::db::{List, Sql, params};
use crate::digest::Digest;
use crate::entities::{self, EntityNumber};
use crate::error::Result;
use crate::limits::SHORT_EVENT_ID;
use crate::log::{self, Seq, StoredEvent};

const SELECT: &str = "SELECT term, scope, entity FROM lookups";
/// Scopes that link are odd.
const NEVER_LINKS: i64 = 0;
const USER: i64 = guides::UNGUIDED_SCOPE;
/// Bounds the memory of following links, however many there are.
const ENTITIES_PER_ROUND: usize = 256;

/// In the order of the table's key, so that a sorted batch inserts in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Lookup {
    segment: i64,
    term: i64,
    scope: i64,
    entity: EntityNumber,
}

impl Lookup {
    fn new(term: i64, scope: i64, entity: EntityNumber) -> Self {
        Self { segment: guides::segment_of(entity), term, scope, entity }
    }
}

fn term(id: &str) -> i64 {
    Digest::of(&[id.as_bytes()]).short()
}

/// Apart from other terms, so that a search by id cannot tell whether somebody is a customer.
fn user_term(account: &str, user: &str) -> i64 {
    Digest::of(&[account.as_bytes(), user.as_bytes()]).short()
}

/// Stands for the first digits of an event's id, so that its short form finds it too.
fn event_term(id: &str) -> i64 {
    Digest::of(&[b"", b"event", id.get(..SHORT_EVENT_ID).unwrap_or(id).as_bytes()]).short()
}

fn scope(account: &str, kind: &str, id_type: IdType) -> i64 {
    let owned_by = |owner: &[u8]| Digest::of(&[account.as_bytes(), kind.as_bytes(), owner]).short() | 1;
    match id_type {
        IdType::Waffo => owned_by(b"waffo"),
        IdType::Request => owned_by(b"request"),
        IdType::Reference => NEVER_LINKS,
    }
}

pub(super) fn derive<'a>(event: &'a StoredEvent, facts: &'a Facts) -> impl Iterator<Item = Lookup> + 'a {
    let ids = facts.ids.iter().map(|id| (term(&id.value), scope(&event.account, id.of, id.id_type)));
    let entity = event.entity;
    let users = facts.user_ids.iter().map(|user| (user_term(&event.account, user), USER));
    let terms = ids.chain(users).chain([(event_term(&event.id.to_string()), NEVER_LINKS)]);
    terms.map(move |(term, scope)| Lookup::new(term, scope, entity))
}

/// Of the entities whose first event is after `after` and up to `through`. They have none unless the index was
/// started afresh.
pub(super) fn forget_those_beginning(sql: &mut Sql, after: Seq, through: Seq) -> Result<()> {
    sql.execute("DELETE FROM lookups WHERE entity > $1 AND entity <= $2", params![after, through])
}

/// The entities that begin after `fresh_after` must have none yet.
pub(super) fn record(sql: &mut Sql, mut lookups: BTreeSet<Lookup>, fresh_after: Seq) -> Result<()> {
    let older = lookups.iter().map(|lookup| lookup.entity).filter(|entity| entity.0 <= fresh_after.0);
    let held = format!("{SELECT} WHERE entity IN (KEYS)");
    for (term, scope, entity) in sql.select_among(&held, BTreeSet::from_iter(older))? {
        lookups.remove(&Lookup::new(term, scope, entity));
    }
    sql.execute_in_bulk(
        "INSERT INTO lookups (segment, term, scope, entity) VALUES ROWS",
        lookups.iter().map(|lookup| params![lookup.segment, lookup.term, lookup.scope, lookup.entity]),
    )?;
    let guided = lookups.iter().filter(|lookup| lookup.scope != USER);
    guides::note(sql, guided.map(|lookup| (lookup.segment, lookup.term)).collect())
}

/// The entities that `id` is the key of, or that have an event that has or names it.
pub fn entities_naming(sql: &mut Sql, id: &str) -> Result<BTreeSet<EntityNumber>> {
    let mut entities = with_term(sql, term(id))?;
    entities.extend(entities::find(sql, [&id.to_owned()])?.iter().map(|entity| entity.number));
    if let Some(event_id) = Digest::parse(id) {
        for entity in entities_with_event(sql, &event_id.to_string())? {
            entities.extend(log::with_id(sql, &[entity].into(), event_id)?.map(|_| entity));
        }
    }
    Ok(entities)
}

/// The entities that have an event whose id begins as `id` does.
pub fn entities_with_event(sql: &mut Sql, id: &str) -> Result<BTreeSet<EntityNumber>> {
    with_term(sql, event_term(id))
}

/// The account's entities that name `id` as the merchant's request id for an entity of `kind`.
pub fn entities_naming_request(
    sql: &mut Sql,
    account: &str,
    kind: &str,
    id: &str,
) -> Result<Vec<EntityNumber>> {
    let (segments, wanted) = (Segments::read(sql)?, scope(account, kind, IdType::Request));
    let rows = find(sql, &segments, [term(id)].into())?.into_iter();
    Ok(rows.filter(|(_, scope, _)| *scope == wanted).map(|(_, _, entity)| entity).collect())
}

/// `entities`, and every entity that a chain of shared ids leads to.
pub fn with_linked(sql: &mut Sql, mut entities: BTreeSet<EntityNumber>) -> Result<BTreeSet<EntityNumber>> {
    let segments = Segments::read(sql)?;
    let mut followed = BTreeSet::new();
    let mut frontier: Vec<EntityNumber> = entities.iter().copied().collect();
    while !frontier.is_empty() {
        let mut links: Vec<(i64, i64)> = sql.gather(
            "SELECT term, scope FROM lookups WHERE entity = $1",
            frontier.drain(frontier.len().saturating_sub(ENTITIES_PER_ROUND)..).map(|entity| params![entity]),
        )?;
        links.retain(|link| link.1 & 1 == 1 && followed.insert(*link));
        for links in links.chunks(ENTITIES_PER_ROUND) {
            let rows = find(sql, &segments, links.iter().map(|(term, _)| *term).collect())?.into_iter();
            let linked = rows.filter(|(term, scope, _)| followed.contains(&(*term, *scope)));
            frontier.extend(linked.map(|(_, _, entity)| entity).filter(|entity| entities.insert(*entity)));
        }
    }
    Ok(entities)
}

/// The entities that name `user`, and those linked to them that name nobody else.
pub fn entities_of_user(
    sql: &mut Sql,
    accounts: &BTreeSet<String>,
    user: &str,
) -> Result<BTreeSet<EntityNumber>> {
    let terms = accounts.iter().map(|account| user_term(account, user)).collect();
    let every_segment = 0..Segments::read(sql)?.unguided.end;
    let naming =
        BTreeSet::from_iter(probe(sql, every_segment, terms)?.into_iter().map(|(_, _, entity)| entity));
    let mut entities = with_linked(sql, naming.clone())?;
    let linked = Vec::from_iter(entities.difference(&naming).copied());
    let named_users = format!("SELECT entity FROM lookups WHERE entity IN (KEYS) AND scope = {USER}");
    for linked in linked.chunks(ENTITIES_PER_ROUND) {
        for of_another in sql.select_among(&named_users, linked.iter().copied())? {
            entities.remove(&of_another);
        }
    }
    Ok(entities)
}

pub fn forget_users(sql: &mut Sql, entities: &[EntityNumber]) -> Result<()> {
    sql.exclude_side_writes()?;
    let delete = format!("DELETE FROM lookups WHERE entity IN (KEYS) AND scope = {USER}");
    sql.execute_among(&delete, entities.iter().copied())
}

pub(super) fn forget(sql: &mut Sql, entities: &[EntityNumber]) -> Result<()> {
    sql.execute_among("DELETE FROM lookups WHERE entity IN (KEYS)", entities.iter().copied())
}

/// The entities that have this term in any scope.
fn with_term(sql: &mut Sql, term: i64) -> Result<BTreeSet<EntityNumber>> {
    let segments = Segments::read(sql)?;
    Ok(find(sql, &segments, [term].into())?.into_iter().map(|(_, _, entity)| entity).collect())
}

/// The term, scope and entity of each row that has one of `terms`.
fn find(sql: &mut Sql, segments: &Segments, terms: BTreeSet<i64>) -> Result<Vec<(i64, i64, EntityNumber)>> {
    let leads = segments.leads(sql, &terms)?.into_iter().map(|(segment, term)| params![segment, term]);
    let mut rows = sql.gather(&format!("{SELECT} WHERE segment = $1 AND term = $2"), leads)?;
    rows.extend(probe(sql, segments.unguided.clone(), terms)?);
    Ok(rows)
}

/// Like [`find`], in each of `segments`. Listing them has the database probe each and not scan them all.
fn probe(sql: &mut Sql, segments: Range<i64>, terms: BTreeSet<i64>) -> Result<Vec<(i64, i64, EntityNumber)>> {
    let statement = format!("{SELECT} WHERE segment IN ({}) AND term = $1", List(segments));
    sql.gather(&statement, terms.into_iter().map(|term| params![term]))
}
