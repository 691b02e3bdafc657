//! `init`: writes a config to start from.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;

use super::output::say;
use crate::config::DEFAULT_PATH;
use crate::{private_file, random};

const TEMPLATE: &str = include_str!("init.toml");

#[derive(clap::Args)]
pub struct Init {
    /// The folder to write waffo-bridge.toml in
    #[arg(default_value = ".")]
    folder: PathBuf,
}

impl Init {
    pub fn run(self) -> anyhow::Result<()> {
        let config = self.folder.join("waffo-bridge.toml");
        let path = format!("{DEFAULT_PATH}/{}", random::secret());
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| private_file::create(&config))
            .and_then(|mut file| file.write_all(TEMPLATE.replace("SECRET_PATH", &path).as_bytes()))
            .with_context(|| format!("cannot create {}", config.display()))?;

        let config = config.display();
        say!("Wrote {config}. Next:\n")?;
        say!(
            "  1. Beside it, save Waffo's public key as waffo-public.pem and your private key as merchant-private.pem."
        )?;
        say!("  2. Fill in merchant_ids.")?;
        say!("  3. Run: waffo-bridge serve --config {config}")?;
        say!("  4. Give Waffo this notify URL, and keep it secret: https://YOUR-HOST{path}")?;
        Ok(())
    }
}
