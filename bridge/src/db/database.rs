//! The choice between SQLite and PostgreSQL. Nothing above this module knows which it has.

use anyhow::{Context, ensure};

use super::location::{Address, Location};
use super::log_id::LogId;
use super::migrations::{self, Migrations};
use super::sql::Sql;
use super::{postgres, sqlite};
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
    pub fn open(address: &Address, migrations: &Migrations) -> anyhow::Result<Opened> {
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
        let (log_id, is_new) = migrations::migrate(&mut *writer, migrations, address.log_id)?;
        Ok(Opened { database, writer, log_id, is_new })
    }

    /// Connects to a store as it is, running or not, and creates and upgrades nothing.
    pub fn inspect(address: &Address) -> anyhow::Result<Box<Sql>> {
        match &address.location {
            Location::Sqlite(path) => {
                ensure!(path.is_file(), "there is no such file");
                sqlite::snapshot::check_length(path)?;
                let store = sqlite::offline::inspect(&sqlite::files::Files::of(path)?, address.log_id)?;
                Ok(Box::new(store.context("it is empty")?))
            }
            Location::Postgres(url) => {
                let mut sql: Box<Sql> = Box::new(postgres::Database::new(*url.clone()).connection()?);
                ensure!(sql.has_table(migrations::TABLE)?, "it is not a waffo-bridge store");
                LogId::check(address.log_id, LogId::find(&mut *sql)?)?;
                Ok(sql)
            }
        }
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
