//! A token's limits refuse an export, and never shorten it. Nor can readers that stall hold the bridge up.

use serde_json::json;
use tonic::Code;
use tonic::transport::Endpoint;
use waffo_tests::{Body, Caller, OTHER_KEY, Setup, account_config, run, soon};

use super::{charge, export, lines, listing, period, refunded};
use crate::fixtures::bridge_with;

#[tokio::test]
async fn accounts_are_never_mixed_unasked() {
    let config = account_config("production", "waffo.pub") + &account_config("sandbox", "other.pub");
    let bridge = Setup::bare().config(config).start().await;
    bridge.waffo_at("/production").deliver(charge("A1", "1", "01-01")).await;
    let sandbox = bridge.waffo_at("/sandbox").signing_with(&OTHER_KEY);
    sandbox.deliver(charge("A1", "2", "01-02")).await;
    sandbox.deliver(charge("A2", "3", "01-03")).await;
    bridge.waffo_at("/production").deliver(refunded("R1", "A2", "3", "01-04")).await;

    run(&mut bridge.cli(&["export"])).await.assert_error(&["several accounts", "--account"]);
    let (both, _) = export(&bridge, &["--account=production,sandbox"]).await;
    let expected = ["production 1 USD", "sandbox 2 USD", "sandbox 3 USD", "production -3 ?"];
    assert_eq!(lines(&both, "account amount currency"), expected);

    let token = json!({"name": "t", "scopes": ["read"], "accounts": ["production"]});
    let token = bridge.close().await.grant(token).await.token;
    let flag = format!("--token-file={}", bridge.setup.clone().file("t", token).folder().join("t").display());
    let (rows, said) = export(&bridge, &[&flag]).await;
    assert_eq!(lines(&rows, "id amount"), ["A1 1", "R1 -3"]);
    assert!(said.contains("Accounts: production."), "{said}");
    run(&mut bridge.cli(&["export", &flag, "--account=sandbox"])).await.assert_error(&["limited"]);
}

#[tokio::test]
async fn a_token_limited_to_kinds_gets_only_types_that_it_can_have_whole() {
    let listed = listing("01-02", json!([period(1, "A2", "PAY_SUCCESS", "01-02")]));
    let bridge = bridge_with([charge("A1", "1", "01-01"), listed, refunded("R1", "A2", "9", "01-03")]).await;
    let token = json!({"name": "t", "scopes": ["read"], "kinds": ["payment", "refund"]});
    let token = bridge.close().await.grant(token).await.token;
    let flag = format!("--token-file={}", bridge.setup.clone().file("t", token).folder().join("t").display());
    for types in [&[][..], &["--type=charge"], &["--type=refund,payout"]] {
        let refused = run(bridge.cli(&["export", &flag]).args(types)).await;
        refused.assert_error(&["totals would be short", "among refund"]);
        assert_eq!(refused.stdout, "");
    }
    let (rows, said) = export(&bridge, &[&flag, "--type=refund"]).await;
    assert_eq!(lines(&rows, "id amount currency"), ["R1 -9 USD"]);
    assert!(said.contains("Only these types: refund."), "{said}");
}

#[tokio::test]
async fn every_reader_gets_the_same_rows_and_none_is_personal() {
    let examples = ["payment", "payment-renewal", "refund", "payout", "subscription-repaid"];
    let bridge = bridge_with(examples.map(Body::example)).await;
    let owner = bridge.close().await;
    let reader = owner.grant(json!({"name": "t", "scopes": ["read"]})).await;
    let mut rows = Vec::new();
    for caller in [&owner, &reader] {
        rows.push(caller.open("Export", [json!({})]).await.unwrap().gather("movements", 6).await);
    }
    assert_eq!(rows[0], rows[1]);
    let user = Body::example("payment").0["result"]["userInfo"]["userId"].take();
    assert!(!json!(rows).to_string().contains(user.as_str().unwrap()));
    let unknown = reader.try_ask("Export", json!({"types": ["fee"]})).await.unwrap_err();
    assert_eq!(unknown.code(), Code::InvalidArgument);
    let types = "charge, chargeback, chargeback_fee, payout, payout_fee, payout_reversal, refund";
    assert!(unknown.message().ends_with(types), "{unknown}");
}

#[tokio::test]
async fn exports_that_nobody_reads_are_few_and_hold_nothing_up() {
    let long_id = |number| format!("{number:0250}");
    let periods =
        Vec::from_iter((1..=6000).map(|number| period(number, &long_id(number), "PAY_SUCCESS", "01-01")));
    let mut bridge = bridge_with([listing("01-01", json!(periods))]).await;
    let endpoint = Endpoint::from_shared(format!("http://{}", bridge.grpc_addr)).unwrap();
    let caller = Caller::with_no_token(endpoint.initial_stream_window_size(1024).connect().await.unwrap());
    let mut stalled = Vec::new();
    for _ in 0..4 {
        stalled.push(caller.open("Export", [json!({})]).await.unwrap());
    }
    assert_eq!(caller.try_ask("Export", json!({})).await.unwrap_err().code(), Code::ResourceExhausted);
    bridge.waffo().deliver(charge("A1", "1", "01-01")).await;

    stalled.pop();
    soon("a free place", async {
        while caller.try_ask("Export", json!({})).await.is_err() {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    })
    .await;
    bridge.process.terminate().await.success();
}
