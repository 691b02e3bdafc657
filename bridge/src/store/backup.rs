//! Copies a SQLite store: while it is live into another file, or once stopped into PostgreSQL.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};

use super::database::{Database, Location};
use super::error::Error;
use super::{cursor, migrations, sqlite};

/// Blocks, and returns how many events the copy holds.
pub fn copy(source: &Path, target: &Location, progress: impl FnMut(&str, usize)) -> anyhow::Result<i64> {
    ensure!(source.is_file(), "there is no store at {}", source.display());
    let copied = match target {
        Location::Sqlite(path) => to_file(source, path),
        Location::Postgres(_) => to_postgres(source, target, progress),
    };
    copied.with_context(|| format!("cannot copy {} to {target}", source.display()))
}

/// The copy gets its name only once it is whole and synced.
fn to_file(source: &Path, target: &Path) -> anyhow::Result<i64> {
    ensure!(!target.exists(), "that file exists, and a backup never overwrites");
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    let events = sqlite::snapshot(source, draft.path())?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(target)?;
    File::open(folder)?.sync_all()?;
    Ok(events)
}

/// One transaction, so a copy that fails leaves the database empty.
fn to_postgres(
    source: &Path,
    target: &Location,
    mut progress: impl FnMut(&str, usize),
) -> anyhow::Result<i64> {
    let (_lock, mut from) = Database::open(&Location::Sqlite(source.to_owned()))?;
    let (_, mut to) = Database::open(target)?;
    let mut tables = sqlite::tables(&mut *from)?;
    tables.retain(|table| table != migrations::TABLE);
    Ok(to.transaction(|to| {
        to.execute("DELETE FROM settings", vec![])?;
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
            sqlite::read_table(source, table, |rows| {
                progress(table, rows.len());
                to.execute_in_bulk(&format!("INSERT INTO {table} VALUES ROWS"), rows)
            })?;
        }
        cursor::head(to)
    })?)
}
