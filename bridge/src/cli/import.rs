//! `import`: reads stored webhooks from files, and hands them to the bridge a batch at a time.

use std::fs::File;
use std::io::Write;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use prost::Message;
use waffo_proto::bridge::v1::{ImportRequest, ImportRow};

use super::client::{Admin, Connection};
use super::output::{printable, say};
use crate::import::RowRefusal;
use crate::import::files::{Row, Rows};
use crate::limits::{LARGEST_BODY, MOST_IMPORTED};
use crate::zone::Zone;

/// With one more row of any size, a request is still within the bridge's limit.
const FULL_BATCH_BYTES: usize = 900 << 10;

#[derive(clap::Args)]
pub struct Import {
    /// JSON Lines or CSV, with `body`, `signature` and perhaps `receive_time`; - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The account, where the bridge has several
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true)]
    account: String,
    /// Also take bodies that have no signature, or whose signature fails, on your word
    #[arg(long)]
    unsigned: bool,
    /// The zone of the times that have no offset: a name such as UTC or Asia/Jakarta, or an offset such as +07:00
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<Zone>,
    /// Check every row, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Default)]
struct Tally {
    imported: u64,
    repeats: u64,
    refused: u64,
    undated: u64,
}

/// Rows that are yet to be sent, and the lines of each.
#[derive(Default)]
struct Batch {
    rows: Vec<ImportRow>,
    lines: Vec<RangeInclusive<u64>>,
    /// Rows that could not be read. They wait here so that all refusals are told in order.
    unreadable: Vec<(RangeInclusive<u64>, String)>,
}

impl Import {
    pub async fn run(self) -> anyhow::Result<()> {
        // A mistyped name is found before anything is imported.
        let sizes = self.files.iter().map(|file| size(file)).collect::<anyhow::Result<Vec<_>>>()?;
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let bar =
            ProgressBar::new(sizes.iter().sum()).with_style(style).with_finish(ProgressFinish::AndClear);
        let (mut admin, mut tally) = (self.connection.admin().await?, Tally::default());
        let mut outcome = Ok(());
        for file in &self.files {
            outcome = self.import(file, &mut admin, &bar, &mut tally).await;
            if outcome.is_err() {
                break;
            }
        }
        bar.finish_and_clear();
        let Tally { imported, repeats, refused, undated } = tally;
        let verb = if self.dry_run { "Would import" } else { "Imported" };
        say!("{verb}: {imported}. Already there: {repeats}. Refused: {refused}.")?;
        if undated > 0 {
            say!(
                "Rows with no receive_time: {undated}. An export dates their chargebacks by the time of import."
            )?;
        }
        outcome?;
        ensure!(refused == 0, "some rows were refused; mend them and run it again, which adds nothing twice");
        Ok(())
    }

    async fn import(
        &self,
        file: &Path,
        admin: &mut Admin,
        bar: &ProgressBar,
        tally: &mut Tally,
    ) -> anyhow::Result<()> {
        let failure = || format!("cannot import {}", file.display());
        let mut rows = if file == Path::new("-") {
            Rows::open(bar.wrap_read(std::io::stdin()), self.time_zone.clone())
        } else {
            Rows::open(bar.wrap_read(File::open(file).with_context(failure)?), self.time_zone.clone())
        }
        .with_context(failure)?;
        while let Some(Batch { rows, lines, unreadable: mut refused }) =
            Batch::read(&mut rows).with_context(failure)?
        {
            tally.undated += rows.iter().filter(|row| row.receive_time.is_none()).count() as u64;
            let (account, unsigned, dry_run) = (self.account.clone(), self.unsigned, self.dry_run);
            let response =
                admin.import(ImportRequest { account, rows, unsigned, dry_run }).await?.into_inner();
            let placed = response
                .refused
                .into_iter()
                .filter_map(|row| Some((lines.get(row.index as usize)?.clone(), row.reason)));
            refused.extend(placed);
            refused.sort_by_key(|(lines, _)| *lines.start());
            tally.imported += u64::from(response.imported);
            tally.repeats += u64::from(response.repeats);
            tally.refused += refused.len() as u64;
            bar.suspend(|| refused.into_iter().try_for_each(|(lines, why)| report(file, lines, &why)))?;
        }
        Ok(())
    }
}

impl Batch {
    /// `None` at the end of the file.
    fn read(rows: &mut Rows) -> std::io::Result<Option<Self>> {
        let (mut batch, mut count, mut bytes) = (Self::default(), 0, 0);
        while count < MOST_IMPORTED
            && bytes < FULL_BATCH_BYTES
            && let Some(Row { lines, content }) = rows.next()?
        {
            count += 1;
            match content {
                Ok(row) if row.encoded_len() > LARGEST_BODY + (4 << 10) => {
                    batch.unreadable.push((lines, RowRefusal::TooLarge.to_string()));
                }
                Ok(row) => {
                    bytes += row.encoded_len();
                    batch.rows.push(row);
                    batch.lines.push(lines);
                }
                Err(why) => batch.unreadable.push((lines, format!("{why:#}"))),
            }
        }
        Ok((count > 0).then_some(batch))
    }
}

fn size(file: &Path) -> anyhow::Result<u64> {
    if file == Path::new("-") {
        return Ok(0);
    }
    Ok(file.metadata().with_context(|| format!("cannot read {}", file.display()))?.len())
}

fn report(file: &Path, lines: RangeInclusive<u64>, why: &str) -> std::io::Result<()> {
    let (first, last) = lines.into_inner();
    let place = if first == last { format!("line {first}") } else { format!("lines {first} to {last}") };
    writeln!(std::io::stderr(), "{}", printable(&format!("{}, {place}: {why}", file.display())))
}
