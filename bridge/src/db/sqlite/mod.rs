//! SQLite as a store: one file, one process, a write-ahead log synced at every commit.

mod connection;
pub mod files;
mod guard;
mod header;
pub mod offline;
mod open_files;
pub mod snapshot;
mod wal;

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{bail, ensure};

pub use self::connection::Sqlite;
use self::files::Files;
use self::guard::FileGuard;
use self::header::Stamp;
use self::open_files::OpenFiles;
use super::log_id::LogId;
use super::sql::Sql;
use crate::error::Result;
use crate::private_file;

/// A statement of several rows keeps a journal of its own, which would spill into a file but for `temp_store`.
const WRITER: &str = "PRAGMA journal_mode = WAL; PRAGMA temp_store = MEMORY;
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -6000;
    PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = 67108864; PRAGMA secure_delete = ON;";
const READER: &str = "PRAGMA query_only = ON; PRAGMA cache_size = -1000;";
/// Even reading needs a `-shm` file. The lock file holds room for it, so that a store can be opened on a full disk.
const ROOM_TO_OPEN: u64 = 64 << 10;

/// A store file that this process alone may write, for as long as this value lives.
pub struct Database {
    open: Arc<OpenFiles>,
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
        let keep_room = |bytes: u64| _ = lock.write_all_at(&vec![0; bytes.min(ROOM_TO_OPEN) as usize], 0);
        let room = lock.metadata()?.len();
        lock.set_len(0)?;
        offline::inspect(&files, expected).inspect_err(|_| keep_room(room))?;

        // SQLite gives its side files the permissions of this one.
        private_file::open_or_create(&files.main)?;
        let main = File::open(&files.main)?;
        // Pages of 4 KB would leave more room unused, and split more bodies.
        let mut writer = Sqlite::open(&files.main, "PRAGMA page_size = 8192")?;
        // This lets the file give free pages back when asked. Setting it writes, even where it is set already.
        if writer.connection.pragma_query_value(None, "auto_vacuum", |row| row.get::<_, u8>(0))? == 0 {
            writer.connection.pragma_update(None, "auto_vacuum", "INCREMENTAL")?;
        }
        writer.connection.execute_batch(WRITER)?;
        let stamp = Stamp::renew(&writer.connection, &main)?;
        keep_room(ROOM_TO_OPEN);
        let open = Arc::new(OpenFiles::new(path, files, main, lock)?);
        writer.guard = Some(FileGuard::new(open.clone(), stamp, &writer.connection)?);
        Ok((Self { open }, Box::new(writer)))
    }

    /// Fails once the files are no longer those that were opened.
    pub fn check(&self) -> Result<()> {
        self.open.check()
    }

    pub fn reader(&self) -> Result<Box<Sql>> {
        let reader = Sqlite::open(&self.open.files.main, READER)?;
        // That is for the writer, which knows whether it is safe.
        reader.leave_files_on_close()?;
        Ok(Box::new(reader))
    }
}
