//! `serve`: merges flags with the config, runs the server, and reloads or stops it on a signal.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::arguments;
use crate::accounts::Accounts;
use crate::config::{self, AccountConfig, Config, TlsConfig};
use crate::server::{Endpoint, Server, Settings};
use crate::tls;

/// Sent when a file reaches its size limit. Unhandled it kills; handled, it is one more full disk.
const SIGXFSZ: SignalKind = SignalKind::from_raw(25);

#[derive(clap::Args)]
pub struct Serve {
    /// The config file; without one, the account flags describe an account named "default"
    #[arg(long, env = "WAFFO_BRIDGE_CONFIG", value_name = "FILE")]
    config: Option<PathBuf>,
    /// A SQLite file or a postgres:// URL [default: waffo-bridge.db]
    #[arg(long, env = "WAFFO_BRIDGE_STORE", hide_env_values = true, value_name = "FILE|URL")]
    store: Option<String>,
    /// Where Waffo posts [default: 127.0.0.1:8080]
    #[arg(long, env = "WAFFO_BRIDGE_WEBHOOK_ADDR", value_name = "HOST:PORT")]
    webhook_addr: Option<String>,
    /// Where consumers and commands connect [default: 127.0.0.1:50051]
    #[arg(long, env = "WAFFO_BRIDGE_GRPC_ADDR", value_name = "HOST:PORT")]
    grpc_addr: Option<String>,
    /// Where metrics and the console are served [default: 127.0.0.1:8081]
    #[arg(long, env = "WAFFO_BRIDGE_ADMIN_ADDR", value_name = "HOST:PORT")]
    admin_addr: Option<String>,
    /// A host name that the console answers to, besides localhost and IP addresses (repeatable)
    #[arg(long, env = "WAFFO_BRIDGE_CONSOLE_HOST", value_name = "NAME", value_delimiter = ',')]
    console_host: Vec<String>,
    /// error, warn, info, debug or trace
    #[arg(long, env = "WAFFO_BRIDGE_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    #[command(flatten)]
    account: AccountFlags,
    #[command(flatten)]
    tls: TlsFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "TLS, from PEM files that SIGHUP reads again")]
struct TlsFlags {
    /// The webhook listener's certificate and chain
    #[arg(long, env = "WAFFO_BRIDGE_WEBHOOK_TLS_CERT", value_name = "FILE", requires = "webhook_tls_key")]
    webhook_tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "WAFFO_BRIDGE_WEBHOOK_TLS_KEY", value_name = "FILE", requires = "webhook_tls_cert")]
    #[arg(hide_env_values = true)]
    webhook_tls_key: Option<PathBuf>,
    /// The admin listener's certificate and chain
    #[arg(long, env = "WAFFO_BRIDGE_ADMIN_TLS_CERT", value_name = "FILE", requires = "admin_tls_key")]
    admin_tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "WAFFO_BRIDGE_ADMIN_TLS_KEY", value_name = "FILE", requires = "admin_tls_cert")]
    #[arg(hide_env_values = true)]
    admin_tls_key: Option<PathBuf>,
    /// The gRPC listener's certificate and chain
    #[arg(long, env = "WAFFO_BRIDGE_GRPC_TLS_CERT", value_name = "FILE", requires = "grpc_tls_key")]
    grpc_tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "WAFFO_BRIDGE_GRPC_TLS_KEY", value_name = "FILE", requires = "grpc_tls_cert")]
    #[arg(hide_env_values = true)]
    grpc_tls_key: Option<PathBuf>,
    /// Have gRPC clients present a certificate from one of these roots
    #[arg(long, env = "WAFFO_BRIDGE_GRPC_TLS_CLIENT_ROOTS", value_name = "FILE", requires = "grpc_tls_cert")]
    grpc_tls_client_roots: Option<PathBuf>,
}

// PEM starts with hyphens, and no key may show in the help.
#[derive(clap::Args)]
#[command(next_help_heading = "One account, without a config")]
#[group(conflicts_with = "config")]
struct AccountFlags {
    /// Waffo's public key, as a file or its text (repeatable)
    #[arg(long, env = "WAFFO_BRIDGE_WAFFO_PUBLIC_KEY", value_name = "FILE", value_delimiter = ',')]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    waffo_public_key: Vec<String>,
    /// Your private key, which signs the replies, as a file or its text
    #[arg(long, env = "WAFFO_BRIDGE_MERCHANT_PRIVATE_KEY", value_name = "FILE")]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    merchant_private_key: Option<String>,
    /// In place of the private key: the file that `sign-replies` printed
    #[arg(long, env = "WAFFO_BRIDGE_REPLY_SIGNATURES", value_name = "FILE")]
    reply_signatures: Option<String>,
    /// Your public key, which checks those signatures, as a file or its text
    #[arg(long, env = "WAFFO_BRIDGE_MERCHANT_PUBLIC_KEY", value_name = "FILE")]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    merchant_public_key: Option<String>,
    /// Your merchant id (repeatable)
    #[arg(long, env = "WAFFO_BRIDGE_MERCHANT_ID", value_name = "ID", value_delimiter = ',')]
    merchant_id: Vec<String>,
    /// The path of the notify URL [default: /webhooks/waffo]
    #[arg(long, env = "WAFFO_BRIDGE_PATH", hide_env_values = true)]
    path: Option<String>,
}

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        start_logging(self.log_level);
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hang_up = signal(SignalKind::hangup())?;
        let _file_too_large = signal(SIGXFSZ)?;

        let server = Server::start(self.settings()?).await?;
        let Server { webhook_addr, grpc_addr, admin_addr, .. } = &server;
        tracing::info!(%webhook_addr, %grpc_addr, %admin_addr, version = env!("CARGO_PKG_VERSION"), "ready");
        loop {
            tokio::select! {
                _ = terminate.recv() => break,
                _ = interrupt.recv() => break,
                _ = hang_up.recv() => match self.settings().and_then(|settings| server.reload(settings)) {
                    Ok(()) => tracing::info!("reloaded the accounts, keys and certificates"),
                    Err(error) => tracing::error!(error = format!("{error:#}"), "cannot reload; keeping the old settings"),
                },
            }
        }
        tracing::info!("stopping");
        server.stop().await;
        Ok(())
    }

    fn settings(&self) -> anyhow::Result<Settings> {
        let config = match &self.config {
            Some(path) => Config::load(path)?,
            None => self.account.to_config()?,
        };
        let tls = &self.tls;
        let by_flag = |cert: &Option<PathBuf>, key: &Option<PathBuf>, client_roots: &Option<PathBuf>| {
            Some(TlsConfig { cert: cert.clone()?, key: key.clone()?, client_roots: client_roots.clone() })
        };
        let endpoint = |addrs: [Option<&String>; 2],
                        default: &str,
                        flags: Option<TlsConfig>,
                        configured: &Option<TlsConfig>,
                        protocol| {
            let chosen = flags
                .as_ref()
                .map(|files| (files, Path::new("")))
                .or(configured.as_ref().map(|files| (files, &*config.folder)));
            let tls = chosen.map(|(files, folder)| {
                let client_roots = files.client_roots.as_ref().map(|file| folder.join(file));
                tls::acceptor(
                    &folder.join(&files.cert),
                    &folder.join(&files.key),
                    client_roots.as_deref(),
                    protocol,
                )
            });
            let addr = addrs.into_iter().flatten().next().map_or(default, String::as_str).to_owned();
            anyhow::Ok(Endpoint { addr, tls: tls.transpose()? })
        };
        Ok(Settings {
            accounts: Accounts::load(&config)?,
            console_hosts: [&self.console_host[..], &config.console_hosts].concat(),
            store: arguments::store(self.store.as_deref(), &config)?,
            webhook: endpoint(
                [self.webhook_addr.as_ref(), config.webhook_addr.as_ref()],
                config::DEFAULT_WEBHOOK_ADDR,
                by_flag(&tls.webhook_tls_cert, &tls.webhook_tls_key, &None),
                &config.tls.webhook,
                "http/1.1",
            )?,
            grpc: endpoint(
                [self.grpc_addr.as_ref(), config.grpc_addr.as_ref()],
                config::DEFAULT_GRPC_ADDR,
                by_flag(&tls.grpc_tls_cert, &tls.grpc_tls_key, &tls.grpc_tls_client_roots),
                &config.tls.grpc,
                "h2",
            )?,
            admin: endpoint(
                [self.admin_addr.as_ref(), config.admin_addr.as_ref()],
                config::DEFAULT_ADMIN_ADDR,
                by_flag(&tls.admin_tls_cert, &tls.admin_tls_key, &None),
                &config.tls.admin,
                "http/1.1",
            )?,
        })
    }
}

impl AccountFlags {
    fn to_config(&self) -> anyhow::Result<Config> {
        ensure!(
            !self.waffo_public_key.is_empty(),
            "give --config FILE (`waffo-bridge init` writes one), or --waffo-public-key, --merchant-private-key and --merchant-id"
        );
        let account = AccountConfig {
            path: self.path.clone(),
            waffo_public_keys: self.waffo_public_key.clone(),
            merchant_ids: self.merchant_id.clone(),
            merchant_private_key: self.merchant_private_key.clone(),
            reply_signatures: self.reply_signatures.clone(),
            merchant_public_key: self.merchant_public_key.clone(),
        };
        Ok(Config { accounts: [("default".to_owned(), account)].into(), ..Config::default() })
    }
}

/// Only our own lines are logged: at their verbose levels, libraries print what they carry.
fn start_logging(level: LevelFilter) {
    let logs = tracing_subscriber::registry().with(Targets::new().with_target("waffo_bridge", level));
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    if std::io::stderr().is_terminal() {
        logs.with(lines).init()
    } else {
        logs.with(lines.json().flatten_event(true)).init()
    }
}
