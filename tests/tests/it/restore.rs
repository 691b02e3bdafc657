//! `restore`: what it checks, what it keeps, and what it does not undo.

use std::fs;

use serde_json::json;
use tonic::Code;
use waffo_tests::{Body, Output, Postgres, Setup, after, cli, order_ids, run};

use crate::fixtures::{deliver_all, files_in, paid, readable_store};

async fn command(setup: &Setup, args: &[&str]) -> Output {
    run(cli(args).args(["--store", setup.location()]).current_dir(setup.folder())).await
}

async fn restore(setup: &Setup, backup: &str) -> Output {
    command(setup, &["restore", backup, "--yes"]).await
}

/// `copy.db` holds A1 and A2. The store has A3 too, in the `-wal` that a kill left.
async fn killed_after_a_backup() -> Setup {
    let mut bridge = Setup::one_account().sqlite().start().await;
    deliver_all(&bridge, ["A1", "A2"].map(paid)).await;
    command(&bridge.setup, &["backup", "copy.db"]).await.success();
    deliver_all(&bridge, [paid("A3")]).await;
    bridge.process.kill().await;
    assert!(fs::metadata(bridge.setup.folder().join("events.db-wal")).unwrap().len() > 0);
    bridge.setup.clone()
}

async fn orders(setup: &Setup) -> Vec<String> {
    let mut bridge = setup.start().await;
    let events = bridge.events().await;
    bridge.process.terminate().await.success();
    order_ids(&events).iter().map(ToString::to_string).collect()
}

#[tokio::test]
async fn a_restore_is_safe_beside_an_old_wal_and_can_be_undone() {
    let setup = killed_after_a_backup().await;
    let before = files_in(setup.folder());
    command(&setup, &["restore", "copy.db"]).await.assert_error(&["--yes"]);
    assert!(files_in(setup.folder())["events.db-wal"] == before["events.db-wal"]);

    let said = restore(&setup, "copy.db").await.success();
    for part in ["backup holds 2 events", "store holds 3 events", "reconcile --all-open"] {
        assert!(said.contains(part), "{said}");
    }
    assert_eq!(orders(&setup).await, ["A1", "A2"]);

    let kept = said.lines().find_map(|line| line.strip_prefix("What it replaced is kept as ")).unwrap();
    restore(&setup, kept).await.success();
    assert_eq!(orders(&setup).await, ["A1", "A2", "A3"]);
    assert!(files_in(setup.folder())["copy.db"] == before["copy.db"]);
    assert!(fs::read(kept).unwrap() == before["events.db"]);
    assert!(fs::read(format!("{kept}-wal")).unwrap() == before["events.db-wal"]);
}

#[tokio::test]
async fn a_store_that_is_missing_emptied_or_ruined_is_restored() {
    for left in [None, Some(""), Some("not a database at all")] {
        let setup = killed_after_a_backup().await;
        let store = setup.folder().join("events.db");
        left.map_or_else(|| fs::remove_file(&store), |text| fs::write(&store, text)).unwrap();
        setup.fail_to_start().await.assert_error(&["events.db-wal", "waffo-bridge restore"]);
        assert!(restore(&setup, "copy.db").await.success().contains("Repeat the revocations"));
        assert_eq!(orders(&setup).await, ["A1", "A2"]);
    }
    let elsewhere = killed_after_a_backup().await.store("new.db");
    command(&elsewhere, &["restore", "copy.db"]).await.success();
    assert_eq!(orders(&elsewhere).await, ["A1", "A2"]);
}

#[tokio::test]
#[ignore = "needs strace"]
async fn a_restore_that_is_killed_at_any_step_loses_nothing_and_can_be_run_again() {
    let steps = [
        ("link", 1, None),
        ("link", 2, None),
        ("rename", 1, None),
        ("unlink", 1, Some("events.db-shm")),
        ("unlink", 1, Some("events.db-wal")),
    ];
    for (call, nth, file) in steps {
        let setup = killed_after_a_backup().await;
        let before = files_in(setup.folder());
        let mut strace = tokio::process::Command::new("strace");
        strace.args(["-f", "-o/dev/null", &format!("--inject=/^{call}:error=EIO:signal=KILL:when={nth}")]);
        strace.args(file.map(|file| format!("--trace-path={}", setup.folder().join(file).display())));
        strace.arg(cli(&[]).as_std().get_program()).args([
            "restore",
            "copy.db",
            "--store=events.db",
            "--yes",
        ]);
        let killed = run(strace.current_dir(setup.folder())).await;
        assert!(killed.status.code().is_none() && !killed.stdout.contains("Restored"), "{call}: {killed:?}");

        let left = files_in(setup.folder());
        if left["events.db"] == before["events.db"] {
            assert!(left["events.db-wal"] == before["events.db-wal"]);
        } else {
            setup.fail_to_start().await.assert_error(&["waffo-bridge restore"]);
        }
        restore(&setup, "copy.db").await.success();
        assert_eq!(orders(&setup).await, ["A1", "A2"]);
        let files = files_in(setup.folder());
        let is_the_old_store = |name: &String| {
            files[name] == before["events.db"]
                && files.get(&format!("{name}-wal")) == before.get("events.db-wal")
        };
        assert!(files.keys().any(is_the_old_store) && !files.contains_key("events.db.restoring"), "{call}");
    }
}

#[tokio::test]
async fn a_backup_copied_by_hand_beside_an_old_wal_is_refused_and_unharmed() {
    let setup = killed_after_a_backup().await;
    fs::copy(setup.folder().join("copy.db"), setup.folder().join("events.db")).unwrap();
    let before = files_in(setup.folder());
    setup.fail_to_start().await.assert_error(&["events.db-wal", "copied over", "waffo-bridge restore"]);
    command(&setup, &["backup", "other.db"]).await.assert_error(&["copied over"]);
    assert!(files_in(setup.folder()) == before);

    restore(&setup, "copy.db").await.success();
    assert_eq!(orders(&setup).await, ["A1", "A2"]);
}

#[tokio::test]
async fn so_is_a_plain_copy_of_the_stopped_store() {
    let setup = Setup::one_account().sqlite();
    orders(&setup).await;
    let store = setup.folder().join("events.db");
    let copy = fs::read(&store).unwrap();
    let mut bridge = setup.start().await;
    deliver_all(&bridge, [paid("A1")]).await;
    bridge.process.kill().await;

    fs::write(&store, &copy).unwrap();
    setup.fail_to_start().await.assert_error(&["events.db-wal", "copied over"]);
    assert!(fs::read(&store).unwrap() == copy);
}

#[tokio::test]
async fn only_a_whole_backup_of_the_right_log_replaces_a_stopped_store() {
    let setup = killed_after_a_backup().await;
    let whole = fs::read(setup.folder().join("copy.db")).unwrap();
    let mut holed = whole.clone();
    holed[whole.len() - 8192..].fill(0);
    let setup = (setup.file("empty.db", "").file("notes.txt", "mine").file("holed.db", holed))
        .file("half.db", &whole[..(whole.len() / 2).next_multiple_of(16_384)])
        .file("nearly.db", &whole[..whole.len() - 1])
        .file("newer.db", &whole);
    let edit = |name, sql| rusqlite::Connection::open(setup.folder().join(name)).unwrap().execute_batch(sql);
    edit("newer.db", "INSERT INTO waffo_bridge_migrations (version) VALUES (999)").unwrap();
    edit("foreign.db", "CREATE TABLE recipes (name)").unwrap();

    let before = files_in(setup.folder());
    for (backup, cause) in [
        ("absent.db", "no such file"),
        ("empty.db", "it is empty"),
        ("notes.txt", "not a database"),
        ("half.db", "malformed"),
        ("nearly.db", "cut short"),
        ("holed.db", "cannot be used"),
        ("newer.db", "newer release"),
        ("foreign.db", "another program"),
        ("events.db", "the store itself"),
    ] {
        restore(&setup, backup).await.assert_error(&[backup, cause]);
    }
    let another_log = ["restore", "copy.db", "--yes", "--log-id=0123456789abcdef"];
    command(&setup, &another_log).await.assert_error(&["log_id is 0123456789abcdef"]);
    assert!(files_in(setup.folder()) == before);

    let bridge = setup.start().await;
    restore(&setup, "copy.db").await.assert_error(&["stop the bridge", "in use"]);
    restore(&setup.store("new.db"), "events.db").await.assert_error(&["in use", "waffo-bridge backup"]);
    assert_eq!(order_ids(&bridge.events().await), ["A1", "A2", "A3"]);
}

#[tokio::test]
async fn revocations_new_tokens_and_erasures_outlive_a_restore() {
    let mut bridge = Setup::one_account().sqlite().start().await;
    let personal =
        |order| Body::payment(order).set("/result/userInfo/userEmail", format!("{order}@example.com"));
    deliver_all(&bridge, ["erased", "kept"].map(personal)).await;
    let admin = bridge.close().await;
    let create = json!({ "token": { "name": "shop", "scopes": ["read"] } });
    let leaked = admin.ask("CreateToken", create.clone()).await;
    command(&bridge.setup, &["backup", "copy.db"]).await.success();
    admin.ask("RevokeToken", json!({ "name": "shop" })).await;
    let rotated = admin.ask("CreateToken", create).await;
    deliver_all(&bridge, [personal("later")]).await;
    for entity in ["erased", "later"] {
        admin.ask("Erase", json!({ "entity": entity })).await;
    }
    bridge.process.kill().await;

    let said = restore(&bridge.setup, "copy.db").await.success();
    assert!(said.contains("revocations 1, new tokens 1, erased entities 1"), "{said}");
    assert!(said.contains("default/payment/later") && !said.contains("Repeat the"), "{said}");
    let stored = readable_store(bridge.setup.folder(), "events.db");
    assert!(stored.contains("kept@example.com") && !stored.contains("erased@example.com"));

    let bridge = bridge.setup.start().await;
    let list = async |token: &serde_json::Value| {
        bridge.caller(token["secret"].as_str().unwrap()).await.try_ask("ListEvents", json!({})).await
    };
    assert_eq!(list(&leaked).await.unwrap_err().code(), Code::Unauthenticated);
    assert_eq!(list(&rotated).await.unwrap()["events"][1]["erased"], true);
    let audit = bridge.caller(&admin.token).await.ask("ListAudit", json!({})).await.to_string();
    assert!(audit.contains("copy.db, with 2 events"), "{audit}");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_backup_is_restored_into_an_empty_database() {
    let setup = killed_after_a_backup().await;
    let first = setup.start().await.events().await.remove(0);
    let setup = setup.postgres(&Postgres::shared().database());
    restore(&setup, "copy.db").await.success();
    restore(&setup, "copy.db").await.assert_error(&["not empty"]);
    assert_eq!(orders(&setup).await, ["A1", "A2"]);
    assert_eq!(order_ids(&setup.start().await.subscribe(after(&first.cursor)).await.take(1).await), ["A2"]);
}
