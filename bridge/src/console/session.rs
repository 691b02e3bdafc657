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

use super::Console;
use super::layout::{self, ErrorPage};
use super::visitor::Visitor;
use crate::clock::{self, Span, Time};
use crate::ops::{Call, Credential};
use crate::random;

const COOKIE: &str = "waffo_bridge_session";
const LIFETIME: Span = Span::hours(12);
const MOST_SESSIONS: usize = 1_000;

/// By id. They last only as long as the process.
#[derive(Default)]
pub struct Sessions(Mutex<HashMap<String, Session>>);

struct Session {
    started: Time,
    credential: Credential,
}

impl Sessions {
    /// Returns the new session's id. When there are too many, the oldest ends.
    async fn start(&self, credential: Credential) -> String {
        let (id, mut sessions) = (random::secret(), self.0.lock().await);
        if sessions.len() >= MOST_SESSIONS {
            let oldest = sessions.values().map(|session| session.started).min();
            sessions.retain(|_, session| Some(session.started) > oldest);
        }
        sessions.insert(id.clone(), Session { started: clock::now(), credential });
        id
    }

    /// `None` if there is no such session, or it has expired.
    async fn credential(&self, id: &str) -> Option<Credential> {
        let sessions = self.0.lock().await;
        let live = sessions.get(id).filter(|session| clock::now() < session.started + LIFETIME);
        live.map(|session| session.credential)
    }

    async fn end(&self, id: &str) {
        self.0.lock().await.remove(id);
    }
}

impl FromRequestParts<Arc<Console>> for Visitor {
    type Rejection = ErrorPage;

    async fn from_request_parts(request: &mut Parts, console: &Arc<Console>) -> Result<Self, ErrorPage> {
        let credential = console.sessions.credential(session_id(&request.headers)).await;
        Ok(Self {
            call: Call::authenticate(&console.bridge, credential).await?,
            is_signed_in: credential.is_some(),
        })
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
    let credential = Credential::new(&form.token);
    if let Err(refusal) = Call::authenticate(&console.bridge, Some(credential)).await {
        return form_saying(StatusCode::UNAUTHORIZED, &refusal.for_caller());
    }
    let id = console.sessions.start(credential).await;
    // `Origin` has the scheme that the browser used, which behind a proxy may be https although ours is not.
    let secure = headers.get("origin").is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let cookie =
        format!("{COOKIE}={id}; Path=/; HttpOnly; SameSite=Strict{}", if secure { "; Secure" } else { "" });
    ([("set-cookie", cookie)], Redirect::to("/")).into_response()
}

pub async fn sign_out(State(console): State<Arc<Console>>, headers: HeaderMap) -> impl IntoResponse {
    console.sessions.end(session_id(&headers)).await;
    ([("set-cookie", format!("{COOKIE}=; Path=/; Max-Age=0"))], Redirect::to("/sign-in"))
}
