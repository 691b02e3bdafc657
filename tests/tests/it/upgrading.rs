//! The migration of a large store from format 1: it can be killed anywhere, shared, and watched.
//!
//! What the upgraded store answers is the subject of `released_stores`.

use std::collections::BTreeSet;
use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use rusqlite::Connection;
use serde_json::Value;
use waffo_bridge::log::{self, Seq};
use waffo_tests::{Database, Postgres, Setup, cli, repository, run};

use crate::fixtures::{setup_on, with_store};

const EVENTS: i64 = 8_000;
/// Repeats the released store's first nine events.
const GROW: &str = "
    WITH RECURSIVE numbers (n) AS (SELECT 11 UNION ALL SELECT n + 1 FROM numbers WHERE n < 8000)
    INSERT INTO events SELECT n, n, received_at + n, size, account, kind, id, content, entity, entity_key,
        ordering_key, n, flags, status_term, status, current_status, changed_periods, order_currency, signature, body
    FROM numbers JOIN events ON seq = n % 9 + 1";
/// The tables that a bridge leaves alone once it is ready.
const STILL_TABLES: [&str; 9] = [
    "events",
    "bodies",
    "moved_bodies",
    "entities",
    "repeats",
    "consumer_groups",
    "nack_reasons",
    "tokens",
    "audit",
];

/// A large store in format 1.
struct OldStore {
    setup: Setup,
    database: Option<Database>,
}

fn released(file: &str) -> Vec<u8> {
    fs::read(repository().join("tests/released/0.1.0").join(file)).unwrap()
}

impl OldStore {
    fn on_sqlite() -> Self {
        let setup = Setup::one_account().sqlite().file("events.db", released("store.db"));
        Connection::open(setup.folder().join("events.db")).unwrap().execute_batch(GROW).unwrap();
        Self { setup, database: None }
    }

    fn on_postgres() -> Self {
        let database = Postgres::shared().database();
        database.sql(&String::from_utf8(released("store.sql")).unwrap());
        database.sql(&format!("SET search_path = waffo_bridge; {GROW}"));
        Self { setup: setup_on(&database), database: Some(database) }
    }

    /// The rows of a query, as text. On SQLite this looks at a copy, so that the bridge finds what a kill left.
    fn rows(&self, query: &str) -> Vec<String> {
        if let Some(database) = &self.database {
            return database
                .sql(&format!("SET search_path = waffo_bridge; {query}"))
                .lines()
                .map(Into::into)
                .collect();
        }
        let copy = tempfile::tempdir().unwrap();
        for file in ["events.db", "events.db-wal"] {
            let _ = fs::copy(self.setup.folder().join(file), copy.path().join(file));
        }
        let store = Connection::open(copy.path().join("events.db")).unwrap();
        let mut statement = store.prepare(query).unwrap();
        let text = |row: &rusqlite::Row| {
            let value = |column| match row.get_ref_unwrap(column) {
                rusqlite::types::ValueRef::Integer(number) => number.to_string(),
                rusqlite::types::ValueRef::Text(text) => String::from_utf8_lossy(text).into_owned(),
                other => hex::encode(other.as_bytes().unwrap_or_default()),
            };
            Ok(Vec::from_iter((0..row.as_ref().column_count()).map(value)).join("|"))
        };
        statement.query_map([], text).unwrap().map(Result::unwrap).collect()
    }

    /// Each table's name with each of its columns, in order, and each index's name.
    fn shape(&self) -> Vec<String> {
        let mut shape = self.rows(if self.database.is_some() {
            "SELECT table_name, ordinal_position, column_name, (is_nullable = 'NO')::int, (data_type = 'bigint')::int
             FROM information_schema.columns WHERE table_schema = 'waffo_bridge'
             UNION ALL SELECT tablename, 0, indexname, 0, 0 FROM pg_indexes
             WHERE schemaname = 'waffo_bridge' AND indexdef NOT LIKE 'CREATE UNIQUE%'"
        } else {
            "SELECT t.name, cid + 1, c.name, c.\"notnull\" OR pk > 0, c.type = 'INTEGER'
             FROM sqlite_schema AS t, pragma_table_info(t.name) AS c WHERE t.type = 'table'
             UNION ALL SELECT tbl_name, 0, name, 0, 0 FROM sqlite_schema WHERE type = 'index' AND sql IS NOT NULL"
        });
        shape.sort();
        shape
    }

    async fn upgrade(&self) {
        self.setup.start().await.process.terminate().await.success();
    }

    async fn assert_is_as(&self, other: &Self) {
        assert_eq!(self.shape(), other.shape());
        for table in STILL_TABLES {
            let all = format!("SELECT * FROM {table} ORDER BY 1, 2");
            assert!(self.rows(&all) == other.rows(&all), "{table} differs");
        }
        with_store(&self.setup, |sql| {
            let mut after = Seq::START;
            while let Some(page) = log::check_page(sql, after).unwrap() {
                assert_eq!(page.damaged, []);
                after = page.through;
            }
            assert_eq!(after, Seq(EVENTS));
        })
        .await;
    }
}

/// Kills each start a random while after a line of its log, until one has finished the upgrade.
async fn kill_again_and_again(store: &OldStore) {
    let (mut random, mut reached, mut stopped_at) = (fastrand::Rng::with_seed(1), 0, BTreeSet::new());
    let mut compactions = 0;
    for round in 0.. {
        let mut process = store.setup.spawn();
        let is_time = |line: &str| {
            let line: Value = serde_json::from_str(line).unwrap();
            match line["message"].as_str().unwrap() {
                "upgrading events" => line["done"].as_i64() > Some(reached),
                "compacting the store" => compactions < 3,
                "upgraded the store" | "ready" => true,
                _ => round < 3,
            }
        };
        let line: Value = serde_json::from_str(&process.logged(is_time).await).unwrap();
        tokio::time::sleep(Duration::from_millis(random.u64(..100).pow(2) / 100)).await;
        let log = process.kill().await.stderr;
        if log.contains("upgraded the store") || log.contains("ready") {
            break;
        }
        reached = line["done"].as_i64().unwrap_or(reached);
        compactions += usize::from(log.contains("compacting"));

        // 0.1.0 will not start on format 2, and one that is running can neither read nor write the log.
        let format = store.rows("SELECT MAX(version) FROM waffo_bridge_migrations");
        let has_old_log = store.shape().contains(&"events|20|body|1|0".to_owned());
        assert_eq!(format == ["1"], has_old_log);
        if !has_old_log {
            stopped_at.extend(store.rows("SELECT step, done FROM waffo_bridge_migration_progress"));
        }
    }
    assert!(stopped_at.len() >= 3, "it was stopped only at {stopped_at:?}");
}

#[tokio::test]
async fn on_sqlite_it_survives_being_killed_and_ends_smaller() {
    let (killed, undisturbed) = (OldStore::on_sqlite(), OldStore::on_sqlite());
    let size = || fs::metadata(killed.setup.folder().join("events.db")).unwrap().len();
    let before = size();
    kill_again_and_again(&killed).await;
    join_all([killed.upgrade(), undisturbed.upgrade()]).await;
    killed.assert_is_as(&undisturbed).await;
    assert_eq!(killed.rows("SELECT * FROM pragma_integrity_check, pragma_auto_vacuum"), ["ok|2"]);
    assert!(size() < before * 2 / 3, "{before} bytes became {}", size());
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_it_survives_being_killed_and_replicas_can_start_together() {
    let (killed, shared, undisturbed) =
        (OldStore::on_postgres(), OldStore::on_postgres(), OldStore::on_postgres());
    kill_again_and_again(&killed).await;
    join_all([&killed, &undisturbed, &shared, &shared, &shared].map(OldStore::upgrade)).await;
    killed.assert_is_as(&undisturbed).await;
    shared.assert_is_as(&undisturbed).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn both_databases_end_with_the_same_tables_columns_and_indexes() {
    let database = Postgres::shared().database();
    let on_postgres = OldStore { setup: setup_on(&database), database: Some(database) };
    let on_sqlite = OldStore { setup: Setup::one_account().sqlite(), database: None };
    join_all([on_postgres.upgrade(), on_sqlite.upgrade()]).await;
    assert_eq!(on_sqlite.shape(), on_postgres.shape());
    assert!(on_sqlite.shape().contains(&"bodies|2|packed|1|0".to_owned()));
}

#[tokio::test]
async fn a_backup_keeps_format_1_and_restoring_it_shows_the_upgrade() {
    let OldStore { setup, .. } = OldStore::on_sqlite();
    let command = async |args: &[&str]| run(cli(args).current_dir(setup.folder())).await;
    command(&["backup", "--store", "events.db", "copy.db"]).await.success();
    let restored = command(&["restore", "--store", "restored.db", "copy.db"]).await;
    assert!(restored.stderr.contains(r#""done":3000,"total":8000"#), "{}", restored.stderr);
    assert!(restored.success().contains("8000 events"));

    // A polite signal stops it too. What is left is of no format, so it is not copied.
    let mut process = setup.spawn();
    process.logged(|line| line.contains(r#""done":2000"#)).await;
    process.terminate().await.success();
    command(&["backup", "--store", "events.db", "half.db"])
        .await
        .assert_error(&["half-way through an upgrade"]);
}
