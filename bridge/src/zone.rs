//! A time zone that an operator names: for an export's days, or for imported times that have no offset.

use std::str::FromStr;

use anyhow::Context;
use chrono::{DateTime, FixedOffset, Offset, Utc};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use crate::clock::Time;

#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl FromStr for Zone {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        // The parser also takes POSIX rules, in which `UTC+8` is eight hours *behind* UTC.
        let is_offset = text.starts_with(['+', '-']);
        let parser = jiff::fmt::temporal::DateTimeParser::new();
        let zone = if is_offset { parser.parse_time_zone(text) } else { TimeZone::get(text) };
        let zone = zone.ok().filter(|zone| !zone.is_unknown());
        zone.map(Self).context("expected a name such as Asia/Jakarta or UTC, or an offset such as +07:00")
    }
}

impl Zone {
    /// The instant at which this zone's clocks show a date, or a date and time with no offset.
    ///
    /// A time that the clocks show twice is the first. One that they skip is read by the clock before the change.
    pub fn instant(&self, local: &str) -> Option<Time> {
        let parts = jiff::fmt::temporal::Pieces::parse(local).ok()?;
        if parts.offset().is_some() || parts.time_zone_annotation().is_some() {
            return None;
        }
        let local = parts.date().to_datetime(parts.time().unwrap_or(civil::Time::midnight()));
        Time::from_timestamp_micros(self.0.to_timestamp(local).ok()?.as_microsecond())
    }

    pub fn local(&self, time: Time) -> DateTime<FixedOffset> {
        let instant = Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
        // Old offsets have seconds, which RFC 3339 cannot show.
        let offset = FixedOffset::east_opt(self.0.to_offset(instant).seconds() / 60 * 60);
        time.with_timezone(&offset.unwrap_or(Utc.fix()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(zone: &str, local: &str) -> String {
        let zone: Zone = zone.parse().unwrap();
        zone.local(zone.instant(local).unwrap()).to_rfc3339()
    }

    #[test]
    fn a_day_begins_at_its_first_instant() {
        assert_eq!(shown("UTC", "2026-03-01"), "2026-03-01T00:00:00+00:00");
        assert_eq!(shown("-03:30", "2026-03-01"), "2026-03-01T00:00:00-03:30");
        assert_eq!(shown("America/New_York", "2026-03-08"), "2026-03-08T00:00:00-05:00");
        assert_eq!(shown("america/new_york", "2026-03-09"), "2026-03-09T00:00:00-04:00");
        // Havana skips one midnight in a year, and has another twice.
        assert_eq!(shown("America/Havana", "2025-03-09"), "2025-03-09T01:00:00-04:00");
        assert_eq!(shown("America/Havana", "2025-11-02"), "2025-11-02T00:00:00-04:00");
        assert_eq!(shown("Asia/Jakarta", "2026-03-01 09:30"), "2026-03-01T09:30:00+07:00");
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for zone in ["", "UTC+8", "Jakarta", "+8", "+99:00", "Etc/Unknown", "../etc/passwd"] {
            assert!(zone.parse::<Zone>().is_err(), "{zone}");
        }
        let zone: Zone = "Asia/Jakarta".parse().unwrap();
        for local in ["2026-03-01T00:00:00Z", "2026-03-01T00:00+01:00", "2026-02-30", "01/03/2026"] {
            assert_eq!(zone.instant(local), None, "{local}");
        }
    }
}
