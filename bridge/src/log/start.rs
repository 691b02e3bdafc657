//! Finds where a reader starts, and checks that a cursor still names its place.

use super::cursor::Cursor;
use super::position::{self, Seq};
use super::{damaged, times};
use crate::clock::Time;
use crate::db::{LogId, Sql, params};
use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug)]
pub enum Start {
    Earliest,
    Latest,
    After(Cursor),
    Time(Time),
}

impl Start {
    pub fn resolve(self, sql: &mut Sql) -> Result<Cursor> {
        let seq = match self {
            Self::Earliest => Seq::START,
            Self::Latest => position::head(sql)?,
            Self::Time(time) => times::start_at(sql, time)?,
            Self::After(cursor) => return cursor.check(sql).map(|()| cursor),
        };
        Cursor::at(sql, seq)
    }
}

impl Cursor {
    pub(crate) fn at(sql: &mut Sql, seq: Seq) -> Result<Self> {
        let statement = format!("SELECT {}, (SELECT mark FROM events WHERE seq = $1)", LogId::expression());
        let (log, mark) = sql.one(&statement, params![seq])?;
        let mark = match mark {
            Some(mark) => mark,
            // A row that is missing has no mark, and a reader that passes over it still needs a place.
            None if seq == Seq::START || seq < position::head(sql)? => 0,
            None => return Err(Error::LostCursor),
        };
        Ok(Self { log: LogId(log), seq, mark })
    }

    /// Fails unless it still names the place that it was made for.
    pub(crate) fn check(self, sql: &mut Sql) -> Result<()> {
        match Self::at(sql, self.seq) {
            Ok(actual) if actual == self => Ok(()),
            Ok(_) | Err(Error::LostCursor) if LogId::of(sql)? != self.log => Err(Error::ForeignCursor),
            // A mark that was damaged is no sign of a restore.
            Ok(_) => match damaged::rows_or_gaps(sql, &[self.seq])?[..] {
                [(_, None)] => Ok(()),
                _ => Err(Error::LostCursor),
            },
            Err(error) => Err(error),
        }
    }
}
