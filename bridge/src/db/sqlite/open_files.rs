//! The files of a store that is open, and whether their names still lead to them.
//!
//! SQLite goes on writing to a file that has been deleted or renamed, and reports every commit as durable.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::files::Files;
use crate::error::{Error, Result};

/// Must outlive every connection: closing any descriptor of a file drops all of SQLite's locks on it.
pub struct OpenFiles {
    pub files: Files,
    pub main: OpenFile,
    pub wal: OpenFile,
    pub shm: OpenFile,
    /// The path that the operator gave, which may lead through a link that can be changed.
    configured: PathBuf,
    lock: Mutex<File>,
    /// The first harm that was seen. It stands until the process ends, even if a file is put back.
    loss: OnceLock<Error>,
}

pub struct OpenFile {
    pub file: File,
    /// What an error calls it. Anybody may read those at `/readyz`, so it is no path.
    role: &'static str,
    path: PathBuf,
    identity: (u64, u64),
    largest_size: AtomicU64,
}

impl OpenFiles {
    /// SQLite must have the store open, so that all its files exist.
    pub fn new(configured: &Path, files: Files, main: File, lock: File) -> io::Result<Self> {
        Ok(Self {
            main: OpenFile::new("file", files.main.clone(), main)?,
            wal: OpenFile::new("-wal file", files.wal(), File::open(files.wal())?)?,
            shm: OpenFile::new("-shm file", files.shm(), File::open(files.shm())?)?,
            configured: std::path::absolute(configured)?,
            lock: Mutex::new(lock),
            loss: OnceLock::new(),
            files,
        })
    }

    /// Whether a connection may be opened or used.
    pub fn check(&self) -> Result<()> {
        if let Some(loss) = self.loss.get() {
            return Err(loss.clone());
        }
        let checks = || {
            self.check_main_name()?;
            self.wal.check_name()?;
            self.shm.check_name()?;
            // SQLite maps this one into memory, where touching a part that was cut off kills the process.
            self.shm.check_size()?;
            self.keep_lock()
        };
        self.remember(checks())
    }

    pub fn remember(&self, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(loss @ Error::Displaced(_)) => Err(self.loss.get_or_init(|| loss).clone()),
            other => other,
        }
    }

    pub fn loss(&self) -> Option<&Error> {
        self.loss.get()
    }

    pub fn check_main_name(&self) -> Result<()> {
        self.main.check_name()?;
        if self.configured == self.main.path { Ok(()) } else { self.main.check_is_at(&self.configured) }
    }

    /// People delete lock files. That does no harm if this process makes the next one.
    fn keep_lock(&self) -> Result<()> {
        let mut lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        if identity_at(&self.files.lock_file())? != Some(identity(&lock.metadata()?)) {
            let lost =
                |cause| format!("the store's .lock file was deleted, and cannot be taken again: {cause}");
            *lock = self.files.lock().map_err(|cause| Error::Displaced(lost(cause)))?;
            tracing::warn!("the store's .lock file was deleted or replaced; took it again");
        }
        Ok(())
    }
}

impl OpenFile {
    fn new(role: &'static str, path: PathBuf, file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        Ok(Self { file, role, path, identity: identity(&metadata), largest_size: metadata.len().into() })
    }

    pub fn check_name(&self) -> Result<()> {
        self.check_is_at(&self.path)
    }

    fn check_is_at(&self, path: &Path) -> Result<()> {
        match identity_at(path)? {
            None => Err(self.was("deleted or moved")),
            Some(found) if found != self.identity => Err(self.was("replaced")),
            Some(_) => Ok(()),
        }
    }

    pub fn may_shrink_to(&self, size: u64) {
        self.largest_size.fetch_min(size, Relaxed);
    }

    /// Fails if it has shrunk unannounced. Returns its size.
    pub fn check_size(&self) -> Result<u64> {
        // Read first, or another thread could note a later, larger size in between.
        let largest = self.largest_size.load(Relaxed);
        let size = self.file.metadata()?.len();
        self.largest_size.fetch_max(size, Relaxed);
        if size < largest { Err(self.overwritten()) } else { Ok(size) }
    }

    pub fn overwritten(&self) -> Error {
        self.was("truncated or overwritten")
    }

    fn was(&self, harm: &str) -> Error {
        Error::Displaced(format!("the store's {} was {harm} while the bridge ran", self.role))
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

fn identity_at(path: &Path) -> io::Result<Option<(u64, u64)>> {
    match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        metadata => Ok(Some(identity(&metadata?))),
    }
}
