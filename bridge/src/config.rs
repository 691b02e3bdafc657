//! The config file. Its doc comments are also its published JSON Schema.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::text_file;

/// The name of the account that flags alone describe.
pub const DEFAULT_ACCOUNT: &str = "default";
pub const DEFAULT_STORE: &str = "waffo-bridge.db";
pub const DEFAULT_WEBHOOK_ADDR: &str = "127.0.0.1:8080";
pub const DEFAULT_GRPC_ADDR: &str = "127.0.0.1:50051";
pub const DEFAULT_ADMIN_ADDR: &str = "127.0.0.1:8081";
pub const DEFAULT_PATH: &str = "/webhooks/waffo";

/// The configuration of waffo-bridge. Relative paths start from the folder of this file.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// A SQLite file or a `postgres://` URL. The default is `waffo-bridge.db`.
    pub store: Option<String>,
    /// The id of the log that the store must hold, as at the start of a cursor. With it, any other store is
    /// refused, and a missing one is not created.
    pub log_id: Option<String>,
    /// Where Waffo posts, as HOST:PORT. The default is `127.0.0.1:8080`.
    pub webhook_addr: Option<String>,
    /// Where consumers and commands connect. The default is `127.0.0.1:50051`.
    pub grpc_addr: Option<String>,
    /// Where metrics and the console are served. The default is `127.0.0.1:8081`.
    pub admin_addr: Option<String>,
    /// Host names that the console answers to, besides `localhost` and IP addresses.
    #[serde(default)]
    pub console_hosts: Vec<String>,
    /// TLS for each listener. One that has none speaks plain HTTP.
    #[serde(default)]
    pub tls: TlsConfigs,
    /// Accounts that take no more webhooks, but whose stored events stay readable.
    #[serde(default)]
    pub retired_accounts: Vec<String>,
    /// The accounts by name. A name is part of every id and key, so it cannot change.
    #[serde(default)]
    pub accounts: BTreeMap<String, AccountConfig>,
    #[serde(skip)]
    pub folder: PathBuf,
}

/// One Waffo account. Sandbox and production are separate accounts.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AccountConfig {
    /// The path of the notify URL. The default is `/webhooks/waffo`.
    pub path: Option<String>,
    /// Files that each hold one of Waffo's public keys. A body signed by any of them is authentic.
    pub waffo_public_keys: Vec<String>,
    /// Your merchant ids. An authentic body that names another is refused.
    pub merchant_ids: Vec<String>,
    /// The file that holds your private key, which signs the replies. That key can move money, so prefer
    /// `reply_signatures`.
    pub merchant_private_key: Option<String>,
    /// The file that `waffo-bridge sign-replies` printed, in place of the private key.
    pub reply_signatures: Option<String>,
    /// The file that holds your public key, which checks `reply_signatures` at start-up.
    pub merchant_public_key: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsConfigs {
    pub webhook: Option<TlsConfig>,
    pub grpc: Option<TlsConfig>,
    pub admin: Option<TlsConfig>,
}

/// PEM files, read again on SIGHUP.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsConfig {
    /// The certificate, followed by its chain.
    pub cert: PathBuf,
    /// Its private key.
    pub key: PathBuf,
    /// If set, clients must present a certificate from one of these roots. Waffo presents none.
    pub client_roots: Option<PathBuf>,
}

impl Config {
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let text = text_file::read(path)?;
        // The parser's own rendering quotes the line, which may hold a password or the secret path.
        let config: Self = toml::from_str(&text).map_err(|error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            anyhow!("{}, line {}: {}", path.display(), before.matches('\n').count() + 1, error.message())
        })?;
        Ok(Self { folder: path.parent().unwrap_or(Path::new("")).to_owned(), ..config })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_schema_is_fresh() {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/config.schema.json");
        let fresh = serde_json::to_string_pretty(&schemars::schema_for!(super::Config)).unwrap() + "\n";
        if std::env::var_os("UPDATE_EXPECTED").is_some() {
            std::fs::write(path, &fresh).unwrap();
        }
        let published = std::fs::read_to_string(path).unwrap_or_default();
        assert!(published == fresh, "stale: run `UPDATE_EXPECTED=1 cargo test --workspace published_schema`");
    }
}
