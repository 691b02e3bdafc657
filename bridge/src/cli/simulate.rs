//! `simulate`: signed Waffo traffic for a bridge, or for an endpoint of your own.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use tokio::task::JoinSet;

use super::arguments;
use super::decode::read_body;
use super::output::{self, printable, say};
use crate::keys::{PrivateKey, PublicKey};
use crate::private_file;
use crate::simulator::MERCHANT_ID;
use crate::simulator::mischief::Mischief;
use crate::simulator::overrides::Override;
use crate::simulator::sender::{Attempt, Sender};
use crate::simulator::story::Library;

#[derive(clap::Args)]
pub struct Simulate {
    /// The stories to tell [default: all]
    stories: Vec<String>,
    /// List the stories
    #[arg(long, exclusive = true)]
    list: bool,
    /// Write test key pairs for Waffo and the merchant into this folder, under the names that `init` expects
    #[arg(long, value_name = "FOLDER", exclusive = true)]
    new_keys: Option<PathBuf>,
    /// Sign and post this file as it is, or - for standard input, in place of stories
    #[arg(long, value_name = "FILE", conflicts_with_all = ["stories", "overrides", "print", "times", "Mischief"])]
    body: Option<PathBuf>,
    /// Write the bodies, one to a line, and send nothing
    #[arg(long)]
    print: bool,
    /// How many times to tell each story, with fresh ids
    #[arg(long, value_name = "N", default_value_t = 1)]
    times: u32,
    /// The same seed gives the same bodies [default: random]
    #[arg(long)]
    seed: Option<u64>,
    /// The merchant id in the bodies
    #[arg(long, value_name = "ID", default_value = MERCHANT_ID)]
    merchant_id: String,
    /// Set a value in every body: /result/FIELD=TEXT or /result/FIELD:=JSON (repeatable)
    #[arg(long = "set", value_name = "POINTER=VALUE")]
    overrides: Vec<Override>,
    /// The notify URL
    #[arg(long, default_value = "http://127.0.0.1:8080/webhooks/waffo")]
    url: reqwest::Url,
    /// The test key that stands in for Waffo's private key
    #[arg(long, value_name = "FILE", default_value = "waffo-private.pem")]
    signing_key: String,
    /// Check each reply's signature with this key, and not only that there is one
    #[arg(long, value_name = "FILE")]
    merchant_public_key: Option<String>,
    /// How many times faster than Waffo to retry; at 3600, its 20 hours take 20 seconds
    #[arg(long, value_name = "N", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
    speed: u32,
    #[command(flatten)]
    mischief: Mischief,
}

impl Simulate {
    pub async fn run(self) -> anyhow::Result<()> {
        let library = Library::built_in()?;
        if self.list {
            return output::print_table(
                ["STORY", "WHAT HAPPENS"],
                library.stories.into_iter().map(|story| [story.name, story.about]),
                "",
            );
        }
        if let Some(folder) = &self.new_keys {
            return write_keys(folder);
        }
        if let Some(file) = &self.body {
            return self.send(std::iter::once(read_body(file))).await;
        }
        self.tell_stories(&library).await
    }

    async fn tell_stories(&self, library: &Library) -> anyhow::Result<()> {
        let named = self.stories.iter().map(|name| library.story(name)).collect::<Result<Vec<_>, _>>()?;
        let stories = if named.is_empty() { library.stories.iter().collect() } else { named };
        let seed = self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000_000));
        eprintln!("Seed {seed}.");
        // Apart, so that mischief changes what becomes of the events and not what they are.
        let (mut ids, mut luck) = (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(!seed));
        let mut tell = |story| {
            let mut bodies = library.tell(story, &self.merchant_id, &mut ids)?;
            for body in &mut bodies {
                self.overrides.iter().try_for_each(|change| change.apply(body))?;
            }
            anyhow::Ok(self.mischief.apply(bodies, &mut luck))
        };
        let mut bodies = (0..self.times).flat_map(|_| &stories).flat_map(|story| match tell(story) {
            Ok(bodies) => bodies.iter().map(|body| Ok(body.to_string())).collect(),
            Err(error) => vec![Err(error)],
        });
        if self.print {
            return bodies.try_for_each(|body| Ok(say!("{}", printable(&body?))?));
        }
        self.send(bodies.map(|body| body.map(String::into_bytes))).await
    }

    /// First attempts go out in order. As with Waffo, a failure is retried while later events go ahead.
    async fn send(&self, bodies: impl Iterator<Item = anyhow::Result<Vec<u8>>>) -> anyhow::Result<()> {
        let sender = Arc::new(self.sender()?);
        let (mut sent, mut retries) = (0, JoinSet::new());
        for body in bodies {
            let body = body?;
            let label = label(&body);
            let first = sender.attempt(&body).await?;
            report(&label, 1, &first)?;
            sent += 1;
            if first.fault.is_some() {
                let (sender, speed) = (sender.clone(), self.speed);
                retries.spawn(async move {
                    sender.retry(&body, speed, |number, attempt| _ = report(&label, number, attempt)).await
                });
            }
        }
        let outcomes = retries.join_all().await.into_iter().collect::<Result<Vec<bool>, _>>()?;
        let lost = outcomes.iter().filter(|delivered| !**delivered).count();
        say!("Delivered {} of {sent}.", sent - lost)?;
        ensure!(lost == 0, "Waffo would have given up on {lost}, after eight attempts each");
        Ok(())
    }

    fn sender(&self) -> anyhow::Result<Sender> {
        let key = arguments::key(&self.signing_key, "signing key", PrivateKey::parse)
            .context("`waffo-bridge simulate --new-keys .` makes test keys")?;
        let load = |key| arguments::key(key, "merchant public key", PublicKey::parse);
        Sender::new(self.url.clone(), key, self.merchant_public_key.as_deref().map(load).transpose()?)
    }
}

/// The body's kind, and its id and status if it has them.
fn label(body: &[u8]) -> String {
    let facts = waffo_schemas::facts(body);
    let id = facts.entity_id.as_ref().map(|id| id.value.as_str());
    let status = facts.sub_status.as_deref().or(facts.status.as_deref());
    Vec::from_iter([Some(facts.kind_name()), id, status].into_iter().flatten()).join(" ")
}

fn report(label: &str, number: usize, attempt: &Attempt) -> std::io::Result<()> {
    // What a bridge means by each.
    let hint = match attempt.status {
        Some(401) => "; does it trust the public half of --signing-key?",
        Some(403) => "; is --merchant-id one of the account's?",
        Some(404) => "; is the path in --url the account's?",
        _ => "",
    };
    let line = match attempt.fault {
        None => format!("{label}: delivered on attempt {number}"),
        Some(fault) => format!("{label}: attempt {number} failed, since {fault} ({}){hint}", attempt.heard),
    };
    say!("{}", printable(&line))
}

fn write_keys(folder: &Path) -> anyhow::Result<()> {
    let files = ["waffo", "merchant"]
        .map(|owner| ["private", "public"].map(|half| folder.join(format!("{owner}-{half}.pem"))));
    if let Some(file) = files.iter().flatten().find(|file| file.exists()) {
        anyhow::bail!("{} already exists, and a key is never overwritten", file.display());
    }
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for pair in &files {
        for (file, pem) in pair.iter().zip(PrivateKey::generate()?.to_pem_pair()?) {
            private_file::write(file, &pem)?;
            say!("Wrote {}", file.display())?;
        }
    }
    Ok(())
}
