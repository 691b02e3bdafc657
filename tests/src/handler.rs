//! A merchant's HTTP endpoint on loopback, for a push to post to.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use axum::Router;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use axum::serve::ListenerExt;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::patience::soon;

/// A secret of Standard Webhooks, for tests alone.
pub const PUSH_SECRET: &str = "whsec_b25seSBmb3IgdGVzdHMsIGFuZCBubyBzZWNyZXQ=";

/// A config's table for a push of `standard-webhooks`, with these further `settings`.
pub fn push_config(name: &str, url: &str, settings: &str) -> String {
    format!(
        "[push.{name}]\nurl = '{url}'\nformat = 'standard-webhooks'\nsecrets = ['{PUSH_SECRET}']\n\
         start = 'earliest'\n{settings}\n"
    )
}

/// One request that a [`Handler`] got.
#[derive(Clone, Debug)]
pub struct Posted {
    pub time: Instant,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Posted {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().expect("an ASCII header")
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).expect("a body of JSON")
    }

    /// Waffo's id for the payment, in either format.
    pub fn order_id(&self) -> String {
        let json = self.json();
        let payment = json.get("result").unwrap_or(&json["data"]["payment"]);
        payment["acquiringOrderId"].as_str().unwrap_or_default().to_owned()
    }
}

pub struct Handler {
    pub addr: SocketAddr,
    posted: watch::Receiver<Vec<Posted>>,
}

impl Handler {
    pub async fn start<R: IntoResponse, F: Future<Output = R> + Send>(
        answer: impl Fn(Posted) -> F + Send + Sync + 'static,
    ) -> Self {
        Self::start_at((Ipv4Addr::LOCALHOST, 0).into(), answer).await
    }

    pub async fn start_at<R: IntoResponse, F: Future<Output = R> + Send>(
        addr: SocketAddr,
        answer: impl Fn(Posted) -> F + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind(addr).await.expect("a free port");
        let (addr, answer) = (listener.local_addr().expect("an address"), Arc::new(answer));
        let (record, posted) = watch::channel(Vec::new());
        let handle = move |uri, headers, body| async move {
            let request = Posted { time: Instant::now(), uri, headers, body };
            record.send_modify(|all| all.push(request.clone()));
            answer(request).await.into_response()
        };
        let routes = Router::new().fallback(handle).layer(DefaultBodyLimit::disable());
        tokio::spawn(
            axum::serve(listener.tap_io(|socket| _ = socket.set_nodelay(true)), routes).into_future(),
        );
        Self { addr, posted }
    }

    pub fn url(&self) -> String {
        format!("http://{}/hooks", self.addr)
    }

    /// Waits for `count` requests, and returns all that have come.
    pub async fn posted(&self, count: usize) -> Vec<Posted> {
        let mut posted = self.posted.clone();
        let all = soon("a push's requests", posted.wait_for(|all| all.len() >= count)).await;
        all.expect("a running handler").clone()
    }

    pub async fn order_ids(&self, count: usize) -> Vec<String> {
        self.posted(count).await.iter().map(Posted::order_id).collect()
    }
}
