//! The steps of `docs/adopting.md`, from a shop on Waffo's SDK to the bridge and back, under steady traffic.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use waffo_proto::bridge::v1::{Join, event::Payload};
use waffo_tests::{Body, Process, Setup, Waffo, eventually, python, run};

use super::import;
use crate::fixtures::*;

const OLD_PATH: &str = "/shop/notify";

/// Who has booked what, and what Waffo was told is booked. Nobody here drops a repeat, so a second booking shows.
#[derive(Clone)]
struct Books {
    setup: Setup,
    acknowledged: Arc<Mutex<Vec<String>>>,
    by_consumer: Arc<Mutex<Vec<String>>>,
}

/// A refund is known by its id, as the typed consumer knows it.
fn name(body: &Value) -> String {
    body["result"]["acquiringRefundOrderId"]
        .as_str()
        .map_or_else(|| body.to_string(), |id| format!("refund {id}"))
}

impl Books {
    fn shops_log(&self) -> String {
        let log = std::fs::read_to_string(self.setup.folder().join("webhooks.jsonl")).unwrap_or_default();
        log[..log.rfind('\n').map_or(0, |end| end + 1)].to_owned()
    }

    fn by_shop(&self) -> Vec<String> {
        let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        self.shops_log().lines().map(|line| name(&parse(parse(line)["body"].as_str().unwrap()))).collect()
    }

    /// Lets two more refunds pass, and checks that all that was acknowledged by then is booked exactly once.
    async fn check(&self, step: &str) {
        let refunds =
            || self.acknowledged.lock().unwrap().iter().filter(|name| name.starts_with("refund")).count();
        let before = refunds();
        eventually("more traffic", async || refunds() >= before + 2).await;
        let due = self.acknowledged.lock().unwrap().clone();
        eventually(step, async || {
            let mut counts = BTreeMap::<String, usize>::new();
            for name in [self.by_shop(), self.by_consumer.lock().unwrap().clone()].concat() {
                *counts.entry(name).or_default() += 1;
            }
            assert!(counts.values().all(|count| *count == 1), "booked twice {step}");
            due.iter().all(|name| counts.contains_key(name))
        })
        .await;
    }
}

/// Posts each body to wherever the shop's URL leads at that moment.
async fn play_waffo(bodies: Vec<Body>, door: watch::Receiver<String>, books: Books) {
    for body in bodies {
        let waffo = Waffo::new(door.borrow().clone());
        waffo.deliver(&body).await;
        books.acknowledged.lock().unwrap().push(name(&body.0));
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Python with Waffo's SDK"]
async fn a_shop_switches_and_rolls_back_and_its_books_are_right_at_each_step() {
    let books = Books { setup: Setup::bare(), acknowledged: Arc::default(), by_consumer: Arc::default() };
    let shop = Process::spawn(python("official_merchant.py").arg("serve").current_dir(books.setup.folder()));
    let direct = shop.printed(|line| line.starts_with("http://")).await + OLD_PATH;
    let mut stories = Vec::new();
    for seed in 0..3 {
        stories.push(
            printed(&format!(
                "--seed {seed} --times 150 {}",
                ["full-refund", "wallet-payment", "renewal-recovers"][seed]
            ))
            .await,
        );
    }
    let mixed = (0..stories[0].len()).flat_map(|n| stories.iter().filter_map(move |story| story.get(n)));
    let mixed =
        mixed.filter(|body| body.0["result"]["refundStatus"] != "REFUND_IN_PROGRESS").cloned().collect();
    let door = watch::Sender::new(direct.clone());
    let waffo = tokio::spawn(play_waffo(mixed, door.subscribe(), books.clone()));
    books.check("before the bridge").await;

    let account = default_account("adopted_at = 2026-01-01T00:00:00Z")
        .replace("path = ", &format!("path = ['{OLD_PATH}', "));
    let account = account.replacen("'\n", "']\n", 1);
    let config = |kinds: &[&str]| account.clone() + &relay_config(&direct, &format!("kinds = {kinds:?}"));
    let bridge = books.setup.clone().config(config(&SDK_KINDS)).start().await;
    door.send_replace(bridge.waffo_at(OLD_PATH).url().to_owned());
    books.check("while it relays").await;

    let said = import(&bridge, books.shops_log(), &[]).await.success();
    assert!(!said.contains("Imported: 0.") && !said.contains("there: 0."), "{said}");
    books.check("after the import").await;
    let first_refund =
        books.by_shop().into_iter().find_map(|name| name.strip_prefix("refund ").map(str::to_owned));
    let asked = bridge.caller("").await.ask("GetEntity", json!({"kind": "refund", "id": first_refund})).await;
    assert_eq!(asked["entity"]["event"]["history"], true);

    run(&mut bridge.cli(&["groups", "pause", "shop"])).await.success();
    let place = bridge.group("shop").await.cursor;
    run(&mut bridge.cli(&["groups", "create", "refunds", "--kind=refund", "--from", &place])).await.success();
    reconfigure(&bridge, config(&["payment", "subscription", "subscription_change"])).await;
    run(&mut bridge.cli(&["groups", "resume", "shop"])).await.success();
    let mut member =
        bridge.join(Join { group: "refunds".into(), kinds: vec!["refund".into()], ..Join::default() }).await;
    let booked = books.by_consumer.clone();
    tokio::spawn(async move {
        while let Ok(delivery) = member.try_next().await {
            let Some(Payload::Refund(refund)) = &event(&delivery).payload else { unreachable!() };
            assert!(event(&delivery).status_changed);
            booked.lock().unwrap().push(format!("refund {}", refund.acquiring_refund_order_id()));
            member.ack([&delivery]);
        }
    });
    books.check("once a consumer has the refunds").await;
    assert!(!books.by_consumer.lock().unwrap().is_empty());

    door.send_replace(direct.clone());
    books.check("while it rolls back").await;
    for group in ["shop", "refunds"] {
        bridge.group_when(group, |group| group.lag == 0 && group.failed == 0).await;
    }
    drop(bridge);
    books.check("after the rollback").await;
    assert!(!waffo.is_finished());
}
