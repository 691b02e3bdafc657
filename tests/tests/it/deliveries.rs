//! The delivery log, and resending from it.

use tonic::{Code, Status};
use waffo_proto::bridge::v1::*;
use waffo_tests::{Bridge, joining};

use crate::fixtures::*;

async fn row(bridge: &Bridge, order_id: &str) -> DeliveryRecord {
    let filter = DeliveryFilter { order_id: order_id.into(), include_pending: true, ..Default::default() };
    let [row] = bridge.deliveries(filter, 0).await.try_into().expect("one row");
    row
}

async fn resend(bridge: &Bridge, request: ResendRequest) -> Result<ResendResponse, Status> {
    Ok(bridge.admin().await.resend(request).await?.into_inner())
}

fn by_ids(ids: &[&str]) -> ResendRequest {
    ResendRequest { ids: ids.iter().map(ToString::to_string).collect(), ..Default::default() }
}

#[tokio::test]
async fn a_row_says_what_happened_and_its_detail_adds_the_body() {
    let (bridge, _member) = shop_at_work().await;
    let failed = row(&bridge, "C1").await;
    assert_eq!((&*failed.group, &*failed.kind, &*failed.member), ("shop", "chargeback", "worker-1"));
    assert_eq!((failed.status(), failed.attempts, failed.exhausted), (DeliveryStatus::Failed, 1, false));
    assert_eq!(failed.failure_reason, "ledger \u{1b}[31mdown");
    assert_eq!(failed.next_retry_time.unwrap().seconds - failed.update_time.unwrap().seconds, 3600);

    let done = row(&bridge, "R1").await;
    assert_eq!(
        (done.status(), done.next_retry_time, &*done.failure_reason),
        (DeliveryStatus::Success, None, "")
    );
    let held = row(&bridge, "S1").await;
    assert_eq!((held.status(), held.in_flight, held.next_retry_time), (DeliveryStatus::Pending, true, None));

    let mut admin = bridge.admin().await;
    let detail = admin.get_delivery(GetDeliveryRequest { id: done.id.clone() }).await.unwrap().into_inner();
    let event = detail.event.unwrap();
    assert_eq!((&event.id, event.receive_time), (&done.event_id, done.create_time));
    assert_eq!((detail.delivery, event.raw_body), (Some(done), Vec::from(refund("R1", "A8")).into()));
    for id in ["", "shop:99", "other:1"] {
        let missing = admin.get_delivery(GetDeliveryRequest { id: id.into() }).await;
        assert_eq!(missing.unwrap_err().code(), Code::NotFound);
    }
}

#[tokio::test]
async fn the_log_is_filtered_and_paged_across_groups() {
    let (bridge, _member) = shop_at_work().await;
    let mut books = bridge.join(joining("books")).await;
    let held = books.take(4).await;
    books.ack(&held[1..3]);
    bridge.group_when("books", |group| group.lag == 2).await;

    let any = DeliveryFilter::default;
    let shop = || DeliveryFilter { group: "shop".into(), ..any() };
    let range =
        TimeRange { start_time: event(&held[0]).receive_time, end_time: event(&held[2]).receive_time };
    for (filter, expected) in [
        (any(), "books C1, shop C1, books R1, shop R1, shop A1"),
        (shop(), "shop C1, shop R1, shop A1"),
        (DeliveryFilter { include_pending: true, ..shop() }, "shop S1, shop C1, shop R1, shop A1"),
        (DeliveryFilter { status: DeliveryStatus::Failed.into(), ..any() }, "shop C1"),
        (DeliveryFilter { status: DeliveryStatus::Success.into(), ..shop() }, "shop R1, shop A1"),
        (DeliveryFilter { status: DeliveryStatus::Pending.into(), ..any() }, "books S1, shop S1, books A1"),
        (DeliveryFilter { kinds: vec!["payment".into(), "chargeback".into()], ..shop() }, "shop C1, shop A1"),
        (DeliveryFilter { order_id: "R1".into(), ..any() }, "books R1, shop R1"),
        (DeliveryFilter { order_id: "A8".into(), ..any() }, ""),
        (DeliveryFilter { created: Some(range), ..any() }, "books R1, shop R1, shop A1"),
    ] {
        for page_size in [1, 50] {
            let rows = bridge.deliveries(filter.clone(), page_size).await;
            let rows: Vec<_> = rows.iter().map(|row| format!("{} {}", row.group, row.order_id)).collect();
            assert_eq!(rows.join(", "), expected, "{filter:?}");
        }
    }
}

#[tokio::test]
async fn a_success_or_failure_can_be_resent_but_not_one_in_flight() {
    let (bridge, mut member) = shop_at_work().await;
    let (done, failed, held) = (row(&bridge, "A1").await, row(&bridge, "C1").await, row(&bridge, "S1").await);
    let request = by_ids(&[&done.id, &failed.id, &held.id, "shop:99"]);
    let estimate = resend(&bridge, ResendRequest { estimate_only: true, ..request.clone() }).await.unwrap();
    assert_eq!(estimate.estimate, 2);
    assert_eq!((row(&bridge, "A1").await, row(&bridge, "C1").await), (done, failed));

    let results = resend(&bridge, request).await.unwrap().results;
    assert_eq!(results, estimate.results);
    let refusals: Vec<_> = results.iter().map(|result| result.refusal.as_str()).collect();
    assert_eq!(refusals, ["", "", &held.resend_refusal, "there is no such delivery"]);
    assert!(held.resend_refusal.contains("in flight"));
    assert_eq!(attempts(&member.take(2).await), [("A1", 2, true), ("C1", 2, true)]);
}

#[tokio::test]
async fn an_exhausted_delivery_stays_visible_and_can_be_resent() {
    let (bridge, mut member) = shop_exhausted(1).await;
    let exhausted = row(&bridge, "A0").await;
    assert_eq!(
        (exhausted.status(), exhausted.exhausted, exhausted.next_retry_time),
        (DeliveryStatus::Failed, true, None)
    );
    resend(&bridge, by_ids(&[&exhausted.id])).await.unwrap();
    let again = member.next().await;
    member.ack([&again]);
    member.leave().await;
    let done = row(&bridge, "A0").await;
    assert_eq!((done.status(), done.exhausted, done.attempts), (DeliveryStatus::Success, false, 2));
}

#[tokio::test]
async fn the_failures_of_a_time_range_are_resent_fifty_to_a_request() {
    let (bridge, mut member) = shop_exhausted(55).await;
    let created = Some(TimeRange {
        start_time: row(&bridge, "A1").await.create_time,
        end_time: row(&bridge, "A54").await.create_time,
    });
    let request = ResendRequest {
        failures: Some(DeliveryFilter { created, ..Default::default() }),
        ..Default::default()
    };
    let estimate = ResendRequest { estimate_only: true, ..request.clone() };
    assert_eq!(resend(&bridge, estimate.clone()).await.unwrap().estimate, 53);

    let all = resend(&bridge, ResendRequest { page_size: 1_000, ..estimate.clone() }).await.unwrap();
    assert_eq!((all.results.len(), &*all.next_page_token), (53, ""));

    let first = resend(&bridge, request.clone()).await.unwrap();
    assert_eq!((first.results.len(), resend(&bridge, estimate).await.unwrap().estimate), (50, 3));
    let rest = resend(&bridge, ResendRequest { page_token: first.next_page_token, ..request.clone() })
        .await
        .unwrap();
    assert_eq!((rest.results.len(), &*rest.next_page_token), (3, ""));
    let resent = member.take(53).await;
    assert_eq!((attempts(&resent)[0], attempts(&resent)[52]), (("A1", 2, true), ("A53", 2, true)));
    assert_eq!(member.drain().await, []);

    let both = ResendRequest { ids: vec!["shop:1".into()], ..request };
    for malformed in [by_ids(&["shop:1"; 51]), by_ids(&[]), both] {
        assert_eq!(resend(&bridge, malformed).await.unwrap_err().code(), Code::InvalidArgument);
    }
}

#[tokio::test]
async fn the_event_type_tells_apart_what_shares_a_kind() {
    const PERIOD: &str = "SUBSCRIPTION_PERIOD_CHANGED_NOTIFICATION";
    let renewed = subscription("S2", "ACTIVE", 0).set("/eventType", PERIOD);
    let bridge = bridge_with([subscription("S1", "ACTIVE", 0), renewed, paid("A1")]).await;
    bridge.create_group("shop", &[], HOUR).await;
    let mut member = bridge.join(waffo_tests::joining("shop")).await;
    member.take(3).await.iter().for_each(|delivery| member.nack(delivery, "down"));
    member.leave().await;
    for (names, expected) in [
        (&[PERIOD][..], &["S2"][..]),
        (&["SUBSCRIPTION_STATUS_NOTIFICATION", "PAYMENT_NOTIFICATION"], &["A1", "S1"]),
    ] {
        let event_types = names.iter().map(ToString::to_string).collect();
        let rows = bridge.deliveries(DeliveryFilter { event_types, ..Default::default() }, 1).await;
        assert_eq!(Vec::from_iter(rows.iter().map(|row| &row.order_id)), expected);
    }
    let resend =
        waffo_tests::run(&mut bridge.cli(&["resend", "--failed", "--yes", "--event-type", PERIOD])).await;
    assert_eq!(resend.success(), "Resent 1 delivery.");
    let misspelt = waffo_tests::run(&mut bridge.cli(&["deliveries", "--event-type", "PAYMENT"])).await;
    misspelt.assert_error(&["no event type", "PAYMENT_NOTIFICATION"]);
    let page = bridge.get(bridge.admin_addr, &format!("/deliveries?event_type={PERIOD}")).await.body;
    assert!(page.contains("shop:2") && !page.contains("shop:1"), "{page}");
}
