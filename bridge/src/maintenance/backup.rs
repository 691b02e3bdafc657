//! Copies a SQLite store: while it is live into another file, or once stopped into PostgreSQL.

use std::path::Path;

use anyhow::{Context, ensure};

use crate::db::sqlite::files::Files;
use crate::db::sqlite::{Sqlite, offline, snapshot};
use crate::db::{Address, Database, Location, LogId, Setting, Sql, migrations};
use crate::error::Error;
use crate::log;
use crate::store_format::MIGRATIONS;

/// Blocks, and returns how many events the copy holds. If a log is `expected`, the source must hold it.
pub fn copy(
    source: &Path,
    expected: Option<LogId>,
    target: &Location,
    progress: impl FnMut(&str, usize),
) -> anyhow::Result<u64> {
    ensure!(source.is_file(), "there is no store at {}", source.display());
    let copied = match target {
        Location::Sqlite(path) => to_file(source, expected, path),
        Location::Postgres(_) => to_postgres(source, expected, target, progress),
    };
    copied.with_context(|| format!("cannot copy {} to {target}", source.display()))
}

fn to_file(source: &Path, expected: Option<LogId>, target: &Path) -> anyhow::Result<u64> {
    ensure!(!target.exists(), "that file exists, and a backup never overwrites");
    let mut source =
        offline::inspect(&Files::of(source)?, expected)?.context("it is not a waffo-bridge store")?;
    check_not_half_upgraded(&mut source)?;
    snapshot::write(&source.connection, &Files::of(target)?, |copy| {
        Ok(log::length(&mut Sqlite::open(copy, "")?)?)
    })
}

pub(super) fn check_not_half_upgraded(sql: &mut Sql) -> anyhow::Result<()> {
    ensure!(!migrations::is_under_way(sql)?, "it is half-way through an upgrade, which `serve` will finish");
    Ok(())
}

/// One transaction, so a copy that fails leaves the database empty.
pub(super) fn to_postgres(
    source: &Path,
    expected: Option<LogId>,
    target: &Location,
    mut progress: impl FnMut(&str, usize),
) -> anyhow::Result<u64> {
    let mut from = Database::open(
        &Address { location: Location::Sqlite(source.to_owned()), log_id: expected },
        &MIGRATIONS,
    )?;
    let mut to = Database::open(&target.into(), &MIGRATIONS)?.writer;
    let mut tables = offline::tables(&mut *from.writer)?;
    tables.retain(|table| table != migrations::TABLE);
    Ok(to.transaction(|to| {
        Setting::clear_all(to)?;
        for table in &tables {
            if to.one::<i64>(
                &format!("SELECT COUNT(*) FROM (SELECT 1 FROM {table} LIMIT 1) AS any_row"),
                vec![],
            )? > 0
            {
                return Err(Error::unavailable("the database is not empty"));
            }
        }
        for table in &tables {
            offline::read_table(source, table, |columns, rows| {
                progress(table, rows.len());
                to.execute_in_bulk(&format!("INSERT INTO {table} ({columns}) VALUES ROWS"), rows)
            })?;
        }
        log::length(to)
    })?)
}
