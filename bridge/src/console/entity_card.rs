//! One entity's present state, in words.

use maud::{Markup, html};
use prost_types::Timestamp;
use waffo_proto::bridge::v1::Entity;
use waffo_schemas::shape::Role;

use super::statuses;
use super::widgets::{self, text, time};
use crate::current_state::{Details, PeriodState};
use crate::{clock, wording};

/// The newest this many are listed, and any earlier one that is unpaid.
const MOST_PERIODS: usize = 24;

pub fn card(entity: &Entity, details: &Details) -> Markup {
    let (tone, words) = statuses::in_words(&entity.kind, &entity.status);
    let is_erased = entity.event.as_ref().is_some_and(|event| event.erased);
    html! {
        section class={ "card answer " (tone) } aria-label={ (entity.kind) " " (entity.id) } {
            p.quiet { (entity.kind.replace('_', " ")) " " (widgets::entity_link(&entity.key)) " · " (entity.account) }
            h2 { span.verdict { (words) } " " span.amount { (wording::amount(entity)) } }
            @if entity.conflict {
                p.problem { "Its events contradict each other, so this may be wrong. " code { "waffo-bridge reconcile" } " asks Waffo." }
            }
            @if details.lacks_past { p.problem { "Its earlier events have expired, so earlier refunds and disputes are unknown." } }
            dl.tree {
                dt { "Waffo's status" } dd { code { (entity.status) } }
                @for (label, value) in facts(entity, details) { dt { (label) } dd { (value) } }
                dt { "Last event" } dd { (time(entity.last_receive_time)) }
                @if is_erased { dt { "Personal values" } dd { "Erased" } }
            }
            @if !details.periods.is_empty() { (periods(details)) }
        }
    }
}

fn facts(entity: &Entity, details: &Details) -> Vec<(&'static str, Markup)> {
    let mut facts = Vec::from_iter(details.highlights.iter().map(|highlight| {
        let label = match highlight.role {
            Role::Method => "Method",
            Role::LastDigits => "Card ends in",
            Role::ReasonCode => "Reason code",
            _ => "Reason",
        };
        (label, highlight.value.as_ref().map_or_else(|| widgets::withheld("personal"), text))
    }));
    if let Some(refunded) = &entity.refunded_amount {
        facts.push((
            "Refunded",
            html! { @if wording::has_refunds(entity) { (refunded) " " (entity.currency()) } @else { "Nothing" } },
        ));
    }
    for dispute in &details.disputes {
        let due = dispute.due.map(clock::to_timestamp);
        facts.push(("Dispute", html! { (statuses::badge(&dispute.kind, &dispute.status)) @if due.is_some() { " by " (deadline(due)) } }));
    }
    facts.extend(
        (entity.disputed && details.disputes.is_empty())
            .then(|| ("Dispute", text("There is one, which is not shown"))),
    );
    facts.extend(entity.due_time.map(|due| ("Answer by", deadline(Some(due)))));
    facts.extend(entity.paid_through_time.map(|through| ("Paid through", time(Some(through)))));
    facts
}

/// The time, and whether it has passed.
pub fn deadline(due: Option<Timestamp>) -> Markup {
    let is_overdue = due.is_some_and(|due| clock::from_timestamp(due) < clock::now());
    html! { (time(due)) @if is_overdue { " " span.badge.bad { "overdue" } } }
}

fn periods(details: &Details) -> Markup {
    let newest_first = details.periods.iter().rev().enumerate();
    let shown =
        Vec::from_iter(newest_first.filter(|(index, (_, period))| *index < MOST_PERIODS || period.is_unpaid));
    let row = |(_, (number, period)): &(usize, (&i32, &PeriodState))| {
        let charge = &period.charge;
        [
            text(number),
            html! {
                @if period.is_paid { span.badge.good { "Paid" } }
                @else if period.is_unpaid { span.badge.bad { "Not paid" } }
                @else { span.badge.warn { "Not paid yet" } }
            },
            html! { @if let Some(amount) = &charge.amount { (amount) " " (charge.currency.as_deref().unwrap_or_default()) } },
            html! { @if let Some(id) = &charge.order_id { (widgets::timeline_link(id, id)) } },
            time(period.update_time.map(clock::to_timestamp)),
        ]
    };
    let columns = [("Period", ""), ("State", ""), ("Amount", ""), ("Order", "prose"), ("Updated, UTC", "")];
    html! {
        h3 { "Periods" }
        (widgets::table("Periods", &columns, shown.iter().map(row), ""))
        @if shown.len() < details.periods.len() {
            p.quiet { "Of " (details.periods.len()) " periods, these are the newest and all that closed unpaid." }
        }
    }
}
