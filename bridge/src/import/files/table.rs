//! Rows as a table: CSV with any of the usual delimiters, or the text format of `COPY`.

use std::io;

use anyhow::bail;
use csv::ByteRecord;

use super::columns::Column;
use super::lines::{LONGEST_ROW, Line, Lines};
use super::values;

const DELIMITERS: &[u8] = b"\t,;|";

#[derive(Clone, Copy)]
pub struct Table {
    delimiter: u8,
    /// Where each of [`Column::ALL`] is.
    places: [Option<usize>; 3],
}

impl Table {
    /// The table whose heading `line` is, if it is one.
    pub fn headed_by(line: &[u8]) -> Option<Self> {
        DELIMITERS.iter().find_map(|&delimiter| {
            let headings = split(line, delimiter, true);
            let place = |column| headings.iter().position(|heading| Column::headed(heading) == Some(column));
            let places = Column::ALL.map(place);
            places[0].map(|_| Self { delimiter, places })
        })
    }

    /// The table whose first row `line` is, if that starts with a body.
    pub fn starting_with(line: &[u8]) -> Option<Self> {
        let is_quoted = line.starts_with(b"\"{");
        let is_plain = line.starts_with(b"{") || line.starts_with(b"\\x") || line.starts_with(b"\\\\x");
        // A body has delimiters of its own, and what follows it has none.
        let after_body = line.rsplit(|byte| *byte == b'}').next().filter(|_| line.contains(&b'}'));
        let first = |bytes: &[u8]| bytes.iter().copied().find(|byte| DELIMITERS.contains(byte));
        let delimiter = if is_plain { first(after_body.unwrap_or(line)) } else { after_body.and_then(first) };
        let delimiter = delimiter.filter(|delimiter| *delimiter == b'\t' || !line.starts_with(b"{"));
        (is_quoted || is_plain)
            .then_some(Self { delimiter: delimiter.unwrap_or(b','), places: [0, 1, 2].map(Some) })
    }

    /// Adds to `first` the lines that a quoted cell runs on to, and returns the number of the last. If the quote is
    /// not closed at the end of a cell, they are left to be rows of their own.
    pub fn complete(&self, first: &mut Line, lines: &mut Lines) -> io::Result<u64> {
        let (mut quotes, mut rest, mut length) = (Quotes::CellStart, Vec::new(), first.bytes.len());
        if !self.is_unquoted(&first.bytes) {
            quotes = quotes.after(&first.bytes, self.delimiter);
        }
        while quotes == Quotes::Open
            && length <= LONGEST_ROW
            && let Some(line) = lines.next()?
        {
            (quotes, length) = (quotes.after(&line.bytes, self.delimiter), length + line.bytes.len());
            rest.push(line);
        }
        if matches!(quotes, Quotes::Open | Quotes::Broken) {
            lines.put_back(rest);
            return Ok(first.number);
        }
        rest.iter().for_each(|line| first.bytes.extend(&line.bytes));
        Ok(first.number + rest.len() as u64)
    }

    /// The body, the signature and the time. `None` for an empty row, or the heading again.
    pub fn cells(&self, row: &[u8]) -> anyhow::Result<Option<[Vec<u8>; 3]>> {
        let record = split(row, self.delimiter, !self.is_unquoted(row));
        let [body, signature, time] = self.places.map(|place| place.and_then(|place| record.get(place)));
        if record.iter().all(|cell| cell.trim_ascii().is_empty())
            || body.and_then(Column::headed) == Some(Column::Body)
        {
            return Ok(None);
        }
        let Some(body) = body else { bail!("it has too few columns") };
        let copied = if self.delimiter == b'\t' { values::json_from_copy(body) } else { None };
        let [signature, time] = [signature, time].map(|cell| cell.unwrap_or_default().to_vec());
        Ok(Some([copied.unwrap_or_else(|| body.to_vec()), signature, time]))
    }

    /// Whether a quote is a character like any other, as it is to `COPY`. A writer that quotes would quote the body.
    fn is_unquoted(&self, row: &[u8]) -> bool {
        let body = self.places[0].and_then(|place| row.split(|byte| *byte == b'\t').nth(place));
        self.delimiter == b'\t'
            && body.is_some_and(|body| body.starts_with(b"{") || body.starts_with(b"\\\\x"))
    }
}

/// Where a row stands with its quotes. The CSV reader cannot say, and would take a stray one to run on for ever.
#[derive(Clone, Copy, PartialEq)]
enum Quotes {
    CellStart,
    Plain,
    Open,
    /// Or it was the first of two, which stand for one.
    Closed,
    Broken,
}

impl Quotes {
    fn after(self, bytes: &[u8], delimiter: u8) -> Self {
        bytes.iter().fold(self, |state, &byte| match (state, byte) {
            (Self::Broken, _) => Self::Broken,
            (Self::Open, b'"') => Self::Closed,
            (Self::Open, _) | (Self::CellStart | Self::Closed, b'"') => Self::Open,
            _ if [delimiter, b'\r', b'\n'].contains(&byte) => Self::CellStart,
            (Self::Closed, _) => Self::Broken,
            (Self::CellStart | Self::Plain, _) => Self::Plain,
        })
    }
}

fn split(row: &[u8], delimiter: u8, has_quoting: bool) -> ByteRecord {
    let mut reader = csv::ReaderBuilder::new();
    let mut reader = reader.delimiter(delimiter).quoting(has_quoting).has_headers(false).from_reader(row);
    reader.byte_records().next().and_then(Result::ok).unwrap_or_default()
}
