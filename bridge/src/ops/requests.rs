//! Turns the parts that requests share into checked values.

use std::ops::Range;

use waffo_proto::bridge::v1::{self, start::At};

use crate::clock::{self, ALL_TIME, Span, Time};
use crate::error::{Error, Result};
use crate::groups::RetryPolicy;
use crate::log::Start;

pub fn start(start: Option<v1::Start>) -> Result<Start> {
    match start.and_then(|start| start.at) {
        Some(At::Earliest(true)) => Ok(Start::Earliest),
        Some(At::Latest(true)) => Ok(Start::Latest),
        Some(At::AfterCursor(cursor)) => Ok(Start::After(cursor.trim().parse()?)),
        Some(At::Time(time)) => Ok(Start::Time(clock::from_timestamp(time))),
        _ => Err(Error::invalid(
            "a start is required: set earliest or latest to true, or give after_cursor or time",
        )),
    }
}

/// Trimmed, as pasted ids often need; `None` if that leaves nothing.
pub fn text(text: &str) -> Option<String> {
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}

pub fn id(id: &str) -> Result<String> {
    text(id).ok_or_else(|| Error::invalid("an id is required"))
}

pub fn user_id(id: &str) -> Result<String> {
    text(id).ok_or_else(|| Error::invalid("give a user id"))
}

pub fn time_range(range: Option<v1::TimeRange>) -> Result<Range<Time>> {
    let range = range.unwrap_or_default();
    let start = range.start_time.map_or(ALL_TIME.start, clock::from_timestamp);
    let end = range.end_time.map_or(ALL_TIME.end, clock::from_timestamp);
    if start <= end { Ok(start..end) } else { Err(Error::invalid("the time range ends before it starts")) }
}

pub fn wait(what: &str, wait: prost_types::Duration) -> Result<Span> {
    let wait = clock::from_duration(wait);
    if (Span::zero()..=RetryPolicy::LONGEST_WAIT).contains(&wait) {
        Ok(wait)
    } else {
        Err(Error::invalid(format!("{what} must be from zero to 30 days")))
    }
}

#[cfg(test)]
mod tests {
    use prost_types::{Duration, Timestamp};

    use super::*;

    #[test]
    fn a_start_must_be_chosen() {
        let from = |at| start(Some(v1::Start { at }));
        assert!(matches!(from(Some(At::Earliest(true))), Ok(Start::Earliest)));
        assert!(matches!(from(Some(At::Latest(true))), Ok(Start::Latest)));
        for unchosen in
            [start(None), from(None), from(Some(At::Earliest(false))), from(Some(At::Latest(false)))]
        {
            assert!(matches!(unchosen, Err(Error::Invalid(_))));
        }
    }

    #[test]
    fn pasted_text_is_trimmed_and_an_empty_cursor_is_no_start() {
        let after = |cursor: &str| start(Some(v1::Start { at: Some(At::AfterCursor(cursor.into())) }));
        assert!(matches!(after("7495f8147d52187e-a-a5fceaf5874fa0c6\r\n"), Ok(Start::After(_))));
        assert!(matches!(after(""), Err(Error::MalformedCursor)));
        assert_eq!([" A1\n", " "].map(text), [Some("A1".to_owned()), None]);
    }

    #[test]
    fn a_time_range_may_be_open_or_empty_but_not_backwards() {
        let range = |start: Option<i64>, end: Option<i64>| {
            let [start_time, end_time] =
                [start, end].map(|time| time.map(|seconds| Timestamp { seconds, nanos: 0 }));
            time_range(Some(v1::TimeRange { start_time, end_time }))
        };
        let epoch = Time::UNIX_EPOCH;
        assert_eq!(time_range(None), Ok(ALL_TIME));
        assert_eq!(range(Some(0), None), Ok(epoch..ALL_TIME.end));
        assert_eq!(range(Some(0), Some(0)), Ok(epoch..epoch));
        assert!(range(Some(1), Some(0)).is_err());
    }

    #[test]
    fn a_wait_is_from_zero_to_30_days() {
        for (seconds, is_allowed) in
            [(-1, false), (0, true), (2_592_000, true), (2_592_001, false), (i64::MAX, false)]
        {
            assert_eq!(wait("a wait", Duration { seconds, nanos: 0 }).is_ok(), is_allowed, "{seconds}");
        }
    }
}
