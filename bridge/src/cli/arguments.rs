//! Arguments that several commands share.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use chrono::{DateTime, NaiveDate, NaiveTime, TimeDelta, Utc};
use prost_types::Timestamp;
use waffo_proto::bridge::v1::{Start, TimeRange};

use crate::config::{Config, DEFAULT_STORE};
use crate::db::{Address, Location, LogId};
use crate::keys::{KeyError, KeySource};
use crate::{clock, place};

/// Reads where a store is or will be. Relative paths start from `folder`.
pub fn location(text: &str, folder: &Path) -> anyhow::Result<Location> {
    let location = Location::parse(text, folder)?;
    if let Location::Sqlite(file) = &location
        && let Some(parent) = file.parent().filter(|parent| !parent.as_os_str().is_empty())
    {
        ensure!(
            !matches!(parent.try_exists(), Ok(false)),
            "there is no folder {} for the store {location}",
            parent.display()
        );
    }
    Ok(location)
}

// For a command that opens the store itself.
#[derive(clap::Args)]
pub struct StoreFlags {
    /// The config that names the store
    #[arg(long, env = "WAFFO_BRIDGE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A SQLite file or a postgres:// URL [default: the config's, else waffo-bridge.db]
    #[arg(long, env = "WAFFO_BRIDGE_STORE", hide_env_values = true, value_name = "FILE|URL")]
    store: Option<String>,
    /// Refuse any log but this one, and create none [default: the config's]
    #[arg(long, env = "WAFFO_BRIDGE_LOG_ID", value_name = "ID")]
    log_id: Option<LogId>,
}

impl StoreFlags {
    pub fn address(&self) -> anyhow::Result<Address> {
        self.address_with(&self.config.as_deref().map(Config::load).transpose()?.unwrap_or_default())
    }

    /// The store and the log that the flags name, else the config's.
    pub fn address_with(&self, config: &Config) -> anyhow::Result<Address> {
        let location = match &self.store {
            Some(flag) => location(flag, Path::new("")).context("--store or WAFFO_BRIDGE_STORE")?,
            None => location(config.store.as_deref().unwrap_or(DEFAULT_STORE), &config.folder)?,
        };
        let configured =
            config.log_id.as_deref().map(str::parse).transpose().context("the config's log_id")?;
        Ok(Address { location, log_id: self.log_id.or(configured) })
    }
}

/// The key that a flag gives, as a file or as its text.
pub fn key<K>(flag: &str, role: &str, parse: fn(&[u8]) -> Result<K, KeyError>) -> anyhow::Result<K> {
    KeySource::new(flag, Path::new("")).load(role, parse)
}

/// Reads an RFC 3339 time, a UTC date, or an age such as `2h`.
pub fn time(text: &str) -> anyhow::Result<Timestamp> {
    time_or_span(text, DateTime::checked_sub_signed)
        .context("expected a time such as 2026-03-01T10:00:00Z, 2026-03-01 or 2h (ago)")
}

/// Like [`time`], but `7d` is a week from now.
pub fn time_ahead(text: &str) -> anyhow::Result<Timestamp> {
    time_or_span(text, DateTime::checked_add_signed)
        .context("expected a time such as 2026-03-01T10:00:00Z, 2026-03-01 or 7d (from now)")
}

fn time_or_span(
    text: &str,
    shift: fn(DateTime<Utc>, TimeDelta) -> Option<DateTime<Utc>>,
) -> Option<Timestamp> {
    let exact = text.parse::<DateTime<Utc>>().ok();
    let date = || Some(text.parse::<NaiveDate>().ok()?.and_time(NaiveTime::MIN).and_utc());
    let from_now = || shift(Utc::now(), TimeDelta::from_std(humantime::parse_duration(text).ok()?).ok()?);
    exact.or_else(date).or_else(from_now).map(waffo_proto::timestamp)
}

/// Reads `earliest`, `latest`, a time or a cursor.
pub fn place(text: &str) -> anyhow::Result<Start> {
    place::parse(text, |text| time(text).ok().map(clock::from_timestamp))
        .map(Start::from)
        .context("expected earliest, latest, a cursor, or a time such as 2026-03-01T10:00:00Z or 2h")
}

#[derive(clap::Args)]
pub struct Filters {
    /// Only this account (repeatable)
    #[arg(long = "account", value_name = "NAME", value_delimiter = ',')]
    pub accounts: Vec<String>,
    /// Only this kind, such as payment or refund (repeatable)
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    pub kinds: Vec<String>,
}

#[derive(clap::Args)]
pub struct TimeFlags {
    /// From this time on: 2026-03-01T10:00:00Z, 2026-03-01, or 2h (ago)
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    until: Option<Timestamp>,
}

impl TimeFlags {
    pub fn range(&self) -> Option<TimeRange> {
        Some(TimeRange { start_time: self.since, end_time: self.until })
    }
}

#[derive(clap::Args)]
pub struct Listing {
    /// The most rows to print, newest first
    #[arg(long, value_name = "N", default_value_t = 50)]
    pub limit: usize,
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
}
