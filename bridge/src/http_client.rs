//! Outgoing HTTP, for pushes, inquiries and the simulator.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use reqwest::{Client, ClientBuilder, RequestBuilder, Url, redirect};

use crate::limits::LARGEST_BODY;
use crate::reply::SIGNATURE_HEADER;

/// How the bridge names itself to those that it calls.
pub const NAME_AND_VERSION: &str = concat!("waffo-bridge/", env!("CARGO_PKG_VERSION"));

pub struct Reply {
    pub status: u16,
    pub content_type: String,
    pub signature: String,
    pub body: Bytes,
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// Where to call a listener on this machine. To a listener `0.0.0.0` means every address, and loopback is one.
pub fn reachable(listener: SocketAddr) -> SocketAddr {
    match listener.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, listener.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, listener.port()).into(),
        _ => listener,
    }
}

pub fn new(url: &Url, timeout: Duration) -> anyhow::Result<Client> {
    Ok(builder(url).timeout(timeout).build()?)
}

/// Follows no redirect, which would carry a signed request and its API key to another host.
pub fn builder(url: &Url) -> ClientBuilder {
    let mut client = Client::builder().redirect(redirect::Policy::none());
    if url.host_str().is_some_and(is_loopback) {
        client = client.no_proxy();
    }
    if url.scheme() == "http" {
        // Plain HTTP needs no root certificates, and a bare container has none to load.
        client = client.tls_certs_only([]);
    }
    client
}

/// Reads a reply as large as a webhook may be, since an answer to an inquiry holds the same entity.
pub async fn send(request: RequestBuilder) -> anyhow::Result<Reply> {
    // The URL may hold the secret path.
    let response = request.send().await.map_err(reqwest::Error::without_url)?;
    let header = |name| {
        response.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned()
    };
    let (status, content_type, signature) =
        (response.status().as_u16(), header("content-type"), header(SIGNATURE_HEADER));
    let body = Limited::new(reqwest::Body::from(response), LARGEST_BODY)
        .collect()
        .await
        .map_err(|error| anyhow!(error))?;
    Ok(Reply { status, content_type, signature, body: body.to_bytes() })
}
