//! Any bytes decode, and the codec's functions agree with each other about them.

#![no_main]

use waffo_schemas::{
    Clearance, FindingKind, Kind, MAX_FINDINGS, canonical, decode, decode_for, erase, facts,
};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let whole = decode(body);
    assert_eq!(whole.facts, facts(body));
    assert_eq!(whole.payload.is_some(), whole.facts.kind.is_some());
    assert!(!whole.redacted && whole.findings.len() <= MAX_FINDINGS);

    let spelling = canonical(body);
    // The canonical form opens any string that holds JSON, which can change how an unknown name is recognised.
    if let Some(kind) = Kind::of_event_type(&whole.facts.event_type) {
        assert_eq!(facts(&spelling).kind, Some(kind), "another spelling is the same event");
    }
    if whole.payload.is_some() && str::from_utf8(body).is_ok() {
        assert_eq!(canonical(&[body, b" \n"].concat()), spelling, "spacing makes no new event");
    }

    let plain = decode_for(body, Clearance::default());
    assert_eq!(plain.redacted, (&plain.payload, &plain.findings) != (&whole.payload, &whole.findings));
    for finding in &plain.findings {
        assert!(finding.value_json.is_empty() || finding.kind == FindingKind::UnknownEnumValue);
    }

    let erased = erase(body);
    assert!(erased.len() <= encoding_rs::UTF_8.decode(body).0.len(), "it must fit the row it replaces");
    assert_eq!(erase(erased.as_bytes()), erased);
    let left = decode(erased.as_bytes());
    assert_eq!((left.facts.kind, &left.facts.status), (whole.facts.kind, &whole.facts.status));
    assert_eq!(left.facts.periods, whole.facts.periods);
    assert_eq!(left.payload, decode_for(erased.as_bytes(), Clearance::default()).payload);
});
