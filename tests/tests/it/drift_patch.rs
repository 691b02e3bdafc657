//! `waffo-bridge drift --patch`. Every patch here is applied by git, and must then pass the generator.

use serde_json::{Value, json};
use waffo_tests::Body;

use crate::fixtures::{Proposal, WorkspaceCopy, bridge_with, propose};

async fn patched(bodies: impl IntoIterator<Item = Body>) -> (WorkspaceCopy, Proposal) {
    let (copy, proposal) = (WorkspaceCopy::new(), propose(&bridge_with(bodies).await, &[]).await);
    copy.git_apply(proposal.patch.as_bytes()).await;
    copy.regenerate();
    (copy, proposal)
}

fn payment_fields(copy: &WorkspaceCopy) -> Value {
    copy.schema("events/payment.json")["properties"]["result"]["properties"].take()
}

fn files(proposal: &Proposal) -> Vec<&str> {
    proposal.patch.lines().filter_map(|line| line.strip_prefix("+++ b/schemas/")).collect()
}

#[tokio::test]
async fn a_new_field_is_personal_and_secret_and_typed_only_when_that_is_safe() {
    let first = Body::payment("A1")
        .set("/result/note", "text")
        .set("/result/gift", true)
        .set("/result/tip", 2.5)
        .set("/result/loyalty", json!({"points": 1}))
        .set("/result/either", "text");
    let (copy, proposal) = patched([first, Body::payment("A2").set("/result/either", false)]).await;
    let fields = payment_fields(&copy);
    for (key, keyword, value) in [
        ("note", "type", json!("string")),
        ("gift", "type", json!("boolean")),
        ("tip", "x-opaque", json!(true)),
        ("loyalty", "x-opaque", json!(true)),
        ("either", "x-opaque", json!(true)),
    ] {
        let field = &fields[key];
        assert_eq!(field[keyword], value, "{key}");
        assert!(field["x-personal"] == true && field["x-secret"] == true, "{key}: {field}");
    }
    let removed = proposal.patch.lines().filter(|line| line.starts_with("- "));
    assert!(removed.count() <= 1, "the layout is kept, but for a comma:\n{}", proposal.patch);
    assert!(proposal.left.is_empty(), "{:?}", proposal.left);
}

#[tokio::test]
async fn a_new_status_keeps_the_rank_that_it_had_while_unknown() {
    let (copy, _) = patched([
        Body::payment("A1").set("/result/orderStatus", "PAY_ON_HOLD"),
        Body::example("payout").set("/result/subStatus", "RECALLED"),
    ])
    .await;
    let payout = &copy.schema("events/payout.json")["properties"]["result"]["properties"];
    for (field, value, tier) in [
        (&payment_fields(&copy)["orderStatus"], "PAY_ON_HOLD", "open"),
        (&payout["subStatus"], "RECALLED", "overriding"),
    ] {
        let first = &field["x-known-values"][0];
        assert!(first["value"] == value && first["tier"] == tier, "{first}");
    }
}

#[tokio::test]
async fn a_schema_that_kinds_share_gets_one_edit() {
    let branded = |name| Body::example(name).set("/result/merchantInfo/brand", "Acme");
    let (copy, proposal) = patched(["payment", "payout", "subscription-status"].map(branded)).await;
    assert_eq!(files(&proposal), ["objects/merchant-info.json"]);
    assert_eq!(proposal.patch.matches("\"brand\"").count(), 1);
    assert_eq!(copy.read("proto/waffo/events/v1/payloads.proto").matches(" string brand = ").count(), 1);
}

#[tokio::test]
async fn keys_at_the_top_in_arrays_and_in_embedded_json_find_their_schemas() {
    let (copy, proposal) = patched([
        Body::payment("A1")
            .set("/sentAt", "now")
            .set("/result/paymentInfo/payMethodResponse", r#"{"cardTier":"GOLD"}"#),
        Body::example("refund").set("/sentAt", "now"),
        Body::example("subscription-status").set("/result/paymentDetails/0/invoice", "I1"),
    ])
    .await;
    assert_eq!(
        files(&proposal),
        ["embedded/pay-method-response.json", "envelope.json", "objects/subscription.json"]
    );
    let periods = &copy.schema("objects/subscription.json")["properties"]["paymentDetails"];
    assert_eq!(periods["items"]["properties"]["invoice"]["type"], "string");
    assert_eq!(copy.schema("envelope.json")["properties"]["sentAt"]["type"], "string");
}

#[tokio::test]
async fn a_field_that_changed_its_type_is_patched_like_any_other() {
    let body = Body::example("subscription-cancelled")
        .set("/result/paymentDetails/0/topupDetails/0/seat", "14C")
        .set("/result/paymentDetails/0/topupDetails/0/orderStatus", "PAY_ON_HOLD")
        .set("/result/paymentDetails/0/topupDetailsV2", "the name that the new type has taken");
    let (_, proposal) = patched([body]).await;
    assert_eq!(files(&proposal), ["objects/period-order-status.json", "objects/topup-detail.json"]);
    assert_eq!(proposal.left, ["subscription /result/paymentDetails/*/topupDetailsV2 UNKNOWN_FIELD string"]);
}

#[tokio::test]
async fn what_no_addition_would_settle_is_listed_and_not_patched() {
    let bridge = bridge_with([
        Body::payment("A1").set("/result/orderAmount", "lots").set("/result/größe", 1),
        Body::payment("A2").set("/result/goodsInfo", true).remove("/result/orderStatus"),
        Body(json!({"eventType": "WALLET_NOTIFICATION", "result": {}})),
    ])
    .await;
    let proposal = propose(&bridge, &[]).await;
    assert_eq!(proposal.patch, "");
    assert_eq!(
        proposal.left,
        [
            "payment /result/goodsInfo WRONG_TYPE boolean",
            "payment /result/größe UNKNOWN_FIELD number",
            "payment /result/orderAmount WRONG_FORMAT",
            "payment /result/orderStatus MISSING_FIELD",
            "unknown /eventType UNKNOWN_EVENT_TYPE WALLET_NOTIFICATION",
            "unknown /result UNKNOWN_FIELD object",
        ]
    );
}

#[tokio::test]
async fn no_value_is_proposed_that_the_generator_refuses() {
    let refused = ["ON_HOLD", "PaySuccess", "UNKNOWN", "UNRECOGNIZED", "Un_specified", "pay_success"];
    let with_status = |status: &&str| Body::payment(status).set("/result/orderStatus", *status);
    let (copy, proposal) = patched(refused.iter().chain(&["ON-HOLD"]).map(with_status)).await;
    assert_eq!(payment_fields(&copy)["orderStatus"]["x-known-values"][0]["value"], "ON-HOLD");
    let rows = refused.map(|value| format!("payment /result/orderStatus UNKNOWN_ENUM_VALUE {value}"));
    assert_eq!(proposal.left, rows);
}

#[tokio::test]
async fn no_key_is_proposed_that_the_generator_refuses() {
    let refused = [
        // Every payload would gain it, and a refund has one.
        ("payment", "/refundStatus"),
        ("payment", "/result/OrderAmount"),
        ("payment", "/result/orderStatusValue"),
        ("payment", "/result/order_currency"),
        ("payment", "/result/sentAt"),
        ("payment", "/result/tip_amount"),
        ("subscription", "/result/paymentDetailsCount"),
    ];
    let accepted =
        [("payment", "/sentAt"), ("payment", "/result/tipAmount"), ("refund", "/result/tip_amount")];
    let with_key = |(kind, pointer): &(&str, &str)| {
        Body::example(&kind.replace("subscription", "subscription-status")).set(pointer, "x")
    };
    let (_, proposal) = patched(refused.iter().chain(&accepted).map(with_key)).await;
    assert_eq!(
        proposal.left,
        refused.map(|(kind, pointer)| format!("{kind} {pointer} UNKNOWN_FIELD string"))
    );
    assert_eq!(files(&proposal), ["envelope.json", "events/payment.json", "events/refund.json"]);
}

#[tokio::test]
async fn schemas_from_a_folder_are_patched_as_saved_and_only_once() {
    let (copy, bridge) = (WorkspaceCopy::new(), bridge_with([Body::payment("A1").set("/sentAt", "x")]).await);
    let from_windows = format!("\u{feff}{}", copy.read("schemas/envelope.json").replace('\n', "\r\n"));
    copy.write("schemas/envelope.json", from_windows);
    let folder = format!("--schemas={}", copy.path("schemas").display());
    copy.git_apply(propose(&bridge, &[&folder]).await.patch.as_bytes()).await;
    assert!(copy.regenerate().contains(&"proto/numbers.toml".to_owned()));
    assert!(!copy.read("schemas/envelope.json").replace("\r\n", "").contains('\n'));

    bridge.waffo().deliver(Body::payment("A2").set("/sent_at", "x")).await;
    let again = propose(&bridge, &[&folder]).await;
    assert_eq!(again.patch, "");
    assert_eq!(again.left, ["payment /sent_at UNKNOWN_FIELD string"]);
}
