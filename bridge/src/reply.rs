//! The two bodies that Waffo is ever told, each signed once.

use crate::keys::PrivateKey;

/// Waffo counts a delivery only if it gets 200 with exactly these bytes.
pub const SUCCESS: &str = r#"{"message":"success"}"#;
pub const FAILED: &str = r#"{"message":"failed"}"#;

/// The merchant's signatures over [`SUCCESS`] and [`FAILED`], in Base64.
#[derive(Clone)]
pub struct ReplySignatures {
    pub success: String,
    pub failed: String,
}

impl ReplySignatures {
    pub fn sign(key: &PrivateKey) -> anyhow::Result<Self> {
        Ok(Self { success: key.sign(SUCCESS.as_bytes())?, failed: key.sign(FAILED.as_bytes())? })
    }
}
