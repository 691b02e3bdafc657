//! Asks the person before a command does what cannot be taken back.

use std::io::IsTerminal;

use anyhow::ensure;

// For a command that has a dry run.
#[derive(clap::Args)]
pub struct Consent {
    /// Only say what it would do
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    confirmation: Confirmation,
}

#[derive(clap::Args)]
pub struct Confirmation {
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

impl Consent {
    /// Whether somebody is there to read what would happen.
    pub fn wants_preview(&self) -> bool {
        self.dry_run || !self.confirmation.yes
    }

    /// False in a dry run. An error if the person declines.
    pub fn is_given(&self, question: &str) -> anyhow::Result<bool> {
        if !self.dry_run {
            self.confirmation.require(question)?;
        }
        Ok(!self.dry_run)
    }
}

impl Confirmation {
    /// Fails unless `--yes` was given, or a person at the terminal agrees.
    pub fn require(&self, question: &str) -> anyhow::Result<()> {
        if self.yes {
            return Ok(());
        }
        ensure!(std::io::stdin().is_terminal(), "nothing was changed; add --yes to go ahead");
        eprint!("{question} [y/N] ");
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
        Ok(())
    }
}
