//! Keys load as people paste them, and a wrong one is named at start-up.

use waffo_tests::{Body, MERCHANT_ID, MERCHANT_KEY, OTHER_KEY, Setup, WAFFO_KEY, cli, run};

/// The same key as it comes out of a portal, an editor, Windows and an environment file.
fn as_pasted(base64: &str, pem: &str) -> [String; 8] {
    [
        base64.to_owned(),
        format!("{base64}\n"),
        format!("\u{feff}{base64}\r\n"),
        pem.to_owned(),
        pem.trim_end().to_owned(),
        pem.replace('\n', "\r\n"),
        pem.replace('\n', "\\n"),
        format!("\n  {pem}\n\n"),
    ]
}

fn pasted_pairs() -> impl Iterator<Item = (String, String)> {
    let public = as_pasted(&WAFFO_KEY.public_base64(), &WAFFO_KEY.public_pem());
    public.into_iter().zip(as_pasted(&MERCHANT_KEY.private_base64(), &MERCHANT_KEY.private_pem()))
}

/// One delivery uses both keys: one to verify it, one to sign the reply.
async fn assert_keys_work(setup: Setup) {
    setup.start().await.waffo().deliver(Body::example("payment")).await;
}

#[tokio::test]
async fn keys_load_from_files_in_every_pasted_form() {
    for (public, private) in pasted_pairs() {
        assert_keys_work(Setup::one_account().file("waffo.pub", public).file("merchant.key", private)).await;
    }
}

#[tokio::test]
async fn keys_load_from_variables_in_every_pasted_form() {
    for (public, private) in pasted_pairs() {
        let setup = Setup::bare()
            .variable("WAFFO_BRIDGE_WAFFO_PUBLIC_KEY", public)
            .variable("WAFFO_BRIDGE_MERCHANT_PRIVATE_KEY", private)
            .variable("WAFFO_BRIDGE_MERCHANT_ID", MERCHANT_ID);
        assert_keys_work(setup).await;
    }
}

#[tokio::test]
async fn a_flag_may_hold_the_key_itself() {
    let setup = Setup::one_account()
        .flag("--waffo-public-key", WAFFO_KEY.public_base64())
        .flag("--merchant-private-key", MERCHANT_KEY.private_pem());
    assert_keys_work(setup).await;
}

#[tokio::test]
async fn during_a_rotation_either_key_signs_the_same_event() {
    let bridge = Setup::one_account().also("--waffo-public-key", "other.pub").start().await;
    bridge.waffo().deliver(Body::payment("A1")).await;
    bridge.waffo().signing_with(&OTHER_KEY).deliver(Body::payment("A1")).await;
    assert_eq!(bridge.events().await.len(), 1);
}

#[tokio::test]
async fn a_private_key_in_the_public_keys_place_is_named() {
    for text in [MERCHANT_KEY.private_base64(), MERCHANT_KEY.private_pem()] {
        let output = Setup::one_account().file("waffo.pub", text).fail_to_start().await;
        output.assert_error(&["waffo.pub", "private key"]);
    }
}

#[tokio::test]
async fn a_public_key_in_the_private_keys_place_is_named() {
    for text in [WAFFO_KEY.public_base64(), WAFFO_KEY.public_pem()] {
        let output = Setup::one_account().file("merchant.key", text).fail_to_start().await;
        output.assert_error(&["merchant.key", "public key"]);
    }
}

#[tokio::test]
async fn an_empty_key_file_is_named() {
    for (name, text) in [("waffo.pub", ""), ("waffo.pub", "\r\n"), ("merchant.key", "")] {
        Setup::one_account().file(name, text).fail_to_start().await.assert_error(&[name, "empty"]);
    }
    let unnamed = Setup::one_account().flag("--merchant-private-key", "");
    unnamed.fail_to_start().await.assert_error(&["merchant private key", "empty"]);
}

#[tokio::test]
async fn a_missing_or_truncated_key_file_is_named() {
    let missing = Setup::one_account().flag("--waffo-public-key", "absent.pem");
    missing.fail_to_start().await.assert_error(&["absent.pem"]);
    let truncated = Setup::one_account().file("waffo.pub", &WAFFO_KEY.public_base64()[..200]);
    truncated.fail_to_start().await.assert_error(&["waffo.pub"]);
}

#[tokio::test]
async fn an_error_never_repeats_a_private_key() {
    let key = MERCHANT_KEY.private_base64();
    let mistakes = [
        ("--waffo-public-key", key.clone()),
        ("--merchant-private-key", key[..1000].to_owned()),
        ("--merchant-private-key", key[100..].to_owned()),
        ("--merchant-private-key", format!("\"{key}\"!")),
    ];
    for (flag, text) in mistakes {
        let output = Setup::one_account().flag(flag, text).fail_to_start().await;
        output.assert_error(&["key"]);
        assert!(!output.stderr.contains(&key[600..620]), "{}", output.stderr);
    }
}

#[tokio::test]
async fn help_and_usage_errors_never_repeat_a_private_key() {
    let pem = MERCHANT_KEY.private_pem();
    let secret = pem.lines().nth(10).unwrap();
    let help = run(cli(&["serve", "--help"]).env("WAFFO_BRIDGE_MERCHANT_PRIVATE_KEY", &pem)).await.success();
    assert!(!help.contains(secret), "{help}");

    // As its own argument, a PEM key starts with dashes like a flag.
    let output = run(&mut cli(&["serve", "--merchant-private-key", &pem, "--no-such-flag"])).await;
    output.assert_error(&["--no-such-flag"]);
    assert!(!output.stderr.contains(secret), "{}", output.stderr);
}
