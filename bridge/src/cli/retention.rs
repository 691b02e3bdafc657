//! `retention`: shows what a policy would remove today, and what holds it back.

use std::time::Duration;

use waffo_proto::bridge::v1::*;

use super::client::Connection;
use super::consent::Consent;
use super::output::{self, say};
use crate::clock::Span;
use crate::privacy::{Policy, parse_lifetime};
use crate::wording;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Retention {
    #[command(subcommand)]
    command: Option<Command>,
    /// Try erasing closed entities after this long, such as 90d [with neither flag: the policy in force]
    #[arg(long, value_name = "TIME", value_parser = parse_lifetime)]
    personal: Option<Span>,
    /// Try dropping their events after this long, such as 7y
    #[arg(long, value_name = "TIME", value_parser = parse_lifetime)]
    events: Option<Span>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Count the time that was skipped when the clock jumped, or while no bridge ran
    TrustClock {
        #[command(flatten)]
        consent: Consent,
    },
}

impl Retention {
    pub async fn run(self) -> anyhow::Result<()> {
        let tried =
            Some(Policy::new(self.personal, self.events)?).filter(|policy| *policy != Policy::default());
        let mut admin = self.connection.admin().await?;
        let preview = admin
            .preview_retention(PreviewRetentionRequest { policy: tried.map(Into::into) })
            .await?
            .into_inner();
        if let Some(Command::TrustClock { consent }) = self.command {
            eprintln!(
                "Earlier events would count as {} older.",
                span(preview.skipped_time.unwrap_or_default())
            );
            if consent.is_given("What then expires cannot be brought back. Is the store's clock right?")? {
                admin.trust_clock(TrustClockRequest {}).await?;
                say!("All time counts again.")?;
            }
            return Ok(());
        }
        if self.json { output::print_json(&preview) } else { print(preview) }
    }
}

fn print(preview: PreviewRetentionResponse) -> anyhow::Result<()> {
    let RetentionPolicy { personal, events } = preview.policy.unwrap_or_default();
    let kept =
        |lifetime: Option<_>| lifetime.map_or("for ever".to_owned(), |time| format!("for {}", span(time)));
    say!("Personal values are kept {}, and events {}.", kept(personal.or(events)), kept(events))?;
    if preview.expired_through_time.is_some() {
        say!("Events up to {} have expired already.", output::time(preview.expired_through_time))?;
    }
    let cells = |row: Expiring| {
        let [erased, dropped, spared] =
            [row.erased_events, row.dropped_events, row.spared_events].map(|count| count.to_string());
        [row.account, row.kind, erased, dropped, spared]
    };
    let header = ["ACCOUNT", "KIND", "EVENTS TO ERASE", "EVENTS TO DROP", "SPARED (OPEN OR NOT QUIET)"];
    output::print_table(
        header,
        preview.expiring.into_iter().map(cells),
        "No event would lose anything today.",
    )?;
    if preview.refusals > 0 {
        say!("Refused requests to remove: {}.", preview.refusals)?;
    }
    for RetentionHold { group, oldest_time, lag, exhausted } in preview.holds {
        let (since, lag, exhausted) =
            (output::time(oldest_time), wording::events(lag), wording::deliveries(exhausted));
        say!(
            "Expiry waits at {since} for the group {group}, which has {lag} still to handle and {exhausted} exhausted."
        )?;
    }
    if let Some(skipped) = preview.skipped_time {
        say!(
            "The clock jumped, or nothing shows that a bridge ran, for {}. Events from before that expire up to that much later, \
             unless you run `waffo-bridge retention trust-clock`.",
            span(skipped)
        )?;
    }
    Ok(())
}

/// In days from two days on, since months and years have no one length.
fn span(time: prost_types::Duration) -> String {
    match time.seconds.unsigned_abs() {
        seconds @ 172_800.. => format!("{} days", seconds / 86_400),
        seconds => humantime::format_duration(Duration::from_secs(seconds)).to_string(),
    }
}
