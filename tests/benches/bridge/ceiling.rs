//! The most that this machine can receive: axum that checks the signature and does nothing else.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result};
use aws_lc_rs::signature::{ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256};
use axum::body::Bytes;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::routing::post;
use axum::serve::ListenerExt;
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::net::TcpListener;
use waffo_tests::{Key, WEBHOOK_PATH};

/// Reads its keys from the current folder, prints its address, and serves until it is killed.
#[tokio::main]
pub async fn serve(port: u16) -> Result<()> {
    let waffo = BASE64_STANDARD.decode(fs::read("corpus.pub")?)?;
    let waffo = Arc::new(ParsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, waffo)?);
    let merchant = Key::from_private_base64(&fs::read_to_string("merchant.key")?).context("not a key")?;
    let reply = |status: StatusCode, body: &'static str| {
        let signature = HeaderValue::try_from(merchant.sign(body.as_bytes()))?;
        let json = HeaderValue::from_static("application/json");
        anyhow::Ok((status, [("content-type", json), ("x-signature", signature)], body))
    };
    let success = reply(StatusCode::OK, r#"{"message":"success"}"#)?;
    let failed = reply(StatusCode::UNAUTHORIZED, r#"{"message":"failed"}"#)?;
    let receive = move |headers: HeaderMap, body: Bytes| async move {
        let signature = headers.get("x-signature").and_then(|text| BASE64_STANDARD.decode(text).ok());
        let authentic = signature.is_some_and(|signature| waffo.verify_sig(&body, &signature).is_ok());
        if authentic { success } else { failed }
    };

    let listener = TcpListener::bind(("127.0.0.1", port)).await?;
    println!("{}", listener.local_addr()?);
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).expect("a TCP socket"));
    Ok(axum::serve(listener, axum::Router::new().route(WEBHOOK_PATH, post(receive))).await?)
}
