//! The delivery log, with its filters and the three ways to choose what to resend.

use axum::Extension;
use axum::extract::{Path, Query};
use maud::{Markup, html};
use serde::Deserialize;
use waffo_proto::bridge::v1::*;

use super::forms;
use super::layout::{self, PageResult};
use super::links;
use super::visitor::{Visiting, Visitor};
use super::widgets::{self, text, time};
use crate::access::Scope;
use crate::entities::identity;
use crate::error::{Error, Result};
use crate::log::EventHeader;
use crate::{clock, ops, wording};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct DeliveryForm {
    group: String,
    kind: String,
    event_type: String,
    status: String,
    order: String,
    since: String,
    until: String,
    pending: String,
    page: String,
}

impl DeliveryForm {
    pub fn fields(&self) -> [(&str, &str); 8] {
        [
            ("group", &self.group),
            ("kind", &self.kind),
            ("event_type", &self.event_type),
            ("status", &self.status),
            ("order", &self.order),
            ("since", &self.since),
            ("until", &self.until),
            ("pending", &self.pending),
        ]
    }

    /// The address of this very list.
    pub fn link(&self) -> String {
        links::link("/deliveries", &[&self.fields()[..], &[("page", &self.page)]].concat())
    }

    /// Whether the list would show failures, so that resending all of them surprises nobody.
    pub fn shows_failures(&self) -> bool {
        ["", "FAILED"].contains(&self.status.as_str())
    }

    pub fn to_filter(&self) -> Result<DeliveryFilter> {
        let status = match self.status.as_str() {
            "" => DeliveryStatus::Unspecified,
            name => DeliveryStatus::from_str_name(&format!("DELIVERY_STATUS_{name}"))
                .ok_or_else(|| Error::invalid("the status is SUCCESS, FAILED or PENDING"))?,
        };
        Ok(DeliveryFilter {
            group: self.group.clone(),
            kinds: forms::one_or_none(&self.kind),
            event_types: forms::one_or_none(&self.event_type),
            status: status.into(),
            order_id: self.order.clone(),
            created: Some(forms::time_range(&self.since, &self.until)?),
            include_pending: !self.pending.is_empty(),
        })
    }

    /// The button for all that match is in this form, so it takes what is typed, whether applied or not.
    fn form(&self, visitor: &Visitor) -> Markup {
        html! {
            form.filters autocomplete="off" {
                label { "Group" input name="group" value=(self.group) size="10"; }
                (forms::select("Kind", "kind", &self.kind, ops::allowed_kinds(&visitor.call)))
                (forms::select("Event type", "event_type", &self.event_type, ops::event_types()))
                (forms::select("Status", "status", &self.status, ["SUCCESS", "FAILED", "PENDING"]))
                label { "Waffo's order id" input name="order" value=(self.order) size="18"; }
                label { "From, UTC" input type="datetime-local" name="since" value=(self.since); }
                label { "Until, UTC" input type="datetime-local" name="until" value=(self.until); }
                label.tick { input type="checkbox" name="pending" checked[!self.pending.is_empty()]; "Pending too" }
                button { "Filter" }
                @if visitor.has(Scope::Resend) && self.shows_failures() {
                    button name="what" value="failures" formmethod="post" formaction="/resend/estimate" { "Resend every failure that matches" }
                }
            }
        }
    }
}

pub async fn page(Extension(visitor): Visiting, Query(filters): Query<DeliveryForm>) -> PageResult {
    layout::filtered_page("Deliveries", &visitor, filters.form(&visitor), results(&visitor, &filters).await)
}

async fn results(visitor: &Visitor, filters: &DeliveryForm) -> Result<Markup> {
    let request = ListDeliveriesRequest {
        filter: Some(filters.to_filter()?),
        page_size: 0,
        page_token: filters.page.clone(),
    };
    let found = ops::list_deliveries(&visitor.call, request).await?;
    let group = filters.group.trim();
    let is_about_lag = !group.is_empty() && !filters.pending.is_empty() && filters.page.is_empty();
    let unreached = if is_about_lag { ops::list_unreached(&visitor.call, group).await? } else { Vec::new() };
    let may_resend = visitor.has(Scope::Resend);
    let columns = [
        ("Resend", "wrap"),
        ("Delivery", ""),
        ("Status", "wrap"),
        ("Kind", ""),
        ("Order", "prose"),
        ("Member", "prose"),
        ("Created, UTC", ""),
        ("Attempts", ""),
        ("Last failure", "prose"),
    ];
    let skipped = usize::from(!may_resend);
    let rows = found.deliveries.iter().map(|record| row(visitor, record).into_iter().skip(skipped));
    let table = widgets::table("Deliveries", &columns[skipped..], rows, wording::NO_DELIVERIES);
    Ok(html! {
        @if !unreached.is_empty() {
            h2 { "Next for " (group) }
            p.quiet { "An event gets its delivery once a member is connected and has room. These come next, whatever the filters." }
            (unreached_table(visitor, &unreached))
        }
        p.quiet { "Deliveries" (forms::applied(&filters.fields())) ", newest first." }
        @if may_resend && !found.deliveries.is_empty() {
            form method="post" action="/resend/estimate" autocomplete="off" {
                (forms::hidden(&filters.fields())) (forms::hidden(&[("page", &filters.page)]))
                p.actions { button name="what" value="selected" { "Resend the selected" } }
                (table)
            }
        } @else { (table) }
        (forms::next_page("/deliveries", &found.next_page_token, &filters.fields()))
    })
}

fn row(visitor: &Visitor, record: &DeliveryRecord) -> [Markup; 9] {
    [
        html! {
            @if record.resend_refusal.is_empty() {
                span.controls { input type="checkbox" name="id" value=(record.id) aria-label={ "Select " (record.id) }; " " (resend_button(record)) }
            } @else { span.quiet { (record.resend_refusal) } }
        },
        widgets::delivery_link(&record.id, &record.id),
        widgets::delivery_badges(record),
        text(&record.kind),
        order(visitor, &record.event_id, &record.order_id),
        text(&record.member),
        time(record.create_time),
        text(record.attempts),
        widgets::last_failure(record),
    ]
}

fn resend_button(record: &DeliveryRecord) -> Markup {
    html! { button.small name="only" value=(record.id) aria-label={ "Resend " (record.id) } { "Resend" } }
}

/// A link only for somebody who can open it.
fn order(visitor: &Visitor, event_id: &str, order_id: &str) -> Markup {
    html! {
        @if order_id.is_empty() {}
        @else if visitor.may_search() { (widgets::timeline_link(event_id, order_id)) }
        @else { span.id { (order_id) } }
    }
}

fn unreached_table(visitor: &Visitor, events: &[EventHeader]) -> Markup {
    let row = |event: &EventHeader| {
        let order = order(visitor, &event.id.to_string(), identity::id_in_key(&event.entity_key));
        [time(Some(clock::to_timestamp(event.received_at))), text(&event.kind), order]
    };
    widgets::table(
        "Next events",
        &[("Received, UTC", ""), ("Kind", ""), ("Order", "prose")],
        events.iter().map(row),
        "",
    )
}

pub async fn one(Extension(visitor): Visiting, Path(id): Path<String>) -> PageResult {
    let found = ops::get_delivery(&visitor.call, GetDeliveryRequest { id }).await?;
    let (record, event) = (found.delivery.unwrap_or_default(), found.event);
    let content = html! {
        p { code { (record.id) } " " (widgets::delivery_badges(&record)) }
        dl.tree.card {
            dt { "Order" } dd { (record.kind) " " (order(&visitor, &record.event_id, &record.order_id)) }
            @if let Some(event) = &event {
                dt { "Event" } dd { @if visitor.may_search() { (widgets::event_link(&event.id)) " " } (widgets::event_badges(event)) }
            }
            dt { "Attempts" } dd { (record.attempts) @if !record.member.is_empty() { ", the last on " (record.member) } }
            dt { "Last change, UTC" } dd { (time(record.update_time)) }
            @if record.next_retry_time.is_some() { dt { "Next retry, UTC" } dd { (time(record.next_retry_time)) } }
            @if record.redacted { dt { "Last failure" } dd { (widgets::withheld("personal")) } }
            @if !record.failure_reason.is_empty() { dt { "Last failure" } dd { pre { (record.failure_reason) } } }
        }
        @if visitor.has(Scope::Resend) && record.resend_refusal.is_empty() {
            form.more method="post" action="/resend/estimate" {
                (forms::hidden(&[("group", &record.group), ("order", &record.order_id), ("pending", "on")]))
                (resend_button(&record))
            }
        } @else if visitor.has(Scope::Resend) { p.quiet { "It cannot be resent now: " (record.resend_refusal) "." } }
        @if let Some(event) = &event { (widgets::stored_body(event)) }
    };
    layout::page("Delivery", &visitor, content)
}
