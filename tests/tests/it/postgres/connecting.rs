//! The URL: its TLS modes, and its password, which is never shown.

use waffo_tests::{Authority, POSTGRES_PASSWORD, Postgres, Setup, cli, run};

use crate::fixtures::{paid, setup_on};

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_sslmode_checks_what_it_says() {
    let database = Postgres::start("").database();
    let (server, ours) = (&database.server, Authority::generate());
    let setup =
        setup_on(&database).file("ours.pem", ours.root()).file("theirs.pem", Authority::generate().root());
    let with = |host: &str, query: &str| {
        let url = database.url().replace("127.0.0.1", host);
        setup.clone().store(&format!("{url}?hostaddr=127.0.0.1&{query}"))
    };
    for mode in ["require", "verify-ca&sslrootcert=ours.pem", "verify-full&sslrootcert=ours.pem"] {
        with("db.test", &format!("sslmode={mode}")).fail_to_start().await.assert_error(&["TLS"]);
    }

    // From here on the server admits nothing but TLS, so a bridge that starts has used it.
    let (certificate, key) = ours.issue_for(&["db.test"]);
    server.write("server.crt", &certificate);
    server.write("server.key", &key);
    server.authenticate_by("hostssl", "scram-sha-256");
    database.sql("ALTER SYSTEM SET ssl = on");
    server.stop();
    server.resume();
    for (host, query) in [
        ("other.test", ""),
        ("other.test", "sslmode=require"),
        ("other.test", "sslmode=verify-ca&sslrootcert=ours.pem"),
        ("db.test", "sslmode=verify-full&sslrootcert=ours.pem&channel_binding=require"),
    ] {
        with(host, query).start().await.waffo().deliver(paid("A1")).await;
    }
    for (host, query, cause) in [
        ("db.test", "sslmode=disable", "no encryption"),
        ("db.test", "sslmode=require&sslrootcert=theirs.pem", "certificate"),
        ("db.test", "sslmode=verify-ca&sslrootcert=theirs.pem", "certificate"),
        ("db.test", "sslmode=verify-full", "certificate"),
        ("other.test", "sslmode=verify-full&sslrootcert=ours.pem", "not valid for name"),
        ("db.test", "sslmode=verify-full&sslrootcert=absent.pem", "absent.pem"),
        ("db.test", "sslmode=verify", "sslmode"),
    ] {
        with(host, query).fail_to_start().await.assert_error(&[cause]);
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_password_is_in_no_log_and_no_error() {
    let database = Postgres::shared().database();
    let (setup, url, addr) =
        (setup_on(&database).flag("--log-level", "trace"), database.url(), database.server.addr);
    let mut bridge = setup.start().await;
    bridge.waffo().deliver(paid("A1")).await;
    let mut outputs = vec![bridge.process.terminate().await];

    let secret = POSTGRES_PASSWORD;
    for (store, cause) in [
        (url.replace(secret, &format!("{secret}x")), "password authentication failed"),
        (url.replace(secret, &format!("{secret}/?#{secret}")), "password authentication failed"),
        (url.replace(secret, &format!("x@{secret}")), "%40"),
        (format!("postgres://{addr}/shop?user=bridge&password=x@{secret}"), "%40"),
        (format!("{url}_absent"), "does not exist"),
        (format!("{url}?pasword={secret}"), "pasword"),
        (format!("postgres://bridge:{secret}/shop"), "port"),
        (url.replace("postgres:", "postgress:"), "postgres://"),
        (format!("host=127.0.0.1 password={secret}"), "postgres://"),
    ] {
        let output = setup.clone().store(&store).fail_to_start().await;
        output.assert_error(&[cause]);
        outputs.push(output);
    }
    outputs.push(Setup::bare().config(format!("store = \"{url}")).fail_to_start().await);
    outputs.push(run(cli(&["serve", "--help"]).env("WAFFO_BRIDGE_STORE", &url)).await);
    outputs.push(run(cli(&["backup", "copy.db", "--store", &url]).current_dir(setup.folder())).await);
    for output in outputs {
        assert!(!format!("{output:?}").contains(secret), "{output:#?}");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_password_may_come_from_pgpassword() {
    let database = Postgres::shared().database();
    let setup = setup_on(&database).store(&database.url().replace(&format!(":{POSTGRES_PASSWORD}"), ""));
    setup.variable("PGPASSWORD", POSTGRES_PASSWORD).start().await.waffo().deliver(paid("A1")).await;
}
