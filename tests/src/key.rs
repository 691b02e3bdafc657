//! Throwaway RSA keys, and Waffo's signature scheme written apart from the bridge's.

use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};

/// Signs notifications.
pub static WAFFO_KEY: LazyLock<Key> = LazyLock::new(Key::generate);
/// Signs the bridge's replies.
pub static MERCHANT_KEY: LazyLock<Key> = LazyLock::new(Key::generate);
/// A forger's, another account's or next year's.
pub static OTHER_KEY: LazyLock<Key> = LazyLock::new(Key::generate);

/// A 2048-bit RSA key pair.
pub struct Key(KeyPair);

impl Key {
    pub fn generate() -> Self {
        Self(KeyPair::generate(KeySize::Rsa2048).expect("a new key"))
    }

    /// Reads what [`Self::private_base64`] wrote.
    pub fn from_private_base64(text: &str) -> Option<Self> {
        KeyPair::from_pkcs8(&BASE64_STANDARD.decode(text).ok()?).ok().map(Self)
    }

    /// The value of `X-SIGNATURE` for `body`.
    pub fn sign(&self, body: &[u8]) -> String {
        let mut signature = vec![0; self.0.public_modulus_len()];
        self.0.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), body, &mut signature).expect("a signature");
        BASE64_STANDARD.encode(signature)
    }

    pub fn has_signed(&self, body: &[u8], signature: &str) -> bool {
        let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.0.public_key());
        BASE64_STANDARD.decode(signature).is_ok_and(|signature| public.verify(body, &signature).is_ok())
    }

    /// SubjectPublicKeyInfo on one line, as Waffo's SDKs take it.
    pub fn public_base64(&self) -> String {
        BASE64_STANDARD.encode(self.0.public_key().as_der().expect("an encodable key").as_ref())
    }

    /// PKCS#8 on one line, as Waffo's SDKs take it.
    pub fn private_base64(&self) -> String {
        BASE64_STANDARD.encode(self.0.as_der().expect("an encodable key").as_ref())
    }

    pub fn public_pem(&self) -> String {
        pem("PUBLIC KEY", &self.public_base64())
    }

    pub fn private_pem(&self) -> String {
        pem("PRIVATE KEY", &self.private_base64())
    }
}

fn pem(label: &str, base64: &str) -> String {
    let lines: Vec<_> = base64.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}
