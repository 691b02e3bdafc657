//! `simulate`: what it sends, how it judges the replies, and what it answers.

mod facts;
mod inquiries;
mod judging;
mod options;
mod stories;

use waffo_tests::{MERCHANT_KEY, Output, Setup, WAFFO_KEY, cli, run};

/// A folder with the keys that [`simulate`] uses.
fn with_keys(setup: &Setup) -> Setup {
    (setup.clone())
        .file("waffo-private.pem", WAFFO_KEY.private_pem())
        .file("merchant.pub", MERCHANT_KEY.public_base64())
}

/// Posts to `url`, checks the replies' signatures, and retries at once.
async fn simulate(setup: &Setup, url: &str, arguments: &str) -> Output {
    let mut command = cli(&["simulate", "--url", url, "--merchant-public-key=merchant.pub"]);
    if !arguments.contains("--speed") {
        command.arg("--speed=100000000");
    }
    run(command.args(arguments.split(' ')).current_dir(with_keys(setup).folder())).await
}
