//! The parts that pages are made of: tables, times, links and badges.

use maud::{Markup, html};
use prost_types::Timestamp;
use waffo_proto::bridge::v1::{DeliveryRecord, DeliveryStatus, Event, FindingKind};

use super::{links, statuses};
use crate::entities::identity;
use crate::limits::SHORT_EVENT_ID;
use crate::{clock, wording};

/// A longer reason is folded.
const LONGEST_OPEN_REASON: usize = 100;

/// A heading, and the class of its cells: `prose` wraps anywhere, and `wrap` between words.
pub type Column<'a> = (&'a str, &'a str);

/// On a narrow screen each row becomes a card, with the headings beside its values.
pub fn table(
    name: &str,
    columns: &[Column],
    rows: impl IntoIterator<Item: IntoIterator<Item = Markup>>,
    if_empty: &str,
) -> Markup {
    let mut rows = rows.into_iter().peekable();
    html! {
        @if rows.peek().is_none() {
            p.empty { (if_empty) }
        } @else {
            div.scroll role="region" aria-label=(name) tabindex="0" {
                table {
                    thead { tr { @for (heading, _) in columns { th scope="col" { (heading) } } } }
                    tbody { @for row in rows { tr {
                        @for ((heading, class), cell) in columns.iter().zip(row) {
                            td class=(class) data-label=(heading) { @if !cell.0.is_empty() { div { (cell) } } }
                        }
                    } } }
                }
            }
        }
    }
}

pub fn text(value: impl maud::Render) -> Markup {
    value.render()
}

/// With commas between the thousands.
pub fn number(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

pub fn time(time: Option<Timestamp>) -> Markup {
    let exact = clock::show(time);
    html! { @if time.is_some() { time datetime=(exact) { (exact.replace('T', " ").trim_end_matches('Z')) } } }
}

pub fn withheld(scope: &str) -> Markup {
    html! { span.withheld { "withheld: needs the scope " (scope) } }
}

pub fn timeline_link(id: &str, text: &str) -> Markup {
    html! { a.id href=(links::link("/timeline", &[("id", id)])) { (text) } }
}

/// Shows Waffo's id for the entity.
pub fn entity_link(key: &str) -> Markup {
    timeline_link(key, Some(identity::id_in_key(key)).filter(|id| !id.is_empty()).unwrap_or("no id"))
}

pub fn event_link(id: &str) -> Markup {
    html! { a.id href={ "/events/" (id) } { (id.get(..SHORT_EVENT_ID).unwrap_or(id)) } }
}

pub fn delivery_link(id: &str, text: &str) -> Markup {
    html! { a href={ "/deliveries/" (id) } { (text) } }
}

/// The status that it states, and whatever is unusual about the event.
pub fn event_badges(event: &Event) -> Markup {
    html! {
        (statuses::badge(&event.kind, &event.status))
        @for remark in wording::remarks(event) { " " span.badge.remark { (remark) } }
    }
}

/// Folded, and nothing at all if the token may not see it.
pub fn stored_body(event: &Event) -> Markup {
    html! {
        @if !event.raw_body.is_empty() {
            details { summary { "The stored body" } pre.card { (encoding_rs::UTF_8.decode(&event.raw_body).0) } }
        }
    }
}

pub fn finding_badge(kind: FindingKind) -> Markup {
    html! { span.badge.warn { (wording::finding(kind).replace('_', " ").to_lowercase()) } }
}

/// Why the last attempt failed, and when the next is due.
pub fn last_failure(record: &DeliveryRecord) -> Markup {
    let reason = &record.failure_reason;
    html! {
        @if record.redacted {
            (withheld("personal"))
        } @else if reason.len() > LONGEST_OPEN_REASON {
            details { summary { bdi { (reason[..reason.floor_char_boundary(LONGEST_OPEN_REASON / 2)]) "…" } } pre { (reason) } }
        } @else if !reason.is_empty() {
            bdi { (reason) }
        }
        @if record.next_retry_time.is_some() { " " span.retry { "retry at " (time(record.next_retry_time)) } }
    }
}

pub fn delivery_badges(record: &DeliveryRecord) -> Markup {
    let status = record.status();
    html! {
        span.badge.good[status == DeliveryStatus::Success].bad[status == DeliveryStatus::Failed].warn[status == DeliveryStatus::Pending] {
            (wording::delivery_status(status))
        }
        @if record.exhausted { " " span.badge.bad { "exhausted" } }
        @if record.dismissed { " " span.badge { "dismissed" } }
        @if record.in_flight { " " span.badge { "in flight" } }
    }
}
