//! Behind a real PgBouncer: session mode works, and the other modes are refused before they can do harm.

use futures_util::future::join_all;
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};
use waffo_tests::{PgBouncer, Postgres, Proxy, earliest, joining, order_id, order_ids};

use crate::fixtures::{deliver_all, event, paid, setup_on, until_readyz_is};

async fn other_client(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// What another client finds on each of the pool's `size` server connections.
async fn leftovers(url: &str, size: usize) -> Vec<String> {
    // PgBouncer itself sets `application_name`, to that of each client that has one.
    let look = "BEGIN;
        SELECT name FROM pg_settings WHERE source = 'session' AND name <> 'application_name'
        UNION ALL SELECT name FROM pg_prepared_statements UNION ALL SELECT pg_listening_channels()";
    let (mut found, mut in_transactions) = (Vec::new(), Vec::new());
    for _ in 0..size {
        let client = other_client(url).await;
        for message in client.simple_query(look).await.unwrap() {
            if let SimpleQueryMessage::Row(row) = message {
                found.push(row.get(0).unwrap().to_owned());
            }
        }
        in_transactions.push(client);
    }
    join_all(in_transactions.iter().map(async |client| client.batch_execute("COMMIT").await.unwrap())).await;
    found
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_pool_that_shares_connections_is_refused_and_left_as_it_was() {
    let database = Postgres::shared().database();
    for (size, round_robin) in [(1, 0), (2, 0), (2, 1), (3, 1)] {
        let settings = format!(
            "pool_mode = transaction\ndefault_pool_size = {size}\nserver_round_robin = {round_robin}"
        );
        let pooler = PgBouncer::start(&database.server, &settings).await;
        let url = database.url_through(pooler.addr);
        // Also fills the pool.
        assert_eq!(leftovers(&url, size).await, [""; 0]);
        setup_on(&database).store(&url).fail_to_start().await.assert_error(&["transaction", "session mode"]);
        assert_eq!(leftovers(&url, size).await, [""; 0], "{settings}");
    }
    let pooler = PgBouncer::start(&database.server, "pool_mode = statement").await;
    let setup = setup_on(&database).store(&database.url_through(pooler.addr));
    setup.fail_to_start().await.assert_error(&["session mode"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn a_pool_that_others_keep_busy_is_refused_too() {
    let database = Postgres::shared().database();
    let pooler = PgBouncer::start(&database.server, "pool_mode = transaction\ndefault_pool_size = 4").await;
    let url = database.url_through(pooler.addr);
    let traffic = join_all((0..4).map(async |_| {
        let client = other_client(&url).await;
        while client.batch_execute("SELECT pg_sleep(random() / 200)").await.is_ok() {}
    }));
    let starts = async {
        for _ in 0..10 {
            setup_on(&database).store(&url).fail_to_start().await.assert_error(&["session mode"]);
        }
    };
    tokio::select! {
        _ = traffic => panic!("the other clients failed"),
        () = starts => {}
    }
    assert_eq!(leftovers(&url, 4).await, [""; 0]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and PgBouncer"]
async fn session_mode_works_until_the_pooler_comes_back_in_transaction_mode() {
    let database = Postgres::shared().database();
    let settings = "pool_mode = transaction\ndefault_pool_size = 7\n[users]\nbridge = pool_mode=session";
    let sessions = PgBouncer::start(&database.server, settings).await;
    let proxy = Proxy::to(sessions.addr).await;
    let bridge = setup_on(&database).store(&database.url_through(proxy.addr)).start().await;
    let (mut subscriber, mut member) =
        (bridge.subscribe(earliest()).await, bridge.join(joining("shop")).await);
    deliver_all(&bridge, ["A1", "A1", "A2"].map(paid)).await;
    assert_eq!(order_ids(&subscriber.take(2).await), ["A1", "A2"]);
    assert_eq!(order_id(event(&member.next().await)), "A1");

    let transactions =
        PgBouncer::start(&database.server, "pool_mode = transaction\ndefault_pool_size = 1").await;
    proxy.forward_to(transactions.addr);
    proxy.cut();
    bridge.process.logged(|line| line.contains("session mode")).await;
    bridge.waffo().send(paid("A3")).await.assert_failed(503);
    assert!(bridge.try_subscribe(earliest()).await.is_err());
    assert_eq!(leftovers(&database.url_through(transactions.addr), 1).await, [""; 0]);

    proxy.forward_to(sessions.addr);
    until_readyz_is(&bridge, 200).await;
    assert_eq!(order_ids(&bridge.events().await), ["A1", "A2"]);
}
