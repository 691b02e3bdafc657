//! Instants and spans of time, to the microsecond as the store keeps them, and their protobuf forms.

use std::ops::Range;

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use prost_types::{Duration, Timestamp};
pub use waffo_proto::timestamp as to_timestamp;

pub type Time = DateTime<Utc>;
pub type Span = TimeDelta;

pub const MICROSECOND: Span = Span::microseconds(1);
pub const SECOND: Span = Span::seconds(1);
pub const MINUTE: Span = Span::minutes(1);
pub const HOUR: Span = Span::hours(1);
pub const DAY: Span = Span::days(1);
pub const ALL_TIME: Range<Time> = Time::MIN_UTC..Time::MAX_UTC;

pub fn now() -> Time {
    Utc::now().trunc_subsecs(6)
}

/// Rounds up to a microsecond, so that comparing stored times with it gives the same answer as with the exact
/// time.
pub fn from_timestamp(time: Timestamp) -> Time {
    let micros = micros(time.seconds, time.nanos.saturating_add(999));
    Time::from_timestamp_micros(micros).unwrap_or(if micros < 0 { ALL_TIME.start } else { ALL_TIME.end })
}

pub fn parse_rfc3339(text: &str) -> Option<Time> {
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.to_utc().trunc_subsecs(6))
}

/// As Waffo writes a time.
pub fn to_rfc3339(time: Time) -> String {
    time.to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// To the second, for a person. Empty if there is none.
pub fn show(time: Option<Timestamp>) -> String {
    let time = time.and_then(|time| DateTime::from_timestamp(time.seconds, 0));
    time.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)).unwrap_or_default()
}

pub fn to_duration(span: Span) -> Duration {
    Duration { seconds: span.num_seconds(), nanos: span.subsec_nanos() }
}

pub fn from_duration(span: Duration) -> Span {
    Span::microseconds(micros(span.seconds, span.nanos))
}

pub fn to_micros(span: Span) -> i64 {
    span.num_microseconds().unwrap_or(i64::MAX)
}

fn micros(seconds: i64, nanos: i32) -> i64 {
    seconds.saturating_mul(1_000_000).saturating_add(i64::from(nanos) / 1000)
}
