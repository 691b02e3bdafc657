//! A workbook in which ids are text and amounts are numbers. Rows go to a temporary file, not to memory.
//!
//! The first sheet holds the rows and the second the totals. Rows that do not fit go on to further sheets.

use std::io::Write;

use chrono::Datelike;
use rust_xlsxwriter::{Format, Workbook, Worksheet};
use waffo_proto::bridge::v1::ExportSummary;

use super::columns::{COLUMNS, Cell};
use super::summary::{self, ExportRange, TOTALS_HEADER};

/// A sheet has 2^20 rows, and one is the header.
const ROWS_PER_SHEET: u32 = (1 << 20) - 1;
/// A spreadsheet keeps this many significant digits of a number.
const MOST_DIGITS: usize = 15;
/// LibreOffice shows no more decimal places than this.
const MOST_PLACES: usize = 20;
const TOTALS_SHEET: usize = 1;

pub struct Book {
    workbook: Workbook,
    styles: Styles,
    rows_per_sheet: u32,
    /// The index of the sheet that takes rows, and how many it has.
    sheet: usize,
    rows: u32,
    amounts_as_text: u64,
}

struct Styles {
    header: Format,
    text: Format,
    date: Format,
    /// By number of decimal places.
    amounts: Vec<Format>,
}

impl Book {
    pub fn new() -> anyhow::Result<Self> {
        let number = |pattern: &str| Format::new().set_num_format(pattern);
        let amount = |places| number(format!("#,##0.{}", "0".repeat(places)).trim_end_matches('.'));
        let styles = Styles {
            header: Format::new().set_bold(),
            text: number("@"),
            date: number("yyyy-mm-dd"),
            amounts: (0..=MOST_PLACES).map(amount).collect(),
        };
        let (workbook, rows_per_sheet) = (Workbook::new(), ROWS_PER_SHEET);
        let mut book = Self { workbook, styles, rows_per_sheet, sheet: 0, rows: 0, amounts_as_text: 0 };
        book.add_sheet("Movements", &COLUMNS)?;
        book.add_sheet("Totals", &TOTALS_HEADER.map(|name| (name, 20)))?;
        Ok(book)
    }

    pub fn add(&mut self, cells: &[Cell]) -> anyhow::Result<()> {
        if self.rows == self.rows_per_sheet {
            self.add_filter()?;
            (self.sheet, self.rows) = (self.workbook.worksheets().len(), 0);
            self.add_sheet(&format!("Movements {}", self.sheet), &COLUMNS)?;
        }
        self.rows += 1;
        self.write_row(self.sheet, self.rows, cells)
    }

    pub fn finish(
        mut self,
        range: &ExportRange,
        summary: &ExportSummary,
        mut output: impl Write + Send,
    ) -> anyhow::Result<()> {
        self.add_filter()?;
        let amounts_as_text = self.amounts_as_text;
        for (row, total) in (1..).zip(&summary.totals) {
            self.write_row(TOTALS_SHEET, row, &summary::total_cells(total))?;
        }
        let mut notes =
            Vec::from_iter([range.describe(summary)].into_iter().chain(summary::warnings(summary)));
        if self.sheet > 0 {
            notes.push(format!("The rows fill {} sheets. These totals cover them all.", self.sheet));
        }
        if amounts_as_text > 0 {
            let what = "Amounts that a spreadsheet would round, and that are text, which SUM skips";
            notes.push(format!("{what}: {amounts_as_text}. These totals include them."));
        }
        for (row, note) in (u32::try_from(summary.totals.len())? + 2..).zip(notes) {
            self.write_row(TOTALS_SHEET, row, &[Cell::text(note)])?;
        }
        self.workbook.save_to_writer(&mut output)?;
        Ok(output.flush()?)
    }

    fn add_sheet(&mut self, name: &str, columns: &[(&str, u8)]) -> anyhow::Result<()> {
        let sheet = self.workbook.add_worksheet_with_constant_memory()?;
        sheet.set_name(name)?.set_freeze_panes(1, 0)?;
        for (column, (name, width)) in (0..).zip(columns) {
            sheet.set_column_width(column, *width)?;
            sheet.write_string_with_format(0, column, *name, &self.styles.header)?;
        }
        Ok(())
    }

    fn add_filter(&mut self) -> anyhow::Result<()> {
        self.workbook.worksheet_from_index(self.sheet)?.autofilter(
            0,
            0,
            self.rows,
            COLUMNS.len() as u16 - 1,
        )?;
        Ok(())
    }

    fn write_row(&mut self, sheet: usize, row: u32, cells: &[Cell]) -> anyhow::Result<()> {
        let (sheet, styles): (&mut Worksheet, _) = (self.workbook.worksheet_from_index(sheet)?, &self.styles);
        for (column, cell) in (0..).zip(cells) {
            match cell {
                Cell::Empty => continue,
                Cell::Integer(integer) => sheet.write_number(row, column, *integer as f64)?,
                // Spreadsheets disagree about the days of 1900, and have none before it.
                Cell::Date(date) if (1901..=9999).contains(&date.year()) => {
                    sheet.write_datetime_with_format(row, column, date, &styles.date)?
                }
                Cell::Amount(amount) if let Some((number, places)) = exact_number(amount) => {
                    sheet.write_number_with_format(row, column, number, &styles.amounts[places])?
                }
                _ => {
                    self.amounts_as_text += u64::from(matches!(cell, Cell::Amount(_)));
                    sheet.write_string_with_format(row, column, cell.spelling(), &styles.text)?
                }
            };
        }
        Ok(())
    }
}

/// The amount as a number, and its decimal places, if a spreadsheet would show it unchanged.
fn exact_number(amount: &str) -> Option<(f64, usize)> {
    let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
    let digits = format!("{whole}{}", fraction.trim_end_matches('0'));
    let fits = digits.trim_start_matches(['-', '0']).len() <= MOST_DIGITS && fraction.len() <= MOST_PLACES;
    Some((amount.parse().ok().filter(|_| fits)?, fraction.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_a_number_only_if_no_digit_is_lost() {
        assert_eq!(exact_number("-49.90"), Some((-49.9, 2)));
        assert_eq!(exact_number("9999999999999.99"), Some((9_999_999_999_999.99, 2)));
        assert_eq!(exact_number("2000000000.00000000"), Some((2e9, 8)));
        assert_eq!(exact_number("0.000000000000000001"), Some((1e-18, 18)));
        for long in ["99999999999999.99", "9007199254740993", "0.000000000000000000001"] {
            assert_eq!(exact_number(long), None, "{long}");
        }
    }

    #[test]
    fn rows_beyond_a_full_sheet_go_on_after_the_totals() {
        let mut book = Book { rows_per_sheet: 2, ..Book::new().unwrap() };
        (0..5).for_each(|row| book.add(&[Cell::Integer(row)]).unwrap());
        let names = Vec::from_iter(book.workbook.worksheets().iter().map(Worksheet::name));
        assert_eq!(names, ["Movements", "Totals", "Movements 2", "Movements 3"]);
        assert_eq!(book.rows, 1);
        let range = ExportRange { since: None, until: None, zone: "UTC".parse().unwrap() };
        book.finish(&range, &ExportSummary::default(), Vec::new()).unwrap();
    }

    #[test]
    fn a_full_sheet_ends_on_the_last_row_that_a_sheet_has() {
        let mut book = Book::new().unwrap();
        assert!(book.write_row(0, ROWS_PER_SHEET + 1, &[Cell::Integer(1)]).is_err());
        book.workbook.add_worksheet().write_number(ROWS_PER_SHEET, 0, 1).unwrap();
    }
}
