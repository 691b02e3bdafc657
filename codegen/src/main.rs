//! `cargo codegen [--check | --compare OPENAPI.json]`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Parser;
use waffo_codegen::{Model, Sources, committed, compare};

/// Writes the .proto files, their number lock and the field reference from the JSON Schemas.
#[derive(Parser)]
#[command(bin_name = "cargo codegen")]
struct Args {
    /// Write nothing; print what is stale and fail if anything is
    #[arg(long)]
    check: bool,
    /// Write nothing; list how the schemas differ from Waffo's OpenAPI document, and fail if they lack a field
    #[arg(long, value_name = "OPENAPI.json", conflicts_with = "check")]
    compare: Option<PathBuf>,
    /// The workspace to work on [default: the one that cargo ran this from]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
}

fn main() -> ExitCode {
    run(Args::parse()).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run(args: Args) -> anyhow::Result<ExitCode> {
    let root = args.root.unwrap_or_else(|| {
        // Asked at run time first, because copies of a workspace may share one compiled binary.
        let manifest = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or(env!("CARGO_MANIFEST_DIR").into());
        PathBuf::from(manifest).join("..")
    });
    if let Some(document) = &args.compare {
        return compare_with(document, &root);
    }
    let changes = committed::changes(&root)?;
    if changes.is_empty() {
        println!("Generated files are up to date.");
    } else if args.check {
        changes.iter().for_each(|change| print!("{}", change.diff()));
        eprintln!("error: generated files are stale; run `cargo codegen` and commit the result");
        return Ok(ExitCode::FAILURE);
    }
    for change in &changes {
        change.apply(&root)?;
        println!("{} {}", if change.new.is_some() { "wrote" } else { "removed" }, change.path);
    }
    Ok(ExitCode::SUCCESS)
}

fn compare_with(document: &Path, root: &Path) -> anyhow::Result<ExitCode> {
    let model = Model::read(&Sources::load(&root.join("schemas"))?)?;
    let report = compare::with_openapi(&model, document)?;
    print!("{report}");
    let lacking = report.lacking();
    anyhow::ensure!(
        lacking == 0,
        "the schemas lack {lacking} of the document's fields (see docs/schemas.md)"
    );
    Ok(ExitCode::SUCCESS)
}
