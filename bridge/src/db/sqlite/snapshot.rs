//! Copies one consistent state of a store, live or not, into a new file.

use std::path::Path;

use anyhow::{Context, ensure};
use rusqlite::{Connection, OpenFlags};

use super::files::{self, Files};

/// The copy gets its name only once it is whole, synced, and has passed `check`, whose result is returned.
pub fn write<T>(
    source: &Connection,
    target: &Files,
    check: impl FnOnce(&Path) -> anyhow::Result<T>,
) -> anyhow::Result<T> {
    let draft = tempfile::NamedTempFile::new_in(target.folder())?;
    // The copy inherits this. Without it, a table's first page keeps copies of the rows that outgrew it.
    source.pragma_update(None, "secure_delete", true)?;
    source.execute("VACUUM INTO ?1", [draft.path().to_str().context("the file's name is not UTF-8")?])?;
    let checked = check(draft.path())?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(&target.main)?;
    target.sync_folder()?;
    Ok(checked)
}

/// Reads every page, and compares every index with its table.
pub fn check_whole(path: &Path) -> anyhow::Result<()> {
    let store = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    // SQLite would read what is missing of a last page as zeros.
    let page_size: u32 = store.pragma_query_value(None, "page_size", |row| row.get(0))?;
    ensure!(files::size(path)?.is_multiple_of(page_size.into()), "it is cut short");
    let verdict: String = store.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    ensure!(verdict == "ok", "it is damaged: {verdict}");
    Ok(())
}
