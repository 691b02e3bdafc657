//! SQLite as a [`Driver`]: one file, one process, a write-ahead log synced at every commit.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, OpenFlags};

use super::error::{Error, Result};
use super::sql::{Driver, Params, Row, Sql, Value};
use super::{cursor, migrations};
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
        let tables = tables(sql)?;
        if !tables.is_empty() {
            ensure!(tables.iter().any(|name| name == migrations::TABLE), "it is another program's database");
            migrations::applied(sql)?;
        }
        // A typical row is 2 KB, which would leave half of a 4 KB page empty.
        connection.0.execute_batch("PRAGMA page_size = 8192; PRAGMA journal_mode = WAL;")?;
        Ok(Self { path, _lock: lock })
    }

    pub fn writer(&self) -> Result<Box<Sql>> {
        // A statement of several rows keeps a journal of its own, which would otherwise spill into a file.
        const SETUP: &str = "PRAGMA temp_store = MEMORY;
            PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -10000;
            PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 67108864; PRAGMA secure_delete = ON;";
        Ok(Box::new(Sqlite::open(&self.path, SETUP)?))
    }

    pub fn reader(&self) -> Result<Box<Sql>> {
        Ok(Box::new(Sqlite::open(&self.path, "PRAGMA query_only = ON; PRAGMA cache_size = -1000;")?))
    }
}

pub fn tables(sql: &mut Sql) -> Result<Vec<String>> {
    sql.all("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'", vec![])
}

/// Writes one consistent state of a store, live or not, into an empty file. Returns its number of events.
pub fn snapshot(source: &Path, target: &Path) -> anyhow::Result<i64> {
    let mut source = Sqlite::open(source, "")?;
    ensure!(
        tables(&mut source)?.iter().any(|name| name == migrations::TABLE),
        "it is not a waffo-bridge store"
    );
    source.0.execute("VACUUM INTO ?1", [target.to_str().context("the file's name is not UTF-8")?])?;
    Ok(cursor::head(&mut Sqlite::open(target, "")?)?)
}

/// Passes every row of a table to `take`, a few at a time.
pub fn read_table(path: &Path, table: &str, mut take: impl FnMut(Vec<Params>) -> Result<()>) -> Result<()> {
    let connection = Sqlite::open(path, "")?.0;
    let mut statement = connection.prepare(&format!("SELECT * FROM {table}"))?;
    let mut rows = statement.query_map([], values)?.peekable();
    while rows.peek().is_some() {
        take(rows.by_ref().take(64).collect::<rusqlite::Result<_>>()?)?;
    }
    Ok(())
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
        let read = |row: &rusqlite::Row| values(row).map(|values| Row(values.into_iter()));
        let run = |params: &Params| statement.query_map(rusqlite::params_from_iter(params), read)?.collect();
        Ok(runs.iter().map(run).collect::<rusqlite::Result<_>>()?)
    }

    /// A statement of several rows would first copy each page that it changes.
    fn bulk_sizes(&self) -> &'static [usize] {
        &[1]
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

    fn size(&mut self) -> Result<i64> {
        (self as &mut Sql)
            .one("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size", vec![])
    }

    fn purge(&mut self, table: &str) -> Result<()> {
        // Deleting rows moves others and can leave copies in the slack of pages. Freed pages are zeroed.
        let rewrite = format!(
            "CREATE TEMPORARY TABLE kept AS SELECT * FROM {table}; DELETE FROM {table};
             INSERT INTO {table} SELECT * FROM kept; DROP TABLE kept;"
        );
        self.0.execute_batch("PRAGMA temp_store = FILE")?;
        let rewritten = (self as &mut Sql).transaction(|sql| sql.run_migration(&rewrite));
        self.0.execute_batch("PRAGMA temp_store = MEMORY")?;
        rewritten?;
        // This waits for readers, and intake waits for it, so it gives up early.
        self.0.busy_timeout(Duration::from_secs(2))?;
        let blocked: bool = self.0.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if blocked {
            Err(Error::unavailable("a long read, such as a backup, keeps old pages on disk; try again"))
        } else {
            Ok(())
        }
    }
}

fn values(row: &rusqlite::Row) -> rusqlite::Result<Params<'static>> {
    let columns = row.as_ref().column_count();
    // Collecting `Result`s would grow the row several times over.
    let mut values = Vec::with_capacity(columns);
    for column in 0..columns {
        values.push(owned(row.get_ref(column)?));
    }
    Ok(values)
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
