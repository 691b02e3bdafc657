//! Undoes what databases and spreadsheets do to a body, a signature and a time.

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use serde::de::IgnoredAny;
use waffo_proto::bridge::v1::ImportRow;

use crate::clock::{self, Time};
use crate::zone::Zone;

/// `zone` is that of a time that has no offset.
pub fn row(body: Vec<u8>, signature: &[u8], time: &[u8], zone: Option<&Zone>) -> anyhow::Result<ImportRow> {
    ensure!(!is_empty(&body), "it has no body");
    // PostgreSQL writes a `bytea` in hex.
    let hex = body.strip_prefix(b"\\x").or_else(|| body.strip_prefix(b"\\\\x"));
    let body = hex.and_then(|hex| hex::decode(hex).ok()).unwrap_or(body);
    let time = text(time).map(|time| receive_time(&time, zone).context("its receive_time"));
    Ok(ImportRow {
        body: body.into(),
        // A spreadsheet needs an apostrophe before one that starts with `+`.
        signature: text(signature).unwrap_or_default().trim_start_matches('\'').to_owned(),
        receive_time: time.transpose()?.map(clock::to_timestamp),
    })
}

fn is_empty(cell: &[u8]) -> bool {
    matches!(cell.trim_ascii(), b"" | b"\\N" | b"NULL" | b"null")
}

fn text(cell: &[u8]) -> Option<String> {
    (!is_empty(cell)).then(|| String::from_utf8_lossy(cell).trim().to_owned())
}

fn receive_time(text: &str, zone: Option<&Zone>) -> anyhow::Result<Time> {
    let exact = match (text.len(), text.parse::<i64>()) {
        (10, Ok(seconds)) => Timestamp::from_second(seconds),
        (13, Ok(milliseconds)) => Timestamp::from_millisecond(milliseconds),
        _ => text.replace(" UTC", "Z").replace(" +", "+").replace(" -", "-").parse(),
    };
    if let Some(time) = exact.ok().and_then(|time| Time::from_timestamp_micros(time.as_microsecond())) {
        return Ok(time);
    }
    match (zone, text.parse::<jiff::civil::DateTime>()) {
        (Some(zone), Ok(local)) => zone.instant(&local.to_string()).context("is out of range"),
        (None, Ok(_)) => bail!("has no offset; say where it was taken with --time-zone, such as UTC"),
        (_, Err(_)) => bail!("must be written as in 2026-03-01 10:00:00+00, or be a Unix time"),
    }
}

/// The JSON that `COPY` wrote as `escaped` in its text format, if it did. A body that was left as it is nearly
/// always has an escape that `COPY` never writes, or else would not be JSON once unescaped.
pub fn json_from_copy(escaped: &[u8]) -> Option<Vec<u8>> {
    escaped.contains(&b'\\').then_some(())?;
    let (mut plain, mut bytes) = (Vec::with_capacity(escaped.len()), escaped.iter());
    while let Some(&byte) = bytes.next() {
        plain.push(if byte != b'\\' {
            byte
        } else {
            match bytes.next()? {
                b'\\' => b'\\',
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                _ => return None,
            }
        });
    }
    serde_json::from_slice::<IgnoredAny>(&plain).is_ok().then_some(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_reads_as_databases_write_it_and_is_never_guessed() {
        let (jakarta, expected) =
            ("Asia/Jakarta".parse().unwrap(), clock::parse_rfc3339("2026-03-01T10:00:00Z"));
        for text in [
            "2026-03-01T10:00:00.000Z",
            "2026-03-01 10:00:00+00",
            "2026-03-01 15:30:00+05:30",
            "2026-03-01 05:00:00.000 -0500",
            "2026-03-01 10:00:00 UTC",
            "2026-03-01 17:00:00",
            "1772359200",
            "1772359200000",
        ] {
            assert_eq!(receive_time(text, Some(&jakarta)).ok(), expected, "{text}");
        }
        assert!(receive_time("2026-03-01 17:00:00", None).unwrap_err().to_string().contains("--time-zone"));
        for text in ["03/01/2026 10:00", "46082.41", "yesterday"] {
            assert!(receive_time(text, Some(&jakarta)).is_err(), "{text}");
        }
    }

    #[test]
    fn only_what_copy_escaped_is_unescaped() {
        let copied = json_from_copy(br#"{\n\t"a":"{\\"b\\":\\"1\\\\n\\"}"}"#).unwrap();
        assert_eq!(copied, [&b"{\n\t"[..], br#""a":"{\"b\":\"1\\n\"}"}"#].concat());
        for as_it_is in [r#"{"a":"{\"b\":1}"}"#, r#"{"a":"two\nlines"}"#, r#"{"a":"C:\\dir"}"#, r#"{"a":1}"#]
        {
            assert_eq!(json_from_copy(as_it_is.as_bytes()), None, "{as_it_is}");
        }
    }
}
