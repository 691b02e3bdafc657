//! Keeps other web sites out: a browser on the operator's machine can reach even a loopback console.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::Console;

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
    let headers = request.headers();
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let host = header("host");
    // This stops DNS rebinding: a hostile site can point its own name at this address, but the `Host` header
    // then has that name.
    let is_ours = |name: &str| {
        name == "localhost"
            || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || console.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(name))
    };
    if !host.parse::<Authority>().is_ok_and(|authority| is_ours(authority.host())) {
        return (
            StatusCode::MISDIRECTED_REQUEST,
            "The console does not answer to that name. Add it to `console_hosts`.\n",
        )
            .into_response();
    }
    let from_our_page = header("origin").split_once("://").is_some_and(|(_, origin)| origin == host);
    if ![Method::GET, Method::HEAD].contains(request.method()) && !from_our_page {
        return (StatusCode::FORBIDDEN, "That form did not come from the console.\n").into_response();
    }
    let mut response = next.run(request).await;
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
