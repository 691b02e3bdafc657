//! `init`: writes a config to start from, and makes the store with its first tokens.

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::arguments;
use super::client::ADMIN_TOKEN_FILE;
use super::output::say;
use crate::access::{Grant, Scope};
use crate::config::{DEFAULT_PATH, DEFAULT_STORE};
use crate::db::{Address, Location, LogId};
use crate::maintenance::{self, Bootstrapped};
use crate::{private_file, random};

const TEMPLATE: &str = include_str!("init.toml");

#[derive(clap::Args)]
pub struct Init {
    /// The folder to write in
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// A SQLite file (a relative path starts from that folder), or a postgres:// URL
    #[arg(long, env = "WAFFO_BRIDGE_STORE", hide_env_values = true, value_name = "FILE|URL", default_value = DEFAULT_STORE)]
    store: String,
    /// For a store that exists already: refuse any log but this one
    #[arg(long, env = "WAFFO_BRIDGE_LOG_ID", value_name = "ID")]
    log_id: Option<LogId>,
}

impl Init {
    pub async fn run(self) -> anyhow::Result<()> {
        let [config, admin, consumer] =
            ["waffo-bridge.toml", ADMIN_TOKEN_FILE, "consumer.token"].map(|name| self.folder.join(name));
        for file in [&config, &admin, &consumer] {
            ensure!(!file.exists(), "{} already exists, and init never overwrites", file.display());
        }
        // Checked first, so that a mistake in the store's name does not leave an empty folder behind.
        Location::parse(&self.store, &self.folder)?;
        std::fs::create_dir_all(&self.folder)
            .with_context(|| format!("cannot create {}", self.folder.display()))?;

        let reader = Grant {
            name: "consumer".into(),
            scopes: [Scope::Read, Scope::Consume].into(),
            ..Grant::default()
        };
        let store =
            Address { location: arguments::location(&self.store, &self.folder)?, log_id: self.log_id };
        let Bootstrapped { secrets, log_id, .. } =
            maintenance::bootstrap(store, [Grant::everything("admin"), reader]).await?;
        for (file, secret) in [&admin, &consumer].into_iter().zip(secrets) {
            private_file::write(file, &(secret + "\n"))?;
        }
        let path = format!("{DEFAULT_PATH}/{}", random::secret());
        let quoted_store = toml::Value::from(self.store.trim()).to_string();
        private_file::write(
            &config,
            &TEMPLATE
                .replace("SECRET_PATH", &path)
                .replace("LOG_ID", &log_id.to_string())
                .replace("\"STORE\"", &quoted_store),
        )?;

        let [config, admin, consumer] = [&config, &admin, &consumer].map(|file| file.display());
        say!("Wrote {config}, and two tokens:")?;
        say!("  {admin} allows everything; commands run in its folder use it")?;
        say!("  {consumer} reads events and joins groups, without personal or secret values")?;
        say!("\nNext:")?;
        say!(
            "  1. Beside the config, save Waffo's public key as waffo-public.pem and your private key as merchant-private.pem."
        )?;
        say!("  2. Fill in merchant_ids.")?;
        say!("  3. Run: waffo-bridge serve --config {config}")?;
        say!("  4. Give Waffo this notify URL, and keep it secret: https://YOUR-HOST{path}")?;
        Ok(())
    }
}
