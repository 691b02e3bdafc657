//! Bodies that are just as the schemas describe them.

mod samples;

use serde_json::{Value, json};
use waffo_schemas::{Amount, KINDS, Payload, canonical, decode, encode, types};

#[test]
fn every_example_decodes_with_no_finding_and_encodes_to_the_same_content() {
    for (name, text) in samples::examples() {
        let decoded = decode(text.as_bytes());
        assert_eq!(decoded.findings, [], "{name}");
        assert!(decoded.facts.entity_id.is_some() && decoded.facts.status.is_some(), "{name}");

        let payload = decoded.payload.unwrap();
        assert_eq!(payload.kind_name(), decoded.facts.kind_name());
        let encoded = encode(&decoded.facts.event_type, &payload);
        assert_eq!(decode(encoded.as_bytes()).payload, Some(payload), "{name}");

        // One field may arrive bare or in a string, and the encoder always writes a string.
        let content = |text: &str| {
            String::from_utf8(canonical(text.as_bytes()))
                .unwrap()
                .replace(r#""actFeeAmount":0,"#, r#""actFeeAmount":"0","#)
        };
        assert_eq!(content(&encoded), content(&text), "{name}");
    }
}

#[test]
fn every_event_type_has_an_example() {
    let shown: Vec<_> =
        samples::examples().iter().map(|(_, text)| decode(text.as_bytes()).facts.event_type).collect();
    for event_type in KINDS.iter().flat_map(|kind| kind.event_types) {
        assert!(shown.iter().any(|name| name == event_type), "{event_type} needs a file in schemas/examples");
    }
}

#[test]
fn values_reach_their_typed_fields() {
    let decoded = decode(include_bytes!("../examples/payment-renewal.json"));
    let Some(Payload::Payment(payment)) = decoded.payload else { panic!("not a payment") };
    assert_eq!(payment.order_status, Some(types::OrderStatus::PaySuccess));
    assert_eq!(payment.final_deal_amount.unwrap().as_str(), "144000.00");
    assert_eq!(payment.subscription_info.unwrap().period, Some(2));
    assert_eq!(payment.order_updated_at.unwrap().to_rfc3339(), "2026-04-01T09:00:24+00:00");
    assert_eq!(payment.payment_info.unwrap().pay_method_response.unwrap().exchange_rate.unwrap(), "16000");
}

#[test]
fn a_bare_amount_is_encoded_as_a_number_whenever_json_allows() {
    let body = |amount: &str| {
        let payout = types::Payout { prefund_amount: amount.parse().ok(), ..Default::default() };
        encode("PAYOUT_NOTIFICATION", &Payload::Payout(payout))
    };
    assert_eq!(body("1.10"), r#"{"eventType":"PAYOUT_NOTIFICATION","result":{"prefundAmount":1.10}}"#);
    assert_eq!(
        serde_json::from_str::<Value>(&body("01.10")).unwrap()["result"],
        json!({"prefundAmount": "01.10"})
    );
}

#[test]
fn an_amount_is_only_ever_plain_decimal_text() {
    for text in ["", ".", "1.", ".5", "1.2.3", "-1", "+1", "1e3", "1,000", " 1", "١"] {
        assert!(text.parse::<Amount>().is_err(), "{text}");
        assert!(serde_json::from_value::<Amount>(json!(text)).is_err(), "{text}");
    }
    assert_eq!(format!("{:.2}", "1234.50".parse::<Amount>().unwrap()), "1234.50");
}
