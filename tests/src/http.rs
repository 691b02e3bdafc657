//! An HTTP client, and its responses read whole.

use reqwest::header::HeaderMap;
use reqwest::redirect::Policy;
use reqwest::{Client, RequestBuilder};

use crate::patience::soon;

/// It uses no proxy and follows no redirect, so what it reads is what the server said.
pub fn http_client() -> Client {
    Client::builder().no_proxy().redirect(Policy::none()).build().expect("an HTTP client")
}

/// An HTTP response.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> reqwest::Result<Self> {
        soon("an HTTP reply", async {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            Ok(Self { status, headers, body: response.text().await? })
        })
        .await
    }

    /// Empty if it has none of that name.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }
}
