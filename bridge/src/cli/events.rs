//! `events` and `timeline`: what the log holds, and what became of it.

use waffo_proto::bridge::v1::*;

use super::arguments::{Filters, Listing, Span};
use super::client::Connection;
use super::deliveries;
use super::output::{self, printable, say};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Events {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filters: Filters,
    /// Only this status, in Waffo's spelling
    #[arg(long)]
    status: Option<String>,
    /// Only this event, or the entities that name this id
    #[arg(long)]
    id: Option<String>,
    #[command(flatten)]
    span: Span,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print one event, its receipts and its deliveries, as JSON
    Show {
        event_id: String,
        /// Include the body and signature as received
        #[arg(long)]
        raw: bool,
    },
}

impl Events {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        if let Some(Command::Show { event_id, raw }) = self.command {
            return output::print_json(
                admin.get_event(GetEventRequest { id: event_id, include_raw: raw }).await?.get_ref(),
            );
        }
        let request = ListEventsRequest {
            accounts: self.filters.accounts,
            kinds: self.filters.kinds,
            status: self.status.unwrap_or_default(),
            id: self.id.unwrap_or_default(),
            received: self.span.range(),
            ..Default::default()
        };
        let events = output::collect_pages(self.listing.limit, async |page_size, page_token| {
            let page = admin
                .list_events(ListEventsRequest { page_size, page_token, ..request.clone() })
                .await?
                .into_inner();
            Ok((page.events, page.next_page_token))
        });
        let events = events.await?;
        if self.listing.json {
            return output::print_json(&ListEventsResponse { events, ..Default::default() });
        }
        output::print_table(
            ["RECEIVED", "EVENT", "ENTITY", "STATUS", "REMARKS"],
            events.iter().map(output::event_cells),
            "No events match.",
        )
    }
}

#[derive(clap::Args)]
pub struct Timeline {
    /// An event id, an entity key, or any of Waffo's or your own ids
    id: String,
    /// Only this account (repeatable)
    #[arg(long = "account", value_name = "NAME", value_delimiter = ',')]
    accounts: Vec<String>,
    /// Print one line of JSON for each event
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Timeline {
    pub async fn run(self) -> anyhow::Result<()> {
        let (mut client, mut admin) = (self.connection.events().await?, self.connection.admin().await?);
        let ids = output::collect_pages(usize::MAX, async |_, page_token| {
            let request = GetTimelineRequest {
                id: self.id.clone(),
                page_token,
                accounts: self.accounts.clone(),
                page_size: 0,
            };
            let page = client.get_timeline(request).await?.into_inner();
            Ok((page.events.into_iter().map(|event| event.id).collect(), page.next_page_token))
        });
        let ids = ids.await?;
        anyhow::ensure!(!ids.is_empty(), "no stored event has or names that id");
        for id in ids {
            let history = admin.get_event(GetEventRequest { id, include_raw: false }).await?.into_inner();
            if self.json { output::print_json_line(&history)? } else { print_history(&history)? }
        }
        Ok(())
    }
}

fn print_history(history: &GetEventResponse) -> anyhow::Result<()> {
    say!("{}", history.event.as_ref().map(output::event_line).unwrap_or_default())?;
    for (index, time) in history.receipt_times.iter().enumerate() {
        say!(
            "    {}  {}",
            output::time(Some(*time)),
            if index == 0 { "received" } else { "received again" }
        )?;
    }
    for delivery in &history.deliveries {
        let DeliveryRecord { id, attempts, member, failure_reason, .. } = delivery;
        let line = format!(
            "{id}  {}  attempts: {attempts}  {member}  {failure_reason}",
            deliveries::status(delivery)
        );
        say!("    {}  {}", output::time(delivery.update_time), printable(line.trim_end()))?;
    }
    Ok(())
}
