//! The work per event as a subscription's list of periods grows. It should grow no faster than the body.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use waffo_proto::bridge::v1::ListDriftRequest;
use waffo_tests::{Body, Bridge, WAFFO_KEY, latest};

use crate::figure::Figure;

const RENEWALS: usize = 20;

pub async fn run() -> Result<Vec<Figure>> {
    let (short, long) = (renewals(500).await?, renewals(5_000).await?);
    Ok(vec![
        Figure { name: "500 periods", value: short.milliseconds, unit: "ms/event" },
        Figure { name: "5,000 periods", value: long.milliseconds, unit: "ms/event" },
        Figure { name: "growth of the work", value: long.milliseconds / short.milliseconds, unit: "times" },
        Figure { name: "growth of the body", value: long.bytes / short.bytes, unit: "times" },
    ])
}

struct PerEvent {
    milliseconds: f64,
    bytes: f64,
}

/// Times renewals that each add a period, from the request until the event is delivered and indexed.
async fn renewals(periods: usize) -> Result<PerEvent> {
    let bridge = Bridge::start().await;
    let (waffo, mut admin) = (bridge.waffo(), bridge.admin().await);
    waffo.deliver(with_periods(periods - 1)).await;
    // The drift report waits for the index, which would otherwise do its work off the clock.
    admin.list_drift(ListDriftRequest::default()).await?;
    let mut subscriber = bridge.subscribe(latest()).await;
    let bodies: Vec<Vec<u8>> =
        (periods..periods + RENEWALS).map(|count| with_periods(count).into()).collect();
    let signatures: Vec<String> = bodies.iter().map(|body| WAFFO_KEY.sign(body)).collect();
    let bytes = bodies.iter().map(Vec::len).sum::<usize>() as f64 / RENEWALS as f64;

    let started = Instant::now();
    for (body, signature) in bodies.into_iter().zip(&signatures) {
        waffo.post(body, &[("X-SIGNATURE", signature)]).await.assert_success();
        ensure!(subscriber.next().await.changed_periods.len() == 1, "a renewal announces one period");
        admin.list_drift(ListDriftRequest::default()).await?;
    }
    Ok(PerEvent { milliseconds: started.elapsed().as_secs_f64() * 1e3 / RENEWALS as f64, bytes })
}

pub fn with_periods(count: usize) -> Body {
    let period = |number: usize| {
        json!({"period": number.to_string(), "acquiringOrderId": format!("A20260301{number:012}"),
            "orderStatus": "PAY_SUCCESS", "orderCurrency": "USD", "orderAmount": "9.00",
            "orderUpdatedAt": "2026-04-01T09:00:24.000Z"})
    };
    Body::example("subscription-period-changed")
        .set("/result/paymentDetails", Value::from_iter((1..=count).map(period)))
}
