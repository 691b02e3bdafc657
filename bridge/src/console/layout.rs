//! What every page shares: the frame, the navigation, and how a failed call is shown.

use axum::Extension;
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, html};

use super::visitor::Visitor;
use crate::access::Scope;
use crate::error::{Error, Result};

pub type PageResult = Result<Response, ErrorPage>;

/// As a response it has no body, until [`frame_failure`] gives it one.
#[derive(Clone)]
pub struct ErrorPage(Error);

impl From<Error> for ErrorPage {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let status = match self.0 {
            Error::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
            Error::Denied(_) => StatusCode::FORBIDDEN,
            Error::NotFound(_) | Error::NoSuchGroup(_) | Error::GroupDeleted => StatusCode::NOT_FOUND,
            Error::Invalid(_) | Error::ExpiredRange(_) | Error::ExpiredCursor => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Extension(self)).into_response()
    }
}

/// Makes a page of a failed operation, or of a request that no page could read. Any other response stays.
pub fn frame_failure(response: Response, visitor: Option<&Visitor>) -> Response {
    let status = response.status();
    let is_page =
        response.headers().get("content-type").is_some_and(|name| name.as_bytes().starts_with(b"text/html"));
    if is_page || !(status.is_client_error() || status.is_server_error()) {
        return response;
    }
    let title = match status {
        StatusCode::FORBIDDEN => "Not allowed",
        StatusCode::NOT_FOUND => "Not found",
        _ if status.is_client_error() => "That cannot be done",
        _ => "Not available",
    };
    let cause = response.extensions().get::<ErrorPage>().map(|ErrorPage(error)| error.for_caller());
    let content = html! { p.problem role="alert" { (cause.as_deref().unwrap_or("the address or the form is unreadable")) } };
    (status, frame(title, visitor, content)).into_response()
}

/// The name and path of each section that the token opens.
fn sections(visitor: &Visitor) -> impl Iterator<Item = (&'static str, &'static str)> {
    let all = [
        ("Overview", "/", true),
        ("Entities", "/entities", visitor.may_search()),
        ("Events", "/events", visitor.may_search()),
        ("Deliveries", "/deliveries", visitor.has(Scope::Read)),
        ("Groups", "/groups", visitor.has(Scope::Read)),
        ("Books", "/books", visitor.may_export()),
        ("Drift", "/drift", visitor.sees_whole_log()),
        ("Refusals", "/refusals", visitor.has(Scope::Admin)),
    ];
    all.into_iter().filter_map(|(name, path, opens)| opens.then_some((name, path)))
}

pub async fn no_such_page() -> ErrorPage {
    Error::NotFound("there is no such page").into()
}

pub fn page(title: &str, visitor: &Visitor, content: Markup) -> PageResult {
    Ok(frame(title, Some(visitor), content).into_response())
}

/// A mistake in the filters is shown below their form, where it can be put right.
pub fn filtered_page(title: &str, visitor: &Visitor, form: Markup, results: Result<Markup>) -> PageResult {
    match results {
        Err(Error::Invalid(why)) => {
            let content = html! { (form) p.problem role="alert" { (why) } };
            Ok((StatusCode::BAD_REQUEST, frame(title, Some(visitor), content)).into_response())
        }
        results => page(title, visitor, html! { (form) (results?) }),
    }
}

pub fn frame(title: &str, visitor: Option<&Visitor>, content: Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · waffo-bridge" }
                link rel="stylesheet" href="/style.css";
                link rel="icon" href="data:,";
            }
            body {
                a.skip href="#content" { "Skip to the content" }
                header {
                    a.brand href="/" { "waffo-bridge" }
                    @if let Some(visitor) = visitor { (navigation(title, visitor)) }
                }
                main #content tabindex="-1" { h1 { (title) } @if let Some(visitor) = visitor { (limits(visitor)) } (content) }
            }
        }
    };
    Html(document.into_string())
}

/// So that nobody takes what they see for all that there is.
fn limits(visitor: &Visitor) -> Markup {
    let grant = &visitor.call.grant;
    let limits = [("account", &grant.accounts), ("kind", &grant.kinds), ("group", &grant.groups)];
    let named = limits.into_iter().filter(|(_, names)| !names.is_empty()).map(|(what, names)| {
        let plural = if names.len() == 1 { "" } else { "s" };
        format!("the {what}{plural} {}", Vec::from_iter(names.iter().map(String::as_str)).join(", "))
    });
    html! {
        @if grant.is_limited() {
            p.notice { "Your token is limited to " (Vec::from_iter(named).join(" and ")) ". Nothing else is shown or counted." }
        }
    }
}

fn navigation(title: &str, visitor: &Visitor) -> Markup {
    html! {
        nav aria-label="Sections" {
            @for (name, path) in sections(visitor) {
                a href=(path) aria-current=[(name == title).then_some("page")] { (name) }
            }
        }
        @if visitor.may_search() {
            form.search role="search" action="/timeline" autocomplete="off" {
                input type="search" name="id" required aria-label="Any id" placeholder="Any order, user or event id";
                button { "Find" }
            }
        }
        @if visitor.is_signed_in {
            form method="post" action="/sign-out" { button { "Sign out " (visitor.call.grant.name) } }
        }
    }
}
