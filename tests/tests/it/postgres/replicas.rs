//! Several bridges, one log.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use waffo_bridge::db::Location;
use waffo_bridge::store_format;
use waffo_proto::bridge::v1::Join;
use waffo_tests::{
    Bridge, Member, Postgres, after, earliest, eventually, joining, order_id, order_ids, soon,
};

use crate::fixtures::{HOUR, deliver_all, event, paid, renewal, setup_on};

async fn two_replicas() -> [Bridge; 2] {
    let setup = setup_on(&Postgres::shared().database());
    tokio::join!(setup.start(), setup.start()).into()
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn replicas_that_start_together_make_one_store() {
    let database = Postgres::shared().database();
    let setup = setup_on(&database);
    let replicas = join_all((0..6).map(|_| setup.start())).await;
    let mut subscriber = replicas[0].subscribe(earliest()).await;
    for (number, replica) in replicas.iter().enumerate() {
        replica.waffo().deliver(paid(&number.to_string())).await;
    }
    assert_eq!(order_ids(&subscriber.take(6).await), ["0", "1", "2", "3", "4", "5"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn bodies_sent_to_both_at_once_are_one_log_for_every_reader() {
    let [a, b] = two_replicas().await;
    let (mut on_a, mut on_b) = (a.subscribe(earliest()).await, b.subscribe(earliest()).await);
    let send = async {
        let (to_a, to_b) = (&a.waffo(), &b.waffo());
        join_all((0..8).map(async |sender| {
            for body in (0..25).map(|number| paid(&format!("{sender}-{number}"))) {
                tokio::join!(to_a.deliver(&body), to_b.deliver(&body));
            }
        }))
        .await;
        to_a.deliver(paid("last")).await;
    };
    let ((), read_on_a, read_on_b) = tokio::join!(send, on_a.until("last"), on_b.until("last"));

    let mut orders = order_ids(&read_on_a);
    orders.sort();
    orders.dedup();
    assert_eq!((read_on_a.len(), orders.len()), (200, 200));
    assert!(read_on_a == read_on_b);
    for replica in [&a, &b] {
        assert!(
            replica.subscribe(after(&read_on_a[99].cursor)).await.until("last").await == read_on_a[100..]
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn a_group_split_across_both_keeps_each_keys_order() {
    const KEYS: usize = 6;
    const EACH: usize = 15;
    let [a, b] = two_replicas().await;
    let join = || Join { max_in_flight: 2, ..joining("shop") };
    let (on_a, on_b) = (a.join(join()).await, b.join(join()).await);
    // How many of each key's events are finished, and how many each member took.
    let (finished, shares) = (Mutex::new(HashMap::<String, usize>::new()), Mutex::new([0, 0]));
    let work = async |mut member: Member, number: usize| {
        loop {
            let delivery = member.next().await;
            let (key, place) = order_id(event(&delivery)).split_once('-').unwrap();
            assert_eq!(finished.lock().unwrap().entry(key.into()).or_default().to_string(), place);
            tokio::time::sleep(Duration::from_millis(10)).await;
            *finished.lock().unwrap().get_mut(key).unwrap() += 1;
            shares.lock().unwrap()[number] += 1;
            member.ack([&delivery]);
        }
    };
    let send = async {
        join_all((0..KEYS).map(|key| {
            let bodies = (0..EACH).map(move |place| renewal(&format!("{key}-{place}"), &format!("S{key}")));
            deliver_all([&a, &b][key % 2], bodies)
        }))
        .await;
        b.group_when("shop", |group| group.lag == 0).await;
    };
    tokio::select! {
        () = send => {}
        _ = work(on_a, 0) => {}
        _ = work(on_b, 1) => {}
    }
    let [by_a, by_b] = *shares.lock().unwrap();
    assert!(by_a > 0 && by_b > 0 && by_a + by_b == KEYS * EACH, "{by_a} and {by_b}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_notifies_and_a_reader_still_wakes_if_the_notification_is_lost() {
    let database = Postgres::shared().database();
    let (a, b) = (setup_on(&database).start().await, setup_on(&database).start().await);
    let mut subscriber = b.subscribe(earliest()).await;

    let (client, mut connection) =
        tokio_postgres::connect(&database.url(), tokio_postgres::NoTls).await.unwrap();
    let notified =
        tokio::spawn(async move { std::future::poll_fn(|context| connection.poll_message(context)).await });
    client.batch_execute("LISTEN waffo_bridge").await.unwrap();
    a.waffo().deliver(paid("A1")).await;
    let message = soon("a notification", notified).await.unwrap();
    assert!(matches!(message, Some(Ok(tokio_postgres::AsyncMessage::Notification(_)))));
    assert_eq!(order_id(&subscriber.next().await), "A1");

    // Replicas connect their listeners in the background.
    let listeners = "FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'waffo-bridge' AND query LIKE 'LISTEN%'";
    eventually("two listeners", async || database.sql(&format!("SELECT COUNT(*) {listeners}")) == "2").await;
    assert_eq!(database.sql(&format!("SELECT COUNT(pg_terminate_backend(pid)) {listeners}")), "2");
    a.waffo().deliver(paid("A2")).await;
    assert_eq!(order_id(&subscriber.next().await), "A2");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_token_made_and_revoked_on_one_replica_opens_and_ends_streams_on_the_other() {
    let [a, b] = two_replicas().await;
    let owner = a.close().await;
    let token = owner.grant(json!({ "name": "reader", "scopes": ["read", "consume"] })).await.token;
    let mut stream =
        b.caller(&token).await.open("Subscribe", [json!({ "start": { "earliest": true } })]).await.unwrap();
    a.waffo().deliver(paid("1")).await;
    stream.gather("events", 1).await;

    owner.ask("RevokeToken", json!({ "name": "reader" })).await;
    assert_eq!(stream.end().await.code(), tonic::Code::Unauthenticated);
}

#[tokio::test]
#[ignore = "needs PostgreSQL and libfaketime"]
async fn replicas_whose_clocks_differ_go_by_the_servers() {
    let database = Postgres::shared().database();
    let server_time =
        || database.sql("SELECT CAST(FLOOR(EXTRACT(EPOCH FROM now())) AS BIGINT)").parse::<i64>().unwrap();
    let began = server_time();
    let setup = setup_on(&database);
    let (right, ahead) = (setup.start().await, setup.shifted_clock("+30d").start().await);
    let logged = ahead.logged("ready", &[]).await;
    let own_time = chrono::DateTime::parse_from_rfc3339(logged["timestamp"].as_str().unwrap()).unwrap();
    assert!(own_time.timestamp() > began + 29 * 86_400, "its clock was not shifted");

    right.create_group("shop", &[HOUR], HOUR).await;
    let mut on_right = right.join(Join { max_in_flight: 1, ..joining("shop") }).await;
    ahead.waffo().deliver(paid("A1")).await;
    let failed = on_right.next().await;
    on_right.nack(&failed, "not now");
    right.waffo().deliver(paid("A2")).await;
    let held = on_right.next().await;

    // By its own clock, A1's wait is over, and A2's deadline and its member's lease have passed.
    let mut on_ahead = ahead.join(joining("shop")).await;
    for order in ["A3", "A4"] {
        ahead.waffo().deliver(paid(order)).await;
        let delivery = on_ahead.next().await;
        assert_eq!(order_id(event(&delivery)), order);
        on_ahead.ack([&delivery]);
    }
    on_right.ack([&held]);
    assert_eq!(ahead.group_when("shop", |group| group.lag == 1).await.failed, 1);
    for event in right.events().await {
        assert!((began..=server_time()).contains(&event.receive_time.unwrap().seconds));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn writers_and_readers_follow_a_change_of_the_servers_clock() {
    let database = Postgres::shared().database();
    let store = store_format::open(&Location::parse(&database.url(), "".as_ref()).unwrap()).await.unwrap().0;
    // Stands in for the server's clock, in this database alone.
    database.sql(
        "CREATE OR REPLACE FUNCTION pg_catalog.clock_timestamp() RETURNS timestamptz
         LANGUAGE sql AS $$ SELECT timestamptz '2001-09-09 01:46:40Z' $$",
    );
    let written = store.write(|sql| Ok(sql.now().timestamp_micros())).await.unwrap();
    let read = store.read(|sql| Ok(sql.now().timestamp_micros())).await.unwrap();
    let that_day = 1_000_000_000_000_000..1_000_086_400_000_000;
    assert!(that_day.contains(&written) && that_day.contains(&read) && written <= read, "{written} {read}");
}
