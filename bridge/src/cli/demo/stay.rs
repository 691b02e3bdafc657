//! `demo --stay`: steady traffic and a consumer that sometimes fails, so that the console has something to
//! show.

use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_stream::wrappers::UnboundedReceiverStream;
use waffo_proto::bridge::v1::consume_request::Action;
use waffo_proto::bridge::v1::{Ack, ConsumeRequest, Join, Nack};

use super::FROM_THE_START;
use crate::cli::client::Connection;
use crate::cli::output::say;
use crate::server::Server;
use crate::simulator::MERCHANT_ID;
use crate::simulator::sender::Sender;
use crate::simulator::story::{Change, Library};

pub async fn until_interrupted(
    server: &mut Server,
    library: &Library,
    connection: &Connection,
    waffo: &Sender,
) -> anyhow::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    say!("   the console at http://{}/", server.admin_addr)?;
    say!("   waffo-bridge tail --grpc-addr {}", server.grpc_addr)?;
    say!("\nCtrl-C ends the demo and deletes its store.")?;
    tokio::select! {
        failed = send(library, waffo) => failed,
        failed = consume(connection) => failed,
        error = server.failure() => Err(error),
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

/// Every story once, and then one every few seconds.
async fn send(library: &Library, waffo: &Sender) -> anyhow::Result<()> {
    let mut random = fastrand::Rng::with_seed(100);
    for (told, story) in library.stories.iter().cycle().enumerate() {
        for body in Change::notifications(library.tell(story, MERCHANT_ID, &mut random)?) {
            waffo.attempt(body.to_string().as_bytes()).await?;
        }
        if told + 1 >= library.stories.len() {
            tokio::time::sleep(Duration::from_secs(5)).await;
        }
    }
    Ok(())
}

/// Fails every refund until it is resent.
async fn consume(connection: &Connection) -> anyhow::Result<()> {
    let (outbox, requests) = tokio::sync::mpsc::unbounded_channel();
    let tell = |action| {
        outbox.send(ConsumeRequest { action: Some(action) }).map_err(|_| anyhow::anyhow!("the stream ended"))
    };
    tell(Action::Join(Join {
        group: "ledger".into(),
        member: "demo".into(),
        start: FROM_THE_START,
        ..Join::default()
    }))?;
    let mut responses =
        connection.events().await?.consume(UnboundedReceiverStream::new(requests)).await?.into_inner();
    while let Some(response) = responses.message().await? {
        for delivery in response.deliveries {
            tell(if !delivery.replayed && delivery.event.is_some_and(|event| event.kind == "refund") {
                Action::Nack(Nack {
                    delivery_id: delivery.id,
                    reason: "the ledger is locked".into(),
                    retry_after: None,
                })
            } else {
                Action::Ack(Ack { delivery_ids: vec![delivery.id] })
            })?;
        }
    }
    Ok(())
}
