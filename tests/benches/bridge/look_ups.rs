//! Look-ups by the merchant's ids on SQLite, at a tenth of `--stored` events and then at all.
//!
//! The store is filled with short, unsigned payments, which have as many ids as any other. So ten million take minutes.

use std::ops::Range;

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_proto::bridge::v1::{
    GetEntityRequest, GetTimelineRequest, ImportRequest, ImportRow, ListDriftRequest,
};
use waffo_tests::{Bridge, Setup};

use crate::figure::Figure;

const CALLS: usize = 501;
const ROWS_PER_REQUEST: usize = 500;
/// The index catches up after each part of this size, well within the patience of one call.
const PART: usize = 50_000;

pub async fn run(stored: usize) -> Result<Vec<Figure>> {
    let (bridge, mut figures) = (Setup::one_account().sqlite().start().await, Vec::new());
    let mut client = EventServiceClient::new(bridge.channel().await);
    for added in [0..stored / 10, stored / 10..stored] {
        let count = added.end;
        for first in added.step_by(PART) {
            import(&bridge, first..count.min(first + PART)).await?;
        }
        figures.push(Figure { name: "now stored", value: count as f64, unit: "events" });
        let get = async |_| {
            let id = merchant_id("request", fastrand::usize(..count));
            let request = GetEntityRequest { kind: "payment".into(), id, ..Default::default() };
            Ok(client.get_entity(request).await.map(drop)?)
        };
        figures.push(Figure::median_time("get by request id", CALLS, get).await?);
        let timeline = async |_| {
            let id = merchant_id("order", fastrand::usize(..count));
            let found = client.get_timeline(GetTimelineRequest { id, ..Default::default() }).await?;
            ensure!(found.get_ref().events.len() == 1, "a timeline lacks its payment");
            Ok(())
        };
        figures.push(Figure::median_time("timeline by order id", CALLS, timeline).await?);
    }
    Ok(figures)
}

async fn import(bridge: &Bridge, payments: Range<usize>) -> Result<()> {
    let mut admin = bridge.admin().await;
    let send = |first: usize| {
        let rows = (first..payments.end.min(first + ROWS_PER_REQUEST)).map(payment).collect();
        let mut admin = admin.clone();
        async move { admin.import(ImportRequest { rows, unsigned: true, ..Default::default() }).await.map(drop) }
    };
    stream::iter(payments.clone().step_by(ROWS_PER_REQUEST))
        .map(send)
        .buffered(2)
        .try_collect::<()>()
        .await?;
    Ok(admin.list_drift(ListDriftRequest::default()).await.map(drop)?)
}

fn payment(number: usize) -> ImportRow {
    let result = json!({
        "acquiringOrderId": format!("A{number:020}"),
        "paymentRequestId": merchant_id("request", number),
        "merchantOrderId": merchant_id("order", number),
        "orderStatus": "PAY_SUCCESS",
        "userInfo": { "userId": merchant_id("user", number) },
    });
    let body = json!({ "eventType": "PAYMENT_NOTIFICATION", "result": result }).to_string();
    ImportRow { body: body.into(), ..Default::default() }
}

fn merchant_id(of: &str, number: usize) -> String {
    format!("{of}-{number}")
}
