//! Connects a command to a running bridge, with its token and over TLS if asked.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint, Identity};
use tonic::{Code, Status};
use waffo_proto::bridge::v1::admin_service_client::AdminServiceClient;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;

use crate::config::DEFAULT_GRPC_ADDR;
use crate::{http_client, text_file, tls};

/// What `init` calls the operator's token.
pub const ADMIN_TOKEN_FILE: &str = "admin.token";
/// Fits the largest event with its raw body.
const RECEIVE_LIMIT: usize = 64 << 20;

type Transport = InterceptedService<Channel, Bearer>;
pub type Admin = AdminServiceClient<Transport>;

// There is no flag for the token itself, since other users can read a command line.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The bridge's gRPC address; start it with https:// for TLS with the system's roots
    #[arg(long, global = true, env = "WAFFO_BRIDGE_GRPC_ADDR", value_name = "HOST:PORT", default_value = DEFAULT_GRPC_ADDR)]
    grpc_addr: String,
    /// The file that holds the token [default: the variable WAFFO_BRIDGE_TOKEN, else ./admin.token on loopback]
    #[arg(long, global = true, env = "WAFFO_BRIDGE_TOKEN_FILE", value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Use TLS, and trust the certificates in this PEM file
    #[arg(long, global = true, env = "WAFFO_BRIDGE_TLS_ROOTS", value_name = "FILE")]
    tls_roots: Option<PathBuf>,
    /// A client certificate to present
    #[arg(long, global = true, env = "WAFFO_BRIDGE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, global = true, env = "WAFFO_BRIDGE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    #[arg(hide_env_values = true)]
    tls_key: Option<PathBuf>,
    #[arg(skip)]
    tokenless: bool,
}

#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: tonic::Request<()>) -> Result<tonic::Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

impl Connection {
    /// To a bridge that has no tokens, whatever the environment holds.
    pub fn to(grpc_addr: impl ToString) -> Self {
        Self { grpc_addr: grpc_addr.to_string(), tokenless: true, ..Self::default() }
    }

    pub async fn events(&self) -> anyhow::Result<EventServiceClient<Transport>> {
        Ok(EventServiceClient::new(self.transport().await?).max_decoding_message_size(RECEIVE_LIMIT))
    }

    pub async fn admin(&self) -> anyhow::Result<Admin> {
        Ok(AdminServiceClient::new(self.transport().await?).max_decoding_message_size(RECEIVE_LIMIT))
    }

    async fn transport(&self) -> anyhow::Result<Transport> {
        let addr = &self.grpc_addr;
        let (scheme, authority) = addr.split_once("://").unwrap_or(("", addr));
        let secure = scheme == "https" || self.tls_roots.is_some() || self.tls_cert.is_some();
        let url = format!("{}://{authority}", if secure { "https" } else { "http" });
        let mut endpoint =
            Endpoint::from_shared(url).with_context(|| format!("{addr} is not a HOST:PORT address"))?;
        if secure {
            endpoint = endpoint.tls_config(self.tls()?)?;
        }

        let local = endpoint.uri().host().is_some_and(http_client::is_loopback);
        let bearer = self.bearer(local)?;
        ensure!(
            bearer.0.is_none() || secure || local || scheme == "http",
            "the token would cross the network in the clear; use https://{authority} or --tls-roots, or http://{authority} to allow it"
        );
        let endpoint = endpoint
            .connect_timeout(Duration::from_secs(10))
            .http2_keep_alive_interval(Duration::from_secs(30));
        let channel = endpoint.connect().await.map_err(|error| {
            let cause = anyhow::Error::new(error);
            anyhow!(
                "cannot reach a bridge at {addr}: {}. Is it running, and is --grpc-addr right?",
                cause.root_cause()
            )
        })?;
        Ok(InterceptedService::new(channel, bearer))
    }

    fn tls(&self) -> anyhow::Result<ClientTlsConfig> {
        let config = ClientTlsConfig::new().trust_anchors(tls::roots(self.tls_roots.as_deref())?.roots);
        Ok(match (&self.tls_cert, &self.tls_key) {
            (Some(cert), Some(key)) => {
                config.identity(Identity::from_pem(text_file::read(cert)?, text_file::read(key)?))
            }
            _ => config,
        })
    }

    fn bearer(&self, local: bool) -> anyhow::Result<Bearer> {
        let beside_us = Path::new(ADMIN_TOKEN_FILE);
        let token = match (&self.token_file, std::env::var("WAFFO_BRIDGE_TOKEN")) {
            _ if self.tokenless => return Ok(Bearer(None)),
            (Some(file), _) => text_file::read(file)?,
            (None, Ok(token)) if !token.is_empty() => token,
            _ if local && beside_us.exists() => text_file::read(beside_us)?,
            _ => return Ok(Bearer(None)),
        };
        let mut header: AsciiMetadataValue =
            format!("Bearer {}", token.trim()).parse().context("that is not a token")?;
        header.set_sensitive(true);
        Ok(Bearer(Some(header)))
    }
}

/// A failed call's message, with the flags that most likely cure it.
pub fn explain(status: &Status) -> String {
    let message = status.message();
    // A status that the bridge sent has no source.
    if status.source().is_some() {
        format!(
            "the connection failed: {message}. Is the bridge still running, and is --grpc-addr its gRPC port? \
             If it has TLS, give --tls-roots, and --tls-cert and --tls-key if it asks for a certificate"
        )
    } else if status.code() == Code::Unauthenticated {
        format!(
            "{message}; give --token-file, set WAFFO_BRIDGE_TOKEN, or run this where {ADMIN_TOKEN_FILE} is"
        )
    } else {
        message.to_owned()
    }
}
