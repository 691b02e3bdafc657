//! Reads a request's bearer token, and hands its method the [`Call`] that the token makes.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::HeaderMap;
use axum::middleware::Next;
use axum::response::Response;
use tonic::Status;

use crate::error::{Error, Result};
use crate::ops::{Bridge, Call, Credential, NEEDS_A_TOKEN};

/// Checks the token before the message is read, so that a caller without one cannot make the bridge buffer a
/// message.
pub async fn authenticate(State(bridge): State<Arc<Bridge>>, mut request: Request, next: Next) -> Response {
    // The Connect adapter has had to ask already.
    if request.extensions().get::<Call>().is_none() {
        match call_of(&bridge, request.headers()).await {
            Ok(call) => request.extensions_mut().insert(call),
            Err(error) => return Status::from(error).into_http(),
        };
    }
    next.run(request).await
}

pub async fn call_of(bridge: &Arc<Bridge>, headers: &HeaderMap) -> Result<Call> {
    Call::authenticate(bridge, bearer(headers)?).await
}

/// The call that [`authenticate`] left in the request, and the message.
pub fn split<T>(request: tonic::Request<T>) -> Result<(Call, T)> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove().ok_or(NEEDS_A_TOKEN)?, message))
}

fn bearer(headers: &HeaderMap) -> Result<Option<Credential>> {
    let Some(header) = headers.get("authorization") else { return Ok(None) };
    match header.to_str().unwrap_or_default().split_once(' ') {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => Ok(Some(Credential::new(secret))),
        _ => Err(Error::Unauthenticated("send the token as `authorization: Bearer TOKEN`")),
    }
}
