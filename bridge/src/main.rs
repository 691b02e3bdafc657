//! The `waffo-bridge` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    waffo_bridge::cli::main()
}
