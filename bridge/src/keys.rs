//! RSA keys as people paste them, and Waffo's signature scheme: PKCS#1 v1.5 with SHA-256, in Base64.

use std::path::{Path, PathBuf};

use anyhow::Context;
use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::signature::{KeyPair, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256, RSA_PKCS1_SHA256};
use aws_lc_rs::{digest, rand, rsa};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Why some text is not the key that was wanted. No variant quotes the text.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum KeyError {
    #[error("it is empty")]
    Empty,
    #[error("it is neither PEM nor one line of Base64")]
    NotBase64,
    #[error("it holds several PEM blocks; give each key a file of its own")]
    SeveralBlocks,
    #[error("it is a certificate; take the key out with `openssl x509 -pubkey -noout`")]
    Certificate,
    #[error("it is encrypted; decrypt it with `openssl pkcs8 -topk8 -nocrypt`")]
    Encrypted,
    #[error("it is a private key, where a public key belongs")]
    PrivateForPublic,
    #[error("it is a public key, where a private key belongs")]
    PublicForPrivate,
    #[error("it is not a whole RSA key of 2048 to 8192 bits")]
    NotRsa,
}

/// A key that checks signatures.
#[derive(Debug)]
pub struct PublicKey {
    parsed: ParsedPublicKey,
    fingerprint: String,
}

impl PublicKey {
    pub fn parse(text: &[u8]) -> Result<Self, KeyError> {
        let der = unwrap_der(text)?;
        match rsa::PublicKey::from_der(&der) {
            Ok(key) => Self::new(&key),
            Err(_) if key_pair(&der).is_some() => Err(KeyError::PrivateForPublic),
            Err(_) => Err(KeyError::NotRsa),
        }
    }

    fn new(key: &rsa::PublicKey) -> Result<Self, KeyError> {
        // The library takes a shorter key here, and would then fail every signature.
        if !(256..=1024).contains(&key.modulus_len()) {
            return Err(KeyError::NotRsa);
        }
        let spki = key.as_der().map_err(|_| KeyError::NotRsa)?;
        Ok(Self {
            parsed: ParsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key).map_err(|_| KeyError::NotRsa)?,
            fingerprint: hex::encode(&digest::digest(&digest::SHA256, spki.as_ref()).as_ref()[..8]),
        })
    }

    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        self.parsed.verify_sig(message, signature).is_ok()
    }

    /// The first 16 hex digits of the SHA-256 of the key's DER form.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }
}

/// A key that makes signatures.
pub struct PrivateKey(rsa::KeyPair);

impl PrivateKey {
    pub fn parse(text: &[u8]) -> Result<Self, KeyError> {
        let der = unwrap_der(text)?;
        match key_pair(&der) {
            Some(pair) => Ok(Self(pair)),
            None if rsa::PublicKey::from_der(&der).is_ok() => Err(KeyError::PublicForPrivate),
            None => Err(KeyError::NotRsa),
        }
    }

    pub fn generate() -> anyhow::Result<Self> {
        Ok(Self(rsa::KeyPair::generate(rsa::KeySize::Rsa2048).context("cannot generate an RSA key")?))
    }

    pub fn public_key(&self) -> Result<PublicKey, KeyError> {
        PublicKey::new(self.0.public_key())
    }

    /// The private key and the public key.
    pub fn to_pem_pair(&self) -> anyhow::Result<[String; 2]> {
        let armour = |label: &str, der: &[u8]| {
            let lines: Vec<String> = der.chunks(48).map(|line| STANDARD.encode(line)).collect();
            format!("-----BEGIN {label} KEY-----\n{}\n-----END {label} KEY-----\n", lines.join("\n"))
        };
        Ok([
            armour("PRIVATE", self.0.as_der()?.as_ref()),
            armour("PUBLIC", self.0.public_key().as_der()?.as_ref()),
        ])
    }

    /// The value of `X-SIGNATURE` for `message`.
    pub fn sign(&self, message: &[u8]) -> anyhow::Result<String> {
        let mut signature = vec![0; self.0.public_modulus_len()];
        self.0
            .sign(&RSA_PKCS1_SHA256, &rand::SystemRandom::new(), message, &mut signature)
            .context("cannot sign with this key")?;
        Ok(STANDARD.encode(signature))
    }
}

/// Where a key comes from: a file, or the text itself, as an environment variable holds it.
#[derive(Clone)]
pub enum KeySource {
    File(PathBuf),
    Text(String),
}

impl KeySource {
    /// Reads `value` as a key if it looks like one, so that a key never reaches an error as a file name.
    pub fn new(value: &str, folder: &Path) -> Self {
        let path = folder.join(value);
        // Base64 has no dots or hyphens, and a long path nearly always has one.
        let pasted = value.contains("-----") || (value.len() > 100 && !value.contains(['.', '-']));
        // An empty value is text, since as a file name it would be `folder` itself.
        if value.is_empty() || (pasted && !path.exists()) {
            Self::Text(value.to_owned())
        } else {
            Self::File(path)
        }
    }

    pub fn load<K>(&self, role: &str, parse: fn(&[u8]) -> Result<K, KeyError>) -> anyhow::Result<K> {
        match self {
            Self::Text(text) => {
                parse(text.as_bytes()).with_context(|| format!("cannot use the {role} given as text"))
            }
            Self::File(path) => {
                let failure = || format!("cannot use the {role} in {}", path.display());
                parse(&std::fs::read(path).with_context(failure)?).with_context(failure)
            }
        }
    }
}

fn key_pair(der: &[u8]) -> Option<rsa::KeyPair> {
    rsa::KeyPair::from_pkcs8(der).or_else(|_| rsa::KeyPair::from_der(der)).ok()
}

/// Strips what pasting adds. A PEM parser would refuse most of it, such as armour and key on one line.
fn unwrap_der(text: &[u8]) -> Result<Vec<u8>, KeyError> {
    let text = encoding_rs::UTF_8.decode(text).0.replace("\\n", "\n").replace("\\r", "\n");
    let parts: Vec<&str> = text.trim().trim_matches(['"', '\'']).split("-----").collect();
    let base64 = match parts[..] {
        [bare] => bare,
        [_, label, _, _, _] if label.contains("CERTIFICATE") => return Err(KeyError::Certificate),
        [_, label, body, _, _] if label.contains("ENCRYPTED") || body.contains("Proc-Type:") => {
            return Err(KeyError::Encrypted);
        }
        [_, _, body, _, _] => body,
        _ if parts.len() >= 9 => return Err(KeyError::SeveralBlocks),
        _ => return Err(KeyError::NotBase64),
    };
    let base64: String = base64.split_whitespace().collect();
    if base64.is_empty() {
        return Err(KeyError::Empty);
    }
    STANDARD.decode(base64).map_err(|_| KeyError::NotBase64)
}
