//! Reads a text file as people save it, byte order mark and all.

use std::path::Path;

use anyhow::Context;

pub fn read(file: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
