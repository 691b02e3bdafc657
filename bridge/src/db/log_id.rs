//! The random number that tells one log from any other, and the check that a store holds the one expected.

use std::fmt;
use std::str::FromStr;

use super::settings::Setting;
use super::sql::Sql;
use crate::error::{Error, Result};
use crate::random;

const SETTING: Setting = Setting("log_id");

/// Reads as it does at the start of a cursor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogId(pub(crate) i64);

#[derive(Debug, thiserror::Error)]
#[error("a log's id is 16 hexadecimal digits, as at the start of a cursor")]
pub struct MalformedLogId;

impl LogId {
    pub(super) fn create(sql: &mut Sql) -> Result<()> {
        SETTING.set(sql, random::integer())
    }

    pub(crate) fn of(sql: &mut Sql) -> Result<Self> {
        SETTING.get(sql).map(Self)
    }

    /// The same, within another statement.
    pub(crate) fn expression() -> String {
        SETTING.expression()
    }

    /// The log that a connection leads to, if it has any.
    pub(super) fn find(sql: &mut Sql) -> Result<Option<Self>> {
        sql.has_table("settings")?.then(|| Self::of(sql)).transpose()
    }

    /// Passes if no log in particular is `expected`, or if that is the one `found`.
    pub(crate) fn check(expected: Option<Self>, found: Option<Self>) -> Result<()> {
        let problem = match (expected, found) {
            (Some(expected), None) => format!(
                "it is missing or empty, but log_id says that it holds the log {expected}. Check the location \
                 and that its volume is mounted, or use `waffo-bridge restore`. To start a new log, remove log_id"
            ),
            (Some(expected), Some(found)) if found != expected => {
                format!("it holds the log {found}, but log_id is {expected}, so it is another bridge's")
            }
            _ => return Ok(()),
        };
        Err(Error::Displaced(problem))
    }

    /// Fails unless this, the log that the bridge started with, is the one `found` in its store now.
    pub(crate) fn check_unchanged(self, found: Option<Self>) -> Result<()> {
        let change = match found {
            Some(found) if found == self => return Ok(()),
            Some(_) => "holds another log than the one that the bridge started with",
            None => "was emptied, or dropped and made anew, while the bridge ran",
        };
        Err(Error::Displaced(format!("the store {change}")))
    }

    /// Runs `work` if the store still holds this log.
    pub(crate) fn guard<T>(self, sql: &mut Sql, work: impl FnOnce(&mut Sql) -> Result<T>) -> Result<T> {
        self.check_unchanged(Some(Self::of(sql)?))?;
        work(sql)
    }

    /// The line of the config that ties a bridge to this log.
    pub fn config_line(self) -> String {
        format!("log_id = \"{self}\"")
    }
}

impl fmt::Display for LogId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for LogId {
    type Err = MalformedLogId;

    fn from_str(text: &str) -> Result<Self, MalformedLogId> {
        let mut bytes = [0; 8];
        hex::decode_to_slice(text.trim(), &mut bytes).map_err(|_| MalformedLogId)?;
        Ok(Self(i64::from_be_bytes(bytes)))
    }
}
