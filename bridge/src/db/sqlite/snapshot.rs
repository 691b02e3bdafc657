//! Copies one consistent state of a store, live or not, into a new file.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, ensure};
use rusqlite::{Connection, OpenFlags};

use super::files::{self, Files};
use super::header::Header;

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
    let verdict: String = store.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))?;
    ensure!(verdict == "ok", "it is damaged: {verdict}");
    Ok(())
}

/// SQLite would read what is missing of a last page as zeros. Call this before SQLite opens the file:
/// closing any handle on it drops the process's locks.
pub fn check_length(path: &Path) -> anyhow::Result<()> {
    let size = files::size(path)?;
    let page_size = (size > 0)
        .then(|| Header::read(&File::open(path)?))
        .transpose()?
        .and_then(|header| header.page_size());
    ensure!(page_size.is_none_or(|page_size| size.is_multiple_of(page_size)), "it is cut short");
    Ok(())
}
