//! Makes a client from a command's flags, and explains its errors in terms of those flags.

use std::error::Error as _;
use std::path::{Path, PathBuf};

use tonic::transport::{ClientTlsConfig, Identity};
use tonic::{Code, Status};
pub use waffo_bridge_client::AdminStub as Admin;
use waffo_bridge_client::{Client, Config, Error, EventStub};

use super::output;
use crate::config::DEFAULT_GRPC_ADDR;
use crate::{http_client, text_file, tls};

/// What `init` calls the operator's token.
pub const ADMIN_TOKEN_FILE: &str = "admin.token";

// There is no flag for the token itself, since other users can read a command line.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The bridge's gRPC address; start it with https:// for TLS with the system's roots
    #[arg(long, global = true, env = "WAFFO_BRIDGE_GRPC_ADDR", value_name = "HOST:PORT", default_value = DEFAULT_GRPC_ADDR)]
    grpc_addr: String,
    /// The file that holds the token [default: the variable WAFFO_BRIDGE_TOKEN, else ./admin.token on loopback]
    #[arg(long, global = true, env = "WAFFO_BRIDGE_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Use TLS, and trust the certificates in this PEM file
    #[arg(long, global = true, env = "WAFFO_BRIDGE_TLS_ROOTS", value_name = "FILE")]
    tls_roots: Option<PathBuf>,
    /// A client certificate to present
    #[arg(long, global = true, env = "WAFFO_BRIDGE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, global = true, env = "WAFFO_BRIDGE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    #[arg(hide_env_values = true)]
    tls_key: Option<PathBuf>,
    #[arg(skip)]
    tokenless: bool,
}

impl Connection {
    /// To a bridge that has no tokens, whatever the environment holds.
    pub fn to(grpc_addr: impl ToString) -> Self {
        Self { grpc_addr: grpc_addr.to_string(), tokenless: true, ..Self::default() }
    }

    pub async fn events(&self) -> anyhow::Result<EventStub> {
        Ok(self.client()?.connect().await?.events())
    }

    pub async fn admin(&self) -> anyhow::Result<Admin> {
        Ok(self.client()?.connect().await?.admin())
    }

    pub fn client(&self) -> anyhow::Result<Client> {
        let (scheme, address) = self.grpc_addr.split_once("://").unwrap_or(("", &self.grpc_addr));
        let secure = scheme == "https" || self.tls_roots.is_some() || self.tls_cert.is_some();
        let config = Config {
            address: reachable(address.trim_end_matches('/')),
            tls: secure.then(|| self.tls()).transpose()?,
            allow_cleartext_token: scheme == "http",
            // A person would rather hear at once.
            retry_time: std::time::Duration::ZERO,
            on_retry: |error, _| eprintln!("Trying again: {}", output::printable(&error.to_string())),
            ..Config::default()
        };
        Ok(Client::new(Config { token: self.token(config.is_loopback())?, ..config })?)
    }

    fn tls(&self) -> anyhow::Result<ClientTlsConfig> {
        let config = ClientTlsConfig::new().trust_anchors(tls::roots(self.tls_roots.as_deref())?.roots);
        Ok(match (&self.tls_cert, &self.tls_key) {
            (Some(cert), Some(key)) => {
                config.identity(Identity::from_pem(text_file::read(cert)?, text_file::read(key)?))
            }
            _ => config,
        })
    }

    /// Empty if there is none.
    fn token(&self, local: bool) -> anyhow::Result<String> {
        let beside_us = Path::new(ADMIN_TOKEN_FILE);
        match (&self.token_file, std::env::var("WAFFO_BRIDGE_TOKEN")) {
            _ if self.tokenless => Ok(String::new()),
            (Some(file), _) => text_file::read_secret(file, "token"),
            (None, Ok(token)) if !token.is_empty() => Ok(token),
            _ if local && beside_us.exists() => text_file::read_secret(beside_us, "token"),
            _ => Ok(String::new()),
        }
    }
}

/// `serve` reads the same variable, so it may hold a listener's address.
fn reachable(address: &str) -> String {
    address
        .parse()
        .map_or_else(|_| address.to_owned(), |listener| http_client::reachable(listener).to_string())
}

/// A failed call's message, with the flags that most likely cure it. `None` for any other error.
pub fn explain(error: &anyhow::Error) -> Option<String> {
    match error.downcast_ref() {
        Some(Error::Status(status)) => Some(explain_status(status)),
        Some(error @ Error::Unreachable { .. }) => {
            Some(format!("{error}. Is it running, and is --grpc-addr right?"))
        }
        Some(Error::CleartextToken { address }) => Some(format!(
            "the token would cross the network in the clear; use https://{address} or --tls-roots, or http://{address} to allow it"
        )),
        _ => error.downcast_ref().map(explain_status),
    }
}

fn explain_status(status: &Status) -> String {
    let message = status.message();
    // A status that the bridge sent has no source.
    if status.source().is_some() {
        format!(
            "the connection failed: {message}. Is the bridge still running, and is --grpc-addr its gRPC port? \
             If it has TLS, give --tls-roots, and --tls-cert and --tls-key if it asks for a certificate"
        )
    } else if status.code() == Code::Unauthenticated {
        format!(
            "{message}; give --token-file, set WAFFO_BRIDGE_TOKEN, or run this where {ADMIN_TOKEN_FILE} is"
        )
    } else {
        message.to_owned()
    }
}
