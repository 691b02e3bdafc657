//! Once an admin passes over a damaged event, every reader goes on, and none shows a wrong value for it.

use waffo_proto::bridge::v1::{DeliveryFilter, DeliveryStatus};
use waffo_tests::since;

use super::*;

const HARMS: [&str; 3] = [
    "UPDATE bodies SET packed = (SELECT packed FROM bodies WHERE seq = 1) WHERE seq = 2",
    "UPDATE events SET mark = 1, received_at = 9223372036854775807 WHERE seq = 2",
    "DELETE FROM events WHERE seq = 2",
];

/// A bridge whose second event has come to `harm`, and whose index is to be built anew.
async fn harmed(bodies: impl IntoIterator<Item = Body>, harm: &'static str) -> Bridge {
    let setup = stop(bridge_with(bodies).await).await;
    with_store(&setup, move |sql| {
        run(sql, harm);
        ["lookups", "entity_summaries"].iter().for_each(|table| run(sql, &format!("DELETE FROM {table}")));
        run(sql, "DELETE FROM settings WHERE name = 'indexed_with'");
    })
    .await;
    setup.start().await
}

/// The ids that a list of entities has, read one to a page.
async fn listed(bridge: &Bridge) -> Vec<String> {
    let (caller, mut ids, mut token) = (bridge.caller("").await, Vec::new(), json!(""));
    while !token.is_null() {
        let page = caller.ask("ListEntities", json!({ "pageSize": 1, "pageToken": token })).await;
        assert_eq!(page["passedOverEvents"], "1");
        ids.extend(page["entities"][0]["id"].as_str().map(str::to_owned));
        token = page["nextPageToken"].clone();
    }
    ids
}

#[tokio::test]
async fn it_takes_a_damaged_event_and_consent_and_is_audited() {
    let bridge = harmed(["A1", "A2"].map(paid), HARMS[0]).await;
    for (position, words) in
        [("1", "is whole"), ("0", "no event"), ("3", "no event"), ("18446744073709551615", "no event")]
    {
        command(&bridge, &["damage", "--pass-over", position, "--yes"]).await.assert_error(&[words]);
    }
    command(&bridge, &["damage", "--pass-over=2"]).await.assert_error(&["--yes"]);
    assert!(
        command(&bridge, &["damage", "--pass-over=2", "--dry-run"]).await.success().contains("payment/A2")
    );
    gauges_become(&bridge, 1, 0).await;

    pass_over(&bridge, 2).await;
    pass_over(&bridge, 2).await;
    gauges_become(&bridge, 0, 1).await;
    assert_eq!(command(&bridge, &["audit"]).await.success().matches("pass over").count(), 1);
}

#[tokio::test]
async fn every_reader_goes_on() {
    for harm in HARMS {
        let bodies =
            [payment("A1", "PAY_IN_PROGRESS", 0), payment("A1", "PAY_SUCCESS", 1), paid("A3"), paid("A4")];
        let bridge = harmed(bodies, harm).await;
        assert_data_loss(get(&bridge, "payment", "A3").await.unwrap_err(), "position 2");
        let mut member = bridge.join(joining("shop")).await;
        let first = member.next().await;
        member.ack([&first]);
        while member.try_next().await.is_ok() {}
        pass_over(&bridge, 2).await;

        let payments = SubscribeRequest { kinds: vec!["payment".into()], ..earliest() };
        for request in [earliest(), payments, since(event(&first).receive_time.unwrap())] {
            assert_eq!(
                order_ids(&bridge.subscribe(request).await.take(3).await),
                ["A1", "A3", "A4"],
                "{harm}"
            );
        }
        let deliveries = bridge.join(joining("shop")).await.take(2).await;
        assert_eq!(Vec::from_iter(deliveries.iter().map(|each| entity(event(each)))), ["A3", "A4"], "{harm}");
        assert_eq!(bridge.timeline("A1", &[]).await.len(), 1);
        assert_eq!(command(&bridge, &["events"]).await.success().matches("default/payment/").count(), 3);
        assert_data_loss(get(&bridge, "payment", "A1").await.unwrap_err(), "position 2");
        assert_eq!(get(&bridge, "payment", "A3").await.unwrap()["status"], "PAY_SUCCESS");
        assert_eq!(listed(&bridge).await, ["A4", "A3"], "{harm}");
        command(&bridge, &["erase", "--entity=A1", "--yes"]).await.success();

        let setup = stop(bridge).await;
        let body =
            with_store(&setup, |sql| sql.one::<Vec<u8>>("SELECT packed FROM bodies WHERE seq = 2", vec![]))
                .await;
        assert!(body.unwrap().iter().all(|byte| *byte == 0), "{harm}");
    }
}

#[tokio::test]
async fn a_queued_delivery_fails_and_frees_its_key_and_can_be_resent_once_mended() {
    for harm in HARMS {
        let bodies = [1, 2, 3].map(|second| subscription("S1", "ACTIVE", second));
        let bridge = bridge_with(bodies.clone()).await;
        let mut member = bridge.join(joining("shop")).await;
        member.next().await;
        member.leave().await;
        let setup = stop(bridge).await;
        with_store(&setup, move |sql| run(sql, harm)).await;
        let bridge = setup.start().await;
        pass_over(&bridge, 2).await;

        let mut member = bridge.join(joining("shop")).await;
        for revision in [1, 3] {
            let delivery = member.next().await;
            assert_eq!(event(&delivery).revision, revision, "{harm}");
            member.ack([&delivery]);
        }
        let failed = DeliveryFilter { status: DeliveryStatus::Failed.into(), ..DeliveryFilter::default() };
        let [record] = &bridge.deliveries(failed, 10).await[..] else { panic!("one failure after {harm}") };
        assert!(record.id == "shop:2" && record.exhausted && record.failure_reason.contains("passed over"));

        if harm == HARMS[0] {
            deliver_all(&bridge, [bodies[1].clone()]).await;
            gauges_become(&bridge, 0, 0).await;
            command(&bridge, &["resend", "shop:2"]).await.success();
            assert_eq!(event(&member.next().await).revision, 2);
        }
    }
}

#[tokio::test]
async fn a_refund_that_is_passed_over_leaves_the_sum_unknown_until_it_is_mended() {
    let bridge = harmed([paid("A1"), refund("R1", "A1"), paid("A3")], HARMS[0]).await;
    pass_over(&bridge, 2).await;
    let refunded = async |id| get(&bridge, "payment", id).await.unwrap().get("refundedAmount").cloned();
    assert_eq!((refunded("A1").await, refunded("A3").await), (None, Some(json!("0"))));
    assert_data_loss(get(&bridge, "refund", "R1").await.unwrap_err(), "position 2");

    deliver_all(&bridge, [refund("R1", "A1")]).await;
    gauges_become(&bridge, 0, 0).await;
    assert_eq!(refunded("A1").await, Some(json!("1.00")));
    assert_eq!(bridge.events().await.len(), 3);
}

#[tokio::test]
async fn an_export_fails_at_damage_and_then_says_what_it_may_lack() {
    for harm in HARMS {
        let bridge = harmed(["A1", "A2", "A3"].map(paid), harm).await;
        command(&bridge, &["export"]).await.assert_error(&["position 2"]);
        pass_over(&bridge, 2).await;
        let said = command(&bridge, &["export"]).await.stderr;
        assert!(said.contains("Rows: 2.") && said.contains("(see `damage`): 1."), "{said}");
    }
}
