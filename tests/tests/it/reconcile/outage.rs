//! The outage drill: Waffo gives up on half of every story, and `reconcile` repairs the consumer's books.

use std::collections::{BTreeMap, BTreeSet};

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

/// The order of each period that the events announce.
fn announced(events: &[Event]) -> BTreeSet<String> {
    let periods = events.iter().flat_map(|event| &event.changed_periods);
    periods.map(|period| period.acquiring_order_id().to_owned()).collect()
}

async fn length(bridge: &Bridge) -> usize {
    bridge.events().await.len()
}

#[tokio::test]
async fn after_an_outage_longer_than_the_retries_the_books_match_waffos_and_a_second_run_adds_nothing() {
    let mut scene = Scene::start().await;
    // Hears everything.
    let witness = Bridge::start().await;
    let (mut lost, mut unlinked) = (Vec::new(), Vec::new());
    for (seed, story) in story_names().await.iter().filter(|name| *name != "token").enumerate() {
        let bodies = printed(&format!("{story} --seed {seed}")).await;
        for body in &bodies {
            witness.waffo().deliver(body).await;
        }
        let (before, during) = bodies.split_at(bodies.len() / 2);
        for body in before {
            scene.notify(body).await;
        }
        lost.extend_from_slice(during);
        // These have an order that neither an earlier event nor a period names.
        let has_a_stray_order = ["changed-card", "renewal-retrying", "renewal-recovers", "repayment"];
        if before.is_empty() || has_a_stray_order.contains(&story.as_str()) {
            unlinked.extend_from_slice(during);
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
    scene.write("payments", listed(&unlinked, "acquiringOrderId"));
    scene.write("payouts", listed(&unlinked, "payoutRequestId"));
    scene.write("refunds", listed(&lost, "refundRequestId"));
    let runs = [
        "--all-open --ids payments --chargebacks-since 2026-01-01 --chargebacks-until 2026-10-01",
        "--ids refunds --kind refund --request-ids",
        "--ids payouts --kind payout --request-ids",
        "--ids plans --kind subscription --request-ids",
    ];
    for arguments in runs {
        assert_says(&scene.reconcile(arguments).await.success(), "Not found: 0. Unresolved: 0.");
    }

    let events = scene.bridge.events().await;
    assert_eq!(books(&events), books(&witness.events().await));

    let recovered = &events[heard..];
    assert!(recovered.len() > 30 && recovered.iter().all(|event| event.source() == Source::Inquiry));
    assert!(recovered.iter().all(|event| event.findings.is_empty()));
    assert!(announced(&events).len() > 36);
    assert_eq!(announced(&events), announced(&witness.events().await));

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
