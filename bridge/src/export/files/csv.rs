//! CSV that a spreadsheet opens right, and in which no text from a body can run as a formula.

use std::borrow::Cow;
use std::io::Write;

use csv::{QuoteStyle, Terminator, WriterBuilder};

use super::columns::{COLUMNS, Cell};

/// Without it, Excel reads the file in the machine's old code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Spreadsheets in East Asia take the wide forms too.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub struct Rows<W: Write>(csv::Writer<W>);

impl<W: Write> Rows<W> {
    pub fn new(mut output: W) -> anyhow::Result<Self> {
        write!(output, "{BYTE_ORDER_MARK}{}\r\n", COLUMNS.map(|(name, _)| name).join(","))?;
        // Text is always quoted, since a spreadsheet may also split at semicolons and tabs.
        let mut builder = WriterBuilder::new();
        Ok(Self(builder.quote_style(QuoteStyle::NonNumeric).terminator(Terminator::CRLF).from_writer(output)))
    }

    pub fn add(&mut self, cells: &[Cell]) -> anyhow::Result<()> {
        for cell in cells {
            self.0.write_field(field(cell).as_bytes())?;
        }
        Ok(self.0.write_record(None::<&[u8]>)?)
    }

    pub fn finish(mut self) -> anyhow::Result<()> {
        Ok(self.0.flush()?)
    }
}

fn field<'a>(cell: &'a Cell) -> Cow<'a, str> {
    match cell {
        Cell::Text(text) if could_be_formula(text) => format!("'{text}").into(),
        _ => cell.spelling(),
    }
}

/// An import may trim what comes before the sign.
fn could_be_formula(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_whitespace() || c.is_control()).starts_with(FORMULA_STARTS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_that_could_be_a_formula_gains_an_apostrophe() {
        for text in ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "\r\n-1", "\0=1", "＝1"] {
            assert_eq!(field(&Cell::text(text)), format!("'{text}"));
        }
        for text in ["a=1", "注文-1", "'quoted"] {
            assert_eq!(field(&Cell::text(text)), text);
        }
        assert_eq!(field(&Cell::Amount("-1.50")), "-1.50");
    }
}
