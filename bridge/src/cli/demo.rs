//! `demo`: a throwaway bridge, a pretend Waffo and a live subscriber, over real HTTP and gRPC.

use anyhow::{Context, ensure};
use serde::Deserialize;
use serde_json::Value;
use std::sync::Arc;
use tonic::Streaming;
use waffo_proto::bridge::v1::{Event, Start, SubscribeRequest, SubscribeResponse, start::At};

use super::client::Connection;
use super::output::{self, say};
use crate::accounts::{Account, Accounts};
use crate::config::DEFAULT_PATH;
use crate::intake::SIGNATURE_HEADER;
use crate::keys::PrivateKey;
use crate::reply::ReplySignatures;
use crate::server::{Endpoint, Server, Settings};
use crate::store::Location;

#[derive(clap::Args)]
pub struct Demo {}

#[derive(Deserialize)]
struct Script {
    merchant_id: String,
    scenes: Vec<Scene>,
}

#[derive(Deserialize)]
struct Scene {
    title: String,
    body: String,
    #[serde(default)]
    forged: bool,
    /// Pointers into the event's JSON, to print.
    #[serde(default)]
    show: Vec<String>,
    /// What it means if no event follows.
    #[serde(default)]
    otherwise: String,
}

impl Demo {
    pub async fn run(self) -> anyhow::Result<()> {
        let script: Script = toml::from_str(include_str!("demo.toml"))?;
        let folder = tempfile::tempdir()?;
        let (waffo, merchant) = (PrivateKey::generate()?, PrivateKey::generate()?);
        let account = Account {
            name: "demo".into(),
            path: DEFAULT_PATH.into(),
            waffo_keys: vec![waffo.public_key()?],
            merchant_ids: vec![script.merchant_id],
            replies: ReplySignatures::sign(&merchant)?,
        };
        let any_port = || Endpoint { addr: "127.0.0.1:0".into(), tls: None };
        let server = Server::start(Settings {
            store: Location::Sqlite(folder.path().join("demo.db")),
            accounts: Accounts { active: vec![Arc::new(account)], retired: Vec::new() },
            webhook: any_port(),
            grpc: any_port(),
            admin: any_port(),
        })
        .await?;
        let url = format!("http://{}{DEFAULT_PATH}", server.webhook_addr);
        say!(
            "A bridge with throwaway keys takes webhooks at {url}\nand streams to a subscriber from {}.",
            server.grpc_addr
        )?;

        let request =
            SubscribeRequest { start: Some(Start { at: Some(At::Earliest(true)) }), ..Default::default() };
        let mut stream =
            Connection::to(server.grpc_addr).events().await?.subscribe(request).await?.into_inner();
        let http = reqwest::Client::builder().no_proxy().build()?;
        for (number, scene) in (1..).zip(&script.scenes) {
            say!("\n{number}. {}", scene.title)?;
            let signature = if scene.forged { &merchant } else { &waffo }.sign(scene.body.as_bytes())?;
            let reply =
                http.post(&url).header(SIGNATURE_HEADER, signature).body(scene.body.clone()).send().await?;
            say!("   Waffo hears      {} {}", reply.status().as_u16(), reply.text().await?)?;
            narrate(scene, next_event(&mut stream, scene).await?)?;
        }
        drop(stream);
        server.stop().await;

        say!("\nTry next:")?;
        say!("   waffo-bridge decode FILE   what the bridge makes of a body of yours")?;
        say!("   waffo-bridge init          a config for your own Waffo account")?;
        Ok(())
    }
}

/// Waits briefly where the scene expects nothing, and patiently where it expects an event.
async fn next_event(
    stream: &mut Streaming<SubscribeResponse>,
    scene: &Scene,
) -> anyhow::Result<Option<Event>> {
    let patience = std::time::Duration::from_millis(if scene.show.is_empty() { 400 } else { 30_000 });
    while let Ok(response) = tokio::time::timeout(patience, stream.message()).await {
        if let Some(event) = response?.context("the stream ended")?.events.pop() {
            return Ok(Some(event));
        }
    }
    ensure!(scene.show.is_empty(), "the subscriber got no event");
    Ok(None)
}

fn narrate(scene: &Scene, event: Option<Event>) -> anyhow::Result<()> {
    let Some(event) = event else { return Ok(say!("   subscriber gets  nothing: {}", scene.otherwise)?) };
    say!("   subscriber gets  {} {}", event.entity_key, event.status)?;
    let json = output::to_json(&event)?;
    for pointer in &scene.show {
        let value = json
            .pointer(pointer)
            .and_then(Value::as_str)
            .with_context(|| format!("the event lacks {pointer}"))?;
        say!("{:20}{} = {value}", "", pointer[1..].replace('/', "."))?;
    }
    Ok(())
}
