//! `verify`: checks every event and entity of a store or a backup.

use anyhow::{Context, ensure};
use indicatif::ProgressBar;

use super::arguments::StoreFlags;
use super::output::{printable, say};
use crate::maintenance::verify::{self, Finding, Progress, Verdict};

#[derive(clap::Args)]
pub struct Verify {
    #[command(flatten)]
    store: StoreFlags,
}

impl Verify {
    pub async fn run(self) -> anyhow::Result<()> {
        let address = self.store.address()?;
        let name = address.location.to_string();
        let check = tokio::task::spawn_blocking(move || {
            let spinner = ProgressBar::new_spinner();
            // The verdict must be reached even if nobody reads the findings.
            let report =
                |finding: Finding| _ = spinner.suspend(|| say!("{}", printable(&finding.to_string())));
            verify::verify(&address, report, |progress| spinner.set_message(describe(progress)))
        });
        let Verdict { events, entities, faults, passed_over, has_checksums } =
            check.await?.with_context(|| format!("cannot verify {name}"))?;
        if !has_checksums {
            eprintln!(
                "This store is in format 1, which has no checksums, and was not upgraded. Only its structure was checked."
            );
        }
        let counts = format!("events {events}, entities {entities}, passed over {passed_over}");
        ensure!(faults == 0, "{name} is damaged: faults {faults}, {counts}");
        Ok(say!("Verified {name}: {counts}.")?)
    }
}

fn describe((part, done, total): Progress) -> String {
    match (done, total) {
        (0, _) => part.to_owned(),
        (_, Some(total)) => format!("{done} of {total} {part}"),
        (_, None) => format!("{done} {part}"),
    }
}
