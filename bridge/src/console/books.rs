//! Downloading the movements of money.

use std::fs::File;
use std::io::{BufWriter, Seek};

use axum::Extension;
use axum::body::Body;
use axum::extract::Query;
use axum::response::IntoResponse;
use chrono::NaiveDate;
use futures_util::stream::{BoxStream, StreamExt};
use maud::{Markup, html};
use tokio::runtime::Handle;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;
use waffo_proto::bridge::v1::ExportResponse;

use super::forms;
use super::layout::{self, PageResult};
use super::visitor::{Visiting, Visitor};
use crate::clock::Time;
use crate::error::{Error, Result};
use crate::export::files::{self, ExportRange, Format, Writer};
use crate::ops;
use crate::zone::Zone;

#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct BooksForm {
    account: String,
    since: String,
    until: String,
    zone: String,
    format: String,
}

pub async fn page(Extension(visitor): Visiting, Query(asked): Query<BooksForm>) -> PageResult {
    if !visitor.may_export() {
        return Err(
            Error::denied("the books take a token with the scope `read` that may read every kind").into()
        );
    }
    layout::page("Books", &visitor, asked.form(&visitor))
}

pub async fn download(Extension(visitor): Visiting, Query(asked): Query<BooksForm>) -> PageResult {
    match asked.write(&visitor).await {
        Ok(file) => {
            let (name, media_type) = match asked.format.as_str() {
                "xlsx" => ("books.xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
                _ => ("books.csv", "text/csv; charset=utf-8"),
            };
            let headers = [
                ("content-type", media_type.to_owned()),
                ("content-disposition", format!("attachment; filename={name}")),
            ];
            Ok((headers, Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(file))))
                .into_response())
        }
        Err(error @ Error::ExpiredRange(_)) => {
            layout::filtered_page("Books", &visitor, asked.form(&visitor), Err(Error::invalid(error)))
        }
        Err(error) => layout::filtered_page("Books", &visitor, asked.form(&visitor), Err(error)),
    }
}

impl BooksForm {
    fn form(&self, visitor: &Visitor) -> Markup {
        html! {
            p.quiet {
                "One row for each movement of money. The xlsx file also has the totals, and warns of anything in doubt. "
                "The whole log is read, which takes about half a minute for a million events."
            }
            form.filters action="/books/download" {
                label { "Account" select name="account" {
                    @for account in ops::accounts(&visitor.call) { option selected[account == self.account] { (account) } }
                } }
                label { "From" input type="date" name="since" value=(self.since); }
                label { "Through" input type="date" name="until" value=(self.until); }
                label { "Time zone" input name="zone" value=(self.zone) placeholder="UTC, or Asia/Jakarta"; }
                button.primary name="format" value="xlsx" { "Download xlsx" }
                button name="format" value="csv" { "Download CSV" }
            }
        }
    }

    fn range(&self) -> Result<ExportRange> {
        let zone: Zone = Some(self.zone.trim())
            .filter(|zone| !zone.is_empty())
            .unwrap_or("UTC")
            .parse()
            .map_err(Error::invalid)?;
        let midnight = |text: &str, day: fn(NaiveDate) -> Option<NaiveDate>| -> Result<Option<Time>> {
            let time = text.parse().ok().and_then(day).and_then(|day| zone.instant(&day.to_string()));
            (!text.is_empty()).then(|| time.ok_or_else(|| Error::invalid("a date is unreadable"))).transpose()
        };
        Ok(ExportRange {
            since: midnight(&self.since, Some)?,
            until: midnight(&self.until, |day| day.succ_opt())?,
            zone,
        })
    }

    /// Nothing is sent until the file is whole, so a failure is a page and never a short file.
    async fn write(&self, visitor: &Visitor) -> Result<File> {
        let format = self.format.parse().ok().filter(|format| [Format::Csv, Format::Xlsx].contains(format));
        let (format, range) =
            (format.ok_or_else(|| Error::invalid("the format is csv or xlsx"))?, self.range()?);
        let request = range.request(forms::one_or_none(&self.account), Vec::new());
        // A visitor who gives up frees the export's place.
        let gone = CancellationToken::new();
        let responses =
            ops::export(&visitor.call, request)?.take_until(gone.clone().cancelled_owned()).boxed();
        let _on_leaving = gone.drop_guard();
        tokio::task::spawn_blocking(move || write_file(format, range, responses))
            .await
            .map_err(Error::internal)?
    }
}

fn write_file(
    format: Format,
    range: ExportRange,
    mut responses: BoxStream<'static, Result<ExportResponse>>,
) -> Result<File> {
    let (mut file, cannot) = (tempfile::tempfile()?, |error| Error::invalid(format!("{error:#}")));
    let mut writer = Writer::new(format, range, BufWriter::new(file.try_clone()?)).map_err(cannot)?;
    loop {
        let response = Handle::current().block_on(responses.next()).ok_or(Error::ExportNotRead)??;
        response.movements.iter().try_for_each(|movement| writer.add(movement)).map_err(cannot)?;
        if let Some(summary) = response.summary {
            // CSV has no place for a warning, and must not pass for whole.
            if format == Format::Csv && summary.passed_over_events > 0 {
                return Err(Error::invalid(format!(
                    "{} Download xlsx, which says so.",
                    Vec::from_iter(files::warnings(&summary)).join(" ")
                )));
            }
            writer.finish(&summary).map_err(cannot)?;
            return Ok(file.rewind().map(|()| file)?);
        }
    }
}
