//! Places in the log, and how a reader names them.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use super::error::{Error, Result};
use super::settings::Setting;
use super::sql::{Sql, params};
use crate::clock::Micros;

/// The place just after event `seq`, or the start of the log if that is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub(super) log: i64,
    pub seq: i64,
    pub(super) mark: i64,
}

#[derive(Clone, Copy, Debug)]
pub enum Start {
    Earliest,
    Latest,
    After(Cursor),
    Time(Micros),
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:x}-{:016x}", self.log, self.seq, self.mark)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.splitn(3, '-').map(|part| u64::from_str_radix(part, 16).map(u64::cast_signed));
        let mut next = || parts.next().and_then(|part| part.ok()).ok_or(Error::MalformedCursor);
        let cursor = Self { log: next()?, seq: next()?, mark: next()? };
        // A cursor cut short is a mistake, and not a place that a restore lost.
        if cursor.seq >= 0 && cursor.to_string() == text { Ok(cursor) } else { Err(Error::MalformedCursor) }
    }
}

impl Start {
    pub fn resolve(self, sql: &mut Sql) -> Result<Cursor> {
        let seq = match self {
            Self::Earliest => 0,
            Self::Latest => head(sql)?,
            Self::Time(time) => last_before(sql, time)?,
            Self::After(cursor) => return cursor.check(sql).map(|()| cursor),
        };
        Cursor::at(sql, seq)
    }
}

impl Cursor {
    pub(super) fn at(sql: &mut Sql, seq: i64) -> Result<Self> {
        let mark = sql.first("SELECT mark FROM events WHERE seq = $1", params![seq])?;
        let mark = mark.or((seq == 0).then_some(0)).ok_or(Error::LostCursor)?;
        Ok(Self { log: Setting::LogId.get(sql)?, seq, mark })
    }

    pub(super) fn check(self, sql: &mut Sql) -> Result<()> {
        match Self::at(sql, self.seq) {
            Ok(actual) if actual == self => Ok(()),
            Ok(_) | Err(Error::LostCursor) if Setting::LogId.get(sql)? != self.log => {
                Err(Error::ForeignCursor)
            }
            Ok(_) => Err(Error::LostCursor),
            Err(error) => Err(error),
        }
    }
}

/// The seq of the last event, or 0.
pub fn head(sql: &mut Sql) -> Result<i64> {
    Ok(sql.one::<Option<i64>>("SELECT MAX(seq) FROM events", vec![])?.unwrap_or(0))
}

fn last_before(sql: &mut Sql, time: Micros) -> Result<i64> {
    Ok(last_before_each(sql, &[time])?.pop().unwrap_or(0))
}

/// For each time, the seq of the last event received before it, or 0. Times never fall, so binary searches
/// need no index, and they share their round trips.
pub(super) fn last_before_each(sql: &mut Sql, times: &[Micros]) -> Result<Vec<i64>> {
    let mut bounds = vec![(0, head(sql)?); times.len()];
    let middle = |(low, high): (i64, i64)| high - (high - low) / 2;
    while bounds.iter().any(|(low, high)| low < high) {
        let probes = bounds.iter().map(|bounds| params![middle(*bounds)]);
        let received = sql.all_for_each::<Micros>("SELECT received_at FROM events WHERE seq = $1", probes)?;
        for ((bounds, time), received) in bounds.iter_mut().zip(times).zip(received) {
            let is_before = bounds.0 == bounds.1 || received.first().is_some_and(|received| received < time);
            *bounds = if is_before { (middle(*bounds), bounds.1) } else { (bounds.0, middle(*bounds) - 1) };
        }
    }
    Ok(bounds.into_iter().map(|(low, _)| low).collect())
}

/// The seqs of the events received in `times`.
pub(super) fn seqs_received(sql: &mut Sql, times: &Range<Micros>) -> Result<Range<i64>> {
    let start = if times.start == Micros::MIN { 0 } else { last_before(sql, times.start)? + 1 };
    let end = if times.end == Micros::MAX { i64::MAX } else { last_before(sql, times.end)? + 1 };
    Ok(start..end)
}
