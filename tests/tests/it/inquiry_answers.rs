//! Which of Waffo's answers become events, and what they settle. These hand signed answers to the bridge as
//! `reconcile` does.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tonic::Code;
use waffo_tests::{Body, Bridge, Caller, WAFFO_KEY, eventually};

use crate::fixtures::*;

fn answer(body: &Body) -> Value {
    let text = json!({ "code": "0", "data": body.0["result"] }).to_string();
    let kind = waffo_schemas::facts(&Vec::from(body)).kind_name();
    json!({ "kind": kind, "body": BASE64_STANDARD.encode(&text), "signature": WAFFO_KEY.sign(text.as_bytes()) })
}

/// Hands each answer in twice, and returns whether the first time made an event. The second never does.
async fn admitted<const N: usize>(bridge: &Bridge, answers: [Body; N]) -> [bool; N] {
    let (caller, mut new) = (bridge.caller("").await, [false; N]);
    for (new, body) in new.iter_mut().zip(&answers) {
        *new = caller.ask("AdmitAnswer", answer(body)).await.get("eventIds").is_some();
        assert_eq!(caller.ask("AdmitAnswer", answer(body)).await.get("eventIds"), None, "{body}");
    }
    new
}

async fn asked_about(caller: &Caller, reason: &str) -> Vec<String> {
    let questions = caller.ask("ListQuestions", json!({})).await["questions"].take();
    let asked = questions.as_array().into_iter().flatten().filter(|question| question["reason"] == reason);
    asked.map(|question| question["id"].as_str().unwrap().to_owned()).collect()
}

async fn end_of(bridge: &Bridge, id: &str) -> (String, bool) {
    let events = bridge.timeline(id, &[]).await;
    assert!(events.is_sorted_by_key(|event| &event.version));
    events.last().map(|event| (event.current_status.clone(), event.conflict)).unwrap()
}

#[tokio::test]
async fn an_answer_that_moves_no_status_is_an_event_if_it_is_not_older_and_says_something_else() {
    let active = |second| subscription("S1", "ACTIVE", second);
    let cancelling = |second| active(second).set("/result/scheduledCancelAt", at(59));
    let bridge = bridge_with([active(5).set("/eventType", "SUBSCRIPTION_PERIOD_CHANGED_NOTIFICATION")]).await;
    assert_eq!(admitted(&bridge, [active(5), active(6), cancelling(4)]).await, [false; 3]);
    assert_eq!(admitted(&bridge, [cancelling(7), active(7), active(8)]).await, [true, false, true]);
    // A subscription's update time may stand still.
    assert_eq!(admitted(&bridge, [cancelling(8)]).await, [true]);
}

#[tokio::test]
async fn what_erasure_removed_is_no_news() {
    let payment = Body::payment("A1");
    let bridge = bridge_with([payment.clone()]).await;
    bridge.caller("").await.ask("Erase", json!({ "entity": "A1" })).await;
    assert_eq!(admitted(&bridge, [payment]).await, [false]);
}

#[tokio::test]
async fn an_unpaid_period_is_asked_about_until_it_is_repaid() {
    let with = |repayments: Value| {
        let period = json!({ "period": "2", "orderStatus": "ORDER_CLOSE", "repaymentDetails": repayments });
        subscription("S1", "ACTIVE", 0).set("/result/paymentDetails", json!([period]))
    };
    let bridge = bridge_with([with(json!([]))]).await;
    let caller = bridge.caller("").await;
    assert_eq!(asked_about(&caller, "may have been repaid").await, ["S1"]);
    let repaid = with(json!([{ "acquiringOrderId": "A23", "orderStatus": "PAY_SUCCESS" }]));
    assert_eq!(admitted(&bridge, [repaid]).await, [true]);
    assert_eq!(asked_about(&caller, "may have been repaid").await, [""; 0]);
}

#[tokio::test]
async fn a_conflict_is_counted_and_asked_about_until_an_answer_confirms_the_status() {
    let histories = ["A1", "A2"].map(|id| [payment(id, "PAY_SUCCESS", 1), payment(id, "PAY_REVERSED", 2)]);
    let bridge = bridge_with(histories.concat()).await;
    let caller = bridge.caller("").await;
    let counts = async |count| {
        let sample = format!("waffo_bridge_conflicts{{account=\"default\",kind=\"payment\"}} {count}\n");
        bridge.get(bridge.admin_addr, "/metrics").await.body.contains(&sample)
    };
    eventually("two conflicts", async || counts(2).await).await;
    assert_eq!(asked_about(&caller, "in conflict").await, ["A1", "A2"]);

    let answers = [payment("A1", "PAY_SUCCESS", 1), payment("A2", "PAY_REVERSED", 2)];
    assert_eq!(admitted(&bridge, answers).await, [true, false]);
    assert_eq!(end_of(&bridge, "A1").await, ("PAY_SUCCESS".into(), false));
    assert_eq!(end_of(&bridge, "A2").await, ("PAY_SUCCESS".into(), true));
    eventually("one conflict", async || counts(1).await).await;
    assert_eq!(asked_about(&caller, "in conflict").await, ["A2"]);
}

#[tokio::test]
async fn with_no_update_time_an_answer_outranks_the_log_and_is_of_the_present_round() {
    let case = |status| chargeback("C1", "A1", status);
    let bridge = bridge_with(["SECOND_CYCLE_RESPONSE_REQUIRED", "CASE_LOST"].map(case)).await;
    assert_eq!(end_of(&bridge, "C1").await, ("SECOND_CYCLE_RESPONSE_REQUIRED".into(), true));
    for status in ["CASE_LOST", "CASE_WON", "UNDER_REVIEW"] {
        assert_eq!(admitted(&bridge, [case(status)]).await, [true]);
        assert_eq!(end_of(&bridge, "C1").await, (status.into(), false));
    }
    // A list leaves out what the inquiry of one case has.
    let (listed, whole) =
        (case("UNDER_REVIEW"), case("UNDER_REVIEW").set("/result/evidence", json!({ "a": "b" })));
    assert_eq!(admitted(&bridge, [whole.clone(), listed, whole]).await, [true, false, false]);
}

#[tokio::test]
async fn a_reconcile_token_keeps_to_its_limits() {
    let bridge = bridge_with([refund("R1", "A1"), chargeback("C1", "", "UNDER_REVIEW")]).await;
    let owner = bridge.close().await;
    let job = owner.grant(json!({ "name": "job", "scopes": ["reconcile"], "kinds": ["chargeback"] })).await;
    assert_eq!(asked_about(&owner, "named by another event").await, ["A1"]);
    assert_eq!(asked_about(&job, "named by another event").await, [""; 0]);
    assert_eq!(asked_about(&job, "still open").await, ["C1"]);
    job.ask("AdmitAnswer", answer(&chargeback("C1", "", "CASE_WON"))).await;
    assert_eq!(
        job.try_ask("AdmitAnswer", answer(&paid("A1"))).await.unwrap_err().code(),
        Code::PermissionDenied
    );
}
