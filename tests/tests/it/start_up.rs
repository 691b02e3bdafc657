//! Flags and the config file, and each mistake that stops `serve` with its cause.

use std::net::TcpListener;

use waffo_tests::{Body, MERCHANT_KEY, Setup, WAFFO_KEY};

const CONFIG: &str = r#"
[accounts.shop]
waffo_public_keys = ["waffo.pub"]
merchant_ids = ["1000000001"]
merchant_private_key = "merchant.key"
"#;

#[tokio::test]
async fn a_config_saved_on_windows_reads_like_a_clean_one() {
    let bridge = Setup::bare().config(format!("\u{feff}{}", CONFIG.replace('\n', "\r\n"))).start().await;
    bridge.waffo().deliver(Body::example("payment")).await;
    assert_eq!(bridge.events().await[0].account, "shop");
}

#[tokio::test]
async fn a_configs_paths_start_from_its_own_folder() {
    let setup = Setup::bare()
        .without("--store")
        .file("waffo.pub", "not this one")
        .file("etc/waffo.pub", WAFFO_KEY.public_pem())
        .file("etc/merchant.key", MERCHANT_KEY.private_pem())
        .file("etc/bridge.toml", format!("store = \"shop.db\"\n{CONFIG}"))
        .flag("--config", "etc/bridge.toml");
    setup.start().await.waffo().deliver(Body::example("payment")).await;
    assert!(setup.folder().join("etc/shop.db").exists());
}

#[tokio::test]
async fn a_flag_overrides_the_config() {
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = busy.local_addr().unwrap().to_string();
    let setup = Setup::bare().config(format!("store = \"unused.db\"\nwebhook_addr = \"{addr}\"\n{CONFIG}"));
    setup.clone().without("--webhook-addr").fail_to_start().await.assert_error(&[&addr]);
    setup.start().await.waffo().deliver(Body::example("payment")).await;
    assert!(!setup.folder().join("unused.db").exists());
}

#[tokio::test]
async fn a_misspelt_config_key_is_named() {
    let top_level = Setup::bare().config(format!("webhok_addr = \"127.0.0.1:0\"\n{CONFIG}"));
    top_level.fail_to_start().await.assert_error(&["webhok_addr"]);
    let in_an_account = Setup::bare().config(format!("{CONFIG}pth = \"/hooks\"\n"));
    in_an_account.fail_to_start().await.assert_error(&["pth"]);
}

#[tokio::test]
async fn a_missing_config_is_named() {
    Setup::bare().flag("--config", "absent.toml").fail_to_start().await.assert_error(&["absent.toml"]);
}

#[tokio::test]
async fn an_account_needs_each_of_its_parts() {
    for flag in ["--waffo-public-key", "--merchant-private-key", "--merchant-id"] {
        Setup::one_account().without(flag).fail_to_start().await.assert_error(&[flag]);
    }
    for (key, value) in [("merchant_ids", r#"["1000000001"]"#), ("waffo_public_keys", r#"["waffo.pub"]"#)] {
        Setup::bare().config(CONFIG.replace(value, "[]")).fail_to_start().await.assert_error(&["shop", key]);
    }
}

#[tokio::test]
async fn a_busy_port_is_named() {
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let addr = busy.local_addr().unwrap().to_string();
    for flag in ["--webhook-addr", "--grpc-addr", "--admin-addr"] {
        Setup::one_account().flag(flag, &addr).fail_to_start().await.assert_error(&[&addr, "in use"]);
    }
}

#[tokio::test]
async fn a_store_in_use_is_named_and_its_owner_is_unharmed() {
    let bridge = Setup::one_account().sqlite().start().await;
    bridge.setup.fail_to_start().await.assert_error(&["events.db", "in use"]);
    bridge.waffo().deliver(Body::example("payment")).await;
    assert_eq!(bridge.events().await.len(), 1);
}

#[tokio::test]
async fn a_file_that_is_not_a_store_is_named_and_left_alone() {
    let notes = "Not a database, but somebody's only copy.\n".repeat(100);
    let setup = Setup::one_account().file("notes.txt", &notes).store("notes.txt");
    setup.fail_to_start().await.assert_error(&["notes.txt"]);
    assert_eq!(std::fs::read_to_string(setup.folder().join("notes.txt")).unwrap(), notes);
}

#[tokio::test]
async fn without_tokens_grpc_and_the_admin_listener_serve_loopback_only() {
    for flag in ["--grpc-addr", "--admin-addr"] {
        Setup::one_account().flag(flag, "0.0.0.0:0").fail_to_start().await.assert_error(&["loopback"]);
    }
}
