//! The config file. Its doc comments are also its published JSON Schema.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use icu_properties::CodePointSetData;
use icu_properties::props::DefaultIgnorableCodePoint;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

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
    /// The endpoints that the bridge posts events to. Each is a consumer group of that name.
    #[serde(default)]
    pub push: BTreeMap<String, PushConfig>,
    /// How long things are kept. Without it, everything is kept for ever.
    #[serde(default)]
    pub retention: RetentionConfig,
    #[serde(skip)]
    pub folder: PathBuf,
}

/// One Waffo account. Sandbox and production are separate accounts.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AccountConfig {
    /// The path of the notify URL, or a list of them. The default is `/webhooks/waffo`.
    pub path: Option<Paths>,
    /// The system before the bridge booked everything up to this time, such as `2026-03-15T00:00:00Z`.
    #[serde(default, deserialize_with = "text_or_time")]
    pub adopted_at: Option<String>,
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

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`path` must be text in quotes, or a list of such")]
pub enum Paths {
    One(String),
    Several(Vec<String>),
}

impl From<Paths> for Vec<String> {
    fn from(paths: Paths) -> Self {
        match paths {
            Paths::One(path) => vec![path],
            Paths::Several(paths) => paths,
        }
    }
}

/// One endpoint of yours, and the events that it gets.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PushConfig {
    /// Where to post. A user and password in it are sent as basic authentication.
    pub url: String,
    pub format: PushFormat,
    /// Where a new push starts: `earliest`, `latest`, a time or a cursor. From then on it keeps its own place.
    #[serde(deserialize_with = "text_or_time")]
    pub start: String,
    /// For `standard-webhooks`: files that `waffo-bridge new-secret` wrote. Each of them signs every request.
    #[serde(default)]
    pub secrets: Vec<String>,
    /// For `standard-webhooks`: the values that are not withheld.
    #[serde(default)]
    pub scopes: Vec<PushScope>,
    /// For `waffo`: the file of an RSA private key that signs every request in Waffo's place.
    pub signing_key: Option<String>,
    /// Required if there are several.
    #[serde(default)]
    pub accounts: Vec<String>,
    /// The default is all.
    #[serde(default)]
    pub kinds: Vec<String>,
    /// Only events that leave their entity in one of these. The default is all.
    #[serde(default)]
    pub statuses: Vec<String>,
    /// The wait before each retry, such as `1m`. The default is Waffo's own schedule.
    pub retries: Option<Vec<String>>,
    /// How long the endpoint has to answer. The default is `30s`.
    pub timeout: Option<String>,
    /// How many requests each replica makes at once. The default is 32.
    pub concurrency: Option<u32>,
    /// A PEM file of the root certificates to trust, in place of the system's.
    pub tls_roots: Option<PathBuf>,
    /// Allows an `http://` URL beyond loopback, over which events travel in the clear.
    #[serde(default)]
    pub allow_plain_http: bool,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PushFormat {
    /// The typed event in JSON, signed as the Standard Webhooks specification says.
    StandardWebhooks,
    /// Waffo's own bytes and signature, for a handler that was written for Waffo.
    Waffo,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PushScope {
    UserId,
    Personal,
    Secrets,
}

/// Times such as `90d` or `7y`, counted from an entity's last event once it is closed. `waffo-bridge retention` shows
/// what they would remove.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RetentionConfig {
    /// After this long, its personal and secret values are erased.
    #[serde(default, deserialize_with = "text_or_number")]
    pub personal: Option<String>,
    /// After this long, its events are dropped.
    #[serde(default, deserialize_with = "text_or_number")]
    pub events: Option<String>,
}

/// A bare number is taken as text, so that the error can say that it lacks a unit.
fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let value = toml::Value::deserialize(deserializer)?;
    Ok(Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
}

/// TOML lets a time be written with no quotes.
fn text_or_time<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<T, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => Ok(text.into()),
        toml::Value::Datetime(time) => Ok(time.to_string().into()),
        other => Err(D::Error::custom(format!("expected text or a time, and not {}", other.type_str()))),
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TlsConfigs {
    pub webhook: Option<TlsConfig>,
    pub grpc: Option<TlsConfig>,
    pub admin: Option<TlsConfig>,
}

/// PEM files, read again when they change and on SIGHUP.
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
        let config: Self = text_file::parse(path, |text| {
            // The parser's own rendering quotes the line, which may hold a password or the secret path.
            toml::from_str(text).map_err(|error| {
                let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
                let index = before.matches('\n').count();
                let hint = text.lines().nth(index).and_then(|line| line.chars().find_map(look_alike));
                anyhow!(
                    "{}, line {}: {}{}",
                    path.display(),
                    index + 1,
                    error.message(),
                    hint.unwrap_or_default()
                )
            })
        })?;
        Ok(Self { folder: path.parent().unwrap_or(Path::new("")).to_owned(), ..config })
    }
}

/// Names a character that comes with text pasted from a page, and that the eye takes for another or for none.
fn look_alike(character: char) -> Option<String> {
    let name = match character {
        '\u{a0}' | '\u{202f}' => "a no-break space",
        '‘' | '’' | '“' | '”' => "a curly quote",
        _ if character.is_whitespace() && !character.is_ascii() => "an unusual space",
        _ if CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(character) => {
            "an invisible character"
        }
        _ => return None,
    };
    Some(format!(". The line has {name} (U+{:04X}); type it again", u32::from(character)))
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
