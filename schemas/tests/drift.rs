//! Bodies that depart from the schemas lose nothing.

use waffo_schemas::FindingKind::{self, *};
use waffo_schemas::{Decoded, MAX_FINDINGS, Payload, decode, types};

fn payment_body(members: &str) -> String {
    format!(
        r#"{{"eventType":"PAYMENT_NOTIFICATION","result":{{"acquiringOrderId":"A1","orderStatus":"PAY_SUCCESS",{members}}}}}"#
    )
}

fn subscription_body(periods: &str) -> String {
    let result =
        format!(r#"{{"subscriptionId":"S1","subscriptionStatus":"ACTIVE","paymentDetails":[{periods}]}}"#);
    format!(r#"{{"eventType":"SUBSCRIPTION_STATUS_NOTIFICATION","result":{result}}}"#)
}

/// Decodes a body that should have exactly these findings.
#[track_caller]
fn decoded(body: impl AsRef<[u8]>, expected: &[(FindingKind, &str, &str)]) -> Decoded {
    let decoded = decode(body.as_ref());
    let found: Vec<_> =
        decoded.findings.iter().map(|f| (f.kind, f.pointer.as_str(), f.value_json.as_str())).collect();
    assert_eq!(found, expected);
    decoded
}

#[track_caller]
fn payment(members: &str, expected: &[(FindingKind, &str, &str)]) -> types::Payment {
    as_payment(decoded(payment_body(members), expected))
}

fn as_payment(decoded: Decoded) -> types::Payment {
    let payment = decoded.payload.and_then(|payload| match payload {
        Payload::Payment(payment) => Some(payment),
        _ => None,
    });
    payment.filter(|payment| payment.acquiring_order_id.as_deref() == Some("A1")).expect("the rest is typed")
}

#[test]
fn an_unknown_field_is_kept_as_it_was_sent() {
    payment(r#""a/b~":{"n": 1.10}"#, &[(UnknownField, "/result/a~1b~0", r#"{"n": 1.10}"#)]);
    payment(r#""":1"#, &[(UnknownField, "/result/", "1")]);

    let members = r#""paymentInfo":{"payMethodResponse":"{\"cardLast4\":\"0042\",\"eci\":\"05\"}"}"#;
    let typed = payment(members, &[(UnknownField, "/result/paymentInfo/payMethodResponse/eci", r#""05""#)]);
    assert_eq!(typed.payment_info.unwrap().pay_method_response.unwrap().card_last4.unwrap(), "0042");

    let body = payment_body(r#""orderAmount":"1""#).replacen('{', r#"{"version":2,"#, 1);
    as_payment(decoded(body, &[(UnknownField, "/version", "2")]));
}

#[test]
fn an_unknown_status_is_unknown_and_keeps_its_spelling() {
    for status in ["ON_HOLD", "UNKNOWN", "pay_success"] {
        let body = payment_body(r#""orderAmount":"1""#).replace("PAY_SUCCESS", status);
        let decoded = decoded(body, &[(UnknownEnumValue, "/result/orderStatus", &format!("\"{status}\""))]);
        assert_eq!(decoded.facts.status.as_deref(), Some(status));
        assert_eq!(as_payment(decoded).order_status, Some(types::OrderStatus::Unknown));
    }
}

#[test]
fn a_value_of_the_wrong_type_is_absent() {
    let typed = payment(
        r#""orderAmount":true,"orderCurrency":["USD"],"userInfo":"u","orderAction":7,"x402Info":{"x402Request":"true"}"#,
        &[
            (WrongType, "/result/orderAmount", "true"),
            (WrongType, "/result/orderCurrency", r#"["USD"]"#),
            (WrongType, "/result/userInfo", r#""u""#),
            (WrongType, "/result/orderAction", "7"),
            (WrongType, "/result/x402Info/x402Request", r#""true""#),
        ],
    );
    assert_eq!((typed.order_amount, typed.order_currency, typed.user_info), (None, None, None));

    let body = payment_body(r#""orderAmount":"1""#).replace(r#""PAY_SUCCESS""#, "{}");
    assert_eq!(as_payment(decoded(body, &[(WrongType, "/result/orderStatus", "{}")])).order_status, None);
}

#[test]
fn amounts_keep_their_text_and_are_never_guessed() {
    for text in ["0", "1.10", "0.000000000000000000001", "123456789012345678901234567890.00"] {
        for sent in [text.to_owned(), format!("\"{text}\"")] {
            assert_eq!(
                payment(&format!(r#""orderAmount":{sent}"#), &[]).order_amount.unwrap().as_str(),
                text
            );
        }
    }
    for sent in [r#""1,000.00""#, r#""-5""#, "1e999", r#""NaN""#] {
        let typed =
            payment(&format!(r#""orderAmount":{sent}"#), &[(WrongFormat, "/result/orderAmount", sent)]);
        assert_eq!(typed.order_amount, None);
    }
}

#[test]
fn integers_come_quoted_or_bare_and_must_fit() {
    let members = |sent: &str| format!(r#""subscriptionInfo":{{"period":{sent}}}"#);
    for sent in ["12", r#""12""#] {
        assert_eq!(payment(&members(sent), &[]).subscription_info.unwrap().period, Some(12));
    }
    for sent in ["2147483648", "1.5", r#""first""#] {
        let typed = payment(&members(sent), &[(WrongFormat, "/result/subscriptionInfo/period", sent)]);
        assert_eq!(typed.subscription_info.unwrap().period, None);
    }
}

#[test]
fn a_time_is_read_if_it_has_a_whole_date_and_an_offset() {
    let rfc_3339 = ["2026-03-01T08:00:00+08:00", "2026-03-01t00:00:00.000z", "2026-03-01 00:00:00-00:00"];
    let from_java = ["2026-03-01T08:00:00.000+0800", "2026-03-01T00:00:00+0000", "2026-02-28T20:30:00-0330"];
    for sent in rfc_3339.into_iter().chain(from_java) {
        let time = payment(&format!(r#""orderUpdatedAt":"{sent}""#), &[]).order_updated_at.unwrap();
        assert_eq!(time.to_rfc3339(), "2026-03-01T00:00:00+00:00");
        let body = payment_body(&format!(r#""orderUpdatedAt":"{sent}""#));
        assert_eq!(waffo_schemas::facts(body.as_bytes()).update_time, Some(time));
        assert!(waffo_schemas::erase(body.as_bytes()).contains(sent), "erasure keeps {sent}");
    }
    let unreadable = [
        r#""2026-03-01T00:00:00""#,
        r#""2026-02-30T00:00:00Z""#,
        r#""26-03-01T00:00:00Z""#,
        r#""2026-03-01T00:00:00+080""#,
        r#""0000-01-01T00:00:00Z""#,
        r#""9999-12-31T23:59:59-01:00""#,
        "1772323200",
    ];
    for sent in unreadable {
        let body = payment_body(&format!(r#""orderUpdatedAt":{sent}"#));
        let decoded = decoded(body, &[(WrongFormat, "/result/orderUpdatedAt", sent)]);
        assert_eq!(decoded.facts.update_time, None);
        assert_eq!(as_payment(decoded).order_updated_at, None);
    }
}

#[test]
fn embedded_json_is_opened_or_reported() {
    for sent in [r#""{\"orderFailedCode\":\"X\"}""#, r#"{"orderFailedCode":"X"}"#] {
        let reason = payment(&format!(r#""orderFailedReason":{sent}"#), &[]).order_failed_reason.unwrap();
        assert_eq!(reason.order_failed_code.unwrap(), "X");
    }
    for sent in [r#""declined""#, r#""{\"orderFailedCode\":""#, r#""[1]""#] {
        let expected = [(BrokenEmbeddedJson, "/result/orderFailedReason", sent)];
        assert_eq!(payment(&format!(r#""orderFailedReason":{sent}"#), &expected).order_failed_reason, None);
    }
}

#[test]
fn ordinary_quirks_are_not_findings() {
    let members = r#""userInfo":null,"orderAmount":"","novel":null,"orderAction":"null","merchantOrderId":10.0,
        "extendInfo":{"cart": [1.50]}"#;
    let typed = payment(members, &[]);
    assert_eq!((typed.user_info, typed.order_amount, typed.order_action), (None, None, None));
    assert_eq!(typed.merchant_order_id.unwrap(), "10.0");
    assert_eq!(typed.extend_info.unwrap(), r#"{"cart": [1.50]}"#);
    as_payment(decoded(format!("\u{FEFF}{}\r\n", payment_body(members)), &[]));
}

#[test]
fn a_missing_id_status_or_result_is_reported() {
    let body = r#"{"eventType":"REFUND_NOTIFICATION","result":{"refundStatus":null}}"#;
    decoded(
        body,
        &[(MissingField, "/result/acquiringRefundOrderId", ""), (MissingField, "/result/refundStatus", "")],
    );

    let empty = Some(Payload::Refund(Default::default()));
    assert_eq!(
        decoded(r#"{"eventType":"REFUND_NOTIFICATION"}"#, &[(MissingField, "/result", "")]).payload,
        empty
    );
    let body = r#"{"eventType":"REFUND_NOTIFICATION","result":[1]}"#;
    assert_eq!(decoded(body, &[(WrongType, "/result", "[1]")]).payload, empty);
}

#[test]
fn faulty_items_leave_the_list_and_pointers_count_as_sent() {
    let decoded = decoded(
        subscription_body(r#"null,{"period":"x"},"",{"period":"2","tip":1}"#),
        &[
            (WrongType, "/result/paymentDetails/0", "null"),
            (WrongFormat, "/result/paymentDetails/1/period", r#""x""#),
            (WrongType, "/result/paymentDetails/2", r#""""#),
            (UnknownField, "/result/paymentDetails/3/tip", "1"),
        ],
    );
    assert_eq!(decoded.findings[3].folded_pointer, "/result/paymentDetails/*/tip");
    let [period] = decoded.facts.periods.as_slice() else { panic!("one period has a number") };
    assert_eq!(decoded.payload.unwrap().periods()[period.index].period, Some(2));
}

#[test]
fn only_array_indexes_are_folded() {
    let body = subscription_body(r#"{"period":"1","7":1,"a/b":2}"#).replace("]}", r#"],"0":3}"#);
    let folded: Vec<_> = decode(body.as_bytes()).findings.into_iter().map(|f| f.folded_pointer).collect();
    assert_eq!(folded, ["/result/paymentDetails/*/7", "/result/paymentDetails/*/a~1b", "/result/0"]);
}

#[test]
fn the_last_of_a_repeated_key_counts() {
    let typed = payment(
        r#""orderAmount":"1","order\u0041mount":"2""#,
        &[(DuplicateKey, "/result/orderAmount", r#""1""#)],
    );
    assert_eq!(typed.order_amount.unwrap().as_str(), "2");
}

#[test]
fn one_bad_character_costs_that_character() {
    assert_eq!(
        payment(r#""orderDescription":"a\u0000\ud83d\ude00""#, &[]).order_description.unwrap(),
        "a\0😀"
    );
    for (sent, read) in
        [(r#""a\ud83d""#, "a�"), (r#""\ude00b""#, "�b"), (r#""\ud83d\ud83d\ude00\n""#, "�😀\n")]
    {
        let expected = [(DamagedText, "/result/orderDescription", sent)];
        assert_eq!(
            payment(&format!(r#""orderDescription":{sent}"#), &expected).order_description.unwrap(),
            read
        );
    }
    payment(
        r#""k\ud83d":1"#,
        &[(DamagedText, "/result/k�", r#""k\ud83d""#), (UnknownField, "/result/k�", "1")],
    );

    let body: Vec<u8> = payment_body(r#""orderDescription":"a#b""#)
        .bytes()
        .map(|byte| if byte == b'#' { 0xFF } else { byte })
        .collect();
    assert_eq!(as_payment(decoded(body, &[(DamagedText, "", "")])).order_description.unwrap(), "a�b");
}

#[test]
fn any_depth_is_read() {
    let deep = format!("{}{}", "[".repeat(200_000), "]".repeat(200_000));
    payment(&format!(r#""deep":{deep}"#), &[(UnknownField, "/result/deep", &deep)]);
    assert_eq!(payment(&format!(r#""extendInfo":{deep}"#), &[]).extend_info.unwrap(), deep);
}

#[test]
fn an_unknown_event_keeps_all_its_keys_in_findings() {
    let body = r#"{"eventType":"GIFT","result":{"giftId":"G"},"at":1}"#;
    let expected = [
        (UnknownEventType, "/eventType", r#""GIFT""#),
        (UnknownField, "/result", r#"{"giftId":"G"}"#),
        (UnknownField, "/at", "1"),
    ];
    let decoded = decoded(body, &expected);
    assert_eq!((decoded.facts.kind_name(), decoded.facts.event_type.as_str()), ("unknown", "GIFT"));
    assert_eq!(decoded.payload, None);
}

#[test]
fn an_unknown_name_with_a_payout_id_is_a_payout() {
    let body = r#"{"eventType":"PAID_OUT","result":{"payoutOrderId":"P","status":"SUCCESS"}}"#;
    let decoded = decoded(body, &[(UnknownEventType, "/eventType", r#""PAID_OUT""#)]);
    assert_eq!(decoded.payload.unwrap().kind_name(), "payout");
}

#[test]
fn bytes_that_are_no_notification_are_one_finding() {
    for json in ["[1]", "null", "{}", r#"{"eventType":7}"#] {
        assert_eq!(decoded(json, &[(NotANotification, "", json)]).payload, None);
    }
    decoded("", &[(NotANotification, "", r#""""#)]);
    decoded("{\"a\":", &[(NotANotification, "", r#""{\"a\":""#)]);
}

#[test]
fn past_the_limit_one_finding_holds_the_whole_body() {
    let body = |count| subscription_body(&vec![r#"{"period":"1","tip":1}"#; count].join(","));
    assert_eq!(decode(body(MAX_FINDINGS).as_bytes()).findings.len(), MAX_FINDINGS);
    for count in [MAX_FINDINGS + 1, 45_000] {
        let body = body(count);
        let decoded = decoded(&body, &[(TooMany, "", &body)]);
        assert_eq!((decoded.payload.unwrap().periods().len(), decoded.facts.periods.len()), (count, count));
    }
}
