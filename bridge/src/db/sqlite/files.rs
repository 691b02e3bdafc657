//! The files that make up a SQLite store, and the lock that keeps them to one process.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::private_file;

#[derive(Clone, PartialEq)]
pub struct Files {
    /// With every symbolic link followed, since that is where SQLite keeps the others.
    pub main: PathBuf,
}

impl Files {
    /// The store need not exist, but its folder must.
    pub fn of(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        match (path.canonicalize(), path.parent(), path.file_name()) {
            (Err(error), Some(folder), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
                match path.read_link() {
                    Ok(target) => Self::of(&folder.join(target)),
                    Err(_) => Ok(Self { main: folder.canonicalize()?.join(name) }),
                }
            }
            (main, ..) => Ok(Self { main: main? }),
        }
    }

    pub fn folder(&self) -> &Path {
        self.main.parent().unwrap_or(&self.main)
    }

    pub fn with_suffix(&self, suffix: &str) -> PathBuf {
        let mut path = self.main.clone().into_os_string();
        path.push(suffix);
        path.into()
    }

    /// Such as `events.db.replaced-20260301T100000.123Z`.
    pub fn dated(&self, label: &str) -> Self {
        Self {
            main: self.with_suffix(&format!(".{label}-{}", chrono::Utc::now().format("%Y%m%dT%H%M%S%.3fZ"))),
        }
    }

    /// The write-ahead log, which holds the latest commits.
    pub fn wal(&self) -> PathBuf {
        self.with_suffix("-wal")
    }

    /// The index of that log. SQLite rebuilds it when it opens the store.
    pub fn shm(&self) -> PathBuf {
        self.with_suffix("-shm")
    }

    pub fn lock_file(&self) -> PathBuf {
        self.with_suffix(".lock")
    }

    /// The file in which a bridge that lost its files leaves advice. No bridge starts while it exists.
    pub fn notice(&self) -> PathBuf {
        self.with_suffix(".needs-restore")
    }

    /// Keeps other processes out until the result is dropped.
    pub fn lock(&self) -> anyhow::Result<File> {
        let lock = private_file::open_or_create(&self.lock_file())?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!("it is in use by another process"),
            locked => locked.context("cannot lock it")?,
        }
        Ok(lock)
    }

    pub fn sync_folder(&self) -> io::Result<()> {
        File::open(self.folder())?.sync_all()
    }
}

/// A missing file has a size of 0.
pub fn size(path: &Path) -> io::Result<u64> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        metadata => Ok(metadata?.len()),
    }
}
