//! `Consume` and the calls that manage groups. What turns on the clock is in the `store` suite.

use std::time::Duration;

use tonic::Code;
use waffo_proto::bridge::v1::consume_request::Action;
use waffo_proto::bridge::v1::*;
use waffo_tests::{Body, Bridge, Member, after, earliest, joining, latest, since};

use crate::fixtures::*;

fn payments(count: usize) -> impl Iterator<Item = Body> {
    (1..=count).map(|n| paid(&format!("A{n}")))
}

/// Takes and acknowledges `count` deliveries, one at a time, and asserts that no more follow.
async fn work(bridge: &Bridge, count: usize) -> Vec<Delivery> {
    let (mut member, mut handled) = (bridge.join(joining("shop")).await, Vec::new());
    for _ in 0..count {
        handled.push(member.next().await);
        member.ack(handled.last());
    }
    member.leave().await;
    assert_eq!(bridge.group("shop").await.lag, 0);
    handled
}

#[tokio::test]
async fn a_new_group_has_waffos_schedule_and_a_minute_to_answer() {
    let bridge = bridge_with(payments(2)).await;
    let mut member = bridge.join(Join { member: "worker-1".into(), ..joining("shop") }).await;
    let held = member.take(2).await;
    assert_eq!(attempts(&held), [("A1", 1, false), ("A2", 1, false)]);

    let group = bridge.group("shop").await;
    let waits: Vec<_> = group.retry_schedule.unwrap().waits.iter().map(|wait| wait.seconds).collect();
    assert_eq!(waits, [30, 60, 240, 1800, 14_400, 28_800, 28_800]);
    assert_eq!((group.ack_deadline.unwrap().seconds, group.members), (60, vec!["worker-1".to_owned()]));
    assert_eq!((group.lag, group.oldest_unacknowledged_time), (2, event(&held[0]).receive_time));

    member.ack(&held[..1]);
    let group = bridge.group_when("shop", |group| group.lag == 1).await;
    assert_eq!(group.oldest_unacknowledged_time, event(&held[1]).receive_time);
}

#[tokio::test]
async fn members_share_the_work_within_their_limits_and_each_group_gets_it_all() {
    let bridge = bridge_with(payments(9)).await;
    let mut small = bridge.join(Join { max_in_flight: 2, ..joining("shop") }).await;
    let mut large = bridge.join(Join { max_in_flight: 3, ..joining("shop") }).await;
    let held = small.take(2).await;
    assert_eq!(attempts(&large.take(3).await), [("A3", 1, false), ("A4", 1, false), ("A5", 1, false)]);
    small.ack(&held[..1]);
    assert_eq!(attempts(&small.batch().await), [("A6", 1, false)]);
    assert_eq!((small.drain().await, large.drain().await), (vec![], vec![]));
    assert_eq!(bridge.join(joining("books")).await.drain().await.len(), 9);
}

#[tokio::test]
async fn a_nacked_key_waits_in_order_while_others_flow() {
    let bridge = bridge_with([renewal("A1", "S1"), renewal("A2", "S1"), paid("B1")]).await;
    bridge.create_group("shop", &[HOUR, HOUR], HOUR).await;
    let mut member = bridge.join(joining("shop")).await;
    let first = member.batch().await;
    assert_eq!(attempts(&first), [("A1", 1, false), ("B1", 1, false)]);

    let retry_after = Some(prost_types::Duration::default());
    member.send(Action::Nack(Nack { delivery_id: first[0].id.clone(), retry_after, ..Nack::default() }));
    let retry = member.batch().await;
    assert_eq!(attempts(&retry), [("A1", 2, false)]);
    member.nack(&retry[0], "down");
    bridge.waffo().deliver(paid("B2")).await;
    assert_eq!(attempts(&member.batch().await), [("B2", 1, false)]);
    assert_eq!(member.drain().await, []);
}

#[tokio::test]
async fn a_missed_deadline_brings_another_attempt() {
    let bridge = bridge_with(payments(1)).await;
    bridge.create_group("shop", &[Duration::ZERO], Duration::from_millis(100)).await;
    let mut member = bridge.join(joining("shop")).await;
    assert_eq!(attempts(&member.take(2).await), [("A1", 1, false), ("A1", 2, false)]);
    let group = bridge.group_when("shop", |group| group.lag == 0).await;
    assert_eq!((group.failed, group.exhausted), (1, 1));
}

#[tokio::test]
async fn extend_restarts_the_deadline_at_its_current_length() {
    let bridge = bridge_with(payments(1)).await;
    bridge.create_group("shop", &[Duration::ZERO], HOUR).await;
    let mut member = bridge.join(joining("shop")).await;
    let held = member.next().await;
    let ack_deadline = Duration::from_millis(100).try_into().ok();
    let shorten = UpdateGroupRequest { name: "shop".into(), ack_deadline, ..Default::default() };
    bridge.admin().await.update_group(shorten).await.unwrap();
    member.send(Action::Extend(Extend { delivery_ids: vec![held.id] }));
    assert_eq!(attempts(&member.batch().await), [("A1", 2, false)]);
}

#[tokio::test]
async fn what_a_lost_member_held_goes_to_another_at_no_cost() {
    let bridge = bridge_with(payments(1)).await;
    let mut lost = bridge.join(joining("shop")).await;
    lost.next().await;
    let mut other = bridge.join(joining("shop")).await;
    drop(lost);
    assert_eq!(attempts(&other.batch().await), [("A1", 1, false)]);
}

#[tokio::test]
async fn acks_survive_a_kill_and_the_rest_comes_again() {
    let mut bridge = bridge_with(payments(3)).await;
    let mut member = bridge.join(joining("shop")).await;
    let held = member.take(3).await;
    member.ack([&held[0], &held[2]]);
    bridge.group_when("shop", |group| group.lag == 1).await;
    bridge.process.kill().await;
    assert_eq!(attempts(&work(&bridge.setup.start().await, 1).await), [("A2", 1, false)]);
}

#[tokio::test]
async fn restarts_of_the_bridge_spend_no_attempts() {
    let mut bridge = bridge_with(payments(1)).await;
    for _ in 0..2 {
        let mut member = bridge.join(joining("shop")).await;
        member.next().await;
        member.leave().await;
    }
    // A third loss would cost an attempt, but this one is the bridge's doing.
    let mut member = bridge.join(joining("shop")).await;
    member.next().await;
    let (stopped, ended) = tokio::join!(bridge.process.terminate(), member.try_next());
    stopped.success();
    assert_eq!(ended.unwrap_err().code(), Code::Unavailable);
    assert_eq!(attempts(&work(&bridge.setup.start().await, 1).await), [("A1", 1, false)]);
}

#[tokio::test]
async fn unknown_late_and_repeated_reports_are_harmless() {
    let bridge = bridge_with(payments(1)).await;
    bridge.create_group("shop", &[Duration::ZERO; 2], HOUR).await;
    let mut member = bridge.join(joining("shop")).await;
    let first = member.next().await;
    member.nack(&first, "down");
    let second = member.next().await;

    let delivery_ids = ["", "junk", "9.1", "-1.1", "1.99999999999", &first.id].map(String::from).to_vec();
    member.send(Action::Extend(Extend { delivery_ids: delivery_ids.clone() }));
    member.send(Action::Ack(Ack { delivery_ids }));
    member.nack(&first, "late");
    assert_eq!(member.drain().await, []);
    assert_eq!(bridge.group("shop").await.lag, 1);

    member.ack([&second, &second]);
    member.nack(&second, "too late");
    member.leave().await;
    let group = bridge.group("shop").await;
    assert_eq!((group.lag, group.failed), (0, 0));
}

#[tokio::test]
async fn the_start_applies_only_to_a_new_group_and_the_filters_must_match() {
    let bridge = bridge_with([refund("R1", "A1")]).await;
    let refunds = |start| Join { kinds: vec!["refund".into()], start, ..joining("shop") };
    assert_eq!(bridge.try_join(refunds(None)).await.unwrap_err().code(), Code::NotFound);
    bridge.join(refunds(latest().start)).await.leave().await;
    deliver_all(&bridge, [paid("A2"), refund("R2", "A2")]).await;
    assert_eq!(bridge.group("shop").await.lag, 1);
    assert_eq!(attempts(&bridge.join(refunds(earliest().start)).await.drain().await), [("R2", 1, false)]);
    assert_eq!(bridge.try_join(joining("shop")).await.unwrap_err().code(), Code::FailedPrecondition);
}

#[tokio::test]
async fn a_malformed_conversation_is_refused_with_its_cause() {
    let bridge = Bridge::start().await;
    for (first, cause) in [
        (Action::Ack(Ack::default()), "join"),
        (Action::Join(joining("no spaces")), "name"),
        (Action::Join(Join { max_in_flight: 10_001, ..joining("shop") }), "max_in_flight"),
        (Action::Join(Join { kinds: vec!["paymnet".into()], ..joining("shop") }), "paymnet"),
    ] {
        let error = Member::open(bridge.channel().await, first).await.unwrap_err();
        assert!(error.code() == Code::InvalidArgument && error.message().contains(cause), "{error}");
    }
    let retry_after = Some(prost_types::Duration { seconds: -1, nanos: 0 });
    for (later, cause) in [
        (Action::Join(joining("shop")), "once"),
        (Action::Nack(Nack { retry_after, ..Nack::default() }), "retry_after"),
    ] {
        let mut member = bridge.join(joining("shop")).await;
        member.send(later);
        let error = member.try_next().await.unwrap_err();
        assert!(error.code() == Code::InvalidArgument && error.message().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_paused_group_settles_what_it_holds_and_gets_nothing_new() {
    let bridge = bridge_with(payments(2)).await;
    let pause = async |paused| {
        let request = UpdateGroupRequest { name: "shop".into(), paused: Some(paused), ..Default::default() };
        bridge.admin().await.update_group(request).await.unwrap();
    };
    let mut member = bridge.join(Join { max_in_flight: 1, ..joining("shop") }).await;
    let held = member.next().await;
    pause(true).await;
    member.ack([&held]);
    assert!(bridge.group_when("shop", |group| group.lag == 1).await.paused);
    assert_eq!(member.drain().await, []);

    let mut waiting = bridge.join(joining("shop")).await;
    pause(false).await;
    assert_eq!(attempts(&waiting.batch().await), [("A2", 1, false)]);
}

#[tokio::test]
async fn a_rewind_replays_from_a_cursor_or_time_and_never_skips() {
    let bridge = bridge_with(["A1", "A2", "A3"].map(|id| renewal(id, "S1"))).await;
    let rewind = async |to: SubscribeRequest| {
        let request = RewindGroupRequest { name: "shop".into(), to: to.start, ..Default::default() };
        bridge.admin().await.rewind_group(request).await.map(|reply| reply.into_inner().group.unwrap().lag)
    };
    let first = work(&bridge, 3).await;
    assert_eq!(rewind(after(&event(&first[1]).cursor)).await.unwrap(), 1);
    assert_eq!(attempts(&work(&bridge, 1).await), [("A3", 1, true)]);

    bridge.waffo().deliver(renewal("A4", "S1")).await;
    assert_eq!(rewind(latest()).await.unwrap_err().code(), Code::FailedPrecondition);
    assert_eq!(rewind(since(event(&first[1]).receive_time.unwrap())).await.unwrap(), 3);
    assert_eq!(attempts(&work(&bridge, 3).await), [("A2", 1, true), ("A3", 1, true), ("A4", 1, false)]);
}

#[tokio::test]
async fn deleting_a_group_ends_its_streams_and_frees_its_name() {
    let bridge = bridge_with(payments(1)).await;
    let mut member = bridge.join(joining("shop")).await;
    let held = member.next().await;
    member.nack(&held, "down");
    let mut admin = bridge.admin().await;
    let create = CreateGroupRequest { name: "shop".into(), start: earliest().start, ..Default::default() };
    assert_eq!(admin.create_group(create).await.unwrap_err().code(), Code::AlreadyExists);

    let delete = DeleteGroupRequest { name: "shop".into() };
    admin.delete_group(delete.clone()).await.unwrap();
    assert_eq!(member.try_next().await.unwrap_err().code(), Code::NotFound);
    assert_eq!(admin.delete_group(delete).await.unwrap_err().code(), Code::NotFound);
    assert_eq!(bridge.deliveries(DeliveryFilter::default(), 0).await, []);
    assert_eq!(attempts(&work(&bridge, 1).await), [("A1", 1, false)]);
}

#[tokio::test]
async fn groups_are_listed_by_name_in_pages() {
    let bridge = Bridge::start().await;
    for name in ["b", "a", "C"] {
        bridge.create_group(name, &[], HOUR).await;
    }
    let mut admin = bridge.admin().await;
    let mut page = async |page_token| {
        let page =
            admin.list_groups(ListGroupsRequest { page_size: 2, page_token }).await.unwrap().into_inner();
        (Vec::from_iter(page.groups.into_iter().map(|group| group.name)).join(","), page.next_page_token)
    };
    let (names, token) = page(String::new()).await;
    assert_eq!(names, "C,a");
    assert_eq!(page(token).await, ("b".to_owned(), String::new()));
}

#[tokio::test]
async fn large_events_reach_a_member_with_stock_limits() {
    let bridge = bridge_with(payments(7).map(|body| body.padded_to(700_000))).await;
    assert_eq!(bridge.join(joining("shop")).await.drain().await.len(), 7);
}
