//! Waffo's inquiry API on loopback. It shares nothing with the bridge or the schemas' `x-inquiry`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::Router;
use axum::http::{HeaderMap, Response, Uri};
use chrono::{DateTime, Months};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use waffo_tests::{Body, Key, MERCHANT_ID, MERCHANT_KEY, OTHER_KEY, WAFFO_KEY};

pub const API_KEY: &str = "test-api-key";

struct Resource {
    kind: &'static str,
    path: &'static str,
    /// How the names of its events start.
    events: &'static str,
    id: &'static str,
    status: &'static str,
    /// Any of these sets of keys finds one.
    found_by: &'static [&'static [&'static str]],
}

#[rustfmt::skip]
const RESOURCES: [Resource; 7] = [
    Resource { kind: "payment", path: "/order/inquiry", events: "PAYMENT", id: "acquiringOrderId",
        status: "orderStatus", found_by: &[&["acquiringOrderId"], &["paymentRequestId"]] },
    Resource { kind: "refund", path: "/refund/inquiry", events: "REFUND", id: "acquiringRefundOrderId",
        status: "refundStatus", found_by: &[&["acquiringRefundOrderId"], &["refundRequestId"]] },
    Resource { kind: "subscription_change", path: "/subscription/change/inquiry", events: "SUBSCRIPTION_CHANGE",
        id: "subscriptionId", status: "subscriptionChangeStatus",
        found_by: &[&["originSubscriptionRequest", "subscriptionRequest"]] },
    Resource { kind: "subscription", path: "/subscription/inquiry", events: "SUBSCRIPTION", id: "subscriptionId",
        status: "subscriptionStatus", found_by: &[&["subscriptionId"], &["subscriptionRequest"]] },
    Resource { kind: "chargeback", path: "/chargeback/inquiry", events: "CHARGEBACK", id: "chargebackId",
        status: "chargebackStatus", found_by: &[&["merchantId", "chargebackId", "originalOrderId"]] },
    Resource { kind: "payout", path: "/payout/inquiry", events: "PAYOUT", id: "payoutOrderId",
        status: "status", found_by: &[&["payoutOrderId"], &["payoutRequestId"]] },
    Resource { kind: "tokenization", path: "/tokenization/inquiry", events: "TOKENIZATION", id: "tokenId",
        status: "tokenStatus", found_by: &[&["merchantInfo", "tokenId"]] },
];

/// What to do in place of the next honest answer.
#[derive(Clone)]
pub enum Fault {
    /// An HTTP status and one of Waffo's codes.
    Code(u16, &'static str),
    /// A gateway's own page.
    Gateway(u16),
    /// Success, with this as its `data`.
    Data(Value),
    Unsigned,
    WronglySigned,
}

#[derive(Clone, Debug)]
pub struct Request {
    pub time: Instant,
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Default)]
struct State {
    /// By kind and id.
    entities: BTreeMap<(&'static str, String), (&'static Resource, Value)>,
    faults: VecDeque<Fault>,
    requests: Vec<Request>,
}

#[derive(Clone)]
pub struct Mock {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}/api/v1", listener.local_addr().expect("an address"));
        let mock = Self { url, state: Arc::default() };
        let server = mock.clone();
        let answer = move |uri: Uri, headers: HeaderMap, body: String| async move {
            server.state().respond(uri.path(), headers, &body)
        };
        tokio::spawn(
            axum::serve(listener, Router::new().fallback(axum::routing::post(answer))).into_future(),
        );
        mock
    }

    /// From now on, the entity is as this notification says.
    pub fn hold(&self, Body(body): &Body) {
        let name = text(&body["eventType"]);
        let resource = RESOURCES.iter().find(|resource| name.starts_with(resource.events)).expect("a kind");
        let key = (resource.kind, text(&body["result"][resource.id]).to_owned());
        self.state().entities.insert(key, (resource, body["result"].clone()));
    }

    pub fn fail(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state().faults.extend(faults);
    }

    /// The requests since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state().requests)
    }

    /// Each entity's status, by `kind/id`.
    pub fn table(&self) -> BTreeMap<String, String> {
        let state = self.state();
        let rows = state.entities.iter().map(|((kind, id), (resource, entity))| {
            let status = entity.get("subStatus").unwrap_or(&entity[resource.status]);
            (format!("{kind}/{id}"), text(status).to_owned())
        });
        rows.collect()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no earlier panic")
    }
}

/// An HTTP status and a code.
type Refusal = (u16, &'static str);
const BAD_PARAMETERS: Refusal = (400, "A0003");

impl State {
    fn respond(&mut self, path: &str, headers: HeaderMap, body: &str) -> Response<String> {
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let path = path.strip_prefix("/api/v1").expect("a path below the base URL");
        let request: Value = serde_json::from_str(body).expect("a JSON request");
        let honest = if header("x-api-key") != API_KEY {
            Err((401, "A0001"))
        } else if !MERCHANT_KEY.has_signed(body.as_bytes(), header("x-signature")) {
            Err((401, "A0002"))
        } else if (header("content-type"), header("x-api-version")) != ("application/json", "1.0.0") {
            Err(BAD_PARAMETERS)
        } else if path == "/chargeback/list" {
            self.list(&request).ok_or(BAD_PARAMETERS)
        } else {
            self.find(path, &request)
        };
        self.requests.push(Request { time: Instant::now(), path: path.to_owned(), headers, body: request });

        let (outcome, signer): (_, Option<&Key>) = match self.faults.pop_front() {
            None => (honest, Some(&WAFFO_KEY)),
            Some(Fault::Code(status, code)) => (Err((status, code)), Some(&WAFFO_KEY)),
            Some(Fault::Data(data)) => (Ok(data), Some(&WAFFO_KEY)),
            Some(Fault::Unsigned) => (honest, None),
            Some(Fault::WronglySigned) => (honest, Some(&OTHER_KEY)),
            Some(Fault::Gateway(status)) => {
                let page = Response::builder().status(status).header("location", "/api/v1/moved");
                return page.body("<h1>Sorry</h1>".to_owned()).expect("a valid response");
            }
        };
        let (status, envelope) = match outcome {
            Ok(data) => (200, json!({"code": "0", "msg": "Success", "data": data}).to_string()),
            Err((status, code)) => (status, json!({"code": code, "msg": "Refused"}).to_string()),
        };
        let mut response = Response::builder().status(status).header("content-type", "application/json");
        if let Some(key) = signer {
            response = response.header("x-signature", key.sign(envelope.as_bytes()));
        }
        response.body(envelope).expect("a valid response")
    }

    fn find(&self, path: &str, request: &Value) -> Result<Value, Refusal> {
        let resource = RESOURCES.iter().find(|resource| resource.path == path).ok_or(BAD_PARAMETERS)?;
        let keys = resource.found_by.iter().find(|keys| keys.iter().all(|key| request.get(key).is_some()));
        let keys = keys.ok_or(BAD_PARAMETERS)?;
        let found = self.all(resource.kind).find(|entity| keys.iter().all(|key| entity[key] == request[key]));
        let entity = found.ok_or((400, "A0009"))?;
        Ok(match resource.kind {
            "subscription" if request["paymentDetails"] != 1 => without(entity, &["paymentDetails"]),
            "payout" => without(entity, &["notifyUrl"]),
            "tokenization" => json!([entity]),
            _ => entity.clone(),
        })
    }

    fn list(&self, request: &Value) -> Option<Value> {
        let time = |value: &Value| DateTime::parse_from_rfc3339(value.as_str()?).ok();
        let count = |key: &str| request[key].as_u64().filter(|count| *count > 0).map(|count| count as usize);
        let (start, end) = (time(&request["startTime"])?, time(&request["endTime"])?);
        let (page, size) = (count("pageNum")?, count("pageSize")?);
        if request["merchantId"] != MERCHANT_ID || end > start + Months::new(3) {
            return None;
        }
        let within =
            |case: &&Value| time(&case["chargebackDateTime"]).is_some_and(|at| start <= at && at < end);
        let cases = self.all("chargeback").filter(within).map(|case| without(case, &["message", "evidence"]));
        let cases = Vec::from_iter(cases);
        let (records, total) = (cases.chunks(size).nth(page - 1).unwrap_or_default(), cases.len());
        Some(
            json!({"records": records, "total": total, "size": size, "current": page, "pages": total.div_ceil(size)}),
        )
    }

    fn all(&self, kind: &'static str) -> impl Iterator<Item = &Value> {
        self.entities.values().filter(move |(resource, _)| resource.kind == kind).map(|(_, entity)| entity)
    }
}

fn without(entity: &Value, keys: &[&str]) -> Value {
    let mut fields = entity.as_object().expect("an object").clone();
    fields.retain(|key, _| !keys.contains(&key.as_str()));
    fields.into()
}

fn text(value: &Value) -> &str {
    value.as_str().expect("a string")
}
