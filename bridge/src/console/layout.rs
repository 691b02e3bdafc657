//! What every page shares: the frame, the navigation, and how a failed call is shown.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};

use super::visitor::Visitor;
use crate::access::{Grant, Scope};
use crate::error::Error;

pub type PageResult = Result<Html<String>, ErrorPage>;

pub struct ErrorPage(Error);

impl From<Error> for ErrorPage {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        let (status, title) = match self.0 {
            Error::Unauthenticated(_) => return Redirect::to("/sign-in").into_response(),
            Error::Denied(_) => (StatusCode::FORBIDDEN, "Not allowed"),
            Error::NotFound(_) | Error::NoSuchGroup(_) | Error::GroupDeleted => {
                (StatusCode::NOT_FOUND, "Not found")
            }
            Error::Invalid(_) => (StatusCode::BAD_REQUEST, "That cannot be done"),
            _ => (StatusCode::SERVICE_UNAVAILABLE, "Not available"),
        };
        let content = html! {
            p.problem role="alert" { (self.0.for_caller()) }
            p { a href="/" { "Back to the overview" } }
        };
        (status, frame(title, None, content)).into_response()
    }
}

/// A token that is limited to groups sees events only as their deliveries.
pub fn may_search(grant: &Grant) -> bool {
    grant.has(Scope::Read) && grant.groups.is_empty()
}

/// The name and path of each section that the token opens.
fn sections(grant: &Grant) -> impl Iterator<Item = (&'static str, &'static str)> {
    let reads = grant.has(Scope::Read);
    let all = [
        ("Overview", "/", true),
        ("Events", "/events", may_search(grant)),
        ("Deliveries", "/deliveries", reads),
        ("Groups", "/groups", reads),
        ("Drift", "/drift", reads && !grant.is_limited()),
        ("Refusals", "/refusals", grant.has(Scope::Admin)),
    ];
    all.into_iter().filter_map(|(name, path, opens)| opens.then_some((name, path)))
}

pub async fn no_such_page() -> ErrorPage {
    Error::NotFound("there is no such page").into()
}

pub fn page(title: &str, visitor: &Visitor, content: Markup) -> PageResult {
    Ok(frame(title, Some(visitor), content))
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
                main #content tabindex="-1" { h1 { (title) } (content) }
            }
        }
    };
    Html(document.into_string())
}

fn navigation(title: &str, visitor: &Visitor) -> Markup {
    html! {
        nav aria-label="Sections" {
            @for (name, path) in sections(&visitor.call.grant) {
                a href=(path) aria-current=[(name == title).then_some("page")] { (name) }
            }
        }
        @if may_search(&visitor.call.grant) {
            form.search role="search" action="/timeline" {
                input type="search" name="id" required aria-label="Any id" placeholder="Any order, refund or event id";
                button { "Find" }
            }
        }
        @if visitor.is_signed_in {
            form method="post" action="/sign-out" { button { "Sign out " (visitor.call.grant.name) } }
        }
    }
}
