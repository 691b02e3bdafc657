//! No `success` once the store is gone from under a running bridge, and no loss that could have been avoided.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use futures_util::future::join_all;
use rustix::process::Signal;
use tonic::Code;
use waffo_tests::{Body, Bridge, Postgres, Proxy, Setup, cli, earliest, eventually, order_ids, run, soon};

use crate::fixtures::{assert_all_stored, deliver_all, keep_sending, paid, setup_on};

const STORE: &str = "data/events.db";
const FAILING: &str = "the store is failing; webhooks get 503";

/// Does something to a file, or to the store's folder.
type Harm = fn(&Path);

fn delete(path: &Path) {
    fs::remove_file(path).or_else(|_| fs::remove_dir_all(path)).unwrap();
}

fn rename(path: &Path) {
    fs::rename(path, path.with_file_name("moved")).unwrap();
}

/// With an exact copy, as `rsync` or an editor would.
fn replace(path: &Path) {
    fs::copy(path, path.with_file_name("new")).unwrap();
    fs::rename(path.with_file_name("new"), path).unwrap();
}

fn empty(path: &Path) {
    File::create(path).unwrap();
}

fn halve(path: &Path) {
    let file = File::options().write(true).open(path).unwrap();
    file.set_len(file.metadata().unwrap().len() / 2).unwrap();
}

/// What is left if SQLite writes on before anybody has looked: the same size, with a hole.
fn halve_and_regrow(path: &Path) {
    let size = fs::metadata(path).unwrap().len();
    halve(path);
    File::options().write(true).open(path).unwrap().set_len(size).unwrap();
}

fn overwrite(path: &Path) {
    fs::write(path, vec![7; 1 << 20]).unwrap();
}

/// Holds A1 from an earlier run, so that the main file has more than its header, and A2 in its `-wal`.
async fn running() -> Bridge {
    let mut first = Setup::one_account().file("data/notes", "").store(STORE).start().await;
    deliver_all(&first, [paid("A1")]).await;
    first.process.terminate().await.success();
    let bridge = first.setup.start().await;
    deliver_all(&bridge, [paid("A2")]).await;
    bridge
}

fn path(bridge: &Bridge, name: &str) -> PathBuf {
    bridge.setup.folder().join(name)
}

/// Frozen meanwhile, so that it sees all of the harm or none.
fn inflict(bridge: &Bridge, harm: Harm, name: &str) {
    bridge.process.freeze();
    harm(&path(bridge, name));
    bridge.process.signal(Signal::CONT);
}

/// Sends nothing until the bridge has noticed by itself.
async fn assert_refuses(bridge: &Bridge, cause: &str) {
    let readyz = async || bridge.get(bridge.webhook_addr, "/readyz").await;
    eventually(cause, async || readyz().await.body.contains(cause)).await;
    bridge.process.logged(|line| line.contains(FAILING) && line.contains(cause)).await;
    // A repeat too: the event that it repeats may be gone.
    for order in ["A1", "A3"] {
        bridge.waffo().send(paid(order)).await.assert_failed(503);
    }
    assert_eq!(bridge.try_subscribe(earliest()).await.unwrap_err().code(), Code::Unavailable);
    assert_eq!(readyz().await.status, 503);
}

/// Follows the log's advice.
async fn restore_the_rescued_copy(bridge: &mut Bridge) -> Bridge {
    let stopped = bridge.process.terminate().await;
    stopped.assert_error(&["while the bridge ran"]);
    assert!(!stopped.stderr.contains("works again"), "{}", stopped.stderr);
    let saved = bridge.logged("saved a copy of the store", &[]).await;
    let file = saved["file"].as_str().unwrap();
    if path(bridge, "data").exists() {
        bridge.setup.fail_to_start().await.assert_error(&["waffo-bridge restore", file]);
    }
    fs::create_dir_all(path(bridge, "data")).unwrap();
    run(cli(&["restore", file, "--yes", "--store", STORE]).current_dir(bridge.setup.folder()))
        .await
        .success();
    bridge.setup.start().await
}

#[tokio::test]
async fn a_file_or_folder_that_is_taken_away_is_noticed_and_every_event_is_rescued() {
    let cases: [(Harm, &str, &str); 6] = [
        (delete, STORE, "file was deleted"),
        (rename, STORE, "file was deleted or moved"),
        (replace, STORE, "file was replaced"),
        (replace, "data/events.db-wal", "-wal file was replaced"),
        (delete, "data", "was deleted"),
        (rename, "data", "was deleted or moved"),
    ];
    for (harm, name, cause) in cases {
        let mut bridge = running().await;
        inflict(&bridge, harm, name);
        assert_refuses(&bridge, cause).await;
        assert_eq!(order_ids(&restore_the_rescued_copy(&mut bridge).await.events().await), ["A1", "A2"]);
    }
}

#[tokio::test]
async fn after_the_loss_of_a_side_file_a_restart_is_enough() {
    let cases: [(Harm, &str); 4] = [(delete, "-wal"), (rename, "-wal"), (delete, "-shm"), (replace, "-shm")];
    for (harm, suffix) in cases {
        let mut bridge = running().await;
        inflict(&bridge, harm, &format!("{STORE}{suffix}"));
        assert_refuses(&bridge, &format!("{suffix} file was")).await;
        bridge.logged("every acknowledged event is safe in the store; restart the bridge", &[]).await;
        bridge.process.kill().await;
        assert_eq!(order_ids(&bridge.setup.start().await.events().await), ["A1", "A2"]);
    }
}

/// A thread that is inside SQLite at that moment gets SIGBUS, which is as good as a kill.
#[tokio::test]
async fn an_emptied_shm_loses_nothing() {
    let mut bridge = running().await;
    inflict(&bridge, empty, "data/events.db-shm");
    assert!(!bridge.waffo().attempt(paid("A3")).await);
    assert!(!bridge.process.terminate().await.status.success());
    assert_eq!(order_ids(&bridge.setup.start().await.events().await), ["A1", "A2"]);
}

#[tokio::test]
async fn a_file_that_is_cut_or_written_over_is_noticed_and_left_as_it_is() {
    let harms: [Harm; 4] = [empty, halve, overwrite, halve_and_regrow];
    let cases = harms[..3]
        .iter()
        .map(|harm| (harm, STORE))
        .chain(harms.iter().map(|harm| (harm, "data/events.db-wal")));
    for (harm, name) in cases {
        let mut bridge = running().await;
        inflict(&bridge, *harm, name);
        bridge.waffo().send(paid("A3")).await.assert_failed(503);
        assert_refuses(&bridge, "file was truncated or overwritten").await;
        let files =
            || [STORE, "data/events.db-wal"].map(|name| fs::read(bridge.setup.folder().join(name)).unwrap());
        let before = files();
        bridge.process.terminate().await.assert_error(&["truncated or overwritten"]);
        bridge
            .setup
            .fail_to_start()
            .await
            .assert_error(&["truncated or overwritten", "waffo-bridge restore"]);
        assert!(files() == before, "{name} was written to");
    }
}

#[tokio::test]
async fn an_earlier_copy_of_the_same_size_that_cp_puts_back_is_noticed() {
    let mut bridge = running().await;
    bridge.process.terminate().await.success();
    let copy = fs::read(path(&bridge, STORE)).unwrap();
    let bridge = bridge.setup.start().await;
    assert_eq!(fs::metadata(path(&bridge, STORE)).unwrap().len(), copy.len() as u64);
    fs::write(path(&bridge, STORE), copy).unwrap();
    assert_refuses(&bridge, "file was truncated or overwritten").await;
}

#[tokio::test]
async fn a_file_that_is_put_back_does_not_make_it_ready_and_a_prompt_stop_still_rescues() {
    let mut bridge = running().await;
    rename(&path(&bridge, STORE));
    bridge.logged("saved a copy of the store", &[]).await;
    fs::rename(path(&bridge, "data/moved"), path(&bridge, STORE)).unwrap();
    assert_refuses(&bridge, "deleted or moved").await;

    let mut bridge = restore_the_rescued_copy(&mut bridge).await;
    delete(&path(&bridge, STORE));
    assert_eq!(order_ids(&restore_the_rescued_copy(&mut bridge).await.events().await), ["A1", "A2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn under_load_the_senders_are_stopped_and_all_that_was_acknowledged_is_rescued() {
    let mut bridge = running().await;
    let senders = keep_sending(&bridge.waffo(), "B");
    bridge.subscribe(earliest()).await.take(200).await;
    delete(&path(&bridge, STORE));
    let acknowledged = soon("a refusal for each sender", senders.join_all()).await.concat();
    assert_all_stored(&acknowledged, &order_ids(&restore_the_rescued_copy(&mut bridge).await.events().await));

    for name in [STORE, "data/events.db-wal"] {
        let bridge = running().await;
        let senders = keep_sending(&bridge.waffo(), "B");
        bridge.subscribe(earliest()).await.take(200).await;
        empty(&path(&bridge, name));
        bridge.waffo().send(paid("A3")).await.assert_failed(503);
        soon("a refusal for each sender", senders.join_all()).await;
    }
}

#[tokio::test]
async fn checkpoints_backups_and_other_programs_are_no_harm() {
    let mut bridge = running().await;
    let (waffo, store) = (bridge.waffo(), path(&bridge, STORE));
    // Enough for a checkpoint of the bridge's own.
    join_all((0..4).map(|order| waffo.deliver(Body::payment(order).padded_to(6 << 20)))).await;
    assert!(fs::metadata(&store).unwrap().len() > 16 << 20);
    run(cli(&["backup", "copy.db", "--store", STORE]).current_dir(bridge.setup.folder())).await.success();
    waffo.deliver(paid("A3")).await;
    let shell = rusqlite::Connection::open(&store).unwrap();
    shell.execute_batch("ANALYZE; PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    drop(shell);
    File::open(&store).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    waffo.deliver(paid("A4")).await;
    run(&mut bridge.cli(&["erase", "--entity=A1", "--yes"])).await.success();
    waffo.deliver(paid("A5")).await;
    bridge.process.terminate().await.success();
}

#[tokio::test]
async fn a_deleted_lock_is_taken_again_unless_another_process_was_quicker() {
    let bridge = running().await;
    let lock = path(&bridge, "data/events.db.lock");
    delete(&lock);
    bridge.waffo().deliver(paid("A3")).await;
    bridge.setup.fail_to_start().await.assert_error(&["in use"]);

    let other = File::create(path(&bridge, "data/other")).unwrap();
    other.lock().unwrap();
    fs::rename(path(&bridge, "data/other"), lock).unwrap();
    assert_refuses(&bridge, "in use by another process").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_database_that_is_emptied_and_then_holds_another_log_takes_nothing() {
    let database = Postgres::shared().database();
    let bridge = setup_on(&database).start().await;
    deliver_all(&bridge, [paid("A1")]).await;
    bridge.subscribe(earliest()).await.next().await;
    // Unlike dropping the database, this leaves the bridge's connections open. It can lose a deadlock.
    let drop_schema =
        "DO $$ BEGIN DROP SCHEMA waffo_bridge CASCADE; EXCEPTION WHEN deadlock_detected THEN END $$;
        SELECT to_regnamespace('waffo_bridge') IS NULL";
    eventually("no schema", async || database.sql(drop_schema) == "t").await;
    bridge.waffo().send(paid("A3")).await.assert_failed(503);
    assert_refuses(&bridge, "was emptied").await;

    let newcomer = setup_on(&database).start().await;
    assert_refuses(&bridge, "holds another log").await;
    assert!(newcomer.events().await.is_empty());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_url_that_leads_to_another_log_is_refused_until_it_leads_back() {
    let (ours, server) = (Postgres::shared().database(), Postgres::start("fsync = off"));
    let theirs = ours.copy_to(&server);
    let other = setup_on(&theirs).start().await;
    let proxy = Proxy::to(ours.server.addr).await;
    let bridge = setup_on(&ours).store(&ours.url_through(proxy.addr)).start().await;
    deliver_all(&bridge, [paid("A1")]).await;

    proxy.forward_to(server.addr);
    proxy.cut();
    assert!(bridge.try_subscribe(earliest()).await.is_err());
    bridge.waffo().send(paid("A2")).await.assert_failed(503);
    assert_refuses(&bridge, "holds another log").await;
    assert!(other.events().await.is_empty());

    proxy.forward_to(ours.server.addr);
    proxy.cut();
    eventually("a success", async || bridge.waffo().attempt(paid("A2")).await).await;
    assert_eq!(order_ids(&bridge.events().await), ["A1", "A2"]);
}
