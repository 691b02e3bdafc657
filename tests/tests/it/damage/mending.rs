//! Damage shows until a resend mends it, and never stops intake.

use waffo_tests::Postgres;

use super::*;

const MENDED: &str = "a resend mended a damaged event";

#[tokio::test]
async fn damage_shows_across_a_restart_until_a_resend_mends_it() {
    let (setup, events) = stored(Setup::one_account(), 3).await;
    with_store(&setup, |sql| flip(sql, "bodies", "packed")).await;
    let mut bridge = setup.start().await;
    gauges_become(&bridge, 0, 0).await;
    read_until_stopped(&bridge, earliest()).await;
    assert_eq!(bridge.logged("an event is damaged", &[]).await["position"], 2);
    gauges_become(&bridge, 1, 0).await;
    bridge.process.terminate().await.success();

    let bridge = setup.start().await;
    gauges_become(&bridge, 1, 0).await;
    let listed = command(&bridge, &["damage"]).await.success();
    assert!(listed.contains(&events[1].id) && listed.contains("default/payment/A2"), "{listed}");
    deliver_all(&bridge, [Body::payment("A2")]).await;
    gauges_become(&bridge, 0, 0).await;
    assert_eq!(bridge.events().await, events);
    assert!(command(&bridge, &["audit"]).await.success().contains(&events[1].id));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_one_replica_meets_shows_on_another_which_can_mend_it() {
    let database = Postgres::shared().database();
    let (setup, events) = stored(setup_on(&database), 3).await;
    let (reader, other) = (setup.start().await, setup.start().await);
    with_store(&setup, |sql| flip(sql, "bodies", "packed")).await;
    read_until_stopped(&reader, earliest()).await;
    gauges_become(&other, 1, 0).await;
    deliver_all(&other, [Body::payment("A2")]).await;
    gauges_become(&reader, 0, 0).await;
    assert_eq!(reader.events().await, events);
}

#[tokio::test]
async fn a_resend_mends_what_no_reader_has_met_and_the_columns_that_it_can_tell() {
    let (setup, events) = stored(Setup::one_account(), 3).await;
    let rows = ["account", "kind", "id", "entity_key", "status"].map(|column| ("events", column));
    for (table, column) in [("bodies", "packed")].into_iter().chain(rows) {
        with_store(&setup, move |sql| flip(sql, table, column)).await;
        let mut bridge = setup.start().await;
        deliver_all(&bridge, [Body::payment("A2")]).await;
        bridge.logged(MENDED, &[("event", &events[1].id)]).await;
        assert_eq!(bridge.events().await, events, "{column}");
        bridge.process.terminate().await.success();
    }
}

#[tokio::test]
async fn a_row_that_cannot_be_mended_is_news_again_once_it_is_passed_over() {
    let (setup, events) = stored(Setup::one_account(), 3).await;
    with_store(&setup, |sql| flip(sql, "events", "revision")).await;
    let bridge = setup.start().await;
    deliver_all(&bridge, [Body::payment("A2")]).await;
    bridge.logged("a resend cannot mend this event's row", &[]).await;
    gauges_become(&bridge, 1, 0).await;

    pass_over(&bridge, 2).await;
    deliver_all(&bridge, ["A2", "A2"].map(Body::payment)).await;
    let read = bridge.events().await;
    assert_eq!(order_ids(&read), ["A1", "A3", "A2"]);
    assert_eq!(read[2].id, events[1].id);
    assert_eq!(get(&bridge, "payment", "A2").await.unwrap()["event"]["id"], events[1].id);
}

#[tokio::test]
async fn an_erasure_that_failed_at_a_damaged_event_holds_when_it_is_mended() {
    let (setup, _) = stored(Setup::one_account(), 2).await;
    with_store(&setup, |sql| flip(sql, "bodies", "packed")).await;
    let bridge = setup.start().await;
    let failure = bridge.caller("").await.try_ask("Erase", json!({ "entity": "A2" })).await.unwrap_err();
    assert_data_loss(failure, "position 2");
    deliver_all(&bridge, [Body::payment("A2")]).await;
    bridge.logged(MENDED, &[]).await;
    assert_eq!(Vec::from_iter(bridge.events().await.iter().map(|event| event.erased)), [false, true]);
}

#[tokio::test]
async fn a_damaged_state_is_counted_again_and_never_becomes_a_value() {
    for harm in [
        "state = (SELECT state FROM entities WHERE entity = 1)",
        "state = (SELECT id FROM events WHERE seq = 1)",
        "entity = 1",
    ] {
        let bridge =
            bridge_with([payment("A1", "PAY_IN_PROGRESS", 0), payment("A2", "PAY_SUCCESS", 9), paid("A3")])
                .await;
        let setup = stop(bridge).await;
        with_store(&setup, move |sql| run(sql, &format!("UPDATE entities SET {harm} WHERE entity > 1")))
            .await;
        let bridge = setup.start().await;

        deliver_all(&bridge, [payment("A2", "PAY_SUCCESS", 9), payment("A2", "PAY_IN_PROGRESS", 5)]).await;
        let events = bridge.events().await;
        let (before, late) = (&events[1], &events[3]);
        assert_eq!((late.revision, late.stale, late.conflict), (2, true, false), "{harm}");
        assert_eq!((&late.current_status, &late.version), (&before.current_status, &before.version));

        // A reader fails, and has it counted again too.
        assert!(get(&bridge, "payment", "A3").await.unwrap_err().message().contains("default/payment/A3"));
        eventually("the state", async || get(&bridge, "payment", "A3").await.is_ok()).await;
    }
}

#[tokio::test]
async fn a_state_that_cannot_be_counted_in_full_is_in_conflict() {
    let setup = stop(bridge_with([paid("A1"), paid("A2")]).await).await;
    with_store(&setup, |sql| {
        flip(sql, "bodies", "packed");
        run(sql, "UPDATE entities SET checksum = 0");
    })
    .await;
    let bridge = setup.start().await;
    deliver_all(&bridge, [payment("A2", "PAY_IN_PROGRESS", 0)]).await;
    pass_over(&bridge, 2).await;
    let late = bridge.events().await.remove(1);
    assert_eq!((late.revision, late.conflict), (2, true));
}

#[tokio::test]
async fn a_last_row_that_is_lost_does_not_stop_intake_or_lend_its_position() {
    let (setup, _) = stored(Setup::one_account(), 2).await;
    with_store(&setup, |sql| run(sql, "DELETE FROM events WHERE seq = 2")).await;
    let bridge = setup.start().await;
    deliver_all(&bridge, [Body::payment("A3")]).await;
    assert_data_loss(read_until_stopped(&bridge, earliest()).await.1, "position 2");
}

#[tokio::test]
async fn a_damaged_unknown_event_stops_neither_start_up_nor_an_erasure_once_passed_over() {
    let setup = stop(bridge_with([paid("A1"), notification("NOVELTY", json!({}))]).await).await;
    with_store(&setup, |sql| {
        flip(sql, "bodies", "packed");
        run(sql, "UPDATE schema_sets SET promoted_through = 0");
    })
    .await;
    let bridge = setup.start().await;
    deliver_all(&bridge, [paid("A3")]).await;
    gauges_become(&bridge, 1, 0).await;
    command(&bridge, &["erase", "--entity=A1", "--yes"]).await.assert_error(&["position 2"]);
    pass_over(&bridge, 2).await;
    command(&bridge, &["erase", "--entity=A1", "--yes"]).await.success();
}
