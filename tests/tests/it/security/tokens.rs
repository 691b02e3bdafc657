//! Making, using and revoking tokens, and the audit log.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use futures_util::{FutureExt, StreamExt};
use serde_json::json;
use tonic::{Code, Request, Response};
use tonic_prost::ProstCodec;
use waffo_proto::bridge::v1::{ListTokensRequest, ListTokensResponse};
use waffo_tests::{Body, Bridge, Setup, cli, earliest, eventually, joining, run};

use super::audit;

#[tokio::test]
async fn the_commands_create_list_use_and_revoke_a_token() {
    let bridge = Bridge::start().await;
    let with = async |token: &str, args: &str| {
        run(bridge.cli(&Vec::from_iter(args.split(' '))).env("WAFFO_BRIDGE_TOKEN", token)).await
    };
    with("", "token create shop --scope read").await.assert_error(&["first token", "admin"]);
    let admin = with("", "token create ops --scope admin").await.success();
    with("", "events").await.assert_error(&["needs a token"]);
    with(&admin, "events").await.assert_error(&["scope", "read"]);
    with(&admin, "token create ops --scope read").await.assert_error(&["exists"]);
    with(&admin, "token create x --scope admin --kind refund").await.assert_error(&["limited"]);
    with(&admin, "token create x --scope read --kind refnud").await.assert_error(&["refnud"]);

    let shop = with(&admin, "token create shop --scope read,resend --kind refund").await.success();
    bridge.setup.clone().file("shop.token", format!("\u{feff}{shop}\r\n"));
    run(bridge.cli(&["events", "--token-file", "shop.token"]).current_dir(bridge.setup.folder()))
        .await
        .success();
    let listed = with(&admin, "token list").await.success();
    assert!(
        listed.contains("read,resend") && listed.contains("refund") && !listed.contains("wbt_"),
        "{listed}"
    );

    with(&admin, "token revoke shop").await.success();
    with(&shop, "events").await.assert_error(&["revoked"]);
    with(&admin, "token revoke shop").await.assert_error(&["no token"]);
    assert!(with(&admin, "audit").await.success().contains("revoke token"));
}

#[tokio::test]
async fn revoking_ends_that_tokens_streams_and_the_first_token_ends_anonymous_ones() {
    let bridge = Bridge::start().await;
    let (mut subscriber, mut member) = (bridge.subscribe(earliest()).await, bridge.join(joining("g")).await);
    let owner = bridge.close().await;
    assert_eq!(subscriber.try_next().await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(member.try_next().await.unwrap_err().code(), Code::Unauthenticated);

    bridge.waffo().deliver(Body::payment("A1")).await;
    let reader = owner.grant(json!({ "name": "reader", "scopes": ["read", "consume"] })).await;
    let (subscribe, join) = (json!({ "start": { "latest": true } }), json!({ "join": { "group": "g" } }));
    let mut unaffected = owner.open("Subscribe", [subscribe.clone()]).await.unwrap();
    let mut subscriber = reader.open("Subscribe", [subscribe]).await.unwrap();
    let mut member = reader.open("Consume", [join.clone()]).await.unwrap();
    member.gather("deliveries", 1).await;

    owner.ask("RevokeToken", json!({ "name": "reader" })).await;
    assert_eq!([subscriber.end().await.code(), member.end().await.code()], [Code::Unauthenticated; 2]);
    let passed_on = owner.open("Consume", [join]).await.unwrap().gather("deliveries", 1).await;
    assert_eq!(passed_on[0]["attempt"], 1);
    bridge.waffo().deliver(Body::payment("A2")).await;
    assert_eq!(unaffected.gather("events", 1).await[0]["payment"]["acquiringOrderId"], "A2");
}

#[tokio::test]
async fn a_call_whose_message_comes_after_its_token_was_revoked_is_refused() {
    let bridge = Bridge::start().await;
    let owner = bridge.close().await;
    let mut names = (0..).map(|number| format!("leaver-{number}"));

    // The revocation may overtake the look-up of the call's token, which then refuses it in other words.
    eventually("a call that is refused once its message has come", async || {
        let name = names.next().unwrap();
        let leaver = owner.grant(json!({ "name": name, "scopes": ["admin", "read", "consume"] })).await;
        let (release, held) = tokio::sync::oneshot::channel::<()>();
        let mut request = Request::new(held.into_stream().map(|_| ListTokensRequest::default()));
        request.metadata_mut().insert("authorization", format!("Bearer {}", leaver.token).parse().unwrap());
        let mut client = tonic::client::Grpc::new(leaver.channel.clone());
        client.ready().await.unwrap();
        let path = "/waffo.bridge.v1.AdminService/ListTokens".parse().unwrap();
        let slow_call = client.client_streaming(request, path, ProstCodec::default());
        let revocation = async {
            // Its end shows that the bridge has noticed.
            let mut stream =
                leaver.open("Subscribe", [json!({ "start": { "latest": true } })]).await.unwrap();
            owner.ask("RevokeToken", json!({ "name": name })).await;
            stream.end().await;
            let _ = release.send(());
        };
        let (answer, ()): (Result<Response<ListTokensResponse>, _>, _) = tokio::join!(slow_call, revocation);
        let refusal = answer.unwrap_err();
        assert_eq!(refusal.code(), Code::Unauthenticated);
        refusal.message().contains("or the bridge now needs one")
    })
    .await;
}

#[tokio::test]
async fn a_store_that_had_a_token_stays_closed_until_its_owner_makes_another() {
    let mut bridge = Setup::one_account().store("own.db").start().await;
    bridge.close().await.ask("RevokeToken", json!({ "name": "owner" })).await;
    assert_eq!(bridge.try_subscribe(earliest()).await.unwrap_err().code(), Code::Unauthenticated);
    bridge.process.terminate().await.success();
    let mut bridge = bridge.setup.start().await;
    assert_eq!(bridge.try_subscribe(earliest()).await.unwrap_err().code(), Code::Unauthenticated);
    bridge.process.terminate().await.success();

    let mut bootstrap = cli(&["token", "bootstrap", "rescue", "--store", "own.db"]);
    let secret = run(bootstrap.current_dir(bridge.setup.folder())).await.success();
    let store = fs::read(bridge.setup.folder().join("own.db")).unwrap();
    let store = String::from_utf8_lossy(&store);
    assert!(store.contains("rescue") && !store.contains(&secret[4..]));
    let bridge = bridge.setup.start().await;
    assert_eq!(audit(&bridge.caller(&secret).await).await.last().unwrap(), "(store owner): create token");
}

#[tokio::test]
async fn a_change_is_audited_under_its_tokens_name_and_an_estimate_is_not() {
    let bridge = Bridge::start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    let mut member = bridge.join(joining("g")).await;
    let delivery = member.next().await;
    member.ack([&delivery]);
    member.leave().await;

    let owner = bridge.close().await;
    let support = owner.grant(json!({ "name": "support", "scopes": ["resend"] })).await;
    support.ask("Resend", json!({ "ids": ["g:1"], "estimateOnly": true })).await;
    support.ask("Resend", json!({ "ids": ["g:1"] })).await;
    owner.ask("RewindGroup", json!({ "name": "g", "to": { "earliest": true } })).await;
    owner.ask("RevokeToken", json!({ "name": "support" })).await;
    let expected = [
        "(loopback): create token",
        "owner: create token",
        "support: resend",
        "owner: rewind",
        "owner: revoke token",
    ];
    assert_eq!(audit(&owner).await, expected);
}

#[tokio::test]
async fn what_the_bridge_creates_is_for_its_owner_alone() {
    let setup = Setup::one_account().store("made/waffo-bridge.db");
    run(cli(&["init", "made"]).current_dir(setup.folder())).await.success();
    let bridge = setup.start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    let files: Vec<_> = fs::read_dir(setup.folder().join("made")).unwrap().map(Result::unwrap).collect();
    assert!(files.len() >= 6, "{files:?}");
    for file in files {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{file:?}");
    }
}
