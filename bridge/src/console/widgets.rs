//! The parts that pages are made of: tables, form fields, links and badges.

use maud::{Markup, html};
use prost_types::Timestamp;
use waffo_proto::bridge::v1::{DeliveryRecord, DeliveryStatus, Event, FindingKind};
use waffo_schemas::{Kind, Tier};

use crate::{clock, wording};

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
    html! {
        @for (name, value) in fields {
            @if !value.is_empty() { input type="hidden" name=(name) value=(value); }
        }
    }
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
pub fn event_badges(event: &Event) -> Markup {
    let settled = Kind::named(&event.kind).is_some_and(|kind| kind.rank(&event.status).tier > Tier::Open);
    let needs_a_look = event.stale || event.conflict || event.maybe_repeat || !event.findings.is_empty();
    html! {
        @if !event.status.is_empty() { span.badge.settled[settled] { (event.status) } }
        @for remark in wording::remarks(event) { " " span.badge.warn[needs_a_look] { (remark) } }
    }
}

pub fn finding_badge(kind: FindingKind) -> Markup {
    html! { span.badge.warn { (wording::finding(kind).replace('_', " ").to_lowercase()) } }
}

/// Why the last attempt failed, and when the next is due.
pub fn last_failure(record: &DeliveryRecord) -> Markup {
    html! {
        @if record.redacted { span.quiet { "(needs the scope personal)" } } @else { bdi { (record.failure_reason) } }
        @if record.next_retry_time.is_some() { " " span.retry { "retry at " (time(record.next_retry_time)) } }
    }
}

pub fn delivery_badges(record: &DeliveryRecord) -> Markup {
    let status = record.status();
    html! {
        span.badge.good[status == DeliveryStatus::Success].bad[status == DeliveryStatus::Failed] {
            (wording::delivery_status(status))
        }
        @if record.exhausted { " " span.badge.bad { "exhausted" } }
        @if record.in_flight { " " span.badge { "in flight" } }
    }
}
