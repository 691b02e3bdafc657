//! What happened to an order: every linked event, from Waffo's receipt to each group's ack.

use axum::extract::Query;
use futures_util::future::try_join_all;
use maud::{Markup, html};
use waffo_proto::bridge::v1::*;

use super::layout::{self, PageResult};
use super::visitor::Visitor;
use super::widgets::{self, time};
use crate::entities::identity;
use crate::ops;

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct TimelineQuery {
    id: String,
    page: String,
}

pub async fn page(visitor: Visitor, Query(TimelineQuery { id, page }): Query<TimelineQuery>) -> PageResult {
    let request = GetTimelineRequest {
        id: id.clone(),
        page_token: page,
        page_size: 25,
        accounts: Vec::new(),
        all_accounts: true,
    };
    let found = ops::get_timeline(&visitor.call, request).await?;
    let detail =
        |event: Event| ops::get_event(&visitor.call, GetEventRequest { id: event.id, include_raw: false });
    let histories = try_join_all(found.events.into_iter().map(detail)).await?;
    let content = html! {
        p.quiet { "Everything linked to " code { (id) } ", oldest first. Times are UTC." }
        @if histories.is_empty() {
            p.empty { "No stored event has or names that id. If Waffo says that it sent one, look among the refusals." }
        }
        ol.timeline {
            @for history in &histories {
                @if let Some(event) = &history.event {
                    li {
                        h2 { (event.kind) " " span.id { (identity::id_in_key(&event.entity_key)) } " " (widgets::event_badges(event)) }
                        p.quiet { (event.account) " · event " (widgets::event_link(&event.id)) }
                        (steps(history))
                    }
                }
            }
        }
        (widgets::next_page(&found.next_page_token, &[("id", &id)]))
    };
    layout::page("Timeline", &visitor, content)
}

pub fn steps(history: &GetEventResponse) -> Markup {
    let by_inquiry = history.event.as_ref().is_some_and(|event| event.source() == Source::Inquiry);
    html! {
        ul.steps {
            @for (index, received) in history.receipt_times.iter().enumerate() {
                li { (time(Some(*received))) span {
                    @if index > 0 { "Received again" } @else if by_inquiry { "Learnt by inquiry" } @else { "Received from Waffo" }
                } }
            }
            @for delivery in &history.deliveries {
                li { (time(delivery.update_time)) span {
                    a href={ "/deliveries?pending=on&group=" (delivery.group) "&order=" (widgets::encode(&delivery.order_id)) } { (delivery.group) }
                    " " (widgets::delivery_badges(delivery)) " "
                    span.quiet { "attempt " (delivery.attempts) @if !delivery.member.is_empty() { " on " (delivery.member) } }
                    @if delivery.status() == DeliveryStatus::Failed { " · " (widgets::last_failure(delivery)) }
                } }
            }
        }
    }
}
