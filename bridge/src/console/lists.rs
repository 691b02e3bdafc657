//! The pages that are one table each: events, groups, drift and refusals.

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use waffo_proto::bridge::v1::*;

use super::layout::{self, PageResult};
use super::visitor::Visitor;
use super::widgets::{self, event_link, next_page, table, time, timeline_link};
use crate::entities::identity;
use crate::{ops, wording};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Paged {
    page: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct EventFilters {
    page: String,
    kind: String,
    status: String,
}

pub async fn events(visitor: Visitor, Query(filters): Query<EventFilters>) -> PageResult {
    let EventFilters { page, kind, status } = filters;
    let kinds = Vec::from_iter((!kind.is_empty()).then(|| kind.clone()));
    let request = ListEventsRequest { kinds, status: status.clone(), page_token: page, ..Default::default() };
    let found = ops::list_events(&visitor.call, request).await?;
    let content = html! {
        form.filters {
            (widgets::select("Kind", "kind", &kind, ops::kinds()))
            label { "Status" input name="status" value=(status) placeholder="As Waffo spells it"; }
            button { "Filter" }
        }
        (event_table(&found.events))
        (next_page(&found.next_page_token, &[("kind", &kind), ("status", &status)]))
    };
    layout::page("Events", &visitor, content)
}

pub fn event_table(events: &[Event]) -> Markup {
    let row = |event: &Event| {
        let order_id = identity::id_in_key(&event.entity_key);
        html! {
            td { (time(event.receive_time)) }
            td { (event.kind) }
            td { (widgets::event_badges(event)) }
            td.clip { (timeline_link(&event.entity_key, if order_id.is_empty() { "no id" } else { order_id })) }
            td { (event.account) }
            td { (event_link(&event.id)) }
        }
    };
    table(
        "Events",
        &["Received, UTC", "Kind", "Status", "Order", "Account", "Event"],
        events.iter().map(row),
        wording::NO_EVENTS,
    )
}

pub async fn groups(visitor: Visitor, Query(query): Query<Paged>) -> PageResult {
    let found =
        ops::list_groups(&visitor.call, ListGroupsRequest { page_size: 0, page_token: query.page }).await?;
    layout::page(
        "Groups",
        &visitor,
        html! { (group_table(&found.groups)) (next_page(&found.next_page_token, &[])) },
    )
}

pub fn group_table(groups: &[Group]) -> Markup {
    let row = |group: &Group| {
        html! {
            td { a href={ "/deliveries?group=" (group.name) } { (group.name) } @if group.paused { " " span.badge.warn { "paused" } }
                @if group.down_time.is_some() { " " span.badge.warn { "down: " (group.down_reason) } }
            }
            td.wrap { @if group.members.is_empty() { span.quiet { "none" } } @else { (group.members.join(", ")) } }
            td { (group.lag) }
            td { (time(group.oldest_unacknowledged_time)) }
            td { a href={ "/deliveries?status=FAILED&group=" (group.name) } { (group.failed) } }
            td { (group.exhausted) }
            td {
                (group.accounts.join(", ")) ": " @if group.kinds.is_empty() { "all kinds" } @else { (group.kinds.join(", ")) }
                @if !group.statuses.is_empty() { ", only " (group.statuses.join(", ")) }
            }
        }
    };
    let headings = ["Group", "Members", "Lag", "Oldest waiting, UTC", "Failed", "Exhausted", "Reads"];
    table("Groups", &headings, groups.iter().map(row), wording::NO_GROUPS)
}

pub async fn drift(visitor: Visitor, Query(query): Query<Paged>) -> PageResult {
    let found =
        ops::list_drift(&visitor.call, ListDriftRequest { page_size: 0, page_token: query.page }).await?;
    let row = |drift: &Drift| {
        html! {
            td { (drift.kind) }
            td.prose { code { (drift.pointer) } }
            td { (widgets::finding_badge(drift.finding())) }
            td.prose { (drift.value) (drift.json_type) }
            td { (drift.count) }
            td { (time(drift.first_seen_time)) }
            td { (time(drift.last_seen_time)) }
            td { (event_link(&drift.example_event_id)) }
        }
    };
    let headings =
        ["Kind", "Pointer", "Finding", "Detail", "Events", "First seen, UTC", "Last seen, UTC", "Example"];
    let content = html! {
        p.quiet { "What traffic holds that the schemas do not. " code { "waffo-bridge drift --patch" } " proposes the edit." }
        (table("Drift", &headings, found.drift.iter().map(row), wording::NO_DRIFT))
        (next_page(&found.next_page_token, &[]))
    };
    layout::page("Drift", &visitor, content)
}

pub async fn refusals(visitor: Visitor, Query(query): Query<Paged>) -> PageResult {
    let request = ListRefusalsRequest { page_size: 0, page_token: query.page };
    let found = ops::list_refusals(&visitor.call, request).await?;
    let row = |refusal: &Refusal| {
        html! {
            td { (time(refusal.last_seen_time)) }
            td { (refusal.count) }
            td { (refusal.account) }
            td { span.badge.bad { (refusal.cause) } }
            td.prose { (refusal.explanation) }
            td { (refusal.peer) }
            td { (refusal.body_size) }
            td.prose { (refusal.entity_keys.join(" or ")) }
            td.prose { code { (refusal.id) } }
        }
    };
    let headings =
        ["Last seen, UTC", "Times", "Account", "Cause", "Likely reason", "From", "Bytes", "Would be", "Id"];
    let content = html! {
        p.quiet { "After fixing the config, " code { "waffo-bridge refused --readmit" } " admits those that now pass. "
            "What came to a wrong path also takes " code { "--into ACCOUNT" } "." }
        (table("Refusals", &headings, found.refusals.iter().map(row), wording::NO_REFUSALS))
        (next_page(&found.next_page_token, &[]))
    };
    layout::page("Refusals", &visitor, content)
}
