//! The one step of a restore that touches the store's files. Their order makes it safe to stop anywhere.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, chown};
use std::path::{Path, PathBuf};

use crate::db::sqlite::files::{self, Files};

/// Makes `draft` the store, and returns where the files that it replaces are kept, if there were any.
pub fn swap(draft: &Path, store: &Files) -> io::Result<Option<PathBuf>> {
    // Run by root, this must leave files that the bridge's own user can open. Nobody else may give files away.
    let owner = fs::metadata(&store.main).or_else(|_| fs::metadata(store.folder()))?;
    for file in [draft, &store.lock_file()] {
        let _ = chown(file, Some(owner.uid()), Some(owner.gid()));
    }
    File::open(draft)?.sync_all()?;

    let (aside, mut kept) = (store.dated("replaced"), None);
    for (file, copy) in [(store.main.clone(), aside.main.clone()), (store.wal(), aside.wal())] {
        if files::size(&file)? > 0 {
            keep(&file, &copy)?;
            kept.get_or_insert(copy);
        }
    }
    store.sync_folder()?;

    // Until the old `-wal` is gone, the draft's header tells that it is not its own, and no bridge starts.
    fs::rename(draft, &store.main)?;
    store.sync_folder()?;
    for leftover in [store.shm(), store.wal(), store.notice()] {
        if leftover.try_exists()? {
            fs::remove_file(leftover)?;
        }
    }
    store.sync_folder()?;
    Ok(kept)
}

/// A link takes no room, but not every file system has them.
fn keep(file: &Path, copy: &Path) -> io::Result<()> {
    match fs::hard_link(file, copy) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
            fs::copy(file, copy)?;
            File::open(copy)?.sync_all()
        }
        linked => linked,
    }
}
