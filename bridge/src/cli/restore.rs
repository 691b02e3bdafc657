//! `restore`: puts a backup in the store's place, after showing what that undoes.

use std::path::PathBuf;

use anyhow::{Context, ensure};

use super::arguments::StoreFlags;
use super::consent::Confirmation;
use super::output::{self, printable, say};
use crate::access::Actor;
use crate::clock;
use crate::maintenance::restore::{self, Carried, Contents, Replaced};
use crate::maintenance::verify::Finding;

#[derive(clap::Args)]
pub struct Restore {
    /// A file that `backup` wrote, or a store that is not in use. It is only read
    #[arg(value_name = "BACKUP")]
    backup: PathBuf,
    #[command(flatten)]
    store: StoreFlags,
    #[command(flatten)]
    confirmation: Confirmation,
    /// Restore a backup even though some of its events or entities are damaged
    #[arg(long)]
    allow_damage: bool,
}

impl Restore {
    pub async fn run(self) -> anyhow::Result<()> {
        let store = self.store.address()?;
        let failed = || format!("cannot restore {} to {}", self.backup.display(), store.location);
        let report = |finding: Finding| eprintln!("In the backup, {}.", printable(&finding.to_string()));
        let restore = restore::Restore::prepare(&self.backup, &store, Actor::store_owner(), report);
        let mut restore = restore.await.with_context(failed)?;
        let faults = restore.faults;
        ensure!(
            faults == 0 || self.allow_damage,
            "the backup is damaged, so nothing was changed. Take another, or add --allow-damage and then mend it"
        );
        let (backup, replaced, carried) =
            (restore.backup, restore.replaced, std::mem::take(&mut restore.carried));

        say!("The backup holds {}.", describe(backup))?;
        match replaced {
            Replaced::Nothing => {}
            Replaced::Store(contents) => say!("The store holds {}.", describe(contents))?,
            Replaced::Damaged => say!("The store is damaged.")?,
        }
        if !matches!(replaced, Replaced::Nothing) {
            self.confirmation.require("Replace the store? It will be kept aside.")?;
        }
        let kept = tokio::task::spawn_blocking(|| restore.finish()).await?.with_context(failed)?;

        say!("Restored {}.", store.location)?;
        if let Some(kept) = kept {
            say!("What it replaced is kept as {}", kept.display())?;
            let Carried { revocations, new_tokens, erasures, .. } = carried;
            say!(
                "Carried over: revocations {revocations}, new tokens {new_tokens}, erased entities {erasures}."
            )?;
        }
        say!("\nNext:")?;
        if store.log_id.is_none() {
            say!("  - Add this line at the top of the config: {}", backup.log_id.config_line())?;
        }
        say!("  - Start the bridge.")?;
        if faults > 0 {
            say!(
                "  - Resend the damaged events from Waffo's portal, or pass over them with `waffo-bridge damage`."
            )?;
        }
        if !matches!(replaced, Replaced::Store(contents) if contents.log_id == backup.log_id) {
            say!(
                "  - Repeat the revocations and erasures made since the backup: no whole store was there to tell them."
            )?;
        }
        say!(
            "  - Waffo will not retry what it sent after the backup. Resend that from its portal; too many is harmless."
        )?;
        say!("  - Run `waffo-bridge reconcile --all-open`, with your --api and keys.")?;
        if !carried.erased_and_lost.is_empty() {
            say!("  - Then erase these again. The backup lacks them, so a resend brings their values back:")?;
            carried.erased_and_lost.iter().try_for_each(|key| say!("      {}", printable(key)))?;
        }
        Ok(())
    }
}

fn describe(Contents { log_id, events, last_received }: Contents) -> String {
    let last = last_received
        .map(|at| format!(", the last received at {}", output::time(Some(clock::to_timestamp(at)))));
    format!("{events} events of the log {log_id}{}", last.unwrap_or_default())
}
