//! `--inquiry-addr`, asked by hand in Waffo's own words, and by the `reconcile` command that it suggests.

use std::collections::HashMap;

use serde_json::{Value, json};
use waffo_proto::bridge::v1::Source;
use waffo_tests::{
    Body, Bridge, MERCHANT_ID, MERCHANT_KEY, OTHER_KEY, Reply, Setup, WAFFO_KEY, http_client, run,
};

use super::simulate;
use crate::fixtures::{API_KEY, Simulator, printed};

/// The HTTP status and the envelope. `header` takes the place of the right one of that name.
async fn post(waffo: &Simulator, path: &str, body: &str, header: (&'static str, &str)) -> (u16, Value) {
    let signature = MERCHANT_KEY.sign(body.as_bytes());
    let right = [
        ("content-type", "application/json"),
        ("x-api-key", API_KEY),
        ("x-api-version", "1.0.0"),
        ("x-signature", &signature),
    ];
    let headers = right.into_iter().chain([header]);
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned()));
    let headers = (&HashMap::<_, _>::from_iter(headers)).try_into().unwrap();
    let request = http_client().post(format!("{}{path}", waffo.url)).headers(headers).body(body.to_owned());
    let reply = Reply::to(request).await.unwrap();
    assert!(WAFFO_KEY.has_signed(reply.body.as_bytes(), reply.header("x-signature")));
    assert_eq!(reply.header("content-type"), "application/json");
    (reply.status, serde_json::from_str(&reply.body).unwrap())
}

/// The answer's `data`, or its code if it has none.
async fn ask(waffo: &Simulator, path: &str, request: Value) -> Value {
    let (status, mut envelope) = post(waffo, path, &request.to_string(), ("x-sdk-version", "test")).await;
    assert_eq!(status == 200, envelope["code"] == "0", "{envelope}");
    envelope[if status == 200 { "data" } else { "code" }].take()
}

/// Drops the whole story. Also returns the `result` of each event that it would have sent.
async fn dropped(story: &str) -> (Simulator, Vec<Value>) {
    let arguments = format!("{story} --seed 1");
    let results = printed(&arguments).await.into_iter().map(|mut body| body.0["result"].take());
    (Simulator::start(&Setup::without_store(), &format!("{arguments} --drop 1")).await, results.collect())
}

fn only(result: &Value, keys: &[&str]) -> Value {
    keys.iter().map(|key| (*key, result[key].clone())).collect()
}

fn without(result: &Value, keys: &[&str]) -> Value {
    let mut fields = result.as_object().unwrap().clone();
    keys.iter().for_each(|key| drop(fields.remove(*key).expect("a field to leave out")));
    fields.into()
}

#[tokio::test]
async fn each_kind_is_found_by_each_of_its_ids_as_its_story_left_it() {
    for (story, path, forms) in [
        ("wallet-payment", "/order/inquiry", &[&["acquiringOrderId"][..], &["paymentRequestId"]][..]),
        ("full-refund", "/refund/inquiry", &[&["acquiringRefundOrderId"], &["refundRequestId"]]),
        ("chargeback-lost", "/chargeback/inquiry", &[&["merchantId", "chargebackId", "originalOrderId"]]),
        ("payout-reversal", "/payout/inquiry", &[&["payoutOrderId"], &["payoutRequestId"]]),
        (
            "token",
            "/tokenization/inquiry",
            &[&["merchantInfo", "tokenId"], &["merchantInfo", "merchantUserId"]],
        ),
        ("user-cancels", "/subscription/inquiry", &[&["subscriptionId"], &["subscriptionRequest"]]),
        (
            "plan-change",
            "/subscription/change/inquiry",
            &[&["originSubscriptionRequest", "subscriptionRequest"]],
        ),
    ] {
        let (waffo, results) = dropped(story).await;
        let last = results.iter().rfind(|result| result.get(forms[0][0]).is_some()).unwrap();
        let expected = match story {
            "payout-reversal" => without(last, &["notifyUrl"]),
            "user-cancels" => without(last, &["paymentDetails"]),
            "token" => json!([last]),
            _ => last.clone(),
        };
        for keys in forms {
            assert_eq!(ask(&waffo, path, only(last, keys)).await, expected, "{story} by {keys:?}");
            assert_eq!(ask(&waffo, path, only(last, &keys[1..])).await, "A0003", "{story}");
            for key in *keys {
                let mut request = only(last, keys);
                request[key] = if *key == "merchantInfo" { json!({"merchantId": "2"}) } else { json!("2") };
                assert_eq!(ask(&waffo, path, request).await, "A0009", "{story} by another {key}");
            }
        }
    }
}

#[tokio::test]
async fn what_waffo_does_not_notify_of_is_in_its_answers() {
    for (story, pointer, expected) in [
        ("renewal-retrying", "/paymentDetails/1/orderStatus", "NEED_RETRY"),
        ("repayment", "/paymentDetails/1/repaymentDetails/0/orderStatus", "PAY_SUCCESS"),
        ("pending-cancellation", "/scheduledCancelAt", "2026-"),
    ] {
        let (waffo, results) = dropped(story).await;
        assert!(results.iter().all(|result| result.pointer(pointer).is_none()), "{story}");
        let request =
            |details| json!({"subscriptionId": results[1]["subscriptionId"], "paymentDetails": details});
        let data = ask(&waffo, "/subscription/inquiry", request(1)).await;
        assert!(data.pointer(pointer).unwrap().as_str().unwrap().starts_with(expected), "{story}");
        assert_eq!(data["subscriptionStatus"], "ACTIVE");
        assert_eq!(
            ask(&waffo, "/subscription/inquiry", request(0)).await,
            without(&data, &["paymentDetails"])
        );
    }
}

#[tokio::test]
async fn a_bad_request_gets_waffos_status_and_code() {
    let waffo = Simulator::holding(&[Body::payment("A1")]).await;
    let (order, good) = ("/order/inquiry", r#"{"acquiringOrderId": "A1", "paymentRequestId": "other"}"#);
    let (forged, harmless) = (OTHER_KEY.sign(good.as_bytes()), ("x-sdk-version", "test"));
    for (path, body, header, status, code) in [
        (order, good, harmless, 200, "0"),
        (order, good, ("x-api-key", "other"), 401, "A0001"),
        (order, good, ("x-signature", &forged), 401, "A0002"),
        (order, good, ("x-signature", ""), 401, "A0002"),
        (order, good, ("content-type", "text/plain"), 400, "A0003"),
        (order, good, ("x-api-version", ""), 400, "A0003"),
        (order, "{", harmless, 400, "A0003"),
        (order, "[]", harmless, 400, "A0003"),
        ("/order/create", good, harmless, 400, "A0003"),
        (order, r#"{"acquiringOrderId": "A2"}"#, harmless, 400, "A0009"),
    ] {
        let (heard, envelope) = post(&waffo, path, body, header).await;
        assert_eq!((heard, &envelope["code"]), (status, &json!(code)), "{path} {body} {header:?}");
        assert!(envelope["msg"].is_string());
    }
    let (_, envelope) = post(&waffo, "/tokenization/inquiry", "{}", harmless).await;
    assert_eq!(
        envelope["msg"],
        "expected merchantInfo.merchantId and tokenId, or merchantInfo.merchantId and merchantUserId"
    );
}

#[tokio::test]
async fn chargebacks_are_listed_by_time_in_pages_and_by_filter() {
    let cases = [("C3", "10", "CASE_WON"), ("C2", "11", "CASE_LOST"), ("C1", "12", "CASE_WON")];
    let cases = cases.map(|(id, day, status)| {
        (Body::example("chargeback").set("/result/chargebackId", id).set("/result/chargebackStatus", status))
            .set("/result/chargebackDateTime", format!("2026-02-{day}T08:00:00+0800"))
    });
    let waffo = Simulator::holding(&cases).await;
    let list = async |key: &str, value: Value| {
        let mut request = json!({"merchantId": MERCHANT_ID, "pageNum": 1, "pageSize": 2,
            "startTime": "2026-01-01T00:00:00.000Z", "endTime": "2026-04-01T00:00:00.000Z"});
        request[key] = value;
        ask(&waffo, "/chargeback/list", request).await
    };
    let last = without(&cases[2].0["result"], &["message"]);
    let page = json!({"records": [last], "total": 3, "size": 2, "current": 2, "pages": 2});
    assert_eq!(list("pageNum", json!(2)).await, page);
    for (key, value, total) in [
        ("chargebackStatus", json!(["CASE_WON", "EXPIRED"]), 2),
        ("lifeCycle", json!("SECOND_CYCLE"), 0),
        ("merchantId", json!("2"), 0),
        ("startTime", json!("2026-02-11T00:00:00Z"), 2),
        ("endTime", json!("2026-02-11T00:00:00Z"), 1),
    ] {
        assert_eq!(list(key, value).await["total"], total, "{key}");
    }
    for (key, value) in [
        ("endTime", json!("2026-04-01T00:00:01Z")),
        ("endTime", json!("2025-12-01T00:00:00Z")),
        ("startTime", json!("today")),
        ("pageNum", json!(0)),
        ("pageSize", json!(null)),
    ] {
        assert_eq!(list(key, value).await, "A0003", "{key}");
    }
}

#[tokio::test]
async fn the_suggested_command_recovers_what_was_dropped() {
    let bridge = Bridge::start().await;
    let url = bridge.waffo().url().to_owned();
    simulate(&bridge.setup, &url, "subscription --seed 1").await.success();
    let arguments = format!("repaid-period second-round --seed 1 --drop 1 --url {url}");
    let mut waffo = Simulator::start(&bridge.setup, &arguments).await;

    let words = Vec::from_iter(waffo.advice.split_whitespace());
    let (variable, key) = words[0].split_once('=').unwrap();
    let mut reconcile = bridge.cli(&words[2..]);
    let report = run(reconcile.env(variable, key).current_dir(bridge.setup.folder())).await.success();
    assert!(report.ends_with("Not found: 0. Unresolved: 0."), "{report}");
    assert!(run(&mut reconcile).await.success().contains("New events: 0."));

    let recovered = bridge.events().await.split_off(2);
    assert!(recovered.iter().all(|event| event.source() == Source::Inquiry && !event.conflict));
    let mut states = Vec::from_iter(recovered.iter().map(|event| format!("{} {}", event.kind, event.status)));
    states.sort();
    states.dedup();
    assert_eq!(
        states.join(", "),
        "chargeback CASE_LOST, chargeback CASE_WON, payment ORDER_CLOSE, payment PAY_SUCCESS, subscription ACTIVE"
    );
    assert!(waffo.process.terminate().await.success().contains("Delivered 0 of 0. Dropped 13."));
}

#[tokio::test]
async fn it_answers_for_what_waffo_gave_up_on_and_fails_once_stopped() {
    let bridge = Bridge::start().await;
    let arguments = format!("decline --seed 1 --speed 100000000 --url {}/wrong", bridge.waffo().url());
    let mut waffo = Simulator::start(&bridge.setup, &arguments).await;
    let order = &printed("decline --seed 1").await[0].0["result"];
    assert_eq!(&ask(&waffo, "/order/inquiry", only(order, &["acquiringOrderId"])).await, order);
    waffo.process.terminate().await.assert_error(&["given up on 1"]);

    let taken = format!("--drop 1 --inquiry-addr {}", bridge.grpc_addr);
    simulate(&bridge.setup, bridge.waffo().url(), &taken).await.assert_error(&["cannot listen"]);
}
