//! `erase`: removes personal and secret values for good, after showing what that covers.

use anyhow::ensure;
use waffo_proto::bridge::v1::erase_request::Target;
use waffo_proto::bridge::v1::{EraseRequest, EraseResponse, LiftErasureRequest};

use super::client::Connection;
use super::consent::Consent;
use super::output::{self, printable, say};

const LIFTED: &str = "The user's new entities will be stored whole. Those that were erased stay so.";

#[derive(clap::Args)]
pub struct Erase {
    /// An entity key, or Waffo's id for the entity
    #[arg(long, value_name = "ID", required_unless_present = "user", conflicts_with = "user")]
    entity: Option<String>,
    /// Your id for a user: all that names them, and what is linked to that and names nobody else, now and later
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// For an erased user who has come back: store their new entities whole again
    #[arg(long, requires = "user", conflicts_with_all = ["entity", "dry_run"])]
    lift: bool,
    /// Only this account (repeatable); with --user, required where the bridge has several
    #[arg(long = "account", value_name = "NAME", value_delimiter = ',')]
    accounts: Vec<String>,
    #[command(flatten)]
    consent: Consent,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Erase {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut admin = self.connection.admin().await?;
        if self.lift {
            let request =
                LiftErasureRequest { user_id: self.user.unwrap_or_default(), accounts: self.accounts };
            let lifted = admin.lift_erasure(request).await?.into_inner();
            return if self.json { output::print_json(&lifted) } else { Ok(say!("{LIFTED}")?) };
        }
        let target = self.entity.map(Target::Entity).or(self.user.map(Target::UserId));
        let request = EraseRequest { target, accounts: self.accounts, dry_run: true };
        if self.consent.wants_preview() {
            report("Would erase", admin.erase(request.clone()).await?.get_ref(), self.json)?;
        }
        if !self.consent.is_given("This cannot be undone. Erase?")? {
            return Ok(());
        }
        report("Erased", admin.erase(EraseRequest { dry_run: false, ..request }).await?.get_ref(), self.json)
    }
}

fn report(verb: &str, erasure: &EraseResponse, json: bool) -> anyhow::Result<()> {
    let EraseResponse { entity_keys, entities, events, refusals } = erasure;
    // A mistyped id must not pass for an erasure.
    ensure!(entities + refusals > 0, "nothing stored matches that id; it is mistyped, or was erased before");
    if json {
        return output::print_json(erasure);
    }
    entity_keys.iter().try_for_each(|key| say!("{}", printable(key)))?;
    Ok(say!("{verb}: entities {entities}, events {events}, refused requests {refusals}.")?)
}
