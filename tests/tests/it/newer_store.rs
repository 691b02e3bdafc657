//! A store that a later release has written is refused, and left as it is.

use waffo_bridge::db::Location;
use waffo_bridge::store_format;
use waffo_tests::{Postgres, Setup};

use crate::fixtures::{paid, setup_on};

#[tokio::test]
async fn on_sqlite() {
    let setup = Setup::one_account().sqlite();
    let (store, closed) =
        store_format::open(&Location::parse(setup.location(), setup.folder()).unwrap()).await.unwrap();
    store.write(|sql| sql.execute("INSERT INTO waffo_bridge_migrations VALUES (999)", vec![])).await.unwrap();
    drop(store);
    let _ = closed.await;

    let contents = || std::fs::read(setup.folder().join(setup.location())).unwrap();
    let before = contents();
    setup.fail_to_start().await.assert_error(&["newer release", "999"]);
    assert!(contents() == before);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_by_a_replica_that_is_running_too() {
    let database = Postgres::shared().database();
    let mut running = setup_on(&database).start().await;
    database.sql("INSERT INTO waffo_bridge.waffo_bridge_migrations VALUES (999)");
    running.logged("the store is failing; webhooks get 503", &[]).await;

    let before = database.dump();
    running.waffo().send(paid("A1")).await.assert_failed(503);
    running.process.terminate().await.success();
    running.setup.fail_to_start().await.assert_error(&["newer release", "999"]);
    assert!(database.dump() == before);
}
