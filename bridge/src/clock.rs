//! Time as the store keeps it, and its protobuf forms.

use chrono::{DateTime, SecondsFormat, Utc};
use prost_types::{Duration, Timestamp};

/// Microseconds: since the Unix epoch for an instant, or the length of a span.
pub type Micros = i64;

pub const SECOND: Micros = 1_000_000;
pub const MINUTE: Micros = 60 * SECOND;
pub const HOUR: Micros = 60 * MINUTE;
pub const DAY: Micros = 24 * HOUR;

pub fn now() -> Micros {
    Utc::now().timestamp_micros()
}

pub fn to_timestamp(time: Micros) -> Timestamp {
    waffo_proto::timestamp(DateTime::from_timestamp_micros(time).unwrap_or_default())
}

/// Rounds up, so that "at or after" and "before" both stay exact.
pub fn from_timestamp(time: Timestamp) -> Micros {
    micros(time.seconds, time.nanos.saturating_add(999))
}

pub fn parse_rfc3339(text: &str) -> Option<Micros> {
    DateTime::parse_from_rfc3339(text).ok().map(|time| time.timestamp_micros())
}

/// As Waffo writes a time.
pub fn to_rfc3339(time: Micros) -> String {
    DateTime::from_timestamp_micros(time).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// To the second, for a person. Empty if there is none.
pub fn show(time: Option<Timestamp>) -> String {
    let time = time.and_then(|time| DateTime::from_timestamp(time.seconds, 0));
    time.map(|time| time.to_rfc3339_opts(SecondsFormat::Secs, true)).unwrap_or_default()
}

pub fn to_duration(span: Micros) -> Duration {
    Duration { seconds: span / SECOND, nanos: (span % SECOND * 1000) as i32 }
}

pub fn from_duration(span: Duration) -> Micros {
    micros(span.seconds, span.nanos)
}

fn micros(seconds: i64, nanos: i32) -> Micros {
    seconds.saturating_mul(SECOND).saturating_add(i64::from(nanos) / 1000)
}
