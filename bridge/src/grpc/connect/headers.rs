//! What a request's headers say about its protocol, its body and its deadline.

use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, Version};

use super::codec::Codec;
use super::errors::ConnectError;
use crate::error::{Error, Result};

/// A browser speaks HTTP/2 only over TLS, and sends this type to another site only after a preflight.
pub fn is_grpc(request: &Request) -> bool {
    request.version() == Version::HTTP_2
        && media_type(request.headers()).split('+').next() == Some("application/grpc")
}

/// The content type in lower case, without its parameters.
pub fn media_type(headers: &HeaderMap) -> String {
    text(headers, "content-type").unwrap_or_default().split(';').next().unwrap_or_default().trim().to_owned()
}

pub fn codec(headers: &HeaderMap) -> Result<Codec, ConnectError> {
    let content_type = text(headers, "content-type").unwrap_or_default();
    let charset = content_type.split(';').find_map(|parameter| parameter.trim().strip_prefix("charset="));
    let is_utf8 = charset.is_none_or(|charset| ["utf-8", "utf8"].contains(&charset.trim_matches('"')));
    let media_type = media_type(headers);
    Codec::ALL.into_iter().find(|codec| is_utf8 && codec.media_type() == media_type).ok_or_else(|| {
        ConnectError::unsupported("send `Content-Type: application/json`, in UTF-8, or use gRPC over HTTP/2")
            .under(StatusCode::UNSUPPORTED_MEDIA_TYPE)
    })
}

pub fn check_version_and_compression(headers: &HeaderMap) -> Result<(), ConnectError> {
    if text(headers, "connect-protocol-version").is_some_and(|version| version != "1") {
        return Err(Error::invalid("Connect-Protocol-Version must be 1").into());
    }
    if text(headers, "content-encoding").is_some_and(|encoding| !["", "identity"].contains(&&*encoding)) {
        return Err(ConnectError::unsupported(
            "send the body uncompressed: the only Content-Encoding is identity",
        ));
    }
    Ok(())
}

pub fn timeout(headers: &HeaderMap) -> Result<Duration> {
    let Some(digits) = text(headers, "connect-timeout-ms") else { return Ok(Duration::MAX) };
    match digits.parse() {
        Ok(milliseconds @ 1..10_000_000_000) => Ok(Duration::from_millis(milliseconds)),
        _ => Err(Error::invalid("Connect-Timeout-Ms must be a positive whole number of at most 10 digits")),
    }
}

fn text(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).to_ascii_lowercase())
}
