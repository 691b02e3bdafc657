//! What is posted, as judged by the libraries that a merchant would use.

use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;
use standardwebhooks::Webhook;
use waffo_tests::{Body, Handler, OTHER_KEY, PUSH_SECRET, Process, WAFFO_KEY, cli, push_config, python, run};

use super::{attempts, settled, setup, willing_handler};
use crate::fixtures::{SDK_KINDS, default_account, deliver_all, paid, printed, reconfigure, relay_config};

#[tokio::test]
async fn each_attempt_is_signed_afresh_and_only_a_resend_or_a_rewind_changes_its_id() {
    static HAS_FAILED: AtomicBool = AtomicBool::new(false);
    let answer = async |_| match HAS_FAILED.swap(true, Ordering::Relaxed) {
        false => StatusCode::INTERNAL_SERVER_ERROR,
        true => StatusCode::NO_CONTENT,
    };
    let handler = Handler::start(answer).await;
    let bridge = setup(&push_config("shop", &handler.url(), "retries = ['1100ms']")).start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    assert_eq!(attempts(&settled(&bridge).await), [("A1", 2, false)]);
    run(&mut bridge.cli(&["resend", "shop:1"])).await.success();
    settled(&bridge).await;
    run(&mut bridge.cli(&["groups", "rewind", "shop", "--to=earliest", "--yes"])).await.success();

    let posted = handler.posted(4).await;
    for request in &posted {
        Webhook::new(PUSH_SECRET).unwrap().verify(&request.body, &request.headers).unwrap();
        assert_eq!(request.header("content-type"), "application/json");
    }
    let header = |name| [0, 1, 2, 3].map(|n| posted[n].header(name));
    let [first, retry, resent, rewound] = header("webhook-id");
    assert!(first == retry && resent != first && ![first, resent].contains(&rewound) && !first.contains('.'));
    assert!(header("webhook-timestamp")[0] < header("webhook-timestamp")[1]);

    let (body, event) =
        (posted[0].json(), bridge.caller("").await.ask("ListEvents", serde_json::json!({})).await);
    assert_eq!((&body["type"], &body["data"]["id"]), (&"payment".into(), &event["events"][0]["id"]));
    assert_eq!(
        body["timestamp"].as_str().unwrap()[..19],
        body["data"]["receiveTime"].as_str().unwrap()[..19]
    );
    assert_eq!(body["data"]["payment"]["orderAmount"], "49.90");
}

#[tokio::test]
async fn a_body_is_redacted_unless_the_push_has_scopes() {
    let (plain, cleared) = (willing_handler().await, willing_handler().await);
    let pushes =
        push_config("shop", &plain.url(), "") + &push_config("crm", &cleared.url(), "scopes = ['personal']");
    let bridge = setup(&pushes).start().await;
    bridge.waffo().deliver(Body::payment("A1").set("/result/userInfo/userEmail", "marker@example.com")).await;
    let (plain, cleared) = (plain.posted(1).await[0].json(), cleared.posted(1).await[0].json());
    assert!(plain["data"]["redacted"] == true && !plain.to_string().contains("marker"), "{plain}");
    assert_eq!(cleared["data"]["payment"]["userInfo"]["userEmail"], "marker@example.com");
    assert!(cleared["data"]["rawBody"].is_null());
}

#[tokio::test]
async fn during_a_rotation_either_secret_verifies() {
    let handler = willing_handler().await;
    let with =
        |secrets: &str| push_config("shop", &handler.url(), "").replace(&format!("'{PUSH_SECRET}'"), secrets);
    let prepared = setup(&with("'old.secret'")).file("old.secret", format!("\u{feff}{PUSH_SECRET}\r\n"));
    let make = async || run(cli(&["new-secret", "new.secret"]).current_dir(prepared.folder())).await;
    let said = make().await.success();
    let new = std::fs::read_to_string(prepared.folder().join("new.secret")).unwrap();
    assert!(!said.contains(new.trim()));
    make().await.assert_error(&["new.secret", "exists"]);

    let bridge = prepared.start().await;
    for (n, secrets) in ["'new.secret', 'old.secret'", "'new.secret'"].into_iter().enumerate() {
        bridge.waffo().deliver(paid(&format!("A{n}"))).await;
        settled(&bridge).await;
        reconfigure(&bridge, default_account("") + &with(secrets)).await;
    }
    bridge.waffo().deliver(paid("A2")).await;
    let verified = handler.posted(3).await.into_iter().map(|request| {
        [PUSH_SECRET, new.trim()]
            .map(|secret| Webhook::new(secret).unwrap().verify(&request.body, &request.headers).is_ok())
    });
    assert_eq!(Vec::from_iter(verified), [[true, false], [true, true], [false, true]]);
}

#[tokio::test]
#[ignore = "needs Python with standardwebhooks"]
async fn the_python_library_verifies_every_kind_and_refuses_another_secret() {
    let handler = Process::spawn(python("standard_handler.py").arg(PUSH_SECRET));
    let url = handler.printed(|line| line.starts_with("http://")).await;
    let other = run(&mut cli(&["new-secret"])).await.success();
    let stranger = push_config("stranger", &url, "retries = []").replace(PUSH_SECRET, other.trim());
    let bridge = setup(&(push_config("shop", &url, "retries = []") + &stranger)).start().await;
    let bodies = printed("--seed 17 partial-refund plan-change chargeback-won payout token").await;
    deliver_all(&bridge, bodies.iter().cloned().chain([paid("支付 \u{1f4b3}")])).await;

    let rows = settled(&bridge).await;
    assert!(rows.len() == bodies.len() + 1 && rows.iter().all(|row| !row.exhausted), "{rows:?}");
    bridge.group_when("stranger", |group| group.exhausted == rows.len() as u64).await;
}

#[tokio::test]
async fn waffos_bytes_are_relayed_and_an_event_with_no_signature_needs_a_signing_key() {
    let handler = willing_handler().await;
    let prepared = setup("").file("relay.key", OTHER_KEY.private_pem());
    let (bridge, odd) = (prepared.start().await, format!("{:#}\r\n", Body::payment("A1").0));
    bridge.waffo().deliver(Body::payment("A0")).await;
    bridge.waffo().deliver(odd.clone()).await;
    run(&mut bridge.cli(&["erase", "--entity=A0", "--yes"])).await.success();
    reconfigure(&bridge, default_account("") + &relay_config(&handler.url(), "")).await;

    let rows = settled(&bridge).await;
    assert_eq!(attempts(&rows), [("A0", 1, true), ("A1", 1, false)]);
    assert!(
        rows[0].failure_reason.contains("no signature") && rows[0].failure_reason.contains("signing_key")
    );
    let relayed = &handler.posted(1).await[0];
    assert!(relayed.body == odd && relayed.header("x-signature") == WAFFO_KEY.sign(odd.as_bytes()));

    reconfigure(&bridge, default_account("") + &relay_config(&handler.url(), "signing_key = 'relay.key'"))
        .await;
    run(&mut bridge.cli(&["resend", "shop:1"])).await.success();
    let signed = &handler.posted(2).await[1];
    assert!(signed.order_id() == "A0" && OTHER_KEY.has_signed(&signed.body, signed.header("x-signature")));
    assert!(signed.json()["result"]["userInfo"]["userEmail"].is_null());
}

#[tokio::test]
#[ignore = "needs Python with Waffo's SDK"]
async fn an_unchanged_handler_on_waffos_sdk_takes_its_kinds_and_fails_the_others() {
    let prepared = setup("");
    let shop = Process::spawn(python("official_merchant.py").arg("serve").current_dir(prepared.folder()));
    let url = shop.printed(|line| line.starts_with("http://")).await;
    let bridge = prepared.config(default_account("") + &relay_config(&url, "retries = []")).start().await;
    deliver_all(&bridge, printed("--seed 17 partial-refund plan-change chargeback-won payout token").await)
        .await;

    let rows = settled(&bridge).await;
    assert!(SDK_KINDS.iter().all(|kind| rows.iter().any(|row| row.kind == *kind)));
    for row in rows {
        let expected =
            if SDK_KINDS.contains(&row.kind.as_str()) { "" } else { r#"HTTP 200: {"message":"failed"}"# };
        assert_eq!(
            (row.failure_reason.as_str(), row.exhausted),
            (expected, !expected.is_empty()),
            "{}",
            row.kind
        );
    }
}
