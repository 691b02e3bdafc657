//! `drift`: what live traffic holds that the schemas do not.

mod names;
mod patch;

use std::path::PathBuf;
use std::process::ExitCode;

use prost_types::Timestamp;
use waffo_proto::bridge::v1::{Drift, ListDriftRequest, ListDriftResponse};

use super::client::Connection;
use super::output::{self, say};
use super::{arguments, paging};
use crate::{clock, wording};

/// The exit status for drift. 1 is a failure and 2 a usage error, and a scheduled job must tell drift from
/// both.
const FOUND_DRIFT: u8 = 3;

#[derive(clap::Args)]
#[command(after_help = "Exits with 0 if there is no drift and 3 if there is. With --patch it exits with 0.")]
pub struct DriftReport {
    /// Only what was seen at or after this time: 2026-03-01T10:00:00Z, 2026-03-01, or 1d (ago)
    #[arg(long, value_name = "TIME", value_parser = arguments::time)]
    since: Option<Timestamp>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print the schema edit that would describe it, to review and give to `git apply`
    #[arg(long, conflicts_with = "json")]
    patch: bool,
    /// The schemas to patch [default: those that this program was built from]
    #[arg(long, value_name = "FOLDER", requires = "patch")]
    schemas: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

impl DriftReport {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        let mut drift = self.fetch().await?;
        let since = self.since.map(clock::from_timestamp);
        drift.retain(|row| row.last_seen_time.map(clock::from_timestamp) >= since);
        if self.patch {
            let proposal = patch::propose(&drift, self.schemas.as_deref())?;
            if !proposal.diff.is_empty() {
                say!("{}", proposal.diff.strip_suffix('\n').unwrap_or(&proposal.diff))?;
            }
            for row in proposal.left {
                let what = format!(
                    "{} {} {} {}",
                    row.kind,
                    row.pointer,
                    wording::finding(row.finding()),
                    detail(row)
                );
                eprintln!("needs a person: {}", output::printable(what.trim_end()));
            }
            return Ok(ExitCode::SUCCESS);
        }
        let status = if drift.is_empty() { ExitCode::SUCCESS } else { FOUND_DRIFT.into() };
        if self.json {
            output::print_json(&ListDriftResponse { drift, ..Default::default() })?;
        } else {
            let header =
                ["KIND", "POINTER", "FINDING", "DETAIL", "EVENTS", "FIRST SEEN", "LAST SEEN", "EXAMPLE"];
            let if_empty = if since.is_some() { "No drift since then." } else { wording::NO_DRIFT };
            output::print_table(header, drift.iter().map(cells), if_empty)?;
        }
        Ok(status)
    }

    async fn fetch(&self) -> anyhow::Result<Vec<Drift>> {
        let mut admin = self.connection.admin().await?;
        paging::collect_all(async |page_size, page_token| {
            let page = admin.list_drift(ListDriftRequest { page_size, page_token }).await?.into_inner();
            Ok((page.drift, page.next_page_token))
        })
        .await
    }
}

fn cells(row: &Drift) -> [String; 8] {
    [
        row.kind.clone(),
        row.pointer.clone(),
        wording::finding(row.finding()).to_owned(),
        detail(row).to_owned(),
        row.count.to_string(),
        output::time(row.first_seen_time),
        output::time(row.last_seen_time),
        row.example_event_id.clone(),
    ]
}

fn detail(row: &Drift) -> &str {
    if row.value.is_empty() { &row.json_type } else { &row.value }
}
