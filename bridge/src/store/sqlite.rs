//! SQLite as a [`Driver`]: one file, one process, a write-ahead log synced at every commit.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, OpenFlags};

use super::error::{Error, Result};
use super::migrations;
use super::sql::{Driver, Params, Row, Sql, Value};
use crate::private_file;

/// A store file that this process alone may write, for as long as this value lives.
pub struct Database {
    path: PathBuf,
    _lock: File,
}

impl Database {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        // SQLite gives its side files the permissions of this one.
        if !path.is_file() {
            private_file::open_or_create(path)?;
        }
        let path = path.canonicalize()?;
        let lock = private_file::open_or_create(&path.with_added_extension("lock"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("it is in use by another process"),
            locked => locked.context("cannot lock it")?,
        }

        // Look before changing anything: the file may be another program's, or a newer release's.
        let mut connection = Sqlite::open(&path, "")?;
        let sql: &mut Sql = &mut connection;
        let tables: Vec<String> = sql.all("SELECT name FROM sqlite_schema WHERE type = 'table'", vec![])?;
        if !tables.is_empty() {
            ensure!(tables.iter().any(|name| name == migrations::TABLE), "it is another program's database");
            migrations::applied(sql)?;
        }
        // A typical row is 2 KB, which would leave half of a 4 KB page empty.
        connection.0.execute_batch("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL;")?;
        Ok(Self { path, _lock: lock })
    }

    pub fn writer(&self) -> Result<Box<Sql>> {
        const SETUP: &str = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -12000;
            PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 67108864;";
        Ok(Box::new(Sqlite::open(&self.path, SETUP)?))
    }

    pub fn reader(&self) -> Result<Box<Sql>> {
        Ok(Box::new(Sqlite::open(&self.path, "PRAGMA query_only = ON; PRAGMA cache_size = -1000;")?))
    }
}

struct Sqlite(Connection);

impl Sqlite {
    fn open(path: &Path, setup: &str) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(setup)?;
        Ok(Self(connection))
    }
}

impl Driver for Sqlite {
    fn run_each(&mut self, statement: &str, runs: &[Params]) -> Result<Vec<Vec<Row>>> {
        let mut statement = self.0.prepare_cached(&statement.replace('$', "?"))?;
        let columns = statement.column_count();
        let read = |row: &rusqlite::Row| {
            let values: rusqlite::Result<Vec<_>> =
                (0..columns).map(|column| row.get_ref(column).map(owned)).collect();
            values.map(|values| Row(values.into_iter()))
        };
        let run = |params: &Params| statement.query_map(rusqlite::params_from_iter(params), read)?.collect();
        Ok(runs.iter().map(run).collect::<rusqlite::Result<_>>()?)
    }

    fn run_migration(&mut self, script: &str) -> Result<()> {
        Ok(self.0.execute_batch(script)?)
    }

    fn begin(&mut self) -> Result<()> {
        self.run_each("BEGIN IMMEDIATE", &[vec![]]).map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.run_each("COMMIT", &[vec![]]).map(drop)
    }

    fn roll_back(&mut self) {
        // After a full disk or an I/O error, SQLite has rolled back already and this fails harmlessly.
        let _ = self.0.execute_batch("ROLLBACK");
    }
}

fn owned(value: ValueRef) -> Value<'static> {
    match value {
        ValueRef::Integer(integer) => Value::Integer(integer),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => bytes.to_vec().into(),
        ValueRef::Null | ValueRef::Real(_) => Value::Null,
    }
}

impl rusqlite::ToSql for Value<'_> {
    fn to_sql(&self, parameter: Assign) -> rusqlite::Result<()> {
        let value = match self {
            Value::Null => ValueRef::Null,
            Value::Integer(integer) => ValueRef::Integer(*integer),
            Value::Text(text) => ValueRef::Text(text.as_bytes()),
            Value::Bytes(bytes) => ValueRef::Blob(bytes),
        };
        value.to_sql(parameter)
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::unavailable(error)
    }
}
