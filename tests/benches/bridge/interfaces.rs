//! The same questions and the same stream through JSON, the commands and each client.
//!
//! A client is timed through its conformance runner, which also prints each event as JSON.

use std::ops::Range;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use waffo_tests::load::Corpus;
use waffo_tests::{Bridge, after, http_client, latest, order_id, repository};

use crate::figure::Figure;
use crate::intake;

const CALLS: usize = 21;
/// The names of each client's two figures, and its runner.
const CLIENTS: [([&str; 2], &str); 5] = [
    (["Rust, a stream", "  a group"], env!("CARGO_BIN_EXE_rust-client-under-test")),
    (["Go, a stream", "  a group"], "go/conformance/run"),
    (["Java, a stream", "  a group"], "java/conformance/run"),
    (["TypeScript, a stream", "  a group"], "typescript/conformance/run"),
    (["Python, a stream", "  a group"], "python/conformance/run"),
];

/// Sends `part` of the corpus, and then reads it back and asks about it.
pub async fn run(
    bridge: &Bridge,
    corpus: &Corpus,
    part: Range<usize>,
    connections: usize,
) -> Result<Vec<Figure>> {
    let (cursor, count) = (bridge.subscribe(latest()).await.cursor, part.len());
    intake::sustained(bridge, corpus, part, connections).await?;
    let samples = bridge.subscribe(after(&cursor)).await.take(CALLS).await;
    let (http, mut figures) = (http_client(), Vec::new());

    for (name, rpc, request) in [
        ("JSON GetEntity", "GetEntity", r#"{"kind": "payment", "id": "ID"}"#),
        ("JSON GetTimeline", "GetTimeline", r#"{"id": "ID"}"#),
        ("JSON ListEntities", "ListEntities", "{}"),
    ] {
        let url = format!("http://{}/waffo.bridge.v1.EventService/{rpc}", bridge.grpc_addr);
        let post = async |n: usize| {
            let call = http.post(&url).header("content-type", "application/json");
            let answer = call.body(request.replace("ID", order_id(&samples[n]))).send().await?;
            Ok(answer.error_for_status()?.bytes().await.map(drop)?)
        };
        figures.push(Figure::median_time(name, CALLS, post).await?);
    }
    for line in ["get payment ID", "timeline ID", "entities", "events"] {
        let command = async |n: usize| {
            let line = line.replace("ID", order_id(&samples[n]));
            let output = bridge.cli(&Vec::from_iter(line.split(' '))).output().await?;
            ensure!(output.status.success(), "{output:?}");
            Ok(())
        };
        figures.push(Figure::median_time(line, CALLS, command).await?);
    }
    let tail = bridge.cli(&["tail", "--json", "--from", &cursor]);
    figures.push(Figure::rate("tail --json", count - 1, time_of_lines(tail, count).await?));

    for (index, ([stream, group], runner)) in CLIENTS.into_iter().enumerate() {
        let as_member = json!({ "mode": "consume", "group": format!("client-{index}"), "concurrency": 64 });
        for (name, mut options) in [(stream, json!({ "mode": "subscribe" })), (group, as_member)] {
            options["address"] = Value::from(bridge.grpc_addr.to_string());
            options["after_cursor"] = Value::from(&*cursor);
            let mut client = Command::new(repository().join("clients").join(runner));
            client.arg(options.to_string());
            figures.push(Figure::rate(name, count - 1, time_of_lines(client, count).await.context(stream)?));
        }
    }
    Ok(figures)
}

/// From the first line that `command` prints to the last of `count`, which leaves out its start.
async fn time_of_lines(mut command: Command, count: usize) -> Result<Duration> {
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let (mut lines, mut first) = (BufReader::new(child.stdout.take().context("no output")?).lines(), None);
    for _ in 0..count {
        lines.next_line().await?.context("it ended early")?;
        first.get_or_insert_with(Instant::now);
    }
    Ok(first.map(|first| first.elapsed()).unwrap_or_default())
}
