//! Connects a command to a running bridge.

use std::time::Duration;

use anyhow::{Context, anyhow};
use tonic::transport::{Channel, Endpoint};
use waffo_proto::bridge::v1::admin_service_client::AdminServiceClient;
use waffo_proto::bridge::v1::event_service_client::EventServiceClient;

use crate::config::DEFAULT_GRPC_ADDR;

/// Fits the largest event with its raw body.
const RECEIVE_LIMIT: usize = 64 << 20;

pub type Admin = AdminServiceClient<Channel>;

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The bridge's gRPC address
    #[arg(long, global = true, env = "WAFFO_BRIDGE_GRPC_ADDR", value_name = "HOST:PORT", default_value = DEFAULT_GRPC_ADDR)]
    grpc_addr: String,
}

impl Connection {
    pub fn to(grpc_addr: impl ToString) -> Self {
        Self { grpc_addr: grpc_addr.to_string() }
    }

    pub async fn events(&self) -> anyhow::Result<EventServiceClient<Channel>> {
        Ok(EventServiceClient::new(self.channel().await?).max_decoding_message_size(RECEIVE_LIMIT))
    }

    pub async fn admin(&self) -> anyhow::Result<Admin> {
        Ok(AdminServiceClient::new(self.channel().await?).max_decoding_message_size(RECEIVE_LIMIT))
    }

    async fn channel(&self) -> anyhow::Result<Channel> {
        let addr = &self.grpc_addr;
        let url = if addr.contains("://") { addr.clone() } else { format!("http://{addr}") };
        let endpoint =
            Endpoint::from_shared(url).with_context(|| format!("{addr} is not a HOST:PORT address"))?;
        let endpoint = endpoint
            .connect_timeout(Duration::from_secs(10))
            .http2_keep_alive_interval(Duration::from_secs(30));
        endpoint.connect().await.map_err(|error| {
            let cause = anyhow::Error::new(error);
            anyhow!(
                "cannot reach a bridge at {addr}: {}. Is it running, and is --grpc-addr right?",
                cause.root_cause()
            )
        })
    }
}
