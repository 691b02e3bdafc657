//! Writes an export as CSV, xlsx or JSON Lines, a row at a time, for whichever front offers the file.

mod columns;
mod csv;
mod jsonl;
mod summary;
mod xlsx;

use std::io::Write;

use waffo_proto::bridge::v1::{ExportSummary, Movement};

pub use self::summary::{ExportRange, TOTALS_HEADER, total_texts, warnings};

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Format {
    Csv,
    Xlsx,
    Jsonl,
}

/// A file on its way. It is whole only once [`Writer::finish`] has succeeded.
pub struct Writer<W: Write> {
    range: ExportRange,
    file: File<W>,
}

enum File<W: Write> {
    Csv(Box<csv::Rows<W>>),
    Xlsx(Box<xlsx::Book>, W),
    Jsonl(W),
}

impl<W: Write + Send> Writer<W> {
    pub fn new(format: Format, range: ExportRange, output: W) -> anyhow::Result<Self> {
        let file = match format {
            Format::Csv => File::Csv(csv::Rows::new(output)?.into()),
            Format::Xlsx => File::Xlsx(xlsx::Book::new()?.into(), output),
            Format::Jsonl => File::Jsonl(output),
        };
        Ok(Self { range, file })
    }

    pub fn add(&mut self, movement: &Movement) -> anyhow::Result<()> {
        let cells = columns::cells(movement, &self.range.zone);
        match &mut self.file {
            File::Csv(rows) => rows.add(&cells),
            File::Xlsx(book, _) => book.add(&cells),
            File::Jsonl(output) => jsonl::add(output, &cells),
        }
    }

    /// Only xlsx has a place for the summary.
    pub fn finish(self, summary: &ExportSummary) -> anyhow::Result<()> {
        match self.file {
            File::Csv(rows) => rows.finish(),
            File::Xlsx(book, output) => book.finish(&self.range, summary, output),
            File::Jsonl(mut output) => Ok(output.flush()?),
        }
    }
}
