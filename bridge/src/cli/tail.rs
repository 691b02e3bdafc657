//! `tail`: follows the log.

use anyhow::Context;
use waffo_proto::bridge::v1::{Start, SubscribeRequest, start::At};

use super::arguments::{self, Filters};
use super::client::Connection;
use super::output::{self, say};

#[derive(clap::Args)]
pub struct Tail {
    /// Where to start: earliest, latest, or a time such as 2026-03-01T10:00:00Z, 2026-03-01 or 2h (ago)
    #[arg(long, value_name = "PLACE", default_value = "latest", value_parser = arguments::place)]
    from: Start,
    /// Start after this cursor
    #[arg(long, value_name = "CURSOR", conflicts_with = "from")]
    after: Option<String>,
    #[command(flatten)]
    filters: Filters,
    /// Print each whole event as one line of protobuf JSON
    #[arg(long)]
    json: bool,
    /// Like --json, with the body and signature as received
    #[arg(long)]
    raw: bool,
    /// Stop after this many events
    #[arg(long, value_name = "N")]
    count: Option<usize>,
    #[command(flatten)]
    connection: Connection,
}

impl Tail {
    pub async fn run(self) -> anyhow::Result<()> {
        let start = self.after.map_or(self.from, |cursor| Start { at: Some(At::AfterCursor(cursor)) });
        let Filters { accounts, kinds } = self.filters;
        let request = SubscribeRequest { start: Some(start), accounts, kinds, include_raw: self.raw };
        let mut stream = self.connection.events().await?.subscribe(request).await?.into_inner();
        let mut wanted = self.count.unwrap_or(usize::MAX);
        while wanted > 0 {
            let response = stream.message().await?.context("the bridge ended the stream")?;
            for event in response.events.iter().take(wanted) {
                if self.json || self.raw {
                    output::print_json_line(event)?
                } else {
                    say!("{}", output::event_line(event))?
                }
            }
            wanted = wanted.saturating_sub(response.events.len());
        }
        Ok(())
    }
}
