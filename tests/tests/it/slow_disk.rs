//! The bridge's own slowness costs no delivery an attempt.

use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::Signal;
use waffo_proto::bridge::v1::DeliveryFilter;
use waffo_tests::{Bridge, Setup, cli, joining};

use crate::fixtures::*;

/// Each sync takes 200 ms more. With -D the bridge stays our child.
fn with_slow_syncs(setup: Setup) -> Setup {
    let script = format!(
        r#"exec strace -D -f --seccomp-bpf -o /dev/null -e trace=fsync,fdatasync \
           -e inject=fsync,fdatasync:delay_exit=200000 {:?} serve "$@""#,
        cli(&[]).as_std().get_program()
    );
    setup.file("serve", script).binary("/bin/sh".as_ref())
}

async fn assert_each_took_one_attempt(bridge: &Bridge, count: usize) {
    let rows = bridge.deliveries(DeliveryFilter::default(), 1_000).await;
    assert_eq!(rows.len(), count);
    assert!(rows.iter().all(|row| row.attempts == 1 && row.failure_reason.is_empty()), "{rows:#?}");
}

#[tokio::test]
#[ignore = "needs strace"]
async fn fifty_groups_on_a_slow_disk_fail_nothing_and_lose_no_member() {
    const EVENTS: usize = 20;
    let mut fast = Setup::one_account().sqlite().start().await;
    // One key, so that each delivery waits for the commit of the last one's ack.
    deliver_all(&fast, (0..EVENTS).map(|n| renewal(&format!("A{n}"), "S1"))).await;
    let names = Vec::from_iter((0..50).map(|n| format!("shop-{n}")));
    for name in &names {
        // Far less than fifty syncs take.
        fast.create_group(name, &[], Duration::from_secs(3)).await;
    }
    fast.process.terminate().await.success();

    let bridge = with_slow_syncs(fast.setup).start().await;
    let work = async |name: &String| {
        let mut member = bridge.join(joining(name)).await;
        for n in 0..EVENTS {
            let delivery = member.next().await;
            assert_eq!(entity(event(&delivery)), format!("A{n}"));
            member.ack([&delivery]);
        }
        member.leave().await;
    };
    join_all(names.iter().map(work)).await;
    assert_each_took_one_attempt(&bridge, EVENTS * names.len()).await;
}

#[tokio::test]
#[ignore = "takes half a minute"]
async fn a_member_that_gives_up_on_a_frozen_bridge_is_not_lost() {
    let bridge = bridge_with([paid("A1")]).await;
    bridge.create_group("shop", &[], HOUR).await;
    for _ in 0..2 {
        let mut member = bridge.join(joining("shop")).await;
        member.next().await;
        member.leave().await;
    }
    // A third loss would use up its one attempt.
    let mut member = bridge.join(joining("shop")).await;
    member.next().await;
    bridge.process.freeze();
    drop(member);
    tokio::time::sleep(Duration::from_secs(31)).await;
    bridge.process.signal(Signal::CONT);
    assert_eq!(attempts(&bridge.join(joining("shop")).await.batch().await), [("A1", 1, false)]);
}

#[tokio::test]
async fn an_ack_that_waits_in_the_socket_of_a_frozen_bridge_is_in_time() {
    let deadline = Duration::from_secs(2);
    let bridge = bridge_with([paid("A1")]).await;
    bridge.create_group("shop", &[], deadline).await;
    let mut member = bridge.join(joining("shop")).await;
    let held = member.next().await;
    bridge.process.freeze();
    member.ack([&held]);
    tokio::time::sleep(deadline + deadline / 4).await;
    bridge.process.signal(Signal::CONT);
    bridge.group_when("shop", |group| group.lag == 0).await;
    assert_each_took_one_attempt(&bridge, 1).await;
}
