//! Every order of arrival ends the same. There are thousands, so these call the rule and not the binary.

use serde_json::json;
use waffo_bridge::entities::identity;
use waffo_bridge::entities::lifecycle::{Annotations, Entity, IncomingEvent};
use waffo_tests::Body;

use crate::fixtures::{at, chargeback, notification, payment, refund, subscription};

fn permutations(count: usize) -> Vec<Vec<usize>> {
    (0..count).fold(vec![vec![]], |orders, item| {
        let insert = |order: Vec<usize>| {
            (0..=order.len()).map(move |place| [&order[..place], &[item], &order[place..]].concat())
        };
        orders.into_iter().flat_map(insert).collect()
    })
}

/// The events of each order of `history`, in which its first body comes twice.
fn every_order(history: &[Body]) -> Vec<(Vec<usize>, Vec<Annotations>)> {
    let bodies: Vec<Vec<u8>> = history.iter().chain(&history[..1]).map(Vec::from).collect();
    let (facts, ids): (Vec<_>, Vec<_>) = bodies.iter().map(|body| identity::read("test", body)).unzip();
    let count = |order: Vec<usize>| {
        let mut entity = Entity::new("test", "key", &facts[order[0]], None);
        let statement = |n: usize| IncomingEvent::new(ids[n], &facts[n], Default::default());
        let events = order.iter().map(|&n| entity.count(statement(n), None)).collect();
        (order, events)
    };
    permutations(bodies.len()).into_iter().map(count).collect()
}

#[track_caller]
fn assert_always_ends(history: &[Body], status: &str, conflict: bool) {
    let is_dated = waffo_schemas::facts(&Vec::from(&history[0])).kind.unwrap().has_update_time;
    let mut last_versions = std::collections::BTreeSet::new();
    for (order, events) in every_order(history) {
        for pair in events.windows(2) {
            assert!(pair[0].version <= pair[1].version, "{order:?}");
            assert!(pair[0].version < pair[1].version || !pair[1].status_changed, "{order:?}");
        }
        last_versions.insert(events[events.len() - 1].version.clone());
        let mut current = "";
        for (revision, event) in (1..).zip(&events) {
            assert_eq!(event.revision, revision);
            assert_eq!(event.status_changed, event.current_status != current, "{order:?}");
            assert!(!(event.stale && event.status_changed), "{order:?}");
            current = &event.current_status;
        }
        assert_eq!((current, events[events.len() - 1].conflict), (status, conflict), "{order:?}");
    }
    assert!(last_versions.len() == 1 || !is_dated, "{last_versions:?}");
}

#[test]
fn the_orders_are_all_there() {
    let orders: std::collections::BTreeSet<_> = permutations(5).into_iter().collect();
    assert_eq!(orders.len(), 120);
}

#[test]
fn a_payment() {
    let state = |status, second| payment("A1", status, second);
    let open = [
        state("AUTHORIZATION_REQUIRED", 1),
        state("PAY_IN_PROGRESS", 1),
        state("AUTHED_WAITING_CAPTURE", 2),
        state("CAPTURE_IN_PROGRESS", 2),
    ];
    let then = |rest: &[Body]| [&open[..], rest].concat();
    assert_always_ends(&open, "CAPTURE_IN_PROGRESS", false);
    assert_always_ends(&then(&[state("PAY_IN_PROGRESS", 3)]), "PAY_IN_PROGRESS", false);
    assert_always_ends(&then(&[state("ORDER_CLOSE", 2)]), "ORDER_CLOSE", false);
    assert_always_ends(&then(&[state("ORDER_CLOSE", 1)]), "ORDER_CLOSE", true);
    assert_always_ends(&[state("PAY_SUCCESS", 2), state("PAY_REVERSED", 4)], "PAY_SUCCESS", true);
    assert_always_ends(&[state("PAY_SUCCESS", 2), state("ON_HOLD", 1)], "PAY_SUCCESS", false);
    let rebuilt_later = [state("PAY_SUCCESS", 2), state("PAY_IN_PROGRESS", 4), state("PAY_SUCCESS", 6)];
    assert_always_ends(&rebuilt_later, "PAY_SUCCESS", true);
    assert_always_ends(&then(&[state("PAY_SUCCESS", 2), state("ORDER_CLOSE", 9)]), "PAY_SUCCESS", true);
}

#[test]
fn unknown_statuses_and_missing_values() {
    let state = |status, second| payment("A1", status, second);
    let (untimed, silent) = (
        state("CAPTURE_IN_PROGRESS", 0).remove("/result/orderUpdatedAt"),
        state("PAY_SUCCESS", 9).remove("/result/orderStatus"),
    );
    let unknown = [state("ON_HOLD_B", 1), state("ON_HOLD_A", 1), untimed, silent];
    assert_always_ends(&unknown, "ON_HOLD_B", false);
    let known = [state("AUTHORIZATION_REQUIRED", 1)];
    assert_always_ends(&[&unknown[..], &known].concat(), "AUTHORIZATION_REQUIRED", false);
}

#[test]
fn a_refund() {
    let state = |status: &str, second| {
        refund("R1", "A1").set("/result/refundStatus", status).set("/result/refundUpdatedAt", at(second))
    };
    let partial = [state("REFUND_IN_PROGRESS", 2), state("ORDER_PARTIALLY_REFUNDED", 2)];
    assert_always_ends(&partial, "ORDER_PARTIALLY_REFUNDED", false);
    let more = [state("ORDER_FULLY_REFUNDED", 2), state("ORDER_REFUND_FAILED", 1)];
    assert_always_ends(&[partial, more].concat(), "ORDER_FULLY_REFUNDED", true);
}

#[test]
fn a_subscription() {
    let state = |status, second| subscription("S1", status, second);
    let active = [
        state("IN_PROGRESS", 1),
        state("AUTHORIZATION_REQUIRED", 1),
        state("ACTIVE", 1),
        state("ACTIVE", 30),
    ];
    assert_always_ends(&active, "ACTIVE", false);
    assert_always_ends(&[&active[..], &[state("USER_CANCELLED", 30)]].concat(), "USER_CANCELLED", false);
    assert_always_ends(&[&active[..], &[state("USER_CANCELLED", 20)]].concat(), "USER_CANCELLED", true);
}

#[test]
fn a_plan_change() {
    let state = |status| {
        let result = json!({"subscriptionId": "S2", "subscriptionChangeStatus": status});
        notification("SUBSCRIPTION_CHANGE_NOTIFICATION", result)
    };
    assert_always_ends(&["IN_PROGRESS", "AUTHORIZATION_REQUIRED", "CLOSED"].map(state), "CLOSED", false);
    assert_always_ends(&["IN_PROGRESS", "SUCCESS", "CLOSED"].map(state), "SUCCESS", true);
}

#[test]
fn a_payout() {
    let state = |status, sub_status, second| {
        let result = json!({"payoutOrderId": "P1", "status": status, "subStatus": sub_status,
            "payoutUpdatedAt": at(second)});
        notification("PAYOUT_NOTIFICATION", result)
    };
    let reversed = [
        state("SUCCESS", "", 9),
        state("IN_PROGRESS", "", 1),
        state("SUCCESS", "PARTIAL_REVERSED", 5),
        state("SUCCESS", "FULL_REVERSED", 5),
    ];
    assert_always_ends(&reversed, "FULL_REVERSED", false);
    assert_always_ends(&[&reversed[..], &[state("FAILURE", "", 2)]].concat(), "FULL_REVERSED", true);
}

#[test]
fn a_chargeback_that_is_decided() {
    let state = |status| chargeback("C1", "A1", status);
    let history = ["ACTION_REQUIRED", "UNDER_REVIEW", "EVIDENCE_REQUIRED", "CASE_WON"];
    assert_always_ends(&history.map(state), "CASE_WON", false);
    assert_always_ends(&["UNDER_REVIEW", "CASE_WON", "CASE_LOST"].map(state), "CASE_LOST", true);
}

#[test]
fn a_chargeback_with_two_rounds() {
    const RESPOND: &str = "SECOND_CYCLE_RESPONSE_REQUIRED";
    let of_no_round = |status| chargeback("C1", "A1", status);
    let first = |status| of_no_round(status).set("/result/lifeCycle", "FIRST_CYCLE");
    let second = |status| of_no_round(status).set("/result/lifeCycle", "SECOND_CYCLE");
    let won = [first("ACTION_REQUIRED"), of_no_round("UNDER_REVIEW"), first("CASE_WON")];
    let then = |rest: &[Body]| [&won[..], rest].concat();
    assert_always_ends(&then(&[second(RESPOND)]), RESPOND, false);
    assert_always_ends(&then(&[of_no_round(RESPOND)]), RESPOND, false);
    assert_always_ends(&then(&[second("ACTION_REQUIRED")]), "ACTION_REQUIRED", false);
    assert_always_ends(&then(&[second(RESPOND), second("CASE_LOST")]), "CASE_LOST", false);
    assert_always_ends(&then(&[first("CASE_LOST"), second("CASE_WON")]), "CASE_WON", true);
    assert_always_ends(&[second(RESPOND), of_no_round("CASE_LOST")], RESPOND, true);
    assert_always_ends(&[second(RESPOND), of_no_round("CASE_LOST"), second("CASE_WON")], "CASE_WON", false);
}

/// Where there is no update time, two open statuses of one round go by arrival, so a history has one for each.
#[test]
fn random_histories_end_the_same_in_every_order() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..150 {
        let mut dated = || {
            let statuses =
                ["PAY_IN_PROGRESS", "AUTHORIZATION_REQUIRED", "ON_HOLD", "ORDER_CLOSE", "PAY_SUCCESS"];
            payment("A1", random.choice(statuses).unwrap(), random.u32(..4))
        };
        let dated = [(); 4].map(|()| dated());
        let mut case = || {
            let status = random.choice(["ACTION_REQUIRED", "CASE_WON", "CASE_LOST"]).unwrap();
            let round = random.choice(["", "FIRST_CYCLE", "SECOND_CYCLE"]).unwrap();
            chargeback("C1", "A1", status).set("/result/lifeCycle", round)
        };
        for history in [dated, [(); 4].map(|()| case())] {
            let end = every_order(&history).remove(0).1.pop().unwrap();
            assert_always_ends(&history, &end.current_status, end.conflict);
        }
    }
}

#[test]
fn between_the_open_statuses_of_a_chargeback_or_token_the_last_to_arrive_wins() {
    let token =
        |status| notification("TOKENIZATION_NOTIFICATION", json!({"tokenId": "T1", "tokenStatus": status}));
    let case = |status| chargeback("C1", "A1", status);
    for history in [["ACTION_REQUIRED", "UNDER_REVIEW"].map(case), ["UNVERIFIED", "VERIFIED"].map(token)] {
        for event in every_order(&history).into_iter().flat_map(|(_, events)| events) {
            assert_ne!(event.status, "");
            assert_eq!((event.current_status, event.stale), (event.status, false));
        }
    }
}
