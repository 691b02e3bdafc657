//! Each folder of `cases/` has small schemas beside the output expected of them.
//!
//! After a deliberate change, run `UPDATE_GOLDEN=1 cargo test -p waffo-codegen --test golden` and review the diff.

use std::fs;
use std::path::Path;

use waffo_codegen::committed::Change;
use waffo_codegen::{Lock, Model, Sources, print};

#[test]
fn scalars() -> anyhow::Result<()> {
    check("scalars")
}

#[test]
fn containers() -> anyhow::Result<()> {
    check("containers")
}

#[test]
fn awkward_and_retired_names() -> anyhow::Result<()> {
    check("names")
}

fn check(case: &str) -> anyhow::Result<()> {
    let folder = Path::new("tests/cases").join(case);
    let model = Model::read(&Sources::load(&folder.join("schemas"))?)?;
    let earlier = folder.join("numbers.toml");
    let lock = if earlier.exists() { Lock::load(&earlier)? } else { Lock::default() }.extended(&model)?;
    let proto = print::payloads_proto(&model, &lock);
    let outputs = [
        ("messages.rs", prost_messages(&proto)?),
        ("payloads.proto", proto),
        ("oneof.txt", print::oneof(&model, &lock)),
        ("numbers.toml", lock.to_string()),
        ("reference.md", print::reference(&model)),
        ("types.rs", print::types(&model)?),
        ("payload.rs", print::payload(&model)?),
        ("tables.rs", print::tables(&model)?),
        ("conversions.rs", print::conversions(&model, &lock)?),
    ];
    for (name, text) in outputs {
        let path = format!("expected/{name}");
        let change = Change { old: fs::read_to_string(folder.join(&path)).ok(), new: Some(text), path };
        if std::env::var_os("UPDATE_GOLDEN").is_some() {
            change.apply(&folder)?;
        } else {
            assert!(change.old == change.new, "{}", change.diff());
        }
    }
    Ok(())
}

fn prost_messages(proto: &str) -> anyhow::Result<String> {
    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("payloads.proto"), proto)?;
    let descriptors = protox::compile(["payloads.proto"], [scratch.path()])?;
    tonic_prost_build::configure().btree_map(".").out_dir(scratch.path()).compile_fds(descriptors)?;
    Ok(fs::read_to_string(scratch.path().join("waffo.events.v1.rs"))?)
}
