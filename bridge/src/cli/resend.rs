//! `resend`: has deliveries tried again, after saying how many.

use anyhow::ensure;
use indicatif::ProgressBar;
use waffo_proto::bridge::v1::{ResendRequest, ResendResponse, ResendResult};

use super::client::{Admin, Connection};
use super::consent::Consent;
use super::deliveries::DeliveryFlags;
use super::output::{self, printable, say};
use super::paging;
use crate::limits::MOST_RESENT;
use crate::wording::deliveries;

/// A page is one transaction, which intake waits for.
const PAGE_SIZE: u32 = 500;

#[derive(clap::Args)]
#[command(mut_arg("dry_run", |flag| flag.help("Only print the estimate")))]
#[command(mut_arg("yes", |flag| flag.help("With --failed, do not ask first")))]
pub struct Resend {
    /// Deliveries, by the ids that `deliveries` shows
    #[arg(required_unless_present = "failed", conflicts_with = "failed", conflicts_with_all = DeliveryFlags::IDS)]
    ids: Vec<String>,
    /// Every failed delivery that the filters match
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    selection: DeliveryFlags,
    #[command(flatten)]
    consent: Consent,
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
        // Whoever names the deliveries has chosen already.
        let must_ask = self.failed && summary.estimate > 0;
        let goes_ahead =
            if must_ask { self.consent.is_given("Resend them?")? } else { !self.consent.dry_run };
        if goes_ahead {
            summary.results = carry_out(&mut admin, &requests, summary.estimate).await?;
        }

        let (resent, refused): (Vec<_>, Vec<_>) =
            summary.results.iter().partition(|result| result.refusal.is_empty());
        if self.json {
            output::print_json(&summary)?;
        } else {
            refused.iter().try_for_each(|result| say!("{}: {}", printable(&result.id), result.refusal))?;
            if goes_ahead {
                say!("Resent {}.", deliveries(resent.len() as u64))?;
            }
        }
        ensure!(!goes_ahead || refused.is_empty(), "{} not resent", deliveries(refused.len() as u64));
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
            let request = ResendRequest { page_token, page_size: PAGE_SIZE, ..request.clone() };
            let page = admin.resend(request).await?.into_inner();
            progress.inc(page.results.len() as u64);
            Ok((page.results, page.next_page_token))
        });
        results.extend(pages.await?);
    }
    progress.finish_and_clear();
    Ok(results)
}
