//! Any text is a usable key or an error, and never both kinds of key.

#![no_main]

#[allow(dead_code)]
#[path = "../../bridge/src/keys.rs"]
mod keys;

use base64::prelude::{BASE64_STANDARD, Engine};
use keys::{KeyError, PrivateKey, PublicKey};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    load(bytes);
    // Random edits seldom leave Base64 whole, so this is how they reach the DER inside.
    load(BASE64_STANDARD.encode(bytes).as_bytes());
});

fn load(text: &[u8]) {
    match (PublicKey::parse(text), PrivateKey::parse(text)) {
        (Ok(public), private) => {
            assert_eq!(private.err(), Some(KeyError::PublicForPrivate));
            assert!(!public.verifies(b"a body", text));
        }
        (Err(error), Ok(private)) => {
            assert_eq!(error, KeyError::PrivateForPublic);
            let signature = BASE64_STANDARD.decode(private.sign(b"a body").expect("a key that signs"));
            let public = private.public_key().expect("its public half");
            assert!(public.verifies(b"a body", &signature.expect("Base64")));
        }
        (Err(_), Err(_)) => {}
    }
}
