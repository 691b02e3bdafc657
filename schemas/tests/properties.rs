//! Seeded mutations of the examples. A failure prints its seed and its body.

mod samples;

use std::collections::{HashMap, HashSet};

use fastrand::Rng;
use serde_json::{Value, json};
use waffo_schemas::{
    Clearance, Decoded, Finding, FindingKind, Kind, canonical, decode, decode_for, encode, erase, facts,
    inspect,
};

const SEEDS: u64 = 1_500;

#[test]
fn every_value_is_in_a_field_or_a_finding() {
    let mut provoked = HashSet::new();
    for_each_mutant(|body, _| {
        let decoded = decode(body.to_string().as_bytes());
        provoked.extend(decoded.findings.iter().map(|finding| finding.kind));
        let mut typed = json!({"eventType": decoded.facts.event_type});
        if let Some(payload) = &decoded.payload {
            typed["result"] = json!(payload);
        }
        let with_values = decoded.findings.iter().filter(|finding| finding.kind != FindingKind::MissingField);
        account_for(
            body,
            &typed,
            "",
            &with_values.map(|finding| (finding.pointer.as_str(), finding)).collect(),
        )
    });
    // All kinds but the three that a `Value` cannot express: repeated keys, damaged text and too many.
    assert_eq!(provoked.len(), 8, "{provoked:?}");
}

#[test]
fn decode_after_encode_changes_nothing() {
    for_each_mutant(|body, _| {
        let Decoded { facts, payload: Some(payload), .. } = decode(body.to_string().as_bytes()) else {
            return Ok(());
        };
        let again = decode(encode(payload_name(&facts), &payload).as_bytes());
        let lossless = |finding: &Finding| {
            matches!(finding.kind, FindingKind::MissingField | FindingKind::UnknownEnumValue)
        };
        ensure(
            again.payload == Some(payload) && again.findings.iter().all(lossless),
            "the round trip differs",
        )
    });
}

#[test]
fn key_order_and_spacing_change_neither_the_canonical_form_nor_the_facts() {
    for_each_mutant(|body, rng| {
        let (compact, respelt) = (body.to_string(), format!("{:#}", shuffled(body, rng)));
        ensure(canonical(compact.as_bytes()) == canonical(respelt.as_bytes()), "the forms differ")?;
        ensure(facts(respelt.as_bytes()) == decode(compact.as_bytes()).facts, "the facts differ")
    });
}

#[test]
fn damaged_bytes_never_panic_or_go_unexplained() {
    let splinters: [&[u8]; 8] = [b"\xFF", b"\\ud83d", b"\\u0000", b"\"", b"\\", b"{", b"0", b"\0"];
    for_each_mutant(|body, rng| {
        let mut bytes = body.to_string().into_bytes();
        let at = rng.usize(..bytes.len());
        bytes.splice(at..at + rng.usize(..2), splinters[rng.usize(..splinters.len())].iter().copied());
        let decoded = decode(&bytes);
        ensure(decoded.facts == facts(&bytes), "the facts differ")?;
        ensure(inspect(&bytes) == (decoded.facts.clone(), decoded.findings.clone()), "inspecting differs")?;
        // The canonical form opens a name that is itself JSON, so only a known name is sure to survive.
        let named = Kind::of_event_type(&decoded.facts.event_type);
        ensure(
            named.is_none() || facts(&canonical(&bytes)).kind == named,
            "the canonical form has another kind",
        )?;
        ensure(decoded.payload.is_some() == decoded.facts.kind.is_some(), "a kind has no payload")?;
        ensure(decoded.payload.is_some() || !decoded.findings.is_empty(), "no payload and no finding")
    });
}

#[test]
fn erasing_leaves_the_status_and_nothing_to_withhold_in_no_more_bytes() {
    for_each_mutant(|body, _| {
        let body = body.to_string();
        let erased = erase(body.as_bytes());
        let (before, left) = (facts(body.as_bytes()), decode(erased.as_bytes()));
        ensure(erased.len() <= body.len(), "it does not fit the row that it replaces")?;
        ensure((left.facts.kind, &left.facts.status) == (before.kind, &before.status), "the facts differ")?;
        let plain = decode_for(erased.as_bytes(), Clearance::default());
        ensure(plain.payload == left.payload, "a personal or secret value is left")
    });
}

fn payload_name(facts: &waffo_schemas::Facts) -> &'static str {
    facts.kind.expect("a payload has a kind").event_types[0]
}

fn ensure(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn for_each_mutant(mut check: impl FnMut(&Value, &mut Rng) -> Result<(), String>) {
    let parse = |(_, text): &(String, String)| serde_json::from_str(text).expect("an example is JSON");
    let examples: Vec<Value> = samples::examples().iter().map(parse).collect();
    for seed in 0..SEEDS {
        let mut rng = Rng::with_seed(seed);
        let mut body = examples[rng.usize(..examples.len())].clone();
        for _ in 0..rng.u8(1..6) {
            mutate(&mut body, &mut rng);
        }
        assert_eq!(check(&body, &mut rng), Ok(()), "seed {seed}: {body}");
    }
}

/// Changes one value at any depth, inside embedded JSON too.
fn mutate(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Object(members) if !members.is_empty() && rng.u8(..20) > 0 => {
            let is_embedded = |child: &Value| child.as_str().is_some_and(|text| text.starts_with("{\""));
            let containers = members
                .iter()
                .filter(|(_, child)| child.is_object() || child.is_array() || is_embedded(child));
            let any = members.keys().nth(rng.usize(..members.len()));
            let deeper = rng.choice(containers.map(|(key, _)| key).collect::<Vec<_>>());
            let key = deeper.filter(|_| rng.u8(..5) < 3).or(any).expect("there is a key").clone();
            match rng.u8(..12) {
                0 => _ = members.remove(&key),
                1 => _ = members.insert(format!("new{}", rng.u8(..)), oddity(rng)),
                _ => mutate(&mut members[&key], rng),
            }
        }
        Value::Array(items) if !items.is_empty() && rng.u8(..8) > 0 => {
            let index = rng.usize(..items.len());
            if rng.bool() { mutate(&mut items[index], rng) } else { items.insert(index, oddity(rng)) }
        }
        Value::String(text) if text.starts_with("{\"") && rng.u8(..4) > 0 => {
            let mut inner = serde_json::from_str(text).expect("embedded JSON is whole");
            mutate(&mut inner, rng);
            *value = if rng.bool() { inner.to_string().into() } else { inner };
        }
        _ => *value = oddity(rng),
    }
}

fn oddity(rng: &mut Rng) -> Value {
    let all = json!([
        null, "", true, 0, -7, 2.5, 4_294_967_296_u64, "12", "1.10", "NOVEL", "UNKNOWN", "null", "{broken", "a\u{0}é😀",
        "2026-06-01T12:00:00.123456+05:30", "2026-13-01T00:00:00Z", [], [1, null], {}, {"key": "value"}, "{\"key\":1}",
    ]);
    rng.choice(all.as_array().expect("a list")).expect("the list has items").clone()
}

fn shuffled(value: &Value, rng: &mut Rng) -> Value {
    match value {
        Value::Object(members) => {
            let mut members: Vec<_> =
                members.iter().map(|(key, child)| (key.clone(), shuffled(child, rng))).collect();
            rng.shuffle(&mut members);
            members.into_iter().collect()
        }
        Value::Array(items) => items.iter().map(|item| shuffled(item, rng)).collect(),
        scalar => scalar.clone(),
    }
}

/// Compares what was sent with what was typed, knowing nothing of the schemas: nothing dropped, nothing invented.
fn account_for(
    sent: &Value,
    typed: &Value,
    pointer: &str,
    findings: &HashMap<&str, &Finding>,
) -> Result<(), String> {
    let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
    if let Some(finding) = findings.get(pointer) {
        ensure(
            parsed(&finding.value_json).as_ref() == Some(sent),
            &format!("{pointer}: the finding has another value"),
        )?;
        let left = match finding.kind {
            FindingKind::UnknownEnumValue => typed == "UNKNOWN",
            FindingKind::UnknownEventType => typed == sent,
            FindingKind::NotANotification => typed.get("result").is_none(),
            _ => typed.is_null() || (pointer == "/result" && *typed == json!({})),
        };
        return ensure(left, &format!("{pointer}: {typed} was invented"));
    }
    let same = match (sent, typed) {
        (Value::Null, _) => typed.is_null() || (pointer == "/result" && *typed == json!({})),
        (Value::String(text), _) if text.is_empty() => {
            return account_for(&Value::Null, typed, pointer, findings);
        }
        (Value::String(text), Value::String(other)) => {
            let time = |text| chrono::DateTime::parse_from_rfc3339(text).ok();
            text == other || time(text).is_some_and(|instant| Some(instant) == time(other))
        }
        (Value::String(text), _) => match parsed(text) {
            Some(inner) => return account_for(&inner, typed, pointer, findings),
            None => false,
        },
        (_, Value::String(text)) => parsed(text).as_ref() == Some(sent),
        (Value::Object(members), _) => {
            for (key, child) in members {
                account_for(child, &typed[key], &format!("{pointer}/{key}"), findings)?;
            }
            let mut kept = typed.as_object().into_iter().flatten();
            kept.all(|(key, child)| members.contains_key(key) || (key == "result" && *child == json!({})))
        }
        (Value::Array(items), _) => {
            let mut kept = typed.as_array().into_iter().flatten();
            for (index, item) in items.iter().enumerate() {
                let pointer = format!("{pointer}/{index}");
                let typed = if findings.contains_key(pointer.as_str()) { None } else { kept.next() };
                account_for(item, typed.unwrap_or(&Value::Null), &pointer, findings)?;
            }
            kept.next().is_none()
        }
        _ => sent == typed,
    };
    ensure(same, &format!("{pointer}: {sent} became {typed}"))
}
