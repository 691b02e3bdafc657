//! The two forms in which an event is posted, and what counts as taking it.

use bytes::Bytes;
use chrono::SecondsFormat;
use reqwest::StatusCode;
use serde::Serialize;
use serde_json::Value;
use waffo_proto::bridge::v1::{Delivery, Event};
use waffo_schemas::Clearance;

use super::secret::Secret;
use crate::keys::PrivateKey;
use crate::log::WantedHistory;
use crate::reply::{self, SIGNATURE_HEADER};
use crate::stream::View;
use crate::{clock, protobuf_json};

pub enum Format {
    StandardWebhooks { secrets: Vec<Secret>, clearance: Clearance },
    Waffo { signing_key: Option<PrivateKey> },
}

/// A request, but for its address.
#[derive(Clone)]
pub struct Signed {
    pub headers: Vec<(&'static str, String)>,
    pub body: Bytes,
}

#[derive(Serialize)]
struct Envelope<'a, D> {
    r#type: &'a str,
    timestamp: String,
    data: D,
}

impl Format {
    pub fn view(&self) -> View {
        match *self {
            Self::StandardWebhooks { clearance, .. } => View { include_raw: false, clearance },
            Self::Waffo { .. } => View { include_raw: true, clearance: Clearance::FULL },
        }
    }

    /// Waffo's bytes cannot say that they are history, so a handler would book them again.
    pub fn history(&self) -> WantedHistory {
        match self {
            Self::StandardWebhooks { .. } => WantedHistory::OfLiveEntities,
            Self::Waffo { .. } => WantedHistory::Nothing,
        }
    }

    /// Whether [`Self::sign`] takes so long that it needs a thread of its own.
    pub fn is_slow(&self, event: &Event) -> bool {
        const LARGEST_QUICK: usize = 64 << 10;
        matches!(self, Self::Waffo { signing_key: Some(_) })
            || prost::Message::encoded_len(event) > LARGEST_QUICK
    }

    /// The request for an attempt that starts now. `None` if there is no signature to relay.
    pub fn sign(&self, delivery: &Delivery, event: &Event) -> anyhow::Result<Option<Signed>> {
        match self {
            Self::StandardWebhooks { secrets, .. } => {
                let received = event.receive_time.map(clock::from_timestamp).unwrap_or_default();
                let body = serde_json::to_vec(&Envelope {
                    r#type: &event.kind,
                    timestamp: received.to_rfc3339_opts(SecondsFormat::Micros, true),
                    data: protobuf_json::unsorted(event)?,
                })?;
                // A receiver drops an id that it has seen, so an operator's resend needs a new one.
                let (id, now) =
                    (format!("msg_{}_{}", event.id, delivery.replay_count), clock::now().timestamp());
                let signatures = Vec::from_iter(secrets.iter().map(|secret| secret.sign(&id, now, &body)));
                let headers = vec![
                    ("webhook-id", id),
                    ("webhook-timestamp", now.to_string()),
                    ("webhook-signature", signatures.join(" ")),
                ];
                Ok(Some(Signed { headers, body: body.into() }))
            }
            Self::Waffo { signing_key } => {
                let signature = match signing_key {
                    Some(key) => key.sign(&event.raw_body)?,
                    None if event.raw_signature.is_empty() => return Ok(None),
                    None => event.raw_signature.clone(),
                };
                Ok(Some(Signed {
                    headers: vec![(SIGNATURE_HEADER, signature)],
                    body: event.raw_body.clone(),
                }))
            }
        }
    }

    pub fn is_taken(&self, status: StatusCode, body: &[u8]) -> bool {
        let message = |body| serde_json::from_slice::<Value>(body).ok()?.get("message").cloned();
        match self {
            Self::StandardWebhooks { .. } => status.is_success(),
            Self::Waffo { .. } => {
                status == StatusCode::OK && message(body) == message(reply::SUCCESS.as_bytes())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_2xx_takes_a_standard_webhook_and_only_success_takes_waffos() {
        let standard = Format::StandardWebhooks { secrets: Vec::new(), clearance: Clearance::FULL };
        for (status, body, expected) in [
            (200, reply::SUCCESS, [true, true]),
            (200, "{ \"message\": \"success\" }\n", [true, true]),
            (200, reply::FAILED, [true, false]),
            (200, "success", [true, false]),
            (204, "", [true, false]),
            (202, reply::SUCCESS, [true, false]),
            (302, reply::SUCCESS, [false, false]),
        ] {
            let taken = |format: &Format| format.is_taken(status.try_into().unwrap(), body.as_bytes());
            assert_eq!(
                [&standard, &Format::Waffo { signing_key: None }].map(taken),
                expected,
                "{status} {body}"
            );
        }
    }
}
