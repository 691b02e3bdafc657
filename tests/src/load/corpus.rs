//! Many distinct signed payments. Signing costs far more than receiving, so they are kept between runs.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use aws_lc_rs::digest::{SHA256, digest};
use tempfile::NamedTempFile;

use crate::body::Body;
use crate::key::Key;
use crate::setup::Setup;
use crate::waffo::WEBHOOK_PATH;

/// The length of every body.
pub const BODY_BYTES: usize = 1500;

/// Whole HTTP requests, ready to write to a socket.
pub struct Corpus {
    public_key: String,
    requests: Arc<[Vec<u8>]>,
}

impl Corpus {
    /// Reads `count` payments from `cache`, signing them first if they are not there.
    pub fn load(cache: &Path, count: usize) -> Result<Self> {
        // Named for a sample, so that a change to the bodies is never measured with the old ones.
        let sample = digest(&SHA256, payment(&Body::example("payment"), 0).as_bytes());
        let path = cache.join(format!("payments-{count}-{}.txt", hex::encode(&sample.as_ref()[..4])));
        if !path.exists() {
            fs::create_dir_all(cache)?;
            let mut file = NamedTempFile::new_in(cache)?;
            write_signed(BufWriter::new(&mut file), count)?;
            file.persist(&path)?;
        }
        let mut lines = BufReader::new(File::open(&path)?).lines();
        let public_key = lines.next().context("an empty corpus")??;
        let requests = lines.map(|line| request(&line?)).collect::<Result<_>>()?;
        Ok(Self { public_key, requests })
    }

    /// A bridge with default settings that trusts these signatures too.
    pub fn setup(&self) -> Setup {
        Setup::one_account()
            .file("corpus.pub", &self.public_key)
            .flag("--waffo-public-key", "corpus.pub")
            .also("--waffo-public-key", "waffo.pub")
    }

    pub fn count(&self) -> usize {
        self.requests.len()
    }

    pub(super) fn requests(&self) -> Arc<[Vec<u8>]> {
        Arc::clone(&self.requests)
    }
}

/// Waffo's ids rise with time and the merchant's are random, which is what the store's indexes feel.
fn payment(example: &Body, index: usize) -> String {
    let mut random = fastrand::Rng::with_seed(index as u64);
    example
        .clone()
        .set("/result/acquiringOrderId", format!("A20260301{index:012}"))
        .set("/result/paymentRequestId", format!("{:032x}", random.u128(..)))
        .set("/result/merchantOrderId", format!("{:032x}", random.u128(..)))
        .set("/result/userInfo/userId", format!("user-{}", random.u32(..1_000_000)))
        .remove("/result/addressInfo")
        .padded_to(BODY_BYTES)
        .to_string()
}

/// Writes the public key, and then a line of `SIGNATURE BODY` for each payment.
fn write_signed(mut file: impl Write, count: usize) -> Result<()> {
    let (key, example) = (Key::generate(), Body::example("payment"));
    let line = |&index: &usize| {
        let body = payment(&example, index);
        format!("{} {body}\n", key.sign(body.as_bytes()))
    };
    let indexes: Vec<_> = (0..count).collect();
    let share = count.div_ceil(thread::available_parallelism()?.get()).max(1);
    writeln!(file, "{}", key.public_base64())?;
    thread::scope(|scope| {
        let signers: Vec<_> = indexes
            .chunks(share)
            .map(|part| scope.spawn(|| part.iter().map(line).collect::<String>()))
            .collect();
        signers.into_iter().try_for_each(|signer| file.write_all(signer.join().expect("a signer").as_bytes()))
    })?;
    Ok(file.flush()?)
}

fn request(line: &str) -> Result<Vec<u8>> {
    let (signature, body) = line.split_once(' ').context("a damaged corpus")?;
    let length = body.len();
    Ok(format!(
        "POST {WEBHOOK_PATH} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n\
         X-SIGNATURE: {signature}\r\nContent-Length: {length}\r\n\r\n{body}"
    )
    .into_bytes())
}
