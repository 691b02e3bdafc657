//! `statuses`: which events it lets through, and which names it takes.

use tonic::Code;
use waffo_proto::bridge::v1::SubscribeRequest;
use waffo_tests::{Bridge, earliest, run};

use crate::fixtures::*;

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

fn reading(kinds: &[&str], statuses: &[&str]) -> SubscribeRequest {
    SubscribeRequest { kinds: names(kinds), statuses: names(statuses), ..earliest() }
}

/// A1 is paid, and then a late event says that it is in progress. A2 is still in progress, and A3 closed.
async fn bridge_with_three_outcomes() -> Bridge {
    bridge_with([
        payment("A1", "PAY_SUCCESS", 2),
        payment("A1", "PAY_IN_PROGRESS", 1),
        payment("A2", "PAY_IN_PROGRESS", 1),
        payment("A3", "ORDER_CLOSE", 1),
    ])
    .await
}

#[tokio::test]
async fn it_goes_by_the_current_status_and_not_the_stated_one() {
    let bridge = bridge_with_three_outcomes().await;
    let mut settled = bridge.subscribe(reading(&[], &["PAY_SUCCESS", "ORDER_CLOSE"])).await;
    assert_eq!(entities(&settled.take(3).await), ["A1", "A1", "A3"]);
    let mut waiting = bridge.subscribe(reading(&["payment"], &["PAY_IN_PROGRESS"])).await;
    bridge.waffo().deliver(payment("A4", "PAY_IN_PROGRESS", 1)).await;
    assert_eq!(entities(&waiting.take(2).await), ["A2", "A4"]);

    let closed = run(&mut bridge.cli(&["tail", "--status=ORDER_CLOSE", "--until-caught-up"])).await.success();
    assert!(closed.lines().count() == 1 && closed.contains("A3"), "{closed}");
}

#[tokio::test]
async fn a_status_that_could_never_match_is_refused() {
    let bridge = bridge_with_three_outcomes().await;
    for (kinds, status, explanation) in [
        (&[][..], "PAY_SUCESS", "PAY_SUCCESS"),
        (&["payment"], "pay_success", "PAY_SUCCESS"),
        (&["refund"], "PAY_SUCCESS", "ORDER_FULLY_REFUNDED"),
        (&["unknown"], "PAY_SUCCESS", "they have none"),
        (&[], "", "1 to 64 letters"),
        (&[], "PAY_SUCCESS,ORDER_CLOSE", "1 to 64 letters"),
    ] {
        let refusal = bridge.try_subscribe(reading(kinds, &[status])).await.unwrap_err();
        assert!(
            refusal.code() == Code::InvalidArgument && refusal.message().contains(explanation),
            "{refusal}"
        );
    }
}

#[tokio::test]
async fn a_status_that_the_schemas_lack_can_be_named_once_waffo_has_sent_it() {
    let bridge = bridge_with_three_outcomes().await;
    bridge.try_subscribe(reading(&["payment"], &["ON_HOLD"])).await.unwrap_err();
    bridge.waffo().deliver(payment("A4", "ON_HOLD", 1)).await;
    for kinds in [&["payment"][..], &[]] {
        assert_eq!(entity(&bridge.subscribe(reading(kinds, &["ON_HOLD"])).await.next().await), "A4");
    }
    bridge.try_subscribe(reading(&["refund"], &["ON_HOLD"])).await.unwrap_err();
}
