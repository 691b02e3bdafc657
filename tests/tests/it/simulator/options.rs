//! Seeds, mischief, overrides, a body from a file, and test keys.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use waffo_proto::bridge::v1::{Event, FindingKind};
use waffo_tests::{Body, Bridge, Setup, cli, findings, run};

use super::simulate;
use crate::fixtures::printed;

fn json(bodies: Vec<Body>) -> Vec<Value> {
    bodies.into_iter().map(|body| body.0).collect()
}

#[tokio::test]
async fn a_seed_fixes_the_bodies_and_an_unseeded_run_names_its_own() {
    let first = json(printed("--seed 7 --reorder 0.3 --repeat 0.3").await);
    assert_eq!(json(printed("--seed 7 --reorder 0.3 --repeat 0.3").await), first);
    assert!(json(printed("--seed 8").await).iter().all(|body| !first.contains(body)));

    let unseeded = run(&mut cli(&["simulate", "--print", "decline"])).await;
    let seed = unseeded.stderr.trim_matches(|c: char| !c.is_ascii_digit());
    assert_eq!(printed(&format!("decline --seed {seed}")).await[0].to_string(), unseeded.stdout);

    let tellings = json(printed("decline --times 50 --seed 7").await);
    let ids: HashSet<_> = tellings.iter().map(|body| &body["result"]["acquiringOrderId"]).collect();
    assert_eq!(ids.len(), 50);
}

#[tokio::test]
async fn mischief_changes_what_becomes_of_the_events_and_not_what_they_are() {
    let told = async |mischief: &str| {
        Vec::from_iter(
            printed(&format!("years-of-periods --seed 3 {mischief}")).await.iter().map(Body::to_string),
        )
    };
    let sorted = |bodies: &[String]| {
        let mut bodies = bodies.to_vec();
        bodies.sort();
        bodies
    };
    let plain = told("--drop 0").await;

    assert_eq!(sorted(&told("--repeat 1").await), sorted(&[plain.clone(), plain.clone()].concat()));
    let reordered = told("--reorder 0.5").await;
    assert_ne!(reordered, plain);
    assert_eq!(sorted(&reordered), sorted(&plain));

    let survivors = told("--drop 0.5").await;
    assert!((20..52).contains(&survivors.len()), "{} of {}", survivors.len(), plain.len());
    assert_eq!(Vec::from_iter(plain.into_iter().filter(|body| survivors.contains(body))), survivors);
    assert!(told("--drop 1").await.is_empty());
}

#[tokio::test]
async fn a_bridge_ends_the_same_under_repeats_reordering_and_drift() {
    let (calm, rough) = (Bridge::start().await, Bridge::start().await);
    simulate(&calm.setup, calm.waffo().url(), "--seed 5").await.success();
    let mischief = "--seed 5 --repeat 0.4 --reorder 0.4 --drift 1";
    simulate(&rough.setup, rough.waffo().url(), mischief).await.success();

    let ending = |events: &[Event]| -> BTreeMap<String, String> {
        events.iter().map(|event| (event.entity_key.clone(), event.current_status.clone())).collect()
    };
    let events = rough.events().await;
    assert_eq!(ending(&events), ending(&calm.events().await));
    assert!(events.iter().any(|event| event.stale));
    assert!(rough.requests("default", "repeat").await > 20);
    for event in &events {
        assert!(matches!(findings(event)[..], [(_, FindingKind::UnknownField)]), "{event:?}");
    }
}

#[tokio::test]
async fn any_value_can_be_set_inside_embedded_json_too() {
    let body = printed(
        "card-payment --merchant-id 42 --set /result/orderAmount=0.10 --set /result/new/a~1b:=[1,null] \
         --set /result/paymentInfo/payMethodResponse/cardLast4=a=b --set /eventType=NEW",
    );
    let body = body.await.remove(0).0;
    assert_eq!(body["eventType"], "NEW");
    let result = &body["result"];
    assert_eq!(result["merchantInfo"]["merchantId"], "42");
    assert_eq!((&result["orderAmount"], &result["new"]), (&json!("0.10"), &json!({"a/b": [1, null]})));
    let card: Value =
        serde_json::from_str(result["paymentInfo"]["payMethodResponse"].as_str().unwrap()).unwrap();
    assert_eq!((&card["cardLast4"], &card["cardBin"]), (&json!("a=b"), &json!("411111")));
}

#[tokio::test]
async fn a_mistake_is_named() {
    for (arguments, words) in [
        ("card-paymnet", &["card-paymnet", "--list"][..]),
        ("--drop 50", &["from 0 to 1"]),
        ("--set orderAmount=1", &["/result/FIELD=TEXT"]),
        ("--set /result/a:=nope", &["not JSON"]),
        ("decline --set /result/orderAmount/cents=1", &["/result/orderAmount/cents", "plain text"]),
    ] {
        run(cli(&["simulate", "--print"]).args(arguments.split(' '))).await.assert_error(words);
    }
}

#[tokio::test]
async fn a_file_is_signed_and_posted_byte_for_byte() {
    let text = format!("{:#}\r\n", Body::example("refund").0);
    let bridge = Setup::one_account().file("body.json", &text).start().await;
    let report = simulate(&bridge.setup, bridge.waffo().url(), "--body body.json").await.success();
    assert!(report.ends_with("Delivered 1 of 1."), "{report}");
    assert_eq!(bridge.events().await[0].raw_body, text.as_bytes());

    let odd =
        simulate(&bridge.setup.clone().file("odd.json", "[]"), bridge.waffo().url(), "--body odd.json").await;
    assert!(odd.success().starts_with("unknown: delivered"));

    simulate(&bridge.setup, bridge.waffo().url(), "--body lost.json").await.assert_error(&["lost.json"]);
    simulate(&bridge.setup, bridge.waffo().url(), "--body body.json --times 2")
        .await
        .assert_error(&["--times"]);
}

#[tokio::test]
async fn a_file_of_several_bodies_is_sent_one_by_one_or_not_at_all() {
    let bodies = Vec::from_iter(printed("full-refund").await.iter().map(Body::to_string));
    let setup = (Setup::one_account().file("good.jsonl", bodies.join("\r\n")))
        .file("cut.jsonl", format!("{}\n{}", bodies[0], &bodies[1][..50]))
        .file("cut.json", &bodies[1][..50]);
    let bridge = setup.start().await;
    let send = async |file: &str| simulate(&setup, bridge.waffo().url(), &format!("--body {file}")).await;
    send("cut.jsonl").await.assert_error(&["cut.jsonl, line 2"]);
    send("good.jsonl").await.success();
    send("cut.json").await.success();
    let stored = Vec::from_iter(bridge.events().await.into_iter().map(|event| event.raw_body));
    assert_eq!(stored, [&bodies[0], &bodies[1], &bodies[1][..50]].map(str::as_bytes));
}

#[tokio::test]
async fn each_dropped_event_is_named() {
    let refund = printed("full-refund --seed 1").await.remove(1).0["result"]["acquiringRefundOrderId"].take();
    let notice = format!("refund {} ORDER_FULLY_REFUNDED: dropped", refund.as_str().unwrap());
    let bridge = Bridge::start().await;
    let report =
        simulate(&bridge.setup, bridge.waffo().url(), "full-refund --seed 1 --drop 1").await.success();
    assert!(report.ends_with(&format!("{notice}\nDelivered 0 of 0. Dropped 2.")), "{report}");

    let output = run(&mut cli(&["simulate", "full-refund", "--seed=1", "--drop=1", "--print"])).await;
    assert!(output.stdout.is_empty() && output.stderr.ends_with(&notice), "{output:?}");
}

#[tokio::test]
async fn new_keys_serve_a_bridge_and_the_simulator_and_are_never_overwritten() {
    let setup = Setup::one_account()
        .flag("--waffo-public-key", "waffo-public.pem")
        .flag("--merchant-private-key", "merchant-private.pem");
    let in_folder = async |arguments: &[&str]| run(cli(arguments).current_dir(setup.folder())).await;
    let keyless = Bridge::start().await;
    in_folder(&["simulate", "--url", keyless.waffo().url()]).await.assert_error(&["--new-keys"]);

    in_folder(&["simulate", "--new-keys", "."]).await.success();
    let private = setup.folder().join("waffo-private.pem");
    assert_eq!(fs::metadata(&private).unwrap().permissions().mode() & 0o077, 0);
    let key = fs::read(&private).unwrap();
    in_folder(&["simulate", "--new-keys", "."]).await.assert_error(&["already exists"]);
    assert_eq!(fs::read(&private).unwrap(), key);

    let bridge = setup.start().await;
    let check = "--merchant-public-key=merchant-public.pem";
    in_folder(&["simulate", "full-refund", "--url", bridge.waffo().url(), check]).await.success();
    assert_eq!(bridge.requests("default", "stored").await, 2);
}
