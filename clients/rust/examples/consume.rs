//! Prints each payment until it is interrupted.

use std::env;

use tokio::signal::unix::{SignalKind, signal};
use waffo_bridge_client::api::event::Payload;
use waffo_bridge_client::api::{Delivery, Join};
use waffo_bridge_client::{Client, Config, DEFAULT_ADDRESS, HandlerError, amount, start};

/// `Ok` acks; an error has the event delivered again.
async fn handle(delivery: Delivery) -> Result<(), HandlerError> {
    let event = delivery.event.unwrap_or_default();
    if let Some(Payload::Payment(payment)) = &event.payload {
        let amount = amount(&payment.order_amount)?.map(|amount| amount.to_plain_string());
        println!("{} {} {}", event.entity_key, event.current_status, amount.unwrap_or_default());
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::new(Config {
        address: env::var("WAFFO_BRIDGE_GRPC_ADDR").unwrap_or(DEFAULT_ADDRESS.into()),
        token: env::var("WAFFO_BRIDGE_TOKEN").unwrap_or_default(),
        ..Config::default()
    })?;
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let shutdown = async {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    };
    let kinds = vec!["payment".into()];
    let join = Join { group: "example".into(), start: start::earliest(), kinds, ..Join::default() };
    Ok(client.consumer(join).run(shutdown, handle).await?)
}
