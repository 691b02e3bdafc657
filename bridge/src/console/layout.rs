//! What every page shares: the frame, tables, badges, and how a failed call is shown.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use maud::{DOCTYPE, Markup, html};
use prost_types::Timestamp;
use tonic::{Code, Status};
use waffo_proto::bridge::v1::Event;
use waffo_schemas::{Kind, Tier};

use super::session::Visitor;
use crate::clock;
use crate::delivery::present;
use crate::rules::access::{Grant, Scope};

pub type Page = Result<Html<String>, Failure>;

pub struct Failure(Status);

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let (status, title) = match self.0.code() {
            Code::Unauthenticated => return Redirect::to("/sign-in").into_response(),
            Code::PermissionDenied => (StatusCode::FORBIDDEN, "Not allowed"),
            Code::NotFound => (StatusCode::NOT_FOUND, "Not found"),
            Code::InvalidArgument | Code::FailedPrecondition => {
                (StatusCode::BAD_REQUEST, "That cannot be done")
            }
            _ => (StatusCode::SERVICE_UNAVAILABLE, "Not available"),
        };
        let content = html! {
            p.problem role="alert" { (self.0.message()) }
            p { a href="/" { "Back to the overview" } }
        };
        (status, frame(title, None, content)).into_response()
    }
}

/// A token that is limited to groups sees events only as their deliveries.
pub fn may_search(grant: &Grant) -> bool {
    grant.has(Scope::Read) && grant.groups.is_empty()
}

/// The names and paths of those that would open.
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

pub async fn no_such_page() -> Failure {
    Status::not_found("there is no such page").into()
}

pub fn page(title: &str, visitor: &Visitor, content: Markup) -> Page {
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
            @for (name, path) in sections(&visitor.grant) {
                a href=(path) aria-current=[(name == title).then_some("page")] { (name) }
            }
        }
        @if may_search(&visitor.grant) {
            form.search role="search" action="/timeline" {
                input type="search" name="id" required aria-label="Any id" placeholder="Any order, refund or event id";
                button { "Find" }
            }
        }
        @if visitor.is_signed_in() {
            form method="post" action="/sign-out" { button { "Sign out " (visitor.grant.name) } }
        }
    }
}

/// A table that scrolls sideways on a narrow screen, by keyboard too.
pub fn table(
    name: &str,
    headings: &[&str],
    rows: impl IntoIterator<Item = Markup>,
    if_empty: &str,
) -> Markup {
    let rows: Vec<Markup> = rows.into_iter().collect();
    html! {
        @if rows.is_empty() {
            p.empty { (if_empty) }
        } @else {
            div.scroll role="region" aria-label=(name) tabindex="0" {
                table {
                    thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                    tbody { @for row in rows { tr { (row) } } }
                }
            }
        }
    }
}

/// A form and not a link, so that the browser does the encoding.
pub fn next_page(token: &str, filters: &[(&str, &str)]) -> Markup {
    html! {
        @if !token.is_empty() {
            form.more { (hidden(filters)) button name="page" value=(token) { "Next page" } }
        }
    }
}

pub fn hidden(fields: &[(&str, &str)]) -> Markup {
    html! { @for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) { input type="hidden" name=(name) value=(value); } }
}

pub fn select<'a>(
    label: &str,
    name: &str,
    chosen: &str,
    options: impl IntoIterator<Item = &'a str>,
) -> Markup {
    html! {
        label { (label) select name=(name) {
            option value="" { "any" }
            @for option in options { option selected[option == chosen] { (option) } }
        } }
    }
}

pub fn kinds() -> impl Iterator<Item = &'static str> {
    waffo_schemas::KINDS.iter().map(|kind| kind.name).chain([waffo_schemas::UNKNOWN_KIND])
}

pub fn time(time: Option<Timestamp>) -> Markup {
    let exact = clock::show(time);
    html! { @if time.is_some() { time datetime=(exact) { (exact.replace('T', " ").trim_end_matches('Z')) } } }
}

pub fn timeline_link(id: &str, text: &str) -> Markup {
    html! { a.id href={ "/timeline?id=" (encode(id)) } { (text) } }
}

/// For a value in a link's query.
pub fn encode(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

pub fn event_link(id: &str) -> Markup {
    html! { a.id href={ "/events/" (id) } { (id.get(..12).unwrap_or(id)) } }
}

/// The status, and whatever is unusual about the event.
pub fn badges(event: &Event) -> Markup {
    let settled = Kind::named(&event.kind).is_some_and(|kind| kind.rank(&event.status).tier > Tier::Open);
    let needs_a_look = event.stale || event.conflict || event.maybe_repeat || !event.findings.is_empty();
    html! {
        @if !event.status.is_empty() { span.badge.settled[settled] { (event.status) } }
        @for remark in present::remarks(event) { " " span.badge.warn[needs_a_look] { (remark) } }
    }
}
