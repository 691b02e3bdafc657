//! The choice between SQLite and PostgreSQL. Nothing above this module knows which it has.

use super::location::{Address, Location};
use super::log_id::LogId;
use super::migrations;
use super::postgres::{self};
use super::sql::Sql;
use super::sqlite::{self};
use crate::error::Result;

pub enum Database {
    Sqlite(sqlite::Database),
    Postgres(Box<postgres::Database>),
}

/// A database in this release's format.
pub struct Opened {
    pub writer: Box<Sql>,
    pub database: Database,
    pub log_id: LogId,
    /// It held no log before.
    pub is_new: bool,
}

impl Database {
    /// Creates and changes nothing unless the store holds the log that `address` expects.
    pub fn open(address: &Address) -> anyhow::Result<Opened> {
        let (database, mut writer): (_, Box<Sql>) = match &address.location {
            Location::Sqlite(path) => {
                let (sqlite, writer) = sqlite::Database::open(path, address.log_id)?;
                (Self::Sqlite(sqlite), writer)
            }
            Location::Postgres(url) => {
                let postgres = postgres::Database::new(*url.clone());
                let writer = Box::new(postgres.connection()?);
                (Self::Postgres(Box::new(postgres)), writer)
            }
        };
        let (log_id, is_new) = writer.transaction(|sql| {
            let found = database.find_log(sql)?;
            LogId::check(address.log_id, found)?;
            migrations::migrate(sql)?;
            Ok((LogId::of(sql)?, found.is_none()))
        })?;
        Ok(Opened { database, writer, log_id, is_new })
    }

    /// The log that one of this database's connections leads to, if it has any.
    pub fn find_log(&self, sql: &mut Sql) -> Result<Option<LogId>> {
        let count = match self {
            Self::Sqlite(_) => "SELECT COUNT(*) FROM sqlite_schema WHERE name = 'settings'",
            Self::Postgres(_) => "SELECT COUNT(to_regclass('waffo_bridge.settings'))",
        };
        (sql.one::<i64>(count, vec![])? > 0).then(|| LogId::of(sql)).transpose()
    }

    /// Whether a reader may start.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Sqlite(sqlite) => sqlite.check(),
            Self::Postgres(_) => Ok(()),
        }
    }

    pub fn reader(&self) -> Result<Box<Sql>> {
        match self {
            Self::Sqlite(sqlite) => sqlite.reader(),
            Self::Postgres(postgres) => Ok(Box::new(postgres.connection()?)),
        }
    }
}
