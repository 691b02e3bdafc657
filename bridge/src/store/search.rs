//! Finds events for a person: by filters, by id, or everything linked to an id.
//!
//! Whatever searches by id needs [`Store::catch_up`](super::Store::catch_up) first.

use std::collections::BTreeSet;
use std::ops::Range;

use super::error::Result;
use super::event::{self, StoredEvent};
use super::log::{self, Filter};
use super::sql::{Sql, params};
use super::{lookups, times};
use crate::clock::Micros;
use crate::rules::identity::Digest;

#[derive(Clone, Debug)]
pub struct Search {
    pub filter: Filter,
    pub status: Option<String>,
    pub id: Option<String>,
    pub received: Range<Micros>,
}

/// Events, and whether more follow the last of them.
pub struct Found {
    pub events: Vec<StoredEvent>,
    pub has_more: bool,
}

impl Search {
    /// Newest first.
    pub fn run(&self, sql: &mut Sql, before: Option<i64>, limit: usize) -> Result<Found> {
        let mut seqs = times::seqs_received(sql, &self.received)?;
        seqs.retain_mut(|seqs| {
            seqs.end = seqs.end.min(before.unwrap_or(i64::MAX));
            !seqs.is_empty()
        });
        let named = self.id.as_ref().map(|id| events_naming(sql, id)).transpose()?;
        // One statement for each kind follows that kind's index in order, and never reads a body.
        let mut found: Vec<i64> = Vec::new();
        for kind in &self.filter.with_kinds_named(sql)?.kinds {
            let one_kind = Filter { accounts: self.filter.accounts.clone(), kinds: [kind.clone()].into() };
            let mut conditions = one_kind.conditions();
            conditions.within("seq", &seqs);
            conditions.any_of("status_term", self.status.as_deref().map(event::status_term));
            if let Some(named) = &named {
                conditions.among("seq", named.iter().copied());
            }
            let statement = format!(
                "SELECT seq FROM events WHERE {} ORDER BY seq DESC LIMIT {}",
                conditions.clause(),
                limit + 1
            );
            found.extend(sql.all::<i64>(&statement, conditions.params)?);
        }
        found.sort_by(|a, b| b.cmp(a));
        page(sql, &found, limit)
    }
}

/// The events linked to `id` that come after `after`, in log order.
pub fn timeline(sql: &mut Sql, id: &str, filter: &Filter, after: Option<i64>, limit: usize) -> Result<Found> {
    let named = lookups::entities_naming(sql, id)?;
    let entities = lookups::with_linked(sql, named)?;
    let mut conditions = filter.conditions();
    conditions.among("seq", events_of(sql, &entities)?.into_iter().filter(|seq| Some(*seq) > after));
    let seqs = sql.all(
        &format!("SELECT seq FROM events WHERE {} ORDER BY seq", conditions.clause()),
        conditions.params,
    )?;
    page(sql, &seqs, limit)
}

/// The seq of the event with this id.
pub fn event_with_id(sql: &mut Sql, id: &str) -> Result<Option<i64>> {
    let Some(digest) = Digest::parse(id) else { return Ok(None) };
    let entities = lookups::entities_naming(sql, &digest.to_string())?;
    let runs = entities.into_iter().map(|entity| params![entity, &digest]);
    Ok(sql.gather("SELECT seq FROM events WHERE entity = $1 AND id = $2", runs)?.pop())
}

/// When the event's content arrived, oldest first.
pub fn receipts(sql: &mut Sql, event: &StoredEvent) -> Result<Vec<Micros>> {
    let repeats = sql.all(
        "SELECT received_at FROM repeats WHERE seq = $1 ORDER BY received_at",
        params![event.cursor.seq],
    )?;
    Ok([vec![event.received_at], repeats].concat())
}

fn events_naming(sql: &mut Sql, id: &str) -> Result<Vec<i64>> {
    if let Some(seq) = event_with_id(sql, id)? {
        return Ok(vec![seq]);
    }
    let entities = lookups::entities_naming(sql, id)?;
    events_of(sql, &entities)
}

pub(super) fn events_of(sql: &mut Sql, entities: &BTreeSet<i64>) -> Result<Vec<i64>> {
    sql.gather("SELECT seq FROM events WHERE entity = $1", entities.iter().map(|entity| params![*entity]))
}

fn page(sql: &mut Sql, seqs: &[i64], limit: usize) -> Result<Found> {
    let events = log::load_page(sql, &seqs[..limit.min(seqs.len())])?;
    Ok(Found { has_more: events.len() < seqs.len(), events })
}
