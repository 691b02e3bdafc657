//! No command opens, or quietly makes, another store than the one that was meant.

use std::fs;

use waffo_tests::{Bridge, Postgres, Setup, account_config, cli, run};

use crate::fixtures::{deliver_all, files_in, paid, setup_on};

const ANOTHER_LOG: &str = "0123456789abcdef";

async fn log_id(bridge: &Bridge) -> String {
    deliver_all(bridge, [paid("A1")]).await;
    bridge.events().await[0].cursor[..16].to_owned()
}

#[tokio::test]
async fn a_bridge_says_which_line_ties_it_to_its_store() {
    let mut first = Bridge::start().await;
    let id = log_id(&first).await;
    let line = format!("log_id = \"{id}\"");
    first.logged("created a new, empty store", &[("line", &line)]).await;
    first.process.terminate().await.success();

    let mut second = first.setup.start().await;
    second.logged("log_id is not set", &[("line", &line)]).await;
    assert!(!second.process.terminate().await.stderr.contains("created a new"));

    let setup = first.setup.clone();
    let other = setup.clone().variable("WAFFO_BRIDGE_LOG_ID", ANOTHER_LOG);
    other.fail_to_start().await.assert_error(&[&id, ANOTHER_LOG]);
    setup.clone().flag("--log-id", &id[1..]).fail_to_start().await.assert_error(&["16 hexadecimal digits"]);
    let mut tied = other.flag("--log-id", &id).start().await;
    assert!(!tied.process.terminate().await.stderr.contains("log_id"));
}

#[tokio::test]
async fn with_the_config_from_init_no_command_takes_another_store_or_makes_one() {
    let setup = Setup::bare().without("--store");
    let command = async |args: &[&str]| run(cli(args).current_dir(setup.folder())).await;
    fs::create_dir(setup.folder().join("volume")).unwrap();
    command(&["init", "--store=volume/events.db"]).await.success();
    command(&["init", "other"]).await.success();
    let written = fs::read_to_string(setup.folder().join("waffo-bridge.toml")).unwrap();
    let top = written.split("[accounts.").next().unwrap();
    let setup = setup.clone().config(format!("{top}{}", account_config("shop", "waffo.pub")));
    setup.start().await.process.terminate().await.success();

    let other = fs::read(setup.folder().join("other/waffo-bridge.db")).unwrap();
    let volume = setup.folder().join("volume");
    for (contents, cause) in
        [(None, "missing or empty"), (Some(vec![]), "missing or empty"), (Some(other), "another")]
    {
        fs::remove_dir_all(&volume).unwrap();
        fs::create_dir(&volume).unwrap();
        contents.inspect(|bytes| fs::write(volume.join("events.db"), bytes).unwrap());
        let before = files_in(&volume);
        setup.fail_to_start().await.assert_error(&["events.db", cause, "log_id"]);
        command(&["token", "bootstrap", "me", "--config=bridge.toml"]).await.assert_error(&[cause]);
        command(&["backup", "copy.db", "--config=bridge.toml"]).await.assert_error(&["events.db"]);
        assert!(files_in(&volume) == before && !setup.folder().join("copy.db").exists());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_empty_database_is_left_empty() {
    let database = Postgres::shared().database();
    let before = database.dump();
    let setup = setup_on(&database).flag("--log-id", ANOTHER_LOG);
    setup.fail_to_start().await.assert_error(&["missing or empty", ANOTHER_LOG]);
    assert!(database.dump() == before);
}

#[tokio::test]
async fn a_slip_in_the_stores_name_makes_no_file_whichever_way_it_comes() {
    for (slip, cause) in [
        ("host=db user=x", "connection string"),
        ("${DATABASE_URL}", "not expanded"),
        ("events.db\r", "line break"),
        ("events.db\n", "line break"),
    ] {
        let config = format!("store = {}\n{}", toml::Value::from(slip), account_config("shop", "waffo.pub"));
        let setup = Setup::one_account().without("--store").file("slip.toml", &config);
        let before = files_in(setup.folder());
        setup.clone().store(slip).fail_to_start().await.assert_error(&[cause]);
        setup.clone().variable("WAFFO_BRIDGE_STORE", slip).fail_to_start().await.assert_error(&[cause]);
        let commands: [&[&str]; 4] =
            [&["token", "bootstrap", "me"], &["backup", "a.db"], &["restore", "a.db"], &["init"]];
        for args in commands {
            let mut command = cli(args);
            run(command.env("WAFFO_BRIDGE_STORE", slip).current_dir(setup.folder()))
                .await
                .assert_error(&[cause]);
        }
        for args in commands[..3].iter().chain([&&["serve"][..]]) {
            run(cli(args).arg("--config=slip.toml").current_dir(setup.folder())).await.assert_error(&[cause]);
        }
        run(cli(&["backup", slip]).current_dir(setup.folder())).await.assert_error(&[cause]);
        assert!(files_in(setup.folder()) == before);
    }
}
