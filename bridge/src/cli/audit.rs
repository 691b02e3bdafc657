//! `audit`: what operators changed.

use waffo_proto::bridge::v1::{AuditRecord, ListAuditRequest, ListAuditResponse};

use super::arguments::Listing;
use super::client::Connection;
use super::{output, paging};

#[derive(clap::Args)]
pub struct Audit {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

impl Audit {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        let records = paging::collect(self.listing.limit, async |page_size, page_token| {
            let page = admin.list_audit(ListAuditRequest { page_size, page_token }).await?.into_inner();
            Ok((page.records, page.next_page_token))
        });
        let records = records.await?;
        if self.listing.json {
            return output::print_json(&ListAuditResponse { records, ..Default::default() });
        }
        let cells =
            |record: AuditRecord| [output::time(record.time), record.actor, record.action, record.detail];
        output::print_table(
            ["TIME", "TOKEN", "ACTION", "DETAIL"],
            records.into_iter().map(cells),
            "Nothing has been changed yet.",
        )
    }
}
