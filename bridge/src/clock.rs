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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timestamp_rounds_up_to_a_microsecond() {
        for (nanos, micros) in [(0, 1_000_000), (1, 1_000_001), (1_000, 1_000_001), (999_999_999, 2_000_000)]
        {
            assert_eq!(from_timestamp(Timestamp { seconds: 1, nanos }).timestamp_micros(), micros);
        }
    }

    #[test]
    fn values_out_of_range_stop_at_the_nearer_end() {
        assert_eq!(from_timestamp(Timestamp { seconds: i64::MAX, nanos: i32::MAX }), ALL_TIME.end);
        assert_eq!(from_timestamp(Timestamp { seconds: i64::MIN, nanos: i32::MIN }), ALL_TIME.start);
        assert!(from_duration(Duration { seconds: i64::MAX, nanos: 0 }) > DAY * 365);
        assert!(from_duration(Duration { seconds: i64::MIN, nanos: 0 }) < Span::zero());
    }

    #[test]
    fn a_span_and_its_protobuf_form_agree() {
        let (span, duration) = (Span::milliseconds(1_500), Duration { seconds: 1, nanos: 500_000_000 });
        assert_eq!(
            (to_duration(span), from_duration(duration), to_micros(span)),
            (duration, span, 1_500_000)
        );
    }

    #[test]
    fn times_are_written_in_utc_with_milliseconds_for_waffo_and_seconds_for_people() {
        let time = parse_rfc3339("2026-03-01T18:00:00.123456789+08:00").unwrap();
        assert_eq!(to_timestamp(time).nanos, 123_456_000);
        assert_eq!(to_rfc3339(time), "2026-03-01T10:00:00.123Z");
        assert_eq!([show(Some(to_timestamp(time))), show(None)], ["2026-03-01T10:00:00Z", ""]);
        assert_eq!(parse_rfc3339("2026-03-01T10:00:00"), None);
    }
}
