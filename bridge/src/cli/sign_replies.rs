//! `sign-replies`: makes the two reply signatures where the private key is, for an edge that lacks it.

use super::arguments;
use super::output::say;
use crate::keys::PrivateKey;
use crate::reply::ReplySignatures;

#[derive(clap::Args)]
pub struct SignReplies {
    /// Your private key, as a file or its text
    #[arg(long, env = "WAFFO_BRIDGE_MERCHANT_PRIVATE_KEY", value_name = "FILE")]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    merchant_private_key: String,
}

impl SignReplies {
    pub fn run(self) -> anyhow::Result<()> {
        let key = arguments::key(&self.merchant_private_key, "merchant private key", PrivateKey::parse)?;
        Ok(say!("{}", serde_json::to_string_pretty(&ReplySignatures::sign(&key)?)?)?)
    }
}
