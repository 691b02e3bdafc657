//! `export`: writes the movements of money to a file and prints their totals, or writes one user's data.

mod destination;
mod user;

use std::io::{BufWriter, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use strum::VariantNames;
use waffo_proto::bridge::v1::{ExportProgress, ExportStage, ExportSummary, ExportUserRequest};

use self::destination::Destination;
use super::client::Connection;
use super::{arguments, output};
use crate::clock::{self, Time};
use crate::export::files::{self, ExportRange, Format, Writer};
use crate::zone::Zone;

#[derive(clap::Args)]
pub struct Export {
    /// From this time on: 2026-03-01, 2026-03-01T10:00, 2026-03-01T10:00:00Z, or 7d (ago)
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Before this time, so March ends at 2026-04-01
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Where days begin and how times are shown: a name such as Asia/Jakarta, or an offset such as +07:00
    #[arg(long, value_name = "ZONE", default_value = "UTC", allow_hyphen_values = true)]
    time_zone: Zone,
    /// [default: the output's extension, else csv]
    #[arg(long, value_parser = PossibleValuesParser::new(Format::VARIANTS).try_map(|name| name.parse::<Format>()))]
    format: Option<Format>,
    /// The file to write or replace, once the export is whole [default: standard output]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The account; required if there are several (repeatable)
    #[arg(long = "account", value_name = "NAME", value_delimiter = ',')]
    accounts: Vec<String>,
    /// Only this type of row, such as charge or refund (repeatable)
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    /// In place of the books: all that is held about this user, as JSON Lines
    #[arg(long, value_name = "ID", conflicts_with_all = ["since", "until", "time_zone", "types"])]
    user: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

impl Export {
    pub async fn run(self) -> anyhow::Result<()> {
        if let Some(user_id) = self.user.clone() {
            ensure!(
                self.named_format().is_none_or(|format| format == Format::Jsonl),
                "a user's data is JSON Lines only"
            );
            let request = ExportUserRequest { user_id, accounts: self.accounts };
            return user::export(&self.connection, request, self.output.as_deref()).await;
        }
        let (format, zone) = (self.format()?, self.time_zone.clone());
        let since = self.since.as_deref().map(|text| instant(text, &zone)).transpose().context("--since")?;
        let until = self.until.as_deref().map(|text| instant(text, &zone)).transpose().context("--until")?;
        let range = ExportRange { since, until, zone };
        let destination = Destination::prepare(self.output.as_deref())?;
        let writer = Writer::new(format, range.clone(), BufWriter::new(destination.draft()))?;
        let summary = self.download(&range, writer).await?;
        destination.publish()?;
        Ok(print_summary(&range, &summary, format)?)
    }

    fn named_format(&self) -> Option<Format> {
        self.format.or_else(|| self.output.as_ref()?.extension()?.to_str()?.parse().ok())
    }

    fn format(&self) -> anyhow::Result<Format> {
        let format = self.named_format().unwrap_or(Format::Csv);
        let to_terminal = self.output.is_none() && std::io::stdout().is_terminal();
        ensure!(format != Format::Xlsx || !to_terminal, "xlsx is not for a terminal; give --output FILE");
        Ok(format)
    }

    async fn download(
        &self,
        range: &ExportRange,
        mut writer: Writer<impl Write + Send>,
    ) -> anyhow::Result<ExportSummary> {
        let request = range.request(self.accounts.clone(), self.types.clone());
        let mut responses = self.connection.events().await?.export(request).await?.into_inner();
        let style = ProgressStyle::with_template("{msg:16} {wide_bar} {human_pos}/{human_len}")?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        loop {
            let response = responses.message().await?.context("the bridge ended the export early")?;
            for movement in &response.movements {
                writer.add(movement).context("cannot write the export")?;
            }
            response.progress.inspect(|progress| show(&bar, progress));
            if let Some(summary) = response.summary {
                bar.set_message("Saving");
                writer.finish(&summary).context("cannot write the export")?;
                return Ok(summary);
            }
        }
    }
}

/// A time that states no offset is in `zone`.
fn instant(text: &str, zone: &Zone) -> anyhow::Result<Time> {
    match zone.instant(text) {
        Some(time) => Ok(time),
        None => {
            // The other commands would read a loose date, such as 2026-3-1, as a day in UTC.
            ensure!(text.parse::<chrono::NaiveDate>().is_err(), "write the date in full, as in 2026-03-01");
            arguments::time(text).map(clock::from_timestamp)
        }
    }
}

fn show(bar: &ProgressBar, progress: &ExportProgress) {
    bar.set_length(progress.total);
    bar.set_position(progress.done);
    bar.set_message(match progress.stage() {
        ExportStage::Unspecified | ExportStage::Reading => "Reading the log",
        ExportStage::Matching => "Matching",
        ExportStage::Sending => "Writing rows",
    });
}

fn print_summary(range: &ExportRange, summary: &ExportSummary, format: Format) -> std::io::Result<()> {
    let mut stderr = std::io::stderr().lock();
    writeln!(stderr, "{}", output::printable(&range.describe(summary)))?;
    if format != Format::Xlsx && !summary.totals.is_empty() {
        let totals = summary.totals.iter().map(files::total_texts);
        writeln!(stderr, "{}", output::table(files::TOTALS_HEADER, totals).trim_fmt())?;
    }
    files::warnings(summary).try_for_each(|warning| writeln!(stderr, "warning: {warning}"))
}
