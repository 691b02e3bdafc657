//! Positions in the log.

use std::ops::{Add, Sub};

use crate::db::{Sql, stored_number};
use crate::error::Result;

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
pub const HEAD: &str = "COALESCE((SELECT MAX(seq) FROM events), 0)";

/// The position of the last event, or [`Seq::START`].
pub fn head(sql: &mut Sql) -> Result<Seq> {
    sql.one(&format!("SELECT {HEAD}"), vec![])
}

/// How many events the log has.
pub fn length(sql: &mut Sql) -> Result<u64> {
    Ok(head(sql)?.events_since(Seq::START))
}

/// How many positions have no row. It reads format 1 too.
pub fn missing_rows(sql: &mut Sql) -> Result<u64> {
    let (length, rows): (u64, u64) = sql.one("SELECT COALESCE(MAX(seq), 0), COUNT(*) FROM events", vec![])?;
    Ok(length.saturating_sub(rows))
}
