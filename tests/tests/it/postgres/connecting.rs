//! The URL: its TLS modes, and its password, which is never shown.

use waffo_tests::{Authority, Database, POSTGRES_PASSWORD, Postgres, Setup, cli, run};

use crate::fixtures::{paid, setup_on};

/// From here on the server admits nothing but TLS over TCP, so a bridge that starts has used it.
fn demand_tls(database: &Database, authority: &Authority) {
    let (server, (certificate, key)) = (&database.server, authority.issue_for(&["db.test"]));
    server.write("server.crt", &certificate);
    server.write("server.key", &key);
    server.authenticate_by("hostssl", "scram-sha-256");
    database.sql("ALTER SYSTEM SET ssl = on");
    server.stop();
    server.resume();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_sslmode_checks_what_it_says() {
    let database = Postgres::start("").database();
    let ours = Authority::generate();
    let setup =
        setup_on(&database).file("ours.pem", ours.root()).file("theirs.pem", Authority::generate().root());
    let with = |host: &str, query: &str| {
        let url = database.url().replace("127.0.0.1", host);
        setup.clone().store(&format!("{url}?hostaddr=127.0.0.1&{query}"))
    };
    for mode in ["require", "verify-ca&sslrootcert=ours.pem", "verify-full&sslrootcert=ours.pem"] {
        with("db.test", &format!("sslmode={mode}")).fail_to_start().await.assert_error(&["TLS"]);
    }

    demand_tls(&database, &ours);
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
async fn nothing_goes_in_clear_text_where_libpq_would_refuse() {
    let database = Postgres::shared().database();
    let setup = setup_on(&database).file("roots.pem", Authority::generate().root());
    let setup = setup.variable("SSL_CERT_FILE", "roots.pem");
    for query in ["sslrootcert=system", "ssl%6Dode=require", "requiressl=1", "ssl=true"] {
        let setup = setup.clone().store(&format!("{}?{query}", database.url()));
        setup.fail_to_start().await.assert_error(&["does not support TLS"]);
    }
    for (name, value, cause) in [
        ("PGSSLMODE", "require", "does not support TLS"),
        ("PGSSLROOTCERT", "system", "does not support TLS"),
        ("PGREQUIRESSL", "1", "does not support TLS"),
        ("PGCHANNELBINDING", "require", "channel binding"),
        ("PGGSSENCMODE", "require", "PGGSSENCMODE"),
    ] {
        setup.clone().variable(name, value).fail_to_start().await.assert_error(&[cause]);
    }
    // The URL has the last word, and a Unix socket needs no TLS.
    for url in [format!("{}?sslmode=disable", database.url()), database.socket_url()] {
        setup
            .clone()
            .store(&url)
            .variable("PGSSLMODE", "require")
            .start()
            .await
            .waffo()
            .deliver(paid("A1"))
            .await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_environment_and_the_home_folder_set_what_is_checked() {
    let (database, ours) =
        (Postgres::start("ssl_max_protocol_version = 'TLSv1.2'").database(), Authority::generate());
    demand_tls(&database, &ours);
    let theirs = Authority::generate().root();
    let setup = (setup_on(&database).file("ours.pem", ours.root()).file("theirs.pem", &theirs))
        .file("home/.postgresql/root.crt", &theirs)
        .file("empty.crl", ours.revocation_list(false))
        .file("revoked.crl", ours.revocation_list(true));
    let with = |host: &str, variables: &str| {
        let url = database.url().replace("127.0.0.1", host) + "?hostaddr=127.0.0.1";
        let variables = variables.split(' ').map(|variable| variable.split_once('=').unwrap());
        variables.fold(setup.clone().store(&url), |setup, (name, value)| setup.variable(name, value))
    };
    for (host, variables) in [
        ("db.test", "PGSSLROOTCERT=system SSL_CERT_FILE=ours.pem"),
        ("other.test", "PGSSLMODE=verify-ca PGSSLROOTCERT=ours.pem PGSSLCRL=empty.crl HOME=home"),
    ] {
        with(host, variables).start().await.waffo().deliver(paid("A1")).await;
    }
    for (host, variables, cause) in [
        ("other.test", "PGSSLROOTCERT=system SSL_CERT_FILE=ours.pem", "not valid for name"),
        ("db.test", "PGSSLROOTCERT=system SSL_CERT_FILE=theirs.pem", "certificate"),
        ("db.test", "PGSSLROOTCERT=system PGSSLMODE=require", "verify-full"),
        ("db.test", "PGSSLMODE=require HOME=home", "certificate"),
        ("other.test", "PGSSLMODE=verify-ca PGSSLROOTCERT=ours.pem PGSSLCRL=revoked.crl", "Revoked"),
        ("db.test", "PGSSLMODE=require PGSSLMINPROTOCOLVERSION=TLSv1.3", "ProtocolVersion"),
    ] {
        with(host, variables).fail_to_start().await.assert_error(&[cause]);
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
