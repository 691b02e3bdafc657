//! What is read is what was stored. Damage is an error that names the event, and never a value.

mod mending;
mod passing_over;
mod verifying;

use std::fs;

use serde_json::{Value, json};
use tonic::{Code, Status};
use waffo_bridge::db::Sql;
use waffo_bridge::log::{self, Seq};
use waffo_proto::bridge::v1::{Event, SubscribeRequest};
use waffo_tests::{Body, Bridge, Output, Setup, after, earliest, eventually, joining, order_ids};

use crate::fixtures::*;

/// A stopped bridge's setup, and the events A1, A2 and so on that its store holds.
async fn stored(setup: Setup, count: usize) -> (Setup, Vec<Event>) {
    let mut bridge = setup.start().await;
    deliver_all(&bridge, (1..=count).map(|number| Body::payment(format!("A{number}")))).await;
    let events =
        bridge.subscribe(SubscribeRequest { include_raw: true, ..earliest() }).await.take(count).await;
    // A look-up has the index catch up.
    bridge.timeline("A1", &[]).await;
    bridge.process.terminate().await.success();
    (bridge.setup, events)
}

async fn stop(mut bridge: Bridge) -> Setup {
    bridge.process.terminate().await.success();
    bridge.setup
}

async fn command(bridge: &Bridge, args: &[&str]) -> Output {
    waffo_tests::run(&mut bridge.cli(args)).await
}

async fn pass_over(bridge: &Bridge, position: u64) {
    command(bridge, &["damage", &format!("--pass-over={position}"), "--yes"]).await.success();
}

async fn get(bridge: &Bridge, kind: &str, id: &str) -> Result<Value, Status> {
    let response = bridge.caller("").await.try_ask("GetEntity", json!({ "kind": kind, "id": id })).await?;
    Ok(response["entity"].clone())
}

async fn gauges_become(bridge: &Bridge, damaged: u32, passed_over: u32) {
    let lines = [format!("_damaged_events {damaged}\n"), format!("_passed_over_events {passed_over}\n")];
    eventually(&lines.concat(), async || {
        let page = bridge.get(bridge.admin_addr, "/metrics").await.body;
        lines.iter().all(|line| page.contains(line))
    })
    .await;
}

fn run(sql: &mut Sql, statement: &str) {
    sql.execute(statement, vec![]).unwrap();
}

/// Changes one bit of event 2's value in this column. Doing it again puts it back.
fn flip(sql: &mut Sql, table: &str, column: &str) {
    let select = format!("SELECT {column} FROM {table} WHERE seq = 2");
    let value = match (sql.one::<i64>(&select, vec![]), sql.one::<String>(&select, vec![])) {
        (Ok(number), _) => (number ^ 1).into(),
        (_, Ok(text)) if !["id", "content"].contains(&column) => {
            String::from_utf8(flipped(text.into())).unwrap().into()
        }
        _ => flipped(sql.one(&select, vec![]).unwrap()).into(),
    };
    sql.execute(&format!("UPDATE {table} SET {column} = $1 WHERE seq = 2"), vec![value]).unwrap();
}

fn flipped(mut bytes: Vec<u8>) -> Vec<u8> {
    let near_the_end = bytes.len() * 9 / 10;
    bytes[near_the_end] ^= 1;
    bytes
}

/// The position of each damaged event, and its id if that is known.
fn damaged(sql: &mut Sql) -> Vec<(i64, Option<String>)> {
    let (mut found, mut after) = (Vec::new(), Seq::START);
    while let Some(page) = log::check_page(sql, after).unwrap() {
        found.extend(page.damaged.iter().map(|damage| (damage.position, damage.id.map(|id| id.to_string()))));
        after = page.through;
    }
    found
}

#[track_caller]
fn assert_data_loss(status: Status, words: &str) {
    assert!(status.code() == Code::DataLoss && status.message().contains(words), "{status}");
}

/// The events that a reader gets, and then the error that stops it.
async fn read_until_stopped(bridge: &Bridge, request: SubscribeRequest) -> (Vec<Event>, Status) {
    let mut subscriber = bridge.subscribe(SubscribeRequest { include_raw: true, ..request }).await;
    let mut events = Vec::new();
    loop {
        match subscriber.try_next().await {
            Ok(event) => events.push(event),
            Err(status) => return (events, status),
        }
    }
}

#[tokio::test]
async fn a_changed_bit_in_any_column_is_found() {
    let (setup, events) = stored(Setup::one_account(), 3).await;
    let columns = "mark received_at account kind id content entity entity_key flags ordering_key revision status \
        current_status size status_term version body_checksum checksum";
    with_store(&setup, move |sql| {
        for column in columns.split(' ') {
            flip(sql, "events", column);
            assert_eq!(damaged(sql), [(2, None)], "{column}");
            flip(sql, "events", column);
        }
        assert_eq!(damaged(sql), []);
        run(sql, "UPDATE events SET order_currency = kind WHERE seq = 2");
        assert_eq!(damaged(sql), [(2, None)]);
        run(sql, "UPDATE events SET order_currency = NULL");

        // A body is its own event's, even where the other is whole.
        run(sql, "UPDATE bodies SET packed = (SELECT packed FROM bodies WHERE seq = 3) WHERE seq = 2");
        run(sql, "DELETE FROM bodies WHERE seq = 3");
        run(sql, "UPDATE events SET changed_periods = id WHERE seq = 1");
        assert_eq!(
            damaged(sql),
            [(1, None), (2, Some(events[1].id.clone())), (3, Some(events[2].id.clone()))]
        );
    })
    .await;
}

#[tokio::test]
async fn a_damaged_body_stops_every_reader_at_that_event_until_it_is_replaced() {
    let (setup, events) = stored(Setup::one_account(), 3).await;
    with_store(&setup, |sql| flip(sql, "bodies", "packed")).await;
    let mut bridge = setup.start().await;
    let named = format!("event {}, at position 2", events[1].id);

    let (read, status) = read_until_stopped(&bridge, earliest()).await;
    assert_eq!(read, events[..1]);
    assert_data_loss(status, &named);
    let caller = bridge.caller("").await;
    for (rpc, request) in [("GetEvent", json!({ "id": events[1].id })), ("ListEvents", json!({ "id": "A2" }))]
    {
        assert_data_loss(caller.try_ask(rpc, request).await.unwrap_err(), &named);
    }
    let mut member = bridge.join(joining("shop")).await;
    assert_eq!(entity(event(&member.next().await)), "A1");
    assert_data_loss(member.try_next().await.unwrap_err(), &named);

    // Intake goes on, and so does a reader who is past it.
    deliver_all(&bridge, [Body::payment("A4")]).await;
    assert_eq!(order_ids(&bridge.subscribe(after(&events[1].cursor)).await.take(2).await), ["A3", "A4"]);

    bridge.process.terminate().await.success();
    replace_body(&setup, 2, events[1].raw_body.clone()).await;
    let mended = setup.start().await.events().await;
    assert_eq!((mended.len(), &mended[1].id, &mended[1].raw_body), (4, &events[1].id, &events[1].raw_body));
}

#[tokio::test]
async fn no_filter_passes_over_a_damaged_or_missing_row() {
    let harms = [
        "UPDATE events SET kind = 'pbyment' WHERE seq = 2",
        "UPDATE events SET account = 'defbult', mark = 1 WHERE seq = 2",
        "DELETE FROM events WHERE seq = 2",
    ];
    for harm in harms {
        let (setup, events) = stored(Setup::one_account(), 3).await;
        with_store(&setup, |sql| run(sql, harm)).await;
        let bridge = setup.start().await;
        let (kinds, accounts) = (vec!["payment".into()], vec!["default".into()]);
        let (read, status) =
            read_until_stopped(&bridge, SubscribeRequest { kinds, accounts, ..earliest() }).await;
        assert_eq!(read, events[..1]);
        assert_data_loss(status, "the event at position 2");
        if harm.contains("mark") {
            assert_data_loss(bridge.try_subscribe(after(&events[1].cursor)).await.unwrap_err(), "position 2");
        }
    }
}

#[tokio::test]
async fn unreadable_values_in_the_last_row_do_not_stop_intake() {
    let (setup, _) = stored(Setup::one_account(), 1).await;
    let harm = "UPDATE events SET received_at = 9223372036854775807, id = changed_periods";
    with_store(&setup, |sql| run(sql, harm)).await;
    deliver_all(&setup.start().await, ["A1", "A2"].map(Body::payment)).await;
}

#[tokio::test]
async fn replacing_the_body_of_an_erased_event_brings_nothing_back() {
    let (setup, events) = stored(Setup::one_account(), 1).await;
    let mut bridge = setup.start().await;
    bridge.caller("").await.ask("Erase", json!({ "entity": "A1" })).await;
    let erased = bridge.events().await;
    bridge.process.terminate().await.success();
    replace_body(&setup, 1, events[0].raw_body.clone()).await;
    assert_eq!(setup.start().await.events().await, erased);
}

#[tokio::test]
async fn a_page_that_sqlite_cannot_read_names_the_first_event_on_it() {
    let (setup, events) = stored(Setup::one_account().sqlite(), 60).await;
    let file = setup.folder().join("events.db");
    let second_page =
        "SELECT pgoffset, pgsize, (SELECT ncell FROM dbstat WHERE name = 'bodies' AND path = '/000/')
        FROM dbstat WHERE name = 'bodies' AND path = '/001/'";
    let (offset, size, before): (u32, u32, u32) =
        rusqlite::Connection::open(&file).unwrap().query_row(second_page, [], |row| row.try_into()).unwrap();
    let mut bytes = fs::read(&file).unwrap();
    bytes[offset as usize..][..size as usize].fill(0);
    fs::write(&file, bytes).unwrap();

    let (read, status) = read_until_stopped(&setup.start().await, earliest()).await;
    assert_eq!(read, events[..before as usize]);
    assert_data_loss(status, &events[before as usize].id);
}
