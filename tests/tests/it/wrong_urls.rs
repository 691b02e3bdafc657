//! A wrong notify URL loses nothing, and putting it right lets in nothing that is not ours.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use waffo_tests::{Body, Bridge, MERCHANT_ID, OTHER_KEY, Setup, WAFFO_KEY, account_config, eventually, run};

use crate::fixtures::{readable_store, refund, reload};

const SECOND_MERCHANT: &str = "1000000002";

fn payment_of(merchant: &str, id: &str) -> Body {
    Body::payment(id).set("/result/merchantInfo/merchantId", merchant)
}

/// `shop` and `games` share Waffo's key and differ in merchant id. `sandbox` has the other key.
async fn three_accounts() -> Bridge {
    let games = account_config("games", "waffo.pub").replace(MERCHANT_ID, SECOND_MERCHANT);
    let config = account_config("shop", "waffo.pub") + &games + &account_config("sandbox", "other.pub");
    Setup::bare().config(config).start().await
}

async fn misdirect(bridge: &Bridge, body: impl Into<Vec<u8>>) {
    let reply = bridge.waffo_at("/near-miss").send(body).await;
    assert_eq!((reply.status, reply.body.as_str(), reply.header("x-signature")), (404, "", ""));
}

/// Oldest first.
async fn refusals(bridge: &Bridge) -> Vec<Value> {
    let listed = bridge.caller("").await.ask("ListRefusals", json!({})).await;
    listed["refusals"].as_array().into_iter().flatten().rev().cloned().collect()
}

async fn readmit(bridge: &Bridge, flags: &[&str]) -> String {
    run(bridge.cli(&["refused", "--readmit"]).args(flags)).await.success()
}

/// The entity keys of all accounts' events, sorted.
async fn stored(bridge: &Bridge) -> Vec<String> {
    let listed = bridge.caller("").await.ask("ListEvents", json!({})).await;
    let events = listed["events"].as_array().into_iter().flatten();
    let mut keys = Vec::from_iter(events.map(|event| event["entityKey"].as_str().unwrap().to_owned()));
    keys.sort();
    keys
}

async fn metric(bridge: &Bridge, name: &str) -> String {
    let page = bridge.get(bridge.admin_addr, "/metrics").await.body;
    page.lines().find_map(|line| line.strip_prefix(&format!("waffo_bridge_{name} "))).unwrap().to_owned()
}

#[tokio::test]
async fn a_trailing_slash_is_the_same_path_in_the_request_and_in_the_config() {
    for configured in ["/hooks", "/hooks/"] {
        let bridge = Setup::one_account().flag("--path", configured).start().await;
        for path in ["/hooks", "/hooks/", "/hooks//", "/hooks/?from=waffo"] {
            bridge.waffo_at(path).deliver(Body::payment(path)).await;
        }
        for path in ["/hooks/x", "/hook", "/"] {
            assert_eq!(bridge.waffo_at(path).send(Body::payment(path)).await.status, 404);
        }
    }
}

#[tokio::test]
async fn a_trailing_slash_does_not_make_a_path_of_ones_own() {
    let config = account_config("a", "waffo.pub") + &account_config("b", "waffo.pub").replace("/b", "/a/");
    Setup::bare().config(config).fail_to_start().await.assert_error(&["`a`", "`b`", "same path"]);
    Setup::one_account().flag("--path", "/readyz/").fail_to_start().await.assert_error(&["health check"]);
}

#[tokio::test]
async fn only_what_is_small_and_authentic_is_kept_and_never_its_path() {
    let mut bridge = Setup::one_account().sqlite().flag("--log-level", "trace").start().await;
    assert_eq!(metric(&bridge, "authentic_at_unknown_path_total").await, "0");
    let stranger = bridge.waffo_at("/near-miss");
    assert_eq!(stranger.post(Body::payment("unsigned"), &[]).await.status, 404);
    assert_eq!(stranger.signing_with(&OTHER_KEY).send(Body::payment("forged")).await.status, 404);
    // The bridge may hang up before all of this one is sent.
    let _ = bridge.waffo_at("/near-miss").try_send(Body::payment("large").padded_to((64 << 10) + 1)).await;
    for _ in 0..2 {
        misdirect(&bridge, Body::payment("A1").padded_to(64 << 10)).await;
    }

    let [kept] = &refusals(&bridge).await[..] else { panic!("not one refusal") };
    assert_eq!([&kept["cause"], &kept["count"]], ["unknown_path", "2"]);
    assert_eq!((&kept["account"], &kept["entityKeys"]), (&Value::Null, &json!(["default/payment/A1"])));
    assert_eq!(metric(&bridge, "authentic_at_unknown_path_total").await, "2");
    assert_eq!(bridge.requests("", "unknown_path").await, 5);

    let mut traces = bridge.get(bridge.admin_addr, "/metrics").await.body;
    traces += &bridge.process.terminate().await.stderr;
    traces += &readable_store(bridge.setup.folder(), "events.db");
    assert!(traces.contains("Waffo signed it") && traces.contains("PAYMENT_NOTIFICATION"));
    assert!(!traces.contains("near-miss"));
}

#[tokio::test]
async fn another_merchants_refund_gets_in_by_neither_a_routine_readmission_nor_one_into_the_account() {
    let bridge = Bridge::start().await;
    misdirect(&bridge, refund("ours", "A1")).await;
    misdirect(&bridge, Body::payment("A1")).await;
    misdirect(&bridge, refund("theirs", "B1")).await;
    misdirect(&bridge, payment_of(SECOND_MERCHANT, "B1")).await;

    let routine = readmit(&bridge, &[]).await;
    assert!(routine.starts_with("Admitted: 0. Already in the log: 0. Still refused: 4."), "{routine}");
    assert!(routine.contains("wrong path: 3.") && routine.contains("--into"), "{routine}");

    let chosen = readmit(&bridge, &["--into", "default"]).await;
    assert!(chosen.starts_with("Admitted: 2. Already in the log: 0. Still refused: 2."), "{chosen}");
    assert!(chosen.contains("wrong path: 1."), "{chosen}");
    assert_eq!(stored(&bridge).await, ["default/payment/A1", "default/refund/ours"]);
    let audit = bridge.caller("").await.ask("ListAudit", json!({})).await.to_string();
    assert!(audit.contains("into default"), "{audit}");
}

#[tokio::test]
async fn the_operators_word_replaces_the_proof_but_not_the_merchant_check() {
    let bridge = Bridge::start().await;
    for body in [refund("old", "A0"), refund("theirs", "B1"), payment_of(SECOND_MERCHANT, "B1")] {
        misdirect(&bridge, body).await;
    }
    misdirect(&bridge, Body::payment("not named")).await;
    let kept = refusals(&bridge).await;
    let [old, foreign] = [0, 2].map(|index| kept[index]["id"].as_str().unwrap());
    let table = run(&mut bridge.cli(&["refused"])).await.success();
    assert!(table.lines().any(|line| line.contains(old) && line.contains("default/refund/old")), "{table}");

    for (flags, error) in [
        (&["--id", old][..], "did not get in"),
        (&["--into", "default", "--id", foreign], "did not get in"),
        (&["--into", "default", "--id", "7"], "32 hex digits"),
        (&["--into", "defualt"], "those that do are default"),
    ] {
        run(bridge.cli(&["refused", "--readmit"]).args(flags)).await.assert_error(&[error]);
    }
    readmit(&bridge, &["--into", "default", "--id", old]).await;
    assert_eq!(stored(&bridge).await, ["default/refund/old"]);
}

#[tokio::test]
async fn each_request_goes_to_its_own_account_whichever_wrong_path_it_came_to() {
    let bridge = three_accounts().await;
    let shop = bridge.waffo_at("/shop");
    misdirect(&bridge, payment_of(MERCHANT_ID, "S1")).await;
    misdirect(&bridge, payment_of(SECOND_MERCHANT, "G1")).await;
    misdirect(&bridge, refund("R1", "G1")).await;
    shop.send(payment_of(SECOND_MERCHANT, "G2")).await.assert_failed(403);
    shop.signing_with(&OTHER_KEY).send(Body::payment("T1")).await.assert_failed(401);
    bridge.waffo_at("/sandbox").send(Body::payment("S2")).await.assert_failed(401);
    assert_eq!(refusals(&bridge).await[2]["entityKeys"], json!(["games/refund/R1", "shop/refund/R1"]));

    assert!(readmit(&bridge, &[]).await.starts_with("Admitted: 0."));
    readmit(&bridge, &["--into", "shop"]).await;
    assert_eq!(stored(&bridge).await, ["shop/payment/S1", "shop/payment/S2"]);
    readmit(&bridge, &["--into", "sandbox"]).await;
    readmit(&bridge, &["--into", "games"]).await;
    let others = ["games/payment/G1", "games/payment/G2", "games/refund/R1", "sandbox/payment/T1"];
    assert_eq!(stored(&bridge).await[..4], others);
    assert_eq!((stored(&bridge).await.len(), refusals(&bridge).await.len()), (6, 0));
}

#[tokio::test]
async fn what_two_accounts_could_own_is_admitted_only_by_its_id_and_only_once() {
    let config = account_config("a", "waffo.pub") + &account_config("b", "waffo.pub");
    let bridge = Setup::bare().config(config).start().await;
    misdirect(&bridge, Body::payment("A1")).await;
    assert!(readmit(&bridge, &["--into", "a"]).await.starts_with("Admitted: 0."));
    let kept = refusals(&bridge).await;
    readmit(&bridge, &["--into", "b", "--id", kept[0]["id"].as_str().unwrap()]).await;
    readmit(&bridge, &["--into", "a"]).await;
    assert_eq!(stored(&bridge).await, ["b/payment/A1"]);
}

#[tokio::test]
async fn a_request_that_met_a_wrong_key_stays_with_the_account_that_it_was_sent_to() {
    let config = account_config("a", "other.pub") + &account_config("b", "other.pub");
    let bridge = Setup::bare().config(config).start().await;
    bridge.waffo_at("/a").send(Body::payment("A1")).await.assert_failed(401);
    bridge.setup.clone().file("other.pub", WAFFO_KEY.public_pem());
    reload(&bridge).await;
    assert!(readmit(&bridge, &["--into", "b"]).await.starts_with("Admitted: 0."));
    readmit(&bridge, &[]).await;
    assert_eq!(stored(&bridge).await, ["a/payment/A1"]);
}

#[tokio::test]
async fn erasure_reaches_an_accounts_misaddressed_requests_and_no_other_accounts() {
    let bridge = three_accounts().await;
    bridge.waffo_at("/shop").deliver(Body::payment("S1")).await;
    let send_the_erased = async || {
        misdirect(&bridge, Body::payment("S1")).await;
        bridge.waffo_at("/sandbox").send(Body::payment("S1")).await.assert_failed(401);
        bridge.waffo_at("/games").send(Body::payment("S1")).await.assert_failed(403);
    };
    send_the_erased().await;
    misdirect(&bridge, Body::payment("S2")).await;
    misdirect(&bridge, payment_of(SECOND_MERCHANT, "G1")).await;

    let request = json!({ "userId": "user-1042", "accounts": ["shop"] });
    assert_eq!(bridge.caller("").await.ask("Erase", request).await["refusals"], "4");
    send_the_erased().await;
    let [left] = &refusals(&bridge).await[..] else { panic!("not one refusal") };
    assert_eq!(left["entityKeys"], json!(["games/payment/G1"]));
}

#[tokio::test]
async fn a_flood_at_unknown_paths_pushes_out_only_its_own_kind_and_that_is_counted() {
    let bridge = Bridge::start().await;
    bridge.waffo().send(payment_of(SECOND_MERCHANT, "A1")).await.assert_failed(403);
    let stranger = bridge.waffo_at("/near-miss");
    // 1,024 of these are the quota.
    let send =
        async |n: usize| stranger.send(n.to_string() + &" ".repeat((64 << 10) - n.to_string().len())).await;
    stream::iter(0..1030).map(send).buffer_unordered(16).count().await;
    let lost = async || metric(&bridge, "refusals_not_kept_total").await == "6";
    eventually("six to be pushed out", lost).await;
    let listed = run(&mut bridge.cli(&["refused", "--limit", "2000"])).await.success();
    assert_eq!(listed.lines().filter(|line| line.contains(" unknown_path ")).count(), 1024);
    assert!(listed.contains("foreign_merchant"));
}
