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

use serde_json::{Value, json};
use waffo_tests::Caller;

use crate::fixtures::{reload, two_accounts};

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
