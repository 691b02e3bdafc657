//! JSON that is opened one level at a time.
//!
//! serde_json checks a `RawValue` without recursion and without converting numbers or strings. So any valid
//! text is read however deep it is, a number keeps its spelling, and half a surrogate pair is no error.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

/// The text of one valid JSON value, with no white space around it.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a>(&'a str);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

pub(crate) struct Text<'a> {
    pub text: Cow<'a, str>,
    /// Whether half a surrogate pair was replaced.
    pub damaged: bool,
}

pub(crate) struct Member<'a> {
    pub key: Text<'a>,
    pub raw_key: Raw<'a>,
    pub value: Raw<'a>,
    /// Whether a later member has the same key.
    pub shadowed: bool,
}

impl<'a> Raw<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str::<&RawValue>(text).ok().map(Self::from)
    }

    pub fn json(self) -> &'a str {
        self.0
    }

    pub fn json_type(self) -> Type {
        match self.0.as_bytes().first() {
            Some(b'{') => Type::Object,
            Some(b'[') => Type::Array,
            Some(b'"') => Type::String,
            Some(b't' | b'f') => Type::Boolean,
            Some(b'n') => Type::Null,
            _ => Type::Number,
        }
    }

    /// Waffo says "no value" in both of these ways.
    pub fn is_absent(self) -> bool {
        self.0 == "null" || self.0 == "\"\""
    }

    /// The content of a string as WTF-8, which is UTF-8 that can also hold half a surrogate pair.
    pub fn wtf8(self) -> Option<Cow<'a, [u8]>> {
        match self.unescaped() {
            Some(text) => Some(Cow::Borrowed(text.as_bytes())),
            None => Deserializer::from_str(self.0).deserialize_bytes(Wtf8).ok().map(Cow::Owned),
        }
    }

    /// The content of a string, or the spelling of a number.
    pub fn text(self) -> Option<Text<'a>> {
        let whole = |text| Text { text, damaged: false };
        match (self.json_type(), self.unescaped()) {
            (Type::Number, _) => Some(whole(Cow::Borrowed(self.0))),
            (Type::String, Some(text)) => Some(whole(Cow::Borrowed(text))),
            (Type::String, None) => Some(match String::from_utf8(self.wtf8()?.into_owned()) {
                Ok(text) => whole(Cow::Owned(text)),
                Err(error) => Text { text: Cow::Owned(repair(error.as_bytes())), damaged: true },
            }),
            _ => None,
        }
    }

    /// Empty unless this is an array.
    pub fn items(self) -> impl Iterator<Item = Raw<'a>> {
        serde_json::from_str::<Vec<&RawValue>>(self.0).unwrap_or_default().into_iter().map(Self::from)
    }

    /// Keys and values as they were sent. Empty unless this is an object.
    pub fn pairs(self) -> Vec<(Raw<'a>, Raw<'a>)> {
        Deserializer::from_str(self.0).deserialize_map(Pairs).unwrap_or_default()
    }

    pub fn members(self) -> Vec<Member<'a>> {
        let member = |(raw_key, value): (Raw<'a>, _)| {
            Some(Member { key: raw_key.text()?, raw_key, value, shadowed: false })
        };
        let mut members: Vec<_> = self.pairs().into_iter().filter_map(member).collect();
        let mut later = HashSet::with_capacity(members.len());
        for member in members.iter_mut().rev() {
            member.shadowed = !later.insert(member.key.text.clone());
        }
        members
    }

    /// The content of a string that has no escapes.
    fn unescaped(self) -> Option<&'a str> {
        self.0.strip_prefix('"')?.strip_suffix('"').filter(|text| !text.contains('\\'))
    }
}

impl<'a> From<&'a RawValue> for Raw<'a> {
    fn from(value: &'a RawValue) -> Self {
        Self(value.get())
    }
}

/// The value that counts for `key` among an object's pairs.
pub(crate) fn lookup<'a>(pairs: &[(Raw<'a>, Raw<'a>)], key: &str) -> Option<Raw<'a>> {
    let last = pairs.iter().rfind(|(raw_key, _)| raw_key.text().is_some_and(|found| found.text == key));
    last.map(|(_, value)| *value).filter(|value| !value.is_absent())
}

/// WTF-8 spells a surrogate as three bytes, of which only the first is 0xED.
fn repair(wtf8: &[u8]) -> String {
    let pieces = wtf8.utf8_chunks();
    pieces
        .flat_map(|piece| [piece.valid(), if piece.invalid() == [0xED] { "\u{FFFD}" } else { "" }])
        .collect()
}

struct Wtf8;

impl Visitor<'_> for Wtf8 {
    type Value = Vec<u8>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Vec<u8>, E> {
        Ok(bytes.to_vec())
    }
}

struct Pairs;

impl<'a> Visitor<'a> for Pairs {
    type Value = Vec<(Raw<'a>, Raw<'a>)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut pairs = Vec::new();
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            pairs.push((key.into(), value.into()));
        }
        Ok(pairs)
    }
}
