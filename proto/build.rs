//! Compiles the `.proto` files, without `protoc`, and generates the conversions from the typed payloads.

use std::path::{Path, PathBuf};

use waffo_codegen::{Lock, Model, Sources, print};
use walkdir::WalkDir;

const SCHEMAS: &str = "../schemas";
const LOCK: &str = "numbers.toml";
const PROTOS: &str = "waffo";

fn main() -> anyhow::Result<()> {
    let sources = Sources::load(Path::new(SCHEMAS))?;
    for path in sources.watched(Path::new(SCHEMAS)).into_iter().chain([LOCK.into(), PROTOS.into()]) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    let out = PathBuf::from(std::env::var("OUT_DIR")?);
    let conversions = print::conversions(&Model::read(&sources)?, &Lock::load(Path::new(LOCK))?)?;
    std::fs::write(out.join("conversions.rs"), conversions)?;

    let mut compiler = protox::Compiler::new(["."])?;
    compiler.include_imports(true).include_source_info(true);
    for entry in WalkDir::new(PROTOS).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "proto") {
            // The `Debug` form has the line and column.
            compiler.open_file(path).map_err(|error| anyhow::anyhow!("{error:?}"))?;
        }
    }
    std::fs::write(out.join("descriptors.binpb"), compiler.encode_file_descriptor_set())?;

    // The servers again, to send events that are already encoded.
    std::fs::create_dir_all(out.join("serving"))?;
    tonic_prost_build::configure()
        .out_dir(out.join("serving"))
        .build_client(false)
        .extern_path(".waffo", "crate")
        .extern_path(".waffo.bridge.v1.SubscribeResponse", "crate::serving::EncodedSubscribeResponse")
        .emit_rerun_if_changed(false)
        .compile_fds(compiler.file_descriptor_set())?;
    // Each message knows its full name, by which its descriptor is found.
    let mut messages = tonic_prost_build::Config::new();
    messages.enable_type_names();
    tonic_prost_build::configure()
        .bytes(".")
        .btree_map(".")
        .emit_rerun_if_changed(false)
        .compile_fds_with_config(compiler.file_descriptor_set(), messages)?;
    Ok(())
}
