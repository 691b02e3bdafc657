//! Two faults that PostgreSQL does not end by itself: a disk with room only in its gaps, and a writer that freezes
//! part-way through a statement.

use std::io::Write;
use std::time::Duration;

use tokio_postgres::{Config, NoTls};
use waffo_tests::{Postgres, eventually, order_ids};

use crate::fixtures::{paid, setup_on, until_readyz_is};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_session_that_freezes_in_a_statement_loses_the_writers_lock() {
    let database = Postgres::shared().database();
    let bridge = setup_on(&database).start().await;
    let mut socket = std::net::TcpStream::connect(database.server.addr).unwrap();
    socket.set_nonblocking(true).unwrap();
    let shared = tokio::net::TcpStream::from_std(socket.try_clone().unwrap()).unwrap();
    let (client, connection) =
        database.url().parse::<Config>().unwrap().connect_raw(shared, NoTls).await.unwrap();
    let connection = tokio::spawn(connection);
    let as_a_replica_would = "SET idle_in_transaction_session_timeout = '1s'; SET statement_timeout = '1s';
        BEGIN; SELECT pg_advisory_xact_lock(x'776166666f'::bigint)";
    client.batch_execute(as_a_replica_would).await.unwrap();
    // The protocol's Parse of `SELECT 1`, and nothing after it.
    socket.write_all(b"P\0\0\0\x10\0SELECT 1\0\0\0").unwrap();
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert!(!connection.is_finished(), "PostgreSQL's own timeouts ended it");

    eventually("success", async || bridge.waffo().attempt(paid("A1")).await).await;
    assert_eq!(order_ids(&bridge.events().await), ["A1"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn readiness_is_steady_while_only_small_writes_succeed() {
    let database = Postgres::shared().database();
    let bridge = setup_on(&database).start().await;
    bridge.waffo().deliver(paid("A1")).await;
    database.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
         CREATE TRIGGER grows BEFORE INSERT ON waffo_bridge.bodies FOR EACH ROW EXECUTE FUNCTION no_room();
         CREATE TRIGGER grows BEFORE INSERT ON waffo_bridge.probe FOR EACH ROW EXECUTE FUNCTION no_room()",
    );
    bridge.waffo().send(paid("A2")).await.assert_failed(503);
    for _ in 0..15 {
        bridge.waffo().deliver(paid("A1")).await;
        assert_eq!(bridge.get(bridge.webhook_addr, "/readyz").await.status, 503);
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_eq!(order_ids(&bridge.timeline("A1", &[]).await), ["A1"]);
    database.sql("DROP FUNCTION no_room CASCADE");
    until_readyz_is(&bridge, 200).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn intake_goes_on_while_the_index_is_being_written() {
    let database = Postgres::shared().database();
    let bridge = setup_on(&database).start().await;
    let (client, connection) = tokio_postgres::connect(&database.url(), NoTls).await.unwrap();
    tokio::spawn(connection);
    client.batch_execute("BEGIN; LOCK TABLE waffo_bridge.lookups").await.unwrap();
    bridge.waffo().deliver(paid("A1")).await;
    let held_up = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'";
    eventually("the indexer to wait", async || database.sql(held_up) == "1").await;
    bridge.waffo().deliver(paid("A2")).await;
    assert_eq!(database.sql(held_up), "1");
    client.batch_execute("COMMIT").await.unwrap();
    assert_eq!(order_ids(&bridge.timeline("A2", &[]).await), ["A2"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_look_up_does_not_answer_from_an_index_that_was_set_back() {
    let database = Postgres::shared().database();
    let bridge = setup_on(&database).start().await;
    // As if each of the index's commits were lost at once.
    database.sql(
        "CREATE FUNCTION undo() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER undone BEFORE INSERT ON waffo_bridge.entity_summaries FOR EACH ROW EXECUTE FUNCTION undo();
         CREATE TRIGGER undone BEFORE INSERT ON waffo_bridge.settings FOR EACH ROW
             WHEN (NEW.name = 'indexed_through') EXECUTE FUNCTION undo()",
    );
    bridge.waffo().deliver(paid("A1")).await;
    let caller = bridge.caller("").await;
    let refusal = caller.try_ask("ListEntities", serde_json::json!({})).await.unwrap_err();
    assert_eq!(refusal.code(), tonic::Code::Unavailable, "{refusal}");
    database.sql("DROP FUNCTION undo CASCADE");
    // A batch that was under way may have lacked its summary, so this asks about a later one.
    bridge.waffo().deliver(paid("A2")).await;
    assert_eq!(caller.ask("ListEntities", serde_json::json!({})).await["entities"][0]["id"], "A2");
}
