//! The delivery log, with its filters and the three ways to choose what to resend.

use axum::extract::Query;
use maud::{Markup, html};
use prost_types::Timestamp;
use serde::Deserialize;
use waffo_proto::bridge::v1::*;

use super::layout::{self, PageResult};
use super::visitor::Visitor;
use super::widgets::{self, time};
use crate::access::Scope;
use crate::error::{Error, Result};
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

    pub fn to_filter(&self) -> Result<DeliveryFilter> {
        let status = match self.status.as_str() {
            "" => DeliveryStatus::Unspecified,
            name => DeliveryStatus::from_str_name(&format!("DELIVERY_STATUS_{name}"))
                .ok_or_else(|| Error::invalid("the status is SUCCESS, FAILED or PENDING"))?,
        };
        Ok(DeliveryFilter {
            group: self.group.clone(),
            kinds: Vec::from_iter((!self.kind.is_empty()).then(|| self.kind.clone())),
            event_types: Vec::from_iter((!self.event_type.is_empty()).then(|| self.event_type.clone())),
            status: status.into(),
            order_id: self.order.clone(),
            created: Some(TimeRange {
                start_time: parse_time(&self.since)?,
                end_time: parse_time(&self.until)?,
            }),
            include_pending: !self.pending.is_empty(),
        })
    }
}

/// A browser's date-and-time field has no zone, and leaves out the seconds.
fn parse_time(text: &str) -> Result<Option<Timestamp>> {
    if text.is_empty() {
        return Ok(None);
    }
    let time = ["Z", ":00Z"].iter().find_map(|rest| clock::parse_rfc3339(&format!("{text}{rest}")));
    let time = time.ok_or_else(|| Error::invalid("a time is unreadable"))?;
    Ok(Some(clock::to_timestamp(time)))
}

pub async fn page(visitor: Visitor, Query(filters): Query<DeliveryForm>) -> PageResult {
    let request = ListDeliveriesRequest {
        filter: Some(filters.to_filter()?),
        page_size: 0,
        page_token: filters.page.clone(),
    };
    let found = ops::list_deliveries(&visitor.call, request).await?;
    let may_resend = visitor.call.grant.has(Scope::Resend);
    let headings = [
        "Resend",
        "Delivery",
        "Status",
        "Kind",
        "Order",
        "Member",
        "Created, UTC",
        "Attempts",
        "Last failure",
    ];
    let table = widgets::table(
        "Deliveries",
        &headings[usize::from(!may_resend)..],
        found.deliveries.iter().map(|record| row(record, may_resend)),
        wording::NO_DELIVERIES,
    );
    let content = html! {
        form.filters {
            label { "Group" input name="group" value=(filters.group) size="10"; }
            (widgets::select("Kind", "kind", &filters.kind, ops::kinds()))
            (widgets::select("Event type", "event_type", &filters.event_type, ops::event_types()))
            (widgets::select("Status", "status", &filters.status, ["SUCCESS", "FAILED", "PENDING"]))
            label { "Waffo's order id" input name="order" value=(filters.order) size="18"; }
            label { "From, UTC" input type="datetime-local" name="since" value=(filters.since); }
            label { "Until, UTC" input type="datetime-local" name="until" value=(filters.until); }
            label.tick { input type="checkbox" name="pending" checked[!filters.pending.is_empty()]; "Pending too" }
            button { "Filter" }
        }
        @if may_resend && !found.deliveries.is_empty() {
            form method="post" action="/resend/estimate" {
                (widgets::hidden(&filters.fields()))
                p.actions {
                    button name="what" value="selected" { "Resend the selected" }
                    @if ["", "FAILED"].contains(&filters.status.as_str()) {
                        button name="what" value="failures" { "Resend every failure that matches" }
                    }
                }
                (table)
            }
        } @else { (table) }
        (widgets::next_page(&found.next_page_token, &filters.fields()))
    };
    layout::page("Deliveries", &visitor, content)
}

fn row(record: &DeliveryRecord, may_resend: bool) -> Markup {
    html! {
        @if may_resend && record.resend_refusal.is_empty() {
            td {
                input type="checkbox" name="id" value=(record.id) aria-label={ "Select " (record.id) };
                " " button.small name="only" value=(record.id) aria-label={ "Resend " (record.id) } { "Resend" }
            }
        } @else if may_resend {
            td.prose.quiet { (record.resend_refusal) }
        }
        td { a.id href={ "/events/" (record.event_id) } { (record.id) } }
        td.wrap { (widgets::delivery_badges(record)) }
        td { (record.kind) }
        td.clip { @if !record.order_id.is_empty() { (widgets::timeline_link(&record.event_id, &record.order_id)) } }
        td.clip title=(record.member) { (record.member) }
        td { (time(record.create_time)) }
        td { (record.attempts) }
        td.prose { (widgets::last_failure(record)) }
    }
}
