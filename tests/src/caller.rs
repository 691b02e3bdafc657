//! Calls any RPC by its name, with a token and in protobuf JSON, from the descriptors alone.

use futures_util::{StreamExt, stream};
use prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor};
use serde_json::{Value, json};
use tonic::client::Grpc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::transport::Channel;
use tonic::{Request, Status, Streaming};

use crate::bridge::Bridge;
use crate::descriptors::rpcs;
use crate::patience::soon;

/// One connection, and the token that it sends. An empty token is not sent.
#[derive(Clone)]
pub struct Caller {
    pub channel: Channel,
    pub token: String,
}

impl Bridge {
    pub async fn caller(&self, token: &str) -> Caller {
        Caller { channel: self.channel().await, token: token.to_owned() }
    }

    /// Makes the first token, `owner`, with every scope. From then on every call needs a token.
    pub async fn close(&self) -> Caller {
        let scopes = ["read", "consume", "personal", "secrets", "resend", "admin"];
        self.caller("").await.grant(json!({ "name": "owner", "scopes": scopes })).await
    }
}

impl Caller {
    pub fn with_no_token(channel: Channel) -> Self {
        Self { channel, token: String::new() }
    }

    /// Creates a token, and returns a caller that holds it.
    pub async fn grant(&self, token: Value) -> Self {
        let created = self.ask("CreateToken", json!({ "token": token })).await;
        Self { token: created["secret"].as_str().expect("a secret").to_owned(), ..self.clone() }
    }

    pub async fn ask(&self, rpc: &str, request: Value) -> Value {
        self.try_ask(rpc, request).await.map_err(|status| (rpc, status)).expect("an answer")
    }

    /// The first response.
    pub async fn try_ask(&self, rpc: &str, request: Value) -> Result<Value, Status> {
        self.open(rpc, [request]).await?.next().await
    }

    /// Sends `requests`. Where the RPC takes a stream, that then stays open.
    pub async fn open(
        &self,
        rpc: &str,
        requests: impl IntoIterator<Item = Value>,
    ) -> Result<Answers, Status> {
        let method = rpcs().into_iter().find(|method| method.name() == rpc).expect("an RPC of that name");
        let parse = |json| DynamicMessage::deserialize(method.input(), json).expect("a request of that RPC");
        let messages: Vec<_> = requests.into_iter().map(parse).collect();
        let stays_open = method.is_client_streaming() || messages.is_empty();
        let mut request =
            Request::new(stream::iter(messages).chain(stream::pending().take(stays_open.into())));
        if !self.token.is_empty() {
            let header = format!("Bearer {}", self.token).parse().expect("a token in ASCII");
            request.metadata_mut().insert("authorization", header);
        }
        let path = format!("/{}/{rpc}", method.parent_service().full_name()).parse().expect("a path");
        let mut client = Grpc::new(self.channel.clone());
        client.ready().await.map_err(|error| Status::unavailable(error.to_string()))?;
        let response = soon("an answer", client.streaming(request, path, Dynamic(method.output()))).await?;
        Ok(Answers(response.into_inner()))
    }
}

/// The responses to one call.
#[derive(Debug)]
pub struct Answers(Streaming<DynamicMessage>);

impl Answers {
    pub async fn next(&mut self) -> Result<Value, Status> {
        let message = soon("a response", self.0.message()).await?;
        let message = message.ok_or_else(|| Status::ok("the stream ended with no error"))?;
        Ok(serde_json::to_value(message).expect("a message that JSON can hold"))
    }

    /// Reads until the responses' `list` fields have held `count` items.
    pub async fn gather(&mut self, list: &str, count: usize) -> Vec<Value> {
        let mut items = Vec::new();
        while items.len() < count {
            let response = self.next().await.expect("a live stream");
            items.extend(response[list].as_array().cloned().unwrap_or_default());
        }
        items
    }

    /// Reads to the end, and returns how it came.
    pub async fn end(&mut self) -> Status {
        soon("the end of a stream", async {
            loop {
                if let Err(status) = self.next().await {
                    return status;
                }
            }
        })
        .await
    }
}

#[derive(Clone)]
struct Dynamic(MessageDescriptor);

impl Codec for Dynamic {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode(buffer).map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        let message = DynamicMessage::decode(self.0.clone(), buffer);
        message.map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
