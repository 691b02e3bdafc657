//! `refused`: what intake turned away and why, and a second chance for it.

use std::collections::BTreeMap;

use waffo_proto::bridge::v1::*;

use super::arguments::Listing;
use super::client::{Admin, Connection};
use super::output::{self, say};
use super::paging;
use crate::wording;

#[derive(clap::Args)]
pub struct Refused {
    /// Verify each again with the bridge's present config, and admit those that now pass
    #[arg(long)]
    readmit: bool,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

impl Refused {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        if self.readmit {
            return readmit(&mut admin, self.listing.json).await;
        }
        let refusals = paging::collect(self.listing.limit, async |page_size, page_token| {
            let page = admin.list_refusals(ListRefusalsRequest { page_size, page_token }).await?.into_inner();
            Ok((page.refusals, page.next_page_token))
        });
        let refusals = refusals.await?;
        if self.listing.json {
            return output::print_json(&ListRefusalsResponse { refusals, ..Default::default() });
        }
        let cells = |refusal: &Refusal| {
            let Refusal { account, cause, peer, body_size, count, .. } = refusal.clone();
            let [first, last] = [refusal.first_seen_time, refusal.last_seen_time].map(output::time);
            [first, last, count.to_string(), account, cause, peer, body_size.to_string()]
        };
        let header = ["FIRST SEEN", "LAST SEEN", "TIMES", "ACCOUNT", "CAUSE", "FROM", "BYTES"];
        output::print_table(header, refusals.iter().map(cells), wording::NO_REFUSALS)?;
        let causes: BTreeMap<_, _> =
            refusals.iter().map(|refusal| (&refusal.cause, &refusal.explanation)).collect();
        Ok(causes.into_iter().try_for_each(|(cause, explanation)| say!("\n{cause}: {explanation}."))?)
    }
}

async fn readmit(admin: &mut Admin, json: bool) -> anyhow::Result<()> {
    let (mut total, mut page_token) = (ReadmitResponse::default(), String::new());
    loop {
        let page = admin.readmit(ReadmitRequest { page_token }).await?.into_inner();
        total.admitted += page.admitted;
        total.repeats += page.repeats;
        total.still_refused += page.still_refused;
        page_token = page.next_page_token;
        if page_token.is_empty() {
            break;
        }
    }
    let ReadmitResponse { admitted, repeats, still_refused, .. } = total;
    if json {
        output::print_json(&total)
    } else {
        Ok(say!("Admitted: {admitted}. Already in the log: {repeats}. Still refused: {still_refused}.")?)
    }
}
