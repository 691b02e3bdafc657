//! The lifecycle's rules, with the cases and the answers of `docs/consumers.md`.

use serde_json::{Value, json};

use super::{Annotations, Entity, History, IncomingEvent};
use crate::clock::Time;
use crate::entities::identity;

fn body(event_type: &str, result: Value) -> String {
    json!({ "eventType": event_type, "result": result }).to_string()
}

fn at(second: u32) -> String {
    format!("2026-03-01T10:00:{second:02}.000Z")
}

fn payment(status: &str, second: u32) -> String {
    let result = json!({ "acquiringOrderId": "A1", "orderStatus": status, "orderUpdatedAt": at(second) });
    body("PAYMENT_NOTIFICATION", result)
}

fn chargeback(status: &str) -> String {
    body("CHARGEBACK_NOTIFICATION", json!({ "chargebackId": "C1", "chargebackStatus": status }))
}

fn chargeback_in(cycle: &str, status: &str) -> String {
    let result = json!({ "chargebackId": "C1", "chargebackStatus": status, "lifeCycle": cycle });
    body("CHARGEBACK_NOTIFICATION", result)
}

fn subscription(status: &str, second: u32, periods: Value) -> String {
    let result = json!({
        "subscriptionId": "S1", "subscriptionStatus": status, "updatedAt": at(second), "paymentDetails": periods
    });
    body("SUBSCRIPTION_PERIOD_CHANGED_NOTIFICATION", result)
}

fn period(number: u32, status: &str) -> Value {
    json!({ "period": number.to_string(), "orderStatus": status })
}

impl Entity {
    fn receive(&mut self, body: &str, is_answer: bool) -> Annotations {
        let (facts, id) = identity::read("shop", body.as_bytes());
        self.count(IncomingEvent { is_answer, ..IncomingEvent::new(id, &facts, Time::UNIX_EPOCH) }, None)
    }

    fn webhook(&mut self, body: &str) -> Annotations {
        self.receive(body, false)
    }

    fn answer(&mut self, body: &str) -> Annotations {
        self.receive(body, true)
    }

    fn import(&mut self, body: &str, second: Option<i64>) -> Annotations {
        let (facts, id) = identity::read("shop", body.as_bytes());
        let history = Some(History { received_at: second.and_then(Time::from_timestamp_secs) });
        self.count(IncomingEvent { history, ..IncomingEvent::new(id, &facts, Time::UNIX_EPOCH) }, None)
    }

    fn would_repeat_be_news(&self, body: &str) -> bool {
        let (facts, content) = identity::read("shop", body.as_bytes());
        self.recurrence(&facts, content, content).is_some_and(|id| id != content)
    }

    fn changed_periods(&mut self, second: u32, periods: Value) -> Vec<i32> {
        self.webhook(&subscription("ACTIVE", second, periods)).changed_periods
    }
}

fn after<'a>(bodies: impl IntoIterator<Item = &'a String>) -> (Entity, Annotations) {
    let mut entity = Entity::default();
    let last = bodies.into_iter().map(|body| entity.webhook(body)).reduce(|_, later| later);
    (entity, last.unwrap())
}

#[test]
fn the_manuals_payment() {
    let mut entity = Entity::default();
    // The flags are `status_changed`, `stale` and `conflict`.
    for (revision, body, current_status, flags) in [
        (1, payment("ORDER_CLOSE", 2), "ORDER_CLOSE", [true, false, false]),
        (2, payment("PAY_IN_PROGRESS", 1), "ORDER_CLOSE", [false, true, false]),
        (3, payment("PAY_SUCCESS", 3), "PAY_SUCCESS", [true, false, true]),
        (4, payment("PAY_SUCCESS", 3), "PAY_SUCCESS", [false, false, true]),
    ] {
        let event = entity.webhook(&body);
        assert_eq!((event.revision, event.current_status.as_str()), (revision, current_status));
        assert_eq!([event.status_changed, event.stale, event.conflict], flags, "revision {revision}");
    }
}

#[test]
fn two_events_end_the_same_in_either_order() {
    let dated = |status, second| subscription(status, second, json!([]));
    for (one, other, status, conflict) in [
        // Round, then tier, then time, then position in the list.
        (chargeback("CASE_LOST"), chargeback_in("SECOND_CYCLE", "CASE_WON"), "CASE_WON", false),
        (payment("PAY_IN_PROGRESS", 1), payment("ORDER_CLOSE", 1), "ORDER_CLOSE", false),
        (payment("CAPTURE_IN_PROGRESS", 1), payment("PAY_IN_PROGRESS", 2), "PAY_IN_PROGRESS", false),
        (payment("CAPTURE_IN_PROGRESS", 1), payment("PAY_IN_PROGRESS", 1), "CAPTURE_IN_PROGRESS", false),
        // Two outcomes in one round.
        (payment("PAY_SUCCESS", 1), payment("ORDER_CLOSE", 2), "PAY_SUCCESS", true),
        (chargeback("CASE_WON"), chargeback("CASE_LOST"), "CASE_LOST", true),
        // An open or unknown status dated after an outcome, and then before it.
        (dated("USER_CANCELLED", 1), dated("ACTIVE", 2), "USER_CANCELLED", true),
        (dated("USER_CANCELLED", 1), dated("NOVEL", 2), "USER_CANCELLED", true),
        (dated("USER_CANCELLED", 2), dated("ACTIVE", 1), "USER_CANCELLED", false),
        // An outcome while the second round is open, with its round unstated and then stated.
        (chargeback("CASE_WON"), chargeback("ESCALATE_TO_2ND_CYCLE"), "ESCALATE_TO_2ND_CYCLE", true),
        (
            chargeback_in("FIRST_CYCLE", "CASE_WON"),
            chargeback("ESCALATE_TO_2ND_CYCLE"),
            "ESCALATE_TO_2ND_CYCLE",
            false,
        ),
    ] {
        for bodies in [[&one, &other], [&other, &one]] {
            let last = after(bodies).1;
            assert_eq!((last.current_status.as_str(), last.conflict), (status, conflict), "{bodies:?}");
        }
    }
}

#[test]
fn an_unknown_status_with_no_time_conflicts_only_once_the_entity_is_closed() {
    assert!(after(&[chargeback("CASE_WON"), chargeback("NOVEL")]).1.conflict);
    assert!(!after(&[chargeback("NOVEL"), chargeback("CASE_WON")]).1.conflict);
    assert!(!after(&[chargeback("CASE_WON"), chargeback("UNDER_REVIEW")]).1.conflict);
}

#[test]
fn a_payouts_reversal_outranks_its_success_and_is_no_conflict() {
    let payout = |sub_status: Option<&str>| {
        body(
            "PAYOUT_NOTIFICATION",
            json!({ "payoutOrderId": "P1", "status": "SUCCESS", "subStatus": sub_status }),
        )
    };
    let last = after(&[payout(Some("FULL_REVERSED")), payout(None)]).1;
    assert_eq!((last.current_status.as_str(), last.stale, last.conflict), ("FULL_REVERSED", true, false));
}

#[test]
fn only_an_answer_that_agrees_with_the_status_ends_a_conflict() {
    let (mut entity, _) = after(&[payment("ORDER_CLOSE", 1), payment("PAY_SUCCESS", 2)]);
    assert!(entity.webhook(&payment("PAY_SUCCESS", 3)).conflict);
    assert!(entity.answer(&payment("ORDER_CLOSE", 1)).conflict);
    assert!(!entity.answer(&payment("PAY_SUCCESS", 3)).conflict);
    assert!(!entity.webhook(&payment("PAY_SUCCESS", 4)).conflict);
}

#[test]
fn with_no_update_time_an_answer_is_the_present_state_and_the_version_still_rises() {
    let (mut entity, before) = after(&[chargeback("CASE_WON"), chargeback("CASE_LOST")]);
    let event = entity.answer(&chargeback("UNDER_REVIEW"));
    assert_eq!((event.current_status.as_str(), event.conflict), ("UNDER_REVIEW", false));
    assert!(event.version > before.version);
}

#[test]
fn a_repeat_of_any_body_but_the_latest_is_news_while_a_case_is_open() {
    let (action, review) = (chargeback("ACTION_REQUIRED"), chargeback("UNDER_REVIEW"));
    let (mut entity, _) = after([&action, &review]);
    assert!(entity.would_repeat_be_news(&action) && !entity.would_repeat_be_news(&review));
    // The later arrival wins, though it is the earlier in the list.
    assert_eq!(entity.webhook(&action).current_status, "ACTION_REQUIRED");
    entity.webhook(&chargeback("CASE_WON"));
    assert!(!entity.would_repeat_be_news(&action) && !entity.would_repeat_be_news(&review));
}

#[test]
fn nothing_recurs_from_an_earlier_round_or_in_a_kind_with_an_update_time() {
    for bodies in [
        [chargeback("ACTION_REQUIRED"), chargeback("ESCALATE_TO_2ND_CYCLE")],
        [payment("AUTHORIZATION_REQUIRED", 1), payment("PAY_IN_PROGRESS", 2)],
    ] {
        assert!(!after(&bodies).0.would_repeat_be_news(&bodies[0]), "{bodies:?}");
    }
}

#[test]
fn a_period_is_announced_once_for_each_step_up() {
    let mut entity = Entity::default();
    assert_eq!(entity.changed_periods(0, json!([period(1, "PAY_SUCCESS"), period(2, "TO_PAY")])), [1, 2]);
    for (status, is_announced) in [
        ("NEED_RETRY", false),
        ("ORDER_CLOSE", true),
        ("TO_PAY", false),
        ("PAY_SUCCESS", true),
        ("ORDER_CLOSE", false),
        ("PAY_SUCCESS", false),
    ] {
        let changed = entity.changed_periods(1, json!([period(1, "PAY_SUCCESS"), period(2, status)]));
        assert_eq!(changed, Vec::from_iter(is_announced.then_some(2)), "{status}");
    }
}

#[test]
fn a_stale_event_still_announces_its_periods() {
    let late = subscription("ACTIVE", 1, json!([period(1, "PAY_SUCCESS")]));
    let last = after(&[subscription("USER_CANCELLED", 2, json!([])), late]).1;
    assert_eq!((last.stale, last.changed_periods), (true, vec![1]));
}

#[test]
fn each_repayment_announces_its_period_and_one_that_succeeds_pays_it() {
    let mut entity = Entity::default();
    entity.changed_periods(0, json!([period(1, "ORDER_CLOSE")]));
    for (id, status, is_announced, is_unpaid) in [
        ("R1", "ORDER_CLOSE", true, true),
        ("R1", "ORDER_CLOSE", false, true),
        ("R2", "PAY_SUCCESS", true, false),
    ] {
        let mut closed = period(1, "ORDER_CLOSE");
        closed["repaymentDetails"] = json!([{ "acquiringOrderId": id, "orderStatus": status }]);
        assert_eq!(entity.changed_periods(1, json!([closed])) == [1], is_announced, "{id}");
        assert_eq!(entity.has_unpaid_period(), is_unpaid, "{id}");
    }
}

#[test]
fn history_counts_and_announces_nothing_and_concerns_consumers_only_if_it_moves_what_they_hold() {
    let (mut entity, paid) = (Entity::default(), |number| period(number, "PAY_SUCCESS"));
    let old = entity.import(&subscription("ACTIVE", 1, json!([paid(1)])), None);
    assert!(
        !old.status_changed && old.changed_periods.is_empty() && !old.moves_live_entity && !entity.is_live()
    );
    let live = entity.webhook(&subscription("ACTIVE", 2, json!([paid(1), paid(3)])));
    assert_eq!((live.status_changed, live.changed_periods), (false, vec![3]));

    for (status, second, periods, moves) in [
        ("ACTIVE", 2, json!([paid(1)]), false),
        ("ACTIVE", 0, json!([paid(2)]), true),
        ("USER_CANCELLED", 3, json!([]), true),
    ] {
        let told = entity.import(&subscription(status, second, periods), None);
        assert_eq!(
            (told.moves_live_entity, told.status_changed, told.changed_periods),
            (moves, false, vec![])
        );
    }
    assert_eq!(entity.status(), Some("USER_CANCELLED"));
}

#[test]
fn history_closes_a_live_case_but_replaces_neither_its_open_status_nor_waffos_answer() {
    let (mut told, mut asked) = (Entity::default(), Entity::default());
    told.webhook(&chargeback("ACTION_REQUIRED"));
    asked.answer(&chargeback("ACTION_REQUIRED"));
    for status in ["UNDER_REVIEW", "ACTION_REQUIRED", "EVIDENCE_REQUIRED"] {
        assert!(told.import(&chargeback(status), Some(i32::MAX.into())).stale, "{status}");
    }
    assert!(told.import(&chargeback("CASE_WON"), None).moves_live_entity);
    assert!(asked.import(&chargeback("CASE_WON"), None).stale);
}

#[test]
fn between_open_statuses_in_history_the_later_receipt_wins_and_else_the_one_with_a_deadline() {
    for (times, expected) in [([Some(1), Some(2)], "UNDER_REVIEW"), ([None, Some(2)], "ACTION_REQUIRED")] {
        let rows = [("ACTION_REQUIRED", times[0]), ("UNDER_REVIEW", times[1])];
        for order in [rows, [rows[1], rows[0]]] {
            let mut case = Entity::default();
            order.into_iter().for_each(|(status, second)| _ = case.import(&chargeback(status), second));
            assert_eq!(case.status(), Some(expected));
        }
    }
}
