//! Posts a body, judges the reply and retries, all as Waffo does.

use std::time::Duration;

use reqwest::{Client, Url};

use crate::http_client::{self, Reply};
use crate::keys::{PrivateKey, PublicKey};
use crate::limits::WAFFO_RETRY_WAITS;
use crate::reply;

pub struct Sender {
    http: Client,
    url: Url,
    key: PrivateKey,
    /// Without it, a reply's signature only has to be there.
    merchant: Option<PublicKey>,
}

pub struct Attempt {
    pub status: Option<u16>,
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
        Ok(match http_client::send(request).await {
            Ok(reply) => {
                let start: String = encoding_rs::UTF_8.decode(&reply.body).0.chars().take(60).collect();
                let heard = format!("{} {start}", reply.status).trim_end().to_owned();
                Attempt { status: Some(reply.status), heard, fault: self.fault_in(&reply) }
            }
            Err(error) => Attempt {
                status: None,
                heard: error.root_cause().to_string(),
                fault: Some("there was no reply"),
            },
        })
    }

    fn fault_in(&self, Reply { status, content_type, signature, body }: &Reply) -> Option<&'static str> {
        let verifies = self.merchant.as_ref().is_none_or(|key| reply::is_signed(body, signature, key));
        let demands = [
            (*status == 200, "the status is not 200"),
            (body == reply::SUCCESS, r#"the body is not exactly {"message":"success"}"#),
            (is_json(content_type), "the content type is not application/json"),
            (!signature.is_empty(), "the reply has no X-SIGNATURE"),
            (verifies, "the merchant public key does not verify the reply"),
        ];
        demands.into_iter().find_map(|(is_met, fault)| (!is_met).then_some(fault))
    }

    /// After a failed first attempt: the other seven, on a clock that runs `speed` times as fast.
    /// Returns whether one was delivered.
    pub async fn retry(
        &self,
        body: &[u8],
        speed: u32,
        mut report: impl FnMut(usize, &Attempt),
    ) -> anyhow::Result<bool> {
        for (number, wait) in (2..).zip(WAFFO_RETRY_WAITS) {
            tokio::time::sleep(wait.to_std()? / speed).await;
            let attempt = self.attempt(body).await?;
            report(number, &attempt);
            if attempt.fault.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

pub fn is_json(content_type: &str) -> bool {
    content_type.split(';').next().unwrap_or_default().trim().eq_ignore_ascii_case("application/json")
}
