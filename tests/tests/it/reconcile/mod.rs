//! `reconcile`, between a real bridge and the simulator's inquiry API.

mod answers;
mod id_files;
mod official_sdk;
mod outage;
mod questions;
mod waffo_api;

use tokio::process::Command;
use waffo_tests::{Body, Bridge, Output, run};

use self::waffo_api::WaffoApi;
use crate::fixtures::API_KEY;

struct Scene {
    bridge: Bridge,
    waffo: WaffoApi,
}

impl Scene {
    async fn start() -> Self {
        Self { bridge: Bridge::start().await, waffo: WaffoApi::start().await }
    }

    /// Waffo's state changes, and its notification arrives.
    async fn notify(&self, body: &Body) {
        self.waffo.hold(body);
        self.bridge.waffo().deliver(body).await;
    }

    fn write(&self, file: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.bridge.setup.folder().join(file), contents).expect("a writable folder");
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.bridge.cli(&["reconcile", "--api", &self.waffo.url]);
        if !arguments.contains("--rate") {
            command.arg("--rate=10000");
        }
        command.args(arguments.split_whitespace()).current_dir(self.bridge.setup.folder());
        command.env("WAFFO_BRIDGE_API_KEY", API_KEY).env("WAFFO_BRIDGE_MERCHANT_PRIVATE_KEY", "merchant.key");
        command
    }

    async fn reconcile(&self, arguments: &str) -> Output {
        run(&mut self.command(arguments)).await
    }

    /// The rows of `--dry-run`, sorted, with single spaces.
    async fn plan(&self, arguments: &str) -> Vec<String> {
        let table = self.reconcile(&format!("--dry-run {arguments}")).await.success();
        let rows = table.lines().skip(1).map(|row| Vec::from_iter(row.split_whitespace()).join(" "));
        let mut rows = Vec::from_iter(rows);
        rows.sort();
        rows
    }

    /// Each event's `kind/id` and the status that it leaves.
    async fn log(&self) -> Vec<String> {
        let events = self.bridge.events().await;
        let lines = events.iter().map(|event| format!("{} {}", event.entity_key, event.current_status));
        lines.map(|line| line.replacen("default/", "", 1)).collect()
    }
}

#[track_caller]
fn assert_says(output: &str, words: &str) {
    assert!(output.contains(words), "{words:?} is not in:\n{output}");
}
