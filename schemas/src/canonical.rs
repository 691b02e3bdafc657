//! One spelling for each content, whatever the schemas say.
//!
//! Event ids are digests of this output, so it is a stored format: any change makes old events look new.

use crate::Facts;
use crate::document::Document;
use crate::envelope::Envelope;
use crate::raw::{FEW_KEYS, Raw, Type};

/// Deeper values are copied as they were sent, which bounds both the stack and the work.
const MAX_DEPTH: usize = 32;

/// The same bytes for two bodies that differ only in white space, key order or the spelling of string escapes,
/// inside embedded JSON too. Bodies that differ in any value, or in the text of a number, give different bytes.
///
/// JSON gives JSON. Anything else, invalid UTF-8 included, is returned as it is.
pub fn canonical(body: &[u8]) -> Vec<u8> {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(body);
    spell(body, Document::parse(&text).as_ref(), damaged)
}

/// What [`facts`](crate::facts()) and [`canonical`] give, for the cost of one parse.
pub fn identify(body: &[u8]) -> (Facts, Vec<u8>) {
    let (text, _, damaged) = encoding_rs::UTF_8.decode(body);
    let document = Document::parse(&text);
    let facts = document.as_ref().map(|document| Facts::of(&Envelope::open(document))).unwrap_or_default();
    (facts, spell(body, document.as_ref(), damaged))
}

fn spell(body: &[u8], document: Option<&Document<'_>>, damaged: bool) -> Vec<u8> {
    let Some(document) = document.filter(|_| !damaged) else { return body.to_vec() };
    let mut out = Vec::with_capacity(body.len());
    write(Raw::root(document), 0, &mut out);
    out
}

fn write(value: Raw<'_>, depth: usize, out: &mut Vec<u8>) {
    match value.json_type() {
        Type::Object if depth < MAX_DEPTH => {
            let mut members = Vec::with_capacity(FEW_KEYS);
            members
                .extend(value.each_pair().map(|(key, value)| (key.wtf8().unwrap_or_default(), key, value)));
            // Stable, so that repeated keys stay in the order that decides which one counts.
            members.sort_by(|(left, ..), (right, ..)| {
                left.first().cmp(&right.first()).then_with(|| left.cmp(right))
            });
            write_list(b"{}", members, out, |(content, key, value), out| {
                write_string(key, &content, out);
                out.push(b':');
                write(value, depth + 1, out);
            });
        }
        Type::Array if depth < MAX_DEPTH => {
            write_list(b"[]", value.items(), out, |item, out| write(item, depth + 1, out))
        }
        Type::String if depth < MAX_DEPTH => {
            let content = value.wtf8().unwrap_or_default();
            match embedded(&content) {
                Some(inner) => {
                    // The space tells this from the same JSON sent bare. Quoting it again would double the
                    // backslashes at every level.
                    out.push(b' ');
                    write(Raw::root(&inner), depth + 1, out);
                }
                None => write_string(value, &content, out),
            }
        }
        _ => out.extend_from_slice(value.json().as_bytes()),
    }
}

/// The object or array that a string holds.
fn embedded(content: &[u8]) -> Option<Document<'_>> {
    content.trim_ascii_start().first().filter(|first| b"{[".contains(first))?;
    Document::parse(std::str::from_utf8(content).ok()?)
}

fn write_list<T>(
    [open, close]: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>),
) {
    out.push(*open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_item(item, out);
    }
    out.push(*close);
}

/// Escapes only what JSON must: quotes, backslashes, control characters and halves of surrogate pairs.
fn write_string(string: Raw<'_>, mut wtf8: &[u8], out: &mut Vec<u8>) {
    if string.unescaped().is_some() {
        return out.extend_from_slice(string.json().as_bytes());
    }
    let escape = |unit: u16, out: &mut Vec<u8>| out.extend_from_slice(format!("\\u{unit:04x}").as_bytes());
    out.push(b'"');
    while let [first, rest @ ..] = wtf8 {
        wtf8 = rest;
        match (*first, rest) {
            (b'"' | b'\\', _) => out.extend_from_slice(&[b'\\', *first]),
            (..0x20, _) => escape(u16::from(*first), out),
            (0xED, [second @ 0xA0..=0xBF, third, rest @ ..]) => {
                escape(0xD000 | (u16::from(second & 0x3F) << 6) | u16::from(third & 0x3F), out);
                wtf8 = rest;
            }
            _ => out.push(*first),
        }
    }
    out.push(b'"');
}
