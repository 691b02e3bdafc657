//! Keeps other web sites out: a browser on the operator's machine can reach even a loopback console.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Console;
use crate::web_origin::RequestSource;

const HEADERS: [(&str, &str); 4] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    // With no referrer at all, a browser would send `Origin: null` on our own forms.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub async fn guard(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let sender = console.names.sender_of(request.uri(), request.headers());
    if sender == RequestSource::UnknownHost {
        return (
            StatusCode::MISDIRECTED_REQUEST,
            "The console does not answer to that name. Add it to `console_hosts`.\n",
        )
            .into_response();
    }
    if ![Method::GET, Method::HEAD].contains(request.method()) && sender != RequestSource::OurPage {
        return (StatusCode::FORBIDDEN, "That form did not come from the console.\n").into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
