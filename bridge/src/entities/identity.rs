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

/// Waffo's id within an entity key; empty if the event had none.
pub fn id_in_key(entity_key: &str) -> &str {
    entity_key.splitn(3, '/').nth(2).filter(|id| !id.starts_with(NO_ID)).unwrap_or_default()
}

/// Whether the key holds Waffo's id as it is.
pub fn has_plain_id(entity_key: &str) -> bool {
    let id = id_in_key(entity_key);
    !id.is_empty() && !id.starts_with(DIGESTED)
}
