//! Looks into and copies store files that this process is not serving.

use std::fs::File;
use std::path::Path;

use anyhow::ensure;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::{Connection, OpenFlags};

use super::connection::{Sqlite, values};
use super::files::{self, Files};
use super::header::Header;
use crate::db::log_id::LogId;
use crate::db::migrations;
use crate::db::sql::{Params, Sql};
use crate::error::Result;

/// Opens a store without changing it, if there is one. The file may be another program's, a newer release's,
/// or a copy beside the `-wal` of what it overwrote.
pub fn inspect(files: &Files, expected: Option<LogId>) -> anyhow::Result<Option<Sqlite>> {
    let mut store = open_with_own_wal(files)?;
    let mut found = None;
    if let Some(sql) = &mut store
        && let tables @ [_, ..] = &tables(sql)?[..]
    {
        ensure!(tables.iter().any(|name| name == migrations::TABLE), "it is another program's database");
        migrations::applied(sql)?;
        found = Some(LogId::of(sql)?);
    }
    LogId::check(expected, found)?;
    Ok(found.and(store))
}

fn open_with_own_wal(files: &Files) -> anyhow::Result<Option<Sqlite>> {
    let is_empty = files::size(&files.main)? == 0;
    if files::size(&files.wal())? == 0 {
        return Ok((!is_empty).then(|| Sqlite::open(&files.main, "")).transpose()?);
    }
    let wal = files.wal();
    let advice = "Use `waffo-bridge restore`, which keeps that file aside";
    // SQLite would delete the log, which may be all that is left of the store.
    ensure!(!is_empty, "it is missing or empty, but {} is left of it. {advice}", wal.display());
    let stray = format!(
        "{} belongs to a store that this file was copied over, and would corrupt it. {advice}",
        wal.display()
    );
    let header = Header::read(&File::open(&files.main)?)?;
    ensure!(header.uses_wal(), stray);
    let store = Sqlite::open(&files.main, "")?;
    store.leave_files_on_close()?;
    ensure!(header.fits_wal(&store.connection)?, stray);
    Ok(Some(store))
}

/// Reads the main file alone, whatever lies beside it.
pub fn open_without_wal(files: &Files) -> Result<Sqlite> {
    let path = percent_encode(files.main.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Ok(Connection::open_with_flags(format!("file:{path}?immutable=1"), flags)?.into())
}

/// Makes a closed store one file, whose header tells that no `-wal` belongs to it.
pub fn detach_wal(path: &Path) -> anyhow::Result<()> {
    let store = Sqlite::open(path, "")?;
    let mode: String = store.connection.query_row("PRAGMA journal_mode = DELETE", [], |row| row.get(0))?;
    ensure!(mode == "delete", "{} is still open", path.display());
    Ok(())
}

pub fn tables(sql: &mut Sql) -> Result<Vec<String>> {
    sql.all("SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'", vec![])
}

/// Passes every row of a table to `take`, a few at a time, with the names of their columns.
pub fn read_table(
    path: &Path,
    table: &str,
    mut take: impl FnMut(&str, Vec<Params>) -> Result<()>,
) -> Result<()> {
    let store = Sqlite::open(path, "")?;
    let mut statement = store.connection.prepare(&format!("SELECT * FROM {table}"))?;
    let columns = Vec::from_iter(statement.column_names()).join(", ");
    let mut rows = statement.query_map([], values)?.peekable();
    while rows.peek().is_some() {
        take(&columns, rows.by_ref().take(64).collect::<rusqlite::Result<_>>()?)?;
    }
    Ok(())
}
