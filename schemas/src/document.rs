//! Finds where each value of a JSON text lies, once.
//!
//! serde_json checks the text, without recursion and without converting numbers or strings. So any valid
//! text is read however deep it is, a number keeps its spelling, and half a surrogate pair is no error. But
//! it would scan a value again at each level of nesting, and that was most of the cost of decoding.

use serde::de::IgnoredAny;

/// Nothing looks this deep, and spans for what lies deeper would let 8 MiB of brackets take 100 MB.
const DEEPEST: usize = 64;

pub(crate) struct Document<'a> {
    pub text: &'a str,
    /// Every value and key down to [`DEEPEST`], in the order of the text. Never empty.
    pub spans: Vec<Span>,
}

#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
    /// How many spans follow that lie within this one.
    pub inner: u32,
    /// Its first byte, which tells its type.
    pub first: u8,
    /// For a string: whether it has a backslash.
    pub escaped: bool,
}

impl<'a> Document<'a> {
    /// `None` unless `text` is valid JSON of under 4 GiB.
    pub fn parse(text: &'a str) -> Option<Self> {
        u32::try_from(text.len()).ok()?;
        serde_json::from_str::<IgnoredAny>(text).ok()?;
        let (bytes, mut at) = (text.as_bytes(), 0);
        let (mut spans, mut unclosed) = (Vec::<Span>::with_capacity(text.len() / 12), Vec::new());
        let mut depth = 0;
        while let Some(&first) = bytes.get(at) {
            let (start, mut escaped) = (at, false);
            let too_deep = depth > DEEPEST;
            at += 1;
            match first {
                b',' | b':' | b' ' | b'\t' | b'\r' | b'\n' => continue,
                b'}' | b']' => {
                    depth -= 1;
                    if depth <= DEEPEST {
                        let (index, last) = (unclosed.pop()?, spans.len() - 1);
                        spans[index] = Span { end: at as u32, inner: (last - index) as u32, ..spans[index] };
                    }
                    continue;
                }
                b'{' | b'[' => {
                    depth += 1;
                    unclosed.extend((!too_deep).then_some(spans.len()));
                }
                b'"' => loop {
                    at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                    if bytes[at - 1] == b'"' {
                        break;
                    }
                    (at, escaped) = (at + 1, true);
                },
                _ => at += bytes[at..].iter().take_while(|byte| !b",}] \t\r\n".contains(byte)).count(),
            }
            if !too_deep {
                spans.push(Span { start: start as u32, end: at as u32, inner: 0, first, escaped });
            }
        }
        Some(Self { text, spans })
    }
}
