//! What spends an attempt, and when the next one comes.

use waffo_bridge::clock::{DAY, HOUR, MICROSECOND, MINUTE, SECOND, Span};
use waffo_bridge::groups::{LEASE, RetryPolicy, Verdict, upkeep};

use super::Stage;
use crate::fixtures::{paid, renewal};

/// Two events of one key, with the first in flight.
async fn one_key(policy: RetryPolicy) -> Stage {
    let mut stage = Stage::new(policy, 10, [renewal("A1", "S1"), renewal("A2", "S1")]).await;
    assert_eq!(stage.exchange().await, [(1, 1)]);
    stage
}

#[tokio::test]
async fn eight_attempts_follow_waffos_schedule_and_then_the_key_moves_on() {
    let mut stage = one_key(RetryPolicy::default()).await;
    let waits = [SECOND * 30, MINUTE, MINUTE * 4, MINUTE * 30, HOUR * 4, HOUR * 8, HOUR * 8];
    for (attempt, wait) in (2..).zip(waits) {
        assert_eq!(stage.nack(1).exchange().await, []);
        assert_eq!(stage.progress(1).await.next_retry(), Some(stage.now + wait));
        assert_eq!(stage.after(wait - MICROSECOND).exchange().await, []);
        assert_eq!(stage.after(MICROSECOND).exchange().await, [(1, attempt)]);
    }
    assert_eq!(stage.nack(1).exchange().await, [(2, 1)]);
    let progress = stage.progress(1).await;
    assert_eq!((progress.is_exhausted(), progress.attempts, progress.next_retry()), (true, 8, None));
    assert_eq!(stage.ack(2).after(DAY * 30).exchange().await, []);
}

#[tokio::test]
async fn retry_after_moves_a_retry_but_adds_none() {
    let mut stage = one_key(RetryPolicy { waits: vec![SECOND], ..RetryPolicy::default() }).await;
    let later = || Verdict::Nack { reason: String::new(), retry_after: Some(HOUR) };
    assert_eq!(stage.report(1, later()).exchange().await, []);
    assert_eq!(stage.after(HOUR - MICROSECOND).exchange().await, []);
    assert_eq!(stage.after(MICROSECOND).exchange().await, [(1, 2)]);
    assert_eq!(stage.report(1, later()).exchange().await, [(2, 1)]);
}

#[tokio::test]
async fn a_missed_deadline_spends_an_attempt_and_an_ack_after_it_is_ignored() {
    let mut stage = one_key(RetryPolicy::default()).await;
    stage.report(1, Verdict::Missed).exchange().await;
    assert_eq!(stage.progress(1).await.next_retry(), Some(stage.now + SECOND * 30));
    assert_eq!(stage.ack(1).after(SECOND * 30).exchange().await, [(1, 2)]);
}

#[tokio::test]
async fn a_lost_member_costs_an_attempt_from_the_third_loss() {
    let mut stage = one_key(RetryPolicy { waits: vec![SECOND], ..RetryPolicy::default() }).await;
    let mut crash = async |member, wait| {
        stage.depart(member, false);
        stage.join(member + 1, 10);
        (stage.exchange().await, stage.after(wait).exchange().await)
    };
    assert_eq!(crash(1, Span::zero()).await, (vec![(1, 1)], vec![]));
    assert_eq!(crash(2, Span::zero()).await, (vec![(1, 1)], vec![]));
    assert_eq!(crash(3, SECOND).await, (vec![], vec![(1, 2)]));
    assert_eq!(crash(4, Span::zero()).await, (vec![(2, 1)], vec![]));
    assert!(stage.progress(1).await.is_exhausted());
}

#[tokio::test]
async fn streams_that_the_bridge_ends_never_cost_an_attempt() {
    let mut stage = one_key(RetryPolicy::default()).await;
    for member in 1..10 {
        stage.depart(member, true);
        stage.join(member + 1, 10);
        assert_eq!(stage.exchange().await, [(1, 1)]);
    }
}

#[tokio::test]
async fn an_event_that_crashes_its_consumer_is_exhausted_alone() {
    let mut stage = Stage::new(RetryPolicy::default(), 10, ["A1", "A2", "A3", "A4"].map(paid)).await;
    let mut member = 1;
    for _ in 0..40 {
        let handed = stage.after(DAY).exchange().await;
        if handed.iter().any(|(seq, _)| *seq == 2) {
            stage.depart(member, false);
            member += 1;
            stage.join(member, 10);
        } else {
            handed.iter().for_each(|(seq, _)| _ = stage.ack(*seq));
        }
    }
    for seq in 1..=4 {
        let progress = stage.progress(seq).await;
        assert_eq!(
            (progress.is_exhausted(), progress.attempts),
            if seq == 2 { (true, 8) } else { (false, 2) }
        );
    }
}

#[tokio::test]
async fn what_a_silent_replica_held_goes_out_again_when_its_lease_ends_and_never_costs_an_attempt() {
    let mut stage = one_key(RetryPolicy::default()).await;
    for member in 2..10 {
        stage.next.members.clear();
        stage.join(member, 10);
        assert_eq!(stage.after(LEASE / 4).exchange().await, []);
        let now = stage.after(LEASE * 3 / 4).now;
        stage.store.write(move |sql| upkeep::run(sql, &[].into(), now)).await.unwrap();
        assert_eq!(stage.progress(1).await.attempts, 0);
        assert_eq!(stage.exchange().await, [(1, 1)]);
    }
}

#[tokio::test]
async fn a_member_of_this_replica_is_not_lost_however_late_its_lease_is_renewed() {
    let mut stage = one_key(RetryPolicy::default()).await;
    let (attended, now) = ([stage.next.group].into(), stage.after(LEASE * 10).now);
    stage.store.write(move |sql| upkeep::run(sql, &attended, now)).await.unwrap();
    assert_eq!(stage.ack(1).exchange().await, [(2, 1)]);
}

#[tokio::test]
async fn a_resend_spends_an_attempt_and_retries_resume_while_any_are_left() {
    let mut stage =
        Stage::new(RetryPolicy { waits: vec![SECOND, HOUR], ..RetryPolicy::default() }, 10, [paid("A1")])
            .await;
    stage.exchange().await;
    stage.ack(1).exchange().await;
    assert_eq!(stage.resend(1).await.exchange().await, [(1, 2)]);
    assert_eq!(stage.nack(1).exchange().await, []);
    assert_eq!(stage.after(HOUR - MICROSECOND).exchange().await, []);
    assert_eq!(stage.after(MICROSECOND).exchange().await, [(1, 3)]);
    stage.nack(1).exchange().await;
    assert_eq!(stage.resend(1).await.exchange().await, [(1, 4)]);
    stage.nack(1).exchange().await;
    assert!(stage.progress(1).await.is_exhausted());
}
