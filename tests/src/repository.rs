//! The files of the repository that tests read and run.

use std::fs;
use std::path::{Path, PathBuf};

use tokio::process::Command;

/// The top folder of the workspace.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("this crate is in a workspace")
}

/// `schemas/examples/NAME.json`.
pub fn example_file(name: &str) -> PathBuf {
    repository().join(format!("schemas/examples/{name}.json"))
}

/// The JSON files of `folder`, by name. There must be some, or a loop over them would test nothing.
pub fn json_files(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(folder)
        .expect("a readable folder")
        .map(|entry| entry.expect("a readable folder").path())
        .filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        .collect();
    assert!(!files.is_empty(), "no JSON files in {}", folder.display());
    files.sort();
    files
}

/// Runs a script of `tests/python`.
pub fn python(script: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg("-u").arg(repository().join("tests/python").join(script));
    command
}
