//! The operations behind a webhook. They take no token: only a check of Waffo's signature can make a
//! `Verified` body.

use super::bridge::Bridge;
use crate::accounts::Verified;
use crate::error::Result;
use crate::log::{Admission, Resent};
use crate::refusals::RefusedRequest;

/// Returns once the body is durable. After an error it may or may not be, and a retry is safe.
pub async fn store_webhook(bridge: &Bridge, verified: Verified) -> Result<Admission> {
    let (copy, content) = (Resent::of(verified.parts()), verified.parts().content);
    let admission = bridge.appender.write(verified.into()).await?;
    // Content that was seen before can be a new event, where its status recurs. It then has another id.
    if !admission.is_new || admission.id != content {
        bridge.mender.offer(copy);
    }
    Ok(admission)
}

/// Waits a moment for the write, so that whoever hears the refusal can find it in the refusal log.
pub async fn keep_refused(bridge: &Bridge, refused: RefusedRequest) {
    bridge.refusals.keep(refused).await;
}
