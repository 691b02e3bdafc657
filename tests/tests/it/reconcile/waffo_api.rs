//! The simulator's inquiry API, behind a proxy that notes each request and can spoil an answer.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use axum::Router;
use axum::http::{HeaderMap, Response, Uri};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use waffo_tests::{Body, OTHER_KEY, Reply, WAFFO_KEY, http_client};

use crate::fixtures::Simulator;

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
    held: Vec<Body>,
    /// Started by the first request after `held` has changed.
    simulator: Option<Simulator>,
    faults: VecDeque<Fault>,
    requests: Vec<Request>,
}

#[derive(Clone)]
pub struct WaffoApi {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl WaffoApi {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("an address"));
        let api = Self { url, state: Arc::default() };
        let proxy = api.clone();
        let relay = move |uri: Uri, headers: HeaderMap, body: String| async move {
            proxy.relay(uri.path(), headers, body).await
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(axum::routing::post(relay))).into_future());
        api
    }

    /// From now on, the entity is as this notification says.
    pub fn hold(&self, body: &Body) {
        let mut state = self.state();
        state.held.push(body.clone());
        state.simulator = None;
    }

    pub fn fail(&self, faults: impl IntoIterator<Item = Fault>) {
        self.state().faults.extend(faults);
    }

    /// The requests since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state().requests)
    }

    async fn relay(&self, path: &str, headers: HeaderMap, body: String) -> Response<String> {
        let (time, json) = (Instant::now(), serde_json::from_str(&body).expect("a JSON request"));
        let request = Request { time, path: path.to_owned(), headers: headers.clone(), body: json };
        self.state().requests.push(request);
        let url = self.simulator_url().await + path;
        let honest = Reply::to(http_client().post(url).headers(headers).body(body)).await.expect("an answer");

        let signed = |status, envelope: Value| {
            let text = envelope.to_string();
            (status, Some(WAFFO_KEY.sign(text.as_bytes())), text)
        };
        let (status, signature, body) = match self.state().faults.pop_front() {
            None => (honest.status, Some(honest.header("x-signature").to_owned()), honest.body),
            Some(Fault::Unsigned) => (honest.status, None, honest.body),
            Some(Fault::WronglySigned) => {
                (honest.status, Some(OTHER_KEY.sign(honest.body.as_bytes())), honest.body)
            }
            Some(Fault::Code(status, code)) => signed(status, json!({"code": code, "msg": "Refused"})),
            Some(Fault::Data(data)) => signed(200, json!({"code": "0", "msg": "Success", "data": data})),
            Some(Fault::Gateway(status)) => {
                let page = Response::builder().status(status).header("location", "/moved");
                return page.body("<h1>Sorry</h1>".to_owned()).expect("a valid response");
            }
        };
        let mut response = Response::builder().status(status).header("content-type", "application/json");
        if let Some(signature) = signature {
            response = response.header("x-signature", signature);
        }
        response.body(body).expect("a valid response")
    }

    async fn simulator_url(&self) -> String {
        if let Some(simulator) = &self.state().simulator {
            return simulator.url.clone();
        }
        let held = self.state().held.clone();
        let simulator = Simulator::holding(&held).await;
        self.state().simulator.insert(simulator).url.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no earlier panic")
    }
}
