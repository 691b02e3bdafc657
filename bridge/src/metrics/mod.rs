//! What the bridge counts. Every label comes from the config or from a fixed list, never from a request.

mod stored;

use std::time::Duration;

use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::sync::watch;

use crate::accounts::Accounts;
use crate::clock;
use crate::store::{Store, statistics};

const PREFIX: &str = "waffo_bridge";
const STORE_PATIENCE: Duration = Duration::from_secs(3);

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    verifications: Family<Labels<2>, Counter>,
    authentic_at_unknown_path: Counter,
    refusals_not_kept: Counter,
    latency: Histogram,
    /// The accounts that take webhooks.
    active_accounts: watch::Sender<Vec<String>>,
    scraping: tokio::sync::Mutex<()>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        let (requests, verifications) = (Family::default(), Family::default());
        let (authentic_at_unknown_path, refusals_not_kept) = (Counter::default(), Counter::default());
        let latency = Histogram::new(exponential_buckets(0.0005, 2.0, 14));
        registry.register("requests", "Webhook requests by outcome", requests.clone());
        registry.register(
            "key_verifications",
            "Webhooks that each of Waffo's keys verified",
            verifications.clone(),
        );
        registry.register(
            "authentic_at_unknown_path",
            "Requests that Waffo signed, to a path that no account has",
            authentic_at_unknown_path.clone(),
        );
        registry.register(
            "refusals_not_kept",
            "Refused requests that may be authentic, and that the refusal log missed or dropped",
            refusals_not_kept.clone(),
        );
        registry.register("intake_seconds", "From a whole body to its durable commit", latency.clone());
        Self {
            registry,
            requests,
            verifications,
            authentic_at_unknown_path,
            refusals_not_kept,
            latency,
            active_accounts: watch::Sender::default(),
            scraping: Default::default(),
        }
    }
}

impl Metrics {
    pub fn count_requests(&self, account: &str, outcome: &'static str, count: u64) {
        self.requests
            .get_or_create(&[("account", account.to_owned()), ("outcome", outcome.to_owned())])
            .inc_by(count);
    }

    pub fn count_verification(&self, account: &str, key: &str, count: u64) {
        self.verifications
            .get_or_create(&[("account", account.to_owned()), ("key", key.to_owned())])
            .inc_by(count);
    }

    /// Shows what has not happened yet as 0. Prometheus misses the first rise of a series that starts at 1.
    pub fn declare(&self, accounts: &Accounts, outcomes: &[&'static str]) {
        self.active_accounts
            .send_replace(accounts.active.iter().map(|account| account.name.clone()).collect());
        for account in &accounts.active {
            outcomes.iter().for_each(|outcome| self.count_requests(&account.name, outcome, 0));
            account
                .waffo_keys
                .iter()
                .for_each(|key| self.count_verification(&account.name, key.fingerprint(), 0));
        }
    }

    pub fn count_authentic_at_unknown_path(&self) {
        self.authentic_at_unknown_path.inc();
    }

    pub fn count_refusals_not_kept(&self, count: u64) {
        self.refusals_not_kept.inc_by(count);
    }

    pub fn observe_latency(&self, latency: Duration) {
        self.latency.observe(latency.as_secs_f64());
    }

    /// In the OpenMetrics text format. A store that is slow to answer costs its own metrics only.
    pub async fn render(&self, store: &Store) -> Result<String, std::fmt::Error> {
        let gather = async {
            // Scrapes need no token, so together they get only one of the store's readers.
            let _turn = self.scraping.lock().await;
            store.read(|sql| statistics::gather(sql, clock::now())).await
        };
        let statistics = tokio::time::timeout(STORE_PATIENCE, gather).await.ok().and_then(Result::ok);
        let store_works = store.failure().borrow().is_none();
        let stored =
            stored::registry(statistics.as_ref(), &self.active_accounts.borrow(), store_works, clock::now());
        let mut page = String::new();
        text::encode_registry(&mut page, &self.registry)?;
        text::encode(&mut page, &stored).map(|()| page)
    }
}
