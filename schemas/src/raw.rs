//! JSON values as they were sent, converted only when asked.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::{Deserializer as _, Visitor};
use serde_json::Deserializer;

use crate::document::{Document, Span};

/// Up to this many keys, comparing each with the rest is quicker than hashing them.
pub(crate) const FEW_KEYS: usize = 32;

/// One value of a [`Document`].
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a> {
    document: &'a Document<'a>,
    index: usize,
}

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
    pub fn root(document: &'a Document<'a>) -> Self {
        Self { document, index: 0 }
    }

    /// Its text, with no white space around it.
    pub fn json(self) -> &'a str {
        &self.document.text[self.span().start as usize..self.span().end as usize]
    }

    pub fn json_type(self) -> Type {
        match self.span().first {
            b'{' => Type::Object,
            b'[' => Type::Array,
            b'"' => Type::String,
            b't' | b'f' => Type::Boolean,
            b'n' => Type::Null,
            _ => Type::Number,
        }
    }

    /// Waffo says "no value" in both of these ways.
    pub fn is_absent(self) -> bool {
        self.json_type() == Type::Null || self.unescaped() == Some("")
    }

    /// The content of a string as WTF-8, which is UTF-8 that can also hold half a surrogate pair.
    pub fn wtf8(self) -> Option<Cow<'a, [u8]>> {
        match self.unescaped() {
            Some(text) => Some(Cow::Borrowed(text.as_bytes())),
            None => Deserializer::from_str(self.json()).deserialize_bytes(Wtf8).ok().map(Cow::Owned),
        }
    }

    /// The content of a string, or the spelling of a number.
    pub fn text(self) -> Option<Text<'a>> {
        let whole = |text| Text { text, damaged: false };
        match (self.json_type(), self.unescaped()) {
            (Type::Number, _) => Some(whole(Cow::Borrowed(self.json()))),
            (Type::String, Some(text)) => Some(whole(Cow::Borrowed(text))),
            (Type::String, None) => Some(match String::from_utf8(self.wtf8()?.into_owned()) {
                Ok(text) => whole(Cow::Owned(text)),
                Err(error) => Text { text: Cow::Owned(repair(error.as_bytes())), damaged: true },
            }),
            _ => None,
        }
    }

    /// Reads the JSON that this string holds. Any other value is read as it is.
    pub fn opened<T>(self, read: impl FnOnce(Raw<'_>) -> T) -> T {
        let string = self.text();
        let opened = string.as_ref().and_then(|string| Document::parse(&string.text));
        read(opened.as_ref().map_or(self, Raw::root))
    }

    /// Empty unless this is an array.
    pub fn items(self) -> impl Iterator<Item = Raw<'a>> {
        self.children(Type::Array)
    }

    /// Keys and values as they were sent. Empty unless this is an object.
    pub fn pairs(self) -> Vec<(Raw<'a>, Raw<'a>)> {
        let mut pairs = Vec::with_capacity(FEW_KEYS);
        pairs.extend(self.each_pair());
        pairs
    }

    /// Like [`pairs`](Self::pairs), for one pass.
    pub fn each_pair(self) -> impl Iterator<Item = (Raw<'a>, Raw<'a>)> {
        let mut children = self.children(Type::Object);
        std::iter::from_fn(move || children.next().zip(children.next()))
    }

    pub fn members(self) -> Vec<Member<'a>> {
        let member = |(raw_key, value): (Raw<'a>, _)| {
            Some(Member { key: raw_key.text()?, raw_key, value, shadowed: false })
        };
        let mut members = Vec::with_capacity(FEW_KEYS);
        members.extend(self.each_pair().filter_map(member));
        let is_repeated =
            |index: usize| members[..index].iter().any(|earlier| earlier.key.text == members[index].key.text);
        if members.len() > FEW_KEYS || (0..members.len()).any(is_repeated) {
            let mut later = HashSet::with_capacity(members.len());
            for member in members.iter_mut().rev() {
                member.shadowed = !later.insert(member.key.text.clone());
            }
        }
        members
    }

    /// The content of a string that has no escapes.
    pub fn unescaped(self) -> Option<&'a str> {
        let Span { start, end, first: b'"', escaped: false, .. } = self.span() else { return None };
        self.document.text.get(start as usize + 1..end as usize - 1)
    }

    fn span(self) -> Span {
        self.document.spans[self.index]
    }

    /// Empty unless this is a `container`. An object's keys and values alternate.
    fn children(self, container: Type) -> impl Iterator<Item = Raw<'a>> {
        let last = self.index + if self.json_type() == container { self.span().inner as usize } else { 0 };
        let child = move |index| (index <= last).then_some(Self { index, ..self });
        std::iter::successors(child(self.index + 1), move |previous| {
            child(previous.index + 1 + previous.span().inner as usize)
        })
    }
}

/// The value that counts for `key` among an object's pairs.
pub(crate) fn lookup<'a>(pairs: &[(Raw<'a>, Raw<'a>)], key: &str) -> Option<Raw<'a>> {
    let is_key = |raw: Raw<'_>| {
        raw.unescaped()
            .map_or_else(|| raw.text().is_some_and(|found| found.text == key), |found| found == key)
    };
    let last = pairs.iter().rfind(|(raw_key, _)| is_key(*raw_key));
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
