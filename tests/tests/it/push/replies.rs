//! Endpoints that misbehave, and what the bridge keeps of them.

use std::convert::Infallible;
use std::sync::Arc;

use axum::http::StatusCode;
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ServerConfig, crypto};
use waffo_tests::{Authority, Handler, PUSH_SECRET, Posted, push_config, run};

use super::{attempts, settled, setup, willing_handler};
use crate::fixtures::{default_account, deliver_all, paid, reconfigure};

#[tokio::test]
async fn an_endless_or_slow_reply_is_cut_short_and_delays_no_other_push() {
    let answer = async |request: Posted| {
        let (id, chunk) = (request.order_id(), Ok::<_, Infallible>("x".repeat(1000)));
        let body = match id.contains("endless") {
            true => axum::body::Body::from_stream(stream::repeat(chunk)),
            false => axum::body::Body::from_stream(stream::iter([chunk]).chain(stream::pending())),
        };
        (if id.contains("taken") { StatusCode::OK } else { StatusCode::BAD_REQUEST }, body)
    };
    let (handler, stuck) =
        (Handler::start(answer).await, Handler::start(|_| std::future::pending::<()>()).await);
    let pushes = push_config("shop", &handler.url(), "retries = []\ntimeout = '3s'")
        + &push_config("stuck", &stuck.url(), "timeout = '1h'\nconcurrency = 2");
    let bridge = setup(&pushes).start().await;
    deliver_all(&bridge, ["endless", "slow", "endless, taken", "slow, taken"].map(paid)).await;

    let rows = settled(&bridge).await;
    let kept =
        Vec::from_iter(rows.iter().map(|row| (row.failure_reason.matches('x').count(), row.exhausted)));
    assert_eq!(kept, [(1024, true), (1000, true), (0, false), (0, false)]);
    assert_eq!((stuck.posted(2).await.len(), bridge.group("stuck").await.lag), (2, 4));
}

/// Answers a connection's first request, and closes it at the second.
async fn answer_once(mut socket: impl AsyncRead + AsyncWrite + Unpin) -> std::io::Result<()> {
    let mut request = Vec::new();
    while !request.ends_with(b"}}") && socket.read_buf(&mut request).await? > 0 {}
    socket.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await?;
    socket.read_u8().await.map(drop)
}

#[tokio::test]
async fn a_connection_that_the_peer_closed_while_idle_costs_no_attempt_and_is_no_outage() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            tokio::spawn(answer_once(listener.accept().await.unwrap().0));
        }
    });
    let mut bridge = setup(&push_config("shop", &url, "retries = []\nconcurrency = 1")).start().await;
    deliver_all(&bridge, (0..8).map(|n| paid(&format!("A{n}")))).await;
    let rows = settled(&bridge).await;
    assert!(rows.len() == 8 && rows.iter().all(|row| !row.exhausted), "{rows:?}");
    assert!(!bridge.process.terminate().await.stderr.contains("is down"));
}

#[tokio::test]
async fn https_is_verified_and_a_private_root_can_be_trusted() {
    let authority = Authority::generate();
    let (cert, key) = authority.issue();
    let tls = ServerConfig::builder_with_provider(crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let (cert, key) = (PemObject::from_pem_slice(cert.as_bytes()), PemObject::from_pem_slice(key.as_bytes()));
    let acceptor =
        TlsAcceptor::from(Arc::new(tls.with_single_cert(vec![cert.unwrap()], key.unwrap()).unwrap()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}/", listener.local_addr().unwrap());
    tokio::spawn(async move {
        loop {
            let handshake = acceptor.accept(listener.accept().await.unwrap().0);
            tokio::spawn(async move { answer_once(handshake.await?).await });
        }
    });

    let bridge = setup(&push_config("shop", &url, "retries = []")).certificates(&authority).start().await;
    bridge.waffo().deliver(paid("A1")).await;
    let group = bridge.group_when("shop", |group| group.down_time.is_some()).await;
    assert!(group.down_reason.contains("certificate"), "{group:?}");
    reconfigure(
        &bridge,
        default_account("") + &push_config("shop", &url, "retries = []\ntls_roots = 'root.pem'"),
    )
    .await;
    assert_eq!(attempts(&settled(&bridge).await), [("A1", 1, false)]);
}

#[tokio::test]
async fn a_reply_is_personal_text_and_no_log_has_a_secret_or_the_urls_credentials_or_query() {
    let echo = async |request: Posted| {
        (
            StatusCode::NOT_FOUND,
            format!("Ann Lee: cannot POST {} {}", request.uri, request.header("authorization")),
        )
    };
    let (handler, other) = (Handler::start(echo).await, willing_handler().await);
    let url = |addr| format!("http://shop:marker-password@{addr}/hooks?token=marker-token");
    let pushes = push_config("shop", &url(handler.addr), "retries = []")
        + &push_config("not-tls", &url(other.addr).replace("http:", "https:"), "");
    let mut bridge = setup(&pushes).flag("--log-level", "trace").start().await;
    bridge.waffo().deliver(paid("A1")).await;

    let reason = settled(&bridge).await.remove(0).failure_reason;
    assert_eq!(reason, "HTTP 404: Ann Lee: cannot POST /hooks?token=[hidden] Basic [hidden]=");
    assert_eq!(handler.posted(1).await[0].header("authorization"), "Basic c2hvcDptYXJrZXItcGFzc3dvcmQ=");
    let down = bridge.group_when("not-tls", |group| group.down_time.is_some()).await;
    let owner = bridge.close().await;
    let reader = owner.grant(json!({"name": "support", "scopes": ["read"]})).await;
    let row = reader.ask("GetDelivery", json!({"id": "shop:1"})).await;
    assert!(row["delivery"]["redacted"] == true && !row.to_string().contains("Ann Lee"));
    run(bridge.cli(&["erase", "--entity=A1", "--yes"]).env("WAFFO_BRIDGE_TOKEN", &owner.token))
        .await
        .success();
    assert!(!owner.ask("GetDelivery", json!({"id": "shop:1"})).await.to_string().contains("Ann Lee"));

    let logs = bridge.process.terminate().await.stderr + &down.down_reason;
    assert!(
        logs.contains("is down")
            && ["marker", "Ann Lee", &PUSH_SECRET[6..20]].iter().all(|text| !logs.contains(text))
    );
}
