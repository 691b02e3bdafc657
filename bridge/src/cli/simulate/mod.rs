//! `simulate`: signed Waffo traffic for a bridge, or for an endpoint of your own.

mod inquiries;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use tokio::task::JoinSet;

use super::arguments;
use super::body_file::BodyFile;
use super::output::{self, printable, say};
use crate::keys::{PrivateKey, PublicKey};
use crate::private_file;
use crate::simulator::MERCHANT_ID;
use crate::simulator::inquiries::InquiryApi;
use crate::simulator::mischief::{Fate, Mischief};
use crate::simulator::overrides::Override;
use crate::simulator::sender::{Attempt, Sender};
use crate::simulator::story::{Change, Library};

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
    /// In place of stories, sign and post this file as it is, or each of its bodies; - for standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["stories", "overrides", "print", "times"])]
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
    /// Check the signature of each reply and inquiry with this key, and not only that there is one
    #[arg(long, value_name = "FILE")]
    merchant_public_key: Option<String>,
    /// How many times faster than Waffo to retry; at 3600, its 20 hours take 20 seconds
    #[arg(long, value_name = "N", default_value_t = 3600, value_parser = clap::value_parser!(u32).range(1..))]
    speed: u32,
    /// Also serve Waffo's inquiry API here, for all that was told, until stopped
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "print")]
    inquiry_addr: Option<String>,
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
        let Some(addr) = &self.inquiry_addr else { return self.play(&library, None).await?.verdict() };
        let (key, merchant) = self.keys()?;
        let api = Arc::new(InquiryApi::new(key, merchant)?);
        let url = inquiries::serve(api.clone(), addr).await?;
        // Undelivered events are reported as an error only at the end, so that inquiries can recover them
        // first.
        let tally = self.play(&library, Some(&api)).await?;
        inquiries::until_stopped(&url).await?;
        tally.verdict()
    }

    async fn play(&self, library: &Library, api: Option<&InquiryApi>) -> anyhow::Result<Tally> {
        let seed = self.seed.unwrap_or_else(|| fastrand::u64(..1_000_000_000));
        eprintln!("Seed {seed}.");
        // Two generators, so that a seed gives the same bodies with or without mischief.
        let (mut ids, mut luck) = (fastrand::Rng::with_seed(seed), fastrand::Rng::with_seed(!seed));
        if let Some(file) = &self.body {
            let bodies =
                Vec::from_iter(BodyFile::read(file)?.any_bodies()?.into_iter().map(|body| body.bytes));
            if let Some(api) = api {
                bodies.iter().for_each(|body| api.remember(body));
            }
            return self.send(std::iter::once(Ok(self.mischief.apply(bodies, &mut luck)))).await;
        }

        let named = self.stories.iter().map(|name| library.story(name)).collect::<Result<Vec<_>, _>>()?;
        let stories = if named.is_empty() { library.stories.iter().collect() } else { named };
        let fates = (0..self.times).flat_map(|_| &stories).map(|story| {
            let mut changes = library.tell(story, &self.merchant_id, &mut ids)?;
            for Change { body, .. } in &mut changes {
                self.overrides.iter().try_for_each(|change| change.apply(body))?;
                if let Some(api) = api {
                    api.remember(body.to_string().as_bytes());
                }
            }
            let bodies = Change::notifications(changes).map(|body| body.to_string().into_bytes());
            Ok(self.mischief.apply(bodies.collect(), &mut luck))
        });
        if self.print { print(fates).map(|()| Tally::default()) } else { self.send(fates).await }
    }

    /// First attempts go out in order. As with Waffo, a failure is retried while later events go ahead.
    async fn send(&self, fates: impl Iterator<Item = anyhow::Result<Fate>>) -> anyhow::Result<Tally> {
        let (key, merchant) = self.keys()?;
        let sender = Arc::new(Sender::new(self.url.clone(), key, merchant)?);
        let (mut tally, mut retries) = (Tally::default(), JoinSet::new());
        for fate in fates {
            let Fate { sent, dropped } = fate?;
            tally.sent += sent.len();
            tally.dropped += dropped.len();
            for body in sent {
                let label = label(&body);
                let first = sender.attempt(&body).await?;
                report(&label, 1, &first)?;
                if first.fault.is_some() {
                    let (sender, speed) = (sender.clone(), self.speed);
                    retries.spawn(async move {
                        sender
                            .retry(&body, speed, |number, attempt| _ = report(&label, number, attempt))
                            .await
                    });
                }
            }
            dropped.iter().try_for_each(|body| say!("{}", drop_notice(body)))?;
        }
        let outcomes = retries.join_all().await.into_iter().collect::<Result<Vec<bool>, _>>()?;
        tally.lost = outcomes.iter().filter(|delivered| !**delivered).count();
        say!("{tally}")?;
        Ok(tally)
    }

    /// The key that stands in for Waffo's, and the merchant's if there is one.
    fn keys(&self) -> anyhow::Result<(PrivateKey, Option<PublicKey>)> {
        let key = arguments::key(&self.signing_key, "signing key", PrivateKey::parse)
            .context("`waffo-bridge simulate --new-keys .` makes test keys")?;
        let load = |key| arguments::key(key, "merchant public key", PublicKey::parse);
        Ok((key, self.merchant_public_key.as_deref().map(load).transpose()?))
    }
}

#[derive(Default)]
struct Tally {
    sent: usize,
    /// Sent, and never delivered.
    lost: usize,
    dropped: usize,
}

impl Tally {
    fn verdict(&self) -> anyhow::Result<()> {
        ensure!(self.lost == 0, "Waffo would have given up on {}, after eight attempts each", self.lost);
        Ok(())
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Delivered {} of {}.", self.sent - self.lost, self.sent)?;
        if self.dropped > 0 {
            write!(formatter, " Dropped {}.", self.dropped)?;
        }
        Ok(())
    }
}

/// Standard output holds nothing but bodies.
fn print(fates: impl Iterator<Item = anyhow::Result<Fate>>) -> anyhow::Result<()> {
    for fate in fates {
        let Fate { sent, dropped } = fate?;
        sent.iter().try_for_each(|body| say!("{}", printable(&String::from_utf8_lossy(body))))?;
        dropped.iter().for_each(|body| eprintln!("{}", drop_notice(body)));
    }
    Ok(())
}

fn drop_notice(body: &[u8]) -> String {
    printable(&format!("{}: dropped", label(body)))
}

/// The body's kind, and its id and status if it has them.
fn label(body: &[u8]) -> String {
    let facts = waffo_schemas::facts(body);
    let id = facts.entity_id.as_ref().map(|id| id.value.as_str());
    Vec::from_iter([Some(facts.kind_name()), id, facts.stated_status()].into_iter().flatten()).join(" ")
}

fn report(label: &str, number: usize, attempt: &Attempt) -> std::io::Result<()> {
    // The likely cause of each status, if the endpoint is a bridge.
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
