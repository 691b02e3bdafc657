//! Every story is what it says it is, to the bridge and to software that we did not write.

use std::collections::{BTreeMap, BTreeSet};

use waffo_tests::{Bridge, Process, Setup, assert_faithful, findings, python, repository, run};

use super::{simulate, with_keys};
use crate::fixtures::{printed, story_names};

/// How each story leaves its entities, in order of first appearance. Equal neighbours are written once.
const ENDINGS: [(&str, &str); 35] = [
    ("card-payment", "payment PAY_SUCCESS"),
    ("wallet-payment", "payment PAY_SUCCESS"),
    ("authorise-and-capture", "payment PAY_SUCCESS"),
    ("decline", "payment ORDER_CLOSE"),
    ("timeout", "payment ORDER_CLOSE"),
    ("partial-refund", "payment PAY_SUCCESS, refund ORDER_PARTIALLY_REFUNDED"),
    ("full-refund", "payment PAY_SUCCESS, refund ORDER_FULLY_REFUNDED"),
    ("failed-refund", "payment PAY_SUCCESS, refund ORDER_REFUND_FAILED"),
    ("subscription", "payment PAY_SUCCESS, subscription ACTIVE"),
    ("failed-first-charge", "payment ORDER_CLOSE, subscription CLOSE"),
    ("years-of-periods", "payment PAY_SUCCESS, subscription ACTIVE, payment PAY_SUCCESS"),
    ("top-up", "payment PAY_SUCCESS, subscription ACTIVE, payment PAY_SUCCESS"),
    ("changed-card", "payment PAY_SUCCESS, subscription ACTIVE, payment PAY_SUCCESS"),
    (
        "plan-change",
        "payment PAY_SUCCESS, subscription MERCHANT_CANCELLED, subscription_change SUCCESS, subscription ACTIVE, payment PAY_SUCCESS",
    ),
    ("renewal-retrying", "payment PAY_SUCCESS, subscription ACTIVE, payment ORDER_CLOSE"),
    (
        "renewal-recovers",
        "payment PAY_SUCCESS, subscription ACTIVE, payment ORDER_CLOSE, payment PAY_SUCCESS",
    ),
    ("failed-renewal", "payment PAY_SUCCESS, subscription ACTIVE, payment ORDER_CLOSE"),
    ("repayment", "payment PAY_SUCCESS, subscription ACTIVE, payment ORDER_CLOSE, payment PAY_SUCCESS"),
    ("repaid-period", "payment PAY_SUCCESS, subscription ACTIVE, payment ORDER_CLOSE, payment PAY_SUCCESS"),
    ("user-cancels", "payment PAY_SUCCESS, subscription USER_CANCELLED"),
    ("merchant-cancels", "payment PAY_SUCCESS, subscription MERCHANT_CANCELLED"),
    ("channel-cancels", "payment PAY_SUCCESS, subscription CHANNEL_CANCELLED"),
    ("platform-cancels", "payment PAY_SUCCESS, subscription PLATFORM_CANCELLED"),
    ("pending-cancellation", "payment PAY_SUCCESS, subscription ACTIVE"),
    ("scheduled-cancellation", "payment PAY_SUCCESS, subscription MERCHANT_CANCELLED"),
    ("expiry", "payment PAY_SUCCESS, subscription EXPIRED, payment PAY_SUCCESS"),
    ("chargeback-won", "payment PAY_SUCCESS, chargeback CASE_WON"),
    ("chargeback-lost", "payment PAY_SUCCESS, chargeback CASE_LOST"),
    ("chargeback-reopens", "payment PAY_SUCCESS, chargeback CASE_WON"),
    ("second-round", "payment PAY_SUCCESS, chargeback CASE_WON, chargeback CASE_LOST"),
    ("second-round-same-id", "payment PAY_SUCCESS, chargeback CASE_LOST"),
    ("payout", "payout SUCCESS"),
    ("failed-payout", "payout FAILURE"),
    ("payout-reversal", "payout FULL_REVERSED"),
    ("token", "tokenization UNVERIFIED"),
];

#[tokio::test]
async fn every_story_passes_through_a_bridge_with_no_finding_and_ends_as_it_should() {
    assert_eq!(story_names().await, ENDINGS.map(|(name, _)| name));
    let bridge = Bridge::start().await;
    let mut read = 0;
    for (seed, (story, ending)) in ENDINGS.into_iter().enumerate() {
        let arguments = format!("{story} --seed {seed}");
        simulate(&bridge.setup, bridge.waffo().url(), &arguments).await.success();
        let (bodies, events) = (printed(&arguments).await, bridge.events().await.split_off(read));
        read += events.len();
        assert_eq!(events.len(), bodies.len(), "{story}");

        let mut entities = BTreeMap::new();
        for (place, (body, event)) in bodies.iter().zip(&events).enumerate() {
            assert_eq!(event.raw_body, body.to_string().as_bytes(), "--print shows what is sent");
            assert_eq!(findings(event), [], "{story}");
            assert!(!event.stale && !event.conflict, "{story}: {event:?}");
            assert_faithful(&body.0, event);
            let (_, status) = entities.entry(&event.entity_key).or_insert((place, String::new()));
            *status = format!("{} {}", event.kind, event.current_status);
        }
        let mut statuses = Vec::from_iter(BTreeMap::from_iter(entities.into_values()).into_values());
        statuses.dedup();
        assert_eq!(statuses.join(", "), ending, "{story}");

        let periods = events.iter().flat_map(|event| &event.changed_periods).count();
        let reopenings = events.iter().filter(|event| event.maybe_repeat).count();
        match story {
            "years-of-periods" => assert_eq!(periods, 36),
            "failed-renewal" | "renewal-recovers" => assert_eq!(periods, 2, "{story}"),
            // The period that gained an order changes again.
            "top-up" => assert_eq!(periods, 3),
            "repaid-period" => assert_eq!(periods, 4),
            _ => assert_eq!(reopenings, usize::from(story == "chargeback-reopens"), "{story}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs Python with jsonschema"]
async fn another_validator_accepts_every_body() {
    let (folder, bodies) = (tempfile::tempdir().unwrap(), printed("--seed 1").await);
    let mut validate = python("validate.py");
    validate.arg(repository().join("schemas"));
    for (number, body) in bodies.iter().enumerate() {
        let file = folder.path().join(format!("{number}.json"));
        std::fs::write(&file, body.to_string()).unwrap();
        validate.arg(file);
    }
    assert!(bodies.len() > ENDINGS.len());
    assert_eq!(run(&mut validate).await.success().matches(": valid").count(), bodies.len());
}

#[tokio::test]
#[ignore = "needs Python with Waffo's SDK"]
async fn waffos_sdk_accepts_and_parses_every_event_that_it_knows() {
    let setup = with_keys(&Setup::bare());
    let mut endpoint =
        Process::spawn(python("official_merchant.py").arg("serve").current_dir(setup.folder()));
    let url = endpoint.printed(|line| line.starts_with("http://")).await;

    let mut sent = Vec::new();
    for story in story_names().await {
        let arguments = format!("{story} --seed 1");
        // It has no handler for these, and so answers `failed`.
        if ["chargeback", "second-round", "payout", "token"].iter().any(|topic| story.contains(topic)) {
            continue;
        }
        simulate(&setup, &url, &arguments).await.success();
        let bodies = printed(&arguments).await;
        sent.extend(bodies.iter().map(|body| body.0["eventType"].as_str().unwrap().to_owned()));
    }
    assert_eq!(BTreeSet::from_iter(&sent).len(), 5);
    assert_eq!(Vec::from_iter(endpoint.kill().await.stdout.lines().skip(1)), sent);
}
