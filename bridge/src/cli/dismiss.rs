//! `dismiss`: gives up on exhausted deliveries, after saying how many.

use anyhow::ensure;
use waffo_proto::bridge::v1::{DismissRequest, DismissResponse};

use super::client::{Admin, Connection};
use super::consent::Consent;
use super::deliveries::DeliveryFlags;
use super::output::{self, say};
use crate::limits::MOST_RESENT;
use crate::wording::deliveries;

#[derive(clap::Args)]
pub struct Dismiss {
    /// Deliveries, by the ids that `deliveries` shows
    #[arg(required_unless_present = "exhausted", conflicts_with = "exhausted", conflicts_with_all = DeliveryFlags::IDS)]
    ids: Vec<String>,
    /// Every exhausted delivery that the filters match
    #[arg(long)]
    exhausted: bool,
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

impl Dismiss {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        let by_id = |ids: &[String]| DismissRequest { ids: ids.to_vec(), ..Default::default() };
        let by_filter = self
            .exhausted
            .then(|| DismissRequest { exhausted: Some(self.selection.into()), ..Default::default() });
        let requests = Vec::from_iter(self.ids.chunks(MOST_RESENT).map(by_id).chain(by_filter));

        let mut outcome = send(&mut admin, &requests, true).await?;
        ensure!(
            outcome.refused_ids.is_empty(),
            "these are not exhausted deliveries: {}",
            outcome.refused_ids.join(" ")
        );
        eprintln!("{} can be dismissed.", deliveries(outcome.dismissed));
        let question = "Their consumers have not handled them, and their events may then expire. Dismiss?";
        let goes_ahead = outcome.dismissed > 0 && self.consent.is_given(question)?;
        if goes_ahead {
            outcome = send(&mut admin, &requests, false).await?;
        }
        match (self.json, goes_ahead) {
            (true, _) => output::print_json(&outcome),
            (false, true) => Ok(say!("Dismissed {}.", deliveries(outcome.dismissed))?),
            (false, false) => Ok(()),
        }
    }
}

async fn send(
    admin: &mut Admin,
    requests: &[DismissRequest],
    dry_run: bool,
) -> anyhow::Result<DismissResponse> {
    let mut sum = DismissResponse::default();
    for request in requests {
        let mut has_more = true;
        while has_more {
            let part = admin.dismiss(DismissRequest { dry_run, ..request.clone() }).await?.into_inner();
            (sum.dismissed, has_more) = (sum.dismissed + part.dismissed, part.has_more);
            sum.refused_ids.extend(part.refused_ids);
        }
    }
    Ok(sum)
}
