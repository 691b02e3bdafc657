//! The refusal log: causes, quotas and readmission.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use waffo_tests::{Body, Bridge, OTHER_KEY, Setup, WAFFO_KEY, eventually, order_ids, run};

use super::{audit, column, reload, two_accounts};

fn foreign(order_id: &str) -> Body {
    Body::payment(order_id).set("/result/merchantInfo/merchantId", "1000000002")
}

#[tokio::test]
async fn each_refusal_is_listed_once_with_its_likely_cause() {
    let bridge = Setup::bare().config(two_accounts()).start().await;
    let waffo = bridge.waffo_at("/production");
    waffo.post(Body::payment("A1"), &[]).await.assert_failed(401);
    waffo.post(Body::payment("A1"), &[]).await.assert_failed(401);
    waffo.post(Body::payment("A2"), &[("X-SIGNATURE", &WAFFO_KEY.sign(b"other"))]).await.assert_failed(401);
    waffo.clone().signing_with(&OTHER_KEY).send(Body::payment("A3")).await.assert_failed(401);
    waffo.send(foreign("A4")).await.assert_failed(403);
    waffo.post(Body::payment("A5"), &[("X-Waffo-Signature", "t=1,v1=x")]).await.assert_failed(401);

    let listed = run(&mut bridge.cli(&["refused", "--json"])).await.success();
    let refusals = serde_json::from_str::<Value>(&listed).unwrap()["refusals"].take();
    let causes = ["pancake", "foreign_merchant", "other_account_key", "bad_signature", "no_signature"];
    assert_eq!(column(&refusals, "cause"), causes);
    assert_eq!(column(&refusals, "count"), ["1", "1", "1", "1", "2"]);
    let table = run(&mut bridge.cli(&["refused"])).await.success();
    assert!(table.contains("127.0.0.1") && table.contains("a proxy dropped the header"), "{table}");
}

#[tokio::test]
async fn a_wrong_key_on_launch_day_loses_nothing() {
    let setup = Setup::one_account().file("waffo.pub", OTHER_KEY.public_pem());
    let bridge = setup.start().await;
    let ids: Vec<String> = (0..300).map(|n| format!("A{n}")).collect();
    let waffo = bridge.waffo();
    for id in &ids {
        waffo.send(Body::payment(id)).await.assert_failed(401);
    }
    waffo.send(foreign("foreign")).await.assert_failed(401);
    waffo
        .post(Body::payment("forged"), &[("X-SIGNATURE", &WAFFO_KEY.sign(b"other"))])
        .await
        .assert_failed(401);
    let readmit = async || run(&mut bridge.cli(&["refused", "--readmit"])).await.success();
    assert_eq!(readmit().await, "Admitted: 0. Already in the log: 0. Still refused: 302.");

    setup.file("waffo.pub", WAFFO_KEY.public_pem());
    reload(&bridge).await;
    waffo.deliver(Body::payment("A0")).await;
    assert_eq!(readmit().await, "Admitted: 299. Already in the log: 1. Still refused: 2.");
    assert_eq!(readmit().await, "Admitted: 0. Already in the log: 0. Still refused: 2.");
    assert_eq!(order_ids(&bridge.events().await), ids);
    assert_eq!(audit(&bridge.caller("").await).await[0], "(loopback): readmit");
}

#[tokio::test]
async fn a_large_refused_request_about_an_erased_entity_is_not_kept() {
    let bridge = Bridge::start().await;
    let (waffo, admin) = (bridge.waffo(), bridge.caller("").await);
    waffo.deliver(Body::payment("erased")).await;
    admin.ask("Erase", json!({ "entity": "erased" })).await;
    let wrong_key = waffo.signing_with(&OTHER_KEY);
    wrong_key.send(Body::payment("erased").padded_to(300_000)).await.assert_failed(401);
    wrong_key.send(Body::payment("other").padded_to(400_000)).await.assert_failed(401);
    let sizes =
        async || column(&admin.ask("ListRefusals", json!({})).await["refusals"], "bodySize").join(" ");
    eventually("the later request", async || sizes().await.contains("400000")).await;
    assert_eq!(sizes().await, "400000");
}

#[tokio::test]
async fn noise_is_bounded_in_count_and_bytes_and_pushes_out_nothing_signed() {
    let bridge = Bridge::start().await;
    let waffo = bridge.waffo();
    waffo.send(foreign("A1")).await.assert_failed(403);
    waffo.clone().signing_with(&OTHER_KEY).send(Body::payment("A2")).await.assert_failed(401);
    let kept = async || {
        let listed = run(&mut bridge.cli(&["refused", "--json", "--limit", "5000"])).await.success();
        let refusals = serde_json::from_str::<Value>(&listed).unwrap()["refusals"].take();
        let causes = column(&refusals, "cause");
        assert!(causes.ends_with(&["bad_signature", "foreign_merchant"]));
        causes.len() - 2
    };

    let noise = async |n: usize| waffo.post(n.to_string(), &[]).await.assert_failed(401);
    stream::iter(0..1100).for_each_concurrent(50, noise).await;
    assert_eq!(kept().await, 1000);
    for byte in 0..10 {
        waffo.post(vec![byte; 1 << 20], &[]).await.assert_failed(401);
    }
    assert_eq!(kept().await, 8);
    let too_many = bridge.caller("").await.try_ask("ListRefusals", json!({ "pageSize": 1001 })).await;
    assert_eq!(too_many.unwrap_err().code(), tonic::Code::InvalidArgument);
}
