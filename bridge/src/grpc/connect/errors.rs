//! A gRPC status as Connect writes it: JSON, under the HTTP status that the protocol gives its code.

use axum::http::StatusCode;
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use prost::Message;
use serde_json::{Value, json};
use tonic::{Code, Status};
use tonic_types::pb::ErrorInfo;

use super::frame;
use crate::error::Error;
use crate::grpc::status::with_reason;

/// The flag of the last message of a Connect stream.
const END_OF_STREAM: u8 = 2;

#[derive(Debug)]
pub struct ConnectError {
    status: Status,
    http_status: StatusCode,
}

impl ConnectError {
    pub fn unsupported(why: impl Into<String>) -> Self {
        with_reason(Code::Unimplemented, "UNSUPPORTED", why).into()
    }

    /// For where the protocol asks for an HTTP status that no code has.
    pub fn under(self, http_status: StatusCode) -> Self {
        Self { http_status, ..self }
    }

    /// Connect's streaming clients look for an error in the last message of a 200. Any other client would take
    /// that for success.
    pub fn of_stream(self, media_type: &str) -> Response {
        if !["application/connect+json", "application/connect+proto"].contains(&media_type) {
            return self.under(StatusCode::UNSUPPORTED_MEDIA_TYPE).into_response();
        }
        let end = json!({ "error": self.to_json() }).to_string();
        ([(CONTENT_TYPE, media_type)], frame(END_OF_STREAM, end.as_bytes())).into_response()
    }

    fn to_json(&self) -> Value {
        let details = tonic_types::pb::Status::decode(self.status.details()).unwrap_or_default().details;
        json!({
            "code": in_connect(self.status.code()).0,
            "message": self.status.message(),
            "details": Vec::from_iter(details.iter().map(detail)),
        })
    }
}

impl From<Status> for ConnectError {
    fn from(status: Status) -> Self {
        let http_status = StatusCode::from_u16(in_connect(status.code()).1);
        Self { status, http_status: http_status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR) }
    }
}

impl From<Error> for ConnectError {
    fn from(error: Error) -> Self {
        Status::from(error).into()
    }
}

impl IntoResponse for ConnectError {
    fn into_response(self) -> Response {
        let challenge =
            (self.http_status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (self.http_status, challenge, [(CONTENT_TYPE, "application/json")], self.to_json().to_string())
            .into_response()
    }
}

/// `debug` spares a caller with no protobuf library the decoding of `value`.
fn detail(any: &prost_types::Any) -> Value {
    let name = any.type_url.rsplit('/').next().unwrap_or_default();
    let mut detail = json!({ "type": name, "value": BASE64_STANDARD_NO_PAD.encode(&any.value) });
    if let ("google.rpc.ErrorInfo", Ok(info)) = (name, ErrorInfo::decode(&any.value[..])) {
        detail["debug"] = json!({ "reason": info.reason, "domain": info.domain });
    }
    detail
}

fn in_connect(code: Code) -> (&'static str, u16) {
    match code {
        Code::Cancelled => ("canceled", 499),
        Code::Ok | Code::Unknown => ("unknown", 500),
        Code::InvalidArgument => ("invalid_argument", 400),
        Code::DeadlineExceeded => ("deadline_exceeded", 504),
        Code::NotFound => ("not_found", 404),
        Code::AlreadyExists => ("already_exists", 409),
        Code::PermissionDenied => ("permission_denied", 403),
        Code::ResourceExhausted => ("resource_exhausted", 429),
        Code::FailedPrecondition => ("failed_precondition", 400),
        Code::Aborted => ("aborted", 409),
        Code::OutOfRange => ("out_of_range", 400),
        Code::Unimplemented => ("unimplemented", 501),
        Code::Internal => ("internal", 500),
        Code::Unavailable => ("unavailable", 503),
        Code::DataLoss => ("data_loss", 500),
        Code::Unauthenticated => ("unauthenticated", 401),
    }
}
