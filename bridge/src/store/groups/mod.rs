//! Consumer groups: named readers whose progress the store keeps.

pub mod delivery_log;
pub mod exchange;
mod queue;
pub mod rewind;
pub mod upkeep;

use super::cursor::{self, Start};
use super::error::{Error, Result};
use super::log::Filter;
use super::settings::Setting;
use super::sql::{FromRow, List, Row, Sql, params};
use super::times;
use crate::clock::Micros;
use crate::rules::attempts::Policy;

const MOST_GROUPS: i64 = 1_000;
const SELECT: &str = "SELECT id, name, accounts, kinds, retry_waits, ack_deadline, paused, queued_through,
    rewound_from, started_after FROM consumer_groups";

#[derive(Clone, Debug)]
pub struct Group {
    pub id: i64,
    pub name: String,
    pub filter: Filter,
    pub policy: Policy,
    pub paused: bool,
    pub queued_through: i64,
    rewound_from: i64,
    started_after: i64,
}

/// How a group is doing.
#[derive(Debug)]
pub struct Standing {
    pub members: Vec<String>,
    pub lag: u64,
    pub oldest_unacknowledged: Option<Micros>,
    pub failed: u64,
    pub exhausted: u64,
}

impl Group {
    pub fn find(sql: &mut Sql, name: &str) -> Result<Option<Self>> {
        sql.first(&format!("{SELECT} WHERE name = $1"), params![name])
    }

    pub fn named(sql: &mut Sql, name: &str) -> Result<Self> {
        Self::find(sql, name)?.ok_or_else(|| Error::NoSuchGroup(name.chars().take(64).collect()))
    }

    fn with_id(sql: &mut Sql, id: i64) -> Result<Self> {
        sql.first(&format!("{SELECT} WHERE id = $1 AND name IS NOT NULL"), params![id])?
            .ok_or(Error::GroupDeleted)
    }

    /// By name, in the order that page tokens are compared in, whatever the database's collation.
    pub fn all(sql: &mut Sql) -> Result<Vec<Self>> {
        let mut groups: Vec<Self> = sql.all(&format!("{SELECT} WHERE name IS NOT NULL"), vec![])?;
        groups.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(groups)
    }

    pub fn create(sql: &mut Sql, name: &str, start: Start, filter: &Filter, policy: &Policy) -> Result<Self> {
        if Self::find(sql, name)?.is_some() {
            return Err(Error::Exists(format!("a group named {name:?}")));
        }
        if sql.one::<i64>("SELECT COUNT(name) FROM consumer_groups", vec![])? >= MOST_GROUPS {
            return Err(Error::TooManyGroups(MOST_GROUPS));
        }
        let position = start.resolve(sql)?.seq;
        let id = Setting::LastGroupId.get(sql)? + 1;
        Setting::LastGroupId.set(sql, id)?;
        sql.execute(
            "INSERT INTO consumer_groups
             (id, name, accounts, kinds, retry_waits, ack_deadline, paused, queued_through, rewound_from, started_after)
             VALUES ($1, $2, $3, $4, $5, $6, 0, $7, 0, $7)",
            params![
                id,
                name,
                List(&filter.accounts).to_string(),
                List(&filter.kinds).to_string(),
                List(&policy.waits).to_string(),
                policy.ack_deadline,
                position
            ],
        )?;
        Self::with_id(sql, id)
    }

    /// Stores the policy, whether it is paused, and its position.
    pub fn save(&self, sql: &mut Sql) -> Result<()> {
        let Policy { waits, ack_deadline } = &self.policy;
        sql.execute(
            "UPDATE consumer_groups
             SET retry_waits = $2, ack_deadline = $3, paused = $4, queued_through = $5, rewound_from = $6,
                started_after = $7
             WHERE id = $1",
            params![
                self.id,
                List(waits).to_string(),
                *ack_deadline,
                self.paused,
                self.queued_through,
                self.rewound_from,
                self.started_after
            ],
        )
    }

    /// Where it began, in a form that still means something in a log restored from before then.
    pub fn lasting_start(&self, sql: &mut Sql) -> Result<Start> {
        if self.started_after == 0 {
            return Ok(Start::Earliest);
        }
        Ok(Start::Time(times::received_by(sql, self.started_after)? + 1))
    }

    /// Frees the name at once. [`upkeep`] clears the deliveries and their nack reasons, a few at a time.
    pub fn delete(self, sql: &mut Sql) -> Result<()> {
        sql.execute("UPDATE consumer_groups SET name = NULL WHERE id = $1", params![self.id])?;
        sql.execute("DELETE FROM members WHERE group_id = $1", params![self.id])
    }

    pub fn standing(&self, sql: &mut Sql, now: Micros) -> Result<Standing> {
        let head = cursor::head(sql)?;
        let (unqueued, first_unqueued) = self.events_between(sql, self.queued_through, head)?;
        let (open, first_open) = queue::open_through(sql, self.id, self.queued_through)?;
        let oldest = first_open.or(first_unqueued);
        let (failed, exhausted) = queue::failures(sql, self.id)?;
        let members = "SELECT name FROM members WHERE group_id = $1 AND alive_until > $2 ORDER BY name";
        Ok(Standing {
            members: sql.all(members, params![self.id, now])?,
            lag: open + unqueued,
            oldest_unacknowledged: oldest.map(|seq| times::received_by(sql, seq)).transpose()?,
            failed,
            exhausted,
        })
    }

    /// How many events after `after` and up to `through` match its filter, and the first of them.
    fn events_between(&self, sql: &mut Sql, after: i64, through: i64) -> Result<(u64, Option<i64>)> {
        // Naming the kinds lets the count run on their index, and not on the bodies.
        let filter = self.filter.with_kinds_named(sql)?;
        let mut conditions = filter.conditions();
        conditions.compare("seq >", after).compare("seq <=", through);
        sql.one(
            &format!("SELECT COUNT(*), MIN(seq) FROM events WHERE {}", conditions.clause()),
            conditions.params,
        )
    }
}

impl FromRow for Group {
    fn from_row(mut row: Row) -> Result<Self> {
        let (id, name) = (row.take()?, row.take()?);
        let filter = Filter { accounts: row.take_list()?, kinds: row.take_list()? };
        let policy = Policy { waits: row.take_list()?, ack_deadline: row.take()? };
        Ok(Self {
            id,
            name,
            filter,
            policy,
            paused: row.take()?,
            queued_through: row.take()?,
            rewound_from: row.take()?,
            started_after: row.take()?,
        })
    }
}
