//! `decode`: shows what the bridge makes of one body, with no keys, store or network.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde::de::IgnoredAny;

use super::output;
use crate::config::DEFAULT_ACCOUNT;
use crate::delivery::present;
use crate::intake::LARGEST_BODY;

#[derive(clap::Args)]
pub struct Decode {
    /// The body, or - for standard input
    file: PathBuf,
    /// The account to work out the id and keys for
    #[arg(long, value_name = "NAME", default_value = DEFAULT_ACCOUNT)]
    account: String,
}

impl Decode {
    pub fn run(self) -> anyhow::Result<()> {
        let body = read_body(&self.file)?;
        // The bridge would store even this, so the event is still the answer.
        if let Err(error) = serde_json::from_str::<IgnoredAny>(&encoding_rs::UTF_8.decode(&body).0) {
            eprintln!("warning: {} is not JSON: {error}", self.file.display());
        }
        output::print_json(&present::unstored(&self.account, &body))
    }
}

/// Reads a file, or standard input for `-`, up to the size that intake would take.
pub fn read_body(path: &Path) -> anyhow::Result<Vec<u8>> {
    let failure = || format!("cannot read {}", path.display());
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else {
        Box::new(File::open(path).with_context(failure)?)
    };
    let mut body = Vec::new();
    source.take(LARGEST_BODY as u64 + 1).read_to_end(&mut body).with_context(failure)?;
    let mebibytes = LARGEST_BODY >> 20;
    ensure!(body.len() <= LARGEST_BODY, "{} is over the limit of {mebibytes} MiB for a body", path.display());
    Ok(body)
}
