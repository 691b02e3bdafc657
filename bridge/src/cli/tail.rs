//! `tail`: follows the log.

use waffo_proto::bridge::v1::{Start, SubscribeRequest, start::At};

use super::arguments::{self, Filters};
use super::client::Connection;
use super::output::{self, say};

#[derive(clap::Args)]
pub struct Tail {
    /// Where to start: earliest, latest, or a time such as 2026-03-01T10:00:00Z, 2026-03-01 or 2h (ago)
    /// [default: latest, or earliest with --until-caught-up]
    #[arg(long, value_name = "PLACE", value_parser = arguments::place)]
    from: Option<Start>,
    /// Start after this cursor
    #[arg(long, value_name = "CURSOR", conflicts_with = "from")]
    after: Option<String>,
    #[command(flatten)]
    filters: Filters,
    /// Only events that leave their entity in this status, such as PAY_SUCCESS (repeatable)
    #[arg(long = "status", value_name = "STATUS", value_delimiter = ',')]
    statuses: Vec<String>,
    /// Also print history, such as what was imported
    #[arg(long)]
    include_history: bool,
    /// Stop at the present end of the log, and print its cursor to stderr
    #[arg(long)]
    until_caught_up: bool,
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
        let default = if self.until_caught_up { At::Earliest(true) } else { At::Latest(true) };
        let start = self.from.unwrap_or(Start { at: Some(self.after.map_or(default, At::AfterCursor)) });
        let Filters { accounts, kinds } = self.filters;
        let request = SubscribeRequest {
            start: Some(start),
            accounts,
            kinds,
            statuses: self.statuses,
            include_history: self.include_history,
            include_raw: self.raw,
            until_caught_up: self.until_caught_up,
        };
        let mut events = self.connection.client()?.subscribe(request).opened().await?;
        for _ in 0..self.count.unwrap_or(usize::MAX) {
            match events.next().await? {
                Some(event) if self.json || self.raw => output::print_json_line(&event)?,
                Some(event) => say!("{}", output::event_line(&event))?,
                None => {
                    eprintln!("Caught up. To go on from here: --after {}", events.cursor());
                    break;
                }
            }
        }
        Ok(())
    }
}
