//! The `deliveries` table as an operator sees it: a log to search, and rows to resend.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use waffo_schemas::Kind;

use super::Group;
use super::queue::{self, COLUMNS, Queued};
use crate::clock::Micros;
use crate::rules::attempts::{Outcome, Progress, ResendRefusal};
use crate::rules::identity::{self, Digest};
use crate::store::error::Result;
use crate::store::log::Filter;
use crate::store::sql::{Conditions, Row, Sql, params};
use crate::store::times;

/// What one group did with one event.
#[derive(Debug)]
pub struct Record {
    pub place: Place,
    pub group: String,
    pub event_id: Digest,
    pub kind: String,
    pub entity_key: String,
    pub created_at: Micros,
    pub progress: Progress,
    pub member: Option<String>,
    /// The consumer's words at its last nack.
    pub reason: Option<String>,
}

impl Record {
    /// What an operator calls it.
    pub fn id(&self) -> String {
        format!("{}:{}", self.group, self.place.seq)
    }
}

/// Where a row stands in the log of all groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub seq: i64,
    pub group: i64,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.seq, self.group)
    }
}

impl FromStr for Place {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (seq, group) = text.split_once('.').unwrap_or_default();
        Ok(Self { seq: seq.parse()?, group: group.parse()? })
    }
}

#[derive(Clone, Debug)]
pub struct Query {
    pub groups: Vec<Group>,
    /// Empty allows all.
    pub kinds: BTreeSet<String>,
    /// Empty allows all. Any other needs [`Store::catch_up`](crate::store::Store::catch_up) first.
    pub event_types: BTreeSet<String>,
    pub selection: Selection,
    pub order_id: Option<String>,
    pub created: Range<Micros>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Selection {
    All,
    Finished,
    Only(Outcome),
    /// Failed, and neither in flight nor already queued.
    Resendable,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    OldestFirst,
    NewestFirst,
}

impl Query {
    /// Up to `limit` rows that come after `after` in `order`.
    pub fn list(
        &self,
        sql: &mut Sql,
        order: Order,
        after: Option<Place>,
        limit: usize,
    ) -> Result<Vec<Record>> {
        let (direction, beyond) =
            if order == Order::OldestFirst { ("ASC", "seq >") } else { ("DESC", "seq <") };
        let mut places = Vec::new();
        for (group, mut conditions) in self.branches(sql)? {
            if let Some(after) = after {
                // A later group's row for the same event is still to come.
                let step_back = match order {
                    Order::OldestFirst => -i64::from(group > after.group),
                    Order::NewestFirst => i64::from(group < after.group),
                };
                conditions.compare(beyond, after.seq.saturating_add(step_back));
            }
            let statement = format!(
                "SELECT seq FROM deliveries WHERE {} ORDER BY seq {direction} LIMIT {limit}",
                conditions.clause()
            );
            places
                .extend(sql.all(&statement, conditions.params)?.into_iter().map(|seq| Place { seq, group }));
        }
        places.sort();
        if order == Order::NewestFirst {
            places.reverse();
        }
        places.truncate(limit);
        records(sql, &places)
    }

    pub fn count(&self, sql: &mut Sql) -> Result<u64> {
        let mut total = 0;
        for (_, conditions) in self.branches(sql)? {
            total += sql.one::<u64>(
                &format!("SELECT COUNT(*) FROM deliveries WHERE {}", conditions.clause()),
                conditions.params,
            )?;
        }
        Ok(total)
    }

    /// The query as several that each follow one index in order: one for each group, kind and outcome.
    /// So a page costs the same however rare its rows are.
    fn branches(&self, sql: &mut Sql) -> Result<Vec<(i64, Conditions<'_>)>> {
        let seqs = times::seqs_received(sql, &self.created)?;
        let mut kinds =
            Filter { kinds: self.kinds.clone(), ..Filter::default() }.with_kinds_named(sql)?.kinds;
        if !self.event_types.is_empty() {
            let named = Vec::from_iter(self.event_types.iter().filter_map(|name| Kind::of_event_type(name)));
            kinds.retain(|kind| named.iter().any(|named| named.name == kind));
        }
        let mut branches = Vec::new();
        for group in &self.groups {
            let mut conditions = Conditions::default();
            conditions.compare("group_id =", group.id).within("seq", &seqs);
            if self.selection == Selection::Resendable {
                conditions.require("(state = 3 OR (state IN (1, 2) AND due_at <> 0))");
            }
            conditions.any_of(
                "(SELECT event_type FROM event_types WHERE event_types.seq = deliveries.seq)",
                &self.event_types,
            );
            if let Some(order_id) = &self.order_id {
                conditions.among("seq", events_of_order(sql, &group.filter, order_id)?);
            }
            for kind in &kinds {
                for outcome in self.selection.outcomes() {
                    let mut branch = conditions.clone();
                    branch.compare("kind =", kind.clone()).compare("outcome =", outcome as i64);
                    branches.push((group.id, branch));
                }
            }
        }
        Ok(branches)
    }
}

impl Selection {
    fn outcomes(self) -> Vec<Outcome> {
        match self {
            Self::All => vec![Outcome::Pending, Outcome::Success, Outcome::Failed],
            Self::Finished => vec![Outcome::Success, Outcome::Failed],
            Self::Only(outcome) => vec![outcome],
            Self::Resendable => vec![Outcome::Failed],
        }
    }
}

/// An order id is an entity's own id, so this needs no look-up index.
fn events_of_order(sql: &mut Sql, filter: &Filter, order_id: &str) -> Result<Vec<i64>> {
    let Filter { accounts, kinds } = filter.with_kinds_named(sql)?;
    let keys = identity::possible_keys(&accounts, kinds.iter().map(String::as_str), order_id);
    sql.gather(
        "SELECT seq FROM events WHERE entity = (SELECT entity FROM entities WHERE entity_key = $1)",
        keys.map(|key| params![key]),
    )
}

/// The rows at `places`, leaving out any that do not exist.
pub fn records(sql: &mut Sql, places: &[Place]) -> Result<Vec<Record>> {
    let reason = "SELECT CASE WHEN erased = 0 THEN reason END FROM nack_reasons
        WHERE seq = $2 AND group_id = $1 ORDER BY id DESC LIMIT 1";
    let statement = format!(
        "SELECT d.*, g.name, e.id, e.kind, e.entity_key, e.received_at
         FROM (SELECT {COLUMNS}, group_id, member, ({reason})
            FROM deliveries WHERE group_id = $1 AND seq = $2) AS d
         JOIN consumer_groups AS g ON g.id = $1 AND g.name IS NOT NULL JOIN events AS e ON e.seq = $2"
    );
    let rows: Vec<Row> =
        sql.gather(&statement, places.iter().map(|place| params![place.group, place.seq]))?;
    let record = |mut row: Row| {
        let Queued { seq, progress, .. } = Queued::take(&mut row)?;
        Ok(Record {
            place: Place { seq, group: row.take()? },
            progress,
            member: row.take()?,
            reason: row.take()?,
            group: row.take()?,
            event_id: row.take()?,
            kind: row.take()?,
            entity_key: row.take()?,
            created_at: row.take()?,
        })
    };
    rows.into_iter().map(record).collect()
}

/// Queues one more attempt. `None` if there is no such delivery.
pub fn resend(
    sql: &mut Sql,
    place: Place,
    now: Micros,
) -> Result<Option<std::result::Result<(), ResendRefusal>>> {
    let statement = format!("SELECT {COLUMNS} FROM deliveries WHERE group_id = $1 AND seq = $2");
    let Some(mut delivery) = sql.first::<Queued>(&statement, params![place.group, place.seq])? else {
        return Ok(None);
    };
    let outcome = delivery.progress.resend(now);
    if outcome.is_ok() {
        queue::save(sql, place.group, [&delivery])?;
        queue::elect_heads(sql, place.group, &[delivery.lane].into())?;
    }
    Ok(Some(outcome))
}
