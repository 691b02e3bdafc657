//! The conformance suite: the cases of `clients/conformance`, run against each client.
//!
//! A client's `check` script builds its runner, but for Rust's, which Cargo builds. Then:
//! `cargo test --workspace --test it clients::go -- --ignored`.

mod amounts;
mod credentials;
mod examples;
mod groups;
mod impostor;
mod program;
mod rust_asking;
mod scenario;
mod values;

use std::fs;

use serde::de::DeserializeOwned;
use waffo_tests::repository;

fn cases<T: DeserializeOwned>(file: &str) -> T {
    let text = fs::read_to_string(repository().join("clients/conformance").join(file));
    toml::from_str(&text.expect("a file of cases")).expect("well-formed cases")
}

/// A module for each client, with a test for each scenario.
macro_rules! suite {
    (clients: { $($client:ident: $runner:expr, $installer:literal;)* } scenarios: $scenarios:tt) => {
        $(suite!(@client $client, $runner, $installer, $scenarios);)*
        suite!(@complete $scenarios);
    };
    (@client $client:ident, $runner:expr, $installer:literal, [$($scenario:ident,)*]) => {
        mod $client {
            /// Packaging may rebuild the files that the runner is made of.
            static BUILD: tokio::sync::RwLock<()> = tokio::sync::RwLock::const_new(());

            #[tokio::test]
            #[ignore = "needs the language's tools"]
            async fn installs_and_runs_its_example() {
                let _rebuilding = BUILD.write().await;
                super::examples::install_and_run($installer).await;
            }

            #[tokio::test]
            #[ignore = "needs the client's runner, and time"]
            async fn reads_the_same_values() {
                let _built = BUILD.read().await;
                super::values::check($runner).await;
            }

            #[tokio::test]
            #[ignore = "needs the client's runner, and time"]
            async fn presents_its_certificate_and_token() {
                let _built = BUILD.read().await;
                super::credentials::check($runner).await;
            }

            $(
                #[tokio::test]
                #[ignore = "needs the client's runner, and time"]
                async fn $scenario() {
                    let _built = BUILD.read().await;
                    super::scenario::play($runner, stringify!($scenario)).await;
                }
            )*
        }
    };
    (@complete [$($scenario:ident,)*]) => {
        #[test]
        fn every_scenario_is_a_test() {
            let mut tests = vec![$(stringify!($scenario)),*];
            tests.sort_unstable();
            assert_eq!(scenario::all().into_keys().collect::<Vec<_>>(), tests);
        }
    };
}

suite! {
    clients: {
        go: "go/conformance/run", "go/conformance/install-and-run-example";
        java: "java/conformance/run", "java/conformance/install-and-run-example";
        python: "python/conformance/run", "python/conformance/install-and-run-example";
        python_asyncio: "python/conformance/run-asyncio", "python/conformance/install-from-git-and-run-example";
        rust: env!("CARGO_BIN_EXE_rust-client-under-test"), "rust/conformance/install-and-run-example";
        typescript: "typescript/conformance/run", "typescript/conformance/install-and-run-example";
    }
    scenarios: [
        subscribe_misses_nothing_across_a_crash,
        subscribe_outlives_a_graceful_restart,
        subscribe_from_latest_skips_nothing_while_it_reconnects,
        subscribe_resumes_from_a_saved_cursor,
        subscribe_replaces_a_silent_connection,
        subscribe_stops_at_a_cursor_from_another_log,
        subscribe_from_latest_skips_nothing_after_a_restore,
        subscribe_from_latest_stops_at_a_place_that_a_restore_lost,
        subscribe_stops_at_a_cursor_whose_next_event_has_expired,
        subscribe_outlasts_what_answers_in_the_bridges_place,
        consume_outlasts_what_answers_in_the_bridges_place,
        a_wait_takes_no_strangers_not_found_for_an_answer,
        a_damaged_event_is_an_error,
        a_misspelt_kind_is_an_error,
        consume_stops_at_a_group_with_other_filters,
        consume_misses_nothing_across_a_crash,
        consume_from_latest_skips_nothing_when_a_restore_loses_its_group,
        consume_keeps_any_other_start_after_a_restore,
        consume_replaces_a_silent_connection,
        a_failing_handler_gets_the_event_again,
        a_slow_handler_keeps_its_delivery,
        a_stuck_handler_loses_its_delivery,
        a_delivery_that_lapses_while_it_waits_is_not_run,
        a_delivery_that_lapses_while_the_client_is_frozen_is_not_run,
        concurrency_is_used_and_bounded,
        concurrency_stays_bounded_across_a_reconnect,
        a_redelivery_waits_for_the_handler_of_its_key,
        shutdown_finishes_what_it_holds_and_takes_no_more,
        shutdown_needs_no_bridge,
        shutdown_fails_if_a_handler_outlasts_the_drain,
        shutdown_fails_if_the_bridge_goes_silent,
        subscribe_filters_by_status,
        consume_filters_by_status,
        catching_up_ends_with_the_last_cursor,
        catching_up_takes_no_broken_connection_for_the_end,
        get_gives_the_entity_or_none,
        get_fails_for_an_entity_that_has_expired,
        a_wait_that_runs_out_gives_what_is_there,
        a_wait_outlasts_the_heartbeat_timeout,
        a_wait_survives_a_restart,
        a_wait_replaces_a_silent_connection,
        a_wait_that_ends_with_no_bridge_is_an_error,
        list_reads_every_page_and_gives_the_cursor_to_subscribe_from,
        an_empty_list_has_a_cursor,
    ]
}
