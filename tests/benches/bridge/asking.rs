//! `GetEntity`, `ListEntities` and the export, one call at a time, on a tenth of `--stored` events and then on all.
//!
//! The corpus goes to one account after another, which fills the store without signing as many bodies as it
//! holds. Each account also gets a few refunds, open cases and unpaid subscriptions, so that the sparse lists have pages.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use prost_types::Timestamp;
use serde_json::json;
use tonic::transport::Channel;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_proto::bridge::v1::{GetEntityRequest, ListEntitiesRequest, event::Payload};
use waffo_tests::load::{self, Corpus};
use waffo_tests::{Body, Bridge, Setup};

use crate::export;
use crate::figure::Figure;

type Client = EventServiceClient<Channel>;

const CALLS: usize = 200;
const RARE: usize = 60;

pub async fn run(corpus: &Corpus, setup: Setup, connections: usize, stored: usize) -> Result<Vec<Figure>> {
    let (rounds, mut figures) = (stored.div_ceil(corpus.count()), Vec::new());
    for round in 0..rounds {
        let mut bridge = crate::postgres::for_round(setup.clone(), round).start().await;
        add_rare_entities(&bridge).await;
        load::send(corpus, 0..corpus.count(), bridge.webhook_addr, connections).await?;
        if [rounds.div_ceil(10), rounds].contains(&(round + 1)) {
            figures.push(Figure {
                name: "now stored",
                value: ((round + 1) * corpus.count()) as f64,
                unit: "events",
            });
            let accounts = Vec::from_iter((0..=round).map(|round| format!("round-{round}")));
            figures.extend(measure(&bridge, &accounts[round]).await?);
            bridge.process.terminate().await.success();
            bridge = bridge.setup.start().await;
            figures.extend(export::run(&bridge, &accounts, (round + 1) * corpus.count()).await?);
        }
        bridge.process.terminate().await.success();
    }
    Ok(figures)
}

async fn add_rare_entities(bridge: &Bridge) {
    for n in 0..RARE {
        let case = Body::example("chargeback")
            .set("/result/chargebackId", format!("C{n}"))
            .set("/result/chargebackStatus", "ACTION_REQUIRED");
        let unpaid = Body::example("subscription-status").set("/result/subscriptionId", format!("S{n}"));
        let refund = Body::example("refund")
            .set("/result/acquiringRefundOrderId", format!("R{n}"))
            .set("/result/acquiringOrderId", format!("P{n}"));
        for body in [case, Body::payment(format!("P{n}")), refund] {
            bridge.waffo().deliver(body).await;
        }
        bridge
            .waffo()
            .deliver(
                unpaid.set("/result/paymentDetails", json!([{"period": "1", "orderStatus": "ORDER_CLOSE"}])),
            )
            .await;
    }
}

async fn measure(bridge: &Bridge, account: &str) -> Result<Vec<Figure>> {
    let mut client = Client::new(bridge.channel().await);
    let all = ListEntitiesRequest { accounts: vec![account.to_owned()], ..Default::default() };
    let refunds = ListEntitiesRequest { kinds: vec!["refund".into()], ..all.clone() };
    // The first call waits for the index.
    let page = client.list_entities(ListEntitiesRequest { page_size: CALLS as u32, ..all.clone() }).await?;
    let entities = page.into_inner().entities;
    // Both ends lie inside the log, so that neither is found at once.
    let (until, since) = (
        entities[0].last_receive_time,
        client.list_entities(refunds.clone()).await?.into_inner().entities[0].last_receive_time,
    );
    let payments = entities.into_iter().filter_map(|entity| match entity.event?.payload? {
        Payload::Payment(payment) => payment.acquiring_order_id.zip(payment.payment_request_id),
        _ => None,
    });
    let (order_ids, request_ids): (Vec<String>, Vec<String>) = payments.unzip();

    let mut figures = Vec::new();
    let payment = |id: &String| GetEntityRequest {
        account: account.to_owned(),
        kind: "payment".into(),
        id: id.clone(),
        wait: None,
    };
    for (name, ids) in [("get by Waffo's id", &order_ids), ("get by request id", &request_ids)] {
        let get = async |n: usize| Ok(client.get_entity(payment(&ids[n % ids.len()])).await.map(drop)?);
        figures.push(Figure::median_time(name, CALLS, get).await?);
    }
    let far = Some(Timestamp { seconds: 1 << 34, nanos: 0 });
    for (name, request) in [
        ("list", all.clone()),
        ("list by status", ListEntitiesRequest { statuses: vec!["ACTION_REQUIRED".into()], ..all.clone() }),
        ("list open", ListEntitiesRequest { open: true, ..all.clone() }),
        ("list unpaid", ListEntitiesRequest { unpaid: true, ..all.clone() }),
        ("list due", ListEntitiesRequest { due_before: far, ..all.clone() }),
        ("list refunds", refunds),
        ("list by time", ListEntitiesRequest { since, until, ..all.clone() }),
        ("list by id", ListEntitiesRequest { id: request_ids[0].clone(), ..all.clone() }),
    ] {
        let list = async |_| {
            ensure!(
                !client.list_entities(request.clone()).await?.get_ref().entities.is_empty(),
                "{name} is empty"
            );
            Ok(())
        };
        figures.push(Figure::median_time(name, CALLS, list).await?);
    }

    let mut woken = Vec::new();
    for id in (0..CALLS / 10).map(|n| format!("waited-{n}")) {
        let request = GetEntityRequest { wait: Some(Duration::from_secs(20).try_into()?), ..payment(&id) };
        let deliver = async {
            tokio::time::sleep(Duration::from_millis(20)).await;
            bridge.waffo().deliver(Body::payment(&id)).await;
            Instant::now()
        };
        let (answer, acknowledged) = tokio::join!(client.get_entity(request), deliver);
        woken.push(answer.map(|_| acknowledged.elapsed())?);
    }
    woken.sort();
    figures.push(Figure::time("wait, after `success`", woken[woken.len() / 2]));
    Ok(figures)
}
