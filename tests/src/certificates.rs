//! Throwaway certificates for loopback.

use std::net::SocketAddr;

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType, IsCa,
    KeyIdMethod, KeyPair, RevokedCertParams, date_time_ymd,
};
use tonic::transport::{Certificate, Channel, ClientTlsConfig, Endpoint, Identity};

use crate::setup::Setup;

/// Of every certificate that is issued, so that a list can revoke one without reading it.
const ISSUED_SERIAL: u64 = 7;

/// A root that issues certificates.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "A test root");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().expect("a key")).expect("a root"))
    }

    pub fn root(&self) -> String {
        self.0.pem()
    }

    /// A certificate and its key, in PEM, for a server on loopback or a client.
    pub fn issue(&self) -> (String, String) {
        self.issue_for(&["localhost", "127.0.0.1"])
    }

    pub fn issue_for(&self, names: &[&str]) -> (String, String) {
        let names: Vec<String> = names.iter().map(ToString::to_string).collect();
        let key = KeyPair::generate().expect("a key");
        let mut params = CertificateParams::new(names).expect("valid names");
        params.serial_number = Some(ISSUED_SERIAL.into());
        (params.signed_by(&key, &self.0).expect("a certificate").pem(), key.serialize_pem())
    }

    /// A revocation list in PEM, which names either all that this root issued or nothing.
    pub fn revocation_list(&self, revokes: bool) -> String {
        let (past, future) = (date_time_ymd(2020, 1, 1), date_time_ymd(4000, 1, 1));
        let revoked = RevokedCertParams {
            serial_number: ISSUED_SERIAL.into(),
            revocation_time: past,
            reason_code: None,
            invalidity_date: None,
        };
        let list = CertificateRevocationListParams {
            this_update: past,
            next_update: future,
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: Vec::from_iter(revokes.then_some(revoked)),
            key_identifier_method: KeyIdMethod::Sha256,
        };
        list.signed_by(&self.0).and_then(|list| list.pem()).expect("a revocation list")
    }

    pub fn https_client(&self) -> reqwest::Client {
        let root = reqwest::Certificate::from_pem(self.root().as_bytes()).expect("a root");
        reqwest::Client::builder().no_proxy().tls_certs_only([root]).build().expect("an HTTP client")
    }

    /// A gRPC channel that trusts this root. It connects at its first call.
    pub fn channel(&self, addr: SocketAddr, identity: Option<(String, String)>) -> Channel {
        let mut tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(self.root()));
        if let Some((cert, key)) = identity {
            tls = tls.identity(Identity::from_pem(cert, key));
        }
        let endpoint = Endpoint::from_shared(format!("https://{addr}")).expect("a valid URL");
        endpoint.tls_config(tls).expect("usable certificates").connect_lazy()
    }
}

impl Setup {
    /// Writes `root.pem`, and a certificate and key each for `server` and `client`.
    pub fn certificates(self, authority: &Authority) -> Self {
        ["server", "client"].into_iter().fold(self.file("root.pem", authority.root()), |setup, name| {
            let (cert, key) = authority.issue();
            setup.file(&format!("{name}.pem"), cert).file(&format!("{name}.key"), key)
        })
    }

    /// Has the `webhook`, `grpc` or `admin` listener use the server's certificate.
    pub fn tls(self, listener: &str) -> Self {
        self.flag(&format!("--{listener}-tls-cert"), "server.pem")
            .flag(&format!("--{listener}-tls-key"), "server.key")
    }
}
