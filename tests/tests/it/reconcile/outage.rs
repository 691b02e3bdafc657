//! The outage drill: Waffo gives up on half of every story, and `reconcile` repairs the consumer's books.

use std::collections::BTreeMap;

use waffo_proto::bridge::v1::{Event, Source};
use waffo_tests::{Body, Bridge, earliest};

use super::{Scene, assert_says};
use crate::fixtures::{printed, story_names};

/// What a consumer holds that writes `current_status` whenever the revision is higher.
fn books(events: &[Event]) -> BTreeMap<String, String> {
    let mut rows: BTreeMap<String, (u32, String)> = BTreeMap::new();
    for event in events {
        let row = rows.entry(event.entity_key.replacen("default/", "", 1)).or_default();
        if event.revision > row.0 {
            *row = (event.revision, event.current_status.clone());
        }
    }
    rows.into_iter().map(|(key, (_, status))| (key, status)).collect()
}

/// The values of `key`, one to a line, as the merchant's own database would list them.
fn listed(bodies: &[Body], key: &str) -> String {
    Vec::from_iter(bodies.iter().filter_map(|body| body.0["result"][key].as_str())).join("\n")
}

async fn length(bridge: &Bridge) -> usize {
    bridge.events().await.len()
}

#[tokio::test]
async fn after_an_outage_longer_than_the_retries_the_books_match_waffos_and_a_second_run_adds_nothing() {
    let mut scene = Scene::start().await;
    let (mut lost, mut never_seen) =
        (vec![Body::example("chargeback"), Body::example("payment")], Vec::new());
    for (seed, story) in story_names().await.iter().filter(|name| *name != "token").enumerate() {
        let bodies = printed(&format!("{story} --seed {seed}")).await;
        let (before, during) = bodies.split_at(bodies.len() / 2);
        for body in before {
            scene.notify(body).await;
        }
        lost.extend_from_slice(during);
        if before.is_empty() {
            never_seen.extend_from_slice(during);
        }
    }
    // No attempt at these ever reaches the bridge.
    scene.bridge.process.kill().await;
    lost.iter().for_each(|body| scene.waffo.hold(body));
    scene.bridge = scene.bridge.setup.start().await;
    let heard = length(&scene.bridge).await;

    // Later periods, their orders and the subscriptions that payments name are left for it to find.
    let new_plans = listed(&lost, "subscriptionRequest");
    scene.write("plans", Vec::from_iter(new_plans.lines().filter(|id| id.ends_with("-pro"))).join("\n"));
    scene.write("payments", listed(&never_seen, "acquiringOrderId"));
    scene.write("payouts", listed(&never_seen, "payoutRequestId"));
    scene.write("refunds", listed(&lost, "refundRequestId"));
    let runs = [
        "--all-open --ids payments --chargebacks-since 2026-03-01 --chargebacks-until 2026-04-01",
        "--ids refunds --kind refund --request-ids",
        "--ids payouts --kind payout --request-ids",
        "--ids plans --kind subscription --request-ids",
    ];
    for arguments in runs {
        assert_says(&scene.reconcile(arguments).await.success(), "Not found: 0. Unresolved: 0.");
    }

    let events = scene.bridge.events().await;
    let mut truth = scene.waffo.table();
    // Nothing in the log names the plan change, and no one id finds it.
    let unreachable = truth.keys().find(|key| key.starts_with("subscription_change/")).unwrap().clone();
    truth.remove(&unreachable);
    assert_eq!(books(&events), truth);

    let recovered = &events[heard..];
    assert!(recovered.len() > 30 && recovered.iter().all(|event| event.source() == Source::Inquiry));
    assert!(recovered.iter().all(|event| event.findings.is_empty()));
    let periods = Vec::from_iter(events.iter().flat_map(|event| &event.changed_periods));
    let orders =
        Vec::from_iter(periods.iter().map(|period| format!("payment/{}", period.acquiring_order_id())));
    // 36 months, two in the failed renewal, and one in each of the seven other subscriptions.
    assert_eq!(orders.len(), 36 + 2 + 7);
    assert!(orders.iter().all(|order| truth.contains_key(order)));

    for arguments in runs {
        assert_says(&scene.reconcile(arguments).await.success(), "New events: 0.");
    }
    assert_eq!(length(&scene.bridge).await, events.len());
}

#[tokio::test]
async fn a_subscriber_gets_an_answer_at_once_and_the_late_webhook_is_no_second_change() {
    let scene = Scene::start().await;
    let mut subscriber = scene.bridge.subscribe(earliest()).await;
    scene.waffo.hold(&Body::payment("A1"));
    scene.write("ids", "A1");
    scene.reconcile("--ids ids").await.success();
    let answer = subscriber.next().await;
    assert_eq!((answer.source(), answer.status_changed), (Source::Inquiry, true));

    scene.bridge.waffo().deliver(Body::payment("A1")).await;
    let webhook = subscriber.next().await;
    assert_eq!((webhook.source(), webhook.status_changed), (Source::Webhook, false));
    assert_eq!(webhook.payload, answer.payload);
}
