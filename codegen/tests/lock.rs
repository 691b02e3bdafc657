//! As the schemas change, a number keeps its meaning.

mod fixture;

use fixture::{edited, remove, with_fields};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};
use waffo_codegen::{Lock, Model, Sources, print};

const LOCK: &str = include_str!("cases/scalars/expected/numbers.toml");

/// Runs the generator over `sources`, from and to the text of a lock. Gives that and the `.proto`.
fn evolve(lock: &str, sources: &Sources) -> anyhow::Result<(String, String)> {
    let model = Model::read(sources)?;
    let lock = Lock::parse(lock)?.extended(&model)?;
    Ok((lock.to_string(), print::payloads_proto(&model, &lock)))
}

#[track_caller]
fn assert_refused(lock: &str, sources: &Sources, expected: &str) {
    let error = format!("{:#}", evolve(lock, sources).expect_err("the change is refused"));
    assert!(error.contains(expected), "no `{expected}` in:\n{error}");
}

fn with_a_field_and_a_status_in_front() -> Sources {
    with_fields(|fields| {
        let values = fields["status"]["x-known-values"].as_array_mut().expect("values are a list");
        values.insert(0, json!({"value": "HELD", "tier": "open", "description": "Held."}));
        let coupon = json!({"description": "A coupon.", "type": "string"});
        fields.as_object_mut().expect("fields are an object").shift_insert(0, "coupon".to_owned(), coupon);
    })
}

fn order_descriptor(proto: &str) -> anyhow::Result<MessageDescriptor> {
    let scratch = tempfile::tempdir()?;
    std::fs::write(scratch.path().join("payloads.proto"), proto)?;
    let pool =
        DescriptorPool::from_file_descriptor_set(protox::compile(["payloads.proto"], [scratch.path()])?)?;
    Ok(pool.get_message_by_name("waffo.events.v1.Order").expect("the payload is declared"))
}

#[test]
fn additions_take_new_numbers_wherever_they_are_written() {
    let (lock, proto) = evolve(LOCK, &with_a_field_and_a_status_in_front()).unwrap();
    assert!(proto.contains("optional string coupon = 12;"));
    assert!(proto.contains("ORDER_STATUS_HELD = 4;"));
    for entry in LOCK.lines().filter(|line| line.starts_with("locked.")) {
        assert!(lock.contains(entry), "{entry} changed");
    }
}

#[test]
fn an_old_descriptor_reads_new_bytes() {
    let old = order_descriptor(&evolve(LOCK, &edited(|_| {})).unwrap().1).unwrap();
    let new = order_descriptor(&evolve(LOCK, &with_a_field_and_a_status_in_front()).unwrap().1).unwrap();
    let sent = json!({"coupon": "C", "orderId": "O", "status": "ORDER_STATUS_PAID", "price": "1.10"});
    let bytes = DynamicMessage::deserialize(new, sent).unwrap().encode_to_vec();
    let read = serde_json::to_value(DynamicMessage::decode(old, bytes.as_slice()).unwrap()).unwrap();
    assert_eq!(read, json!({"orderId": "O", "status": "ORDER_STATUS_PAID", "price": "1.10"}));
}

#[test]
fn reordering_changes_nothing() {
    let reordered = with_fields(|fields| {
        fields["status"]["x-known-values"].as_array_mut().unwrap().reverse();
        fields.as_object_mut().unwrap().sort_keys();
    });
    assert_eq!(evolve(LOCK, &reordered).unwrap(), evolve(LOCK, &edited(|_| {})).unwrap());
}

#[test]
fn what_is_removed_is_deprecated_and_comes_back_under_its_number() {
    let shrunk = with_fields(|fields| {
        remove(fields, "blob");
        fields["status"]["x-known-values"].as_array_mut().unwrap().pop();
    });
    let (lock, proto) = evolve(LOCK, &shrunk).unwrap();
    assert!(proto.contains("optional string blob = 11 [deprecated = true];"));
    assert!(proto.contains("ORDER_STATUS_PAID = 3 [deprecated = true];"));
    assert_eq!(evolve(&lock, &edited(|_| {})).unwrap(), evolve(LOCK, &edited(|_| {})).unwrap());
}

#[test]
fn a_rename_is_a_new_field_unless_the_names_would_collide() {
    let renamed = |key: &str| with_fields(|fields| fields[key] = remove(fields, "note"));
    let (_, proto) = evolve(LOCK, &renamed("memo")).unwrap();
    assert!(proto.contains("note = 3 [deprecated = true];") && proto.contains("memo = 12;"));
    assert_refused(LOCK, &renamed("Note"), "`Note` collides in generated code with the locked `note`");
}

#[test]
fn a_changed_type_is_refused() {
    let retyped = with_fields(|fields| fields["note"]["format"] = json!("int32"));
    let reason =
        "/note: number 3 is locked, so its type cannot change from `optional string` to `optional int32`";
    assert_refused(LOCK, &retyped, reason);
    assert_refused(LOCK, &retyped, r#"set `"x-version": 2`"#);
}

/// The schemas with the text field `note` given `keywords`.
fn note_with(keywords: Value) -> Sources {
    with_fields(|fields| {
        for (keyword, value) in keywords.as_object().expect("keywords are an object") {
            fields["note"][keyword] = value.clone();
        }
    })
}

fn integer_note() -> Sources {
    note_with(json!({"format": "int32", "x-version": 2}))
}

#[test]
fn a_new_version_of_a_field_has_a_new_name_and_number_each_time() {
    let (lock, proto) = evolve(LOCK, &integer_note()).unwrap();
    assert!(proto.contains("Read `note_v2`.\n  optional string note = 3 [deprecated = true];"), "{proto}");
    assert!(proto.contains("optional int32 note_v2 = 12;"));

    let (_, proto) = evolve(&lock, &note_with(json!({"type": "boolean", "x-version": 3}))).unwrap();
    assert!(proto.contains("Read `note_v3`.\n  optional int32 note_v2 = 12 [deprecated = true];"), "{proto}");
    let order = order_descriptor(&proto).unwrap();
    let numbers =
        ["note", "noteV2", "noteV3"].map(|name| order.get_field_by_json_name(name).unwrap().number());
    assert_eq!(numbers, [3, 12, 13]);
}

#[test]
fn an_earlier_type_comes_back_under_its_number() {
    let (lock, _) = evolve(LOCK, &integer_note()).unwrap();
    let (after, proto) = evolve(&lock, &edited(|_| {})).unwrap();
    assert!(
        proto.contains("optional string note = 3;") && proto.contains("note_v2 = 12 [deprecated = true];")
    );
    assert_eq!(after, lock);
    assert!(evolve(&after, &integer_note()).unwrap().1.contains("optional int32 note_v2 = 12;"));
}

#[test]
fn a_type_and_its_version_only_change_together() {
    assert_refused(LOCK, &note_with(json!({"x-version": 2})), "number 3; to use that, remove `x-version`");
    let (lock, _) = evolve(LOCK, &integer_note()).unwrap();
    for (keywords, advice) in [
        (json!({"x-version": 2}), "number 3; to use that, remove `x-version`"),
        (json!({"format": "int32"}), r#"number 12; to use that, set `"x-version": 2`"#),
        (json!({"format": "int32", "x-version": 3}), r#"number 12; to use that, set `"x-version": 2`"#),
        (json!({"type": "boolean"}), r#"set `"x-version": 3`"#),
        (json!({"type": "boolean", "x-version": 2}), r#"set `"x-version": 3`"#),
    ] {
        assert_refused(&lock, &note_with(keywords), advice);
    }
}

#[test]
fn a_key_of_waffos_never_shares_a_number_with_a_version() {
    let namesake = json!({"description": "Another field.", "type": "string", "format": "int32"});
    let with_namesake = with_fields(|fields| fields["noteV2"] = namesake);
    let (lock, _) = evolve(LOCK, &integer_note()).unwrap();
    assert_refused(&lock, &with_namesake, "`noteV2` is locked to another field, whose key is `note`");
    let (lock, _) = evolve(LOCK, &with_namesake).unwrap();
    assert_refused(&lock, &integer_note(), "`noteV2` is locked to another field, whose key is `noteV2`");
}

#[test]
fn what_keys_stored_entities_cannot_change() {
    let other_id = with_fields(|fields| {
        fields["note"]["x-id"] = fields["orderId"]["x-id"].clone();
        fields["note"]["x-roles"] = remove(&mut fields["orderId"], "x-roles");
    });
    assert_refused(LOCK, &other_id, "the `entity-id` is locked to `orderId`");

    let other_kind = edited(|event| {
        event["properties"]["result"]["title"] = json!("Sale");
        event["properties"]["result"]["properties"]["orderId"]["x-id"]["of"] = json!("sale");
    });
    assert_refused(LOCK, &other_kind, "locked to the kind `order`");
}

#[test]
fn a_lock_that_was_merged_or_edited_badly_is_refused() {
    let sources = edited(|_| {});
    assert_refused(&LOCK.replace("number = 5,", "number = 4,"), &sources, "number 4 is reused");
    assert_refused(&LOCK.replace("number = 5,", "number = 19000,"), &sources, "19000 to 19999");
    assert_refused(&LOCK.replace("next = 12", "next = 11"), &sources, "below `next`");
    assert_refused(&format!("{LOCK}<<<<<<< HEAD\n"), &sources, "numbers.toml is malformed");
}

#[test]
fn numbering_steps_over_the_range_that_protobuf_keeps() {
    let (_, proto) =
        evolve(&LOCK.replace("next = 12", "next = 19000"), &with_a_field_and_a_status_in_front()).unwrap();
    assert!(proto.contains("coupon = 20000;"));
}

#[test]
fn a_build_names_what_is_not_locked() {
    let model = Model::read(&with_a_field_and_a_status_in_front()).unwrap();
    let error = print::conversions(&model, &Lock::parse(LOCK).unwrap()).unwrap_err().to_string();
    assert!(error.contains("/coupon: `coupon` is not in proto/numbers.toml; run `cargo codegen`"), "{error}");
    assert!(error.contains("/x-known-values/0: `HELD` is not in"), "{error}");
}
