//! Look-ups in a log that is long enough to have guides.

use serde_json::json;
use waffo_tests::{Setup, order_ids};

use crate::fixtures::*;

#[tokio::test(flavor = "multi_thread")]
async fn an_old_entity_is_found_by_the_ids_that_it_had_and_by_those_that_it_gains() {
    let mut bridge = Setup::one_account().start().await;
    let first = payment("A1", "PAY_IN_PROGRESS", 0).set("/result/paymentRequestId", "early");
    bridge.waffo().deliver(first.set("/result/userInfo", json!({ "userId": "u-1" }))).await;
    bridge.process.terminate().await.success();
    // A gap stands in for the events between.
    let skip = "INSERT INTO settings (name, value) VALUES ('expired_through', 300000)";
    with_store(&bridge.setup, |sql| sql.execute(skip, vec![]).unwrap()).await;
    let bridge = bridge.setup.start().await;
    bridge.waffo().deliver(refund("R1", "A1")).await;
    let before = bridge.timeline("early", &[]).await;
    assert_eq!(before.len(), 2);

    // Each batch of the index builds a part of the guide.
    for order in (0..64).map(|number| format!("B{number}")) {
        bridge.waffo().deliver(paid(&order)).await;
        assert_eq!(order_ids(&bridge.timeline(&order, &[]).await), [order]);
    }
    bridge.logged("built a guide to the look-ups", &[]).await;
    assert_eq!(bridge.timeline("early", &[]).await, before);
    assert_eq!(bridge.timeline("R1", &[]).await, before);
    deliver_all(
        &bridge,
        [payment("A1", "PAY_SUCCESS", 1).set("/result/merchantOrderId", "late"), paid("A2")],
    )
    .await;
    assert_eq!(bridge.timeline("late", &[]).await.len(), 3);
    assert_eq!(order_ids(&bridge.timeline("A2", &[]).await), ["A2"]);
    let of_user =
        bridge.caller("").await.ask("ListEntities", json!({ "userId": "u-1", "kinds": ["payment"] })).await;
    assert_eq!(of_user["entities"][0]["id"], "A1");
}
