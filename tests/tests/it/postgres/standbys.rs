//! With a real synchronous standby, Waffo hears `success` only for what that standby has.

use std::sync::Arc;
use std::time::Duration;

use waffo_tests::{Database, Postgres, Proxy, eventually, order_ids};

use crate::fixtures::{deliver_all, paid, setup_on, until_readyz_is};

const WAITING: &str = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

fn with_a_synchronous_standby() -> (Database, Arc<Postgres>) {
    // Left to this default, the server would keep its warning to itself.
    let primary = Postgres::start("client_min_messages = error").database();
    let standby = primary.server.standby();
    primary.sql("ALTER SYSTEM SET synchronous_standby_names = '*'");
    primary.server.stop();
    primary.server.resume();
    (primary, standby)
}

/// Runs `work` while every wait for the standby is cancelled, as an operator or a watchdog might.
async fn cancelling_waits(primary: &Database, work: impl Future<Output = ()>) {
    let url = primary.url();
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    let cancel = async {
        loop {
            client.batch_execute(&format!("SELECT pg_cancel_backend(pid) {WAITING}")).await.unwrap();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::select! {
        ended = connection => panic!("{ended:?}"),
        () = cancel => {}
        () = work => {}
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_cancelled_wait_is_503_and_so_is_every_retry_until_the_standby_has_the_event() {
    let (primary, standby) = with_a_synchronous_standby();
    let setup = setup_on(&primary);
    let (mut first, second) = (setup.start().await, setup.start().await);
    standby.stop();

    cancelling_waits(&primary, async {
        let stored = "SELECT COUNT(*) FROM waffo_bridge.events";
        let receipts = "SELECT COUNT(*) FROM waffo_bridge.repeats";
        // Once its receipts are all kept, a repeat has nothing to write.
        eventually("the last receipt", async || {
            for _ in 0..20 {
                first.waffo().send(paid("A1")).await.assert_failed(503);
            }
            primary.sql(receipts) == "99"
        })
        .await;
        assert_eq!(primary.sql(stored), "1");
        first.process.logged(|line| line.contains("synchronous standby")).await;
        first.process.kill().await;
        for bridge in [&setup.start().await, &second] {
            bridge.waffo().send(paid("A1")).await.assert_failed(503);
            until_readyz_is(bridge, 503).await;
        }
    })
    .await;

    standby.resume();
    eventually("success", async || second.waffo().attempt(paid("A1")).await).await;
    primary.server.crash();
    standby.promote();
    let after_failover = setup.store(&primary.url_through(standby.addr)).start().await;
    assert_eq!(order_ids(&after_failover.events().await), ["A1"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn without_its_standby_an_idle_bridge_is_not_ready_and_no_timeout_turns_into_success() {
    let (primary, standby) = with_a_synchronous_standby();
    let bridge = setup_on(&primary).start().await;
    deliver_all(&bridge, [paid("A1")]).await;
    standby.stop();
    until_readyz_is(&bridge, 503).await;

    // The bridge gives the commit up and reconnects. The old session waits on, and keeps the lock.
    let queued = "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event = 'advisory'";
    eventually("a new session", async || primary.sql(queued) != "0").await;
    assert_eq!(primary.sql(&format!("SELECT COUNT(*) {WAITING}")), "1");
    for order in ["A1", "A2"] {
        bridge.waffo().send(paid(order)).await.assert_failed(503);
    }

    assert_eq!(order_ids(&bridge.timeline("A1", &[]).await), ["A1"]);

    standby.resume();
    until_readyz_is(&bridge, 200).await;
    deliver_all(&bridge, [paid("A2")]).await;
    assert_eq!(order_ids(&bridge.events().await), ["A1", "A2"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_primary_that_hangs_is_passed_for_its_promoted_standby_while_running_and_at_start_up() {
    let (primary, standby) = with_a_synchronous_standby();
    let hanging = Proxy::to(primary.server.addr).await;
    let both = format!("{},{}", hanging.addr, standby.addr);
    let setup = setup_on(&primary).store(&primary.url().replace(&primary.server.addr.to_string(), &both));
    let bridge = setup.start().await;
    deliver_all(&bridge, [paid("A1")]).await;

    // The system accepts its connections, and nobody reads them.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    hanging.forward_to(silent.local_addr().unwrap());
    hanging.stall();
    standby.promote();
    eventually("success", async || bridge.waffo().attempt(paid("A2")).await).await;
    until_readyz_is(&bridge, 200).await;
    assert_eq!(order_ids(&bridge.events().await), ["A1", "A2"]);

    let started_later = setup.start().await;
    deliver_all(&started_later, [paid("A3")]).await;
    assert_eq!(order_ids(&started_later.events().await), ["A1", "A2", "A3"]);
    assert_eq!(primary.sql("SELECT COUNT(*) FROM waffo_bridge.events"), "1");
}
