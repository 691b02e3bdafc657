//! TLS settings from PEM files.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;

use crate::config::TlsConfig;
use crate::text_file;

pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(aws_lc_rs::default_provider())
}

/// The certificates in `file`, or the system's if there is none.
pub fn roots(file: Option<&Path>) -> anyhow::Result<RootCertStore> {
    let certificates = match file {
        Some(file) => certificates(file)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    ensure!(!roots.is_empty(), "there is no usable root certificate");
    Ok(roots)
}

pub fn certificates(file: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let certificates: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(text_file::read(file)?.as_bytes()).collect();
    certificates
        .ok()
        .filter(|all| !all.is_empty())
        .with_context(|| format!("{} holds no PEM certificate", file.display()))
}

/// What a listener needs to speak TLS. Relative paths start from `folder`, and the first protocol is preferred.
pub fn acceptor(files: &TlsConfig, folder: &Path, protocols: &[&str]) -> anyhow::Result<TlsAcceptor> {
    let (cert, key) = (folder.join(&files.cert), folder.join(&files.key));
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    let builder = match &files.client_roots {
        Some(file) => {
            let roots = roots(Some(&folder.join(file)))?.into();
            let verifier = WebPkiClientVerifier::builder_with_provider(roots, provider()).build()?;
            builder.with_client_cert_verifier(verifier)
        }
        None => builder.with_no_client_auth(),
    };
    // The parser's error can quote the file.
    let private = PrivateKeyDer::from_pem_slice(text_file::read(&key)?.as_bytes()).ok();
    let private =
        private.with_context(|| format!("{} holds no unencrypted PEM private key", key.display()))?;
    let mut config = (builder.with_single_cert(certificates(&cert)?, private))
        .with_context(|| format!("cannot use {} as the key of {}", key.display(), cert.display()))?;
    config.alpn_protocols = protocols.iter().map(|protocol| protocol.as_bytes().to_vec()).collect();
    Ok(Arc::new(config).into())
}
