//! The digest behind every id, key and token that the store holds. It is a stored format.

use aws_lc_rs::digest::{Context, SHA256};

/// 128 bits of SHA-256.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{}", hex::encode(_0))]
pub struct Digest(pub [u8; 16]);

impl Digest {
    /// Each part is prefixed with its length, so that no two lists of parts run together alike.
    pub fn of(parts: &[&[u8]]) -> Self {
        let mut context = Context::new(&SHA256);
        for part in parts {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        let mut digest = [0; 16];
        digest.copy_from_slice(&context.finish().as_ref()[..16]);
        Self(digest)
    }

    pub fn parse(hex: &str) -> Option<Self> {
        hex::FromHex::from_hex(hex).ok().map(Self)
    }

    /// The first 64 bits, for an index that must stay small.
    pub fn short(self) -> i64 {
        (i128::from_be_bytes(self.0) >> 64) as i64
    }
}
