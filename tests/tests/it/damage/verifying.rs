//! `verify`, and what `restore` makes of a damaged backup.

use waffo_tests::{cli, repository};

use super::*;

async fn on_store(setup: &Setup, store: &str, args: &[&str]) -> Output {
    waffo_tests::run(cli(args).args(["--store", store]).current_dir(setup.folder())).await
}

async fn verify(setup: &Setup) -> Output {
    on_store(setup, setup.location(), &["verify"]).await
}

#[tokio::test]
async fn it_names_each_damaged_event_and_entity_running_or_not() {
    let (setup, events) = stored(Setup::one_account(), 3).await;
    assert!(verify(&setup).await.success().contains("events 3, entities 3"));
    with_store(&setup, |sql| {
        flip(sql, "bodies", "packed");
        run(sql, "UPDATE events SET revision = 9 WHERE seq = 3");
        run(sql, "UPDATE entities SET entity = 9 WHERE entity = 1");
    })
    .await;
    let stopped = verify(&setup).await;
    stopped.assert_error(&["faults 3"]);
    for words in [&events[1].id, "payment/A2", "the event at position 3", "entity \"default/payment/A1\""] {
        assert!(stopped.stdout.contains(words), "{stopped:?}");
    }

    let bridge = setup.start().await;
    assert_eq!(verify(&setup).await.stdout, stopped.stdout);
    deliver_all(&bridge, ["A1", "A2"].map(Body::payment)).await;
    bridge.logged("a resend mended a damaged event", &[]).await;
    pass_over(&bridge, 3).await;
    assert!(verify(&setup).await.success().contains("passed over 1"));
}

#[tokio::test]
async fn it_changes_no_file_and_makes_no_store() {
    let released = fs::read(repository().join("tests/released/0.1.0/store.db")).unwrap();
    let mut bridge = Setup::one_account().sqlite().file("old.db", released).start().await;
    deliver_all(&bridge, [paid("A1")]).await;
    bridge.process.kill().await;
    let setup = &bridge.setup;
    // SQLite rebuilds its shared memory whenever a file is opened.
    let files =
        || Vec::from_iter(files_in(setup.folder()).into_iter().filter(|(name, _)| !name.ends_with("-shm")));
    let before = files();

    assert!(verify(setup).await.success().contains("events 1,"));
    let old = on_store(setup, "old.db", &["verify"]).await;
    assert!(old.stderr.contains("format 1") && old.success().contains("Verified"));
    on_store(setup, "absent.db", &["verify"]).await.assert_error(&["no such file"]);
    on_store(setup, "events.db", &["verify", "--log-id=0123456789abcdef"])
        .await
        .assert_error(&["another bridge"]);
    assert!(files() == before);
}

#[tokio::test]
async fn it_finds_what_only_sqlite_can() {
    let (setup, _) = stored(Setup::one_account().sqlite(), 3).await;
    let file = setup.folder().join("events.db");
    let index = "SELECT pgoffset FROM dbstat WHERE name = 'events_by_status'";
    let offset: u32 =
        rusqlite::Connection::open(&file).unwrap().query_row(index, [], |row| row.get(0)).unwrap();
    let mut bytes = fs::read(&file).unwrap();
    bytes[offset as usize..][..8].fill(0);
    fs::write(&file, bytes).unwrap();
    let output = verify(&setup).await;
    output.assert_error(&["damaged"]);
    assert!(output.stdout.contains("SQLite's own check"), "{output:?}");
}

#[tokio::test]
async fn restore_takes_a_damaged_backup_only_when_told_to() {
    let (setup, events) = stored(Setup::one_account().sqlite(), 3).await;
    with_store(&setup, |sql| flip(sql, "bodies", "packed")).await;
    on_store(&setup, "events.db", &["backup", "copy.db"]).await.success();

    let refused = on_store(&setup, "new.db", &["restore", "copy.db", "--yes"]).await;
    refused.assert_error(&["--allow-damage"]);
    assert!(refused.stderr.contains(&events[1].id) && !setup.folder().join("new.db").exists());
    let restored = on_store(&setup, "new.db", &["restore", "copy.db", "--allow-damage"]).await;
    assert!(restored.success().contains("Resend the damaged events"));
}
