//! A cursor has one spelling, and any other text is an error.

#![no_main]
#![allow(dead_code)]

#[path = "../../bridge/src/log/cursor.rs"]
mod cursor;

// Stand-ins for a cursor's error and its two numbers, whose own modules need the rest of the bridge.
mod error {
    #[derive(Debug, PartialEq)]
    pub enum Error {
        MalformedCursor,
    }
    pub type Result<T> = std::result::Result<T, Error>;
}
mod db {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct LogId(pub i64);
}
mod position {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Seq(pub i64);
}

use cursor::Cursor;
use error::Error;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = str::from_utf8(bytes) else { return };
    match text.parse::<Cursor>() {
        Ok(cursor) => {
            assert!(cursor.seq.0 >= 0 && cursor.to_string() == text);
            let mut shortened = (0..text.len()).map(|length| text[..length].parse::<Cursor>());
            assert!(shortened.all(|parsed| parsed.is_err()), "a cursor cut short names no other place");
        }
        Err(error) => assert_eq!(error, Error::MalformedCursor),
    }
});
