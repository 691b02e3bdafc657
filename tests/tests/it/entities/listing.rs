//! Filters, pages, and the cursor that joins a list to a stream.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tonic::Code;

use super::{case_due, get, ids, items, list, refund_of, text, with_periods};
use crate::fixtures::{bridge_with, deliver_all, paid, payment};

#[tokio::test]
async fn each_filter_goes_by_the_present_state() {
    let (soon, late) = ("2026-03-10T00:00:00Z", "2026-04-10T00:00:00Z");
    let bridge = bridge_with([
        payment("A1", "PAY_IN_PROGRESS", 0).set("/result/userInfo", json!({"userId": "u1"})),
        payment("A2", "PAY_IN_PROGRESS", 0),
        payment("A3", "ORDER_CLOSE", 0),
        case_due("C1", "ACTION_REQUIRED", soon),
        case_due("C2", "ACTION_REQUIRED", soon),
        case_due("C3", "ACTION_REQUIRED", late),
        with_periods("S1", &["ORDER_CLOSE"], soon),
        with_periods("S2", &["ORDER_CLOSE"], soon),
        refund_of("R1", "A1", "1"),
        paid("A3"),
        case_due("C2", "CASE_LOST", soon),
        with_periods("S2", &["PAY_SUCCESS"], soon),
        paid("A1"),
    ])
    .await;
    let caller = bridge.caller("").await;
    let settled = get(&caller, "payment", "A3").await["lastReceiveTime"].take();
    for (mut filters, expected) in [
        (json!({}), "R1 S2 S1 C3 C2 C1 A3 A2 A1"),
        (json!({"kinds": ["refund", "payment"]}), "R1 A3 A2 A1"),
        (json!({"statuses": ["PAY_IN_PROGRESS", "CASE_LOST"]}), "C2 A2"),
        (json!({"open": true}), "C3 C1 A2"),
        (json!({"open": true, "kinds": ["payment"]}), "A2"),
        (json!({"conflict": true}), "A3"),
        (json!({"unpaid": true}), "S1"),
        (json!({"dueBefore": late}), "C1"),
        (json!({"id": "A1"}), "R1 C3 C2 C1 A1"),
        (json!({"id": "nothing"}), ""),
        (json!({"userId": "u1", "kinds": ["payment", "refund"]}), "R1 A1"),
        (json!({"userId": "u1", "id": "R1"}), "R1"),
        (json!({"since": settled}), "A1 S2 C2 A3"),
        (json!({"until": settled}), "R1 S1 C3 C1 A2"),
    ] {
        assert_eq!(ids(&caller, filters.clone()).await.join(" "), expected, "{filters}");
        filters["pageSize"] = 2.into();
        assert_eq!(ids(&caller, filters.clone()).await.join(" "), expected, "{filters}");
    }
}

#[tokio::test]
async fn a_list_and_then_the_stream_from_its_cursor_miss_nothing_that_came_between_pages() {
    let bridge = bridge_with((0..9).map(|n| payment(&format!("A{n}"), "PAY_IN_PROGRESS", 0))).await;
    let caller = bridge.caller("").await;
    let (mut held, mut cursors, mut token) = (BTreeMap::new(), Vec::new(), Value::Null);
    for round in 0.. {
        let mut page = caller.ask("ListEntities", json!({"pageSize": 2, "pageToken": token})).await;
        for entity in items(&page["entities"]) {
            assert_eq!(held.insert(text(&entity["key"]).to_owned(), entity["status"].clone()), None);
        }
        cursors.push(page["cursor"].take());
        token = page["nextPageToken"].take();
        if token.is_null() {
            break;
        }
        // One that was listed, one that is still to come, and one that is new.
        deliver_all(&bridge, [8 - round, round, 100 + round].map(|n| paid(&format!("A{n}")))).await;
    }
    cursors.dedup();
    assert_eq!((held.len(), cursors.len()), (9, 1));

    let start = json!({"start": {"afterCursor": cursors[0]}});
    for event in caller.open("Subscribe", [start]).await.unwrap().gather("events", 12).await {
        held.insert(text(&event["entityKey"]).to_owned(), event["currentStatus"].clone());
    }
    let now = list(&caller, json!({})).await;
    assert_eq!(
        held,
        now.iter().map(|entity| (text(&entity["key"]).to_owned(), entity["status"].clone())).collect()
    );
}

#[tokio::test]
async fn large_entities_come_in_pages_that_a_stock_client_takes() {
    let bridge = bridge_with((0..6).map(|n| paid(&format!("A{n}")).padded_to(900_000))).await;
    assert_eq!(ids(&bridge.caller("").await, json!({})).await.join(" "), "A5 A4 A3 A2 A1 A0");
}

#[tokio::test]
async fn a_page_token_from_elsewhere_is_an_error() {
    let (bridge, other) = (bridge_with([paid("A1")]).await, bridge_with([paid("A1"), paid("A2")]).await);
    let foreign =
        other.caller("").await.ask("ListEntities", json!({"pageSize": 1})).await["nextPageToken"].take();
    let cursor_alone = format!("{}.", text(&foreign).split('.').next().unwrap());
    for (token, code) in [
        (json!("7"), Code::InvalidArgument),
        (json!(cursor_alone), Code::InvalidArgument),
        (foreign, Code::OutOfRange),
    ] {
        let refusal = bridge.caller("").await.try_ask("ListEntities", json!({"pageToken": token})).await;
        assert_eq!(refusal.unwrap_err().code(), code, "{token}");
    }
}

#[tokio::test]
async fn a_mistyped_status_is_an_error_and_one_that_waffo_has_sent_is_not() {
    let bridge = bridge_with([paid("A1"), payment("A2", "ON_HOLD", 0)]).await;
    let caller = bridge.caller("").await;
    assert_eq!(ids(&caller, json!({"statuses": ["ON_HOLD"]})).await, ["A2"]);
    let refusal = caller.try_ask("ListEntities", json!({"statuses": ["pay_success"]})).await.unwrap_err();
    assert!(
        refusal.code() == Code::InvalidArgument && refusal.message().contains("PAY_SUCCESS"),
        "{refusal}"
    );
}
