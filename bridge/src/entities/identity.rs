//! What makes two bodies the same event, and two events the same entity.
//!
//! Everything here is a stored format: a change would make every later repeat look new.

use std::collections::BTreeSet;

use waffo_schemas::{Facts, Id};

use crate::digest::Digest;

/// A longer id is digested, so that every key fits an index.
const LONGEST_PLAIN_ID: usize = 128;
const DIGESTED: &str = "sha256:";
const NO_ID: &str = "event:";

/// A body's facts, and the digest of its content. That is the same for every repeat, and is the id of the
/// first event that has it.
pub fn read(account: &str, body: &[u8]) -> (Facts, Digest) {
    let (facts, canonical) = waffo_schemas::identify(body);
    (facts, Digest::of(&[b"content", account.as_bytes(), &canonical]))
}

/// The id of a body that was seen before and may still be news. `previous` is the event that set the entity's
/// state.
pub fn recurrence(content: Digest, previous: &[u8]) -> Digest {
    Digest::of(&[b"recurrence", &content.0, previous])
}

/// The id of content that was stored as `unknown` before the schemas knew its kind.
pub fn promotion(content: Digest, kind: &str) -> Digest {
    Digest::of(&[b"promotion", &content.0, kind.as_bytes()])
}

/// The id of an inquiry's answer. The same answer can be news again after the entity has moved on.
pub fn answer(content: Digest, revision: u32) -> Digest {
    Digest::of(&[b"answer", &content.0, &revision.to_be_bytes()])
}

pub fn entity_key(account: &str, facts: &Facts, content: Digest) -> String {
    match &facts.entity_id {
        Some(id) => key(account, facts.kind_name(), &id.value, id.secret),
        None => format!("{account}/{}/{NO_ID}{content}", facts.kind_name()),
    }
}

/// The key of the entity that a body refers to, such as a refund's payment.
pub fn linked_key(account: &str, id: &Id) -> String {
    key(account, id.of, &id.value, id.secret)
}

/// The keys that an entity with this id could have.
pub fn possible_keys<'a>(
    accounts: &'a BTreeSet<String>,
    kinds: impl Iterator<Item = &'a str>,
    id: &'a str,
) -> impl Iterator<Item = String> {
    kinds.flat_map(move |kind| {
        accounts.iter().flat_map(move |account| [false, true].map(|secret| key(account, kind, id, secret)))
    })
}

fn key(account: &str, kind: &str, id: &str, secret: bool) -> String {
    if secret || id.len() > LONGEST_PLAIN_ID {
        format!("{account}/{kind}/{DIGESTED}{}", Digest::of(&[b"id", id.as_bytes()]))
    } else {
        format!("{account}/{kind}/{id}")
    }
}

/// The account within an entity key.
pub fn account_in_key(entity_key: &str) -> &str {
    entity_key.split('/').next().unwrap_or_default()
}

/// The name of the kind within an entity key.
pub fn kind_in_key(entity_key: &str) -> &str {
    entity_key.split('/').nth(1).unwrap_or_default()
}

/// Waffo's id within an entity key; empty if the event had none.
pub fn id_in_key(entity_key: &str) -> &str {
    entity_key.splitn(3, '/').nth(2).filter(|id| !id.starts_with(NO_ID)).unwrap_or_default()
}

/// Whether the key holds Waffo's id as it is.
pub fn has_plain_id(entity_key: &str) -> bool {
    let id = id_in_key(entity_key);
    !id.is_empty() && !id.starts_with(DIGESTED)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A body in the store that 0.1.0 wrote, and the id that it has there.
    const BODY: &[u8] = br#"{"eventType":"NOT_YET_KNOWN","result":{"note":"a\u0000b"}}"#;
    const CONTENT: &str = "5c73eec5c2bdf04378d21661b2e680fe";

    fn key_of(event_type: &str, id_key: &str, id: &str) -> String {
        let body = serde_json::json!({ "eventType": event_type, "result": { id_key: id } });
        let (facts, content) = read("shop", body.to_string().as_bytes());
        entity_key("shop", &facts, content)
    }

    fn payment_key(id: &str) -> String {
        key_of("PAYMENT_NOTIFICATION", "acquiringOrderId", id)
    }

    /// Each is the first half of a SHA-256 over parts that have their lengths in front, computed outside Rust.
    #[test]
    fn stored_digests_never_change() {
        let content = read("default", BODY).1;
        assert_eq!(content.to_string(), CONTENT);
        assert_eq!(recurrence(content, &[7; 16]).to_string(), "cfbddacfc82aefb6255dea001fe218be");
        assert_eq!(promotion(content, "payout").to_string(), "6d3ca0a2de7733707426c26d12dffa75");
        assert_eq!(answer(content, 3).to_string(), "71538daac3483dded08c548f2bd64156");
        assert_eq!(
            key_of("TOKENIZATION_NOTIFICATION", "tokenId", "tok_1"),
            "shop/tokenization/sha256:a3841fb4bbee9d9aef44605a81e69d7a"
        );
    }

    #[test]
    fn content_ignores_spelling_but_not_the_account_or_a_value() {
        let id = |account, body: &[u8]| read(account, body).1.to_string();
        assert_eq!(
            id("default", br#" { "result": {"note": "\u0061\u0000b"}, "eventType": "NOT_YET_KNOWN" }"#),
            CONTENT
        );
        assert_ne!(id("sandbox", BODY), CONTENT);
        assert_ne!(id("default", br#"{"eventType":"NOT_YET_KNOWN","result":{"note":"a\u0000c"}}"#), CONTENT);
    }

    #[test]
    fn a_key_is_account_kind_and_id_unless_the_id_is_too_long_for_an_index() {
        assert_eq!(payment_key("A/1"), "shop/payment/A/1");
        assert_eq!(id_in_key("shop/payment/A/1"), "A/1");
        assert!(has_plain_id(&payment_key(&"A".repeat(128))));
        let long = payment_key(&"A".repeat(129));
        assert_eq!(long, "shop/payment/sha256:bd7e90bc20ca42e0fb2a1291508deef8");
        assert!(!has_plain_id(&long));
    }

    #[test]
    fn an_event_with_no_id_is_its_own_entity() {
        let (facts, content) = read("default", BODY);
        let key = entity_key("default", &facts, content);
        assert_eq!(key, format!("default/unknown/event:{CONTENT}"));
        assert_eq!((id_in_key(&key), has_plain_id(&key)), ("", false));
    }

    #[test]
    fn an_id_finds_its_entity_whether_or_not_it_is_secret() {
        let accounts = ["shop".to_owned()].into();
        let keys = Vec::from_iter(possible_keys(&accounts, ["payment", "tokenization"].into_iter(), "X1"));
        assert!(keys.contains(&payment_key("X1")));
        assert!(keys.contains(&key_of("TOKENIZATION_NOTIFICATION", "tokenId", "X1")));
    }
}
