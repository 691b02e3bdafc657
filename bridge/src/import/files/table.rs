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
            let headings = split(line, delimiter);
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
    /// never closed, they are left to be rows of their own.
    pub fn complete(&self, first: &mut Line, lines: &mut Lines) -> io::Result<u64> {
        let is_odd = |line: &Line| line.bytes.iter().filter(|byte| **byte == b'"').count() % 2 == 1;
        let opens_quote = first.bytes.starts_with(b"\"")
            || first.bytes.windows(2).any(|pair| pair == [self.delimiter, b'"']);
        let (mut is_open, mut rest, mut length) =
            (opens_quote && is_odd(first), Vec::new(), first.bytes.len());
        while is_open
            && length <= LONGEST_ROW
            && let Some(line) = lines.next()?
        {
            (is_open, length) = (!is_odd(&line), length + line.bytes.len());
            rest.push(line);
        }
        if is_open {
            lines.put_back(rest);
            return Ok(first.number);
        }
        rest.iter().for_each(|line| first.bytes.extend(&line.bytes));
        Ok(first.number + rest.len() as u64)
    }

    /// The body, the signature and the time. `None` for an empty row, or the heading again.
    pub fn cells(&self, row: &[u8]) -> anyhow::Result<Option<[Vec<u8>; 3]>> {
        let record = split(row, self.delimiter);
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
}

fn split(row: &[u8], delimiter: u8) -> ByteRecord {
    let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).from_reader(row);
    reader.byte_records().next().and_then(Result::ok).unwrap_or_default()
}
