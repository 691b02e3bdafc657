//! The front page: a day of traffic, the groups, and the latest events.

use maud::{Markup, html};
use waffo_proto::bridge::v1::*;

use super::layout::{self, PageResult};
use super::lists;
use super::visitor::Visitor;
use crate::access::Scope;
use crate::limits::LARGEST_PAGE;
use crate::{clock, ops};

pub async fn page(visitor: Visitor) -> PageResult {
    let grant = &visitor.call.grant;
    if !grant.has(Scope::Read) {
        let content = html! { p.empty { "Events take a token with the scope read." } };
        return layout::page("Overview", &visitor, content);
    }
    let every_group = ListGroupsRequest { page_size: LARGEST_PAGE, page_token: String::new() };
    let groups = ops::list_groups(&visitor.call, every_group).await?.groups;
    let (mut traffic, mut latest) = (None, None);
    if !grant.is_limited() {
        traffic = Some(ops::get_traffic(&visitor.call, GetTrafficRequest {}).await?);
    }
    if layout::may_search(grant) {
        let request = ListEventsRequest { page_size: 8, ..Default::default() };
        latest = Some(ops::list_events(&visitor.call, request).await?);
    }

    let sum = |count: fn(&Group) -> u64| groups.iter().map(count).sum::<u64>();
    let failed = sum(|group| group.failed);
    let content = html! {
        dl.figures {
            @if let Some(traffic) = &traffic {
                div { dt { "Events stored" } dd { (traffic.total_events) } }
                div { dt { "In the last 24 hours" } dd { (traffic.hours.iter().map(|hour| hour.events).sum::<u64>()) } }
            }
            div { dt { "Waiting for groups" } dd { (sum(|group| group.lag)) } }
            div.bad[failed > 0] { dt { "Failed deliveries" } dd { a href="/deliveries?status=FAILED" { (failed) } } }
        }
        @if let Some(traffic) = &traffic { h2 { "Events an hour, UTC" } (chart(&traffic.hours)) }
        h2 { "Groups" }
        (lists::group_table(&groups))
        @if let Some(latest) = &latest { h2 { "Latest events" } (lists::event_table(&latest.events)) }
    };
    layout::page("Overview", &visitor, content)
}

/// Laid out in percentages, so that the labels keep their size at any width.
fn chart(hours: &[TrafficHour]) -> Markup {
    const TOP: f64 = 22.0;
    const HEIGHT: f64 = 120.0;
    let peak = hours.iter().map(|hour| hour.events).max().unwrap_or(0);
    let slot = 100.0 / hours.len().max(1) as f64;
    let percent = |slots: f64| format!("{:.2}%", slots * slot);
    html! {
        svg.chart height="166" role="img" aria-label={ "Events in each of the last 24 hours. The most is " (peak) "." } {
            text x="0" y="14" { (peak) }
            @for y in [TOP, TOP + HEIGHT] { line x1="0" x2="100%" y1=(y) y2=(y) {} }
            @for (index, hour) in (0_u32..).zip(hours) {
                @let height = (HEIGHT * hour.events as f64 / peak.max(1) as f64).ceil();
                @let time = clock::show(hour.start_time);
                @let time = time.get(11..16).unwrap_or_default();
                rect x=(percent(f64::from(index) + 0.1)) width=(percent(0.8)) y=(TOP + HEIGHT - height) height=(height) rx="2" {
                    title { (time) ": " (hour.events) }
                }
                @if index % 4 == 0 { text x=(percent(f64::from(index))) y="161" { (time) } }
            }
        }
    }
}
