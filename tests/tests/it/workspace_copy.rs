//! A throwaway copy of the workspace, in which a test edits schemas, regenerates and rebuilds.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, io};

use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;
use waffo_tests::{repository, run};
use walkdir::WalkDir;

const BINARY: &str = "waffo-bridge-under-test";
const SOURCES: [&str; 8] =
    ["Cargo.lock", "Cargo.toml", "bridge", "codegen", "docs", "proto", "schemas", "tests"];

pub struct WorkspaceCopy(TempDir);

impl WorkspaceCopy {
    pub fn new() -> Self {
        let copy = Self(TempDir::new().expect("a temporary folder"));
        for name in SOURCES {
            copy_tree(&repository().join(name), &copy.path(name), |_| true);
        }
        copy
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    pub fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).expect("a file of the workspace")
    }

    pub fn write(&self, relative: &str, text: impl ToString) {
        fs::write(self.path(relative), text.to_string()).expect("a writable copy");
    }

    pub fn schema(&self, file: &str) -> Value {
        let text = self.read(&format!("schemas/{file}"));
        serde_json::from_str(text.trim_start_matches('\u{feff}')).expect("a schema is JSON")
    }

    pub async fn git_apply(&self, patch: &[u8]) {
        fs::write(self.path("drift.patch"), patch).expect("a writable copy");
        let mut git = Command::new("git");
        // Inside somebody's repository, git would skip these paths and still succeed.
        git.env("GIT_CEILING_DIRECTORIES", env::temp_dir()).current_dir(self.path(""));
        run(git.args(["apply", "drift.patch"])).await.success();
    }

    /// Does what `cargo codegen` does, and returns the paths that it wrote.
    pub fn regenerate(&self) -> Vec<String> {
        let changes = waffo_codegen::committed::changes(self.0.path()).expect("schemas that codegen accepts");
        changes.iter().for_each(|change| change.apply(self.0.path()).expect("a writable copy"));
        changes.into_iter().map(|change| change.path).collect()
    }

    /// Builds the bridge in a target folder of its own, seeded with this build's dependencies.
    pub async fn build(&self) -> PathBuf {
        let built = Path::new(env!("CARGO_BIN_EXE_waffo-bridge-under-test")).parent().expect("a folder");
        let profile = built.file_name().and_then(|name| name.to_str()).expect("a profile's folder");
        let target = self.path("target").join(profile);
        // Copies, not links, so that nothing done here can reach the originals.
        for folder in [".fingerprint", "build", "deps"] {
            copy_tree(&built.join(folder), &target.join(folder), is_reusable);
        }

        let mut cargo = Command::new(env!("CARGO"));
        // Build scripts watch some of the variables that cargo set for this test.
        for (name, _) in env::vars_os() {
            if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|ours| name.to_string_lossy().starts_with(ours)) {
                cargo.env_remove(name);
            }
        }
        // `--examples` counts dev-dependencies in, so features are those of `cargo test --workspace`.
        cargo.args(["build", "--workspace", "--examples", "--bin", BINARY, "--locked", "--offline"]);
        cargo.args(["--profile", if profile == "debug" { "dev" } else { profile }]);
        cargo.env("CARGO_TARGET_DIR", self.path("target")).env("CARGO_BUILD_BUILD_DIR", self.path("target"));
        // With no deadline: a seed that does not fit means compiling everything.
        let output = cargo.current_dir(self.path("")).kill_on_drop(true).output().await.expect("cargo");
        eprintln!("{}", String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "the copy does not build");
        target.join(BINARY)
    }
}

/// Leaves out what depends on the schemas, test programs, and what only `cargo check` uses.
fn is_reusable(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_ours = name.trim_start_matches("lib").starts_with("waffo") && !name.contains("codegen");
    let is_needed = !path.parent().is_some_and(|folder| folder.ends_with("deps"))
        || match path.extension().and_then(|extension| extension.to_str()) {
            Some("rmeta") => path.with_extension("rlib").exists(),
            Some("rlib" | "so" | "dylib" | "d") => true,
            _ => false,
        };
    !is_ours && is_needed
}

fn copy_tree(from: &Path, to: &Path, wanted: fn(&Path) -> bool) {
    for entry in WalkDir::new(from).into_iter().filter_entry(|entry| wanted(entry.path())) {
        let copied = entry.map_err(io::Error::from).and_then(|entry| {
            let relative = entry.path().strip_prefix(from).expect("a path under the root");
            match entry.file_type() {
                kind if kind.is_dir() => fs::create_dir_all(to.join(relative)),
                _ if entry.depth() == 0 => copy_file(from, to),
                _ => copy_file(entry.path(), &to.join(relative)),
            }
        });
        // A build that is running may remove a file, which cargo then makes again.
        if !copied.as_ref().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
            copied.expect("a copy");
        }
    }
}

/// Keeps the time, by which cargo tells what is fresh.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let modified = fs::metadata(from)?.modified()?;
    fs::copy(from, to)?;
    File::open(to)?.set_modified(modified)
}
