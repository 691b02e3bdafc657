//! `get`, `entities`, and the metric of the next deadline.

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::Value;
use waffo_tests::run;

use super::{case_due, priced, refund_of, with_periods};
use crate::fixtures::{bridge_with, payment};

#[tokio::test]
async fn get_prints_the_state_and_fails_where_there_is_none() {
    let bridge = bridge_with([
        priced("A1", "10.50", "USD"),
        refund_of("R1", "A1", "0.50"),
        payment("A2", "\u{1b}[2J", 0),
    ])
    .await;
    let printed = run(&mut bridge.cli(&["get", "payment", "A1", "--wait=1m"])).await.success();
    assert!(
        ["PAY_SUCCESS", "10.50 USD", "0.50 refunded"].iter().all(|part| printed.contains(part)),
        "{printed}"
    );
    let json = run(&mut bridge.cli(&["get", "refund", "R1", "--json"])).await.success();
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["currency"], "USD");
    run(&mut bridge.cli(&["get", "payment", "A9"])).await.assert_error(&["no entity"]);
    for arguments in [&["get", "payment", "A2"][..], &["entities"]] {
        let printed = run(&mut bridge.cli(arguments)).await.success();
        assert!(printed.contains("[2J") && !printed.contains('\u{1b}'), "{printed:?}");
    }
}

#[tokio::test]
async fn the_mornings_work_lists() {
    let now = Utc::now();
    let in_days = |days| (now + TimeDelta::days(days)).to_rfc3339_opts(SecondsFormat::Secs, true);
    let cases = [("C1", -1), ("C2", 6), ("C3", 8), ("C4", 2)]
        .map(|(id, days)| case_due(id, "ACTION_REQUIRED", &in_days(days)));
    let others = [
        case_due("C5", "CASE_WON", &in_days(-9)),
        with_periods("S1", &["PAY_SUCCESS", "ORDER_CLOSE"], &in_days(0)),
        with_periods("S2", &["PAY_SUCCESS"], &in_days(0)),
    ];
    let bridge = bridge_with(cases.into_iter().chain(others)).await;
    for (arguments, expected) in [
        ("--kind chargeback --due-before 7d", "C1 C4 C2"),
        ("--due-before 7d --limit 1", "C1"),
        ("--unpaid", "S1"),
        ("--status CASE_WON --since 1h", "C5"),
    ] {
        let table = run(bridge.cli(&["entities"]).args(arguments.split(' '))).await.success();
        let ids = table.lines().skip(1).filter_map(|row| row.split_whitespace().nth(1)?.rsplit('/').next());
        assert_eq!(Vec::from_iter(ids).join(" "), expected, "{table}");
    }

    let earliest = (now - TimeDelta::days(1)).timestamp();
    let sample = format!(
        "waffo_bridge_next_due_timestamp_seconds{{account=\"default\",kind=\"chargeback\"}} {earliest}\n"
    );
    assert!(bridge.get(bridge.admin_addr, "/metrics").await.body.contains(&sample));
}
