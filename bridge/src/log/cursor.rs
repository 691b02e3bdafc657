//! How a reader names a place in the log.

use std::fmt;
use std::str::FromStr;

use super::position::Seq;
use crate::db::LogId;
use crate::error::{Error, Result};

/// The place just after event `seq`, or the start of the log if that is 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub(super) log: LogId,
    pub seq: Seq,
    /// Random for each commit. It tells this event from one that had the same position before a restore.
    pub(super) mark: i64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:x}-{:016x}", self.log.0, self.seq.0, self.mark)
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut parts = text.splitn(3, '-').map(|part| u64::from_str_radix(part, 16).map(u64::cast_signed));
        let mut next = || parts.next().and_then(|part| part.ok()).ok_or(Error::MalformedCursor);
        let cursor = Self { log: LogId(next()?), seq: Seq(next()?), mark: next()? };
        // A cursor cut short is a mistake, and not a place that a restore lost.
        if cursor.seq.0 >= 0 && cursor.to_string() == text { Ok(cursor) } else { Err(Error::MalformedCursor) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the store that 0.1.0 wrote. Consumers keep cursors, so their form is frozen.
    const RELEASED: &str = "7495f8147d52187e-a-a5fceaf5874fa0c6";

    #[test]
    fn a_cursor_is_its_log_position_and_mark_in_hex() {
        let mark = 0xa5fc_eaf5_874f_a0c6_u64.cast_signed();
        let cursor = Cursor { log: LogId(0x7495_f814_7d52_187e), seq: Seq(10), mark };
        assert_eq!((RELEASED.parse(), cursor.to_string().as_str()), (Ok(cursor), RELEASED));
    }

    #[test]
    fn a_cursor_that_is_cut_short_or_respelt_is_malformed_and_never_another_place() {
        let cut_short = (0..RELEASED.len()).map(|length| RELEASED[..length].to_owned());
        let positions = ["-0a-", "-+a-", "-A-", "--", "-ffffffffffffffff-"];
        let respelt = positions.map(|position| RELEASED.replace("-a-", position));
        for text in cut_short.chain(respelt).chain([format!("{RELEASED}-1")]) {
            assert_eq!(text.parse::<Cursor>(), Err(Error::MalformedCursor), "{text}");
        }
    }

    #[test]
    fn an_id_reads_as_a_cursor_starts() {
        for log in [1, -1, i64::MIN, 0x0123_4567_89ab_cdef] {
            let cursor = Cursor { log: LogId(log), seq: Seq(1), mark: 2 }.to_string();
            assert_eq!(cursor[..16].parse::<LogId>().unwrap(), LogId(log));
            assert_eq!(LogId(log).to_string(), cursor[..16]);
            assert!(cursor[..15].parse::<LogId>().is_err() && cursor.parse::<LogId>().is_err());
        }
    }
}
