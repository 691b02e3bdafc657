//! Unguessable values, for secrets and for ids that must not repeat.

pub fn bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    // AWS-LC aborts rather than return without entropy, so this cannot fail.
    aws_lc_rs::rand::fill(&mut bytes).expect("the system has a source of randomness");
    bytes
}

pub fn integer() -> i64 {
    i64::from_le_bytes(bytes())
}

/// 128 bits, in hex.
pub fn secret() -> String {
    hex::encode(bytes::<16>())
}
