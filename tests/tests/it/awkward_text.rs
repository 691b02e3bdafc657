//! Text that databases are apt to refuse: NUL, and values too long for an index.

use waffo_proto::bridge::v1::{DeliveryFilter, Join, ListDriftRequest, ListEventsRequest};
use waffo_tests::{Bridge, joining, order_id, order_ids};

use crate::fixtures::{HOUR, event, payment};

#[tokio::test]
async fn ids_statuses_names_and_reasons_may_hold_anything() {
    // Random, so that compression cannot make it fit.
    let mut random = fastrand::Rng::with_seed(1);
    let long: String = std::iter::repeat_with(|| random.alphanumeric()).take(100_000).collect();
    let texts = ["a\0b", "a\0c", "\0", r"\x00 '$1' %_ 𝄞", &long[..3_000], &long];

    let bridge = Bridge::start().await;
    bridge.create_group("shop", &[], HOUR).await;
    let mut member = bridge.join(Join { member: "a\0member".into(), ..joining("shop") }).await;
    for text in texts {
        let body = payment(text, text, 0)
            .set("/result/subscriptionInfo", serde_json::json!({"subscriptionId": text}))
            .set("/result/orderCurrency", text)
            .set(&format!("/result/{text}"), text);
        bridge.waffo().deliver(&body).await;
        bridge.waffo().deliver(&body).await;
        let delivery = member.next().await;
        assert!(order_id(event(&delivery)) == text && event(&delivery).current_status == text);
        member.nack(&delivery, text);
    }
    member.leave().await;

    let mut admin = bridge.admin().await;
    for text in texts {
        let search = ListEventsRequest { id: text.into(), status: text.into(), ..Default::default() };
        assert!(order_ids(&admin.list_events(search).await.unwrap().into_inner().events) == [text]);
        let rows =
            bridge.deliveries(DeliveryFilter { order_id: text.into(), ..Default::default() }, 10).await;
        assert_eq!((rows.len(), &*rows[0].member), (1, "a\0member"));
        assert!(rows[0].failure_reason.contains(&text[..text.len().min(4_000)]));
    }
    let drift = admin.list_drift(ListDriftRequest::default()).await.unwrap().into_inner();
    assert!(format!("{drift:?}").contains(r"/result/a\0b"));
    assert!(order_ids(&bridge.events().await) == texts);
}
