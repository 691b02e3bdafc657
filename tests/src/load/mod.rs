//! Heavy traffic, for the benchmarks and the long tests.
//!
//! The generator shares its cores with the bridge, so it does next to nothing while the clock runs: requests
//! are signed and rendered beforehand, and written to plain sockets.

mod corpus;

use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

pub use corpus::{BODY_BYTES, Corpus};

use crate::patience::soon;
use crate::waffo::SUCCESS;

/// Sends part of a corpus, in order, over keep-alive connections that each wait for one reply at a time.
/// Returns how long that took. Any reply but success is an error.
pub async fn send(
    corpus: &Corpus,
    part: Range<usize>,
    to: SocketAddr,
    connections: usize,
) -> Result<Duration> {
    send_when_due(corpus, part, to, connections, |_| None).await
}

/// Like [`send`], but holds each request until the time that `due` gives for its index.
pub async fn send_when_due(
    corpus: &Corpus,
    part: Range<usize>,
    to: SocketAddr,
    connections: usize,
    due: impl Fn(usize) -> Option<Instant> + Copy + Send + 'static,
) -> Result<Duration> {
    let sockets = try_join_all((0..connections).map(|_| TcpStream::connect(to))).await?;
    let next = Arc::new(AtomicUsize::new(part.start));
    let started = Instant::now();
    let mut senders = tokio::task::JoinSet::new();
    for mut socket in sockets {
        socket.set_nodelay(true)?;
        let (requests, next) = (corpus.requests(), Arc::clone(&next));
        senders.spawn(async move {
            let mut reply = Vec::with_capacity(1024);
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(request) = requests[..part.end].get(index) else { return anyhow::Ok(()) };
                if let Some(time) = due(index) {
                    tokio::time::sleep_until(time.into()).await;
                }
                soon("an HTTP reply", exchange(&mut socket, request, &mut reply)).await?;
            }
        });
    }
    while let Some(sender) = senders.join_next().await {
        sender??;
    }
    Ok(started.elapsed())
}

async fn exchange(socket: &mut TcpStream, request: &[u8], reply: &mut Vec<u8>) -> Result<()> {
    const OK: &[u8] = b"HTTP/1.1 200 ";
    socket.write_all(request).await.context("sending a request")?;
    reply.clear();
    while !reply.ends_with(SUCCESS.as_bytes()) {
        ensure!(socket.read_buf(reply).await? > 0, "the server closed a connection");
        ensure!(reply.len() < OK.len() || reply.starts_with(OK), "{}", String::from_utf8_lossy(reply));
    }
    Ok(())
}
