//! Asking reads few rows even where the planner's statistics say nothing, as they do of a new account.

use futures_util::future::join_all;
use prost_types::Timestamp;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;
use waffo_proto::bridge::v1::{GetEntityRequest, ListEntitiesRequest};
use waffo_tests::{Postgres, eventually};

use crate::fixtures::{paid, refund, setup_on};

const PAYMENTS: usize = 3_000;
/// From the sixth run of a statement, PostgreSQL may keep one plan for any values.
const RUNS: usize = 8;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_list_or_look_up_walks_an_accounts_entities() {
    let database = Postgres::start("autovacuum = off\nfsync = off").database();
    let mut bridge = setup_on(&database).start().await;
    let waffo = bridge.waffo();
    for first in (0..PAYMENTS).step_by(100) {
        join_all((first..first + 100).map(|n| waffo.deliver(paid(&format!("A{n}"))))).await;
    }
    join_all((0..5).map(|n| waffo.deliver(refund(&format!("R{n}"), &format!("A{n}"))))).await;

    let mut client = EventServiceClient::new(bridge.channel().await);
    let (all, far) = (
        ListEntitiesRequest { page_size: 5, ..Default::default() },
        Some(Timestamp::date(2200, 1, 1).unwrap()),
    );
    for _ in 0..RUNS {
        for request in [
            all.clone(),
            ListEntitiesRequest { kinds: vec!["refund".into()], ..all.clone() },
            ListEntitiesRequest { statuses: vec!["ORDER_CLOSE".into()], ..all.clone() },
            ListEntitiesRequest { open: true, ..all.clone() },
            ListEntitiesRequest { open: true, until: far, ..all.clone() },
            ListEntitiesRequest { due_before: far, ..all.clone() },
            ListEntitiesRequest { until: far, ..all.clone() },
            ListEntitiesRequest { id: "A1".into(), ..all.clone() },
        ] {
            client.list_entities(request).await.unwrap();
        }
        let payment = GetEntityRequest { kind: "payment".into(), id: "A7".into(), ..Default::default() };
        client.get_entity(payment).await.unwrap();
    }

    // A server process adds its counts when it ends.
    bridge.process.terminate().await.success();
    let others = "SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database()";
    eventually("the bridge's connections to end", async || database.sql(others) == "1").await;
    let read = database.sql(
        "SELECT seq_tup_read + (SELECT SUM(idx_tup_read) FROM pg_stat_user_indexes AS i WHERE i.relid = t.relid)
         FROM pg_stat_user_tables AS t WHERE relname = 'entity_summaries'",
    );
    assert!((1..PAYMENTS).contains(&read.parse().unwrap()), "{read} rows were read");
}
