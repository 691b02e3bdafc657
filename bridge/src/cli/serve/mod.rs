//! `serve`: runs the server, and reloads or stops it on a signal.

mod flags;

use std::io::IsTerminal;

use tokio::signal::unix::{SignalKind, signal};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

pub use self::flags::Serve;
use crate::server::Server;

/// Sent when a file reaches its size limit. Unhandled it kills; handled, it is one more full disk.
const SIGXFSZ: SignalKind = SignalKind::from_raw(25);

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        start_logging(self.log_level);
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hang_up = signal(SignalKind::hangup())?;
        let _file_too_large = signal(SIGXFSZ)?;

        let mut server = Server::start(self.settings()?).await?;
        let Server { webhook_addr, grpc_addr, admin_addr, .. } = &server;
        tracing::info!(%webhook_addr, %grpc_addr, %admin_addr, version = env!("CARGO_PKG_VERSION"), "ready");
        let outcome = loop {
            tokio::select! {
                _ = terminate.recv() => break Ok(()),
                _ = interrupt.recv() => break Ok(()),
                error = server.failure() => break Err(error),
                _ = hang_up.recv() => match self.settings().and_then(|settings| server.reload(settings)) {
                    Ok(()) => tracing::info!("reloaded the accounts, keys and certificates"),
                    Err(error) => tracing::error!(error = format!("{error:#}"), "cannot reload; keeping the old settings"),
                },
            }
        };
        tracing::info!("stopping");
        outcome.and(server.stop().await)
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
