//! Waffo's inquiry API over HTTP: it checks a request's headers, and signs the answer in Waffo's envelope.

mod entities;
mod error;
mod form;
mod questions;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde_json::{Value, json};

use self::entities::Entities;
use self::error::InquiryError;
use self::questions::Questions;
use super::sender::is_json;
use crate::inquiry::Answer;
use crate::keys::{PrivateKey, PublicKey};
use crate::reply::{self, SIGNATURE_HEADER};

/// The only key that is accepted, so that nobody has a reason to send a real one.
pub const API_KEY: &str = "test-api-key";
pub const BASE_PATH: &str = "/api/v1";
const API_VERSION: &str = "1.0.0";

pub struct InquiryApi {
    key: PrivateKey,
    /// Without it, a request's signature only has to be there.
    merchant: Option<PublicKey>,
    questions: Questions,
    entities: Mutex<Entities>,
}

impl InquiryApi {
    pub fn new(key: PrivateKey, merchant: Option<PublicKey>) -> anyhow::Result<Self> {
        Ok(Self { key, merchant, questions: Questions::built_in()?, entities: Mutex::default() })
    }

    /// From now on, the entity is as this notification says.
    pub fn remember(&self, body: &[u8]) {
        self.entities().remember(body);
    }

    pub fn routes(self: Arc<Self>) -> Router {
        Router::new().fallback_service(axum::routing::post(respond).with_state(self))
    }

    fn answer(&self, path: &str, headers: &HeaderMap, body: &[u8]) -> Result<String, InquiryError> {
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        if header("x-api-key") != API_KEY {
            return Err(InquiryError::ApiKey);
        }
        let signature = header(SIGNATURE_HEADER);
        let verifies = self.merchant.as_ref().is_none_or(|key| reply::is_signed(body, signature, key));
        if signature.is_empty() || !verifies {
            return Err(InquiryError::Signature);
        }
        if !is_json(header("content-type")) || header("x-api-version") != API_VERSION {
            let wanted = format!("send Content-Type: application/json and X-API-VERSION: {API_VERSION}");
            return Err(InquiryError::Parameters(wanted));
        }
        let request: Value = serde_json::from_slice(body)
            .map_err(|_| InquiryError::Parameters("the body is not JSON".into()))?;
        let path = path.strip_prefix(BASE_PATH).ok_or(InquiryError::Path)?;
        self.questions.answer(path, &request, &self.entities())
    }

    fn entities(&self) -> MutexGuard<'_, Entities> {
        self.entities.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn respond(State(api): State<Arc<InquiryApi>>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let (status, envelope) = match api.answer(uri.path(), &headers, &body) {
        Ok(data) => {
            (StatusCode::OK, format!(r#"{{"code":"{}","msg":"Success","data":{data}}}"#, Answer::SUCCESS))
        }
        Err(error) => {
            let (status, code) = error.status_and_code();
            (status, json!({ "code": code, "msg": error.to_string() }).to_string())
        }
    };
    let Ok(signature) = api.key.sign(envelope.as_bytes()) else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    (status, [("content-type", "application/json"), (SIGNATURE_HEADER, &signature)], envelope).into_response()
}
