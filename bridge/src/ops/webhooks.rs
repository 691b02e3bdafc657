//! The operations behind a webhook. They take no token: only a check of Waffo's signature can make a
//! `Verified` body.

use super::bridge::Bridge;
use crate::accounts::Verified;
use crate::error::Result;
use crate::log::Admission;
use crate::refusals::RefusedRequest;

/// Returns once the body is durable. After an error it may or may not be, and a retry is safe.
pub async fn store_webhook(bridge: &Bridge, verified: Verified) -> Result<Admission> {
    bridge.appender.write(verified.into()).await
}

/// Waits a moment for the write, so that whoever hears the refusal can find it in the refusal log.
pub async fn keep_refused(bridge: &Bridge, refused: RefusedRequest) {
    bridge.refusals.keep(refused).await;
}
