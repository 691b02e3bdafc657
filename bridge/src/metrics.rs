//! What the bridge counts. Every label comes from the config or from a fixed list, never from a request.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::accounts::Accounts;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    verifications: Family<Labels<2>, Counter>,
    refusals_not_kept: Counter,
    latency: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("waffo_bridge");
        let (requests, verifications, refusals_not_kept) =
            (Family::default(), Family::default(), Counter::default());
        let latency = Histogram::new(exponential_buckets(0.0005, 2.0, 14));
        registry.register("requests", "Webhook requests by outcome", requests.clone());
        registry.register(
            "key_verifications",
            "Webhooks that each of Waffo's keys verified",
            verifications.clone(),
        );
        registry.register(
            "refusals_not_kept",
            "Refused requests that did not reach the refusal log",
            refusals_not_kept.clone(),
        );
        registry.register("intake_seconds", "From a whole body to its durable commit", latency.clone());
        Self { registry, requests, verifications, refusals_not_kept, latency }
    }
}

impl Metrics {
    pub fn count_request(&self, account: &str, outcome: &'static str) {
        self.requests
            .get_or_create(&[("account", account.to_owned()), ("outcome", outcome.to_owned())])
            .inc();
    }

    pub fn count_verification(&self, account: &str, key: &str, count: u64) {
        self.verifications
            .get_or_create(&[("account", account.to_owned()), ("key", key.to_owned())])
            .inc_by(count);
    }

    /// Shows a key that has verified nothing yet as 0, which is what a rotation looks like at first.
    pub fn declare_keys(&self, accounts: &Accounts) {
        for account in &accounts.active {
            account
                .waffo_keys
                .iter()
                .for_each(|key| self.count_verification(&account.name, key.fingerprint(), 0));
        }
    }

    pub fn count_refusal_not_kept(&self) {
        self.refusals_not_kept.inc();
    }

    pub fn observe_latency(&self, latency: Duration) {
        self.latency.observe(latency.as_secs_f64());
    }

    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }
}
