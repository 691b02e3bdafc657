//! Resending in two steps: a page with the estimate, and then the resend itself.

use axum::Form;
use maud::{Markup, html};
use serde::Deserialize;
use serde::de::value::{self, MapDeserializer};
use waffo_proto::bridge::v1::{ResendRequest, ResendResult};

use super::deliveries::DeliveryForm;
use super::layout::{self, PageResult};
use super::visitor::Visitor;
use super::widgets;
use crate::error::{Error, Result};
use crate::{ops, wording};

/// Bounds how long the page takes to answer. The command has no such limit.
const MOST_REQUESTS: usize = 100;

type Fields = Vec<(String, String)>;

fn request(fields: &Fields) -> Result<ResendRequest> {
    let values = |name: &str| {
        fields.iter().filter(|(key, _)| key == name).map(|(_, value)| value.clone()).collect::<Vec<_>>()
    };
    if values("what") == ["failures"] {
        let pairs = MapDeserializer::<_, value::Error>::new(fields.iter().cloned());
        let filters =
            DeliveryForm::deserialize(pairs).map_err(|_| Error::invalid("the form is unreadable"))?;
        return Ok(ResendRequest { failures: Some(filters.to_filter()?), ..Default::default() });
    }
    let ids = [values("only"), values("id")].into_iter().find(|ids| !ids.is_empty());
    Ok(ResendRequest {
        ids: ids.ok_or_else(|| Error::invalid("select a delivery first"))?,
        ..Default::default()
    })
}

pub async fn estimate(visitor: Visitor, Form(fields): Form<Fields>) -> PageResult {
    let request = ResendRequest { estimate_only: true, ..request(&fields)? };
    let by_filter = request.failures.is_some();
    let estimate = ops::resend(&visitor.call, request).await?;
    let fields: Vec<(&str, &str)> =
        fields.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let content = html! {
        p.notice role="status" { (wording::deliveries(estimate.estimate)) " can be resent." }
        @if by_filter {
            dl.tree.card {
                dt { "status" } dd { "FAILED" }
                @for (name, value) in fields.iter().filter(|(name, _)| !["what", "id", "status", "pending"].contains(name)) {
                    dt { (name) } dd { (value) }
                }
            }
        } @else {
            p { @for result in estimate.results.iter().filter(|result| result.refusal.is_empty()) { code { (result.id) } " " } }
        }
        (refusals(&estimate.results))
        p.quiet { "A resend spends an attempt. If it fails with attempts left, automatic retries resume." }
        form.actions method="post" action="/resend" {
            (widgets::hidden(&fields))
            @if estimate.estimate > 0 { button.primary { "Resend " (wording::deliveries(estimate.estimate)) } }
            a href="/deliveries" { "Cancel" }
        }
    };
    layout::page("Resend", &visitor, content)
}

pub async fn carry_out(visitor: Visitor, Form(fields): Form<Fields>) -> PageResult {
    let (mut request, mut results) = (request(&fields)?, Vec::new());
    for _ in 0..MOST_REQUESTS {
        let page = ops::resend(&visitor.call, request.clone()).await?;
        results.extend(page.results);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    let resent = results.iter().filter(|result| result.refusal.is_empty()).count();
    let content = html! {
        p.notice role="status" { "Resent " (wording::deliveries(resent as u64)) "." }
        @if !request.page_token.is_empty() { p.problem { "More match. " code { "waffo-bridge resend --failed" } " takes any number." } }
        (refusals(&results))
        p { a href="/deliveries" { "Back to the delivery log" } }
    };
    layout::page("Resend", &visitor, content)
}

fn refusals(results: &[ResendResult]) -> Markup {
    html! {
        @for result in results.iter().filter(|result| !result.refusal.is_empty()) {
            p.problem { code { (result.id) } ": " (result.refusal) }
        }
    }
}
