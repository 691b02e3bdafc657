//! A cursor has one spelling, and any other text is an error.

#![no_main]
#![allow(dead_code)]

#[path = "../../bridge/src/store"]
mod store {
    pub mod cursor;
    pub mod error;
    mod settings;
    #[allow(unused_imports)]
    mod sql;
}

#[path = "../../bridge/src/rules"]
mod rules {
    pub mod identity;
}

mod clock {
    pub type Micros = i64;
}

use store::cursor::Cursor;
use store::error::Error;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = str::from_utf8(bytes) else { return };
    match text.parse::<Cursor>() {
        Ok(cursor) => {
            assert!(cursor.seq >= 0 && cursor.to_string() == text);
            let mut shortened = (0..text.len()).map(|length| text[..length].parse::<Cursor>());
            assert!(shortened.all(|parsed| parsed.is_err()), "a cursor cut short names no other place");
        }
        Err(error) => assert_eq!(error, Error::MalformedCursor),
    }
});
