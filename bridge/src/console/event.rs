//! One event: its lifecycle, its payload with embedded JSON opened, and its findings where they belong.

use axum::Extension;
use axum::extract::Path;
use maud::{Markup, html};
use serde_json::Value;
use waffo_proto::bridge::v1::*;

use super::layout::{self, PageResult};
use super::visitor::Visiting;
use super::{entity_card, timeline, widgets};
use crate::error::Error;
use crate::{ops, protobuf_json};

pub async fn page(Extension(visitor): Visiting, Path(id): Path<String>) -> PageResult {
    let history = ops::get_event(&visitor.call, GetEventRequest { id, include_raw: true }).await?;
    let event = history.event.clone().unwrap_or_default();
    let only_payload = Event { payload: event.payload.clone(), ..Event::default() };
    let json = protobuf_json::of(&only_payload).map_err(Error::internal)?;
    let payload = json.as_object().and_then(|fields| fields.values().next());
    let mut now = ops::look_up(&visitor.call, &event.entity_key, "", 0).await?.leading;
    now.retain(|(entity, _)| entity.key == event.entity_key);
    let row = |finding: &Finding| {
        let value =
            if finding.value_json.is_empty() && event.redacted && finding.kind() != FindingKind::MissingField
            {
                widgets::withheld("personal, and secrets")
            } else {
                html! { code { (finding.value_json) } }
            };
        [widgets::finding_badge(finding.kind()), html! { code { (finding.pointer) } }, value]
    };
    let content = html! {
        p { (widgets::event_badges(&event)) }
        @if event.redacted { p.notice { "Your token does not show personal or secret values, so some are left out." } }
        dl.tree.card {
            dt { "Id" } dd.id { (event.id) }
            dt { "Waffo's name" } dd { (event.event_type) }
            dt { "Entity" } dd { (widgets::timeline_link(&event.entity_key, &event.entity_key)) ", revision " (event.revision) }
            dt { "Ordering key" } dd.id { (event.ordering_key) }
            dt { "Status just after it" } dd { (event.current_status) @if event.status_changed { span.quiet { " (changed)" } } }
        }
        @for (entity, details) in &now { h2 { "Its entity now" } (entity_card::card(entity, details)) }
        h2 { "History, UTC" }
        div.card { (timeline::steps(&history)) }
        @if !event.findings.is_empty() {
            h2 { "Findings" }
            (widgets::table("Findings", &[("Finding", ""), ("Pointer", "prose"), ("Value", "prose")], event.findings.iter().map(row), ""))
        }
        @if let Some(payload) = payload { h2 { "Payload" } div.card { (tree(payload, "/result", &event.findings)) } }
        (widgets::stored_body(&event))
    };
    layout::page("Event", &visitor, content)
}

/// A payload's JSON names are Waffo's keys, so a finding's pointer leads to its place in it.
fn tree(value: &Value, pointer: &str, findings: &[Finding]) -> Markup {
    let children: Vec<(String, &Value)> = match value {
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Value::Array(items) => {
            items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect()
        }
        Value::String(text) => return html! { (text) },
        other => return html! { (other) },
    };
    let own = findings
        .iter()
        .filter_map(|finding| Some((finding.pointer.strip_prefix(pointer)?.strip_prefix('/')?, finding)));
    html! {
        dl.tree {
            @for (key, child) in &children {
                dt { (key) }
                dd.nested[child.is_object() || child.is_array()] { (tree(child, &format!("{pointer}/{key}"), findings)) }
            }
            @for (key, finding) in own.filter(|(key, _)| !key.contains('/')) {
                dt { mark { (key) } }
                dd { code { (finding.value_json) } " " (widgets::finding_badge(finding.kind())) }
            }
        }
    }
}
