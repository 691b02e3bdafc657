//! The console: server-rendered pages, with no script and no outside request.
//!
//! Every page calls the same operations as the gRPC front, with the visitor's token, so scopes and redaction
//! hold here without being written twice.

mod deliveries;
mod event;
mod guard;
mod layout;
mod lists;
mod overview;
mod resend;
mod session;
mod timeline;
mod visitor;
mod widgets;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use self::session::Sessions;
use crate::ops::Bridge;
use crate::web_origin::OwnNames;

pub struct Console {
    bridge: Arc<Bridge>,
    sessions: Sessions,
    names: OwnNames,
}

pub fn routes(bridge: Arc<Bridge>, names: OwnNames) -> Router {
    let console = Arc::new(Console { bridge, sessions: Sessions::default(), names });
    Router::new()
        .route("/", get(overview::page))
        .route("/timeline", get(timeline::page))
        .route("/events", get(lists::events))
        .route("/events/{id}", get(event::page))
        .route("/deliveries", get(deliveries::page))
        .route("/resend/estimate", post(resend::estimate))
        .route("/resend", post(resend::carry_out))
        .route("/groups", get(lists::groups))
        .route("/drift", get(lists::drift))
        .route("/refusals", get(lists::refusals))
        .route("/sign-in", get(session::form).post(session::sign_in))
        .route("/sign-out", post(session::sign_out))
        .route("/style.css", get(async || ([("content-type", "text/css")], include_str!("style.css"))))
        .fallback(layout::no_such_page)
        .layer(axum::extract::DefaultBodyLimit::max(64 << 10))
        .layer(axum::middleware::from_fn_with_state(console.clone(), guard::guard))
        .with_state(console)
}
