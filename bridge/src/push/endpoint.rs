//! Makes one request of a merchant's endpoint, in bounded time and memory, and says how that went.

use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Certificate, Client, Response, StatusCode, Url};
use tokio::time::{Instant, timeout_at};

use super::format::{Format, Signed};
use crate::http_client;

/// Of a reply's body. No more is read.
const BYTES_READ: usize = 8 << 10;
const BYTES_KEPT: usize = 1 << 10;
const LONGEST_CONNECT: Duration = Duration::from_secs(10);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(24 * 3600);
/// A shorter value is no secret, and hiding it would garble the reply.
const SHORTEST_HIDDEN: usize = 4;

pub struct Endpoint {
    url: Url,
    pub timeout: Duration,
    pooled: Client,
    /// Keeps no connection, so none of its own can have been closed while idle.
    fresh: Client,
    /// What the URL holds that a reply might echo, longest first.
    hidden: Vec<String>,
}

/// How an attempt ended.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    Taken,
    /// The event is at fault.
    Refused(Trouble),
    /// The endpoint may be down, or this event may be what breaks it.
    Unavailable(Trouble),
    /// The endpoint is at fault: no request reached it, or it asked for fewer.
    Down(Trouble),
    /// It wants no more events.
    Gone(Trouble),
    /// No request was made, for want of a signature.
    Unsigned,
}

#[derive(Debug, Default, PartialEq)]
pub struct Trouble {
    /// In the bridge's own words, and so fit for any log.
    pub summary: String,
    /// The start of the reply, which may be personal.
    pub reply: String,
    pub retry_after: Option<Duration>,
}

impl Trouble {
    pub fn of(summary: impl ToString) -> Self {
        Self { summary: summary.to_string(), ..Self::default() }
    }
}

impl Endpoint {
    /// With no `roots`, the system's are trusted.
    pub fn new(url: Url, timeout: Duration, roots: Option<Vec<Certificate>>) -> anyhow::Result<Self> {
        let client = |idle_connections| {
            let client = http_client::builder(&url)
                .user_agent(http_client::NAME_AND_VERSION)
                // It must run out first, to tell a host that is away from an event that hangs.
                .connect_timeout(LONGEST_CONNECT.min(timeout / 2))
                .pool_max_idle_per_host(idle_connections);
            match roots.clone() {
                Some(roots) => client.tls_certs_only(roots).build(),
                None => client.build(),
            }
        };
        Ok(Self { pooled: client(usize::MAX)?, fresh: client(0)?, hidden: hidden_in(&url), url, timeout })
    }

    pub async fn post(&self, request: Signed, format: &Format) -> Outcome {
        let sent = match self.send(&self.pooled, request.clone()).await {
            // That is how it looks when the peer closes an idle connection just as it is used.
            Err(Outcome::Unavailable(_)) => self.send(&self.fresh, request).await,
            sent => sent,
        };
        let (mut response, deadline) = match sent {
            Ok(answered) => answered,
            Err(outcome) => return outcome,
        };
        let mut body = Vec::new();
        while body.len() < BYTES_READ
            && let Ok(Ok(Some(chunk))) = timeout_at(deadline, response.chunk()).await
        {
            body.extend(chunk.iter().take(BYTES_READ - body.len()));
        }
        let status = response.status();
        if format.is_taken(status, &body) {
            return Outcome::Taken;
        }
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
        let retry_after = asked.and_then(|asked| retry_after(asked, SystemTime::now()));
        judge(
            status,
            Trouble { summary: format!("HTTP {}", status.as_u16()), reply: self.excerpt(&body), retry_after },
        )
    }

    /// The head of the reply, and when its body must have come.
    async fn send(&self, client: &Client, request: Signed) -> Result<(Response, Instant), Outcome> {
        let deadline = Instant::now() + self.timeout;
        let post = client.post(self.url.clone()).header(CONTENT_TYPE, "application/json").body(request.body);
        let post = request.headers.into_iter().fold(post, |post, (name, value)| post.header(name, value));
        let cause = |error: reqwest::Error| anyhow::Error::new(error.without_url()).root_cause().to_string();
        match timeout_at(deadline, post.send()).await {
            Ok(Ok(response)) => Ok((response, deadline)),
            Ok(Err(error)) if error.is_connect() => {
                Err(Outcome::Down(Trouble::of(format!("cannot connect: {}", cause(error)))))
            }
            Ok(Err(error)) => Err(Outcome::Unavailable(Trouble::of(format!("no reply: {}", cause(error))))),
            Err(_) => {
                let waited = humantime::format_duration(self.timeout);
                Err(Outcome::Refused(Trouble::of(format!("no reply within {waited}"))))
            }
        }
    }

    /// An error page often repeats the address that was asked for.
    fn excerpt(&self, body: &[u8]) -> String {
        let text = encoding_rs::UTF_8.decode(body).0.into_owned();
        let mut text = self.hidden.iter().fold(text, |text, secret| text.replace(secret, "[hidden]"));
        text.truncate(text.floor_char_boundary(BYTES_KEPT));
        text
    }
}

fn judge(status: StatusCode, trouble: Trouble) -> Outcome {
    match status.as_u16() {
        410 => Outcome::Gone(trouble),
        429 => Outcome::Down(trouble),
        // From 520 on are Cloudflare's, for an origin that is away.
        502..=504 | 520..=530 => Outcome::Unavailable(trouble),
        _ => Outcome::Refused(trouble),
    }
}

/// The header holds seconds, or a date.
fn retry_after(header: &str, now: SystemTime) -> Option<Duration> {
    let until = || Some(httpdate::parse_http_date(header).ok()?.duration_since(now).unwrap_or_default());
    header
        .trim()
        .parse()
        .ok()
        .map(Duration::from_secs)
        .or_else(until)
        .map(|wait| wait.min(LONGEST_RETRY_AFTER))
}

fn hidden_in(url: &Url) -> Vec<String> {
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (user, password) = (url.username(), url.password().unwrap_or_default());
    let values = url.query().unwrap_or_default().split('&').filter_map(|pair| pair.splitn(2, '=').last());
    let mut hidden =
        Vec::from_iter(values.chain([user, password]).flat_map(|text| [text.to_owned(), decoded(text)]));
    hidden.push(STANDARD.encode(decoded(&format!("{user}:{password}"))).replace('=', ""));
    hidden.retain(|text| text.len() >= SHORTEST_HIDDEN);
    hidden.sort_by_key(|text| std::cmp::Reverse(text.len()));
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_a_day() {
        let now = httpdate::parse_http_date("Sun, 01 Mar 2026 10:00:00 GMT").unwrap();
        for (header, seconds) in [
            ("120", Some(120)),
            ("Sun, 01 Mar 2026 10:05:00 GMT", Some(300)),
            ("Sun, 01 Mar 2026 09:00:00 GMT", Some(0)),
            ("18446744073709551615", Some(86_400)),
            ("-1", None),
            ("soon", None),
        ] {
            assert_eq!(retry_after(header, now), seconds.map(Duration::from_secs), "{header}");
        }
    }

    #[test]
    fn an_excerpt_is_short_and_has_no_credential_or_query() {
        let url = "http://shop:p%40ssword@127.0.0.1/hooks?v=1&token=t0p%2Fsecret".parse().unwrap();
        let endpoint = Endpoint::new(url, LONGEST_CONNECT, None).unwrap();
        let page = "/hooks?v=1&amp;token=t0p%2Fsecret t0p/secret p@ssword Basic c2hvcDpwQHNzd29yZA==";
        assert_eq!(
            endpoint.excerpt(page.as_bytes()),
            "/hooks?v=1&amp;token=[hidden] [hidden] [hidden] Basic [hidden]=="
        );
        assert_eq!(endpoint.excerpt("€".repeat(2000).as_bytes()).len(), BYTES_KEPT - 1);
    }
}
