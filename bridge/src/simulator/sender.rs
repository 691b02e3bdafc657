//! Posts a body, judges the reply and retries, all as Waffo does.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::{Client, Url};

use crate::keys::{PrivateKey, PublicKey};
use crate::rules::attempts::Policy;
use crate::{http_client, reply};

pub struct Sender {
    http: Client,
    url: Url,
    key: PrivateKey,
    /// Without it, a reply's signature only has to be there.
    merchant: Option<PublicKey>,
}

pub struct Attempt {
    /// The status and the start of the body, or why there were none.
    pub heard: String,
    /// Why Waffo would not count it as delivered.
    pub fault: Option<&'static str>,
}

impl Sender {
    pub fn new(url: Url, key: PrivateKey, merchant: Option<PublicKey>) -> anyhow::Result<Self> {
        // Waffo has a timeout, and does not say how long it is.
        Ok(Self { http: http_client::new(&url, Duration::from_secs(10))?, url, key, merchant })
    }

    pub async fn attempt(&self, body: &[u8]) -> anyhow::Result<Attempt> {
        let request = self.http.post(self.url.clone()).header("content-type", "application/json");
        let request = request.header(reply::SIGNATURE_HEADER, self.key.sign(body)?).body(body.to_vec());
        let answer = match http_client::send(request).await {
            Ok(answer) => answer,
            Err(error) => {
                return Ok(Attempt {
                    heard: error.root_cause().to_string(),
                    fault: Some("there was no reply"),
                });
            }
        };
        let verifies = |key: &PublicKey| {
            STANDARD.decode(&answer.signature).is_ok_and(|bytes| key.verifies(&answer.body, &bytes))
        };
        let media_type = answer.content_type.split(';').next().unwrap_or_default().trim();
        let faults = [
            (answer.status != 200, "the status is not 200"),
            (answer.body != reply::SUCCESS, r#"the body is not exactly {"message":"success"}"#),
            (
                !media_type.eq_ignore_ascii_case("application/json"),
                "the content type is not application/json",
            ),
            (answer.signature.is_empty(), "the reply has no X-SIGNATURE"),
            (
                !self.merchant.as_ref().is_none_or(verifies),
                "the merchant public key does not verify the reply",
            ),
        ];
        let start: String = encoding_rs::UTF_8.decode(&answer.body).0.chars().take(60).collect();
        Ok(Attempt {
            heard: format!("{} {start}", answer.status),
            fault: faults.iter().find(|(found, _)| *found).map(|(_, fault)| *fault),
        })
    }

    /// After a failed first attempt: the other seven, on a clock that runs `speed` times as fast.
    /// Returns whether one was delivered.
    pub async fn retry(
        &self,
        body: &[u8],
        speed: u32,
        mut report: impl FnMut(usize, &Attempt),
    ) -> anyhow::Result<bool> {
        for (number, wait) in (2..).zip(Policy::default().waits) {
            tokio::time::sleep(Duration::from_micros(wait.unsigned_abs()) / speed).await;
            let attempt = self.attempt(body).await?;
            report(number, &attempt);
            if attempt.fault.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
