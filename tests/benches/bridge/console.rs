//! The time to fetch each page of the console, and the metrics.

use anyhow::{Result, ensure};
use waffo_proto::bridge::v1::Event;
use waffo_tests::{Bridge, order_id};

use crate::figure::Figure;

const PAGES: [&str; 14] = [
    "/",
    "/timeline?id=ORDER_ID",
    "/entities",
    "/entities?kind=payment&status=PAY_SUCCESS&since=2020-01-01",
    "/events",
    "/events?kind=payment&status=PAY_SUCCESS&since=2020-01-01",
    "/events/EVENT_ID",
    "/deliveries",
    "/deliveries?status=FAILED",
    "/groups",
    "/books",
    "/drift",
    "/refusals",
    "/metrics",
];

/// Fetches each page once for each sample, and gives the median.
pub async fn run(bridge: &Bridge, samples: &[Event]) -> Result<Vec<Figure>> {
    let client = reqwest::Client::builder().no_proxy().build()?;
    let mut figures = Vec::new();
    for page in PAGES {
        let fetch = async |n: usize| {
            let event = &samples[n];
            let path = page.replace("ORDER_ID", order_id(event)).replace("EVENT_ID", &event.id);
            let reply = client.get(format!("http://{}{path}", bridge.admin_addr)).send().await?;
            let text = reply.error_for_status()?.text().await?;
            ensure!(path == page || text.contains(&event.id), "{path} does not show its event");
            Ok(())
        };
        figures.push(Figure::median_time(page, samples.len(), fetch).await?);
    }
    Ok(figures)
}
