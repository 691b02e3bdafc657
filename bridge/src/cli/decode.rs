//! `decode`: shows what the bridge makes of each body in a file, with no keys, store or network.

use std::path::PathBuf;

use anyhow::ensure;

use super::body_file::BodyFile;
use super::output;
use crate::config::DEFAULT_ACCOUNT;
use crate::stream::present;

#[derive(clap::Args)]
pub struct Decode {
    /// One body, or several as `simulate --print` writes them; - for standard input
    file: PathBuf,
    /// The account to work out the id and keys for
    #[arg(long, value_name = "NAME", default_value = DEFAULT_ACCOUNT)]
    account: String,
}

impl Decode {
    pub fn run(self) -> anyhow::Result<()> {
        let bodies = BodyFile::read(&self.file)?.json_bodies()?;
        // The bridge stores any bytes that Waffo signed. Here they are far more likely the wrong file.
        for body in &bodies {
            let facts = waffo_schemas::facts(&body.bytes);
            ensure!(
                facts.is_notification(),
                "{}: this JSON is not a notification, which is an object that names its event type",
                body.place
            );
        }
        let print = if bodies.len() == 1 { output::print_json } else { output::print_json_line };
        bodies.iter().try_for_each(|body| {
            print(&present::unstored(&self.account, &body.bytes, waffo_schemas::Clearance::FULL))
        })
    }
}
