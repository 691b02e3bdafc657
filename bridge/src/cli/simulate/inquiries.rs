//! `simulate --inquiry-addr`: answers inquiries while the stories are told, and afterwards until stopped.

use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;

use crate::cli::output::say;
use crate::cli::stop;
use crate::http_client;
use crate::simulator::inquiries::{API_KEY, BASE_PATH, InquiryApi};
use crate::simulator::story::FIRST_DAY;

/// Serves in the background. Returns the base URL.
pub async fn serve(api: Arc<InquiryApi>, addr: &str) -> anyhow::Result<String> {
    let listener =
        TcpListener::bind(addr).await.with_context(|| format!("cannot listen for inquiries on {addr}"))?;
    // `reconcile` speaks plain HTTP only to loopback.
    let addr = http_client::reachable(listener.local_addr()?);
    tokio::spawn(axum::serve(listener, api.routes()).into_future());
    Ok(format!("http://{addr}{BASE_PATH}"))
}

pub async fn until_stopped(url: &str) -> anyhow::Result<()> {
    let stopped = stop::requested()?;
    say!("\nAnswering inquiries at {url} until Ctrl-C. Try:")?;
    say!(
        "   WAFFO_BRIDGE_API_KEY={API_KEY} waffo-bridge reconcile --api {url} \
         --merchant-private-key merchant-private.pem --rate 100 --all-open --chargebacks-since {FIRST_DAY}"
    )?;
    stopped.await;
    Ok(())
}
