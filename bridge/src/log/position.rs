//! Positions in the log.

use std::collections::BTreeSet;
use std::ops::{Add, Sub};

use crate::db::{Setting, Sql, params, stored_number};
use crate::entities::EntityNumber;
use crate::error::Result;

/// The newest event that retention has dropped.
pub(super) const EXPIRED_THROUGH: Setting = Setting("expired_through");
/// How many it has dropped.
pub(super) const EXPIRED_COUNT: Setting = Setting("expired_count");

stored_number! {
    /// An event's position in the log, or the place just after that event.
    Seq
}

impl Seq {
    /// The place before the first event.
    pub const START: Self = Self(0);
    /// Beyond every event.
    pub const END: Self = Self(i64::MAX);

    /// How many events there are after `earlier`, up to and including this one.
    pub fn events_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0).try_into().unwrap_or(0)
    }

    /// The positions of those events.
    pub(super) fn positions_since(self, earlier: Self) -> Vec<Self> {
        (earlier.0..self.0).map(|before| Self(before + 1)).collect()
    }
}

impl Add<i64> for Seq {
    type Output = Self;

    fn add(self, events: i64) -> Self {
        Self(self.0.saturating_add(events))
    }
}

impl Sub<i64> for Seq {
    type Output = Self;

    fn sub(self, events: i64) -> Self {
        Self(self.0.saturating_sub(events))
    }
}

/// [`head`], within another statement.
pub fn head_expression() -> String {
    let expired = EXPIRED_THROUGH.expression();
    format!(
        "(SELECT MAX(seq) FROM (SELECT MAX(seq) AS seq FROM events UNION ALL SELECT {expired}) AS log_ends)"
    )
}

/// The position of the last event, even if that has expired, or [`Seq::START`].
pub fn head(sql: &mut Sql) -> Result<Seq> {
    sql.one(&format!("SELECT {}", head_expression()), vec![])
}

/// The position of the newest event that has expired, or [`Seq::START`]. The log has no gaps after it.
pub fn horizon(sql: &mut Sql) -> Result<Seq> {
    EXPIRED_THROUGH.get(sql).map(Seq)
}

/// The positions of these entities' events, in no order.
pub fn events_of(sql: &mut Sql, entities: &BTreeSet<EntityNumber>) -> Result<Vec<Seq>> {
    sql.gather("SELECT seq FROM events WHERE entity = $1", entities.iter().map(|entity| params![*entity]))
}

/// How many events the log has.
pub fn length(sql: &mut Sql) -> Result<u64> {
    sql.one(&format!("SELECT {} - {}", head_expression(), EXPIRED_COUNT.expression()), vec![])
}

/// How many positions have no row. It is for format 1.
pub fn missing_rows(sql: &mut Sql) -> Result<u64> {
    let (length, rows): (u64, u64) = sql.one("SELECT COALESCE(MAX(seq), 0), COUNT(*) FROM events", vec![])?;
    Ok(length.saturating_sub(rows))
}

/// How many of the events that expiry spared have no row. Only their number can tell.
pub fn missing_spared_rows(sql: &mut Sql) -> Result<u64> {
    let (through, count) = (EXPIRED_THROUGH.expression(), EXPIRED_COUNT.expression());
    let rows = format!("SELECT {through} - {count} - (SELECT COUNT(*) FROM events WHERE seq <= {through})");
    Ok(sql.one::<i64>(&rows, vec![])?.try_into().unwrap_or(0))
}
