//! Why an inquiry is refused, with Waffo's code for each reason.

use axum::http::StatusCode;

/// No message quotes the request, since the message is signed.
#[derive(Debug, thiserror::Error)]
pub enum InquiryError {
    #[error("the simulator's API key is {}", super::API_KEY)]
    ApiKey,
    #[error("X-SIGNATURE is not the merchant's signature over the body")]
    Signature,
    #[error("the simulator has no inquiry at this path")]
    Path,
    #[error("{0}")]
    Parameters(String),
    #[error("the simulator has told of no such thing")]
    NotFound,
}

impl InquiryError {
    pub fn status_and_code(&self) -> (StatusCode, &'static str) {
        match self {
            Self::ApiKey => (StatusCode::UNAUTHORIZED, "A0001"),
            Self::Signature => (StatusCode::UNAUTHORIZED, "A0002"),
            Self::Path | Self::Parameters(_) => (StatusCode::BAD_REQUEST, "A0003"),
            // Waffo states this code for orders, and none for anything else.
            Self::NotFound => (StatusCode::BAD_REQUEST, "A0009"),
        }
    }
}
