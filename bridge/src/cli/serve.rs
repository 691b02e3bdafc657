//! `serve`: merges flags with the config, runs the server, and stops it on a signal.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::ensure;
use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::arguments;
use crate::accounts::Accounts;
use crate::config::{self, AccountConfig, Config};
use crate::server::{Server, Settings};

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
    /// Where metrics are served [default: 127.0.0.1:8081]
    #[arg(long, env = "WAFFO_BRIDGE_ADMIN_ADDR", value_name = "HOST:PORT")]
    admin_addr: Option<String>,
    /// error, warn, info, debug or trace
    #[arg(long, env = "WAFFO_BRIDGE_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    #[command(flatten)]
    account: AccountFlags,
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
        let _file_too_large = signal(SIGXFSZ)?;

        let server = Server::start(self.settings()?).await?;
        let Server { webhook_addr, grpc_addr, admin_addr, .. } = &server;
        tracing::info!(%webhook_addr, %grpc_addr, %admin_addr, version = env!("CARGO_PKG_VERSION"), "ready");
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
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
        let choose = |flag: &Option<String>, configured: &Option<String>, default: &str| {
            flag.as_deref().or(configured.as_deref()).unwrap_or(default).to_owned()
        };

        Ok(Settings {
            accounts: Accounts::load(&config)?,
            store: arguments::store(self.store.as_deref(), &config)?,
            webhook_addr: choose(&self.webhook_addr, &config.webhook_addr, config::DEFAULT_WEBHOOK_ADDR),
            grpc_addr: choose(&self.grpc_addr, &config.grpc_addr, config::DEFAULT_GRPC_ADDR),
            admin_addr: choose(&self.admin_addr, &config.admin_addr, config::DEFAULT_ADMIN_ADDR),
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
