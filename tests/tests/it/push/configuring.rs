//! A push is a group that the config runs: what a reload does to it, and what calls cannot.

use serde_json::json;
use tonic::Code;
use waffo_tests::{Body, OTHER_KEY, PUSH_SECRET, Postgres, Setup, joining, push_config, run};

use super::{attempts, settled, setup, willing_handler};
use crate::fixtures::{HOUR, default_account, deliver_all, paid, reconfigure, refund, renewal, two_accounts};

#[tokio::test]
async fn a_reload_adds_changes_and_stops_a_push_and_a_stopped_one_keeps_its_place() {
    let (first, second, bridge) = (willing_handler().await, willing_handler().await, setup("").start().await);
    let with = |push: String| reconfigure(&bridge, default_account("") + &push);
    deliver_all(&bridge, [paid("A1"), refund("R1", "A1")]).await;
    with(push_config("shop", &first.url(), "kinds = ['payment']")).await;
    settled(&bridge).await;

    with(String::new()).await;
    bridge.group_when("shop", |group| group.members.is_empty()).await;
    deliver_all(&bridge, [paid("A2"), refund("R2", "A2")]).await;
    with(push_config("shop", &second.url(), "retries = ['1h']")).await;
    assert_eq!(attempts(&settled(&bridge).await), [("A1", 1, false), ("A2", 1, false), ("R2", 1, false)]);
    assert_eq!((first.posted(1).await.len(), second.posted(2).await.len()), (1, 2));
    assert_eq!(bridge.group("shop").await.retry_schedule.unwrap().waits.len(), 1);
}

#[tokio::test]
async fn nobody_else_can_join_a_push_or_change_what_the_config_sets() {
    let handler = willing_handler().await;
    let mut bridge = setup(&push_config("shop", &handler.url(), "")).start().await;
    let refusal = bridge.try_join(joining("shop")).await.unwrap_err();
    assert!(refusal.code() == Code::FailedPrecondition && refusal.message().contains("is a push"));
    run(&mut bridge.cli(&["groups", "update", "shop", "--retries=none"])).await.assert_error(&["config"]);
    run(&mut bridge.cli(&["groups", "delete", "shop", "--yes"])).await.assert_error(&["config"]);
    reconfigure(&bridge, default_account("")).await;
    assert_eq!(bridge.try_join(joining("shop")).await.unwrap_err().code(), Code::FailedPrecondition);
    run(&mut bridge.cli(&["groups", "delete", "shop", "--yes"])).await.success();

    bridge.create_group("shop", &[], HOUR).await;
    bridge.process.terminate().await.success();
    let taken = bridge.setup.clone().config(default_account("") + &push_config("shop", &handler.url(), ""));
    taken.fail_to_start().await.assert_error(&["push `shop`", "consumer group"]);
}

#[tokio::test]
async fn a_push_has_only_its_accounts_and_statuses_and_narrowing_it_shows_a_limited_token_nothing_more() {
    let handler = willing_handler().await;
    let config = |accounts: &str| {
        two_accounts()
            + &push_config(
                "shop",
                &handler.url(),
                &format!("accounts = [{accounts}]\nstatuses = ['PAY_SUCCESS']"),
            )
    };
    let bridge = Setup::bare().config(config("'production'")).start().await;
    let (production, sandbox) =
        (bridge.waffo_at("/production"), bridge.waffo_at("/sandbox").signing_with(&OTHER_KEY));
    sandbox.deliver(paid("test")).await;
    production.deliver(Body::example("payment-declined")).await;
    production.deliver(paid("real")).await;
    assert_eq!(attempts(&settled(&bridge).await), [("real", 1, false)]);

    reconfigure(&bridge, config("'sandbox'")).await;
    let tester =
        bridge.close().await.grant(json!({"name": "t", "scopes": ["read"], "accounts": ["sandbox"]})).await;
    assert_eq!(
        tester.try_ask("GetDelivery", json!({"id": "shop:3"})).await.unwrap_err().code(),
        Code::NotFound
    );
}

#[tokio::test]
async fn a_mistake_in_a_push_is_named_and_no_secret_is() {
    let good = push_config("shop", "https://127.0.0.1:1/?token=marker", "");
    let mistakes = [
        (good.replace("https://127.0.0.1:1", "http://shop.invalid"), "allow_plain_http"),
        (good.replace("https://", "ftp://"), "https://"),
        (good.replace("https://127.0.0.1:1", ""), "whole URL"),
        (good.replace("start = 'earliest'", ""), "start"),
        (good.replace("'earliest'", "'yesterday'"), "earliest, latest"),
        (good.replace(PUSH_SECRET, "whsec_marker"), "secret"),
        (good.replace(&format!("'{PUSH_SECRET}'"), ""), "new-secret"),
        (good.replace("standard-webhooks", "waffo"), "sends each body whole"),
        (good.clone() + "kinds = ['payments']", "no kind"),
        (good.clone() + "statuses = ['PAID']", "no status"),
        (good.clone() + "accounts = ['live']", "no account"),
        (good.clone() + "retries = ['5']", "retries"),
        (good.clone() + "timeout = '2d'", "timeout"),
        (good.clone() + "concurrency = 0", "concurrency"),
        (good.clone() + "tls_roots = 'waffo.pub'", "no PEM certificate"),
        (good.clone() + &two_accounts(), "several accounts"),
    ];
    for (push, words) in mistakes {
        let output = setup(&push).fail_to_start().await;
        output.assert_error(&[words]);
        assert!(!output.stderr.contains("marker"), "{output:?}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_share_a_push_and_one_carries_on_alone() {
    let handler = willing_handler().await;
    let shared =
        setup(&push_config("shop", &handler.url(), "retries = []")).postgres(&Postgres::shared().database());
    let (mut first, second) = (shared.start().await, shared.start().await);
    second.group_when("shop", |group| group.members.len() == 2).await;
    let orders = Vec::from_iter((0..40).map(|n| format!("A{n:02}")));
    deliver_all(&first, orders[..20].iter().map(|order| renewal(order, "S1"))).await;
    settled(&second).await;
    first.process.terminate().await.success();
    deliver_all(&second, orders[20..].iter().map(|order| renewal(order, "S1"))).await;
    assert_eq!(handler.order_ids(40).await, orders);
}
