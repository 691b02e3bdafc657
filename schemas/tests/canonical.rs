//! Which bodies are the same event.

use std::collections::HashSet;

use waffo_schemas::{canonical, facts, identify};

/// Stored event ids are digests of this form. If this test fails, change the code and not the test.
#[test]
fn the_stored_form_is_pinned() {
    let body = r#" { "z": [1.10, -0, 1E3, true, null, ""], "\u0061": "é\/\"\\\n\ud83d\ude00\udc00",
        "m": " { \"y\": \"[ 1 ]\", \"x\": {} }", "d": 2, "d": 1, "t": "{no" } "#;
    let form = r#"{"a":"é/\"\\\u000a😀\udc00","d":2,"d":1,"m": {"x":{},"y": [1]},"t":"{no","z":[1.10,-0,1E3,true,null,""]}"#;
    assert_eq!(String::from_utf8(canonical(body.as_bytes())).unwrap(), form);

    let nested = |gap: &str| format!("{}[ 1 ]{}", format!("[{gap}").repeat(32), "]".repeat(32));
    assert_eq!(canonical(nested(" ").as_bytes()), nested("").as_bytes());
}

#[test]
fn identify_gives_what_facts_and_canonical_give() {
    let payment = include_bytes!("../examples/payment.json");
    let damaged = b"{\"eventType\": \"PAYMENT_NOTIFICATION\", \"result\": {\"acquiringOrderId\": \"\xff\"}}";
    for body in [&payment[..], damaged, b"not JSON", b""] {
        assert_eq!(identify(body), (facts(body), canonical(body)));
    }
    assert!(identify(damaged).0.entity_id.is_some());
}

#[test]
fn spelling_does_not_count() {
    let plain = canonical(r#"{"a":"é","b":"{\"x\":1,\"y\":2}"}"#.as_bytes());
    let respelt = "\u{FEFF}{\r\n \"b\": \"{ \\u0022y\\\": 2, \\\"x\\\": 1 }\",\t\"a\": \"\\u00E9\" }\n";
    assert_eq!(canonical(respelt.as_bytes()), plain);
}

#[test]
fn any_difference_in_a_value_counts() {
    let values: &[&[u8]] = &[
        b"1",
        b"1.0",
        br#""1""#,
        b"null",
        br#""""#,
        br#""null""#,
        b"[1,2]",
        b"[2,1]",
        br#""[1,2]""#,
        br#""a b""#,
        br#""a  b""#,
        br#""\ud83d""#,
        br#""\ud83e""#,
        br#""\\ud83d""#,
        br#""\ufffd""#,
        b"\"\xFE\"",
        b"\"\xFF\"",
        br#"{"k":2}"#,
        br#"{"k":1,"k":2}"#,
        br#"{"k":2,"k":1}"#,
        br#"{"k":0,"k":2}"#,
        br#"{"\ud83d":0}"#,
        br#"{"\ud83e":0}"#,
    ];
    let forms: HashSet<_> =
        values.iter().map(|value| canonical(&[br#"{"v":"#, *value, b"}"].concat())).collect();
    assert_eq!(forms.len(), values.len());
}

#[test]
fn what_is_not_json_is_its_own_form() {
    for body in [&b""[..], b" hello ", b"{\"a\": ", b"\xFF"] {
        assert_eq!(canonical(body), body);
    }
}

#[test]
fn nesting_costs_neither_stack_nor_size() {
    let deep = format!("{}{}", "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(canonical(deep.as_bytes()), deep.as_bytes());

    let embed = |inner: String| format!("[\"{}\"]", inner.replace('\\', "\\u005c").replace('"', "\\u0022"));
    let onion = (0..100).fold("[]".to_owned(), |inner, _| embed(inner));
    assert!(canonical(onion.as_bytes()).len() <= onion.len());
}
