//! Signing in, and who is visiting.
//!
//! The cookie holds a random id and not the token, because a browser sends cookies to every port of a host.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Form;
use axum::extract::{FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use tokio::sync::Mutex;
use tonic::metadata::MetadataMap;

use super::Console;
use super::layout::{self, Failure};
use crate::clock::{self, HOUR, Micros};
use crate::grpc::Api;
use crate::random;
use crate::rules::access::Grant;

const COOKIE: &str = "waffo_bridge_session";
const LIFETIME: Micros = 12 * HOUR;
const MOST_SESSIONS: usize = 1_000;

/// Each session's start and credentials. They last only as long as the process.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, (Micros, MetadataMap)>>);

/// Somebody whose token, or lack of one, the bridge accepts right now.
pub struct Visitor {
    pub api: Arc<Api>,
    pub grant: Grant,
    credentials: MetadataMap,
}

impl Visitor {
    pub fn request<T>(&self, message: T) -> tonic::Request<T> {
        tonic::Request::from_parts(self.credentials.clone(), Default::default(), message)
    }

    pub fn is_signed_in(&self) -> bool {
        !self.credentials.is_empty()
    }
}

impl FromRequestParts<Arc<Console>> for Visitor {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, console: &Arc<Console>) -> Result<Self, Failure> {
        let session = console.sessions.0.lock().await.get(session_id(&request.headers)).cloned();
        let credentials =
            session.filter(|(started, _)| clock::now() < started + LIFETIME).unwrap_or_default().1;
        let grant = console.api.authenticate(&credentials).await?.grant;
        Ok(Self { api: console.api.clone(), grant, credentials })
    }
}

fn session_id(headers: &HeaderMap) -> &str {
    let cookies = headers
        .get_all("cookie")
        .iter()
        .filter_map(|line| line.to_str().ok())
        .flat_map(|line| line.split(';'));
    cookies
        .filter_map(|cookie| cookie.trim().split_once('='))
        .find(|(name, _)| *name == COOKIE)
        .unwrap_or_default()
        .1
}

#[derive(serde::Deserialize)]
pub struct SignIn {
    token: String,
}

pub async fn form() -> Response {
    form_saying(StatusCode::OK, "")
}

fn form_saying(status: StatusCode, problem: &str) -> Response {
    let content = html! {
        @if !problem.is_empty() { p.problem role="alert" { (problem) } }
        form.filters method="post" action="/sign-in" {
            label { "Token" input type="password" name="token" required autofocus autocomplete="off"; }
            button.primary { "Sign in" }
        }
        p.quiet { "The first one is in admin.token, where " code { "waffo-bridge init" } " wrote it." }
    };
    (status, layout::frame("Sign in", None, content)).into_response()
}

pub async fn sign_in(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    Form(form): Form<SignIn>,
) -> Response {
    let mut credentials = MetadataMap::new();
    let Ok(bearer) = format!("Bearer {}", form.token.trim()).parse() else {
        return form_saying(StatusCode::UNAUTHORIZED, "that is not a token");
    };
    credentials.insert("authorization", bearer);
    if let Err(refusal) = console.api.authenticate(&credentials).await {
        return form_saying(StatusCode::UNAUTHORIZED, refusal.message());
    }

    let (id, mut sessions) = (random::secret(), console.sessions.0.lock().await);
    if sessions.len() >= MOST_SESSIONS {
        let oldest = sessions.values().map(|(started, _)| *started).min();
        sessions.retain(|_, (started, _)| Some(*started) > oldest);
    }
    sessions.insert(id.clone(), (clock::now(), credentials));
    // The browser's own scheme, which behind a proxy is not ours.
    let secure = headers.get("origin").is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let cookie =
        format!("{COOKIE}={id}; Path=/; HttpOnly; SameSite=Strict{}", if secure { "; Secure" } else { "" });
    ([("set-cookie", cookie)], Redirect::to("/")).into_response()
}

pub async fn sign_out(State(console): State<Arc<Console>>, headers: HeaderMap) -> impl IntoResponse {
    console.sessions.0.lock().await.remove(session_id(&headers));
    ([("set-cookie", format!("{COOKIE}=; Path=/; Max-Age=0"))], Redirect::to("/sign-in"))
}
