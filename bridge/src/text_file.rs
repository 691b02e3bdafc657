//! Reads a text file as people save it, byte order mark and all.

use std::path::Path;

use anyhow::{Context, ensure};

pub fn read(file: &Path) -> anyhow::Result<String> {
    // Otherwise the error for a missing file would print the key.
    ensure!(!file.to_string_lossy().contains("-----BEGIN"), "PEM text was given where a file's name belongs");
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
