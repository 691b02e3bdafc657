//! `cargo codegen --compare`, run as a person runs it, on small schemas and small documents.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

const PATH: &str = "/api/v1/order/inquiry";
const HEADING: &str = "order, from /api/v1/order/inquiry\n";

#[derive(Debug, PartialEq)]
struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// An event whose payload has `fields` beside its id. Everything gets the description that it needs.
fn event(title: &str, mut fields: Value, has_inquiry: bool) -> String {
    fn describe(schema: &mut Value) {
        let Some(keywords) = schema.as_object_mut() else { return };
        keywords.values_mut().for_each(describe);
        if keywords.contains_key("type") || keywords.contains_key("x-opaque") {
            keywords.insert("description".to_owned(), json!("A value."));
        }
    }
    let kind = title.to_lowercase();
    describe(&mut fields);
    fields["id"] = json!({
        "description": "Its id.", "type": "string", "x-id": {"of": kind, "type": "waffo"}, "x-roles": ["entity-id"],
    });
    let mut event = json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema", "description": "News.", "$ref": "../envelope.json",
        "properties": {
            "eventType": {"const": title},
            "result": {"title": title, "description": "A payload.", "type": "object", "properties": fields},
        },
    });
    if has_inquiry {
        event["x-inquiry"] = json!({"path": format!("/{kind}/inquiry"), "request": {"id": "{id}"}});
    }
    event.to_string()
}

fn run(events: &[String], document: &str) -> Outcome {
    let root = tempfile::tempdir().expect("a temporary folder");
    let write = |file: &str, text: &str| fs::write(root.path().join(file), text).expect("it is written");
    fs::create_dir_all(root.path().join("schemas/events")).expect("the folder is made");
    // This envelope has a field of its own, which no answer has.
    write("schemas/envelope.json", include_str!("cases/containers/schemas/envelope.json"));
    for (index, event) in events.iter().enumerate() {
        write(&format!("schemas/events/{index}.json"), event);
    }
    write("api.json", document);

    let count_files = || walkdir::WalkDir::new(root.path()).into_iter().count();
    let before = count_files();
    let mut command = Command::new(env!("CARGO_BIN_EXE_waffo-codegen"));
    command.current_dir(root.path()).args(["--root", ".", "--compare", "api.json"]);
    let output = command.output().expect("the command starts");
    assert_eq!(count_files(), before, "it writes nothing");
    let text = |bytes| String::from_utf8(bytes).expect("it prints text");
    Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn compare(ours: Value, document: &Value) -> Outcome {
    run(&[event("Order", ours, true)], &document.to_string())
}

fn of(json_type: &str) -> Value {
    json!({"type": json_type})
}

fn object(fields: Value) -> Value {
    json!({"type": "object", "properties": fields})
}

fn titled(title: &str, fields: Value) -> Value {
    json!({"title": title, "type": "object", "properties": fields})
}

fn array(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn named(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

/// A document whose one inquiry answers with `data`.
fn answering(data: Value) -> Value {
    let answer = object(json!({"code": of("string"), "data": data}));
    let operation = json!({"responses": {"200": {"content": {"*/*": {"schema": answer}}}}});
    json!({"openapi": "3.1.0", "paths": {PATH: {"post": operation}}})
}

/// A document whose entity has `fields` beside its id.
fn document(mut fields: Value) -> Value {
    fields["id"] = of("string");
    answering(object(fields))
}

#[track_caller]
fn assert_lists(outcome: &Outcome, code: i32, lines: &[&str]) {
    let lines: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    assert_eq!((outcome.code, &outcome.stdout), (Some(code), &format!("{HEADING}{lines}")), "{outcome:?}");
}

#[test]
fn a_field_that_the_schemas_lack_fails_at_any_depth() {
    let embedded =
        |inner| json!({"type": "string", "contentMediaType": "application/json", "contentSchema": inner});
    let ours = json!({
        "shop": titled("Shop", json!({"old": of("string")})),
        "lines": array(titled("Line", json!({}))),
        "card": embedded(titled("Card", json!({}))),
        "action": embedded(titled("Action", json!({"url": of("string")}))),
        "topups": of("string"),
    });
    let theirs = json!({
        "tip": {"type": "string", "format": "date-time"},
        "shop": object(json!({"tags": array(of("string"))})),
        "lines": array(object(json!({"sku": {}}))),
        "card": embedded(object(json!({"bin": of("string")}))),
        "action": of("string"),
        "topups": array(object(json!({"fee": of("number")}))),
    });
    let outcome = compare(ours, &document(theirs));
    let lines = [
        "schemas lack    /result/card/bin: string",
        "schemas lack    /result/lines/*/sku: any type",
        "schemas lack    /result/shop/tags: array of string",
        "schemas lack    /result/tip: string (date-time)",
        "schemas lack    /result/topups/*/fee: number",
        "type differs    /result/topups: text here, array of object in the document",
        "document lacks  /result/shop/old: text",
    ];
    assert_lists(&outcome, 1, &lines);
    assert!(outcome.stderr.contains("the schemas lack 5 of the document's fields"), "{outcome:?}");
}

#[test]
fn each_type_has_its_like_and_a_difference_does_not_fail() {
    let with = |json_type: &str, format: &str| json!({"type": json_type, "format": format});
    let map = |values| json!({"type": "object", "additionalProperties": values});
    let cases = [
        (of("string"), json!({"type": ["string", "null"]}), json!({"oneOf": [of("string"), of("integer")]})),
        (of("string"), json!(true), with("string", "date-time")),
        (with("string", "date-time"), of("string"), with("string", "date")),
        (with("string", "decimal"), of("string"), of("number")),
        (with("number", "decimal"), of("integer"), of("string")),
        (with("integer", "int32"), of("integer"), with("integer", "int64")),
        (of("boolean"), of("boolean"), of("string")),
        (array(of("string")), array(of("string")), array(of("integer"))),
        (titled("Shop", json!({})), of("object"), of("string")),
        (json!({"x-opaque": true}), array(of("object")), array(object(json!({"now": of("string")})))),
    ];
    for (ours, like, unlike) in cases {
        let against = |theirs| compare(json!({"a": ours}), &document(json!({"a": theirs})));
        assert_lists(&against(like), 0, &["no differences"]);
        let outcome = against(unlike);
        assert!(
            outcome.code == Some(0) && outcome.stdout.contains("type differs    /result/a: "),
            "{outcome:?}"
        );
    }

    let mut ours: Value = serde_json::from_str(&event("Order", json!({"a": of("object")}), true)).unwrap();
    ours["properties"]["result"]["properties"]["a"]["additionalProperties"] = of("string");
    let against = |theirs| run(&[ours.to_string()], &document(json!({"a": theirs})).to_string());
    assert_lists(&against(object(json!({"ink": of("string")}))), 0, &["no differences"]);
    let line = "type differs    /result/a: map of text here, object of integer in the document";
    assert_lists(&against(map(of("integer"))), 0, &[line]);
}

#[test]
fn references_and_compositions_are_followed_without_looping() {
    let mut api = answering(array(named("An%20order~1v1")));
    let response = api["paths"][PATH]["post"]["responses"]["200"].take();
    api["paths"][PATH]["post"]["responses"] = json!({"2XX": {"$ref": "#/components/responses/Ok"}});
    api["components"] = json!({"responses": {"Ok": response}, "schemas": {
        "An order/v1": {"$ref": "#/components/schemas/Base", "properties": {"beside": named("Nest")}},
        "Base": {"properties": {"id": of("string")}, "oneOf": [named("Card"), named("Bank")]},
        "Card": {"allOf": [named("Base"), object(json!({"parent": named("Base")}))]},
        "Bank": {"anyOf": [object(json!({"iban": of("string")})), of("null")]},
        "Nest": array(named("Nest")),
    }});
    let ours = json!({"parent": titled("Parent", json!({"id": of("string"), "iban": of("string")}))});
    let lines = [
        "schemas lack    /result/beside: array of array",
        "schemas lack    /result/iban: string",
        "schemas lack    /result/parent/parent: object",
    ];
    assert_lists(&compare(ours, &api), 1, &lines);
}

#[test]
fn each_version_of_a_path_is_compared_and_uncovered_kinds_are_named() {
    let mut api = document(json!({}));
    let newer = document(json!({"tip": of("string")}))["paths"][PATH].take();
    for path in ["/api/v2/order/inquiry", "/api/v1/wallet/order/inquiry", "/api/v1/prerefund/inquiry"] {
        api["paths"][path] = newer.clone();
    }
    let events = [("Order", true), ("Refund", true), ("Voucher", false)];
    let outcome = run(&events.map(|(title, asks)| event(title, json!({}), asks)), &api.to_string());
    let expected = [
        "order, from /api/v1/order/inquiry",
        "  no differences",
        "order, from /api/v2/order/inquiry",
        "  schemas lack    /result/tip: string",
        "refund is not covered: the document has no /refund/inquiry",
        "voucher is not covered: it has no `x-inquiry`",
    ];
    assert_eq!(Vec::from_iter(outcome.stdout.lines()), expected);
}

#[test]
fn a_document_that_cannot_be_compared_is_an_error() {
    let field = |schema| document(json!({"shop": schema})).to_string();
    let mut looped = answering(named("A"));
    looped["components"] = json!({"schemas": {"A": named("B"), "B": named("A")}});
    let sound = document(json!({})).to_string();
    let cases = [
        (String::new(), "not JSON"),
        ("openapi: 3.1.0\npaths: {}\n".to_owned(), "not JSON (YAML must be converted first)"),
        ("[]".to_owned(), "not an OpenAPI 3 document"),
        (r#"{"swagger": "2.0", "paths": {}}"#.to_owned(), "not an OpenAPI 3 document"),
        (r#"{"openapi": "3.0.3"}"#.to_owned(), "nothing to compare: no path ends in /order/inquiry"),
        (sound.replace("post", "get"), "#/paths/~1api~1v1~1order~1inquiry has no `post`"),
        (sound.replace("200", "404"), "has no `200` or `2XX` or `default`"),
        (sound.replace("data", "body"), "describes no `data`"),
        (answering(of("object")).to_string(), "describes no fields in `data`"),
        (field(named("Gone")), "/properties/shop: there is no `#/components/schemas/Gone`"),
        (field(array(named("Gone"))), "dangling `$ref`"),
        (field(json!({"$ref": "shop.json#/Shop"})), "names another file, `shop.json#/Shop`"),
        (field(json!({"$ref": 7})), "is not text"),
        (field(json!("string")), "/properties/shop is not a schema"),
        (field(json!({"allOf": {}})), "/shop/allOf is not an array"),
        (field(json!({"properties": []})), "/shop/properties is not an object"),
        (looped.to_string(), "leads back to itself"),
    ];
    for (text, expected) in cases {
        let outcome = run(&[event("Order", json!({"shop": of("string")}), true)], &text);
        assert_eq!((outcome.code, outcome.stdout.as_str()), (Some(1), ""), "{text}");
        assert!(outcome.stderr.starts_with("error: api.json: "), "{outcome:?}");
        assert!(outcome.stderr.contains(expected), "no `{expected}` in {outcome:?}");
    }
}

#[test]
fn a_bom_and_crlf_change_nothing() {
    let (events, clean) = ([event("Order", json!({}), true)], format!("{:#}", document(json!({"tip": {}}))));
    let saved = format!("\u{FEFF}{}", clean.replace('\n', "\r\n"));
    assert_lists(&run(&events, &saved), 1, &["schemas lack    /result/tip: any type"]);
}

#[test]
fn the_documents_text_cannot_steer_a_terminal() {
    let (text, shown) = ("\u{1b}[2J\n\u{9b}\u{202e}", r"\u{1b}[2J\n\u{9b}\u{202e}");
    let mut api = document(json!({text: {"type": text, "format": text}}));
    api["paths"] = json!({format!("/{text}/order/inquiry"): api["paths"][PATH]});
    let listed = compare(json!({}), &api).stdout;
    assert_eq!((listed.matches(shown).count(), listed.lines().count()), (4, 2), "{listed}");

    let refused = compare(json!({}), &document(json!({text: named(text)}))).stderr;
    assert_eq!((refused.matches(shown).count(), refused.lines().count()), (2, 1), "{refused}");
}
