//! Generates the types and the shape tables from the JSON Schemas.

use std::path::{Path, PathBuf};

use waffo_codegen::{Model, Sources, print};

fn main() -> anyhow::Result<()> {
    let folder = Path::new(".");
    let sources = Sources::load(folder)?;
    for path in sources.watched(folder) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    let model = Model::read(&sources)?;
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(out.join("types.rs"), print::types(&model)?)?;
    std::fs::write(out.join("payload.rs"), print::payload(&model)?)?;
    std::fs::write(out.join("tables.rs"), print::tables(&model)?)?;
    std::fs::write(out.join("collisions.rs"), waffo_codegen::COLLISIONS_SOURCE)?;
    Ok(())
}
