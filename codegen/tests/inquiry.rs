//! Each mistake in an `x-inquiry` is refused with its file, its pointer and its reason.

#[allow(dead_code)]
mod fixture;

use fixture::{EVENT, edited};
use serde_json::{Value, json};
use waffo_codegen::{Model, Sources, print};

/// The case, with more fields to point to and with `parts` laid over its inquiry.
fn with_parts(parts: &Value) -> Sources {
    let text = json!({"description": "Text.", "type": "string"});
    let object = |title: &str| json!({"title": title, "description": "An object.", "type": "object", "properties": {"name": text}});
    edited(|event| {
        let fields = &mut event["properties"]["result"]["properties"];
        fields["requestId"] = text.clone();
        fields["requestId"]["x-id"] = json!({"of": "order", "type": "request"});
        fields["shop"] = object("Shop");
        fields["buyer"] = object("Buyer");
        fields["buyer"]["x-secret"] = json!(true);
        fields["lines"] = json!({"description": "Lines.", "type": "array", "items": object("Line")});
        fields["card"] = text.clone();
        fields["card"]["contentMediaType"] = json!("application/json");
        fields["card"]["contentSchema"] = object("Card");
        fields["reversal"] = json!({
            "title": "Reversal", "description": "A sub-status.", "type": "string", "x-roles": ["sub-status"],
            "x-known-values": [{"value": "PARTLY", "tier": "overriding", "description": "In part."}],
        });
        for (key, value) in parts.as_object().expect("parts are an object") {
            event["x-inquiry"][key] = value.clone();
        }
    })
}

#[test]
fn every_faulty_part_is_reported_at_its_place() {
    let sending = |value: Value| json!({"request": {"orderId": "{id}", "a": value}});
    let list = |path: &str, request: Value| json!({"list": {"path": path, "request": request, "items": "orders", "pages": "pages"}});
    let cases = [
        (json!({"steady": ["NEW", "NWE"]}), "/steady/1: `NWE` is no status of `order`"),
        (json!({"steady": ["PAID"]}), "/steady/0: `PAID` is settled"),
        (json!({"steady": ["PARTLY"]}), "/steady/0: `PARTLY` is settled"),
        (json!({"steady": "NEW"}), "/steady: bad annotation"),
        (json!({"stedy": ["NEW"]}), ": bad annotation"),
        (json!({"reversible": ["NEW"]}), "/reversible/0: `NEW` is open"),
        (json!({"reversible": ["paid"]}), "/reversible/0: `paid` is no status"),
        (json!({"request": {"shop": "{merchant}"}}), "/request: the request must name its entity"),
        (json!({"request": {"requestId": "{id}"}}), "/request/requestId: `{id}` belongs at the top"),
        (json!({"request": {"a": {"orderId": "{id}"}}}), "/request/a/orderId: `{id}` belongs at the top"),
        (sending(json!("{page}")), "/request/a: `{page}` has no value here"),
        (sending(json!("no-{id}")), "/request/a: a placeholder must be the whole string"),
        (sending(json!(["{id}"])), "/request/a: a request holds only"),
        (sending(json!(1.5)), "/request/a: a request holds only"),
        (sending(json!({"b": "{/result/nope}"})), "/request/a/b: `/result/nope` points to no field"),
        (sending(json!("{/result/quantity}")), "/request/a: /result/quantity must be text"),
        (sending(json!("{/result/lines/*/name}")), "/request/a: /result/lines/*/name is inside an array"),
        (
            sending(json!("{/result/card/name}")),
            "/request/a: /result/card/name is inside an array or embedded",
        ),
        (sending(json!("{/result/note}")), "/request/a: /result/note is personal or secret"),
        (sending(json!("{/result/buyer/name}")), "/request/a: /result/buyer/name is personal or secret"),
        (json!({"by-request-id": {}}), "/by-request-id: the request needs `{id}`"),
        (json!({"by-request-id": {"orderId": "{id}"}}), "/by-request-id/orderId: `{id}` belongs at the top"),
        (
            json!({"by-request-id": {"a": "{/result/orderId}"}}),
            "/by-request-id/a: `{/result/orderId}` has no",
        ),
        (list("/all", json!({"a": "{start}", "b": "{end}"})), "/list/request: the request needs `{page}`"),
        (list("/all", json!({"a": "{id}"})), "/list/request/a: `{id}` has no value here"),
        (list("/order/inquiry", json!({})), "/list/path: `/order/inquiry` is also the path of"),
    ];
    for (parts, expected) in cases {
        let report = Model::read(&with_parts(&parts)).expect_err(expected).to_string();
        assert!(report.contains(&format!("{EVENT}#/x-inquiry{expected}")), "no `{expected}` in:\n{report}");
    }
}

#[test]
fn pointers_request_ids_and_sub_statuses_reach_the_tables() {
    let parts = json!({
        "request": {"shop": {"name": "{/result/shop/name}"}},
        "by-request-id": {"requestId": "{id}"},
        "reversible": ["PAID", "PARTLY"],
    });
    let tables = print::tables(&Model::read(&with_parts(&parts)).unwrap()).unwrap();
    for expected in [
        r#"("name", Slot::Placeholder("/result/shop/name"))"#,
        r#"("requestId", Slot::Placeholder("id"))"#,
        r#"reversible: &["PAID", "PARTLY"]"#,
    ] {
        assert!(tables.contains(expected), "no `{expected}` in:\n{tables}");
    }
}

#[test]
fn a_kind_has_one_inquiry() {
    let mut sources = Sources::load("tests/cases/containers/schemas".as_ref()).unwrap();
    for file in ["events/plan-renewed.json", "events/plan-started.json"] {
        let mut event: Value = serde_json::from_str(&sources.0[file]).unwrap();
        event["x-inquiry"] = json!({"path": "/plan/inquiry", "request": {"planId": "{id}"}});
        sources.0.insert(file.to_owned(), event.to_string());
    }
    let report = Model::read(&sources).unwrap_err().to_string();
    let expected = "events/plan-started.json#/x-inquiry: the kind `plan` already has an inquiry, \
                    at events/plan-renewed.json#/x-inquiry";
    assert!(report.contains(expected), "{report}");
}
