//! One SQLite connection as a [`Driver`].

use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::guard::FileGuard;
use crate::db::sql::{Driver, Engine, Params, Row, Sql, Value, params};
use crate::error::{Error, Outage, Result};

/// How long emptying the `-wal` waits for readers, while intake waits for it.
const PATIENCE_WHEN_ASKED: Duration = Duration::from_secs(2);
const PATIENCE_IN_PASSING: Duration = Duration::from_millis(5);
const PAGES_PER_SHRINK: i64 = 64;

pub struct Sqlite {
    pub connection: Connection,
    /// Only the writer of a store that is being served has one.
    pub(super) guard: Option<FileGuard>,
}

impl From<Connection> for Sqlite {
    fn from(connection: Connection) -> Self {
        Self { connection, guard: None }
    }
}

impl Drop for Sqlite {
    /// The files under those names may be somebody else's by now.
    fn drop(&mut self) {
        if self.guard.as_mut().is_some_and(|guard| guard.check().is_err()) {
            let _ = self.leave_files_on_close();
        }
    }
}

impl Sqlite {
    pub fn open(path: &Path, setup: &str) -> Result<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.execute_batch(setup)?;
        Ok(connection.into())
    }

    /// For work whose journal or sorting would not fit in memory.
    fn allow_temporary_files(&self, allowed: bool) -> Result<()> {
        Ok(self.connection.pragma_update(None, "temp_store", if allowed { "FILE" } else { "MEMORY" })?)
    }

    /// Returns whether it did.
    fn empty_wal(&mut self, patience: Duration) -> Result<bool> {
        let guard = self.guard.as_mut().ok_or_else(|| Error::unavailable("only the writer can do that"))?;
        guard.check()?;
        self.connection.busy_timeout(patience)?;
        let is_blocked = guard.checkpoint(&self.connection, "TRUNCATE");
        self.connection.busy_timeout(PATIENCE_WHEN_ASKED)?;
        Ok(!is_blocked?)
    }

    /// Otherwise the last connection to close folds the `-wal` into the main file, and deletes it.
    pub(super) fn leave_files_on_close(&self) -> Result<()> {
        self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(())
    }
}

impl Driver for Sqlite {
    fn run_each(&mut self, statement: &str, runs: &[Params]) -> Result<Vec<Vec<Row>>> {
        let mut statement = self.connection.prepare_cached(&statement.replace('$', "?"))?;
        let read = |row: &rusqlite::Row| values(row).map(|values| Row(values.into_iter()));
        let run = |params: &Params| statement.query_map(rusqlite::params_from_iter(params), read)?.collect();
        Ok(runs.iter().map(run).collect::<rusqlite::Result<_>>()?)
    }

    fn run_each_soon(&mut self, statement: &str, runs: &[Params]) -> Result<()> {
        let mut statement = self.connection.prepare_cached(&statement.replace('$', "?"))?;
        for params in runs {
            let mut rows = statement.query(rusqlite::params_from_iter(params))?;
            while rows.next()?.is_some() {}
        }
        Ok(())
    }

    /// A statement of several rows would first copy each page that it changes.
    fn bulk_sizes(&self) -> &'static [usize] {
        &[1]
    }

    fn engine(&self) -> Engine {
        Engine::Sqlite
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        (self as &mut Sql).one("SELECT COUNT(*) FROM sqlite_schema WHERE name = $1", params![name])
    }

    fn run_script(&mut self, script: &str) -> Result<()> {
        Ok(self.connection.execute_batch(script)?)
    }

    fn set_migrating(&mut self, is_migrating: bool) -> Result<()> {
        self.allow_temporary_files(is_migrating)
    }

    /// This also turns `auto_vacuum` on, which SQLite can do to an existing file in no other way.
    fn compact(&mut self) -> Result<()> {
        tracing::info!("compacting the store");
        self.empty_wal(PATIENCE_WHEN_ASKED)?;
        if let Err(error) = self.connection.execute_batch("VACUUM") {
            tracing::warn!(%error, "cannot compact the store; it is whole, and new events will fill the free room");
        }
        self.empty_wal(PATIENCE_WHEN_ASKED).map(drop)
    }

    fn begin(&mut self) -> Result<()> {
        self.guard.as_mut().map_or(Ok(()), FileGuard::check)?;
        self.run_each("BEGIN IMMEDIATE", &[vec![]]).map(drop)
    }

    fn commit(&mut self) -> Result<()> {
        self.run_each("COMMIT", &[vec![]])?;
        self.guard.as_mut().map_or(Ok(()), |guard| guard.after_commit(&self.connection))
    }

    fn roll_back(&mut self) {
        // After a full disk or an I/O error, SQLite has rolled back already and this fails harmlessly.
        let _ = self.connection.execute_batch("ROLLBACK");
    }

    fn rescue(&mut self) {
        if let Some(guard) = &mut self.guard {
            guard.rescue(&self.connection);
        }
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
        self.allow_temporary_files(true)?;
        let rewritten = (self as &mut Sql).transaction(|sql| sql.run_script(&rewrite));
        self.allow_temporary_files(false)?;
        rewritten?;
        if self.empty_wal(PATIENCE_WHEN_ASKED)? {
            Ok(())
        } else {
            Err(Error::unavailable("a long read, such as a backup, keeps old pages on disk; try again"))
        }
    }

    fn drop_old_pages(&mut self) -> Result<bool> {
        self.empty_wal(PATIENCE_IN_PASSING)
    }

    fn shrink(&mut self) -> Result<bool> {
        let sql = self as &mut Sql;
        let counts = "SELECT freelist_count, page_count FROM pragma_freelist_count, pragma_page_count";
        let (free, all): (i64, i64) = sql.one(counts, vec![])?;
        // New events would soon fill a tenth again.
        if free <= PAGES_PER_SHRINK.max(all / 10) {
            return Ok(false);
        }
        sql.execute(&format!("PRAGMA incremental_vacuum({PAGES_PER_SHRINK})"), vec![])?;
        Ok(sql.one::<(i64, i64)>(counts, vec![])?.1 < all)
    }
}

pub(super) fn values(row: &rusqlite::Row) -> rusqlite::Result<Params<'static>> {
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
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt) => Self::Unavailable(Outage::Corrupt),
            _ => Self::unavailable(error),
        }
    }
}
