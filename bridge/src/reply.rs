//! The two bodies that Waffo is ever told, each signed once.
//!
//! The bodies are constant and the scheme is deterministic, so the signatures can be made elsewhere, and
//! the key that can move money need never be on the edge.

use std::path::Path;

use anyhow::{Context, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::keys::{PrivateKey, PublicKey};
use crate::text_file;

/// Carries every signature, Waffo's and the merchant's.
pub const SIGNATURE_HEADER: &str = "x-signature";
/// Waffo counts a delivery only if it gets 200 with exactly these bytes.
pub const SUCCESS: &str = r#"{"message":"success"}"#;
pub const FAILED: &str = r#"{"message":"failed"}"#;

/// The merchant's signatures over [`SUCCESS`] and [`FAILED`], in Base64.
#[derive(Clone, Deserialize, Serialize)]
pub struct ReplySignatures {
    pub success: String,
    pub failed: String,
}

impl ReplySignatures {
    pub fn sign(key: &PrivateKey) -> anyhow::Result<Self> {
        Ok(Self { success: key.sign(SUCCESS.as_bytes())?, failed: key.sign(FAILED.as_bytes())? })
    }

    /// Reads what `sign-replies` wrote, and checks it as Waffo will.
    pub fn load(file: &Path, merchant: &PublicKey) -> anyhow::Result<Self> {
        let parsed: Option<Self> = serde_json::from_str(&text_file::read(file)?).ok();
        let replies = parsed
            .with_context(|| format!("{} is not what `waffo-bridge sign-replies` prints", file.display()))?;
        ensure!(
            is_signed(SUCCESS.as_bytes(), &replies.success, merchant)
                && is_signed(FAILED.as_bytes(), &replies.failed, merchant),
            "the merchant public key does not verify the reply signatures in {}",
            file.display()
        );
        Ok(replies)
    }
}

/// Checks a reply's Base64 signature as Waffo does.
pub fn is_signed(body: &[u8], signature: &str, merchant: &PublicKey) -> bool {
    STANDARD.decode(signature).is_ok_and(|bytes| merchant.verifies(body, &bytes))
}
