//! A client of Waffo's inquiry API: signed requests, at a steady pace, with back-off.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use reqwest::header::HeaderValue;
use reqwest::{Client, Url};
use serde_json::Value;
use tokio::time::{Instant, sleep_until};

use crate::http_client::{self, Reply};
use crate::inquiry::Answer;
use crate::keys::PrivateKey;
use crate::reply::SIGNATURE_HEADER;

pub const PRODUCTION: &str = "https://api.waffo.com/api/v1";
pub const SANDBOX: &str = "https://api-sandbox.waffo.com/api/v1";

const TRIES: u32 = 5;
/// The first back-off, in intervals between requests. Each later one doubles.
const FIRST_BACK_OFF: u32 = 5;
const NOT_FOUND: &str = "A0009";
/// `E0001` says that the outcome is unknown. It never means failure.
const ASK_AGAIN: [&str; 5] = ["E0001", "C0001", "C0005", "C0006", "C0007"];
/// Every other request would be refused too.
const FATAL: [(&str, &str); 3] = [
    ("A0001", "Waffo does not accept the API key"),
    ("A0002", "Waffo does not accept the signature; check the merchant private key"),
    ("A0006", "the merchant account is not in good standing"),
];

pub struct Waffo {
    http: Client,
    base: String,
    api_key: HeaderValue,
    key: PrivateKey,
    interval: Duration,
    next_request: Instant,
}

pub enum InquiryOutcome {
    /// Success, with a signature that the bridge has yet to check.
    Answered(Reply),
    Unsigned,
    NotFound,
    /// No definite answer after every try. It says nothing about the entity.
    Undecided(String),
    Refused(String),
}

impl Waffo {
    pub fn new(base: &Url, api_key: &str, key: PrivateKey, interval: Duration) -> anyhow::Result<Self> {
        let local = base.host_str().is_some_and(http_client::is_loopback);
        ensure!(
            base.scheme() == "https" || local,
            "the API's URL must be https, since requests carry the API key"
        );
        ensure!(!api_key.is_empty(), "the API key is empty");
        let mut api_key = HeaderValue::from_str(api_key).context("the API key must be one line")?;
        api_key.set_sensitive(true);
        let http = http_client::new(base, Duration::from_secs(15))?;
        Ok(Self {
            http,
            base: base.as_str().trim_end_matches('/').to_owned(),
            api_key,
            key,
            interval,
            next_request: Instant::now(),
        })
    }

    pub async fn ask(&mut self, path: &str, request: &Value) -> anyhow::Result<InquiryOutcome> {
        let mut outcome = self.ask_once(path, request).await?;
        for failures in 0..TRIES - 1 {
            let InquiryOutcome::Undecided(_) = outcome else { break };
            self.next_request = Instant::now() + self.interval * (FIRST_BACK_OFF << failures);
            outcome = self.ask_once(path, request).await?;
        }
        Ok(outcome)
    }

    async fn ask_once(&mut self, path: &str, request: &Value) -> anyhow::Result<InquiryOutcome> {
        sleep_until(self.next_request).await;
        self.next_request = Instant::now() + self.interval;
        let body = request.to_string();
        let request = (self.http.post(format!("{}{path}", self.base)))
            .header("content-type", "application/json")
            .header("x-api-key", &self.api_key)
            .header("x-api-version", "1.0.0")
            .header("x-sdk-version", http_client::NAME_AND_VERSION)
            .header(SIGNATURE_HEADER, self.key.sign(body.as_bytes())?);
        let reply = match http_client::send(request.body(body)).await {
            Ok(reply) => reply,
            Err(error) => return Ok(InquiryOutcome::Undecided(error.root_cause().to_string())),
        };

        // Errors come with 4xx and 5xx, in the same envelope.
        let code = Answer::parse(&encoding_rs::UTF_8.decode(&reply.body).0).map(|answer| answer.code());
        if let Some((code, why)) = FATAL.iter().find(|(fatal, _)| code.as_deref() == Some(fatal)) {
            bail!("{why} ({code})");
        }
        let described = |code: &str| format!("code {}", code.chars().take(16).collect::<String>());
        Ok(match code.as_deref() {
            Some(Answer::SUCCESS) if reply.signature.is_empty() => InquiryOutcome::Unsigned,
            Some(Answer::SUCCESS) => InquiryOutcome::Answered(reply),
            Some(NOT_FOUND) => InquiryOutcome::NotFound,
            Some(code) if ASK_AGAIN.contains(&code) || reply.status == 429 => {
                InquiryOutcome::Undecided(described(code))
            }
            Some(code) => InquiryOutcome::Refused(described(code)),
            None if reply.status == 429 || reply.status >= 500 => {
                InquiryOutcome::Undecided(format!("HTTP {}", reply.status))
            }
            None => InquiryOutcome::Refused(format!("HTTP {} with no answer of Waffo's in it", reply.status)),
        })
    }
}
