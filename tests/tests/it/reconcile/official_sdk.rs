//! The simulator is honest: Waffo's SDK reads its answers, and asks it what `reconcile` asks.

use std::collections::{BTreeMap, BTreeSet};

use waffo_tests::{Body, python, run};

use super::Scene;
use super::waffo_api::{Fault, Request};
use crate::fixtures::API_KEY;

/// A request, less the headers that name the library or follow from the body's spelling.
fn essence(request: &Request) -> String {
    let incidental = ["user-agent", "accept-encoding", "connection"];
    let headers = request.headers.iter().filter(|(name, _)| !incidental.contains(&name.as_str()));
    let headers = headers.map(|(name, value)| {
        let varies = ["x-sdk-version", "x-signature"].contains(&name.as_str());
        (name.as_str(), (!varies).then_some(value))
    });
    let fields = BTreeMap::from_iter(request.body.as_object().expect("an object"));
    format!("{} {:?} {fields:?}", request.path, BTreeMap::from_iter(headers))
}

#[tokio::test]
#[ignore = "needs Python with Waffo's SDK"]
async fn waffos_sdk_reads_the_simulator_and_its_requests_agree_with_ours() {
    let scene = Scene::start().await;
    let named = |example: &str, id_key: &str, id: &str, request_key: &str| {
        let body = Body::example(example).set(&format!("/result/{id_key}"), id);
        body.set(&format!("/result/{request_key}"), format!("request-{id}"))
    };
    let change = named("subscription-change", "subscriptionId", "S1", "subscriptionRequest")
        .set("/result/originSubscriptionRequest", "request-S0");
    scene.notify(&change.clone().set("/result/subscriptionChangeStatus", "IN_PROGRESS")).await;
    scene.waffo.hold(&change);
    // The SDK's type insists on an app, though Waffo takes a URL in its place.
    let payment = named("payment", "acquiringOrderId", "A1", "paymentRequestId");
    scene.waffo.hold(&payment.set("/result/goodsInfo/appName", "Example Shop"));
    scene.waffo.hold(&named("refund", "acquiringRefundOrderId", "R1", "refundRequestId"));
    scene.waffo.hold(&named("subscription-status", "subscriptionId", "S1", "subscriptionRequest"));

    let mut sdk = python("official_merchant.py");
    sdk.args(["ask", &scene.waffo.url, API_KEY]).current_dir(scene.bridge.setup.folder());
    let read = run(&mut sdk).await.success();
    let (payment, refund) = ("0 PAY_SUCCESS", "0 ORDER_PARTIALLY_REFUNDED");
    let expected = [payment, payment, refund, refund, "0 ACTIVE", "0 ACTIVE", "0 SUCCESS", "A0009 None"];
    assert_eq!(Vec::from_iter(read.lines()), expected);
    let theirs = BTreeSet::from_iter(scene.waffo.requests().iter().map(essence));
    assert_eq!(theirs.len(), expected.len());

    for (kind, id) in [("payment", "A1"), ("refund", "R1"), ("subscription", "S1"), ("payment", "A-none")] {
        scene.write("ids", id);
        scene.reconcile(&format!("--all-open --ids ids --kind {kind}")).await.success();
        scene.write("ids", format!("request-{id}"));
        scene.reconcile(&format!("--ids ids --kind {kind} --request-ids")).await.success();
    }
    let ours = BTreeSet::from_iter(scene.waffo.requests().iter().map(essence));
    assert!(theirs.is_subset(&ours), "{theirs:#?}\n{ours:#?}");

    // The SDK does check what the simulator signs.
    scene.waffo.fail([Fault::WronglySigned, Fault::Code(500, "E0001")]);
    assert!(run(&mut sdk).await.success().starts_with("S0004 None\nE0001 None\n"));
}
