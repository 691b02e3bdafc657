//! The planner's statistics hold samples of a column, which erasure cannot reach. Payload values get none.

use std::fs;

use futures_util::future::join_all;
use serde_json::json;
use waffo_tests::{Bridge, Database, Postgres, eventually, repository};

use crate::fixtures::{deliver_all, paid, refund, setup_on};

/// The only columns besides numbers that may keep statistics. They hold names that the bridge chose.
const NOT_FROM_PAYLOADS: [&str; 5] =
    ["deliveries.kind", "entity_summaries.account", "entity_summaries.kind", "events.account", "events.kind"];

/// The columns of tables and indexes that meet `condition`, leaving out plain numbers.
fn columns(database: &Database, condition: &str) -> Vec<String> {
    let names = database.sql(&format!(
        "SELECT relname || '.' || attname FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
         WHERE relnamespace = 'waffo_bridge'::regnamespace AND attnum > 0 AND NOT attisdropped
             AND (atttypid <> 'bigint'::regtype OR attname = 'term') AND {condition} ORDER BY 1"
    ));
    names.lines().map(str::to_owned).collect()
}

fn sampled(database: &Database) -> Vec<String> {
    columns(database, "(attrelid, attnum) IN (SELECT starelid, staattnum FROM pg_statistic)")
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn every_column_that_could_hold_a_payload_value_has_its_statistics_off() {
    let database = Postgres::shared().database();
    setup_on(&database).start().await;
    assert_eq!(
        columns(&database, "relkind = 'r' AND attstattarget IS DISTINCT FROM 0"),
        NOT_FROM_PAYLOADS,
        "a new column needs SET STATISTICS 0 in its migration"
    );
    let attribute = |of: &str, names: &str| {
        database.sql(&format!(
            "SELECT {of} FROM pg_attribute WHERE attname IN ({names}) AND attrelid IN
            (SELECT oid FROM pg_class WHERE relnamespace = 'waffo_bridge'::regnamespace)"
        ))
    };
    assert_eq!(attribute("attstattarget", "'checksum', 'body_checksum'"), ["0"; 5].join("\n"));
    assert_eq!(attribute("attstorage", "'packed'"), "e\ne", "TOAST would compress a body again");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn migrating_drops_the_samples_that_were_taken_and_no_more_are() {
    let database = Postgres::shared().database();
    database.sql(&fs::read_to_string(repository().join("tests/released/0.1.0/store.sql")).unwrap());
    database.sql("ANALYZE");
    assert!(
        ["events.body", "lookups.term"].iter().all(|name| sampled(&database).contains(&name.to_string()))
    );
    let files = "SELECT pg_relation_filenode('waffo_bridge.' || name)
        FROM unnest('{entities_pkey, lookups, lookups_pkey}'::text[]) AS name";
    let before = database.sql(files);

    let _bridge = setup_on(&database).start().await;
    // An empty table has nothing to sample.
    eventually("the index", async || {
        database.sql("SELECT COUNT(*) FROM waffo_bridge.entity_summaries") != "0"
    })
    .await;
    assert!(sampled(&database).iter().all(|name| NOT_FROM_PAYLOADS.contains(&name.as_str())));
    assert_eq!(database.sql(files), before, "a large table or index was rewritten for nothing");
    database.sql("ANALYZE");
    assert_eq!(sampled(&database), NOT_FROM_PAYLOADS);
}

/// A session hands in its counts as it ends.
async fn stop(mut bridge: Bridge, database: &Database) {
    bridge.process.terminate().await.success();
    let sessions =
        "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND usename = 'bridge'";
    eventually("the end of its sessions", async || database.sql(sessions) == "0").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn without_them_look_ups_still_read_only_the_rows_that_they_need() {
    const EVENTS: usize = 1000;
    let database = Postgres::shared().database();
    let setup = setup_on(&database);
    let bridge = setup.start().await;
    let share = |sender: usize| (sender..EVENTS).step_by(20).map(|number| paid(&format!("A{number}")));
    join_all((0..20).map(|sender| deliver_all(&bridge, share(sender)))).await;
    assert_eq!(bridge.timeline("A999", &[]).await.len(), 1);
    stop(bridge, &database).await;
    database.sql("ANALYZE; SELECT pg_stat_reset()");

    let bridge = setup.start().await;
    deliver_all(&bridge, [paid("A500"), refund("R1", "A500")]).await;
    let timeline = bridge.timeline("A500", &[]).await;
    assert_eq!(timeline.len(), 2);
    let caller = bridge.caller("").await;
    caller.ask("GetEvent", json!({ "id": timeline[0].id })).await;
    caller.ask("Erase", json!({ "entity": "A500" })).await;
    stop(bridge, &database).await;

    for table in ["events", "bodies", "entities", "lookups"] {
        let read = database.sql(&format!(
            "SELECT seq_tup_read + (SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes WHERE relname = '{table}')
             FROM pg_stat_user_tables WHERE relname = '{table}'"
        ));
        assert!((1..EVENTS / 2).contains(&read.parse().unwrap()), "{read} rows of {table} were read");
    }
}
