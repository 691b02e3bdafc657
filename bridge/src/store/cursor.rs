//! Places in the log, and how a reader names them.

use std::fmt;
use std::str::FromStr;

use super::error::{Error, Result};
use super::settings::Setting;
use super::sql::{Sql, params};
use super::times;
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
            Self::Time(time) => times::start_at(sql, time)?,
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
