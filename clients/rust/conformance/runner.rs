//! Runs one case of the conformance suite, and prints what the client saw as lines of JSON.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;
use std::{env, fs};

use anyhow::Context;
use heck::ToShoutySnakeCase;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};
use waffo_bridge_client::api::event::Payload;
use waffo_bridge_client::api::{
    Delivery, Event, GetEntityRequest, Join, ListEntitiesRequest, Start, SubscribeRequest,
};
use waffo_bridge_client::{Client, Config, Error, amount, start};
use waffo_tests::protobuf_json;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Case {
    mode: String,
    address: String,
    token: String,
    tls_roots: Option<PathBuf>,
    tls_cert: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    start: String,
    after_cursor: Option<String>,
    kinds: Vec<String>,
    statuses: Vec<String>,
    kind: String,
    id: String,
    wait_ms: u64,
    page_size: u32,
    include_raw: bool,
    group: String,
    concurrency: u32,
    heartbeat_timeout_ms: Option<u64>,
    max_extension_ms: Option<u64>,
    drain_timeout_ms: Option<u64>,
    handler_ms: u64,
    fail_first_attempt: bool,
}

#[tokio::main]
async fn main() -> ExitCode {
    let Err(error) = run().await else { return ExitCode::SUCCESS };
    eprintln!("{error:#}");
    println!("{}", json!({ "error": name_of(error.downcast_ref()) }));
    ExitCode::FAILURE
}

fn name_of(error: Option<&Error>) -> String {
    match error {
        Some(Error::Status(status)) => format!("{:?}", status.code()).to_shouty_snake_case(),
        Some(Error::DrainTimeout) => "DRAIN_TIMEOUT".to_owned(),
        _ => "UNKNOWN".to_owned(),
    }
}

async fn run() -> anyhow::Result<()> {
    let case: Case =
        serde_json::from_str(&env::args().nth(1).context("give one argument: the case, as JSON")?)?;
    let (client, mut terminate) = (case.client()?, signal(SignalKind::terminate())?);
    match case.mode.as_str() {
        "consume" => case.consume(&client, terminate.recv()).await,
        "get" => case.get(&client).await,
        "list" => case.list(&client).await,
        _ => tokio::select! {
            outcome = case.subscribe(&client) => outcome,
            _ = terminate.recv() => Ok(()),
        },
    }
}

impl Case {
    fn client(&self) -> anyhow::Result<Client> {
        let mut config =
            Config { address: self.address.clone(), token: self.token.clone(), ..Config::default() };
        config.on_retry = |error, _| eprintln!("retrying after {}", name_of(Some(error)));
        config.heartbeat_timeout =
            self.heartbeat_timeout_ms.map_or(config.heartbeat_timeout, Duration::from_millis);
        if let Some(roots) = &self.tls_roots {
            let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(fs::read(roots)?));
            if let (Some(cert), Some(key)) = (&self.tls_cert, &self.tls_key) {
                tls = tls.identity(Identity::from_pem(fs::read(cert)?, fs::read(key)?));
            }
            config.tls = Some(tls);
        }
        Ok(Client::new(config)?)
    }

    fn start(&self) -> Option<Start> {
        match (&self.after_cursor, self.start.as_str()) {
            (Some(cursor), _) => start::after(cursor),
            (None, "earliest") => start::earliest(),
            (None, "latest") => start::latest(),
            _ => None,
        }
    }

    async fn subscribe(self, client: &Client) -> anyhow::Result<()> {
        let mut subscription = client.subscribe(SubscribeRequest {
            start: self.start(),
            kinds: self.kinds,
            statuses: self.statuses,
            include_raw: self.include_raw,
            until_caught_up: self.mode == "catch_up",
            ..SubscribeRequest::default()
        });
        while let Some(event) = subscription.next().await? {
            report(&event, json!({}))?;
            work_for(self.handler_ms).await;
        }
        println!("{}", json!({ "cursor": subscription.cursor() }));
        Ok(())
    }

    async fn get(self, client: &Client) -> anyhow::Result<()> {
        let wait = Some(Duration::from_millis(self.wait_ms).try_into()?);
        let request = GetEntityRequest { kind: self.kind, id: self.id, wait, ..GetEntityRequest::default() };
        println!("{}", json!({ "entity": client.get(request).await?.as_ref().map(protobuf_json) }));
        Ok(())
    }

    async fn list(self, client: &Client) -> anyhow::Result<()> {
        let Self { kinds, statuses, page_size, .. } = self;
        let request = ListEntitiesRequest { kinds, statuses, page_size, ..ListEntitiesRequest::default() };
        let listing = client.list(request).await?;
        for entity in &listing.entities {
            println!("{}", json!({ "entity": protobuf_json(entity) }));
        }
        println!("{}", json!({ "cursor": listing.cursor }));
        Ok(())
    }

    async fn consume(self, client: &Client, shutdown: impl Future) -> anyhow::Result<()> {
        static RUNNING: AtomicU32 = AtomicU32::new(0);
        let mut consumer = client.consumer(Join {
            start: self.start(),
            group: self.group,
            kinds: self.kinds,
            statuses: self.statuses,
            max_in_flight: self.concurrency,
            ..Join::default()
        });
        if let Some(ms) = self.max_extension_ms {
            consumer = consumer.max_extension(Duration::from_millis(ms));
        }
        if let Some(ms) = self.drain_timeout_ms {
            consumer = consumer.drain_timeout(Duration::from_millis(ms));
        }
        let Self { handler_ms, fail_first_attempt, .. } = self;
        let handler = move |Delivery { event, attempt, replayed, .. }| async move {
            let running = RUNNING.fetch_add(1, SeqCst) + 1;
            report(
                &event.unwrap_or_default(),
                json!({ "attempt": attempt, "replayed": replayed, "running": running }),
            )?;
            work_for(handler_ms).await;
            RUNNING.fetch_sub(1, SeqCst);
            if fail_first_attempt && attempt == 1 { Err("first attempt fails".into()) } else { Ok(()) }
        };
        Ok(consumer.run(shutdown, handler).await?)
    }
}

fn report(event: &Event, mut line: Value) -> anyhow::Result<()> {
    line["event"] = protobuf_json(event);
    if let Some(Payload::Payment(payment)) = &event.payload {
        line["amount"] = amount(&payment.order_amount)?.map(|amount| amount.to_plain_string()).into();
    }
    println!("{line}");
    Ok(())
}

/// Even a sleep of no length would wait for the timer's next millisecond.
async fn work_for(milliseconds: u64) {
    if milliseconds > 0 {
        tokio::time::sleep(Duration::from_millis(milliseconds)).await;
    }
}
