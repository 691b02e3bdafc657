//! Which delivery goes next.

use waffo_bridge::clock::{self, ALL_TIME, SECOND, Span};
use waffo_bridge::groups::{DeliveryQuery, Direction, Group, MemberId, RetryPolicy, Selection, upkeep};

use super::Stage;
use crate::fixtures::{paid, renewal};

async fn others_flow_past(waiting_keys: i64) {
    let pair = |key| ["first", "second"].map(|event| renewal(&format!("{event}-{key}"), &format!("S{key}")));
    let bodies = (0..waiting_keys).flat_map(pair).chain([paid("last")]);
    let mut stage = Stage::new(RetryPolicy::default(), 500, bodies).await;
    let last = 2 * waiting_keys + 1;
    let firsts: Vec<i64> = (1..last).step_by(2).collect();

    // Answers each delivery until there are no more, and returns them.
    let work = async |stage: &mut Stage, succeeds: &dyn Fn(i64) -> bool| {
        let mut all = Vec::new();
        loop {
            let handed = stage.exchange().await;
            if handed.is_empty() {
                return all;
            }
            for (seq, _) in handed {
                if succeeds(seq) {
                    stage.ack(seq)
                } else {
                    stage.nack(seq)
                };
                all.push(seq);
            }
        }
    };
    assert_eq!(work(&mut stage, &|seq| seq == last).await, [&firsts[..], &[last]].concat());
    let seconds: Vec<i64> = firsts.iter().map(|first| first + 1).collect();
    assert_eq!(work(stage.after(SECOND * 30), &|_| true).await, [firsts, seconds].concat());
}

#[tokio::test]
async fn other_keys_flow_past_a_thousand_that_wait() {
    others_flow_past(1_000).await;
}

#[tokio::test]
#[ignore = "signs 20,000 bodies"]
async fn other_keys_flow_past_ten_thousand_that_wait() {
    others_flow_past(10_000).await;
}

#[tokio::test]
async fn a_backlog_does_not_put_off_a_retry_that_is_due() {
    let mut stage = Stage::new(RetryPolicy::default(), 1, ["A1", "A2", "A3"].map(paid)).await;
    stage.exchange().await;
    assert_eq!(stage.nack(1).exchange().await, [(2, 1)]);
    assert_eq!(stage.after(SECOND * 30).ack(2).exchange().await, [(1, 2)]);
}

#[tokio::test]
async fn a_retry_goes_to_another_member_if_there_is_one() {
    let mut stage =
        Stage::new(RetryPolicy { waits: vec![Span::zero(); 2], ..RetryPolicy::default() }, 10, [paid("A1")])
            .await;
    stage.exchange().await;
    stage.join(2, 10);
    for member in [2, 1] {
        stage.nack(1).exchange().await;
        assert_eq!(stage.handouts[&1].0, MemberId(member));
    }
}

#[tokio::test]
async fn a_resend_waits_for_its_key_and_then_goes_before_later_events() {
    let mut stage =
        Stage::new(RetryPolicy::default(), 10, ["A1", "A2", "A3"].map(|id| renewal(id, "S1"))).await;
    stage.exchange().await;
    assert_eq!(stage.ack(1).exchange().await, [(2, 1)]);
    assert_eq!(stage.resend(1).await.exchange().await, []);
    assert_eq!(stage.nack(2).exchange().await, [(1, 2)]);
    assert_eq!(stage.ack(1).exchange().await, []);
    // Event 2 now waits for its retry at the head of the key, and gives way.
    assert_eq!(stage.resend(1).await.exchange().await, [(1, 3)]);
    assert_eq!(stage.after(SECOND * 30).exchange().await, []);
    assert_eq!(stage.ack(1).exchange().await, [(2, 2)]);
    assert_eq!(stage.ack(2).exchange().await, [(3, 1)]);
}

#[tokio::test]
async fn a_rewind_waits_for_what_is_in_flight_and_replays_in_order() {
    let mut stage =
        Stage::new(RetryPolicy::default(), 10, ["A1", "A2", "A3"].map(|id| renewal(id, "S1"))).await;
    stage.exchange().await;
    stage.ack(1).exchange().await;
    stage.rewind().await;
    assert_eq!(stage.exchange().await, []);
    for (done, next, replayed) in [(2, 1, true), (1, 2, true), (2, 3, false)] {
        assert_eq!(stage.ack(done).exchange().await, [(next, 1)]);
        assert_eq!(stage.handouts[&next].1.replayed, replayed);
    }
}

#[tokio::test]
async fn a_delivery_that_fails_after_a_rewind_does_not_overtake_the_replay() {
    let policy = RetryPolicy { waits: vec![Span::zero()], ..RetryPolicy::default() };
    let mut stage = Stage::new(policy, 1, ["A1", "A2"].map(|id| renewal(id, "S1"))).await;
    stage.exchange().await;
    stage.ack(1).exchange().await;
    stage.rewind().await;
    assert_eq!(stage.nack(2).exchange().await, [(1, 1)]);
    assert_eq!(stage.ack(1).exchange().await, [(2, 1)]);
}

#[tokio::test]
async fn upkeep_clears_the_deliveries_and_nack_reasons_of_a_deleted_group() {
    let mut stage = Stage::new(RetryPolicy::default(), 10, ["A1", "A2"].map(paid)).await;
    stage.exchange().await;
    stage.nack(1).exchange().await;
    let counts = stage.store.write(|sql| {
        let group = Group::named(sql, "shop")?;
        let query = DeliveryQuery {
            groups: vec![group.clone()],
            kinds: Default::default(),
            event_types: Default::default(),
            selection: Selection::All,
            order_id: None,
            created: ALL_TIME,
        };
        group.delete(sql)?;
        let (listed, kept) = (query.list(sql, Direction::NewestFirst, None, 10)?.len(), query.count(sql)?);
        let reasons = "SELECT COUNT(*) FROM nack_reasons";
        let reasons_kept: i64 = sql.one(reasons, vec![])?;
        upkeep::run(sql, &[].into(), clock::now())?;
        Ok((listed, (kept, query.count(sql)?), (reasons_kept, sql.one::<i64>(reasons, vec![])?)))
    });
    assert_eq!(counts.await, Ok((0, (2, 0), (1, 0))));
}
