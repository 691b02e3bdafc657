//! Several accounts on one bridge stay apart, and none is forgotten by a rename.

use tonic::Code;
use waffo_proto::bridge::v1::SubscribeRequest;
use waffo_tests::{Body, Bridge, OTHER_KEY, Setup, Waffo, earliest, order_ids};

const PRODUCTION: &str = r#"
[accounts.production]
path = "/hooks/production"
waffo_public_keys = ["waffo.pub"]
merchant_ids = ["1000000001", "1000000002"]
merchant_private_key = "merchant.key"
"#;

const SANDBOX: &str = r#"
[accounts.sandbox]
path = "/hooks/sandbox"
waffo_public_keys = ["other.pub"]
merchant_ids = ["1000000001"]
merchant_private_key = "merchant.key"
"#;

async fn both_accounts() -> (Bridge, Waffo, Waffo) {
    let bridge = Setup::bare().config(format!("{PRODUCTION}{SANDBOX}")).start().await;
    let production = bridge.waffo_at("/hooks/production");
    let sandbox = bridge.waffo_at("/hooks/sandbox").signing_with(&OTHER_KEY);
    (bridge, production, sandbox)
}

fn reading(accounts: &[&str]) -> SubscribeRequest {
    SubscribeRequest { accounts: accounts.iter().map(ToString::to_string).collect(), ..earliest() }
}

#[tokio::test]
async fn a_test_payment_never_reaches_a_production_reader() {
    let (bridge, production, sandbox) = both_accounts().await;
    sandbox.deliver(Body::payment("test")).await;
    production.deliver(Body::payment("real")).await;
    sandbox.deliver(Body::payment("another test")).await;
    production.deliver(Body::payment("last")).await;
    assert_eq!(order_ids(&bridge.subscribe(reading(&["production"])).await.until("last").await), ["real"]);
}

#[tokio::test]
async fn the_same_body_is_an_event_of_each_account() {
    let (bridge, production, sandbox) = both_accounts().await;
    production.deliver(Body::payment("A1")).await;
    sandbox.deliver(Body::payment("A1")).await;
    let events = bridge.subscribe(reading(&["sandbox", "production"])).await.take(2).await;
    assert_eq!([&events[0].account, &events[1].account], ["production", "sandbox"]);
    assert_ne!(events[0].id, events[1].id);
}

#[tokio::test]
async fn a_reader_must_name_accounts_that_exist() {
    let (bridge, ..) = both_accounts().await;
    assert_eq!(bridge.try_subscribe(earliest()).await.unwrap_err().code(), Code::InvalidArgument);
    let misspelt = bridge.try_subscribe(reading(&["production", "sandbx"])).await.unwrap_err();
    assert_eq!(misspelt.code(), Code::InvalidArgument);
    assert!(misspelt.message().contains("sandbx"), "{misspelt}");
}

#[tokio::test]
async fn another_accounts_signature_is_refused_as_such() {
    let (bridge, production, _) = both_accounts().await;
    production.signing_with(&OTHER_KEY).send(Body::payment("A1")).await.assert_failed(401);
    bridge.logged("refused a request", &[("account", "production"), ("cause", "other_account_key")]).await;
    assert_eq!(bridge.requests("production", "other_account_key").await, 1);
    assert_eq!(bridge.requests("sandbox", "stored").await, 0);
}

#[tokio::test]
async fn each_account_has_its_own_merchant_ids() {
    let (_bridge, production, sandbox) = both_accounts().await;
    let body = Body::example("payment").set("/result/merchantInfo/merchantId", "1000000002");
    production.deliver(&body).await;
    sandbox.send(&body).await.assert_failed(403);
}

#[tokio::test]
async fn two_accounts_cannot_share_a_path() {
    let config = format!("{PRODUCTION}{}", SANDBOX.replace("/hooks/sandbox", "/hooks/production"));
    Setup::bare().config(config).fail_to_start().await.assert_error(&["production", "sandbox", "path"]);
}

#[tokio::test]
async fn an_account_with_events_can_be_retired_but_not_renamed() {
    let (mut bridge, _, sandbox) = both_accounts().await;
    sandbox.deliver(Body::payment("A1")).await;
    bridge.process.terminate().await.success();

    let renamed = format!("{PRODUCTION}{}", SANDBOX.replace("accounts.sandbox", "accounts.staging"));
    let output = bridge.setup.clone().config(renamed).fail_to_start().await;
    output.assert_error(&["sandbox", "retired_accounts"]);

    let retired = format!("retired_accounts = [\"sandbox\"]\n{PRODUCTION}");
    let bridge = bridge.setup.clone().config(retired).start().await;
    let reply = bridge.waffo_at("/hooks/sandbox").signing_with(&OTHER_KEY).send(Body::payment("A2")).await;
    assert_eq!(reply.status, 404);

    // Its events can still be read, so a reader must still say which it wants.
    assert_eq!(bridge.subscribe(reading(&["sandbox"])).await.next().await.account, "sandbox");
    assert_eq!(bridge.try_subscribe(earliest()).await.unwrap_err().code(), Code::InvalidArgument);
}

#[tokio::test]
async fn an_account_with_no_events_can_simply_go() {
    let (mut bridge, production, _) = both_accounts().await;
    production.deliver(Body::payment("A1")).await;
    bridge.process.terminate().await.success();
    let bridge = bridge.setup.clone().config(PRODUCTION).start().await;
    assert_eq!(bridge.subscribe(earliest()).await.next().await.account, "production");
}
