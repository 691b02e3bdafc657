//! A store shared with a build that has other schemas, as in a rolling upgrade.
//!
//! The other build is played by SQL that leaves rows as it would. `evolution` makes a real one.

use serde_json::json;
use tonic::Code;
use waffo_proto::bridge::v1::{Join, SubscribeRequest};
use waffo_tests::{Body, Bridge, Postgres, Setup, earliest, eventually, joining, latest};

use crate::fixtures::*;

const NAME: &str = "Ada Lovelace";

fn personal_payment() -> Body {
    paid("A1").set("/result/userInfo", json!({ "userId": "user-1", "userFirstName": NAME }))
}

/// Stored as `unknown`.
fn disguised_payment() -> Body {
    personal_payment().set("/eventType", "PAYMENT_NOTIFICATIOX")
}

/// Stops the bridge, changes its store, and starts it again.
async fn after_sql(mut bridge: Bridge, script: &str) -> Bridge {
    bridge.process.terminate().await.success();
    edit_events(&bridge.setup.folder().join("events.db"), script);
    bridge.setup.start().await
}

/// Makes the disguised payment, which is event `seq`, one that a build with no payment schema stored.
async fn unmask(setup: &Setup, seq: i64) {
    replace_body(setup, seq, personal_payment()).await;
    with_store(setup, |sql| sql.execute("UPDATE schema_sets SET promoted_through = 0", vec![]).unwrap())
        .await;
}

async fn restart_unmasked(mut bridge: Bridge, seq: i64) -> Bridge {
    bridge.process.terminate().await.success();
    unmask(&bridge.setup, seq).await;
    bridge.setup.start().await
}

async fn copies_of_the_name(bridge: &Bridge) -> usize {
    bridge
        .events()
        .await
        .iter()
        .filter(|event| String::from_utf8_lossy(&event.raw_body).contains(NAME))
        .count()
}

#[tokio::test]
async fn an_older_build_moves_no_reader_past_an_event_that_only_newer_schemas_can_type() {
    let bridge = Setup::one_account().sqlite().start().await;
    deliver_all(&bridge, [paid("A0"), disguised_payment(), paid("A2")]).await;
    let newer = "UPDATE events SET kind = 'gift' WHERE seq = 2; INSERT INTO schema_sets VALUES (2, 42, 0)";
    let bridge = after_sql(bridge, newer).await;

    let mut subscriber = bridge.subscribe(earliest()).await;
    assert_eq!(entity(&subscriber.next().await), "A0");
    let stopped = subscriber.try_next().await.unwrap_err();
    assert!(stopped.code() == Code::Unavailable && stopped.message().contains("newer schemas"), "{stopped}");
    for _ in 0..4 {
        assert_eq!(bridge.try_join(joining("shop")).await.unwrap_err().code(), Code::Unavailable);
    }
    let group = bridge.group("shop").await;
    assert_eq!((group.lag, group.failed), (3, 0));
    let payments = SubscribeRequest { kinds: vec!["payment".into()], ..earliest() };
    assert_eq!(entities(&bridge.subscribe(payments).await.take(2).await), ["A0", "A2"]);

    // Where it is this build's schemas that are newer, the kind was dropped on purpose.
    let bridge = after_sql(bridge, "UPDATE schema_sets SET id = 0 WHERE id = 2").await;
    assert_eq!(bridge.join(joining("shop")).await.take(3).await.len(), 3);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_an_older_replica_stores_as_unknown_reaches_a_filtered_group_with_no_restart() {
    let database = Postgres::shared().database();
    let bridge = setup_on(&database).start().await;
    let payments = Join { kinds: vec!["payment".into()], start: latest().start, ..joining("shop") };
    let mut member = bridge.join(payments).await;
    bridge.waffo().deliver(disguised_payment()).await;
    let progress = "SELECT promoted_through FROM waffo_bridge.schema_sets";
    eventually("the disguise to be examined", async || database.sql(progress) == "1").await;
    unmask(&bridge.setup, 1).await;
    assert_eq!(attempts(&member.batch().await), [("A1", 1, false)]);
}

#[tokio::test]
async fn erasure_reaches_the_first_copy_of_a_promoted_event() {
    for target in
        [json!({ "entity": "A1" }), json!({ "entity": "default/payment/A1" }), json!({ "userId": "user-1" })]
    {
        let bridge = Setup::one_account().sqlite().start().await;
        bridge.waffo().deliver(disguised_payment()).await;
        let bridge = restart_unmasked(bridge, 1).await;
        assert_eq!(copies_of_the_name(&bridge).await, 2);
        assert_eq!(bridge.caller("").await.ask("Erase", target).await["events"], "2");
        assert_eq!(copies_of_the_name(&bridge).await, 0);
    }
}

#[tokio::test]
async fn a_first_copy_that_comes_after_the_erasure_is_erased_when_it_is_promoted() {
    let bridge = Setup::one_account().sqlite().start().await;
    bridge.waffo().deliver(payment("A1", "PAY_IN_PROGRESS", 0)).await;
    bridge.caller("").await.ask("Erase", json!({ "entity": "A1" })).await;
    bridge.waffo().deliver(disguised_payment()).await;
    assert_eq!(copies_of_the_name(&bridge).await, 1);
    assert_eq!(copies_of_the_name(&restart_unmasked(bridge, 2).await).await, 0);
}

#[tokio::test]
async fn erasure_reaches_an_event_of_no_known_kind_that_names_the_user() {
    let bridge = bridge_with([disguised_payment(), notification("GIFT", json!({ "to": "user-2" }))]).await;
    assert_eq!(bridge.caller("").await.ask("Erase", json!({ "userId": "user-1" })).await["events"], "1");
    assert_eq!(copies_of_the_name(&bridge).await, 0);
}
