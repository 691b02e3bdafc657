//! Each mistake in a schema is refused with its file, its pointer and its reason.

mod fixture;

use fixture::{EVENT, edited, remove, with_fields};
use serde_json::{Value, json};
use waffo_codegen::{Model, Sources};

const FIELDS: &str = "events/order.json#/properties/result/properties";
const DIALECT: &str = "https://json-schema.org/draft/2020-12/schema";

fn report(sources: &Sources) -> String {
    Model::read(sources).expect_err("the schemas have a mistake").to_string()
}

#[track_caller]
fn assert_reports(sources: &Sources, expected: &str) {
    let report = report(sources);
    assert!(report.contains(expected), "no `{expected}` in:\n{report}");
}

/// A described text field, with `keywords` laid over it.
fn text_with(keywords: Value) -> Value {
    let mut field = json!({"description": "A field.", "type": "string"});
    for (key, value) in keywords.as_object().expect("keywords are an object") {
        field[key] = value.clone();
    }
    field
}

fn enum_of(values: &[&str]) -> Value {
    let values: Vec<_> =
        values.iter().map(|value| json!({"value": value, "description": "A value."})).collect();
    json!({"title": "Colour", "x-known-values": values})
}

#[test]
fn every_faulty_field_is_reported_in_one_pass() {
    let id = json!({"of": "order", "type": "waffo"});
    let in_round = |round: u32| json!([{"value": "A", "round": round, "description": "A value."}]);
    let cases = [
        (json!({"oneOf": [{"type": "string"}]}), "/oneOf: `oneOf` is not supported on text"),
        (json!({"if": {}, "then": {}}), "/if: `if` is not supported"),
        (json!({"enum": ["A"]}), "/enum: `enum` is not supported on text; list values in `x-known-values`"),
        (json!({"maxLength": 8}), "/maxLength: `maxLength` is not supported"),
        (json!({"format": "email"}), "/format: `format` is not supported"),
        (json!({"type": ["string", "null"]}), ": unsupported construct"),
        (json!({"type": "number"}), ": a number needs a `format`"),
        (json!({"type": "strng"}), "/type: not JSON Schema 2020-12"),
        (json!({"type": "array"}), ": an array needs `items`"),
        (
            json!({"type": "array", "items": {"type": "array", "items": {"type": "string"}}}),
            "/items: an array's",
        ),
        (json!({"type": "object"}), ": missing `title`"),
        (json!({"type": "object", "title": "card info"}), "/title: a title must be UpperCamelCase"),
        (json!({"type": "object", "title": "Option"}), "/title: `Option` is reserved"),
        (json!({"type": "object", "title": "Lack", "required": ["a"]}), "/required: `a` is not a property"),
        (json!({"type": "object", "additionalProperties": true}), "/additionalProperties: a map's values"),
        (json!({"contentMediaType": "text/xml"}), ": `contentMediaType` must be"),
        (json!({"contentSchema": {"type": "string"}}), "/contentSchema: embedded JSON must be"),
        (json!({"$ref": "../absent.json"}), "/$ref: dangling `$ref`"),
        (json!({"$ref": "#/$defs/a"}), "/$ref: a `$ref` must be the relative path of a whole file"),
        (json!({"description": " "}), ": missing `description`"),
        (json!({"x-personnal": true}), "/x-personnal: unknown annotation"),
        (json!({"x-secret": "yes"}), "/x-secret: bad annotation"),
        (json!({"x-roles": ["statsu"]}), "/x-roles/0: bad annotation"),
        (json!({"x-id": {"of": "order"}}), "/x-id: bad annotation"),
        (json!({"x-id": {"of": "ordre", "type": "waffo"}}), ": `x-id` is of `ordre`, which is not a kind"),
        (json!({"x-version": 1}), "/x-version: bad annotation"),
        (json!({"x-roles": ["round"]}), ": the role `round` needs an enum with a `round` on some value"),
        (
            json!({"title": "Unmarked", "x-known-values": in_round(2)}),
            ": a `round` on a value needs the role",
        ),
        (json!({"title": "Late", "x-known-values": in_round(10)}), "/x-known-values/0/round: bad annotation"),
        (json!({"x-roles": ["top-ups"]}), ": the role `top-ups` belongs on a key of a period"),
        (json!({"x-roles": ["money-out"]}), ": the role `money-out` needs the role `amount`"),
        (
            json!({"x-roles": ["fee-status"]}),
            ": the role `fee-status` needs an enum with a value that `means`",
        ),
        (json!({"x-roles": ["fee-currency"], "x-personal": true}), ": every reader sees this in an export"),
        (json!({"x-roles": ["update-time"]}), ": the role `update-time` needs a time"),
        (json!({"x-roles": ["sub-status"]}), ": the role `sub-status` needs an enum with a `tier`"),
        (json!({"x-roles": ["period-number"]}), ": the role `period-number` belongs on a key of a period"),
        (
            json!({"x-id": id, "x-roles": ["entity-id"]}),
            ": in the kind `order`, /result/orderId already has the role",
        ),
    ];
    let sources = with_fields(|fields| {
        for (index, (keywords, _)) in cases.iter().enumerate() {
            fields[format!("field{index}")] = text_with(keywords.clone());
        }
    });
    for (index, (_, expected)) in cases.iter().enumerate() {
        assert_reports(&sources, &format!("{FIELDS}/field{index}{expected}"));
    }
}

#[test]
fn a_periods_orders_need_an_id_and_one_status_each() {
    let id = |id_type| text_with(json!({"x-id": {"of": "order", "type": id_type}}));
    let status = |title| {
        let values = json!([{"value": "PAID", "tier": "final", "description": "Paid."}]);
        text_with(json!({"title": title, "x-known-values": values, "x-roles": ["status"]}))
    };
    let list = |title: &str, roles: &[&str], properties: Value| {
        let item = json!({"title": title, "description": "One.", "type": "object", "properties": properties});
        text_with(json!({"type": "array", "x-roles": roles, "items": item}))
    };
    let with_orders = |roles: &[&str], order: Value| {
        let number = text_with(json!({"format": "int32", "x-roles": ["period-number"]}));
        let period =
            json!({"number": number, "state": status("TermState"), "orders": list("Extra", roles, order)});
        with_fields(|fields| fields["terms"] = list("Term", &["periods"], period))
    };
    let sound = json!({"id": id("request"), "state": status("ExtraState")});
    Model::read(&with_orders(&["repayments"], sound.clone())).unwrap();
    assert_reports(&with_orders(&["repayments", "top-ups"], sound), "not both");
    for order in [json!({"id": id("waffo")}), json!({"id": id("reference"), "state": status("ExtraState")})] {
        assert_reports(
            &with_orders(&["top-ups"], order),
            "the role `top-ups` needs an array of objects, each",
        );
    }
    let twice = json!({"id": id("waffo"), "state": status("ExtraState"), "stage": status("ExtraStage")});
    assert_reports(&with_orders(&["top-ups"], twice), "/orders/*/state already has the role `status`");
}

#[test]
fn keys_that_collide_in_some_language_are_refused() {
    for (key, other) in [("order_id", "orderId"), ("OrderID", "orderId"), ("statusValue", "status")] {
        let sources = with_fields(|fields| fields[key] = text_with(json!({})));
        assert_reports(
            &sources,
            &format!("{FIELDS}/{key}: `{key}` collides in generated code with `{other}`"),
        );
    }
    assert_reports(&with_fields(|fields| fields["a/é"] = text_with(json!({}))), "/a~1é: a key must be ASCII");
}

#[test]
fn enum_values_that_collide_or_are_reserved_are_refused() {
    let values = ["DARK_RED", "darkRed", "UNKNOWN", "Unspecified", "UNRECOGNIZED", "?"];
    let sources = with_fields(|fields| fields["colour"] = text_with(enum_of(&values)));
    for expected in [
        "1/value: `darkRed` collides in generated code with `DARK_RED`",
        "2/value: `UNKNOWN` is reserved",
        "3/value: `Unspecified` is reserved",
        "4/value: `UNRECOGNIZED` is reserved",
        "5/value: a value must be ASCII",
    ] {
        assert_reports(&sources, &format!("{FIELDS}/colour/x-known-values/{expected}"));
    }
}

#[test]
fn a_title_names_one_type() {
    let sources =
        with_fields(|fields| fields["other"] = text_with(json!({"type": "object", "title": "OrderStatus"})));
    assert_reports(
        &sources,
        &format!("{FIELDS}/other/title: `OrderStatus` is also the title of {FIELDS}/status"),
    );
}

#[test]
fn a_schema_that_contains_itself_is_refused() {
    let mut sources = with_fields(|fields| fields["tree"] = json!({"$ref": "../tree.json"}));
    let tree = json!({
        "$schema": DIALECT, "title": "Tree", "description": "A tree.", "type": "object",
        "properties": {"child": {"$ref": "tree.json"}},
    });
    sources.0.insert("tree.json".to_owned(), tree.to_string());
    assert_reports(&sources, "tree.json#: a schema cannot contain itself");
}

#[test]
fn an_event_needs_its_envelope_its_name_and_an_entity_id() {
    assert_reports(&edited(|event| _ = remove(event, "$ref")), "must have a `$ref` to envelope.json");
    assert_reports(
        &edited(|event| _ = remove(&mut event["properties"], "eventType")),
        "an event needs `eventType`",
    );
    assert_reports(
        &with_fields(|fields| _ = remove(&mut fields["orderId"], "x-roles")),
        "the role `entity-id`",
    );
}

#[test]
fn an_annotation_on_the_envelopes_result_is_refused_rather_than_ignored() {
    let mut sources = edited(|_| {});
    let mut envelope: Value = serde_json::from_str(&sources.0["envelope.json"]).unwrap();
    envelope["properties"]["result"]["x-personal"] = json!(true);
    sources.0.insert("envelope.json".to_owned(), envelope.to_string());
    assert_reports(&sources, "envelope.json#/properties/result/x-personal: `x-personal` is not supported");
}

#[test]
fn broken_stray_and_repeated_files_are_all_reported() {
    let mut sources = edited(|_| {});
    let copy = sources.0[EVENT].replace("\"Order", "\"Copy");
    sources.0.insert("events/second.json".to_owned(), copy);
    sources.0.insert("events/torn.json".to_owned(), "{\n\"a\": ".to_owned());
    sources.0.insert("stray.json".to_owned(), "{}".to_owned());
    assert_reports(&sources, "`ORDER` is also the name of");
    assert_reports(&sources, "events/torn.json#: not JSON: EOF while parsing a value at line 2");
    assert_reports(&sources, "stray.json#: no event refers to this file");
    assert_reports(&sources, "stray.json#/$schema: must be");
}
