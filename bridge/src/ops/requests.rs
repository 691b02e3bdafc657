//! Turns the parts that requests share into checked values.

use std::ops::Range;

use waffo_proto::bridge::v1::{self, start::At};

use crate::clock::{self, ALL_TIME, DAY, Span, Time};
use crate::error::{Error, Result};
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

pub fn time_range(range: Option<v1::TimeRange>) -> Result<Range<Time>> {
    let range = range.unwrap_or_default();
    let start = range.start_time.map_or(ALL_TIME.start, clock::from_timestamp);
    let end = range.end_time.map_or(ALL_TIME.end, clock::from_timestamp);
    if start <= end { Ok(start..end) } else { Err(Error::invalid("the time range ends before it starts")) }
}

pub fn wait(what: &str, wait: prost_types::Duration) -> Result<Span> {
    let wait = clock::from_duration(wait);
    if (Span::zero()..=DAY * 30).contains(&wait) {
        Ok(wait)
    } else {
        Err(Error::invalid(format!("{what} must be from zero to 30 days")))
    }
}
