//! Reaching a bridge: its address, the token and TLS.

use std::net::IpAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tonic::codegen::http::uri::Authority;
use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
use tonic::{Request, Status};
use waffo_proto::bridge::v1::admin_service_client::AdminServiceClient;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;

use crate::backoff::Backoff;
use crate::error::{self, Error, Result};

/// Where a bridge with default settings listens.
pub const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";
/// Fits the largest event with its raw body.
const RECEIVE_LIMIT: usize = 64 << 20;
const CONNECT_TIME: Duration = Duration::from_secs(10);
/// Finds a dead connection under a call that has no heartbeats.
const PING_INTERVAL: Duration = Duration::from_secs(30);

pub type EventStub = EventServiceClient<InterceptedService<Channel, Bearer>>;
pub type AdminStub = AdminServiceClient<InterceptedService<Channel, Bearer>>;

/// How to reach a bridge. The default reaches one with default settings on this machine.
#[derive(Clone)]
pub struct Config {
    /// The bridge's gRPC listener, as host:port.
    pub address: String,
    /// Sent as a bearer token, unless it is empty.
    pub token: String,
    /// Turns TLS on.
    pub tls: Option<ClientTlsConfig>,
    /// Lets the token leave this machine without TLS.
    pub allow_cleartext_token: bool,
    /// The silence after which a connection is replaced.
    pub heartbeat_timeout: Duration,
    /// How long `get` and `list` keep trying after a failure. Streams never stop.
    pub retry_time: Duration,
    /// Hears of each failure that will be retried, and after how long. The default warns through `tracing`.
    pub on_retry: fn(&Error, Duration),
}

impl Default for Config {
    fn default() -> Self {
        Self {
            address: DEFAULT_ADDRESS.to_owned(),
            token: String::new(),
            tls: None,
            allow_cleartext_token: false,
            heartbeat_timeout: Duration::from_secs(45),
            retry_time: Duration::from_secs(10),
            on_retry: |error, wait| tracing::warn!(%error, ?wait, "reconnecting to the bridge"),
        }
    }
}

impl Config {
    /// Whether the address is on this machine.
    pub fn is_loopback(&self) -> bool {
        self.address.parse::<Authority>().is_ok_and(|address| {
            let ip = address.host().trim_matches(['[', ']']).parse::<IpAddr>();
            address.host() == "localhost" || ip.is_ok_and(|ip| ip.is_loopback())
        })
    }

    fn endpoint(&self) -> Result<Endpoint> {
        let malformed = || Error::Config(format!("{} is not a HOST:PORT address", self.address));
        let address: Authority = self.address.parse().map_err(|_| malformed())?;
        if address.host().is_empty() || (address.port().is_none() && address.host() != address) {
            return Err(malformed());
        }
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{address}")).map_err(|_| malformed())?;
        let endpoint = endpoint.connect_timeout(CONNECT_TIME).http2_keep_alive_interval(PING_INTERVAL);
        let Some(tls) = self.tls.clone() else { return Ok(endpoint) };
        let unusable = |cause| Error::Config(format!("cannot set up TLS: {}", error::root_cause(&cause)));
        endpoint.tls_config(tls).map_err(unusable)
    }

    fn bearer(&self) -> Result<Bearer> {
        // A token read from a file often comes with a line end or a byte order mark.
        let token = self.token.trim_start_matches('\u{feff}').trim();
        if token.is_empty() {
            return Ok(Bearer(None));
        }
        if self.tls.is_none() && !self.is_loopback() && !self.allow_cleartext_token {
            return Err(Error::CleartextToken { address: self.address.clone() });
        }
        let header = format!("Bearer {token}").parse::<AsciiMetadataValue>().ok();
        let mut header =
            header.filter(|_| token.bytes().all(|byte| byte.is_ascii_graphic())).ok_or_else(|| {
                Error::Config(
                    "the token holds a space, or a character that is not printable ASCII".to_owned(),
                )
            })?;
        header.set_sensitive(true);
        Ok(Bearer(Some(header)))
    }
}

/// Calls one bridge. Clone it freely. It needs no closing.
#[derive(Clone)]
pub struct Client {
    address: String,
    endpoint: Endpoint,
    bearer: Bearer,
    pub(crate) heartbeat_timeout: Duration,
    pub(crate) retry_time: Duration,
    on_retry: fn(&Error, Duration),
    /// For `get` and `list`. Each stream has a connection of its own, to drop when it goes silent.
    shared: Arc<Mutex<Option<Connection>>>,
}

impl Client {
    /// Checks the configuration. It does not connect.
    pub fn new(config: Config) -> Result<Self> {
        if config.heartbeat_timeout.is_zero() {
            return Err(Error::Config("heartbeat_timeout is zero".to_owned()));
        }
        let (endpoint, bearer) = (config.endpoint()?, config.bearer()?);
        let Config { address, heartbeat_timeout, retry_time, on_retry, .. } = config;
        Ok(Self {
            address,
            endpoint,
            bearer,
            heartbeat_timeout,
            retry_time,
            on_retry,
            shared: Arc::default(),
        })
    }

    /// Makes one attempt at a new connection, for the generated stubs.
    pub async fn connect(&self) -> Result<Connection> {
        let unreachable =
            |cause| Error::Unreachable { address: self.address.clone(), cause: error::root_cause(&cause) };
        let channel = self.in_time(async { self.endpoint.connect().await.map_err(unreachable) }).await?;
        Ok(Connection(InterceptedService::new(channel, self.bearer.clone())))
    }

    pub(crate) async fn shared_connection(&self) -> Result<Connection> {
        if let Some(connection) = self.shared().clone() {
            return Ok(connection);
        }
        let connection = self.connect().await?;
        Ok(self.shared().get_or_insert(connection).clone())
    }

    pub(crate) fn forget_shared_connection(&self) {
        *self.shared() = None;
    }

    fn shared(&self) -> MutexGuard<'_, Option<Connection>> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn backoff(&self) -> Backoff {
        Backoff::new(self.on_retry)
    }

    /// Only time spent in here counts as silence, so a slow caller is not taken for a dead bridge.
    pub(crate) async fn in_time<T, E: Into<Error>>(
        &self,
        answer: impl Future<Output = Result<T, E>>,
    ) -> Result<T> {
        let answer = tokio::time::timeout(self.heartbeat_timeout, answer).await;
        answer.map_err(|_| Error::Silent)?.map_err(Into::into)
    }
}

/// Gives stubs that send the token, and take any size of event. They retry nothing.
#[derive(Clone)]
pub struct Connection(InterceptedService<Channel, Bearer>);

impl Connection {
    pub fn events(&self) -> EventStub {
        EventServiceClient::new(self.0.clone()).max_decoding_message_size(RECEIVE_LIMIT)
    }

    pub fn admin(&self) -> AdminStub {
        AdminServiceClient::new(self.0.clone()).max_decoding_message_size(RECEIVE_LIMIT)
    }
}

#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(header) = &self.0 {
            request.metadata_mut().insert("authorization", header.clone());
        }
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(address: &str, token: &str) -> Config {
        Config { address: address.to_owned(), token: token.to_owned(), ..Config::default() }
    }

    #[test]
    fn a_token_leaves_this_machine_in_clear_text_only_when_allowed() {
        for address in ["localhost:1", "127.0.0.2:1", "[::1]:1"] {
            assert!(Client::new(config(address, "wbt_1")).is_ok(), "{address}");
        }
        for address in ["bridge.example:1", "localhost.example:1", "localhost:1@bridge.example:1"] {
            let remote = config(address, "wbt_1");
            assert!(matches!(Client::new(remote.clone()), Err(Error::CleartextToken { .. })), "{address}");
            assert!(Client::new(Config { allow_cleartext_token: true, ..remote.clone() }).is_ok());
            assert!(Client::new(Config { tls: Some(ClientTlsConfig::new()), ..remote }).is_ok());
            assert!(Client::new(config(address, "")).is_ok());
        }
    }

    #[test]
    fn a_mistake_is_found_before_any_connection() {
        for address in ["", ":1", "http://localhost:1", "localhost:port", "localhost:70000"] {
            assert!(matches!(Client::new(config(address, "")), Err(Error::Config(_))), "{address}");
        }
        for token in ["Bearer wbt_1", "wbt\n1", "wbt_é"] {
            assert!(matches!(Client::new(config(DEFAULT_ADDRESS, token)), Err(Error::Config(_))), "{token}");
        }
        assert_eq!(config(DEFAULT_ADDRESS, "\u{feff}wbt_1\r\n").bearer().unwrap().0.unwrap(), "Bearer wbt_1");
    }
}
