//! Entities obey the same tokens, account rule, redaction and erasure as events.

use serde_json::{Value, json};
use tonic::Code;
use waffo_tests::{Body, Caller, OTHER_KEY, Setup, account_config};

use super::{get, ids, list, priced, refund_of};
use crate::fixtures::{bridge_with, paid};

async fn refusal(caller: &Caller, rpc: &str, request: Value) -> Code {
    caller.try_ask(rpc, request).await.unwrap_err().code()
}

#[tokio::test]
async fn accounts_are_never_mixed_and_a_tokens_limits_hold() {
    let accounts = account_config("production", "waffo.pub") + &account_config("sandbox", "other.pub");
    let bridge = Setup::bare().config(accounts).start().await;
    bridge.waffo_at("/production").deliver(priced("A1", "5", "USD")).await;
    for body in [priced("A1", "7", "EUR"), refund_of("R1", "A1", "7"), paid("A2")] {
        bridge.waffo_at("/sandbox").signing_with(&OTHER_KEY).deliver(body).await;
    }
    let owner = bridge.close().await;
    let payment = |account: &str, id: &str| json!({"account": account, "kind": "payment", "id": id});
    assert_eq!(refusal(&owner, "GetEntity", payment("", "A1")).await, Code::InvalidArgument);
    assert_eq!(refusal(&owner, "ListEntities", json!({})).await, Code::InvalidArgument);

    let shop = owner
        .grant(json!({"name": "shop", "scopes": ["read"], "accounts": ["production"], "kinds": ["payment"]}))
        .await;
    let entity = get(&shop, "payment", "A1").await;
    assert_eq!(json!([entity["amount"], entity["refundedAmount"]]), json!(["5", "0"]));
    assert_eq!(ids(&shop, json!({"id": "A1"})).await, ["A1"]);
    assert_eq!(refusal(&shop, "GetEntity", payment("", "A2")).await, Code::NotFound);

    let member = owner
        .grant(json!({"name": "member", "scopes": ["read"], "groups": ["shop"], "accounts": ["production"]}))
        .await;
    for (caller, rpc, request) in [
        (&shop, "GetEntity", payment("sandbox", "A1")),
        (&shop, "GetEntity", json!({"kind": "refund", "id": "R1"})),
        (&shop, "ListEntities", json!({"accounts": ["sandbox"]})),
        (&shop, "ListEntities", json!({"kinds": ["refund"]})),
        (&shop, "ListEntities", json!({"userId": "u1"})),
        (&member, "GetEntity", payment("", "A1")),
        (&member, "ListEntities", json!({})),
    ] {
        assert_eq!(refusal(caller, rpc, request.clone()).await, Code::PermissionDenied, "{request}");
    }
}

#[tokio::test]
async fn personal_values_need_their_scope_and_erasure_leaves_the_money() {
    let body = Body::payment("A1").set("/result/userInfo", json!({"userId": "u1", "userEmail": "MARKER"}));
    let bridge = bridge_with([body]).await;
    let owner = bridge.close().await;
    let reader = owner.grant(json!({"name": "reader", "scopes": ["read"]})).await;
    let shows_marker = async |caller| {
        json!([get(caller, "payment", "A1").await, list(caller, json!({})).await])
            .to_string()
            .contains("MARKER")
    };
    assert!(shows_marker(&owner).await && !shows_marker(&reader).await);
    let amount = get(&reader, "payment", "A1").await["amount"].take();
    assert_eq!(ids(&owner, json!({"userId": "u1"})).await, ["A1"]);

    owner.ask("Erase", json!({"userId": "u1"})).await;
    assert!(!shows_marker(&owner).await && ids(&owner, json!({"userId": "u1"})).await.is_empty());
    assert!(amount.is_string() && get(&owner, "payment", "A1").await["amount"] == amount);
}
