//! Asking and listening agree. The reference here is a consumer written from the manual: it knows Waffo's
//! field names, reads only the stream, and shares no code with the bridge.

use std::collections::BTreeMap;

use futures_util::future::join_all;
use serde_json::{Value, json};
use waffo_tests::{Body, Bridge};

use super::{items, list, refund_of, text};
use crate::fixtures::{deliver_all, printed, story_names};

const OPEN: &str = "AUTHORIZATION_REQUIRED PAY_IN_PROGRESS AUTHED_WAITING_CAPTURE CAPTURE_IN_PROGRESS REFUND_IN_PROGRESS \
    IN_PROGRESS UNDER_REVIEW ESCALATE_TO_2ND_CYCLE UNVERIFIED VERIFIED";
const AWAITING_US: &str = "EVIDENCE_REQUIRED ACTION_REQUIRED SECOND_CYCLE_RESPONSE_REQUIRED";
const COMPARED: &str = "status open conflict version firstReceiveTime lastReceiveTime amount currency refundedAmount disputed \
    unpaidPeriods paidThroughTime dueTime";

/// What the consumer holds of one entity.
#[derive(Default)]
struct Held {
    first: Value,
    last: Value,
    current: Value,
    /// Whether each period that has ended is paid.
    periods: BTreeMap<i64, bool>,
    paid_through: String,
    due: Value,
}

#[derive(Default)]
struct Consumer {
    entities: BTreeMap<String, Held>,
    /// The currency of each order that a period names.
    period_currencies: BTreeMap<String, Value>,
}

fn is_one_of(statuses: &str, status: &Value) -> bool {
    statuses.split(' ').any(|listed| status == listed)
}

fn is_paid(period: &Value) -> bool {
    [period]
        .into_iter()
        .chain(items(&period["repaymentDetails"]))
        .any(|order| text(&order["orderStatus"]).ends_with("PAY_SUCCESS"))
}

/// In hundred-millionths.
fn units(amount: &Value) -> Option<i64> {
    let (whole, fraction) = amount.as_str().map(|text| text.split_once('.').unwrap_or((text, "")))?;
    format!("{whole}{fraction:0<8}").parse().ok()
}

impl Consumer {
    fn handle(&mut self, event: &Value) {
        let held = self.entities.entry(text(&event["entityKey"]).to_owned()).or_default();
        if held.first.is_null() {
            held.first = event.clone();
        }
        if event["stale"].is_null() {
            held.current = event.clone();
            if is_one_of(AWAITING_US, &event["currentStatus"]) {
                held.due = event["chargeback"]["expiryDateTime"].clone();
            } else if event["maybeRepeat"].is_null() {
                held.due = Value::Null;
            }
        }
        held.last = event.clone();
        for period in items(&event["changedPeriods"]) {
            if is_paid(period) || text(&period["orderStatus"]).ends_with("ORDER_CLOSE") {
                *held.periods.entry(period["period"].as_i64().unwrap()).or_default() |= is_paid(period);
            }
            for order in [period]
                .into_iter()
                .chain(items(&period["topupDetailsV2"]))
                .chain(items(&period["repaymentDetails"]))
            {
                self.period_currencies
                    .insert(text(&order["acquiringOrderId"]).to_owned(), order["orderCurrency"].clone());
            }
        }
        let subscription = &event["subscription"];
        if items(&subscription["paymentDetails"])
            .iter()
            .max_by_key(|period| period["period"].as_i64())
            .is_some_and(is_paid)
        {
            let next = text(&subscription["productInfo"]["nextPaymentDateTime"]);
            held.paid_through = next.max(&held.paid_through).to_owned();
        }
    }

    fn about<'a>(
        &'a self,
        kind: &'a str,
        link: &'a str,
        payment: &'a Value,
    ) -> impl Iterator<Item = &'a Value> {
        self.entities
            .values()
            .map(|held| &held.current)
            .filter(move |event| event[kind][link].is_string() && event[kind][link] == *payment)
    }

    /// In the form of protobuf JSON, which leaves out what is false or empty.
    fn state(&self, held: &Held) -> Value {
        let (kind, status) = (text(&held.last["kind"]), &held.last["currentStatus"]);
        let body = &held.current[kind];
        let order = &body["acquiringOrderId"];
        let (amount, currency) = match kind {
            "payment" => (&body["orderAmount"], &body["orderCurrency"]),
            "payout" => (&body["payoutAmount"], &body["payoutCurrency"]),
            "refund" => {
                let payment = self
                    .about("payment", "acquiringOrderId", order)
                    .next()
                    .map(|event| &event["payment"]["orderCurrency"]);
                (
                    &body["refundAmount"],
                    payment.or(self.period_currencies.get(text(order))).unwrap_or(&Value::Null),
                )
            }
            _ => (&body["amount"], &body["currency"]),
        };
        let refunds = self
            .about("refund", "acquiringOrderId", order)
            .filter(|event| text(&event["status"]).ends_with("_REFUNDED"));
        let refunded: Option<i64> = refunds.map(|event| units(&event["refund"]["refundAmount"])).sum();
        let unpaid =
            Vec::from_iter(held.periods.iter().filter(|(_, paid)| !**paid).map(|(number, _)| number));
        json!({
            "status": status,
            "open": (is_one_of(OPEN, status) || is_one_of(AWAITING_US, status)).then_some(true),
            "conflict": held.last["conflict"],
            "version": held.last["version"],
            "firstReceiveTime": held.first["receiveTime"],
            "lastReceiveTime": held.last["receiveTime"],
            "amount": amount,
            "currency": currency,
            "refundedAmount": refunded.filter(|_| kind == "payment"),
            "disputed": (kind == "payment" && self.about("chargeback", "originalOrderId", order).next().is_some()).then_some(true),
            "unpaidPeriods": (!unpaid.is_empty()).then_some(unpaid),
            "paidThroughTime": (!held.paid_through.is_empty()).then_some(&held.paid_through),
            "dueTime": held.due,
            "event": held.current,
        })
    }
}

/// Every story once, shuffled, with some events lost and some repeated, and some payments contradicted or refunded.
async fn traffic(seed: u64) -> Vec<Body> {
    let told = (0..)
        .zip(story_names().await)
        .map(async |(n, name)| printed(&format!("{name} --seed {}", seed * 100 + n)).await);
    let (mut bodies, mut random) = (join_all(told).await.concat(), fastrand::Rng::with_seed(seed));
    for (n, payment) in
        bodies.clone().into_iter().filter(|body| body.0["result"]["orderStatus"] == "PAY_SUCCESS").enumerate()
    {
        let (id, amount) =
            (text(&payment.0["result"]["acquiringOrderId"]), format!("0.{}", random.u32(..10_000)));
        match random.u8(..4) {
            0 => bodies.push(payment.set("/result/orderStatus", "ORDER_CLOSE")),
            1 => bodies.extend(["a", "b"].map(|part| refund_of(&format!("R{n}{part}"), id, &amount))),
            _ => {}
        }
    }
    let mut sent =
        Vec::from_iter(bodies.into_iter().flat_map(|body| vec![body; [0, 1, 1, 1, 1, 2][random.usize(..6)]]));
    random.shuffle(&mut sent);
    sent
}

#[tokio::test]
async fn each_entity_is_what_a_consumer_of_its_events_holds() {
    let mut seen = BTreeMap::<&str, usize>::new();
    for seed in 1..=4 {
        let (bridge, sent) = (Bridge::start().await, traffic(seed).await);
        let caller = bridge.caller("").await;
        // Comparing along the way catches states that the end would hide, and splits the index's batches.
        for part in sent.chunks(sent.len().div_ceil(4)) {
            deliver_all(&bridge, part.to_vec()).await;
            let (mut consumer, request) =
                (Consumer::default(), json!({"start": {"earliest": true}, "untilCaughtUp": true}));
            let mut stream = caller.open("Subscribe", [request]).await.unwrap();
            while let Ok(response) = stream.next().await {
                items(&response["events"]).iter().for_each(|event| consumer.handle(event));
            }
            let entities = list(&caller, json!({})).await;
            assert_eq!(entities.len(), consumer.entities.len());
            for mut entity in entities {
                let expected = consumer.state(&consumer.entities[text(&entity["key"])]);
                entity["refundedAmount"] = units(&entity["refundedAmount"]).into();
                for field in COMPARED.split(' ').chain(["event"]) {
                    assert_eq!(
                        entity[field], expected[field],
                        "{field} of {} with seed {seed}",
                        entity["key"]
                    );
                    *seen.entry(field).or_default() +=
                        usize::from(!entity[field].is_null() && entity[field] != 0);
                }
            }
        }
    }
    assert!(seen.values().all(|count| *count > 0), "the stories never set some field: {seen:?}");
}
