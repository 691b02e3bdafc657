//! `get` and `entities`: what is true now of one entity, or of many.

use std::time::Duration;

use anyhow::Context;
use prost_types::Timestamp;
use waffo_proto::bridge::v1::{Entity, GetEntityRequest, ListEntitiesRequest, ListEntitiesResponse};

use super::arguments::{self, Filters, Listing, TimeFlags};
use super::client::Connection;
use super::output::{self, printable, say};
use super::paging;
use crate::wording;

#[derive(clap::Args)]
pub struct Get {
    /// Such as payment, refund or subscription
    kind: String,
    /// Waffo's id, or your request id
    id: String,
    /// Needed where the bridge has several
    #[arg(long, value_name = "NAME")]
    account: Option<String>,
    /// Wait this long, such as 20s, for it to exist and not be open
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    wait: Option<Duration>,
    /// Print JSON, with the event that states its status
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Get {
    pub async fn run(self) -> anyhow::Result<()> {
        let wait = self.wait.map(TryInto::try_into).transpose()?;
        let request = GetEntityRequest {
            account: self.account.unwrap_or_default(),
            kind: self.kind,
            id: self.id,
            wait,
        };
        let entity = self.connection.client()?.get(request).await?;
        let entity = entity.context(wording::NO_SUCH_ENTITY)?;
        if self.json {
            return output::print_json(&entity);
        }
        let lines = [
            ("entity", entity.key.clone()),
            ("status", entity.status.clone()),
            ("amount", wording::amount(&entity)),
            ("remarks", wording::entity_remarks(&entity).join(", ")),
            ("first received", output::time(entity.first_receive_time)),
            ("last received", output::time(entity.last_receive_time)),
            ("event", entity.event.map(|event| event.id).unwrap_or_default()),
        ];
        for (name, value) in lines.iter().filter(|(_, value)| !value.is_empty()) {
            say!("{name:<16}{}", printable(value))?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Entities {
    #[command(flatten)]
    filters: Filters,
    /// Only this status, in Waffo's spelling (repeatable)
    #[arg(long = "status", value_name = "STATUS", value_delimiter = ',')]
    statuses: Vec<String>,
    /// Only those whose events have or name this id
    #[arg(long)]
    id: Option<String>,
    /// Only those of this user of yours; takes the scope user-id or personal
    #[arg(long, alias = "user", value_name = "ID")]
    user_id: Option<String>,
    /// Only those whose outcome is still to come
    #[arg(long)]
    open: bool,
    /// Only those whose events contradict each other
    #[arg(long)]
    conflict: bool,
    /// Only subscriptions with a period that closed unpaid
    #[arg(long)]
    unpaid: bool,
    /// Only those that need your answer before this time, soonest first: 2026-03-01, or 7d (from now)
    #[arg(long, value_name = "TIME", value_parser = arguments::time_ahead)]
    due_before: Option<Timestamp>,
    #[command(flatten)]
    last_received: TimeFlags,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

impl Entities {
    pub async fn run(self) -> anyhow::Result<()> {
        let received = self.last_received.range().unwrap_or_default();
        let request = ListEntitiesRequest {
            accounts: self.filters.accounts,
            kinds: self.filters.kinds,
            statuses: self.statuses,
            id: self.id.unwrap_or_default(),
            user_id: self.user_id.unwrap_or_default(),
            open: self.open,
            conflict: self.conflict,
            unpaid: self.unpaid,
            due_before: self.due_before,
            // The oldest case is often the most urgent, so the limit must not cut it off.
            by_due_time: self.due_before.is_some(),
            since: received.start_time,
            until: received.end_time,
            ..Default::default()
        };
        let found = self.connection.client()?.list_up_to(self.listing.limit, request).await?;
        let (entities, cursor, passed_over_events) = (found.entities, found.cursor, found.passed_over_events);
        if !found.is_complete {
            paging::say_limited(self.listing.limit);
        }
        if passed_over_events > 0 {
            eprintln!("Entities may be missing. Damaged events that were passed over: {passed_over_events}.");
        }
        if self.listing.json {
            return output::print_json(&ListEntitiesResponse {
                entities,
                cursor,
                passed_over_events,
                ..Default::default()
            });
        }
        let cells = |entity: &Entity| {
            let (received, remarks) =
                (output::time(entity.last_receive_time), wording::entity_remarks(entity).join(", "));
            [received, entity.key.clone(), entity.status.clone(), wording::amount(entity), remarks]
        };
        output::print_table(
            ["LAST RECEIVED", "ENTITY", "STATUS", "AMOUNT", "REMARKS"],
            entities.iter().map(cells),
            "No entities match.",
        )
    }
}
