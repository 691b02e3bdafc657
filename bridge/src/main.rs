//! The `waffo-bridge` command.

use std::process::ExitCode;

// Decoding makes many small allocations, and intake frees them on another thread.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    waffo_bridge::cli::main()
}
