//! Answers unary calls in the [Connect protocol](https://connectrpc.com/docs/protocol): a POST of one message.
//!
//! Each is rewritten as a gRPC call and handed to the same services, so it meets the same checks. The
//! descriptors say which methods there are and how their messages read as JSON.

mod codec;
mod errors;
mod headers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::http::header::{ALLOW, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use prost_reflect::MethodDescriptor;
use tonic::{Code, Status};

use self::codec::Codec;
use self::errors::ConnectError;
use super::status::with_reason;
use super::{credentials, largest_request};
use crate::error::Error;
use crate::ops::{Bridge, Call};
use crate::protobuf_json;
use crate::web_origin::{OwnNames, RequestSource};

/// A byte of flags and four of length come before each message, in gRPC and in Connect's streams.
const FRAME_HEADER: usize = 5;
const DISCARD_TIME: Duration = Duration::from_secs(5);

pub struct Adapter {
    bridge: Arc<Bridge>,
    names: OwnNames,
    /// By path.
    methods: BTreeMap<String, MethodDescriptor>,
}

/// Nothing but real gRPC goes round the adapter: the services would take a call from a web page's form too.
pub async fn adapt(State(adapter): State<Arc<Adapter>>, request: Request, next: Next) -> Response {
    if headers::is_grpc(&request) {
        return next.run(request).await;
    }
    let (head, mut body) = request.into_parts();
    let answer = adapter.answer(head, &mut body, next).await;
    if !body.is_end_stream() {
        tokio::spawn(discard(body));
    }
    ([(CACHE_CONTROL, "no-store")], answer).into_response()
}

impl Adapter {
    pub fn new(bridge: Arc<Bridge>, names: OwnNames) -> Self {
        let path =
            |method: &MethodDescriptor| format!("/{}/{}", method.parent_service().full_name(), method.name());
        Self {
            bridge,
            names,
            methods: protobuf_json::methods().map(|method| (path(&method), method)).collect(),
        }
    }

    async fn answer(&self, mut head: Parts, body: &mut Body, next: Next) -> Result<Response, ConnectError> {
        // A browser's preflight ends here, so no page on another site may send JSON or a token.
        if head.method != Method::POST {
            let refusal = ConnectError::unsupported("this is the bridge's API, and each call is a POST");
            return Ok(([(ALLOW, "POST")], refusal.under(StatusCode::METHOD_NOT_ALLOWED)).into_response());
        }
        let call = credentials::call_of(&self.bridge, &head.headers).await?;
        self.keep_web_pages_out(&call, &head)?;
        head.extensions.insert(call);

        let method = self.method(head.uri.path())?;
        if method.is_client_streaming() || method.is_server_streaming() {
            let why = format!("{} is a stream, which only a gRPC client can call", method.name());
            return Ok(ConnectError::unsupported(why).of_stream(&headers::media_type(&head.headers)));
        }
        let (codec, timeout) = (headers::codec(&head.headers)?, headers::timeout(&head.headers)?);
        headers::check_version_and_compression(&head.headers)?;
        let late =
            |_| with_reason(Code::DeadlineExceeded, "DEADLINE_EXCEEDED", "Connect-Timeout-Ms has passed");
        let answer = tokio::time::timeout(timeout, call_service(method, codec, head, body, next)).await;
        Ok(([(CONTENT_TYPE, codec.media_type())], answer.map_err(late)??).into_response())
    }

    /// A token keeps them out by itself, since a browser never adds one unasked.
    fn keep_web_pages_out(&self, call: &Call, head: &Parts) -> Result<(), Error> {
        match self.names.sender_of(&head.uri, &head.headers) {
            _ if call.has_token() => Ok(()),
            RequestSource::Unnamed | RequestSource::OurPage => Ok(()),
            RequestSource::OtherPage => {
                Err(Error::denied("a bridge with no tokens takes no call from a web page"))
            }
            RequestSource::UnknownHost => Err(Error::denied(
                "a bridge with no tokens does not answer to that name; add it to `console_hosts`, or use a token",
            )),
        }
    }

    /// Not a 404, which a script would take for an entity that does not exist.
    fn method(&self, path: &str) -> Result<&MethodDescriptor, ConnectError> {
        self.methods.get(path).ok_or_else(|| {
            ConnectError::unsupported(
                "there is no such method; a path reads /waffo.bridge.v1.EventService/GetTimeline",
            )
        })
    }
}

async fn call_service(
    method: &MethodDescriptor,
    codec: Codec,
    mut head: Parts,
    body: &mut Body,
    next: Next,
) -> Result<Bytes, Status> {
    // The service holds the message itself to its limit. This leaves room for Base64 and for names.
    let body = read(body, largest_request(method.parent_service().full_name()) / 2 * 3).await?;
    let message = codec.read(&method.input(), body)?;
    head.headers.clear();
    head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
    let response = next.run(Request::from_parts(head, frame(0, &message).into())).await;
    Ok(codec.write(&method.output(), only_message(response).await?)?)
}

async fn read(body: &mut Body, limit: usize) -> Result<Bytes, Status> {
    match Limited::new(body, limit).collect().await {
        Ok(body) => Ok(body.to_bytes()),
        // The code is the one that the services give a message that is too large.
        Err(error) if error.is::<LengthLimitError>() => {
            Err(with_reason(Code::OutOfRange, "TOO_LARGE", format!("the body is larger than {limit} bytes")))
        }
        Err(_) => Err(Error::invalid("the body was cut short").into()),
    }
}

/// A refusal may come before the body has. If the connection then closed, a client that is still sending would
/// report a broken pipe in place of the refusal.
async fn discard(mut body: Body) {
    let to_the_end = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = tokio::time::timeout(DISCARD_TIME, to_the_end).await;
}

fn frame(flags: u8, message: &[u8]) -> Vec<u8> {
    [&[flags][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

/// The status is among the headers if the call failed at once, and else in the trailers.
async fn only_message(response: Response) -> Result<Bytes, Status> {
    let (head, body) = response.into_parts();
    let body = body.collect().await.map_err(Error::internal)?;
    let status = Status::from_header_map(body.trailers().unwrap_or(&head.headers));
    match (status, body.to_bytes()) {
        (Some(status), _) if status.code() != Code::Ok => Err(status),
        (Some(_), framed) if framed.len() >= FRAME_HEADER => Ok(framed.slice(FRAME_HEADER..)),
        _ => Err(Error::internal("the method gave no answer").into()),
    }
}
