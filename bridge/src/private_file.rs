//! Creates files that only their owner can read.

use std::fs::{File, OpenOptions};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// Fails if the file exists.
pub fn create(path: &Path) -> io::Result<File> {
    options().create_new(true).open(path)
}

/// Leaves an existing file's content and permissions alone.
pub fn open_or_create(path: &Path) -> io::Result<File> {
    options().create(true).truncate(false).open(path)
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}
