//! `waffo-bridge import`: which rows get in, and who hears of them.

use serde_json::json;
use waffo_proto::bridge::v1::{Join, Source};
use waffo_tests::{
    Body, Bridge, Handler, OTHER_KEY, Postgres, Setup, WAFFO_KEY, account_config, joining, push_config, run,
};

use super::{import, import_all, row, streamed};
use crate::fixtures::*;

#[tokio::test]
async fn a_bad_row_is_named_and_stops_no_other_and_a_dry_run_or_a_second_run_adds_nothing() {
    let (bridge, march) = (Bridge::start().await, Some("2026-03-01 10:00:00+07".to_owned()));
    let forged = json!({"body": paid("A3").to_string(), "signature": OTHER_KEY.sign(paid("A3").to_string().as_bytes())});
    let file = [
        row(&paid("A1"), march.clone()),
        "{\"body\": \"cut short\n\n".into(),
        format!("{forged}\n"),
        row(&Body::payment("A4").set("/result/merchantInfo/merchantId", "2"), None),
        format!("{}\n", paid("A5")),
        row(&paid("A6"), Some("2026-03-01 10:00:00".into())),
        row(&paid("A7"), Some("2999-03-01T10:00:00Z".into())),
        row(&paid("A1"), None),
        row(&refund("R1", "A1"), march).replace("}}\"", "}}\\n\""),
    ]
    .concat();

    let dry = import(&bridge, &file, &["--dry-run"]).await;
    assert!(dry.stdout.starts_with("Would import: 2. Already there: 1. Refused: 6."), "{dry:?}");
    assert_eq!(streamed(&bridge, true).await, []);
    let first = import(&bridge, &file, &[]).await;
    first.assert_error(&["refused"]);
    assert!(first.stdout.starts_with("Imported: 2. Already there: 1. Refused: 6."));
    let expected = [
        (2, "JSON"),
        (4, "no configured key"),
        (5, "merchant id"),
        (6, "--unsigned"),
        (7, "--time-zone"),
        (8, "future"),
    ];
    for (said, (line, words)) in first.stderr.lines().zip(expected) {
        assert!(said.starts_with(&format!("old, line {line}: ")) && said.contains(words), "{said}");
    }
    assert!(import(&bridge, &file, &[]).await.stdout.starts_with("Imported: 0. Already there: 3."));

    let events = streamed(&bridge, true).await;
    assert_eq!(entities(&events), ["A1", "R1"]);
    assert!(
        events.iter().all(|event| event.history && !event.status_changed && event.source() == Source::Import)
    );
    assert_eq!(events[0].original_receive_time.unwrap().to_string(), "2026-03-01T03:00:00Z");
    let caller = bridge.caller("").await;
    let receipts = caller.ask("GetEvent", json!({"id": events[0].id})).await["receiptTimes"].take();
    let audit = caller.ask("ListAudit", json!({})).await["records"].take();
    assert_eq!((receipts.as_array().unwrap().len(), audit.as_array().unwrap().len()), (1, 1));
    assert_eq!(
        (&audit[0]["action"], &audit[0]["detail"]),
        (&"import".into(), &"default: events number 1 to 2".into())
    );
}

#[tokio::test]
async fn unsigned_rows_are_still_held_to_the_merchant_and_the_account() {
    let config = default_account("") + &account_config("sandbox", "other.pub");
    let bridge = Setup::bare().config(config).start().await;
    let test = json!({"body": paid("A3").to_string(), "signature": OTHER_KEY.sign(paid("A3").to_string().as_bytes())});
    let foreign = Body::payment("A2").set("/result/merchantInfo/merchantId", "2");
    let file = format!("{}\n{foreign}\n{test}\n{}\n", paid("A1"), json!({"id": 7, "payload": "{}"}));
    import(&bridge, &file, &["--unsigned"]).await.assert_error(&["several accounts"]);

    let output = import(&bridge, &file, &["--unsigned", "--account=default"]).await;
    assert!(output.stdout.starts_with("Imported: 1. Already there: 0. Refused: 3."), "{output:?}");
    for words in [
        "line 2: it names a merchant id",
        "line 3: another account's key",
        "line 4: its body is not a notification",
    ] {
        assert!(output.stderr.contains(words), "{output:?}");
    }
}

#[tokio::test]
async fn streams_groups_and_pushes_have_history_only_if_they_ask_or_it_moves_what_they_hold() {
    let answer = async |_| r#"{"message":"success"}"#;
    let (typed, relayed) = (Handler::start(answer).await, Handler::start(answer).await);
    let pushes = push_config("typed", &typed.url(), "concurrency = 1")
        + &relay_config(&relayed.url(), "concurrency = 1");
    let bridge = Setup::bare().config(default_account("") + &pushes).start().await;
    deliver_all(&bridge, [payment("held", "PAY_IN_PROGRESS", 1)]).await;
    import_all(
        &bridge,
        [paid("old"), payment("held", "PAY_IN_PROGRESS", 0), payment("held", "PAY_SUCCESS", 2)],
    )
    .await;
    // A resend is a repeat, and one that Waffo rebuilt changes nothing.
    deliver_all(&bridge, [paid("old"), payment("old", "PAY_SUCCESS", 5)]).await;

    let events = streamed(&bridge, false).await;
    let told =
        Vec::from_iter(events.iter().map(|event| (entity(event), event.history, event.status_changed)));
    assert_eq!(told, [("held", false, true), ("held", true, false), ("old", false, false)]);
    assert!(events[1].current_status == "PAY_SUCCESS" && events[1].version > events[0].version);
    assert_eq!((streamed(&bridge, true).await.len(), bridge.timeline("held", &[]).await.len()), (5, 3));
    assert_eq!(
        run(&mut bridge.cli(&["tail", "--until-caught-up", "--include-history"]))
            .await
            .success()
            .matches("history")
            .count(),
        3
    );

    bridge.create_group("ledger", &[], HOUR).await;
    assert!(bridge.try_join(Join { include_history: true, ..joining("ledger") }).await.is_err());
    let _mirror = bridge.join(Join { include_history: true, ..joining("mirror") }).await;
    assert_eq!((bridge.group("ledger").await.lag, bridge.group("mirror").await.lag), (3, 5));
    for push in ["typed", "shop"] {
        bridge.group_when(push, |group| group.lag == 0).await;
    }
    assert_eq!(
        (typed.posted(1).await.len(), relayed.order_ids(1).await),
        (3, vec!["held".into(), "old".into()])
    );
}

#[tokio::test]
async fn history_of_an_erased_entity_is_erased_before_it_is_stored() {
    let bridge = bridge_with([paid("A1")]).await;
    run(&mut bridge.cli(&["erase", "--entity=A1", "--yes"])).await.success();
    import_all(&bridge, [Body::payment("A1").set("/result/userInfo/userEmail", "marker@example.com")]).await;
    let events = streamed(&bridge, true).await;
    assert!(events[1].erased && events[1].history && !format!("{events:?}").contains("marker"));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_way_that_psql_copies_a_table_imports_and_a_jsonb_column_is_explained() {
    let (database, bridge) = (Postgres::shared().database(), Bridge::start().await);
    let compact = Body::example("payment-declined").set("/result/extendInfo", "é\\ \"a\",\n;\t|").to_string();
    database.sql(
        "CREATE TABLE old (body text, signature text, receive_time timestamptz DEFAULT '2026-03-01 10:00Z')",
    );
    for body in [compact, format!("{:#}", Body::example("refund").0)] {
        database
            .sql(&format!("INSERT INTO old VALUES ($b${body}$b$, '{}')", WAFFO_KEY.sign(body.as_bytes())));
    }
    let copy =
        |what: &str, how: &str| database.sql(&format!("\\copy (SELECT {what} FROM old) TO STDOUT {how}"));

    let respaced = copy("body::jsonb, signature", "CSV HEADER");
    let refused = import(&bridge, &respaced, &[]).await;
    assert!(
        refused.stderr.contains("line 3: its signature fails") && refused.stderr.contains("jsonb"),
        "{refused:?}"
    );
    for (what, how) in [
        ("*", ""),
        ("*", "CSV"),
        ("receive_time, signature, body", "CSV HEADER"),
        ("*", "(FORMAT csv, DELIMITER ';', FORCE_QUOTE *)"),
        ("row_to_json(old)", ""),
        ("convert_to(body, 'UTF8'), signature, receive_time", ""),
        ("convert_to(body, 'UTF8'), signature, receive_time", "CSV"),
    ] {
        let said = import(&bridge, copy(what, how), &["--dry-run"]).await.success();
        assert_eq!(said, "Would import: 2. Already there: 0. Refused: 0.", "{what} {how}");
    }
    assert!(import(&bridge, &respaced, &["--unsigned"]).await.success().starts_with("Imported: 2."));
    assert!(
        import(&bridge, copy("*", ""), &[]).await.success().starts_with("Imported: 0. Already there: 2.")
    );
}
