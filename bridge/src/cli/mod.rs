//! The command line. Commands that talk to a running bridge are thin fronts on its gRPC API.

mod arguments;
mod audit;
mod backup;
mod body_file;
mod client;
mod consent;
mod damage;
mod decode;
mod deliveries;
mod demo;
mod dismiss;
mod drift;
mod entities;
mod erase;
mod events;
mod export;
mod groups;
mod import;
mod init;
mod logging;
mod new_secret;
mod output;
mod paging;
mod reconcile;
mod refused;
mod resend;
mod restore;
mod retention;
mod serve;
mod sign_replies;
mod simulate;
mod stop;
mod tail;
mod timeline;
mod token;
mod verify;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing::level_filters::LevelFilter;

/// The status that a shell gives a program that a closed pipe has stopped.
const CUT_SHORT: u8 = 141;

/// Verifies and stores Waffo's webhooks, and streams them to your services as typed protobuf.
#[derive(Parser)]
#[command(name = "waffo-bridge", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a throwaway bridge handle a short story; needs no set-up
    Demo(demo::Demo),
    /// Write a commented config, a secret path and the first tokens
    Init(init::Init),
    /// Take webhooks and serve events
    Serve(serve::Serve),
    /// Print each body in a file as the event that it would become, offline
    Decode(decode::Decode),
    /// Print events as they arrive
    Tail(tail::Tail),
    /// Send signed, realistic Waffo traffic to a bridge or to your own endpoint
    Simulate(simulate::Simulate),
    /// Show what is true now of one payment, refund, subscription or other entity
    Get(entities::Get),
    /// List entities by their present state
    Entities(entities::Entities),
    /// List stored events, or show one
    Events(events::Events),
    /// Show everything linked to an id, with each receipt and delivery
    Timeline(timeline::Timeline),
    /// Write each movement of money as CSV, xlsx or JSON Lines, or all that is held about a user
    Export(export::Export),
    /// Bring in the webhooks that your old system stored, as history
    Import(import::Import),
    /// List and manage consumer groups and pushes
    Groups(groups::Groups),
    /// List what groups did with events, or show one delivery
    Deliveries(deliveries::Deliveries),
    /// Have deliveries tried again
    Resend(resend::Resend),
    /// Give up on exhausted deliveries, so that retention need not wait for them
    Dismiss(dismiss::Dismiss),
    /// Report what traffic holds that the schemas do not
    Drift(drift::DriftReport),
    /// Recover what webhooks missed, through Waffo's inquiry API
    Reconcile(reconcile::Reconcile),
    /// List the requests that intake refused, or admit them after fixing the config
    Refused(refused::Refused),
    /// Create, list and revoke bearer tokens
    Token(token::Tokens),
    /// Sign the two reply bodies, so that the bridge can run without your private key
    SignReplies(sign_replies::SignReplies),
    /// Make a secret for a push to sign with
    NewSecret(new_secret::NewSecret),
    /// Remove an entity's or a user's personal and secret values for good
    Erase(erase::Erase),
    /// Show what a retention policy would remove today, and what holds it back
    Retention(retention::Retention),
    /// List what operators changed
    Audit(audit::Audit),
    /// Copy a SQLite store to a file, or into PostgreSQL
    Backup(backup::Backup),
    /// Check every event and entity of a store or a backup, running or not
    Verify(verify::Verify),
    /// List damaged events, or have readers pass over one
    Damage(damage::Damage),
    /// Put a backup in the place of a stopped SQLite store, or into an empty PostgreSQL database
    Restore(restore::Restore),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// Whether stopping at a line that cannot be printed may leave work undone, or a secret or a verdict unseen.
    fn has_effects(&self) -> bool {
        matches!(
            self,
            Self::Simulate(_)
                | Self::Resend(_)
                | Self::Dismiss(_)
                | Self::Retention(_)
                | Self::Reconcile(_)
                | Self::Token(_)
                | Self::Erase(_)
                | Self::Damage(_)
                | Self::Export(_)
                | Self::Restore(_)
                | Self::Import(_)
                | Self::Refused(_)
                | Self::Drift(_)
        )
    }

    async fn run(self) -> anyhow::Result<ExitCode> {
        // These may open a store themselves, and so upgrade it, which shows its progress.
        if matches!(self, Self::Backup(_) | Self::Restore(_) | Self::Token(_)) {
            logging::start(LevelFilter::INFO);
        }
        match self {
            Self::Demo(command) => command.run().await?,
            Self::Init(command) => command.run().await?,
            Self::Serve(command) => command.run().await?,
            Self::Decode(command) => command.run()?,
            Self::Tail(command) => command.run().await?,
            Self::Simulate(command) => command.run().await?,
            Self::Get(command) => command.run().await?,
            Self::Entities(command) => command.run().await?,
            Self::Events(command) => command.run().await?,
            Self::Timeline(command) => command.run().await?,
            Self::Export(command) => command.run().await?,
            Self::Import(command) => command.run().await?,
            Self::NewSecret(command) => command.run()?,
            Self::Groups(command) => command.run().await?,
            Self::Deliveries(command) => command.run().await?,
            Self::Resend(command) => command.run().await?,
            Self::Dismiss(command) => command.run().await?,
            Self::Retention(command) => command.run().await?,
            Self::Drift(command) => return command.run().await,
            Self::Reconcile(command) => command.run().await?,
            Self::Refused(command) => command.run().await?,
            Self::Token(command) => command.run().await?,
            Self::SignReplies(command) => command.run()?,
            Self::Erase(command) => command.run().await?,
            Self::Audit(command) => command.run().await?,
            Self::Backup(command) => command.run().await?,
            Self::Verify(command) => command.run().await?,
            Self::Damage(command) => command.run().await?,
            Self::Restore(command) => command.run().await?,
            Self::Completions { shell } => {
                // The generator panics on a closed pipe, so it writes to memory.
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "waffo-bridge", &mut script);
                std::io::stdout().write_all(&script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Compose writes an empty variable for one that is not set.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty =
        |flag: &clap::Arg| flag.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    command
        .mut_args(|flag| if is_empty(&flag) { flag.env(None) } else { flag })
        .mut_subcommands(without_empty_variables)
}

pub fn main() -> ExitCode {
    let matches = without_empty_variables(Cli::command()).get_matches();
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    let on_closed_pipe = if command.has_effects() { CUT_SHORT.into() } else { ExitCode::SUCCESS };
    run(command).unwrap_or_else(|error| {
        // The reader, such as `head`, has all that it wants.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return on_closed_pipe;
        }
        let message = client::explain(&error).unwrap_or_else(|| format!("{error:#}"));
        let _ = writeln!(std::io::stderr(), "error: {}", output::printable(&message));
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(command.run());
    // A thread that waits on a hung database must not keep the process alive.
    runtime.shutdown_background();
    outcome
}
