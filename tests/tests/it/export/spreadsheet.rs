//! LibreOffice opens both formats, and says what it made of each cell.

use std::fs;
use std::path::Path;

use tokio::process::Command;
use waffo_tests::run;

use super::{charge, refunded};
use crate::fixtures::bridge_with;

/// Each sheet's rows, with cells as they are shown: text in quotes, and numbers, dates and results bare.
async fn opened(folder: &Path, file: &str, import: &[&str]) -> Vec<Vec<Vec<String>>> {
    let saved = folder.join(format!("{file}-sheets"));
    let mut command = Command::new("localc");
    command.arg(format!("-env:UserInstallation=file://{}/profile", folder.display())).args(import);
    // Bars between cells, UTF-8, text quoted, cells as shown, and a file for each sheet.
    let filter = "csv:Text - txt - csv (StarCalc):124,34,76,1,,1033,true,true,true,false,false,-1";
    command.args(["--headless", "--convert-to", filter, "--outdir"]).arg(&saved).arg(folder.join(file));
    assert!(command.output().await.unwrap().status.success());
    let mut sheets = Vec::from_iter(fs::read_dir(saved).unwrap().map(|entry| entry.unwrap().path()));
    sheets.sort();
    let rows = |text: String| text.lines().map(|row| row.split('|').map(str::to_owned).collect()).collect();
    sheets.iter().map(|sheet| rows(fs::read_to_string(sheet).unwrap())).collect()
}

#[tokio::test]
#[ignore = "needs LibreOffice"]
async fn libreoffice_reads_text_as_text_and_amounts_as_numbers() {
    let references = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "a;=1\t=2", "注文 Größe 🧾"];
    let paid = references.iter().enumerate().map(|(index, reference)| {
        charge(&format!("A{index}"), "1234.50", "01-01").set("/result/merchantOrderId", *reference)
    });
    let others = [
        refunded("00120260301000000000001", "A0", "0.10", "01-02"),
        charge("1E5", "1.000000000000000001", "01-03").set("/result/orderCurrency", "ETH"),
    ];
    let bridge = bridge_with(paid.chain(others)).await;
    let folder = bridge.setup.folder();
    for file in ["books.csv", "books.xlsx"] {
        run(bridge.cli(&["export", "--time-zone=+07:00", "-o", file]).current_dir(folder)).await.success();
    }
    let column =
        |rows: &[Vec<String>], index: usize| Vec::from_iter(rows.iter().map(|row| row[index].clone()));

    let sheets = opened(folder, "books.xlsx", &[]).await;
    let [rows, totals] = &sheets[..] else { panic!("{sheets:?}") };
    assert_eq!(column(&rows[1..7], 9), references.map(|text| format!("\"{text}\"")));
    assert_eq!(
        rows[1][..7].join(" "),
        r#""2026-01-01T19:00:00.000+07:00" "default" "charge" "A0" 1,234.50 "USD" 2026-01-01"#
    );
    assert_eq!(rows[7][3..5], [r#""00120260301000000000001""#, "-0.10"]);
    assert_eq!(rows[8][3..5], [r#""1E5""#, r#""1.000000000000000001""#]);
    assert_eq!(totals[5].join(" "), r#""USD" "net" 7,406.90 7 0"#);
    assert!(totals.concat().concat().contains("which SUM skips: 1."), "{totals:?}");

    // As its dialog proposes: split at commas, semicolons and tabs. Formulas are run.
    let sheets =
        opened(folder, "books.csv", &["--infilter=CSV:44/59/9,34,76,1,,1033,false,false,,,,,true"]).await;
    let rows = &sheets[0];
    assert_eq!(rows[0][0], r#""time""#);
    let guarded = ["'=1+1", "'+1+1", "'-1+1", "'@SUM(1)", references[4], references[5]];
    assert_eq!(column(&rows[1..7], 9), guarded.map(|text| format!("\"{text}\"")));
    assert_eq!(column(&rows[6..8], 4), ["1234.5", "-0.1"]);
}
