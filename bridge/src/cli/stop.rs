//! Waits for the person, or a supervisor, to end a command that would otherwise run for ever.

use tokio::signal::unix::{SignalKind, signal};

/// Resolves at SIGINT or SIGTERM. Both are caught from the call on, so call it before saying how to stop.
pub fn requested() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
