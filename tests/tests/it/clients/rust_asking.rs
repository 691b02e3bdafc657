//! What the Rust client's `get` and `list` do beyond the conformance suite.

use std::time::Duration;

use waffo_bridge_client::api::{GetEntityRequest, ListEntitiesRequest};
use waffo_bridge_client::{Client, Config};
use waffo_tests::{Proxy, soon};

use crate::fixtures::{bridge_with, paid};

fn client(proxy: &Proxy, retry_time: Duration) -> Client {
    Client::new(Config { address: proxy.addr.to_string(), retry_time, ..Config::default() }).unwrap()
}

fn payment(id: &str) -> GetEntityRequest {
    GetEntityRequest { kind: "payment".into(), id: id.into(), ..GetEntityRequest::default() }
}

#[tokio::test]
async fn a_list_reads_pages_up_to_its_limit_in_any_task() {
    let bridge = bridge_with(["A1", "A2", "A3", "A4", "A5"].map(paid)).await;
    let proxy = Proxy::to(bridge.grpc_addr).await;
    for (limit, ids, is_complete) in [(usize::MAX, "A5 A4 A3 A2 A1", true), (3, "A5 A4 A3", false)] {
        let (client, request) =
            (client(&proxy, Duration::ZERO), ListEntitiesRequest { page_size: 2, ..Default::default() });
        let list =
            tokio::spawn(async move { client.list_up_to(limit, request).await }).await.unwrap().unwrap();
        assert_eq!(Vec::from_iter(list.entities.iter().map(|entity| &*entity.id)).join(" "), ids);
        assert_eq!(list.is_complete, is_complete);
    }
}

#[tokio::test]
async fn a_get_replaces_a_broken_connection_but_does_not_try_for_ever() {
    let bridge = bridge_with([paid("A1")]).await;
    let proxy = Proxy::to(bridge.grpc_addr).await;
    let client = client(&proxy, Duration::from_millis(300));
    assert_eq!(client.get(payment("A9")).await.unwrap(), None);
    proxy.cut();
    assert_eq!(client.get(payment("A1")).await.unwrap().unwrap().status, "PAY_SUCCESS");
    proxy.refuse();
    proxy.cut();
    soon("an error", client.get(payment("A1"))).await.unwrap_err();
}
