//! What the bridge counts. Every label comes from the config or from a fixed list, never from a request.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("waffo_bridge");
        let requests = Family::default();
        registry.register("requests", "Webhook requests by outcome", requests.clone());
        Self { registry, requests }
    }
}

impl Metrics {
    pub fn count_request(&self, account: &str, outcome: &'static str) {
        self.requests
            .get_or_create(&[("account", account.to_owned()), ("outcome", outcome.to_owned())])
            .inc();
    }

    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }
}
