//! The cases that each client's amount helper is tested on follow the bridge's own rule.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;
use waffo_schemas::Amount;
use waffo_tests::repository;

#[derive(Deserialize)]
struct Cases {
    accepted: BTreeMap<String, String>,
    refused: Vec<String>,
}

#[test]
fn the_bridge_accepts_and_refuses_the_same_text() {
    let file = fs::read(repository().join("clients/conformance/amounts.json")).expect("a file of cases");
    let cases: Cases = serde_json::from_slice(&file).expect("well-formed cases");
    for text in cases.accepted.into_keys() {
        assert!(Amount::try_from(text.clone()).is_ok(), "{text:?}");
    }
    for text in cases.refused {
        assert!(Amount::try_from(text.clone()).is_err(), "{text:?}");
    }
}
