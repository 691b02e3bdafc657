//! SQLite as a store: one file, one process, a write-ahead log synced at every commit.

mod connection;
pub mod files;
mod header;
pub mod offline;

use std::fs::File;
use std::path::Path;

use anyhow::{bail, ensure};

use self::connection::Sqlite;
use self::files::Files;
use self::header::Stamp;
use super::error::Result;
use super::log_id::LogId;
use super::sql::Sql;
use crate::private_file;

/// A typical row is 2 KB, which would leave half of a 4 KB page empty. A statement of several rows keeps a
/// journal of its own, which would spill into a file but for `temp_store`.
const WRITER: &str = "PRAGMA page_size = 8192; PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY;
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -10000;
    PRAGMA wal_autocheckpoint = 2000; PRAGMA journal_size_limit = 67108864; PRAGMA secure_delete = ON;";
const READER: &str = "PRAGMA query_only = ON; PRAGMA cache_size = -1000;";

/// A store file that this process alone may write, for as long as this value lives.
pub struct Database {
    files: Files,
    _main: File,
    _lock: File,
}

impl Database {
    /// Returns the connection to write with, too.
    pub fn open(path: &Path, expected: Option<LogId>) -> anyhow::Result<(Self, Box<Sql>)> {
        let files = Files::of(path)?;
        ensure!(!files.main.is_dir(), "it is a folder");
        if let Ok(notice) = std::fs::read_to_string(files.notice()) {
            bail!("{} To go on with it as it is, delete {}", notice.trim(), files.notice().display());
        }
        // A store that is refused does not even get a lock file.
        if !files.lock_file().exists() {
            offline::inspect(&files, expected)?;
        }
        let lock = files.lock()?;
        offline::inspect(&files, expected)?;

        // SQLite gives its side files the permissions of this one.
        private_file::open_or_create(&files.main)?;
        let main = File::open(&files.main)?;
        let writer = Sqlite::open(&files.main, WRITER)?;
        Stamp::renew(&writer.0, &main)?;
        Ok((Self { files, _main: main, _lock: lock }, Box::new(writer)))
    }

    pub fn reader(&self) -> Result<Box<Sql>> {
        Ok(Box::new(Sqlite::open(&self.files.main, READER)?))
    }
}
