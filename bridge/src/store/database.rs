//! The choice between SQLite and PostgreSQL. Nothing above this module knows which it has.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::error::Result;
use super::groups::upkeep;
use super::sql::Sql;
use super::{migrations, postgres, sqlite};

/// Where a store is. Its `Display` leaves out any password.
#[derive(Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<postgres::Url>),
}

impl Location {
    /// Relative paths start from `folder`.
    pub fn parse(text: &str, folder: &Path) -> anyhow::Result<Self> {
        if text.starts_with("postgres://") || text.starts_with("postgresql://") {
            let url = postgres::Url::parse(text, folder).context("cannot use the store's URL")?;
            return Ok(Self::Postgres(Box::new(url)));
        }
        // Either could hold a password, and must not become a file's name.
        let connection_string = text.contains("://") || text.contains("password=");
        ensure!(!connection_string && !text.is_empty(), "the store must be a file or a postgres:// URL");
        Ok(Self::Sqlite(folder.join(text)))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(url) => url.fmt(f),
        }
    }
}

pub enum Database {
    Sqlite(sqlite::Database),
    Postgres(Box<postgres::Database>),
}

impl Database {
    /// Returns the database in this release's format, and the connection to write it with.
    pub fn open(location: &Location) -> anyhow::Result<(Self, Box<Sql>)> {
        let database = match location {
            Location::Sqlite(path) => Self::Sqlite(sqlite::Database::open(path)?),
            Location::Postgres(url) => Self::Postgres(Box::new(postgres::Database::new(*url.clone()))),
        };
        let mut writer = match &database {
            Self::Sqlite(sqlite) => sqlite.writer()?,
            Self::Postgres(postgres) => Box::new(postgres.connection()?),
        };
        writer.transaction(migrations::migrate)?;
        if matches!(database, Self::Sqlite(_)) {
            writer.transaction(upkeep::forget_members)?;
        }
        Ok((database, writer))
    }

    pub fn reader(&self) -> Result<Box<Sql>> {
        match self {
            Self::Sqlite(sqlite) => sqlite.reader(),
            Self::Postgres(postgres) => Ok(Box::new(postgres.connection()?)),
        }
    }
}
