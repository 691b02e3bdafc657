//! `backup`: a live store into a file, and a stopped one into PostgreSQL.

use tonic::Code;
use waffo_proto::bridge::v1::{DeliveryFilter, ListEventsRequest};
use waffo_tests::{
    Output, POSTGRES_PASSWORD, Postgres, Setup, after, cli, earliest, joining, order_id, order_ids, run,
};

use crate::fixtures::{HOUR, attempts, deliver_all, keep_sending, paid, renewal};

async fn backup(setup: &Setup, to: &str) -> Output {
    run(cli(&["backup", to, "--store", setup.location()]).current_dir(setup.folder())).await
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_under_load_is_a_prefix_of_the_log_and_later_cursors_stay_errors() {
    let setup = Setup::one_account().sqlite();
    let mut bridge = setup.start().await;
    let mut subscriber = bridge.subscribe(earliest()).await;
    let senders = keep_sending(&bridge.waffo(), "A");
    let mut log = subscriber.take(50).await;
    backup(&setup, "copy.db").await.success();
    drop(senders);
    deliver_all(&bridge, ["lost", "last"].map(paid)).await;
    log.extend(subscriber.until("last").await);
    bridge.process.kill().await;

    let restored = setup.store("copy.db").start().await;
    deliver_all(&restored, [paid("restored")]).await;
    let kept = restored.subscribe(earliest()).await.until("restored").await;
    assert!(kept.len() >= 50 && kept.len() < log.len() && log.starts_with(&kept));

    deliver_all(&restored, ["B1", "B2"].map(paid)).await;
    let refusal = restored.try_subscribe(after(&log[kept.len()].cursor)).await.unwrap_err();
    assert_eq!(refusal.code(), Code::OutOfRange);
    let mut resumed = restored.subscribe(after(&log[kept.len() - 1].cursor)).await;
    assert_eq!(order_id(&resumed.next().await), "restored");
}

#[tokio::test]
async fn a_backup_never_overwrites_and_needs_a_store() {
    let setup = Setup::one_account().sqlite().file("notes.txt", "mine");
    backup(&setup, "copy.db").await.assert_error(&["no store", "events.db"]);
    let _bridge = setup.start().await;
    backup(&setup, "notes.txt").await.assert_error(&["notes.txt", "exists"]);
    assert_eq!(std::fs::read_to_string(setup.folder().join("notes.txt")).unwrap(), "mine");
    backup(&setup.clone().store("notes.txt"), "copy.db").await.assert_error(&["notes.txt"]);
    assert!(!setup.folder().join("copy.db").exists());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_stopped_store_moves_to_postgres_with_its_ids_cursors_and_groups() {
    let (setup, database) = (Setup::one_account().sqlite(), Postgres::shared().database());
    let mut bridge = setup.start().await;
    bridge.create_group("shop", &[], HOUR).await;
    deliver_all(&bridge, ["A1", "A2", "A3\0"].map(|id| renewal(id, "S1"))).await;
    let mut member = bridge.join(joining("shop")).await;
    let first = member.next().await;
    member.ack([&first]);
    let second = member.next().await;
    member.nack(&second, "no\0");
    member.next().await;
    member.leave().await;
    let log = bridge.subscribe(earliest()).await.take(3).await;
    let (group, deliveries) =
        (bridge.group("shop").await, bridge.deliveries(DeliveryFilter::default(), 10).await);
    assert_eq!(deliveries.len(), 2);

    backup(&setup, &database.url()).await.assert_error(&["in use"]);
    bridge.process.terminate().await.success();
    let said = backup(&setup, &database.url()).await.success();
    assert!(said.contains("3 events") && !said.contains(POSTGRES_PASSWORD), "{said}");
    let copied = database.dump();
    backup(&setup, &database.url()).await.assert_error(&["not empty"]);
    assert!(database.dump() == copied);

    let moved = setup.postgres(&database).start().await;
    assert_eq!(moved.subscribe(after(&log[0].cursor)).await.take(2).await, log[1..]);
    assert_eq!(moved.group("shop").await, group);
    assert_eq!(moved.deliveries(DeliveryFilter::default(), 10).await, deliveries);
    assert_eq!(attempts(&[moved.join(joining("shop")).await.next().await]), [("A3\0", 1, false)]);
    let by_id = ListEventsRequest { id: "A2".into(), ..Default::default() };
    assert_eq!(order_ids(&moved.admin().await.list_events(by_id).await.unwrap().into_inner().events), ["A2"]);
    deliver_all(&moved, [renewal("A1", "S1"), paid("A4")]).await;
    assert_eq!(order_ids(&moved.events().await), ["A1", "A2", "A3\0", "A4"]);
}
