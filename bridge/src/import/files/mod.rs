//! Reads stored webhooks from JSON Lines or a table, as a database or a spreadsheet writes them.
//!
//! A file's first lines say which it is. A row that cannot be read is an item like any other, so it stops nothing.

mod columns;
mod json_lines;
mod lines;
mod table;
mod values;

use std::io::{self, Read};
use std::ops::RangeInclusive;

use anyhow::{anyhow, bail};
use waffo_proto::bridge::v1::ImportRow;

use self::lines::{LONGEST_ROW, Lines};
use self::table::Table;
use crate::zone::Zone;

/// How far down the heading may be, below titles and empty rows.
const LINES_SEARCHED: u64 = 50;

pub struct Rows {
    lines: Lines,
    /// `None` for JSON Lines.
    table: Option<Table>,
    zone: Option<Zone>,
}

pub struct Row {
    pub lines: RangeInclusive<u64>,
    pub content: anyhow::Result<ImportRow>,
}

impl Rows {
    /// `zone` is that of the times that have no offset.
    pub fn open(source: impl Read + Send + 'static, zone: Option<Zone>) -> anyhow::Result<Self> {
        let (mut lines, mut above) = (Lines::new(source), Vec::new());
        while let Some(line) = lines.next()?.filter(|line| line.number <= LINES_SEARCHED) {
            let text = line.bytes.trim_ascii();
            let is_json = text.starts_with(b"{") && json_lines::cells(text).is_ok();
            if let (false, Some(table)) = (is_json, Table::headed_by(text)) {
                return Ok(Self { lines, table: Some(table), zone });
            }
            let table = Table::starting_with(text).filter(|_| !is_json);
            // A broken line of JSON looks like a table's too, so it takes a tab or a quote to be one.
            let is_row = is_json || (table.is_some() && (!text.starts_with(b"{") || text.contains(&b'\t')));
            // With no heading there is no title, so what came above is rows that will be refused.
            above.push(line);
            if is_row {
                lines.put_back(above);
                return Ok(Self { lines, table, zone });
            }
            above.iter_mut().for_each(|line| line.bytes.truncate(256));
        }
        match above.iter().find_map(|line| line.bytes.trim_ascii().first()) {
            None => bail!("it is empty"),
            Some(b'[') => bail!("it is one JSON array; `jq -c '.[]'` makes JSON Lines of it"),
            Some(_) => bail!(
                "it has neither a JSON object on each line, nor a column headed `body`, nor rows that start with a body"
            ),
        }
    }

    pub fn next(&mut self) -> io::Result<Option<Row>> {
        while let Some(mut line) = self.lines.next()? {
            let last =
                self.table.map_or(Ok(line.number), |table| table.complete(&mut line, &mut self.lines))?;
            let cells = match self.table {
                _ if line.bytes.len() > LONGEST_ROW => {
                    Err(anyhow!("it is too long to hold a body of at most 8 MiB"))
                }
                Some(table) => table.cells(&line.bytes),
                None if line.bytes.trim_ascii().is_empty() => Ok(None),
                None => json_lines::cells(&line.bytes).map(Some),
            };
            if let Some(cells) = cells.transpose() {
                let content = cells.and_then(|[body, signature, time]| {
                    values::row(body, &signature, &time, self.zone.as_ref())
                });
                return Ok(Some(Row { lines: line.number..=last, content }));
            }
        }
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BODY: &str = r#"{"eventType":"PAYMENT_NOTIFICATION","result":{"a":"{\"b\":\"é; |\"}"}}"#;
    const TIME: &str = "2026-03-01 10:00:00+00";

    /// Each row's lines, and its body or its error.
    fn read(file: impl Into<Vec<u8>>) -> Vec<(RangeInclusive<u64>, Result<ImportRow, String>)> {
        let mut rows = Rows::open(io::Cursor::new(file.into()), None).unwrap();
        let rows = std::iter::from_fn(|| rows.next().unwrap());
        rows.map(|row| (row.lines, row.content.map_err(|error| format!("{error:#}")))).collect()
    }

    fn quoted(text: &str) -> String {
        format!("\"{}\"", text.replace('"', "\"\""))
    }

    #[test]
    fn every_form_gives_the_same_row() {
        let (csv, copied, hex) = (quoted(BODY), BODY.replace('\\', "\\\\"), hex::encode(BODY));
        let json = serde_json::json!({"id": 1, "body": BODY, "signature": "+c2ln", "receive_time": TIME})
            .to_string();
        let utf_16 = format!("\u{feff}body\tsignature\treceive_time\r\n{csv}\t+c2ln\t{TIME}\r\n");
        let files = [
            format!("\u{feff}{json}\r\n\r\n"),
            json.replace('\\', "\\\\"),
            format!(r#"{{"body":{BODY},"signature":"+c2ln","receive_time":1772359200}}"#),
            format!("body,signature,receive_time\n{csv},+c2ln,{TIME}\n"),
            format!(
                "sep=;\rWebhooks, March\r;;\rID;Received At;X-Signature;Body\r7;{TIME};'+c2ln;{csv}\r;;;\r"
            ),
            format!("{csv},+c2ln,{TIME}\n"),
            format!("{csv};+c2ln;{TIME}\n"),
            format!("{copied}\t+c2ln\t{TIME}\n"),
            format!("body\tsignature\treceive_time\n{BODY}\t+c2ln\t{TIME}\nbody\tsignature\treceive_time\n"),
            format!("\\\\x{hex}\t+c2ln\t{TIME}\n"),
            format!("\\x{hex},+c2ln,{TIME}\n"),
        ];
        let receive_time = Some(prost_types::Timestamp { seconds: 1_772_359_200, nanos: 0 });
        let expected = ImportRow { body: BODY.into(), signature: "+c2ln".into(), receive_time };
        let utf_16 = Vec::from_iter(utf_16.encode_utf16().flat_map(u16::to_le_bytes));
        for file in files.map(Vec::from).into_iter().chain([utf_16]) {
            let rows = Vec::from_iter(read(file.clone()).into_iter().map(|(_, row)| row));
            assert_eq!(rows, [Ok(expected.clone())], "{}", String::from_utf8_lossy(&file));
        }
    }

    #[test]
    fn a_bare_body_and_a_null_give_no_signature() {
        let copied = BODY.replace('\\', "\\\\");
        for file in [BODY.to_owned(), copied.clone(), quoted(BODY), format!("{copied}\t\\N\t\\N")] {
            assert_eq!(read(file), [(1..=1, Ok(ImportRow { body: BODY.into(), ..ImportRow::default() }))]);
        }
    }

    #[test]
    fn a_bad_row_has_its_lines_and_swallows_no_other() {
        let (good, pretty) = (quoted(BODY), "{\r\n  \"a\": 1\r\n}");
        let rows = read(format!(
            "body,receive_time\r\n\r\n{}\r\n,{TIME}\r\n\"{{cut,\r\n{good},3/1/26\r\n{good}",
            quoted(pretty)
        ));
        assert_eq!(
            Vec::from_iter(rows.iter().map(|(lines, _)| lines.clone())),
            [3..=5, 6..=6, 7..=7, 8..=8, 9..=9]
        );
        assert_eq!(rows[0].1.as_ref().unwrap().body, pretty);
        assert_eq!(rows[1].1, Err("it has no body".into()));
        assert!(rows[3].1.as_ref().unwrap_err().starts_with("its receive_time: must be written"));
        assert_eq!(rows[4].1.as_ref().unwrap().body, BODY);

        let rows = read(format!("{{\"body\":\"cut\n{BODY}\n{}\n{BODY}", "x".repeat(LONGEST_ROW + 9)));
        assert_eq!(Vec::from_iter(rows.iter().map(|(_, row)| row.is_ok())), [false, true, false, true]);
    }

    #[test]
    fn a_stray_quote_or_backslash_changes_no_row_and_loses_none() {
        let odd = r#"{"eventType":"E","a":"27\" wide"}"#;
        let (plain, copied) =
            (r#"{"eventType":"E","a":"a\nb \u00e9"}"#, |body: &str| body.replace('\\', "\\\\"));
        for (body, heading, row) in [
            (odd, "body\tnote\n", format!("{}\t\"ok\"\n", copied(odd))),
            (odd, "note\tbody\n", format!("\"ok\t{}\n", copied(odd))),
            (odd, "body,note\n", format!("{},\"ok\n", quoted(odd))),
            (plain, "", format!("{}\n", copied(plain))),
            (plain, "", format!("{plain}\n")),
        ] {
            let bodies =
                read(heading.to_owned() + &row.repeat(4)).into_iter().map(|(_, row)| row.unwrap().body);
            assert_eq!(Vec::from_iter(bodies), [body; 4], "{row}");
        }
    }

    #[test]
    fn a_file_of_another_shape_is_an_error_that_says_so() {
        for (file, words) in
            [(" \n", "empty"), ("[\n {\n \"a\": 1\n }\n]", "jq"), ("id,payload\n1,\"{}\"", "`body`")]
        {
            let error = Rows::open(file.as_bytes(), None).err().unwrap().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}
