//! What the annotations say of a body, and what the tables say of a kind.

use serde_json::{Value, json};
use waffo_schemas::{
    Charge, Facts, Id, IdType, Kind, Meaning, PeriodOrder, Rank, SCHEMA_FILES, Tier, facts, locate,
};

fn facts_of(event_type: &str, result: Value) -> Facts {
    facts(json!({"eventType": event_type, "result": result}).to_string().as_bytes())
}

fn waffo_id(of: &'static str, value: &str) -> Option<Id> {
    Some(Id { of, id_type: IdType::Waffo, value: value.to_owned(), secret: false })
}

#[test]
fn a_renewal_names_its_subscription_merchant_and_payer() {
    let facts = facts(include_bytes!("../examples/payment-renewal.json"));
    assert_eq!(facts.entity_id, waffo_id("payment", "A202604010900000006"));
    assert_eq!(facts.ordering_id, waffo_id("subscription", "SC202603010900000001"));
    assert_eq!((facts.status.unwrap(), facts.currency.unwrap()), ("PAY_SUCCESS".into(), "USD".into()));
    assert_eq!((facts.merchant_ids, facts.user_ids), (vec!["1000000001".into()], vec!["user-3310".into()]));
    assert_eq!(facts.update_time.unwrap().to_rfc3339(), "2026-04-01T09:00:24+00:00");
    assert!(facts.ids.iter().any(|id| id.id_type == IdType::Request && id.value == "sub-req-2001"));
    assert!(!facts.in_parent_currency);
}

#[test]
fn a_refund_names_its_payment() {
    let facts =
        facts_of("REFUND_NOTIFICATION", json!({"acquiringRefundOrderId": 17, "acquiringOrderId": "A"}));
    assert_eq!((facts.entity_id, facts.parent_id), (waffo_id("refund", "17"), waffo_id("payment", "A")));
    assert!(facts.in_parent_currency);
}

#[test]
fn a_token_is_a_secret_id() {
    assert!(facts(include_bytes!("../examples/tokenization.json")).entity_id.unwrap().secret);
}

#[test]
fn a_period_has_its_own_status_and_time() {
    let period = json!({"period": "3", "acquiringOrderId": "A", "orderStatus": "INIT", "orderUpdatedAt": "2026-01-01T00:00:00Z"});
    let facts = facts_of("SUBSCRIPTION_STATUS_NOTIFICATION", json!({"paymentDetails": [{}, period]}));
    assert_eq!((facts.status, facts.update_time), (None, None));
    assert_eq!(facts.ids, [waffo_id("payment", "A").unwrap()]);
    let [period] = facts.periods.as_slice() else { panic!("one period has a number") };
    assert_eq!((period.index, period.number, period.status.as_deref()), (1, 3, Some("INIT")));
    assert!(period.update_time.is_some());
}

#[test]
fn a_period_lists_its_top_ups_and_repayments() {
    let period = json!({
        "period": "2",
        "orderStatus": "ORDER_CLOSE",
        "repaymentDetails": [
            {"acquiringOrderId": "A1", "requestId": "first", "orderStatus": "ORDER_CLOSE"},
            {"acquiringOrderId": "", "requestId": "second", "orderStatus": "PAY_SUCCESS"},
        ],
        "topupDetails": [{"topupRequest": "seat", "orderStatus": "NOVEL"}, null, "text", {}],
    });
    let other = json!({"period": "3", "topupDetails": "no list", "repaymentDetails": null});
    let facts = facts_of("SUBSCRIPTION_STATUS_NOTIFICATION", json!({"paymentDetails": [period, other]}));
    let order = |id: Option<&str>, is_repayment, tier| PeriodOrder {
        id: id.map(Into::into),
        is_repayment,
        tier,
        has_known_status: tier != Tier::Open,
        charge: Charge::default(),
    };
    assert_eq!(
        Vec::from_iter(
            facts.periods[0]
                .orders
                .iter()
                .map(|each| PeriodOrder { charge: Charge::default(), ..each.clone() })
        ),
        [
            order(Some("seat"), false, Tier::Open),
            order(None, false, Tier::Open),
            order(Some("A1"), true, Tier::Final),
            order(Some("second"), true, Tier::Overriding),
        ]
    );
    assert_eq!(facts.periods[1].orders, []);
    // An order's status is neither its period's nor the subscription's.
    assert_eq!((facts.periods[0].status.as_deref(), facts.status), (Some("ORDER_CLOSE"), None));
}

#[test]
fn a_case_is_of_the_highest_round_that_its_body_states() {
    for (status, life_cycle, round) in [
        ("CASE_WON", None, None),
        ("CASE_WON", Some("NOVEL"), None),
        ("CASE_WON", Some("FIRST_CYCLE"), Some(1)),
        ("CASE_WON", Some("SECOND_CYCLE"), Some(2)),
        ("ESCALATE_TO_2ND_CYCLE", Some("FIRST_CYCLE"), Some(2)),
        ("SECOND_CYCLE_RESPONSE_REQUIRED", None, Some(2)),
    ] {
        let result = json!({"chargebackStatus": status, "lifeCycle": life_cycle});
        assert_eq!(facts_of("CHARGEBACK_NOTIFICATION", result).round, round, "{status} {life_cycle:?}");
    }
}

#[test]
fn an_unknown_event_still_names_its_merchants() {
    let facts = facts_of("GIFT", json!({"merchantInfo": {"merchantId": "1"}, "merchantId": 2, "mid": "3"}));
    assert_eq!((facts.kind, facts.entity_id), (None, None));
    assert_eq!(facts.merchant_ids, ["1", "2", "3"]);
}

#[test]
fn statuses_rank_by_the_schema() {
    let [payment, payout, subscription] =
        ["payment", "payout", "subscription"].map(|name| Kind::named(name).unwrap());
    assert_eq!(payment.rank("ORDER_CLOSE").tier, Tier::Final);
    assert_eq!(payment.rank("PAY_SUCCESS").tier, Tier::Overriding);
    assert_eq!(payment.rank("NOVEL"), Rank { tier: Tier::Open, position: None });
    assert_eq!(payout.rank("FULL_REVERSED"), Rank { tier: Tier::Overriding, position: Some(1) });
    assert_eq!(payout.rank_sub_status("NOVEL"), Rank { tier: Tier::Overriding, position: None });
    assert_eq!(subscription.rank_period("PAY_SUCCESS").tier, Tier::Overriding);
    assert_eq!(subscription.rank("PAY_SUCCESS").position, None);
    assert!(Kind::named("chargeback").unwrap().recurring && !payment.recurring);
}

#[test]
fn a_pointer_leads_to_the_schema_to_edit() {
    let title = |kind, pointer| {
        let place = locate(kind, pointer)?;
        let (_, text) = SCHEMA_FILES.iter().find(|(file, _)| *file == place.file).unwrap();
        let schema: Value = serde_json::from_str(text).unwrap();
        Some(schema.pointer(place.pointer).unwrap()["title"].as_str().unwrap_or(place.file).to_owned())
    };
    for (kind, pointer, expected) in [
        ("payment", "", Some("envelope.json")),
        ("payment", "/result", Some("Payment")),
        ("payment", "/result/paymentInfo/payMethodResponse", Some("PayMethodResponse")),
        ("subscription", "/result/paymentDetails/*/orderStatus", Some("PeriodStatus")),
        ("payment", "/result/orderAmount", None),
        ("payment", "/result/novel", None),
        ("unknown", "", None),
    ] {
        assert_eq!(title(kind, pointer).as_deref(), expected, "{pointer}");
    }
}

#[test]
fn each_period_and_order_has_its_own_charge() {
    let repayment = json!({"acquiringOrderId": "R", "orderCurrency": "EUR", "repaymentAmount": 7.5});
    let period = json!({"period": "1", "acquiringOrderId": "A", "orderAmount": "2.00", "orderCurrency": "IDR", "repaymentDetails": [repayment]});
    let facts = facts_of(
        "SUBSCRIPTION_STATUS_NOTIFICATION",
        json!({"amount": "9.99", "currency": "USD", "paymentDetails": [period]}),
    );
    let charge = |id: &str, amount: &str, currency: &str| Charge {
        order_id: Some(id.into()),
        request_id: None,
        amount: amount.parse().ok(),
        currency: Some(currency.into()),
    };
    assert_eq!((facts.amount.unwrap().as_str(), facts.currency.as_deref()), ("9.99", Some("USD")));
    assert_eq!(facts.periods[0].charge, charge("A", "2.00", "IDR"));
    assert_eq!(facts.periods[0].orders[0].charge, charge("R", "7.5", "EUR"));
}

#[test]
fn what_cannot_be_money_is_no_amount() {
    for amount in ["-1", "1e999999999", "1,00", &"9".repeat(101)] {
        assert_eq!(facts_of("PAYMENT_NOTIFICATION", json!({"orderAmount": amount})).amount, None, "{amount}");
    }
}

#[test]
fn the_tables_say_what_statuses_mean_and_what_kinds_act_on() {
    let [refund, chargeback] = ["refund", "chargeback"].map(|name| Kind::named(name).unwrap());
    assert!(
        refund.means("ORDER_FULLY_REFUNDED", Meaning::Succeeded)
            && !refund.means("ORDER_REFUND_FAILED", Meaning::Succeeded)
    );
    assert!(
        chargeback.means("ACTION_REQUIRED", Meaning::AwaitsMerchant)
            && !chargeback.means("UNDER_REVIEW", Meaning::AwaitsMerchant)
    );
    assert_eq!(
        [refund.refunds(), refund.disputes(), chargeback.disputes()],
        [Some("payment"), None, Some("payment")]
    );
}
