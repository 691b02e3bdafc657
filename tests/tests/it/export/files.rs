//! Ranges, time zones, the text of CSV, and what a failure leaves.

use std::fs;

use serde_json::json;
use waffo_tests::{Body, Setup, run};

use super::{charge, export, lines, refunded};
use crate::fixtures::{bridge_with, deliver_all};

fn completed(id: &str, time: &str) -> Body {
    charge(id, "1", "01-01").set("/result/orderCompletedAt", time)
}

#[tokio::test]
async fn months_begin_in_the_zone_and_share_no_row() {
    let bridge = bridge_with([
        completed("april", "2026-04-01T04:00:00Z"),
        completed("march-ends", "2026-04-01T03:59:59.9999999Z"),
        completed("march-begins", "2026-03-01T13:00:00+0800"),
    ])
    .await;
    let rows =
        async |args: &str| lines(&export(&bridge, &Vec::from_iter(args.split(' '))).await.0, "id time date");
    let new_york = async |range: &str| rows(&format!("--time-zone America/New_York {range}")).await;
    let march = [
        "march-begins 2026-03-01T00:00:00.000-05:00 2026-03-01",
        "march-ends 2026-03-31T23:59:59.999-04:00 2026-03-31",
    ];
    assert_eq!(new_york("--since 2026-03-01 --until 2026-04-01").await, march);
    assert_eq!(new_york("--since 2026-04-01").await, ["april 2026-04-01T00:00:00.000-04:00 2026-04-01"]);
    assert_eq!(new_york("--until 2026-03-01").await, [""; 0]);

    deliver_all(&bridge, [completed("late", "2026-03-01T04:59:59Z")]).await;
    assert_eq!(new_york("--until 2026-03-01").await, ["late 2026-02-28T23:59:59.000-05:00 2026-02-28"]);
    assert_eq!(rows("--until 2026-03-01T05:00:00Z").await, ["late 2026-03-01T04:59:59.000+00:00 2026-03-01"]);
    assert_eq!(rows("--time-zone -06:00 --until 2026-03-01").await.len(), 2);
}

#[tokio::test]
async fn times_at_the_ends_of_the_calendar_fit_every_format() {
    let bridge =
        bridge_with([completed("A1", "0001-01-01T00:00:00Z"), completed("A2", "9999-12-31T23:59:59Z")]).await;
    for file in ["a.csv", "a.xlsx", "a.jsonl"] {
        let mut command = bridge.cli(&["export", "--time-zone=Asia/Jakarta", "-o", file]);
        assert!(run(command.current_dir(bridge.setup.folder())).await.stderr.contains("Rows: 2."), "{file}");
    }
    assert!(fs::read(bridge.setup.folder().join("a.xlsx")).unwrap().starts_with(b"PK"));
}

#[tokio::test]
async fn csv_keeps_text_as_text_and_totals_go_to_stderr() {
    let paid = charge("=1+1", "0.10", "01-01").set("/result/merchantOrderId", "注文 \"7\";=2");
    let bridge =
        bridge_with([paid, charge("A2", "0.20", "01-02"), refunded("@R1", "=1+1", "0.05", "01-03")]).await;
    let output = run(&mut bridge.cli(&["export"])).await;
    let totals =
        Vec::from_iter(output.stderr.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")));
    assert_eq!(totals[2..], ["USD charge 0.30 2 0", "USD refund -0.05 1 0", "USD net 0.25 3 0"]);
    let text = output.success();
    assert!(text.starts_with("\u{feff}time,account,type,id,amount,currency,"), "{text}");
    let rows = Vec::from_iter(csv::Reader::from_reader(text.as_bytes()).deserialize().map(|row| {
        let row: std::collections::HashMap<String, String> = row.unwrap();
        json!(row)
    }));
    let expected = ["'=1+1 0.10 注文 \"7\";=2 ", "A2 0.20  ", "'@R1 -0.05  '=1+1"];
    assert_eq!(lines(&rows, "id amount reference payment_id"), expected);
}

#[tokio::test]
async fn bad_arguments_are_named() {
    let bridge = bridge_with([]).await;
    for (args, words) in [
        ("--since 01/03/2026", "--since"),
        ("--until 2026-3-1", "in full"),
        ("--since 2026-04-01 --until 2026-03-01", "ends before it starts"),
        ("--time-zone UTC+8", "an offset such as"),
        ("--format ods", "csv, xlsx, jsonl"),
        ("-o nowhere/books.csv", "nowhere"),
        ("-o .", "is a folder"),
    ] {
        run(bridge.cli(&["export"]).args(args.split(' ')).current_dir(bridge.setup.folder()))
            .await
            .assert_error(&[words]);
    }
}

#[tokio::test]
async fn an_export_that_breaks_off_leaves_nothing_that_looks_whole() {
    let bridge = Setup::one_account().start().await;
    let periods =
        Vec::from_iter((1..=3000).map(|n| super::period(n, &format!("A{n}"), "PAY_SUCCESS", "01-01")));
    deliver_all(&bridge, [super::listing("01-01", json!(periods))]).await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("books.csv");
    fs::write(&file, "last month's").unwrap();

    let through_cut_link = async |args: &[&str]| {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut command =
            waffo_tests::cli(&["export", "--grpc-addr", &listener.local_addr().unwrap().to_string()]);
        tokio::join!(run(command.args(args)), relay_some(listener, bridge.grpc_addr)).0
    };
    let to_stdout = through_cut_link(&[]).await;
    to_stdout.assert_error(&["connection failed"]);
    assert_eq!(to_stdout.stdout, "");
    through_cut_link(&["-o", file.to_str().unwrap()]).await.assert_error(&["connection failed"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "last month's");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);

    run(&mut bridge.cli(&["export", "-o", file.to_str().unwrap()])).await.success();
    assert_eq!(fs::read_to_string(&file).unwrap().lines().count(), 3001);
}

/// Passes on about half of those rows, and hangs up.
async fn relay_some(listener: tokio::net::TcpListener, bridge: std::net::SocketAddr) {
    use tokio::io::{AsyncReadExt, copy};
    let (mut from_caller, mut to_caller) = listener.accept().await.unwrap().0.into_split();
    let (from_bridge, mut to_bridge) = tokio::net::TcpStream::connect(bridge).await.unwrap().into_split();
    let mut some = from_bridge.take(80_000);
    tokio::select! {
        _ = copy(&mut from_caller, &mut to_bridge) => {}
        _ = copy(&mut some, &mut to_caller) => {}
    }
}
