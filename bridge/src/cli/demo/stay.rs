//! `demo --stay`: steady traffic and a consumer that sometimes fails, so that the console has something to
//! show.

use std::time::Duration;

use waffo_bridge_client::api::{Delivery, Join};
use waffo_bridge_client::start;

use crate::cli::client::Connection;
use crate::cli::output::say;
use crate::cli::stop;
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
    let stopped = stop::requested()?;
    say!("   the console at http://{}/", server.admin_addr)?;
    say!("   waffo-bridge tail --grpc-addr {}", server.grpc_addr)?;
    say!("\nCtrl-C ends the demo and deletes its store.")?;
    tokio::select! {
        failed = send(library, waffo) => failed,
        failed = consume(connection) => failed,
        error = server.failure() => Err(error),
        () = stopped => Ok(()),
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
    let join =
        Join { group: "ledger".into(), member: "demo".into(), start: start::earliest(), ..Join::default() };
    let handler = async |delivery: Delivery| {
        let is_refund = delivery.event.is_some_and(|event| event.kind == "refund");
        if is_refund && !delivery.replayed { Err("the ledger is locked".into()) } else { Ok(()) }
    };
    Ok(connection.client()?.consumer(join).run(std::future::pending::<()>(), handler).await?)
}
