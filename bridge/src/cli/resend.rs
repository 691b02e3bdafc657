//! `resend`: has deliveries tried again, after saying how many.

use anyhow::ensure;
use indicatif::ProgressBar;
use waffo_proto::bridge::v1::{ResendRequest, ResendResponse, ResendResult};

use super::client::{Admin, Connection};
use super::deliveries::DeliveryFlags;
use super::output::{self, printable, say};
use super::paging;
use crate::limits::MOST_RESENT;
use crate::wording::deliveries;

#[derive(clap::Args)]
pub struct Resend {
    /// Deliveries, by the ids that `deliveries` shows
    #[arg(required_unless_present = "failed", conflicts_with_all = ["failed", "group", "kinds", "event_types", "order_id", "since", "until"])]
    ids: Vec<String>,
    /// Every failed delivery that the filters match
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    selection: DeliveryFlags,
    /// Only print the estimate
    #[arg(long)]
    dry_run: bool,
    /// With --failed, do not ask first
    #[arg(long, short)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Resend {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        let requests: Vec<ResendRequest> = if self.failed {
            vec![ResendRequest { failures: Some(self.selection.into()), ..Default::default() }]
        } else {
            let by_id = |ids: &[String]| ResendRequest { ids: ids.to_vec(), ..Default::default() };
            self.ids.chunks(MOST_RESENT).map(by_id).collect()
        };

        let mut summary = estimate(&mut admin, &requests).await?;
        eprintln!("{} can be resent.", deliveries(summary.estimate));
        if !self.dry_run {
            if self.failed && !self.yes && summary.estimate > 0 {
                output::confirm("Resend them?")?;
            }
            summary.results = carry_out(&mut admin, &requests, summary.estimate).await?;
        }

        let (resent, refused): (Vec<_>, Vec<_>) =
            summary.results.iter().partition(|result| result.refusal.is_empty());
        if self.json {
            output::print_json(&summary)?;
        } else {
            refused.iter().try_for_each(|result| say!("{}: {}", printable(&result.id), result.refusal))?;
            if !self.dry_run {
                say!("Resent {}.", deliveries(resent.len() as u64))?;
            }
        }
        ensure!(self.dry_run || refused.is_empty(), "{} not resent", deliveries(refused.len() as u64));
        Ok(())
    }
}

async fn estimate(admin: &mut Admin, requests: &[ResendRequest]) -> anyhow::Result<ResendResponse> {
    let mut sum = ResendResponse::default();
    for request in requests {
        let part = admin.resend(ResendRequest { estimate_only: true, ..request.clone() }).await?.into_inner();
        sum.estimate += part.estimate;
        sum.results.extend(part.results);
    }
    Ok(sum)
}

async fn carry_out(
    admin: &mut Admin,
    requests: &[ResendRequest],
    expected: u64,
) -> anyhow::Result<Vec<ResendResult>> {
    let (progress, mut results) = (ProgressBar::new(expected), Vec::new());
    for request in requests {
        let pages = paging::collect_all(async |_, page_token| {
            let page = admin.resend(ResendRequest { page_token, ..request.clone() }).await?.into_inner();
            progress.inc(page.results.len() as u64);
            Ok((page.results, page.next_page_token))
        });
        results.extend(pages.await?);
    }
    progress.finish_and_clear();
    Ok(results)
}
