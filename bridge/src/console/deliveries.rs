//! The delivery log, with its filters and the three ways to choose what to resend.

use axum::extract::Query;
use maud::{Markup, html};
use serde::Deserialize;
use tonic::Status;
use waffo_proto::bridge::v1::admin_service_server::AdminService;
use waffo_proto::bridge::v1::*;

use super::layout::{self, Page, time};
use super::session::Visitor;
use crate::clock;
use crate::rules::access::Scope;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    group: String,
    kind: String,
    status: String,
    order: String,
    since: String,
    until: String,
    pending: String,
    page: String,
}

impl Filters {
    pub fn fields(&self) -> [(&str, &str); 7] {
        [
            ("group", &self.group),
            ("kind", &self.kind),
            ("status", &self.status),
            ("order", &self.order),
            ("since", &self.since),
            ("until", &self.until),
            ("pending", &self.pending),
        ]
    }

    pub fn to_filter(&self) -> Result<DeliveryFilter, Status> {
        // A browser's date-and-time field has no zone, and leaves out the seconds.
        let time = |text: &str| {
            let parsed = ["Z", ":00Z"].iter().find_map(|rest| clock::parse_rfc3339(&format!("{text}{rest}")));
            let parsed = parsed
                .map(clock::to_timestamp)
                .ok_or_else(|| Status::invalid_argument("a time is unreadable"));
            (!text.is_empty()).then_some(parsed).transpose()
        };
        Ok(DeliveryFilter {
            group: self.group.clone(),
            kinds: Vec::from_iter((!self.kind.is_empty()).then(|| self.kind.clone())),
            status: DeliveryStatus::from_str_name(&format!("DELIVERY_STATUS_{}", self.status))
                .unwrap_or_default()
                .into(),
            order_id: self.order.clone(),
            created: Some(TimeRange { start_time: time(&self.since)?, end_time: time(&self.until)? }),
            include_pending: !self.pending.is_empty(),
        })
    }
}

pub async fn page(visitor: Visitor, Query(filters): Query<Filters>) -> Page {
    let request = ListDeliveriesRequest {
        filter: Some(filters.to_filter()?),
        page_size: 0,
        page_token: filters.page.clone(),
    };
    let found = visitor.api.list_deliveries(visitor.request(request)).await?.into_inner();
    let may_resend = visitor.grant.has(Scope::Resend);
    let headings = [
        "Select",
        "Delivery",
        "Kind",
        "Status",
        "Order",
        "Member",
        "Created, UTC",
        "Attempts",
        "Next retry",
        "Last failure",
        "Resend",
    ];
    let headings = if may_resend { &headings[..] } else { &headings[1..10] };
    let table = layout::table(
        "Deliveries",
        headings,
        found.deliveries.iter().map(|record| row(record, may_resend)),
        "No deliveries match.",
    );
    let content = html! {
        form.filters {
            label { "Group" input name="group" value=(filters.group) size="12"; }
            (layout::select("Kind", "kind", &filters.kind, layout::kinds()))
            (layout::select("Status", "status", &filters.status, ["SUCCESS", "FAILED"]))
            label { "Waffo's order id" input name="order" value=(filters.order); }
            label { "From, UTC" input type="datetime-local" name="since" value=(filters.since); }
            label { "Until, UTC" input type="datetime-local" name="until" value=(filters.until); }
            label.tick { input type="checkbox" name="pending" checked[!filters.pending.is_empty()]; "First attempts in flight" }
            button { "Filter" }
        }
        @if may_resend {
            form method="post" action="/resend/estimate" {
                (layout::hidden(&filters.fields()))
                p.actions {
                    button name="what" value="selected" { "Resend the selected" }
                    button name="what" value="failures" { "Resend every failure that matches" }
                }
                (table)
            }
        } @else { (table) }
        (layout::next_page(&found.next_page_token, &filters.fields()))
    };
    layout::page("Deliveries", &visitor, content)
}

fn row(record: &DeliveryRecord, may_resend: bool) -> Markup {
    let resendable = record.resend_refusal.is_empty();
    html! {
        @if may_resend {
            td { @if resendable { input type="checkbox" name="id" value=(record.id) aria-label={ "Select " (record.id) }; } }
        }
        td { a.id href={ "/events/" (record.event_id) } { (record.id) } }
        td { (record.kind) }
        td { (status_badge(record)) }
        td { @if !record.order_id.is_empty() { (layout::timeline_link(&record.event_id, &record.order_id)) } }
        td { (record.member) }
        td { (time(record.create_time)) }
        td { (record.attempts) }
        td { (time(record.next_retry_time)) }
        td.prose { (reason(record)) }
        @if may_resend {
            @if resendable {
                td { button.small name="only" value=(record.id) aria-label={ "Resend " (record.id) } { "Resend" } }
            } @else {
                td.prose.quiet { (record.resend_refusal) }
            }
        }
    }
}

pub fn reason(record: &DeliveryRecord) -> Markup {
    html! { @if record.redacted { span.quiet { "(needs the scope personal)" } } @else { bdi { (record.failure_reason) } } }
}

pub fn status_badge(record: &DeliveryRecord) -> Markup {
    let status = record.status();
    html! {
        span.badge.good[status == DeliveryStatus::Success].bad[status == DeliveryStatus::Failed] {
            (status.as_str_name().trim_start_matches("DELIVERY_STATUS_"))
        }
        @if record.exhausted { " " span.badge.bad { "exhausted" } }
        @if record.in_flight { " " span.badge { "in flight" } }
    }
}
