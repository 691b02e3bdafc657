//! The `entity_summaries` table: each entity's present state, in columns that a list can be filtered on.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use prost::Message;
use waffo_schemas::Facts;

use super::summary::Summary;
use crate::clock::{self, Time};
use crate::db::{Conditions, FromRow, Row, Sql, params};
use crate::digest::Digest;
use crate::entities::EntityNumber;
use crate::error::{Error, Result};
use crate::limits::MOST_COUNTED;
use crate::log::{Filter, Seq, StoredEvent};

const SELECT: &str = "SELECT account, kind, entity, summary, checksum FROM entity_summaries";
/// An index cannot hold a very long status, so one that is longer is stored as its digest.
const LONGEST_PLAIN_STATUS: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EntityName {
    pub number: EntityNumber,
    pub account: String,
    pub kind: String,
}

#[derive(Clone)]
pub struct SummaryRow {
    pub name: EntityName,
    pub summary: Summary,
}

/// Which entities a list has.
#[derive(Clone, Debug, Default)]
pub struct EntityQuery {
    /// Only its accounts and kinds count. They are spelt out, so here an empty set allows nothing.
    pub filter: Filter,
    /// Empty allows all.
    pub statuses: BTreeSet<String>,
    pub among: Option<BTreeSet<EntityNumber>>,
    pub only_open: bool,
    pub only_in_conflict: bool,
    pub only_unpaid: bool,
    pub due_before: Option<Time>,
    /// Only those with a deadline, the earliest first.
    pub by_deadline: bool,
    /// Where its last event is. With this set, the list is in order of last events, and otherwise of first.
    pub last_event: Option<Vec<Range<Seq>>>,
}

impl EntityQuery {
    /// Up to `limit` entities that come before `before`, newest first, each with its place in that order.
    pub fn list(&self, sql: &mut Sql, before: Seq, limit: usize) -> Result<Vec<(Seq, SummaryRow)>> {
        let order = self.order();
        let runs = self.runs(before);
        let Some(clause) = runs.first().map(Conditions::clause) else { return Ok(Vec::new()) };
        let statement = format!(
            "SELECT {order}, entity FROM entity_summaries WHERE {clause} ORDER BY {order} DESC LIMIT {limit}"
        );
        let found = BTreeSet::<(Seq, EntityNumber)>::from_iter(
            sql.gather(&statement, runs.into_iter().map(|run| run.params))?,
        );
        let places: BTreeMap<_, _> = found.iter().map(|(place, number)| (*number, *place)).collect();
        let rows =
            summaries(sql, &Vec::from_iter(found.iter().rev().take(limit).map(|(_, number)| *number)))?;
        Ok(rows.into_iter().filter_map(|row| Some((*places.get(&row.name.number)?, row))).collect())
    }

    /// It stops one past [`MOST_COUNTED`].
    pub fn count(&self, sql: &mut Sql) -> Result<u64> {
        let runs = self.runs(Seq::END);
        let Some(statement) = runs.first().map(|run| run.count_statement("entity_summaries")) else {
            return Ok(0);
        };
        let counts: Vec<u64> = sql.gather(&statement, runs.into_iter().map(|run| run.params))?;
        Ok(counts.into_iter().sum::<u64>().min(MOST_COUNTED + 1))
    }

    /// One run for each account, kind and status follows one index in order, however rare its rows are.
    fn runs(&self, before: Seq) -> Vec<Conditions<'_>> {
        let statuses = Vec::from_iter(self.statuses.iter().map(|status| Some(status_column(status))));
        let (statuses, mut runs) = (if statuses.is_empty() { vec![None] } else { statuses }, Vec::new());
        for account in &self.filter.accounts {
            for kind in &self.filter.kinds {
                for status in &statuses {
                    let mut conditions = self.conditions();
                    conditions
                        .compare("account =", account)
                        .compare("kind =", kind)
                        .any_of("status", status.clone());
                    conditions.compare(&format!("{} <", self.order()), before);
                    runs.push(conditions);
                }
            }
        }
        runs
    }

    /// Whether a filter leaves so few rows that its own index is the one to follow.
    fn is_narrow(&self) -> bool {
        let is_flagged = self.only_open || self.only_in_conflict || self.only_unpaid;
        is_flagged || self.by_deadline || self.due_before.is_some() || self.among.is_some()
    }

    /// `+ 0` keeps the planner off the index of that column.
    fn order(&self) -> &'static str {
        match self.last_event {
            // The low bits of the number settle a tie, so that each has a place of its own.
            _ if self.by_deadline => "-(due_at / 1000000 * 33554432 + entity % 33554432)",
            Some(_) => self.last_event_column(),
            None if self.among.is_some() => "entity + 0",
            None => "entity",
        }
    }

    fn last_event_column(&self) -> &'static str {
        if self.is_narrow() { "last_event + 0" } else { "last_event" }
    }

    fn conditions(&self) -> Conditions<'_> {
        let mut conditions = Conditions::default();
        // Written out, since only then is the partial index of each used.
        let flags = [
            (self.only_open, "is_open = 1"),
            (self.only_in_conflict, "is_in_conflict = 1"),
            (self.only_unpaid, "has_unpaid = 1"),
            (self.by_deadline, "due_at IS NOT NULL"),
            (!self.is_narrow() && (self.statuses.is_empty() || self.last_event.is_some()), "entity + 0 > 0"),
        ];
        flags
            .into_iter()
            .filter(|(wanted, _)| *wanted)
            .for_each(|(_, clause)| _ = conditions.require(clause));
        if let Some(time) = self.due_before {
            conditions.compare("due_at <", time);
        }
        if let Some(numbers) = &self.among {
            conditions.among("entity", numbers.iter().copied());
        }
        if let Some(seqs) = &self.last_event {
            conditions.within(self.last_event_column(), seqs);
        }
        conditions
    }
}

/// Those of `numbers` that the index has, in the order given.
pub fn summaries(sql: &mut Sql, numbers: &[EntityNumber]) -> Result<Vec<SummaryRow>> {
    let statement = format!("{SELECT} WHERE entity IN (KEYS)");
    let rows: Vec<SummaryRow> = sql.select_among(&statement, numbers.iter().copied())?;
    let mut rows = BTreeMap::from_iter(rows.into_iter().map(|row| (row.name.number, row)));
    Ok(numbers.iter().filter_map(|number| rows.remove(number)).collect())
}

/// The entities that act on any of those with these keys, such as their refunds.
pub fn children<'a>(sql: &mut Sql, keys: impl Iterator<Item = &'a String>) -> Result<Vec<SummaryRow>> {
    let statement = format!("{SELECT} WHERE parent_key IS NOT NULL AND parent_key IN (KEYS)");
    sql.select_among(&statement, keys)
}

pub(super) fn forget(sql: &mut Sql, entities: &[EntityNumber]) -> Result<()> {
    sql.execute_among("DELETE FROM entity_summaries WHERE entity IN (KEYS)", entities.iter().copied())
}

pub(super) fn last_event(sql: &mut Sql, account: &str, kind: &str) -> Result<Option<Seq>> {
    sql.first(
        "SELECT last_event FROM entity_summaries WHERE account = $1 AND kind = $2 AND entity + 0 > 0 AND last_event > 0
         ORDER BY last_event DESC LIMIT 1",
        params![account, kind],
    )
}

/// Each account and kind that has entities in conflict, and how many.
pub fn conflicts(sql: &mut Sql) -> Result<Vec<(String, String, i64)>> {
    sql.all("SELECT account, kind, COUNT(*) FROM entity_summaries WHERE is_in_conflict = 1 GROUP BY account, kind", vec![])
}

/// Each account and kind that has entities waiting for the merchant, and the earliest deadline.
pub fn next_deadlines(sql: &mut Sql) -> Result<Vec<(String, String, Time)>> {
    sql.all("SELECT account, kind, MIN(due_at) FROM entity_summaries WHERE due_at IS NOT NULL GROUP BY account, kind", vec![])
}

/// The summaries that a run of events changes, before they are written.
#[derive(Default)]
pub(super) struct Changes {
    changed: Arc<BTreeMap<EntityName, Summary>>,
    /// Those of the run before, which the table may not have yet.
    earlier: Arc<BTreeMap<EntityName, Summary>>,
}

impl Changes {
    /// For the run that follows this one.
    pub fn next(&self) -> Self {
        Self { changed: Arc::default(), earlier: self.changed.clone() }
    }

    /// Takes the next events in log order. What it reads is valid until the table next changes.
    pub fn note(&mut self, sql: &mut Sql, events: &[(&StoredEvent, &Facts)]) -> Result<()> {
        // An entity starts afresh at its first event, which is how a rebuild replaces what was there.
        let here = BTreeSet::from_iter(events.iter().map(|(event, _)| event.cursor.seq.0));
        let older = events.iter().filter(|(event, _)| !here.contains(&event.entity.0));
        let names = BTreeSet::from_iter(older.map(|(event, _)| EntityName::of(event)));
        let (changed, mut unread) = (Arc::make_mut(&mut self.changed), Vec::new());
        for name in names {
            match self.earlier.get(&name) {
                _ if changed.contains_key(&name) => {}
                Some(summary) => _ = changed.insert(name, summary.clone()),
                None => unread.push(name.number),
            }
        }
        changed.extend(summaries(sql, &unread)?.into_iter().map(|row| (row.name, row.summary)));
        for (event, facts) in events {
            changed.entry(EntityName::of(event)).or_default().note(event, facts);
        }
        Ok(())
    }

    pub fn record(&self, sql: &mut Sql) -> Result<()> {
        let rows = self.changed.iter().map(|(name, summary)| {
            let encoded = summary.encode_to_vec();
            params![
                &name.account,
                &name.kind,
                name.number,
                status_column(&summary.status),
                summary.is_open,
                summary.is_in_conflict,
                summary.unpaid_periods().next().is_some(),
                summary.due.map(clock::from_timestamp),
                summary.last_event(),
                summary.parent_key.as_ref(),
                name.checksum(&encoded),
                encoded,
            ]
        });
        sql.execute_in_bulk(
            "INSERT INTO entity_summaries (account, kind, entity, status, is_open, is_in_conflict, has_unpaid, due_at,
                last_event, parent_key, checksum, summary)
             VALUES ROWS ON CONFLICT (entity) DO UPDATE
             SET status = excluded.status, is_open = excluded.is_open, is_in_conflict = excluded.is_in_conflict,
                has_unpaid = excluded.has_unpaid, due_at = excluded.due_at, last_event = excluded.last_event,
                parent_key = excluded.parent_key, checksum = excluded.checksum, summary = excluded.summary",
            rows,
        )
    }
}

impl EntityName {
    fn of(event: &StoredEvent) -> Self {
        Self { account: event.account.clone(), kind: event.kind.clone(), number: event.entity }
    }

    fn checksum(&self, summary: &[u8]) -> i64 {
        Digest::of(&[self.account.as_bytes(), self.kind.as_bytes(), &self.number.0.to_be_bytes(), summary])
            .short()
    }
}

impl FromRow for SummaryRow {
    fn from_row(mut row: Row) -> Result<Self> {
        let name = EntityName { account: row.take()?, kind: row.take()?, number: row.take()? };
        let (encoded, checksum): (Vec<u8>, i64) = (row.take()?, row.take()?);
        let summary = Summary::decode(&*encoded).ok().filter(|_| name.checksum(&encoded) == checksum);
        Ok(Self { name, summary: summary.ok_or(Error::Damaged("an entity's summary fails its checksum"))? })
    }
}

fn status_column(status: &str) -> String {
    if status.len() <= LONGEST_PLAIN_STATUS {
        status.to_owned()
    } else {
        Digest::of(&[status.as_bytes()]).to_string()
    }
}
