//! Killing a process cannot reveal a missing sync, so this watches the system calls.

use futures_util::future::join_all;
use waffo_tests::{Setup, cli};

use crate::fixtures::paid;

#[tokio::test]
#[ignore = "needs strace"]
async fn on_sqlite_a_sync_lies_between_each_events_write_and_its_reply() {
    // `sh serve FLAGS` runs this script. With -D the bridge stays our child, and with -z each call is
    // one line, written as it returns.
    let script = format!(
        r#"exec strace -D -f -z -y -s 20000 -o trace \
           -e trace=read,recvfrom,write,writev,sendto,sendmsg,pwrite64,fsync,fdatasync {:?} serve "$@""#,
        cli(&[]).as_std().get_program()
    );
    let setup = Setup::one_account().sqlite().file("serve", script).binary("/bin/sh".as_ref());
    let mut bridge = setup.start().await;
    let orders = Vec::from_iter((0..40).map(|number| format!("traced-{number:02}")));
    // Some alone, and some together so that they share a commit.
    let waffo = bridge.waffo();
    for together in orders[..10].chunks(1).chain(orders[10..].chunks(10)) {
        join_all(together.iter().map(|order| waffo.deliver(paid(order)))).await;
    }
    bridge.process.terminate().await.success();

    let trace = std::fs::read_to_string(setup.folder().join("trace")).unwrap();
    let calls: Vec<&str> = trace.lines().collect();
    let find = |from: usize, parts: &[&str]| {
        let found = (from..calls.len()).find(|at| parts.iter().all(|part| calls[*at].contains(part)));
        found.unwrap_or_else(|| panic!("no call with {parts:?}"))
    };
    for order in &orders {
        let request = find(0, &["<socket:", order]);
        let socket = calls[request].split(['<', '>']).nth(1).unwrap();
        let reply = find(request, &[socket, "HTTP/1.1 200"]);
        let write = find(request, &["pwrite64(", "events.db-wal>", order]);
        let sync = find(write, &["sync(", "events.db-wal>"]);
        assert!(sync < reply, "{order}: written at call {write}, answered at {reply}, synced at {sync}");
    }
}
