//! A signing secret of Standard Webhooks: `whsec_` and then Base64.

use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Context, ensure};
use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use crate::{random, text_file};

const PREFIX: &str = "whsec_";
/// As the specification sets it.
const BYTES: RangeInclusive<usize> = 24..=64;

pub struct Secret(hmac::Key);

impl Secret {
    /// The text of a new one.
    pub fn generate() -> String {
        format!("{PREFIX}{}", STANDARD.encode(random::bytes::<32>()))
    }

    /// `source` is a file. A secret that was pasted in its place is read too, so that no error quotes it as a name.
    pub(super) fn load(source: &str, folder: &Path) -> anyhow::Result<Self> {
        let file = folder.join(source);
        if source.trim().starts_with(PREFIX) && !file.exists() {
            return Self::parse(source).context("cannot use the secret given as text");
        }
        Self::parse(&text_file::read(&file)?)
            .with_context(|| format!("cannot use the secret in {}", file.display()))
    }

    fn parse(text: &str) -> anyhow::Result<Self> {
        let base64 = text.trim().trim_matches(['"', '\'']).strip_prefix(PREFIX);
        let bytes = base64.and_then(|base64| STANDARD_NO_PAD.decode(base64.trim_end_matches('=')).ok());
        let bytes =
            bytes.context("it is not `whsec_` and then Base64; `waffo-bridge new-secret` makes one")?;
        ensure!(BYTES.contains(&bytes.len()), "it has {} bytes, and must have from 24 to 64", bytes.len());
        Ok(Self(hmac::Key::new(hmac::HMAC_SHA256, &bytes)))
    }

    /// One entry of the header `webhook-signature`.
    pub(super) fn sign(&self, id: &str, timestamp: i64, body: &[u8]) -> String {
        let mut context = hmac::Context::with_key(&self.0);
        context.update(format!("{id}.{timestamp}.").as_bytes());
        context.update(body);
        format!("v1,{}", STANDARD.encode(context.sign()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_reads_the_same_however_it_was_saved() {
        let text = Secret::generate();
        let signature = |text: &str| Secret::parse(text).unwrap().sign("id", 1, b"{}");
        for saved in [format!("{text}\r\n"), format!(" \"{text}\""), text.replace('=', "")] {
            assert_eq!(signature(&saved), signature(&text));
        }
        assert_ne!(signature(&Secret::generate()), signature(&text));
    }

    #[test]
    fn what_is_no_secret_or_too_short_is_refused_and_not_quoted() {
        for text in ["", "hunter2", "whsec_", "whsec_not base64", "whsec_aHVudGVyMg=="] {
            let error = format!("{:#}", Secret::parse(text).err().unwrap());
            assert!(!error.contains("hunter2") && !error.contains("aHVu"), "{error}");
        }
    }
}
