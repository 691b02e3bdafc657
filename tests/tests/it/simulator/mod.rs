//! `simulate`: what it sends, and how it judges the replies.

mod judging;
mod options;
mod stories;

use serde_json::Value;
use waffo_tests::{Body, MERCHANT_KEY, Output, Setup, WAFFO_KEY, cli, run};

/// The names that `--list` prints.
pub async fn story_names() -> Vec<String> {
    let table = run(&mut cli(&["simulate", "--list"])).await.success();
    table.lines().skip(1).filter_map(|row| row.split_whitespace().next()).map(str::to_owned).collect()
}

/// The bodies of `simulate --print ARGUMENTS`.
pub async fn printed(arguments: &str) -> Vec<Body> {
    let lines = run(cli(&["simulate", "--print"]).args(arguments.split(' '))).await.success();
    lines.lines().map(|line| Body(serde_json::from_str(line).expect("a body on each line"))).collect()
}

fn json(bodies: Vec<Body>) -> Vec<Value> {
    bodies.into_iter().map(|body| body.0).collect()
}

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
