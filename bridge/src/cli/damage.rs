//! `damage`: lists the damaged events, or has readers pass over one.

use waffo_proto::bridge::v1::{
    DamagedEvent, ListDamageRequest, ListDamageResponse, PassOverRequest, PassOverResponse,
};

use super::client::Connection;
use super::consent::Consent;
use super::output::{self, say};
use super::paging;

#[derive(clap::Args)]
pub struct Damage {
    /// Have every reader go on without the damaged event at this position
    #[arg(long, value_name = "POSITION")]
    pass_over: Option<u64>,
    #[command(flatten)]
    consent: Consent,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Damage {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        if let Some(position) = self.pass_over {
            let request = PassOverRequest { position, dry_run: true };
            if self.consent.wants_preview() {
                report("Would pass over", admin.pass_over(request).await?.into_inner(), self.json)?;
            }
            if !self.consent.is_given("Consumers that go on will never get this event. Pass over it?")? {
                return Ok(());
            }
            let response = admin.pass_over(PassOverRequest { dry_run: false, ..request }).await?;
            return report("Passed over", response.into_inner(), self.json);
        }
        let events = paging::collect_all(async |page_size, page_token| {
            let page = admin.list_damage(ListDamageRequest { page_size, page_token }).await?.into_inner();
            Ok((page.events, page.next_page_token))
        });
        let events = events.await?;
        if self.json {
            return output::print_json(&ListDamageResponse { events, ..Default::default() });
        }
        print(events)
    }
}

fn report(verb: &str, response: PassOverResponse, json: bool) -> anyhow::Result<()> {
    if json {
        return output::print_json(&response);
    }
    say!("{verb}:")?;
    print(response.event)
}

fn print(events: impl IntoIterator<Item = DamagedEvent>) -> anyhow::Result<()> {
    let cells = |event: DamagedEvent| {
        [
            event.position.to_string(),
            if event.event_id.is_empty() { "row" } else { "body" }.to_owned(),
            event.event_id,
            event.entity_key,
            output::time(event.receive_time),
            if event.passed_over { "pass over it" } else { "stop" }.to_owned(),
        ]
    };
    output::print_table(
        ["POSITION", "DAMAGED", "EVENT", "ENTITY", "RECEIVED", "READERS"],
        events.into_iter().map(cells),
        "The bridge knows of no damage. `waffo-bridge verify` reads the whole store.",
    )
}
