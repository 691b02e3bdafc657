//! `deliveries`: the log of what each group did with each event.

use waffo_proto::bridge::v1::*;

use super::arguments::{Listing, TimeFlags};
use super::client::Connection;
use super::output::{self, printable, say};
use super::paging;
use crate::wording;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Deliveries {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    selection: DeliveryFlags,
    /// Only deliveries whose last attempt ended so
    #[arg(long, ignore_case = true)]
    status: Option<Status>,
    /// Also list those whose first attempt has not finished
    #[arg(long)]
    pending: bool,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print one delivery with its body
    Show {
        /// As the list shows it, such as shop:42
        id: String,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "UPPER")]
enum Status {
    Success,
    Failed,
}

/// The filters that `resend` and `dismiss` share.
#[derive(clap::Args)]
pub struct DeliveryFlags {
    /// Only this group
    #[arg(long)]
    group: Option<String>,
    /// Only this kind (repeatable)
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<String>,
    /// Only this event type, as Waffo names it (repeatable)
    #[arg(long = "event-type", value_name = "NAME", value_delimiter = ',')]
    event_types: Vec<String>,
    /// Only this payment, refund, subscription or dispute, by Waffo's id
    #[arg(long, value_name = "ID")]
    order_id: Option<String>,
    #[command(flatten)]
    span: TimeFlags,
}

impl DeliveryFlags {
    /// What clap calls each of them, for an argument that excludes them all.
    pub const IDS: [&str; 6] = ["group", "kinds", "event_types", "order_id", "since", "until"];
}

impl From<DeliveryFlags> for DeliveryFilter {
    fn from(selection: DeliveryFlags) -> Self {
        Self {
            group: selection.group.unwrap_or_default(),
            kinds: selection.kinds,
            event_types: selection.event_types,
            order_id: selection.order_id.unwrap_or_default(),
            created: selection.span.range(),
            ..Self::default()
        }
    }
}

const HEADER: [&str; 9] =
    ["ID", "KIND", "STATUS", "ORDER ID", "MEMBER", "CREATED", "ATTEMPTS", "NEXT RETRY", "LAST FAILURE"];

impl Deliveries {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        if let Some(Command::Show { id }) = self.command {
            let detail = admin.get_delivery(GetDeliveryRequest { id }).await?.into_inner();
            return if self.listing.json { output::print_json(&detail) } else { print_detail(detail) };
        }
        let status = self.status.map_or(DeliveryStatus::Unspecified, |status| match status {
            Status::Success => DeliveryStatus::Success,
            Status::Failed => DeliveryStatus::Failed,
        });
        let filter =
            DeliveryFilter { status: status.into(), include_pending: self.pending, ..self.selection.into() };
        let deliveries = paging::collect(self.listing.limit, async |page_size, page_token| {
            let request = ListDeliveriesRequest { filter: Some(filter.clone()), page_size, page_token };
            let page = admin.list_deliveries(request).await?.into_inner();
            Ok((page.deliveries, page.next_page_token))
        });
        let deliveries = deliveries.await?;
        if self.listing.json {
            return output::print_json(&ListDeliveriesResponse { deliveries, ..Default::default() });
        }
        let shorten = |row: [String; 9]| row.map(|cell| cell.chars().take(80).collect());
        output::print_table(HEADER, deliveries.iter().map(cells).map(shorten), wording::NO_DELIVERIES)
    }
}

fn print_detail(detail: GetDeliveryResponse) -> anyhow::Result<()> {
    let (record, event) = (detail.delivery.unwrap_or_default(), detail.event.unwrap_or_default());
    for (label, cell) in HEADER.iter().zip(cells(&record)).chain([(&"EVENT", event.id)]) {
        say!("{}", format!("{label:14}{}", printable(&cell)).trim_end())?;
    }
    say!()?;
    if event.redacted {
        say!("The body takes a token with the scopes personal and secrets.")?;
    }
    encoding_rs::UTF_8.decode(&event.raw_body).0.lines().try_for_each(|line| say!("{}", printable(line)))?;
    Ok(())
}

fn cells(record: &DeliveryRecord) -> [String; 9] {
    [
        record.id.clone(),
        record.kind.clone(),
        status(record),
        record.order_id.clone(),
        record.member.clone(),
        output::time(record.create_time),
        record.attempts.to_string(),
        output::time(record.next_retry_time),
        if record.redacted { "(redacted)".to_owned() } else { record.failure_reason.clone() },
    ]
}

pub fn status(record: &DeliveryRecord) -> String {
    let status = wording::delivery_status(record.status());
    match record {
        DeliveryRecord { exhausted: true, .. } => format!("{status} (exhausted)"),
        DeliveryRecord { dismissed: true, .. } => format!("{status} (dismissed)"),
        DeliveryRecord { in_flight: true, .. } => format!("{status} (in flight)"),
        _ => status.to_owned(),
    }
}
