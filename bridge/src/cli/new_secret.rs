//! `new-secret`: makes a secret for a push in the format `standard-webhooks`.

use std::path::PathBuf;

use super::output::say;
use crate::private_file;
use crate::push::Secret;

#[derive(clap::Args)]
pub struct NewSecret {
    /// A new file to write it to, which only you can read [default: standard output]
    file: Option<PathBuf>,
}

impl NewSecret {
    pub fn run(self) -> anyhow::Result<()> {
        let secret = Secret::generate();
        let Some(file) = self.file else { return Ok(say!("{secret}")?) };
        private_file::write(&file, &format!("{secret}\n"))?;
        Ok(say!(
            "Wrote {}. List it in the push's `secrets`, and give its text to your handler.",
            file.display()
        )?)
    }
}
