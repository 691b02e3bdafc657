//! Prints payments as a member of the group `example`, on the generated stubs alone, until SIGINT or SIGTERM.
//!
//! Run it with `cargo run -p waffo-proto --example consume`. A token goes in `WAFFO_BRIDGE_TOKEN`, and needs the scopes
//! `read` and `consume`. A service would also use TLS, reconnect with back-off, and extend the deadline of slow work;
//! the comments on `EventService` say how.

use std::env;
use std::net::SocketAddr;

use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use waffo_proto::bridge::v1::consume_request::Action;
use waffo_proto::bridge::v1::event::Payload;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_proto::bridge::v1::{Ack, ConsumeRequest, Drain, Event, Join, Start, start};

fn handle(event: &Event) {
    if let Some(Payload::Payment(payment)) = &event.payload {
        // Exact decimal text: give it to a decimal type, never to a float.
        let amount = payment.order_amount.as_deref().unwrap_or("(no amount)");
        println!("{} {} {amount}", event.entity_key, event.current_status);
    }
}

fn is_loopback(address: &str) -> bool {
    address.replacen("localhost:", "127.0.0.1:", 1).parse().is_ok_and(|to: SocketAddr| to.ip().is_loopback())
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let address = env::var("WAFFO_BRIDGE_GRPC_ADDR").unwrap_or_else(|_| "127.0.0.1:50051".into());
    let token = env::var("WAFFO_BRIDGE_TOKEN").ok().filter(|token| !token.is_empty());
    anyhow::ensure!(
        token.is_none() || is_loopback(&address),
        "the token would go to {address} in clear text"
    );
    let client = EventServiceClient::connect(format!("http://{address}")).await?;

    let (outbox, requests) = mpsc::unbounded_channel();
    // A send fails only once the stream has ended, and the next read then says why.
    let send = move |action| _ = outbox.send(ConsumeRequest { action: Some(action) });
    send(Action::Join(Join {
        group: "example".into(),
        start: Some(Start { at: Some(start::At::Earliest(true)) }),
        kinds: vec!["payment".into()],
        ..Join::default()
    }));
    let mut client = client.max_decoding_message_size(64 << 20);
    let mut call = tonic::Request::new(UnboundedReceiverStream::new(requests));
    if let Some(token) = token {
        call.metadata_mut().insert("authorization", format!("Bearer {}", token.trim()).parse()?);
    }
    let mut responses = client.consume(call).await?.into_inner();

    loop {
        tokio::select! {
            _ = interrupt.recv() => send(Action::Drain(Drain {})),
            _ = terminate.recv() => send(Action::Drain(Drain {})),
            response = responses.message() => {
                let Some(response) = response? else { anyhow::bail!("the bridge ended the stream") };
                for delivery in response.deliveries {
                    handle(&delivery.event.unwrap_or_default());
                    send(Action::Ack(Ack { delivery_ids: vec![delivery.id] }));
                }
                if response.drained {
                    break;
                }
            }
        }
    }

    // Closing our side asks the bridge to end the stream, which it does once the acks are stored.
    drop(send);
    while responses.message().await?.is_some() {}
    Ok(())
}
