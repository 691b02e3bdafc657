//! `serve`: runs the server, and reloads or stops it on a signal.

mod flags;

use tokio::signal::unix::{SignalKind, signal};

pub use self::flags::Serve;
use super::logging;
use crate::server::Server;

/// Sent when a file reaches its size limit. Unhandled it kills; handled, it is one more full disk.
const SIGXFSZ: SignalKind = SignalKind::from_raw(25);

impl Serve {
    pub async fn run(self) -> anyhow::Result<()> {
        logging::start(self.log_level);
        let (mut terminate, mut interrupt) =
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hang_up = signal(SignalKind::hangup())?;
        let _file_too_large = signal(SIGXFSZ)?;

        // Upgrading a large store takes minutes, and is safe to stop anywhere.
        let mut server = tokio::select! {
            server = Server::start(self.settings()?) => server?,
            _ = terminate.recv() => return Ok(()),
            _ = interrupt.recv() => return Ok(()),
        };
        let Server { webhook_addr, grpc_addr, admin_addr, .. } = &server;
        tracing::info!(%webhook_addr, %grpc_addr, %admin_addr, version = env!("CARGO_PKG_VERSION"), "ready");
        let outcome = loop {
            tokio::select! {
                _ = terminate.recv() => break Ok(()),
                _ = interrupt.recv() => break Ok(()),
                error = server.failure() => break Err(error),
                _ = hang_up.recv() => match async { server.reload(self.settings()?).await }.await {
                    Ok(()) => tracing::info!("reloaded the config"),
                    Err(error) => tracing::error!(error = format!("{error:#}"), "cannot reload; keeping the old settings"),
                },
            }
        };
        tracing::info!("stopping");
        outcome.and(server.stop().await)
    }
}
