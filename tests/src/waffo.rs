//! A stand-in for Waffo: it signs and posts notifications, and judges replies as Waffo does.

use reqwest::{Client, RequestBuilder};

use crate::certificates::Authority;
use crate::http::{Reply, http_client};
use crate::key::{Key, MERCHANT_KEY, WAFFO_KEY};

/// Where an account listens unless it says otherwise.
pub const WEBHOOK_PATH: &str = "/webhooks/waffo";
pub(crate) const SUCCESS: &str = r#"{"message":"success"}"#;
const FAILED: &str = r#"{"message":"failed"}"#;

/// The longest body that the bridge takes.
pub const BODY_LIMIT: usize = 8 << 20;

/// The head of a request, for a test that writes to the socket itself. `framing` is one header or more.
pub fn request_head(signature: &str, framing: &str) -> String {
    format!(
        "POST {WEBHOOK_PATH} HTTP/1.1\r\nHost: localhost\r\nX-SIGNATURE: {signature}\r\n{framing}\r\n\r\n"
    )
}

/// Posts to one notify URL.
#[derive(Clone)]
pub struct Waffo {
    url: String,
    key: &'static Key,
    client: Client,
}

impl Waffo {
    pub fn new(url: String) -> Self {
        Self { url, key: &WAFFO_KEY, client: http_client() }
    }

    pub fn signing_with(self, key: &'static Key) -> Self {
        Self { key, ..self }
    }

    /// Posts over TLS, trusting only `authority`.
    pub fn trusting(self, authority: &Authority) -> Self {
        Self { url: self.url.replacen("http:", "https:", 1), client: authority.https_client(), ..self }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Sends a body, and asserts that it is acknowledged.
    pub async fn deliver(&self, body: impl Into<Vec<u8>>) {
        self.send(body).await.assert_success();
    }

    pub async fn send(&self, body: impl Into<Vec<u8>>) -> Reply {
        self.try_send(body).await.expect("an HTTP reply")
    }

    /// For a bridge that may die meanwhile.
    pub async fn try_send(&self, body: impl Into<Vec<u8>>) -> reqwest::Result<Reply> {
        let body = body.into();
        let signature = self.key.sign(&body);
        Reply::to(self.request(body).header("X-SIGNATURE", signature)).await
    }

    /// Whether a bridge that may be failing acknowledged the body. If it did not, it said 503 or nothing.
    pub async fn attempt(&self, body: impl Into<Vec<u8>>) -> bool {
        let Ok(reply) = self.try_send(body).await else { return false };
        match reply.status {
            200 => reply.assert_success(),
            _ => reply.assert_failed(503),
        }
        reply.status == 200
    }

    /// Sends a body with these headers, and no signature but what they hold.
    pub async fn post(&self, body: impl Into<Vec<u8>>, headers: &[(&str, &str)]) -> Reply {
        let request = self.request(body.into());
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        Reply::to(request).await.expect("an HTTP reply")
    }

    fn request(&self, body: Vec<u8>) -> RequestBuilder {
        self.client.post(&self.url).header("Content-Type", "application/json").body(body)
    }
}

impl Reply {
    #[track_caller]
    pub fn assert_success(&self) {
        self.assert_signed(200, SUCCESS);
    }

    #[track_caller]
    pub fn assert_failed(&self, status: u16) {
        self.assert_signed(status, FAILED);
    }

    #[track_caller]
    fn assert_signed(&self, status: u16, body: &str) {
        assert_eq!((self.status, self.body.as_str()), (status, body));
        assert_eq!(self.header("content-type"), "application/json");
        let signature = self.header("x-signature");
        assert!(MERCHANT_KEY.has_signed(body.as_bytes(), signature), "badly signed: {self:?}");
    }
}
