//! `refused`: lists what intake turned away and why, and readmits it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::ensure;
use clap::builder::NonEmptyStringValueParser;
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
    /// Admit only to this account, and also what came to a wrong path but is provably the account's
    #[arg(long, value_name = "ACCOUNT", requires = "readmit", value_parser = NonEmptyStringValueParser::new())]
    into: Option<String>,
    /// Admit only this request (repeatable). With --into, your word is the proof that it is the account's
    #[arg(long = "id", value_name = "ID", value_delimiter = ',', requires = "readmit")]
    ids: Vec<String>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

impl Refused {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        if self.readmit {
            let into_account = self.into.unwrap_or_default();
            let request = ReadmitRequest { into_account, ids: self.ids, page_token: String::new() };
            return readmit(&mut admin, request, self.listing.json).await;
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
            let Refusal { id, account, cause, peer, body_size, count, entity_keys, .. } = refusal.clone();
            let [first, last] = [refusal.first_seen_time, refusal.last_seen_time].map(output::time);
            [
                first,
                last,
                count.to_string(),
                account,
                cause,
                peer,
                body_size.to_string(),
                id,
                entity_keys.join(" or "),
            ]
        };
        let header =
            ["FIRST SEEN", "LAST SEEN", "TIMES", "ACCOUNT", "CAUSE", "FROM", "BYTES", "ID", "WOULD BE"];
        output::print_table(header, refusals.iter().map(cells), wording::NO_REFUSALS)?;
        let causes: BTreeMap<_, _> =
            refusals.iter().map(|refusal| (&refusal.cause, &refusal.explanation)).collect();
        Ok(causes.into_iter().try_for_each(|(cause, explanation)| say!("\n{cause}: {explanation}."))?)
    }
}

async fn readmit(admin: &mut Admin, mut request: ReadmitRequest, json: bool) -> anyhow::Result<()> {
    let mut total = ReadmitResponse::default();
    loop {
        let page = admin.readmit(request.clone()).await?.into_inner();
        total.admitted += page.admitted;
        total.repeats += page.repeats;
        total.still_refused += page.still_refused;
        total.misaddressed += page.misaddressed;
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    let ReadmitResponse { admitted, repeats, still_refused, misaddressed, .. } = total;
    if json {
        output::print_json(&total)?;
    } else {
        say!("Admitted: {admitted}. Already in the log: {repeats}. Still refused: {still_refused}.")?;
        if misaddressed > 0 {
            say!(
                "Of those, authentic but sent to a wrong path: {misaddressed}.\n\
                 `--readmit --into ACCOUNT` admits those that are provably that account's.\n\
                 Any other may be another merchant's: find it in Waffo's portal, and then add `--id ID`."
            )?;
        }
    }
    let missed = (BTreeSet::from_iter(&request.ids).len() as u64).saturating_sub(admitted + repeats);
    ensure!(
        missed == 0,
        "{missed} of those ids did not get in: not in the refusal log, or not for that account; see `waffo-bridge refused`"
    );
    Ok(())
}
