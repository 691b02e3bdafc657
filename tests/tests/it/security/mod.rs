//! What `docs/security.md` promises.

mod erased_files;
mod erased_streams;
mod erasure;
mod limits;
mod redaction;
mod refusals;
mod scopes;
mod terminals;
mod tls_and_keys;
mod tokens;

use rustix::process::Signal;
use serde_json::{Value, json};
use waffo_tests::{Bridge, Caller, account_config};

/// `sandbox` is signed for by the other key. Each account's path is its name.
fn two_accounts() -> String {
    account_config("production", "waffo.pub") + &account_config("sandbox", "other.pub")
}

/// Works once for each bridge, since it waits for the first such line.
async fn reload(bridge: &Bridge) {
    bridge.process.signal(Signal::HUP);
    bridge.logged("reloaded the config", &[]).await;
}

/// Protobuf JSON leaves out an empty list.
fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A text field of each item.
fn column<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    items(list).iter().map(|item| item[field].as_str().unwrap_or_default()).collect()
}

/// "TOKEN: ACTION" for each audit record, oldest first.
async fn audit(admin: &Caller) -> Vec<String> {
    let records = admin.ask("ListAudit", json!({})).await["records"].take();
    let pairs = column(&records, "actor").into_iter().zip(column(&records, "action"));
    pairs.rev().map(|(actor, action)| format!("{actor}: {action}")).collect()
}
